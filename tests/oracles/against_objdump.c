/*
 * against_objdump x86|arm64: compares the decoder with the listing on standard input, which is that
 * of `objdump -d --insn-width=16`. Prints the first differences, and then the counts as JSON.
 */
#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/alloc.h"
#include "lib/base/text.h"
#include "probesample/code/instruction.h"

#define MOST_SHOWN 20
#define WORDS(...) ((const char *const[]){ __VA_ARGS__, NULL })

struct listed {
	uint64_t address;
	uint8_t bytes[2 * LONGEST_INSTRUCTION];
	size_t size;
	char *mnemonic, *operands;
};

static bool is_x86;

static bool parse_line(char *line, struct listed *listed)
{
	char *bytes = strstr(line, ":\t"), *text = bytes ? strchr(bytes + 2, '\t') : NULL, *end;

	if (!text)
		return false;
	*text++ = '\0';
	*listed = (struct listed){ strtoull(line, NULL, 16) };
	/* Whatever follows an instruction must not matter. */
	memset(listed->bytes, (int)listed->address, sizeof(listed->bytes));
	for (bytes += 2; isxdigit((unsigned char)*bytes) && listed->size < LONGEST_INSTRUCTION;
	     bytes = end + 1) {
		uint32_t value = (uint32_t)strtoul(bytes, &end, 16);

		memcpy(listed->bytes + listed->size, &value, (size_t)(end - bytes) / 2);
		listed->size += (size_t)(end - bytes) / 2;
	}
	text[strcspn(text, is_x86 ? "#<\n" : "/<\n")] = '\0';
	do
		listed->mnemonic = strsep(&text, " \t");
	while (text &&
	       text_matches_any(listed->mnemonic,
				WORDS("", "rep", "rep[zn]*", "lock", "bnd", "notrack", "data16",
				      "addr32", "[c-gs]s", "rex*", "xacquire", "xrelease", "{*}")));
	listed->operands = text ? text + strspn(text, " \t") : strchr(listed->mnemonic, '\0');
	for (end = strchr(listed->operands, '\0');
	     end > listed->operands && isspace((unsigned char)end[-1]);)
		*--end = '\0';
	return true;
}

/* Data, or bytes that objdump shows apart from the instruction that they are a prefix of. */
static bool is_no_instruction(const struct listed *listed)
{
	return strstr(listed->operands, "(bad)") || strstr(listed->operands, "undefined") ||
	       text_matches_any(listed->mnemonic, WORDS("(bad)", ".*", "", "rex*", "data16",
							"addr32", "[c-gs]s", "lock", "rep*")) ||
	       (is_x86 && memchr(listed->bytes, 0x9b, listed->size) && *listed->mnemonic == 'f');
}

static enum flow flow_of(const char *mnemonic)
{
	if (text_matches_any(mnemonic, WORDS("call*", "lcall*", "bl", "blr*")))
		return FLOW_CALL;
	if (text_matches_any(mnemonic, WORDS("jmp*", "ljmp*", "lret*", "iret*", "sysret*",
					     "sysexit*", "b", "br", "bra[ab]*", "eret*", "drps")))
		return FLOW_JUMP;
	if (text_matches_any(mnemonic,
			     WORDS("j*", "loop*", "xbegin*", "b.*", "bc.*", "[ct]bz", "[ct]bnz")))
		return FLOW_BRANCH;
	if (text_starts_with(mnemonic, "ret"))
		return FLOW_RETURN;
	return text_matches_any(mnemonic, WORDS("int3", "hlt", "ud[012]", "brk", "udf"))
		       ? FLOW_TRAP
		       : FLOW_NEXT;
}

