/* Tests the decoders on chosen instructions, and what is decided from whole functions. */
#include <unistd.h>

#include "probesample/calls/flow_state.h"
#include "probesample/code/code.h"
#include "probesample/sites/placement.h"

#include "unit.h"

enum {
	RAX = 1 << 0,
	RDX = 1 << 1,
	RCX = 1 << 2,
	RSI = 1 << 4,
	R9 = 1 << 9
};

static size_t parse_bytes(const char *text, uint8_t *bytes)
{
	size_t count = 0;

	for (; *text; text += 2 + (text[2] == ' '))
		bytes[count++] = (uint8_t)strtoul(text, NULL, 16);
	return count;
}

static struct instruction decoded(instruction_decoder *decode, const char *text)
{
	uint8_t bytes[LONGEST_INSTRUCTION];
	size_t size = parse_bytes(text, bytes);
	struct instruction instruction;

	cr_assert(!decode(bytes, size - 1, 0x1000, &instruction) &&
			  decode(bytes, size, 0x1000, &instruction) && instruction.length == size,
		  "%s", text);
	return instruction;
}

struct effects_case {
	const char *bytes;
	struct effects effects;
};

static void expect_effects(instruction_decoder *decode, const struct effects_case *cases,
			   size_t count)
{
	for (size_t i = 0; i < count; i++) {
		struct effects got = decoded(decode, cases[i].bytes).effects,
			       wanted = cases[i].effects;

		cr_assert(got.are_known == wanted.are_known &&
				  got.writes_memory == wanted.writes_memory &&
				  got.may_fault == wanted.may_fault &&
				  got.written_registers == wanted.written_registers &&
				  got.stack_change == wanted.stack_change,
			  "%s", cases[i].bytes);
	}
}

Test(instructions, x86_effects)
{
	static const struct effects_case cases[] = {
		/* mov %rdi, -0x28(%rsp); mov (%rsi,%rax,8), %rdx; mov %fs:0x28, %rax */
		{ "48 89 7c 24 d8", { true, true } },
		{ "48 8b 14 c6", { true, false, true, .written_registers = RDX } },
		{ "64 48 8b 04 25 28 00 00 00", { true, .written_registers = RAX } },
		/* xor %ecx, %ecx; mov %al, %ah; mov %al, %sil; sete %ah */
		{ "31 c9", { true, .written_registers = RCX } },
		{ "88 c4", { true, .written_registers = RAX } },
		{ "40 88 c6", { true, .written_registers = RSI } },
		{ "0f 94 c4", { true, .written_registers = RAX } },
		/* mov $1, %esi; movabs, %r9; cmp $1, %rax */
		{ "be 01 00 00 00", { true, .written_registers = RSI } },
		{ "49 b9 01 02 03 04 05 06 07 08", { true, .written_registers = R9 } },
		{ "48 83 f8 01", { true } },
		/* push %rsi; sub $0x28, %rsp; add $-128, %rsp */
		{ "56", { true, true, .stack_change = -8 } },
		{ "48 83 ec 28", { true, .stack_change = -0x28 } },
		{ "48 83 c4 80", { true, .stack_change = -128 } },
		/* movups %xmm0, (%rdi); lea 0(%r13,%rax), %rdx; vpxor; syscall */
		{ "0f 11 07", { true, true, true } },
		{ "49 8d 54 05 00", { true, .written_registers = RDX } },
		{ "c5 f9 ef c0", { true } },
		{ "0f 05", { false } },
	};

	expect_effects(x86_decode, cases, ARRAY_SIZE(cases));
}

Test(instructions, arm64_effects)
{
	static const struct effects_case cases[] = {
		/* stp x29, x30, [sp, #-32]!; ldp x29, x30, [sp], #32; sub sp, sp, #0x40 */
		{ "fd 7b be a9", { true, true, .stack_change = -32 } },
		{ "fd 7b c2 a8", { true, .written_registers = 3U << 29, .stack_change = 32 } },
		{ "ff 03 01 d1", { true, .stack_change = -0x40 } },
		/* ldr x2, [x1], #8; cmp x0, #1; mov x29, sp; svc #0 */
		{ "22 84 40 f8", { true, false, true, .written_registers = 6 } },
		{ "1f 04 00 f1", { true } },
		{ "fd 03 00 91", { true, .written_registers = 1U << 29 } },
		{ "01 00 00 d4", { false } },
	};

	expect_effects(arm64_decode, cases, ARRAY_SIZE(cases));
}

Test(instructions, nops_as_the_kernel_has_them)
{
	static const char *const nops[] = { "48 8d 74 26 00", "0f 1f 44 00 08", "e9 00 00 00 00",
					    "66 66 66 66 90" };

	for (size_t i = 0; i < ARRAY_SIZE(nops); i++)
		cr_assert(decoded(x86_decode, nops[i]).is_nop, "%s", nops[i]);
	cr_assert(!decoded(x86_decode, "e9 01 00 00 00").is_nop &&
		  !decoded(x86_decode, "f3 90").is_nop);
}

