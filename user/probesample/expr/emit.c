/*
 * Compiles expression nodes to BPF instructions.
 * An interpreter would be too slow: a rejected hit must cost less than in perf's filter. The code
 * has almost no branches, so the verifier's work grows only with its length.
 */
#include "probesample/expr/emit.h"

#include "lib/host/registers.h"
#include "probesample.h"
#include "probesample/expr/counted.h"
#include "probesample/expr/operators.h"

#define REGISTERS R6
#define HIT R7
/* A stack of bits: whether each pending left operand is unknown. */
#define PENDING_UNKNOWN R9

#define WORD 8
#define SCRATCH (-WORD)
/* The verifier's 512-byte stack limit covers this function and its caller in probesample.bpf.c. */
#define MAX_PENDING 11

#define IN_HIT(member) ((int)offsetof(struct probesample_hit, member))

struct emitter {
	bpf_code *code;
	const struct emit_request *request;
	const struct layout *layout;
	/* A bit for each slot that the code emitted so far has filled. */
	uint32_t filled;
	/* And for each that it is filling. */
	uint32_t begun;
	int pending, err;
};

static void emit_node(struct emitter *emitter, const struct node *node);

/* The value goes to R0, and whether it is unknown to UNKNOWN. */
static void emit_value(struct emitter *emitter, const struct node *node)
{
	emit_node(emitter, node);
	if (!node->may_be_unknown)
		set(emitter->code, UNKNOWN, 0);
}

/*
 * Reads R2 bytes from the address in R3 to the buffer at R1, and sets UNKNOWN on a fault. Kernel
 * functions take user pointers too, so the address's top bit selects the helper.
 */
static void emit_read(struct emitter *emitter, const struct node *address, bool is_string)
{
	bool in_kernel = emitter->request->in_kernel || address->follows_task;
	bpf_code *code = emitter->code;
	size_t is_kernel_address = 0, done;

	if (in_kernel)
		is_kernel_address = jump_if(code, BPF_JSLT, R3, 0);
	call(code, is_string ? BPF_FUNC_probe_read_user_str : BPF_FUNC_probe_read_user);
	if (in_kernel) {
		done = jump_if(code, BPF_JA, 0, 0);
		patch_jump(code, is_kernel_address);
		call(code, is_string ? BPF_FUNC_probe_read_kernel_str : BPF_FUNC_probe_read_kernel);
		patch_jump(code, done);
	}
	alu_number(code, BPF_RSH, R0, 63);
	alu(code, BPF_OR, UNKNOWN, R0);
}

static void emit_load(struct emitter *emitter, const struct node *node)
{
	bpf_code *code = emitter->code;

	emit_value(emitter, node->a);
	alu(code, BPF_MOV, R3, R0);
	put(code, BPF_ST | BPF_MEM | BPF_DW, FRAME, 0, SCRATCH, 0);
	set_sum(code, R1, FRAME, SCRATCH);
	set(code, R2, node->number);
	emit_read(emitter, node->a, false);
	load(code, BPF_DW, R0, FRAME, SCRATCH);
}

static void emit_zeros(bpf_code *code, unsigned int from, unsigned int to)
{
	for (; from < to; from += WORD)
		put(code, BPF_ST | BPF_MEM | BPF_DW, HIT, 0, IN_HIT(args) + (int)from, 0);
}

/* `to` becomes the lesser of the two. A branch, so that the verifier sees the bound. */
static void emit_at_most(bpf_code *code, int to, int from, size_t limit)
{
	size_t is_over;

	set(code, to, limit);
	is_over = jump_if(code, BPF_JGE, from, (int32_t)limit);
	alu(code, BPF_MOV, to, from);
	patch_jump(code, is_over);
}

/* Stores R0, or 0 if it is unknown, so that all unknown --count-by keys share one map entry. */
static void store_if_known(bpf_code *code, int width, int offset)
{
	set_sum(code, R1, UNKNOWN, -1);
	alu(code, BPF_AND, R0, R1);
	store(code, width, HIT, offset, R0);
}

static void fill_counted(struct emitter *emitter, const struct node *node, int buffer)
{
	int size = (int)emitter->layout->string_size, count = buffer + size - 2, format = count + 1;
	size_t capacity = counted_capacity((size_t)size, node->number);
	bpf_code *code = emitter->code;

	emit_value(emitter, node->b);
	emit_at_most(code, R1, R0, capacity + 1);
	store(code, BPF_B, HIT, count, R1);
	/* While the address is computed, the format's byte holds whether the length is unknown. */
	store(code, BPF_B, HIT, format, UNKNOWN);
	emit_value(emitter, node->a);
	load(code, BPF_B, R1, HIT, format);
	alu(code, BPF_OR, UNKNOWN, R1);
	set_sum(code, R3, UNKNOWN, -1);
	alu(code, BPF_AND, R3, R0);
	load(code, BPF_B, R4, HIT, count);
	emit_at_most(code, R2, R4, capacity);
	alu_number(code, BPF_LSH, R2, __builtin_ctzl(counted_element_size(node->number)));
	set_sum(code, R1, HIT, buffer);
	emit_read(emitter, node->a, false);
	load(code, BPF_B, R0, HIT, count);
	store_if_known(code, BPF_B, count);
	set(code, R0, node->number);
	store_if_known(code, BPF_B, format);
}