/* The DWARF number of the integer register with this name, or -1. */
static int register_number(const char *name)
{
	static const char *const x86_names[] = { "%*a[xlh]", "%*d[xlh]", "%*c[xlh]", "%*b[xlh]",
						 "%*si*",    "%*di*",	 "%*bp*",    "%*sp*" };

	if (!is_x86)
		return text_matches_any(name, WORDS("sp,*", "wsp,*")) ? 31
		       : text_matches_any(name, WORDS("[xw][0-9]*"))
			       ? (int)strtol(name + 1, NULL, 10)
			       : -1;
	if (strpbrk(name, "(:"))
		return -1;
	for (size_t i = 0; i < ARRAY_SIZE(x86_names); i++)
		if (text_matches_any(name, WORDS(x86_names[i])))
			return (int)i;
	return text_matches_any(name, WORDS("%r[0-9]*")) ? (int)strtol(name + 2, NULL, 10) : -1;
}

/* What an instruction writes is its last operand in x86's listing, and its first in arm64's. */
static const char *written_operand(const struct listed *listed)
{
	const char *last = listed->operands;
	int depth = 0;

	if (text_matches_any(listed->mnemonic, WORDS("cmp", "cmp[bwlq]", "test*", "push*", "nop*",
						     "mul*", "endbr*", "cmn", "tst", "ccm[pn]",
						     "prf*", "bti", "cmpp", "rmif", "setf*")))
		return "";
	if (!is_x86)
		return text_starts_with(listed->mnemonic, "st") ? "(memory)" : last;
	for (const char *at = last; *at; at++) {
		depth += (*at == '(') - (*at == ')');
		last = *at == ',' && !depth ? at + 1 : last;
	}
	return last == listed->operands && text_starts_with(listed->mnemonic, "imul") ? "%rax"
										      : last;
}

static bool has_right_effects(const struct instruction *decoded, const struct listed *listed)
{
	const struct effects *effects = &decoded->effects;
	const char *written = written_operand(listed);
	int number = register_number(written), stack_pointer = is_x86 ? 7 : 31;

	if (!effects->are_known || decoded->is_nop || !*written)
		return true;
	if (number == stack_pointer && !effects->written_registers) {
		const char *sign = strpbrk(listed->operands, "$#");
		int64_t change = sign ? (int64_t)strtoull(sign + 1, NULL, 0) : 0;

		change *= strstr(listed->operands, "lsl #12") ? 4096 : 1;
		return effects->stack_change ==
		       (text_starts_with(listed->mnemonic, "sub") ? -change : change);
	}
	if (number >= 0)
		return effects->written_registers & REGISTER_BIT(number);
	return effects->writes_memory ||
	       !(is_x86 ? *written != '%' || strchr(written, ':') : *written == '(');
}

static const char *difference(const struct instruction *decoded, const struct listed *listed)
{
	const char *last = strrchr(listed->operands, ' ');
	bool has_target = decoded->flow >= FLOW_CALL && decoded->flow <= FLOW_BRANCH;

	if (decoded->length != listed->size)
		return "length";
	if (decoded->flow != flow_of(listed->mnemonic))
		return "flow";
	if (has_target && !decoded->is_indirect &&
	    decoded->target != strtoull(last ?: listed->operands, NULL, 16))
		return "target";
	if (is_x86 && has_target && *listed->operands == '*' && !decoded->is_indirect)
		return "indirection";
	return has_right_effects(decoded, listed) ? NULL : "effects";
}

int main(int argc, char **argv)
{
	size_t compared = 0, refused = 0, different = 0;
	char line[4096], copy[sizeof(line)];

	is_x86 = argc > 1 && !strcmp(argv[1], "x86");
	while (fgets(line, sizeof(line), stdin)) {
		struct instruction decoded;
		struct listed listed;
		const char *problem;

		memcpy(copy, line, strlen(line) + 1);
		if (!parse_line(line, &listed) || is_no_instruction(&listed))
			continue;
		compared++;
		if (!(is_x86 ? x86_decode : arm64_decode)(listed.bytes, sizeof(listed.bytes),
							  listed.address, &decoded)) {
			refused++;
			continue;
		}
		problem = difference(&decoded, &listed);
		if (problem && different++ < MOST_SHOWN)
			fprintf(stderr, "%s: %s", problem, copy);
	}
	printf("{\"compared\": %zu, \"refused\": %zu, \"different\": %zu}\n", compared, refused,
	       different);
	return 0;
}