static uint8_t function_bytes[64];
static size_t function_size;

static bool read_function(const struct code *code, uint64_t address, void *into, size_t size)
{
	(void)code;
	memcpy(into, function_bytes + (address - 0x1000), size);
	return true;
}

static bool decode_text(const char *text, struct function *function)
{
	struct symtab symbols = { 0 };
	bool is_clean;

	function_size = parse_bytes(text, function_bytes);
	symtab_add(&symbols, 0x1000, function_size, "function", 0);
	symtab_finish(&symbols, 0);
	is_clean = code_decode_function(&(struct code){ x86_decode, &symbols, read_function },
					0x1000, function);
	symtab_free(&symbols);
	return is_clean;
}

Test(instructions, only_clean_functions_decode)
{
	struct function function;

	/* je over a lock prefix, as in glibc; lock incl (%rdi); ret */
	cr_assert(decode_text("74 01 f0 ff 07 c3", &function) && function.instructions.count == 3);
	function_free(&function);
	cr_assert(!decode_text("c3 b8 01 00", &function), "it ends inside an instruction");
	cr_assert(!decode_text("74 01 31 c0 c3", &function), "it jumps into an instruction");
	cr_assert(!decode_text("06 c3", &function), "it has an invalid opcode");
	cr_assert(!decode_text("48 8d 05 01 00 00 00 c3 90 c3", &function), "it holds a table");
}

static enum count_caveat caveat_of(const char *text, uint64_t start, struct address_range first,
				   struct address_range second)
{
	struct function function;
	enum count_caveat caveat;

	cr_assert(decode_text(text, &function));
	caveat = loops_find_caveat(&function, start, (struct address_range[]){ first, second }, 2);
	function_free(&function);
	return caveat;
}

Test(instructions, count_caveats)
{
	/* xor %eax, %eax; loop: inc %eax; dec %edi; jne loop; ret */
	const char *loop = "31 c0 ff c0 ff cf 75 fa c3";
	const struct address_range none = { 0 }, before = { 0x1000, 0x1002 },
				   body = { 0x1002, 0x1004 }, all = { 0x1002, 0x1008 };

	cr_assert(caveat_of(loop, 0x1002, all, none) == COUNT_IS_OF_LOOP_HEAD);
	cr_assert(caveat_of(loop, 0x1002, body, none) == COUNT_IS_OF_CALLS,
		  "the loop is the caller's");
	cr_assert(caveat_of(loop, 0x1000, before, body) == COUNT_IS_OF_HOISTED);
	cr_assert(caveat_of(loop, 0x1000, before, all) == COUNT_IS_OF_CALLS,
		  "the loop is the copy's");
}

/* What some instructions leave in the result's register. */
struct lift_case {
	const char *bytes;
	bool is_known;
	int64_t result;
};

static void expect_results(instruction_decoder *decode, const struct lift_case *cases, size_t count)
{
	for (const struct lift_case *wanted = cases; wanted < cases + count; wanted++) {
		struct flow_state state = flow_state_at_entry(-1);
		struct instruction next;
		uint8_t bytes[32];

		for (size_t at = 0, size = parse_bytes(wanted->bytes, bytes); at < size;
		     at += next.length) {
			struct lifted lifted;

			cr_assert(decode(bytes + at, size - at, at, &next));
			lifted = lift(decode, bytes + at, &next);
			flow_state_run(&state, &lifted);
		}
		cr_assert_eq(state.registers[0].known_bytes, wanted->is_known ? 8 : 0, "%s",
			     wanted->bytes);
		cr_assert(!wanted->is_known || (int64_t)state.registers[0].number == wanted->result,
			  "%s", wanted->bytes);
	}
}

Test(instructions, x86_lifting)
{
	static const struct lift_case cases[] = {
		/* mov $-22,%edx; movslq %edx,%rax */
		{ "ba ea ff ff ff 48 63 c2", true, -22 },
		/* mov $-1,%eax */
		{ "b8 ff ff ff ff", true, 0xffffffff },
		/* mov $3,%eax; neg %eax; sbb %eax,%eax */
		{ "b8 03 00 00 00 f7 d8 19 c0", true, 0xffffffff },
		/* mov $5,%ecx; cmp $6,%ecx; setl %al; movzbl %al,%eax */
		{ "b9 05 00 00 00 83 f9 06 0f 9c c0 0f b6 c0", true, 1 },
		/* mov $-5,%rcx; mov $9,%eax; cmp $-4096,%rcx; cmova %rcx,%rax */
		{ "48 c7 c1 fb ff ff ff b8 09 00 00 00 48 81 f9 00 f0 ff ff 48 0f 47 c1", true,
		  -5 },
		/* mov $-8,%eax; sar $2,%eax; cltq */
		{ "b8 f8 ff ff ff c1 f8 02 48 98", true, -2 },
		/* or $-1,%edx; lea 3(%rdx),%eax */
		{ "83 ca ff 8d 42 03", true, 2 },
		/* mov $6,%eax; imul %edi,%eax */
		{ "b8 06 00 00 00 0f af c7" },
		/* mov $6,%eax; mov $1,%ah */
		{ "b8 06 00 00 00 b4 01" },
		/* mov $6,%eax; cmovs %edi,%eax */
		{ "b8 06 00 00 00 0f 48 c7" },
	};

	expect_results(x86_decode, cases, ARRAY_SIZE(cases));
}

