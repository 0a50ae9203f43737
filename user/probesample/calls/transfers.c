/* Finds the calls and tail calls that a function makes, in its own code and in its .cold parts. */
#include "lib/base/text.h"
#include "lib/host/branches.h"
#include "probesample/calls/graph.h"
#include "probesample/code/got.h"
#include "probesample/code/jumps.h"
#include "probesample/code/safety.h"
#include "probesample/code/thunks.h"
#include "probesample/code/x86_encoding.h"
#include "probesample/returns/parts.h"

#define MOST_PARTS 16

struct decoding {
	struct call_graph *graph;
	struct callee *caller;
	struct code *code;
	const struct function *part;
	/* Of the instruction that is being looked at. */
	uint64_t address;
};

bool callee_holds(const struct callee *callee, uint64_t address)
{
	return ranges_hold(callee->ranges.items, callee->ranges.count, address);
}

const struct transfer *callee_transfer_at(const struct callee *callee, uint64_t address)
{
	vector_for_each(transfer, &callee->transfers)
		if (transfer->address == address)
			return transfer;
	return NULL;
}

/* A slot of the GOT can lead to several functions. */
static void note_transfer(const struct decoding *decoding, enum transfer_kind kind,
			  const struct callee *callee)
{
	struct callee *caller = decoding->caller;
	size_t count = caller->transfers.count;

	if (count && caller->transfers.items[count - 1].address == decoding->address)
		caller->transfers.items[count - 1].callee = NULL;
	else
		*vector_push(&caller->transfers) =
			(struct transfer){ decoding->address, kind, callee };
}

static enum transfer_kind kind_of_call(const char *name)
{
	static const char *const never_return[] = {
		"__stack_chk_fail*",
		"__assert_fail",
		"abort",
		"exit",
		"_exit",
		"*longjmp*",
		"__cxa_throw",
		"_Unwind_Resume",
		"panic",
		"*fortify_panic",
		"runtime.panic*",
		"runtime.goPanic*",
		"runtime.gopanic",
		NULL,
	};
	static const char *const keep_registers[] = { "preempt_schedule*_thunk",
						      "__SCT__preempt_schedule*", NULL };

	if (text_matches_any(name, never_return))
		return TRANSFER_NEVER_RETURNS;
	return text_matches_any(name, keep_registers) ? TRANSFER_KEEPS_REGISTERS : TRANSFER_CALLS;
}

static void add_callee(const struct decoding *decoding, struct callee *callee)
{
	struct callee *caller = decoding->caller;

	note_transfer(decoding, kind_of_call(callee->name), callee);
	vector_for_each(known, &caller->callees)
		if (*known == callee)
			return;
	*vector_push(&caller->callees) = callee;
}

static uint8_t word_of(unsigned int encoded)
{
	return (uint8_t)register_slot(encoded == X86_RIP ? REGISTER_PC
							 : (unsigned int)x86_dwarf_number(encoded));
}

/* False for what BPF cannot work out from the registers. */
static bool describe_operand(const struct code *code, const struct instruction *transfer,
			     struct target_operand *operand)
{
	uint8_t bytes[LONGEST_INSTRUCTION];
	struct x86_fields fields;

	*operand = (struct target_operand){ .base = OPERAND_NO_BASE, .index = OPERAND_NO_INDEX };
	if (transfer->target_register != NO_REGISTER) {
		operand->base = (uint8_t)register_slot((unsigned int)transfer->target_register);
		return true;
	}
	if (code->decode != x86_decode || !code->file ||
	    !code->read(code, transfer->address, bytes, transfer->length) ||
	    !x86_split(bytes, transfer->length, &fields) || fields.uses_fs || fields.uses_gs ||
	    fields.has_short_address)
		return false;
	if (fields.base != X86_NO_BASE)
		operand->base = word_of(fields.base);
	if (fields.has_index)
		operand->index = word_of(fields.index) & 31U;
	operand->scale_shift = (unsigned int)__builtin_ctz(fields.scale ?: 1) & 3U;
	operand->is_in_memory = true;
	operand->displacement =
		(int32_t)(fields.displacement + (fields.base == X86_RIP ? transfer->length : 0));
	return true;
}

/* `by` is the instruction that has the operand: the transfer itself, or that of its thunk. */
static void add_indirect(const struct decoding *decoding, const struct instruction *transfer,
			 const struct instruction *by)
{
	struct indirect_call *call = vector_push(&decoding->caller->indirect_calls);
	bool is_harmful =
		decoding->code->file && harm_of_probe(decoding->code, decoding->part, transfer);

	note_transfer(decoding, TRANSFER_CALLS, NULL);
	call->address = transfer->address;
	call->can_be_probed = describe_operand(decoding->code, by, &call->operand) &&
			      transfer->flow != FLOW_BRANCH && !is_harmful;
}

