/* Builds per-function line tables from a BPF program's line_info and BTF. */
#include "lib/symbols/bpf_lines.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <endian.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "lib/base/vector.h"
#include "lib/symbols/bpf_programs.h"

/* Past this many, the cache is emptied. Programs that are still loaded are reread on demand. */
#define MAX_FUNCTIONS 16384
/* A program can still be running just after its unregister record. */
#define KEEP_AFTER_UNLOAD_NS NS_PER_SECOND
#define NAME_PREFIX "bpf_prog_"

/* Addresses are reused, so the key includes the tag: the code hash in bpf_prog_TAG_NAME. */
struct function_key {
	uint64_t start, tag;
};

struct row {
	uint64_t address;
	const char *file;
	uint32_t line;
};

struct function_lines {
	VECTOR(struct row) rows;
	/* 0 while it is loaded. */
	uint64_t unloaded_at;
};

static void add_function(struct bpf_lines *lines, const struct program_layout *program,
			 const struct btf *btf, size_t index, const void *tag)
{
	struct function_key key = { program->starts[index] };
	struct function_lines *function;

	memcpy(&key.tag, tag, sizeof(key.tag));
	key.tag = be64toh(key.tag);
	function = table_get(&lines->functions, &key, sizeof(key), sizeof(*function), NULL);
	function->rows.count = 0;
	function->unloaded_at = 0;
	for (size_t n = 0; btf && n < program->info.nr_line_info; n++) {
		const char *file = btf__name_by_offset(btf, program->lines[n].file_name_off);

		if (file && program->addresses[n] - key.start < program->lengths[index])
			*vector_push(&function->rows) = (struct row){
				program->addresses[n],
				table_intern(&lines->files, file),
				BPF_LINE_INFO_LINE_NUM(program->lines[n].line_col),
			};
	}
}

static void free_rows(void *function)
{
	vector_free(&((struct function_lines *)function)->rows);
}

void bpf_lines_read(struct bpf_lines *lines, uint32_t program_id)
{
	int fd = bpf_prog_get_fd_by_id(program_id);
	struct program_layout program = { 0 };
	struct btf *btf = NULL;

	if (table_count(&lines->functions) > MAX_FUNCTIONS) {
		table_clear(&lines->functions, free_rows);
		lines->has_listed_older = false;
	}
	if (program_layout_read(&program, fd, 0) && program.info.nr_jited_line_info) {
		program.lines = xcalloc(program.info.nr_line_info, sizeof(*program.lines));
		program.addresses = xcalloc(program.info.nr_line_info, sizeof(*program.addresses));
		if (program_layout_read(&program, fd, program.info.nr_line_info))
			btf = btf__load_from_kernel_by_id(program.info.btf_id);
	}
	/* Close it early: our descriptor would keep the program from being unloaded. */
	if (fd >= 0)
		close(fd);
	for (size_t i = 0; i < MAX_SUBPROGRAMS && program.starts[i]; i++)
		add_function(lines, &program, btf, i, &program.tags[i]);
	/* kallsyms can name the first function with the whole program's tag. */
	if (program.starts[0])
		add_function(lines, &program, btf, 0, program.info.tag);
	btf__free(btf);
	free(program.lines);
	free(program.addresses);
}

void bpf_lines_unload(struct bpf_lines *lines, uint64_t start, uint64_t time)
{
	table_for_each(struct function_lines, function, &lines->functions) {
		const struct function_key *key = table_key(function, NULL);

		if (key->start == start && !function->unloaded_at)
			function->unloaded_at = time;
	}
}

void bpf_lines_sweep(struct bpf_lines *lines, uint64_t now)
{
	table_for_each(struct function_lines, function, &lines->functions) {
		if (function->unloaded_at && function->unloaded_at + KEEP_AFTER_UNLOAD_NS < now) {
			free_rows(function);
			table_remove(&lines->functions, function);
		}
	}
}

static const struct function_lines *find_function(struct bpf_lines *lines,
						  const struct function_key *key)
{
	const struct function_lines *known = table_find(&lines->functions, key, sizeof(*key));
	struct jitted_function *older;

	if (known)
		return known;
	if (!lines->has_listed_older) {
		table_clear(&lines->older, NULL);
		lines->older = jitted_functions_list();
		lines->has_listed_older = true;
	}
	older = table_find(&lines->older, &key->start, sizeof(key->start));
	if (older) {
		bpf_lines_read(lines, older->program_id);
		table_remove(&lines->older, older);
	}
	return table_find(&lines->functions, key, sizeof(*key));
}

void bpf_lines_find(struct bpf_lines *lines, struct frame *frame)
{
	struct function_key key = { frame->function_start };
	const struct function_lines *function;

	if (frame->kind != CODE_BPF || !text_starts_with(frame->function, NAME_PREFIX))
		return;
	key.tag = strtoull(frame->function + strlen(NAME_PREFIX), NULL, 16);
	function = find_function(lines, &key);
	if (!function)
		return;
	vector_for_each(row, &function->rows) {
		if (row->address > frame->code_address)
			break;
		frame->line = row->line;
		frame->file = row->line ? row->file : NULL;
	}
}

void bpf_lines_free(struct bpf_lines *lines)
{
	table_clear(&lines->functions, free_rows);
	table_clear(&lines->older, NULL);
	table_clear(&lines->files, NULL);
}