Test(instructions, arm64_lifting)
{
	static const struct lift_case cases[] = {
		/* mov w1, #-22; sxtw x0, w1 */
		{ "a1 02 80 12 20 7c 40 93", true, -22 },
		/* mov w0, #0x5678; movk w0, #0x1234, lsl 16 */
		{ "00 cf 8a 52 80 46 a2 72", true, 0x12345678 },
		/* mov x1, #-1; and x0, x1, #0x0ff00ff00ff00ff0 */
		{ "01 00 80 92 20 9c 0c 92", true, 0x0ff00ff00ff00ff0 },
		/* mov w1, #1; cmp w1, #0; csetm w0, ne */
		{ "21 00 80 52 3f 00 00 71 e0 03 9f 5a", true, 0xffffffff },
		/* mov x1, #-5; cmn x1, #4096; csel x0, x1, xzr, hi */
		{ "81 00 80 92 3f 04 40 b1 20 80 9f 9a", true, -5 },
		/* mov w1, #1; cmp w1, #2; ccmp w1, #1, #0, eq; cset w0, eq */
		{ "21 00 80 52 3f 08 00 71 20 08 41 7a e0 17 9f 1a", true, 0 },
		/* mov w1, #0xabc; ubfx w2, w1, #4, #4; lsl w0, w2, #8 */
		{ "81 57 81 52 22 1c 04 53 40 5c 18 53", true, 0xb00 },
		/* mov w1, #-8; mov w2, #7; bic w0, w2, w1, asr #31 */
		{ "e1 00 80 12 e2 00 80 52 40 7c a1 0a", true, 0 },
		/* mov w0, #6; mul w0, w0, w3 */
		{ "c0 00 80 52 00 7c 03 1b" },
	};

	expect_results(arm64_decode, cases, ARRAY_SIZE(cases));
}

#ifdef __x86_64__
/* No emulator offers shadow stacks, so the placement is checked by itself. */
void starts_with_call(void);
void calls_second(void);
__asm__(".text\n"
	".globl starts_with_call; .type starts_with_call, @function\n"
	"starts_with_call: call abort; ret; .size starts_with_call, . - starts_with_call\n"
	".fill 256, 1, 0xcc\n"
	".globl calls_second; .type calls_second, @function\n"
	"calls_second: xor %eax, %eax; call abort; ret; .size calls_second, . - calls_second\n"
	".fill 256, 1, 0xcc");

static struct site placed(const char *name, uint64_t offset, bool avoids_calls)
{
	struct elf_file *file =
		elf_file_open(&(struct elf_source){ "/proc/self/exe", .stays_open = true });
	struct site site = { offset ? SITE_INSIDE : SITE_ENTRY };
	struct function function;
	struct code code;

	cr_assert(file && !code_open(&code, file));
	vector_for_each(symbol, &file->functions.symbols)
		if (!strcmp(symtab_name(&file->functions, symbol), name))
			site.address = symbol->start + offset;
	cr_assert(code_decode_function(&code, site.address, &function));
	code.avoids_calls = avoids_calls;
	site_place(&site, &code, &function);
	function_free(&function);
	code_close(&code);
	elf_file_free(file);
	return site;
}

Test(instructions, calls_are_not_probed_beside_shadow_stacks)
{
	cr_assert(placed("calls_second", 0, false).emulated.distance == 2);
	cr_assert(placed("calls_second", 0, true).emulated.distance == 0);
	cr_assert(placed("calls_second", 2, true).probe.distance == -2);
	cr_assert(!placed("starts_with_call", 0, false).skipped);
	expect_contains(placed("starts_with_call", 0, true).skipped, "shadow stack");
}
#endif

/* A process's libraries are opened under /proc/PID, which goes when the process does. */
Test(instructions, code_is_read_after_its_path_has_gone)
{
	char path[] = "/tmp/gone-XXXXXX", magic[4];
	struct elf_file *file;
	struct code code;

	cr_assert(!close(mkstemp(path)) && !unlink(path) && !symlink("/proc/self/exe", path));
	file = elf_file_open(&(struct elf_source){ path, .stays_open = true });
	cr_assert(file && !unlink(path) && !code_open(&code, file));
	cr_assert(pread(code.fd, magic, 4, 0) == 4 && !memcmp(magic, "\177ELF", 4));
	code_close(&code);
	elf_file_free(file);
}
