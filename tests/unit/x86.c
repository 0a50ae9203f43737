/* Tests the x86 instruction decoder, partly against objdump. */
#include "probesample/sites/x86.h"

#include "unit.h"

enum {
	RAX = 1 << 0,
	RDX = 1 << 1,
	RCX = 1 << 2,
	RSI = 1 << 4,
	RSP = 1 << 7,
	R9 = 1 << 9
};

/* Parses pairs of hex digits up to the first other text, and returns the number of bytes. */
static size_t parse_bytes(const char *text, uint8_t *bytes)
{
	size_t count = 0;

	for (; count < X86_LONGEST_INSTRUCTION && strspn(text, "0123456789abcdef") == 2;
	     text += 2 + (text[2] == ' '))
		bytes[count++] = (uint8_t)strtoul(text, NULL, 16);
	return count;
}

Test(x86, effects)
{
	static const struct {
		const char *bytes;
		struct x86_instruction decoded;
	} cases[] = {
		{ "48 89 7c 24 d8", { 5, 0, true } }, /* mov %rdi, -0x28(%rsp) */
		{ "48 8b 14 c6", { 4, RDX } },	      /* mov (%rsi,%rax,8), %rdx */
		{ "31 c9", { 2, RCX } },	      /* xor %ecx, %ecx */
		{ "88 c4", { 2, RAX } },	      /* mov %al, %ah */
		{ "40 88 c6", { 3, RSI } },	      /* mov %al, %sil */
		{ "be 01 00 00 00", { 5, RSI } },     /* mov $1, %esi */
		{ "49 b9 01 02 03 04 05 06 07 08", { 10, R9 } },
		{ "48 83 f8 01", { 4 } },		     /* cmp $1, %rax */
		{ "56", { 1, RSP, true } },		     /* push %rsi */
		{ "0f 11 07", { 3, 0, true } },		     /* movups %xmm0, (%rdi) */
		{ "49 8d 54 05 00", { 5, RDX } },	     /* lea 0(%r13,%rax), %rdx */
		{ "48 8d 74 26 00", { 5, .is_nop = true } }, /* lea 0(%rsi), %rsi */
		{ "0f 1f 44 00 08", { 5, .is_nop = true } },
		{ "e9 00 00 00 00", { 5, .is_nop = true } },
		{ "e9 01 00 00 00", { 5, .branches = true } },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		const struct x86_instruction *wanted = &cases[i].decoded;
		uint8_t bytes[X86_LONGEST_INSTRUCTION];
		size_t size = parse_bytes(cases[i].bytes, bytes);
		struct x86_instruction got;

		cr_assert(!x86_decode(bytes, size - 1, &got) && x86_decode(bytes, size, &got), "%s",
			  cases[i].bytes);
		cr_assert(got.length == wanted->length &&
				  got.written_registers == wanted->written_registers &&
				  got.writes_memory == wanted->writes_memory &&
				  got.branches == wanted->branches && got.is_nop == wanted->is_nop,
			  "%s", cases[i].bytes);
	}
}

#ifdef __x86_64__
/* A wrong length would put a breakpoint inside an instruction. */
Test(x86, lengths_agree_with_objdump)
{
	// NOLINTNEXTLINE(cert-env33-c): a fixed command
	FILE *listing = popen("objdump -d --insn-width=16 $(cc -print-file-name=libc.so.6)", "r");
	size_t all = 0, decoded = 0;
	char line[512];

	while (fgets(line, sizeof(line), listing)) {
		uint8_t bytes[X86_LONGEST_INSTRUCTION];
		const char *tab = strchr(line, '\t');
		struct x86_instruction instruction;
		size_t size;

		memset(bytes, (int)random_below(256), sizeof(bytes));
		size = tab ? parse_bytes(tab + 1, bytes) : 0;
		all += size > 0;
		if (size && x86_decode(bytes, sizeof(bytes), &instruction)) {
			if (instruction.length != size)
				cr_assert_fail("%zu bytes: %s", instruction.length, line);
			decoded++;
		}
	}
	cr_assert(!pclose(listing) && all > 100000 && decoded > all * 3 / 4, "%zu of %zu", decoded,
		  all);
}
#endif
