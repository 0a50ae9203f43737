/* Tests what makes loading cheaper: the pruning of programs, and the small BTF for CO-RE. */

#include "epollcount.h"
#include "epollcount.skel.h"
#include "lib/run/core_types.h"
#include "lib/run/prune.h"
#include "unit.h"

#define RODATA 7
#define OTHER_MAP 8

#define INSN(code, to, from, offset, number)                                                       \
	{                                                                                          \
		code, to, from, offset, number                                                     \
	}
#define POINT(to, map, at)                                                                         \
	INSN(BPF_LD | BPF_DW, to, BPF_PSEUDO_MAP_VALUE, 0, map), INSN(0, 0, 0, 0, at)
#define LOAD(width, to, from, at) INSN(BPF_LDX | BPF_MEM | (width), to, from, at, 0)
#define SET(to, number) INSN(BPF_ALU64 | BPF_MOV, to, 0, 0, number)
#define ADD(to, number) INSN(BPF_ALU64, to, 0, 0, number)
#define ADD_REGISTER(to, from) INSN(BPF_ALU64 | BPF_X, to, from, 0, 0)
#define IF(left, condition, right, distance) INSN(BPF_JMP | (condition), left, 0, distance, right)
#define GOTO(distance) INSN(BPF_JMP, 0, 0, distance, 0)
#define CALL(distance) INSN(BPF_JMP | BPF_CALL, 0, BPF_PSEUDO_CALL, 0, distance)
#define HELPER INSN(BPF_JMP | BPF_CALL, 0, 0, 0, BPF_FUNC_ktime_get_ns)
#define EXIT INSN(BPF_JMP | BPF_EXIT, 0, 0, 0, 0)

static const uint8_t bytes[16] = { 0, 1, [8] = 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff };
static const struct constants constants = { RODATA, bytes, sizeof(bytes) };

static void expect_code(const struct linked_program *program, const struct bpf_insn *wanted,
			size_t length)
{
	cr_assert_eq(program->length, length, "%zu instructions, not %zu", program->length, length);
	cr_assert_arr_eq(program->code, wanted, length * sizeof(*wanted));
}

static void expect_untouched(const struct bpf_insn *code, size_t length)
{
	struct linked_program program = { xmemdup(code, length * sizeof(*code)), .length = length };

	program_prune(&program, &constants);
	expect_code(&program, code, length);
	free(program.code);
}

#define EXPECT_UNTOUCHED(...)                                                                      \
	expect_untouched((const struct bpf_insn[]){ __VA_ARGS__ },                                 \
			 sizeof((const struct bpf_insn[]){ __VA_ARGS__ }) /                        \
				 sizeof(struct bpf_insn))

Test(prune, a_setting_takes_its_branch_function_and_lines_away)
{
	struct bpf_insn code[] = {
		POINT(6, RODATA, 0),
		LOAD(BPF_B, 6, 6, 0),
		IF(6, BPF_JEQ, 0, 1),
		CALL(2),
		CALL(3),
		EXIT,
		SET(0, 1),
		EXIT,
		SET(0, 2),
		EXIT,
	};
	const struct bpf_insn wanted[] = { CALL(1), EXIT, SET(0, 2), EXIT };
	struct bpf_func_info functions[] = { { 0, 10 }, { 7, 11 }, { 9, 12 } };
	struct bpf_line_info lines[] = { { 0, 20 }, { 4, 21 }, { 5, 22 }, { 7, 23 }, { 9, 24 } };
	struct linked_program program = { code, functions, lines, ARRAY_SIZE(code), 3, 5 };

	cr_assert(program_prune(&program, &constants));
	expect_code(&program, wanted, ARRAY_SIZE(wanted));
	cr_assert(program.function_count == 2 && program.line_count == 2);
	cr_assert(functions[1].insn_off == 2 && functions[1].type_id == 12);
	cr_assert(lines[0].insn_off == 0 && lines[0].file_name_off == 22);
	cr_assert(lines[1].insn_off == 2 && lines[1].file_name_off == 24);
}

Test(prune, comparisons_keep_their_width_and_sign)
{
	static const struct {
		__u8 width, condition;
		__s32 right, is_true;
	} cases[] = {
		{ BPF_DW, BPF_JEQ, -1, true },	{ BPF_W, BPF_JEQ, -1, false },
		{ BPF_B, BPF_JNE, 255, false }, { BPF_H, BPF_JSET, 0x10000, false },
		{ BPF_DW, BPF_JGT, 0, true },	{ BPF_DW, BPF_JSGT, 0, false },
		{ BPF_DW, BPF_JLT, 0, false },	{ BPF_DW, BPF_JSLT, 0, true },
		{ BPF_B, BPF_JGE, 255, true },	{ BPF_DW, BPF_JSGE, 0, false },
		{ BPF_B, BPF_JLE, 255, true },	{ BPF_W, BPF_JSLE, 0, false },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct bpf_insn code[] = {
			POINT(1, RODATA, 2),
			ADD(1, 2),
			LOAD(cases[i].width, 1, 1, 4),
			SET(0, true),
			IF(1, cases[i].condition, cases[i].right, 1),
			SET(0, false),
			EXIT,
		};
		const struct bpf_insn wanted[] = { SET(0, cases[i].is_true), EXIT };
		struct linked_program program = { code, .length = ARRAY_SIZE(code) };

		cr_assert(program_prune(&program, &constants));
		expect_code(&program, wanted, ARRAY_SIZE(wanted));
	}
}

