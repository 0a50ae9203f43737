#include "symbols/kallsyms.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

#include "base/error.h"
#include "base/text.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define BLANKS " \t\r\n"

static bool parse_line(char *text, struct kallsyms_line *line)
{
	char *end, *rest;

	line->address = strtoull(text, &end, 16);
	if (end == text || end[0] != ' ' || !end[1] || end[2] != ' ')
		return false;
	line->type = end[1];
	line->name = strtok_r(end + 3, BLANKS, &rest);
	line->module = line->name ? strtok_r(NULL, BLANKS "[]", &rest) : NULL;
	return line->name != NULL;
}

int kallsyms_for_each(const char *path, kallsyms_visitor *visit, void *context)
{
	FILE *file = fopen(path, "re");
	struct kallsyms_line line;
	size_t capacity = 0;
	char *text = NULL;

	if (!file)
		return error_host("cannot read %s (%s): kernel symbols need CONFIG_KALLSYMS=y",
				  path, strerror(errno));
	while (getline(&text, &capacity, file) > 0)
		if (parse_line(text + (text_starts_with(text, BYTE_ORDER_MARK) ? 3 : 0), &line) &&
		    !visit(context, &line))
			break;
	free(text);
	fclose(file);
	return 0;
}

static bool take_first_code_address(void *context, const struct kallsyms_line *line)
{
	*(uint64_t *)context = line->address;
	return !kallsyms_is_code(line);
}

int kallsyms_require_addresses(void)
{
	uint64_t address = 0;
	int err = kallsyms_for_each(KALLSYMS_PATH, take_first_code_address, &address);

	if (err || address)
		return err;
	return error_host("kernel addresses are hidden, so kernel code has no names: that needs "
			  "CAP_SYSLOG, and sysctl kernel.kptr_restrict below 2");
}

static bool until_defined(void *context, const struct kallsyms_line *line)
{
	const char **name = context;

	if ((line->type | 0x20) == 't' && !strcmp(line->name, *name))
		*name = NULL;
	return *name != NULL;
}

bool kallsyms_may_define(const char *name)
{
	return kallsyms_for_each(KALLSYMS_PATH, until_defined, &name) || !name;
}

/* Of the names at one address, the real function's is the one that users know. */
static unsigned int rank_of(const struct kallsyms_line *line)
{
	static const char *const labels[] = { "_stext", "_text", "__*_start", "__*_end", NULL };

	if (line->name[0] == '_' && line->type == 'T' && text_matches_any(line->name, labels))
		return 2;
	return (line->type | 0x20) == 'w' || text_starts_with(line->name, "__ia32_");
}

void kallsyms_add_to(struct symtab *symtab, const struct kallsyms_line *line)
{
	bool is_function = kallsyms_is_code(line) && !text_starts_with(line->name, "__pfx_");

	symtab_add(symtab, line->address, 0, is_function ? line->name : NULL, rank_of(line));
}

uint64_t kallsyms_hash_name(const struct kallsyms_line *line)
{
	if (line->module || !kallsyms_is_code(line))
		return 0;
	return crc32(0, (const Bytef *)line->name, (uInt)strlen(line->name));
}