static void fill_inline(struct emitter *emitter, const struct node *node, int buffer)
{
	int size = (int)emitter->layout->string_size, count = buffer + size - 2, format = count + 1;
	size_t limit = counted_capacity((size_t)size, COUNTED_BYTES) + 1,
	       length = counted_inline_size(node->number);
	bpf_code *code = emitter->code;

	emit_value(emitter, node->a);
	store(code, BPF_DW, HIT, buffer, R0);
	store(code, BPF_B, HIT, format, UNKNOWN);
	emit_value(emitter, node->b);
	load(code, BPF_B, R1, HIT, format);
	alu(code, BPF_OR, UNKNOWN, R1);
	store_if_known(code, BPF_DW, buffer + WORD);
	load(code, BPF_DW, R0, HIT, buffer);
	store_if_known(code, BPF_DW, buffer);
	set(code, R0, length < limit ? length : limit);
	store_if_known(code, BPF_B, count);
	set(code, R0, COUNTED_BYTES);
	store_if_known(code, BPF_B, format);
}

static void fill_c_string(struct emitter *emitter, const struct node *node, int buffer)
{
	unsigned int size = emitter->layout->string_size;
	bpf_code *code = emitter->code;

	emit_value(emitter, node->a);
	/* Zero an unknown address, so that the read fails instead of copying garbage. */
	set_sum(code, R3, UNKNOWN, -1);
	alu(code, BPF_AND, R3, R0);
	alu(code, BPF_OR, R0, UNKNOWN);
	store(code, BPF_DW, FRAME, SCRATCH, R0);
	set_sum(code, R1, HIT, buffer);
	set(code, R2, node->number && node->number < size ? node->number + 1 : size);
	emit_read(emitter, node->a, true);
	/* An array at address 0 is a member of what a NULL pointer points to. */
	if (node->number)
		return;
	load(code, BPF_DW, R0, FRAME, SCRATCH);
	emit_nonzero(code, R0, R1);
	alu_number(code, BPF_XOR, R0, STRING_IS_NULL);
	store(code, BPF_B, HIT, buffer + (int)size - 1, R0);
}

static void fill_string(struct emitter *emitter, const struct slot *slot)
{
	unsigned int size = emitter->layout->string_size;
	const struct node *node = slot->node;
	bpf_code *code = emitter->code;

	emit_zeros(code, slot->offset, slot->offset + size);
	if (node->op == OP_STRING && node->b) {
		(counted_inline_size(node->number) ? fill_inline : fill_counted)(
			emitter, node, IN_HIT(args) + (int)slot->offset);
		return;
	}
	if (node->op == OP_STRING) {
		fill_c_string(emitter, node, IN_HIT(args) + (int)slot->offset);
		return;
	}
	for (int at = 0; node->op == OP_COMM && at < COMM_SIZE; at += WORD) {
		load(code, BPF_DW, R0, HIT, IN_HIT(comm) + at);
		store(code, BPF_DW, HIT, IN_HIT(args) + (int)slot->offset + at, R0);
	}
	set(code, UNKNOWN, node->op != OP_COMM);
}

static void fill_slot(struct emitter *emitter, size_t index)
{
	const struct slot *slot = &emitter->layout->slots[index];
	bpf_code *code = emitter->code;

	if (emitter->filled >> index & 1)
		return;
	emitter->begun |= 1U << index;
	if (slot->is_string) {
		fill_string(emitter, slot);
		set(code, R0, slot->offset);
		if (index < emitter->layout->recorded_count)
			store(code, BPF_DW, HIT, IN_HIT(args) + (int)index * WORD, R0);
	} else {
		emit_value(emitter, slot->node);
		store_if_known(code, BPF_DW, IN_HIT(args) + (int)slot->offset);
	}
	if (slot->node->may_be_unknown) {
		load(code, BPF_W, R0, HIT, IN_HIT(unknown));
		alu_number(code, BPF_LSH, UNKNOWN, (int32_t)index);
		alu(code, BPF_OR, R0, UNKNOWN);
		store(code, BPF_W, HIT, IN_HIT(unknown), R0);
	}
	emitter->filled |= 1U << index;
}

