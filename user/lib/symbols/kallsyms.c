/* Parses kallsyms lines, tells code from data, and ranks aliases of one address. */
#include "lib/symbols/kallsyms.h"

#include <errno.h>
#include <linux/magic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/vfs.h>
#include <zlib.h>

#include "lib/base/error.h"
#include "lib/base/table.h"
#include "lib/base/text.h"
#include "lib/symbols/symbol_iterator.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
/* KSYM_NAME_LEN is at most 512. */
#define LONGEST_LINE 1024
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

static bool is_typed_as_code(const struct kallsyms_line *line)
{
	return (line->type | 0x20) == 't' || (line->type | 0x20) == 'w';
}

struct text_end {
	bool is_passed;
	uint64_t address;
};

/*
 * From Linux 6.18, Debian's kernels list .data symbols with type t or T. The kernel lists symbols
 * by address, even when it hides the addresses, so those after _etext or _einittext are data until
 * the next _stext or _sinittext. A saved copy may be sorted differently, so a symbol below the end
 * label's address still counts as code.
 */
static void classify(struct kallsyms_line *line, struct text_end *end)
{
	bool may_be_label = !line->module && line->name[0] == '_' && line->name[1] != '_';

	if (may_be_label && (!strcmp(line->name, "_sinittext") || !strcmp(line->name, "_stext")))
		end->is_passed = false;
	line->is_code = is_typed_as_code(line) &&
			(line->module || !end->is_passed || line->address < end->address);
	if (may_be_label && (!strcmp(line->name, "_etext") || !strcmp(line->name, "_einittext")))
		*end = (struct text_end){ true, line->address };
}

bool kallsyms_for_each_in(FILE *file, kallsyms_visitor *visit, void *context)
{
	struct text_end end = { 0 };
	bool goes_on = true;
	struct kallsyms_line line;
	char text[LONGEST_LINE];
	uint64_t size = 0;

	while (goes_on && size <= LARGEST_KALLSYMS && fgets(text, sizeof(text), file)) {
		size += strchr(text, '\n') ? strlen(text) : sizeof(text);
		if (!parse_line(text + (text_starts_with(text, BYTE_ORDER_MARK) ? 3 : 0), &line))
			continue;
		classify(&line, &end);
		goes_on = visit(context, &line);
	}
	fclose(file);
	return size <= LARGEST_KALLSYMS;
}

static VECTOR(struct kallsyms_line) kept_lines;
static bool keeps_lines;

static bool keep_line(void *context, const struct kallsyms_line *line)
{
	struct kallsyms_line *kept = vector_push(&kept_lines);

	(void)context;
	*kept = *line;
	kept->name = xstrdup(line->name);
	kept->module = intern(line->module);
	return true;
}

void kallsyms_keep(bool keeps)
{
	keeps_lines = keeps;
	vector_for_each(line, &kept_lines)
		free((char *)line->name);
	vector_free(&kept_lines);
}

/* False if the file is anything but the kernel's own list: a container may have it covered. */
static bool is_kernel_list(const char *path, FILE *file)
{
	struct statfs system;

	return !strcmp(path, KALLSYMS_PATH) && !fstatfs(fileno(file), &system) &&
	       system.f_type == PROC_SUPER_MAGIC;
}

static bool iterate(kallsyms_visitor *visit, void *context)
{
	struct symbol_iterator *iterator = symbol_iterator_open();
	struct text_end end = { 0 };
	struct kallsyms_line line;

	if (!iterator)
		return false;
	while (symbol_iterator_next(iterator, &line)) {
		classify(&line, &end);
		if (!visit(context, &line))
			break;
	}
	symbol_iterator_close(iterator);
	return true;
}

static int read_lines(const char *path, kallsyms_visitor *visit, void *context)
{
	FILE *file = fopen(path, "re");

	if (!file)
		return error_host("cannot read %s (%s): kernel symbols need CONFIG_KALLSYMS=y",
				  path, strerror(errno));
	if (is_kernel_list(path, file) && iterate(visit, context))
		fclose(file);
	else
		kallsyms_for_each_in(file, visit, context);
	return 0;
}

int kallsyms_for_each(const char *path, kallsyms_visitor *visit, void *context)
{
	int err;

	if (!keeps_lines || strcmp(path, KALLSYMS_PATH) != 0)
		return read_lines(path, visit, context);
	err = kept_lines.count ? 0 : read_lines(path, keep_line, NULL);
	vector_for_each(line, &kept_lines)
		if (!visit(context, line))
			break;
	return err;
}

static bool take_first_code_address(void *context, const struct kallsyms_line *line)
{
	*(uint64_t *)context = line->address;
	return !line->is_code;
}

int kallsyms_require_addresses(void)
{
	uint64_t address = 0;
	int err = kallsyms_for_each(KALLSYMS_PATH, take_first_code_address, &address);

	if (err || address)
		return err;
	return error_host("kernel addresses are hidden, so kernel functions cannot be named: "
			  "grant CAP_SYSLOG, and set sysctl kernel.kptr_restrict below 2");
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

static bool is_label(const char *name)
{
	const char *suffix = text_starts_with(name, "__") ? strrchr(name + 2, '_') : NULL;

	if (suffix)
		return !strcmp(suffix, "_start") || !strcmp(suffix, "_end") ||
		       !strcmp(suffix, "_array") || !strcmp(name, "__pi__text");
	return !strcmp(name, "_stext") || !strcmp(name, "_text");
}

/*
 * Among aliases, prefers the real function to weak symbols and 32-bit stubs, those to the __pi_
 * names by which early boot code calls them, and anything to the label of a section or an array.
 */
static unsigned int rank_of(const struct kallsyms_line *line)
{
	if (line->name[0] == '_' && line->type == 'T' && is_label(line->name))
		return 3;
	if (text_starts_with(line->name, "__pi_"))
		return 2;
	return (line->type | 0x20) == 'w' || text_starts_with(line->name, "__ia32_") ||
	       text_starts_with(line->name, "do_compat_");
}

/* What comes before a function. For a section's first, that has the section's label too. */
static bool is_padding(const char *name)
{
	if (!text_starts_with(name, "__"))
		return false;
	return text_starts_with(name, "__pfx_") ||
	       (is_label(name) && (strstr(name, "_text_start") || strstr(name, "_text_end")));
}

void kallsyms_add_to(struct symtab *symtab, const struct kallsyms_line *line)
{
	bool is_function = line->is_code && !is_padding(line->name);

	symtab_add(symtab, line->address, 0, is_function ? line->name : NULL,
		   is_function ? rank_of(line) : 0);
}

uint64_t kallsyms_hash_name(const struct kallsyms_line *line)
{
	if (line->module || !is_typed_as_code(line))
		return 0;
	return crc32(0, (const Bytef *)line->name, (uInt)strlen(line->name));
}