/* By its name first: a hot function has dozens of implementations. */
static void add_slot(const struct decoding *decoding, uint64_t slot)
{
	struct call_graph *graph = decoding->graph;
	destination_list destinations = { 0 };
	struct got_entry entry = { 0 };
	const char *problem;

	got_entry_at(decoding->code->file->elf, slot, &entry);
	if (entry.name && !graph->request.also &&
	    exclusion_of(&(struct callee){ .name = entry.name }, false)) {
		add_callee(decoding, call_graph_named(graph, entry.name, EXCLUDED_AS_HOT));
		return;
	}
	problem =
		resolver_follow_slot(&graph->resolver, decoding->caller->unit, slot, &destinations);
	vector_for_each(destination, &destinations)
		add_callee(decoding, call_graph_at(graph, destination->unit, destination->address,
						   intern(entry.name)));
	if (problem)
		add_callee(decoding, call_graph_named(graph, entry.name ?: UNKNOWN_FUNCTION,
						      EXCLUDED_BY_FILE));
	vector_free(&destinations);
}

/* An arm64 module reaches far functions through adrp, add and br. */
static uint64_t follow_veneer(const struct code *code, uint64_t address)
{
	struct instruction page;
	uint32_t words[3];

	if (code->decode != arm64_decode || !code->read(code, address, words, sizeof(words)) ||
	    words[2] != 0xd61f0200 || words[1] >> 22 != 0x244 ||
	    !code_decode_at(code, address, &page))
		return address;
	return page.operand_address + (words[1] >> 10 & 0xfff);
}

/* A jump that keeps the frame, or leads into the middle of something, stays in the function. */
static bool leads_to_part(const struct decoding *decoding, const struct instruction *jump,
			  const struct function *target)
{
	return jump->flow != FLOW_CALL &&
	       (target->start != jump->target || strstr(target->name ?: "", ".cold") ||
		(!target->name && !code_has_no_frame(decoding->code, jump->target)) ||
		!code_has_no_frame(decoding->code, jump->address));
}

static void add_direct(const struct decoding *decoding, struct instruction transfer)
{
	struct callee *caller = decoding->caller;
	struct code *code = decoding->code;
	struct function target;
	struct thunk thunk;

	if (is_in_section(code, transfer.target, plt_sections)) {
		add_slot(decoding, got_slot_of_stub(code, transfer.target));
		return;
	}
	transfer.target = code->file ? transfer.target : follow_veneer(code, transfer.target);
	thunk = thunk_at(code, transfer.target);
	if (thunk.kind == THUNK_INDIRECT)
		add_indirect(decoding, &transfer,
			     &(struct instruction){ .target_register = thunk.target_register });
	if (thunk.kind == THUNK_RETURN)
		note_transfer(decoding, TRANSFER_RETURNS, NULL);
	if (thunk.kind != THUNK_NONE)
		return;
	if (!code->file && !symtab_find(code->symbols, transfer.target))
		transfer.target = skip_call_accounting(transfer.target);
	if (!code_find_function(code, transfer.target, &target) ||
	    strstr(target.name ?: "", "ftrace_"))
		return;
	if (leads_to_part(decoding, &transfer, &target) && !callee_holds(caller, target.start))
		*vector_push(&caller->ranges) = (struct address_range){ target.start, target.end };
	else if (target.start == transfer.target &&
		 (transfer.flow == FLOW_CALL || !callee_holds(caller, target.start)))
		add_callee(decoding,
			   call_graph_at(decoding->graph, caller->unit, target.start, NULL));
}

static void add_transfer(const struct decoding *decoding, const struct instruction *transfer)
{
	static const char *const got[] = { ".got", ".got.plt", NULL };
	struct code *code = decoding->code;

	if (!transfer->is_indirect) {
		if (transfer->flow == FLOW_CALL ||
		    !function_holds(decoding->part, transfer->target))
			add_direct(decoding, *transfer);
	} else if (jump_goes_through_got(transfer) &&
		   is_in_section(code, transfer->operand_address, got)) {
		add_slot(decoding, transfer->operand_address);
	} else if (transfer->flow == FLOW_CALL ||
		   !jump_is_internal(code, decoding->part, transfer)) {
		add_indirect(decoding, transfer, transfer);
	}
}

static uint8_t *copy_of(const struct code *code, const struct function *part)
{
	size_t size = part->end - part->start;
	uint8_t *bytes = part->instructions.count ? xcalloc(size, 1) : NULL;

	if (!bytes || code->read(code, part->start, bytes, size))
		return bytes;
	free(bytes);
	return NULL;
}

void callee_decode(struct call_graph *graph, struct callee *callee)
{
	struct function part;
	struct decoding decoding = { graph, callee, &callee->unit->code, &part };

	if (callee->is_decoded)
		return;
	callee->is_decoded = true;
	callee->does_not_decode = !code_find_function(decoding.code, callee->address, &part);
	if (!callee->does_not_decode)
		*vector_push(&callee->ranges) = (struct address_range){ part.start, part.end };
	/* The list grows as this goes. */
	for (size_t i = 0; i < callee->ranges.count && i < MOST_PARTS; i++) {
		callee->does_not_decode |=
			!code_decode_function(decoding.code, callee->ranges.items[i].start, &part);
		callee->ranges.items[i].end = part.end;
		*vector_push(&callee->bytes) = copy_of(decoding.code, &part);
		vector_for_each(instruction, &part.instructions) {
			decoding.address = instruction->address;
			if (instruction->flow >= FLOW_CALL && instruction->flow <= FLOW_BRANCH)
				add_transfer(&decoding, instruction);
		}
		function_free(&part);
	}
}