static int find_slot(const struct emitter *emitter, const struct node *node)
{
	for (size_t i = 0; i < emitter->layout->count; i++)
		if (emitter->layout->slots[i].node == node)
			return (int)i;
	return -1;
}

/* Sets UNKNOWN, and returns the slot's offset in the hit. */
static int use_slot(struct emitter *emitter, int index)
{
	fill_slot(emitter, (size_t)index);
	load(emitter->code, BPF_W, UNKNOWN, HIT, IN_HIT(unknown));
	alu_number(emitter->code, BPF_RSH, UNKNOWN, index);
	alu_number(emitter->code, BPF_AND, UNKNOWN, 1);
	return IN_HIT(args) + (int)emitter->layout->slots[index].offset;
}

static void emit_text_test(struct emitter *emitter, const struct node *node)
{
	struct text_buffer buffer = { HIT, IN_HIT(comm), COMM_SIZE, false };
	int slot = node->a->op == OP_STRING ? find_slot(emitter, node->a) : -1, map;

	if (slot >= 0)
		buffer = (struct text_buffer){ HIT, use_slot(emitter, slot),
					       (int)emitter->layout->string_size, true,
					       node->a->b != NULL };
	if (node->op == OP_EQUALS_TEXT) {
		emit_equals_text(emitter->code, &buffer, node->text);
		return;
	}
	map = emitter->request->glob_map(node->text);
	if (map < 0)
		emitter->err = map;
	emit_matches_text(emitter->code, &buffer, node->text, map);
}

static void emit_binary(struct emitter *emitter, const struct node *node)
{
	void (*emit_operand)(struct emitter *, const struct node *) =
		node->may_be_unknown ? emit_value : emit_node;
	bpf_code *code = emitter->code;
	int saved = SCRATCH - WORD * (emitter->pending + 1);

	emit_operand(emitter, node->a);
	if (node->b->op == OP_CONSTANT) {
		set(code, R1, node->b->number);
		emit_operator(code, node->op, false);
		return;
	}
	if (++emitter->pending > MAX_PENDING)
		emitter->err = error_usage("too deep: the limit is %d pending values", MAX_PENDING);
	store(code, BPF_DW, FRAME, saved, R0);
	if (node->may_be_unknown) {
		alu_number(code, BPF_LSH, PENDING_UNKNOWN, 1);
		alu(code, BPF_OR, PENDING_UNKNOWN, UNKNOWN);
	}
	emit_operand(emitter, node->b);
	alu(code, BPF_MOV, R1, R0);
	load(code, BPF_DW, R0, FRAME, saved);
	if (node->may_be_unknown) {
		alu(code, BPF_MOV, LEFT_UNKNOWN, PENDING_UNKNOWN);
		alu_number(code, BPF_AND, LEFT_UNKNOWN, 1);
		alu_number(code, BPF_RSH, PENDING_UNKNOWN, 1);
	}
	emitter->pending--;
	emit_operator(code, node->op, node->may_be_unknown);
}

static void emit_leaf(bpf_code *code, const struct node *node)
{
	if (node->op == OP_REGISTER || node->op == OP_RESULT)
		load(code, BPF_DW, R0, REGISTERS,
		     (int)register_slot((unsigned int)node->number) * WORD);
	else if (node->op == OP_ARGUMENT)
		load(code, BPF_DW, R0, REGISTERS, (int)node->number * WORD);
	else if (node->op == OP_SITE)
		load(code, BPF_W, R0, HIT, IN_HIT(site));
	else if (node->op == OP_TASK)
		call(code, BPF_FUNC_get_current_task);
	else if (node->op == OP_UID)
		call(code, BPF_FUNC_get_current_uid_gid);
	else if (node->op == OP_CGROUP)
		call(code, BPF_FUNC_get_current_cgroup_id);
	else if (node->op >= OP_PID && node->op <= OP_CPU)
		load(code, BPF_W, R0, HIT,
		     IN_HIT(pid) + (int)((node->op - OP_PID) * sizeof(__u32)));
	else if (node->op == OP_ENTRY_TIME || node->op == OP_RETURN_TIME)
		call(code, BPF_FUNC_ktime_get_ns);
	else
		set(code, R0, node->number);
	if (node->op == OP_UNKNOWN)
		set(code, UNKNOWN, 1);
}

static bool is_taken_from_slot(const struct emitter *emitter, int index)
{
	const struct slot *slot = &emitter->layout->slots[index];

	return slot->node->op == OP_STRING || (emitter->filled >> index & 1) ||
	       (slot->is_shared && !(emitter->begun >> index & 1));
}

