/* Runs the first instructions of an x86-64 function symbolically, and notes its stores. */
#include "probesample/dwarf/spills.h"

#include "lib/host/registers.h"
#include "probesample/code/x86_encoding.h"

/* In instructions. */
#define LONGEST_PROLOGUE 200
/* In bytes. Of one that is larger, only the start is read. */
#define LARGEST_PARAMETER 256

struct run {
	struct spills *spills;
	const struct node *registers[SPILL_REGISTERS];
	struct x86_fields fields;
};

static struct spill slot_at(const struct node *address)
{
	return address->op == OP_ADD && address->b->op == OP_CONSTANT
		       ? (struct spill){ address->a, .offset = (int64_t)address->b->number }
		       : (struct spill){ address };
}

/* Whether it is below the stack pointer of the entry, or counts from a realigned one. */
static bool is_in_frame(const struct spill *slot)
{
	const struct node *sp = node_leaf(OP_REGISTER, REGISTER_SP);

	return slot->base == sp ? slot->offset < 0
				: slot->base->op == OP_AND && slot_at(slot->base->a).base == sp;
}

static const struct spill *find_store(const struct spills *spills, const struct spill *slot,
				      bool wants_first)
{
	const struct spill *found = NULL;

	vector_for_each(store, &spills->all)
		if (store->base == slot->base &&
		    (uint64_t)(slot->offset - store->offset) < store->size &&
		    !(found && wants_first))
			found = store;
	return found;
}

static const struct node *read_memory(const struct spills *spills, const struct node *address,
				      uint64_t size, bool wants_first)
{
	struct spill slot = slot_at(address);
	const struct spill *store = find_store(spills, &slot, wants_first);
	uint64_t skipped = store ? (uint64_t)(slot.offset - store->offset) : 0;

	if (!is_in_frame(&slot))
		return node_unary(OP_LOAD, address, size);
	if (!store || skipped + size > store->size)
		return node_unknown();
	return node_extend(node_binary(OP_SHIFT_RIGHT, store->value, node_constant(skipped * 8)),
			   size * 8, false);
}

/* Without REX, a byte's registers 4 to 7 are ah to bh. */
static bool is_high_byte(const struct run *run, unsigned int encoded, uint64_t size)
{
	return size == 1 && !run->fields.rex && encoded >= 4;
}

static const struct node *read_register(const struct run *run, unsigned int encoded, uint64_t size)
{
	return is_high_byte(run, encoded, size)
		       ? node_unknown()
		       : node_extend(run->registers[x86_dwarf_number(encoded)], size * 8, false);
}

static void write_register(struct run *run, unsigned int encoded, uint64_t size,
			   const struct node *value)
{
	bool is_high = is_high_byte(run, encoded, size);

	run->registers[x86_dwarf_number(is_high ? encoded & 3 : encoded)] =
		is_high ? node_unknown() : node_extend(value, size * 8, false);
}

static const struct node *operand_address(const struct run *run)
{
	const struct x86_fields *fields = &run->fields;

	if (fields->has_index || fields->base >= X86_RIP || fields->uses_fs || fields->uses_gs)
		return node_unknown();
	return node_plus(read_register(run, fields->base, 8), (uint64_t)fields->displacement);
}

static const struct node *read_operand(const struct run *run, uint64_t size)
{
	return run->fields.mod == 3 ? read_register(run, run->fields.base, size)
				    : read_memory(run->spills, operand_address(run), size, false);
}

static void write_operand(struct run *run, uint64_t size, const struct node *value)
{
	struct spill store = slot_at(operand_address(run));

	if (run->fields.mod == 3) {
		write_register(run, run->fields.base, size, value);
	} else if (is_in_frame(&store)) {
		/* A stack probe stores a constant while the frame is still growing. */
		if (!run->spills->registers[0] && value->op != OP_UNKNOWN)
			memcpy(run->spills->registers, run->registers, sizeof(run->registers));
		store.value = value;
		store.size = size;
		*vector_push(&run->spills->all) = store;
	}
}

static uint64_t operand_size(const struct x86_fields *fields)
{
	uint64_t word = fields->rex & REX_W ? 8 : fields->is_16bit ? 2 : 4;

	if (fields->opcode < MAP_0F)
		return fields->opcode & 1 ? word : 1;
	if (fields->opcode == (MAP_0F | 0xd6) || fields->has_f2)
		return 8;
	return fields->has_f3 && fields->opcode == (MAP_0F | 0x11) ? 4
	       : fields->is_vector				   ? 64
								   : 16;
}