Test(prune, a_loop_closes_up_around_what_is_dropped)
{
	struct bpf_insn code[] = {
		SET(6, 0),
		SET(0, 0),
		SET(2, 24),
		ADD_REGISTER(0, 2),
		GOTO(0),
		ADD(6, 1),
		IF(6, BPF_JNE, 4, -5),
		EXIT,
	};
	const struct bpf_insn wanted[] = {
		SET(6, 0), SET(0, 0), ADD(0, 24), ADD(6, 1), IF(6, BPF_JNE, 4, -3), EXIT,
	};
	struct linked_program program = { code, .length = ARRAY_SIZE(code) };

	cr_assert(program_prune(&program, &constants));
	expect_code(&program, wanted, ARRAY_SIZE(wanted));
}

Test(prune, what_is_not_constant_stays)
{
	/* Another map; past the end; after a call; and where two ways disagree. */
	EXPECT_UNTOUCHED(POINT(1, OTHER_MAP, 0), LOAD(BPF_B, 0, 1, 0), IF(0, BPF_JEQ, 0, 1),
			 SET(0, 1), EXIT);
	EXPECT_UNTOUCHED(POINT(1, RODATA, 9), LOAD(BPF_DW, 0, 1, 0), IF(0, BPF_JEQ, 0, 1),
			 SET(0, 1), EXIT);
	EXPECT_UNTOUCHED(SET(1, 0), HELPER, IF(1, BPF_JEQ, 0, 1), SET(0, 1), EXIT);
	EXPECT_UNTOUCHED(SET(0, 0), IF(1, BPF_JEQ, 0, 1), SET(0, 1), IF(0, BPF_JEQ, 0, 1),
			 SET(0, 2), EXIT);
}

/* Linux 5.10 must refuse such a program, for probesample to count in another way. */
Test(prune, a_new_instruction_stays_even_in_dead_code)
{
	EXPECT_UNTOUCHED(SET(0, 0), IF(0, BPF_JEQ, 0, 1),
			 INSN(BPF_STX | BPF_ATOMIC | BPF_DW, 1, 0, 0, BPF_ADD | BPF_FETCH), EXIT);
}

/* Adds a struct with one member, at bit 64. */
static int add_struct(struct btf *btf, const char *name, const char *member, int type)
{
	int id = btf__add_struct(btf, name, 64);

	btf__add_field(btf, member, type, 64, 0);
	return id;
}

static const struct btf_type *first_member(const struct btf *btf, const char *name)
{
	__s32 id = btf__find_by_name_kind(btf, name, BTF_KIND_STRUCT);

	cr_assert(id > 0, "no struct %s", name);
	cr_assert_eq(btf_member_bit_offset(btf__type_by_id(btf, (__u32)id), 0), 64);
	return btf__type_by_id(btf, btf_members(btf__type_by_id(btf, (__u32)id))->type);
}

Test(core_types, holds_what_relocations_reach_and_no_more)
{
	struct btf *kernel = btf__new_empty(), *module, *copy;
	int word = btf__add_int(kernel, "long", 8, BTF_INT_SIGNED);
	int unused = add_struct(kernel, "unused", "word", word);
	int inner = add_struct(kernel, "inner", "pointer", btf__add_ptr(kernel, unused));
	char directory[] = "/tmp/modules-XXXXXX", *path;
	const void *object, *raw;
	__u32 raw_size;
	size_t size;

	add_struct(kernel, "task_struct", "all", btf__add_array(kernel, word, inner, 3));
	add_struct(kernel, "task_struct___2", "word", word);
	module = btf__new_empty_split(kernel);
	add_struct(module, "unix_sock", "inner", inner);
	add_struct(module, "task_struct___of_module", "word", word);
	raw = btf__raw_data(module, &raw_size);
	path = xasprintf("%s/unix", mkdtemp(directory));
	write_file(path, raw, raw_size);

	object = epollcount_bpf__elf_bytes(&size);
	copy = core_types_for(object, size, kernel, directory);
	cr_assert(!remove(path) && !remove(directory) && copy);
	cr_assert_eq(btf_array(first_member(copy, "task_struct"))->type,
		     (__u32)btf__find_by_name(copy, "inner"));
	cr_assert_eq(first_member(copy, "task_struct___2")->size, 8);
	cr_assert(btf_is_ptr(first_member(copy, "inner")) && !first_member(copy, "inner")->type);
	cr_assert_str_eq(btf__name_by_offset(copy, first_member(copy, "unix_sock")->name_off),
			 "inner");
	cr_assert(btf__find_by_name(copy, "unused") < 0);
	cr_assert(btf__find_by_name(copy, "task_struct___of_module") < 0, "the kernel has its own");
	btf__free(copy);
	btf__free(module);
	btf__free(kernel);
	free(path);
}