/* As emit_value(), but UNKNOWN is arbitrary if the node cannot be unknown. */
static void emit_node(struct emitter *emitter, const struct node *node)
{
	int slot = node->op > OP_UNKNOWN ? find_slot(emitter, node) : -1;
	bpf_code *code = emitter->code;

	if (slot >= 0 && is_taken_from_slot(emitter, slot)) {
		load(code, BPF_DW, R0, HIT, use_slot(emitter, slot));
	} else if (node->b) {
		emit_binary(emitter, node);
	} else if (!node->a) {
		emit_leaf(code, node);
	} else if (node->op == OP_LOAD) {
		emit_load(emitter, node);
	} else if (node->text) {
		emit_text_test(emitter, node);
	} else if (node->op == OP_BYTE_SWAP) {
		emit_node(emitter, node->a);
		put(code, BPF_ALU | BPF_END | BPF_TO_BE, R0, 0, 0, (int32_t)node->number * 8);
	} else if (node->op == OP_NONZERO) {
		emit_node(emitter, node->a);
		emit_nonzero(code, R0, R1);
	} else {
		emit_value(emitter, node->a);
		alu(code, BPF_MOV, R0, UNKNOWN);
		alu_number(code, BPF_XOR, R0, 1);
	}
}

static void return_unless(bpf_code *code, int condition, int tested, enum verdict verdict)
{
	size_t go_on = jump_if(code, condition, tested, 0);

	set(code, R0, verdict);
	put_exit(code);
	patch_jump(code, go_on);
}

static void emit_site_number(const struct emitter *emitter)
{
	if (emitter->request->site == SITE_FROM_COOKIE)
		call(emitter->code, BPF_FUNC_get_attach_cookie);
	else
		set(emitter->code, R0, (uint64_t)emitter->request->site);
}

/*
 * The mask lets the verifier see the flags as constants, and leave out the code that they rule out.
 */
static void emit_role(const struct emitter *emitter)
{
	emit_site_number(emitter);
	alu_number(emitter->code, BPF_AND, R0, ROLE_SITE_MASK);
	set(emitter->code, R1, emitter->request->role);
	alu(emitter->code, BPF_OR, R0, R1);
	put_exit(emitter->code);
}

static void emit_prologue(struct emitter *emitter)
{
	enum stage stage = emitter->request->stage;
	bpf_code *code = emitter->code;

	if (!stage_is_alone(stage)) {
		size_t has_hit = jump_if(code, BPF_JNE, R2, 0);

		emit_role(emitter);
		patch_jump(code, has_hit);
	}
	alu(code, BPF_MOV, REGISTERS, R1);
	alu(code, BPF_MOV, HIT, R2);
	set(code, PENDING_UNKNOWN, 0);
	if (stage_is_alone(stage) || stage == STAGE_ENTRY) {
		emit_site_number(emitter);
		store(code, BPF_W, HIT, IN_HIT(site), R0);
		put(code, BPF_ST | BPF_MEM | BPF_W, HIT, 0, IN_HIT(unknown), 0);
	}
}

/* The entry stage has filled every slot that does not need the return, and zeroed the rest. */
static void take_over_from_entry(struct emitter *emitter)
{
	for (size_t i = 0; i < emitter->layout->count; i++)
		if (!emitter->layout->slots[i].node->needs_return)
			emitter->filled |= 1U << i;
	/* Fill the rest before the filter, so that the filter and the sample see one duration. */
	for (size_t i = 0; i < emitter->layout->count; i++)
		fill_slot(emitter, i);
}

int emit_site_code(bpf_code *code, const struct emit_request *request)
{
	const struct layout *layout = request->layout;
	struct emitter emitter = { code, request, layout };
	bool is_entry = request->stage == STAGE_ENTRY;
	bool is_return = request->stage == STAGE_EXIT || request->stage == STAGE_RETURN;

	if (request->stage == STAGE_FOLLOW || request->stage == STAGE_RECOVERY) {
		emit_role(&emitter);
		return 0;
	}
	emit_prologue(&emitter);
	if (is_return)
		take_over_from_entry(&emitter);
	if (layout->filter && !is_entry) {
		emit_node(&emitter, layout->filter);
		if (layout->filter->may_be_unknown)
			return_unless(code, BPF_JEQ, UNKNOWN, VERDICT_UNKNOWN);
		return_unless(code, BPF_JNE, R0, VERDICT_NO);
	}
	if (!is_return && (is_entry || !request->leaves_rest))
		emit_zeros(code, is_entry ? 0 : layout->size, PROBESAMPLE_WORDS * WORD);
	for (size_t i = 0; i < layout->count; i++)
		if (!is_entry || !layout->slots[i].node->needs_return)
			fill_slot(&emitter, i);
	set(code, R0, VERDICT_YES);
	put_exit(code);
	return emitter.err;
}