/* Returns false for an instruction that copies no value. */
static bool run_move(struct run *run)
{
	const struct x86_fields *fields = &run->fields;
	const struct node *immediate = node_constant((uint64_t)fields->immediate);
	unsigned int opcode = fields->is_vector ? 0 : fields->opcode;
	uint64_t size = operand_size(fields), narrow = 1 + (opcode & 1);

	if (opcode == 0x88 || opcode == 0x89)
		write_operand(run, size, read_register(run, fields->reg, size));
	else if (opcode == 0x8a || opcode == 0x8b)
		write_register(run, fields->reg, size, read_operand(run, size));
	else if (opcode == 0x8d)
		write_register(run, fields->reg, size, operand_address(run));
	else if ((opcode & ~9U) == (MAP_0F | 0xb6))
		write_register(run, fields->reg, fields->rex & REX_W ? 8 : 4,
			       node_extend(read_operand(run, narrow), narrow * 8, opcode & 8));
	/* `and` cuts a bool to one bit, or aligns the stack. */
	else if (opcode == 0x24)
		write_register(run, 0, 1, node_binary(OP_AND, read_register(run, 0, 1), immediate));
	else if ((opcode & ~3U) == 0x80 && (fields->reg & 7) == 4 && fields->mod == 3)
		write_operand(run, size, node_binary(OP_AND, read_operand(run, size), immediate));
	else
		return false;
	return true;
}

static void run_other(struct run *run, const struct effects *effects)
{
	if (effects->writes_memory && run->fields.has_modrm && !effects->stack_change)
		write_operand(run, operand_size(&run->fields), node_unknown());
	for (unsigned int i = 0; i < SPILL_REGISTERS; i++)
		if (effects->written_registers & REGISTER_BIT(i))
			run->registers[i] = node_unknown();
	run->registers[x86_dwarf_number(X86_RSP)] = node_plus(
		run->registers[x86_dwarf_number(X86_RSP)], (uint64_t)effects->stack_change);
}

bool spills_find(struct spills *spills, const struct code *code, uint64_t entry, uint64_t until)
{
	struct run run = { spills };
	uint8_t bytes[LONGEST_INSTRUCTION];
	struct instruction instruction;

	*spills = (struct spills){ 0 };
	if (code->decode != x86_decode || !elf_file_is_native(code->file))
		return false;
	for (unsigned int i = 0; i < SPILL_REGISTERS; i++)
		run.registers[i] = node_leaf(OP_REGISTER, i);
	for (int i = 0; i < LONGEST_PROLOGUE && code_decode_at(code, entry, &instruction); i++) {
		if (entry == until || instruction.flow != FLOW_NEXT ||
		    !instruction.effects.are_known ||
		    !code->read(code, entry, bytes, instruction.length) ||
		    !x86_split(bytes, instruction.length, &run.fields))
			break;
		if (!run_move(&run))
			run_other(&run, &instruction.effects);
		entry += instruction.length;
	}
	if (entry == until)
		memcpy(spills->registers, run.registers, sizeof(run.registers));
	if (!spills->registers[0] || (until && entry != until))
		vector_free(&spills->all);
	return spills->all.count > 0;
}

/* A later store to a parameter's slot is the function's own work, so the first one counts. */
static const struct node *trace_loads(const struct spills *spills, const struct node *node)
{
	if (node->op == OP_LOAD)
		return read_memory(spills, trace_loads(spills, node->a), node->number, true);
	if (node->b)
		return node_binary(node->op, trace_loads(spills, node->a),
				   trace_loads(spills, node->b));
	return node->a ? node_unknown() : node;
}

struct place spills_trace_back(const struct spills *spills, const struct place *place,
			       uint64_t size)
{
	const struct node *address = trace_loads(spills, place_address(place));
	struct spill slot = slot_at(address);
	struct place pieces = { 0 };

	if (!is_in_frame(&slot))
		return address->op == OP_UNKNOWN ? pieces : place_in_memory(address);
	for (uint64_t at = 0, length;
	     at < size && at < LARGEST_PARAMETER && pieces.count < MAX_PIECES; at += length) {
		struct spill part = slot_at(node_plus(address, at));
		const struct spill *store = find_store(spills, &part, true);

		/* Padding goes by bytes. */
		length = store ? store->size - (uint64_t)(part.offset - store->offset) : 1;
		if (!store && pieces.count &&
		    pieces.pieces[pieces.count - 1].node->op == OP_UNKNOWN) {
			pieces.pieces[pieces.count - 1].bit_size += 8;
			continue;
		}
		pieces.pieces[pieces.count++] =
			(struct piece){ length * 8,
					read_memory(spills, node_plus(address, at), length, true) };
	}
	return pieces;
}
