#include "symbols/bpf_lines.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <endian.h>
#include <unistd.h>

#include "base/text.h"
#include "base/vector.h"

#define MAX_SUBPROGRAMS 256
/* Past this, all are forgotten, and those that are still loaded are read again. */
#define MAX_FUNCTIONS 16384
#define NAME_PREFIX "bpf_prog_"

/* The tag, a hash of the code that is part of its name, tells apart users of one address. */
struct function_key {
	uint64_t start, tag;
};

struct row {
	uint64_t address;
	const char *file;
	uint32_t line;
};

typedef VECTOR(struct row) row_list;

struct program {
	struct bpf_prog_info info;
	__u64 starts[MAX_SUBPROGRAMS], tags[MAX_SUBPROGRAMS];
	__u32 lengths[MAX_SUBPROGRAMS];
	struct bpf_line_info *lines;
	__u64 *addresses;
};

/* Asks for `line_count` lines. `info` then says how many there are. */
static bool describe(int fd, struct program *program, __u32 line_count)
{
	__u32 size = sizeof(program->info);

	program->info = (struct bpf_prog_info){
		.nr_jited_ksyms = MAX_SUBPROGRAMS,
		.jited_ksyms = (uintptr_t)program->starts,
		.nr_jited_func_lens = MAX_SUBPROGRAMS,
		.jited_func_lens = (uintptr_t)program->lengths,
		.nr_prog_tags = MAX_SUBPROGRAMS,
		.prog_tags = (uintptr_t)program->tags,
		.nr_line_info = line_count,
		.line_info_rec_size = sizeof(*program->lines),
		.line_info = (uintptr_t)program->lines,
		.nr_jited_line_info = line_count,
		.jited_line_info_rec_size = sizeof(*program->addresses),
		.jited_line_info = (uintptr_t)program->addresses,
	};
	return fd >= 0 && !bpf_obj_get_info_by_fd(fd, &program->info, &size);
}

static void add_function(struct bpf_lines *lines, const struct program *program,
			 const struct btf *btf, size_t index, const void *tag)
{
	struct function_key key = { program->starts[index] };
	row_list *rows;

	memcpy(&key.tag, tag, sizeof(key.tag));
	key.tag = be64toh(key.tag);
	rows = table_get(&lines->functions, &key, sizeof(key), sizeof(*rows), NULL);
	rows->count = 0;
	for (size_t n = 0; btf && n < program->info.nr_line_info; n++) {
		const char *file = btf__name_by_offset(btf, program->lines[n].file_name_off);

		if (file && program->addresses[n] - key.start < program->lengths[index])
			*vector_push(rows) = (struct row){
				program->addresses[n],
				table_intern(&lines->files, file),
				BPF_LINE_INFO_LINE_NUM(program->lines[n].line_col),
			};
	}
}

static void free_rows(void *rows)
{
	vector_free((row_list *)rows);
}

void bpf_lines_read(struct bpf_lines *lines, uint32_t program_id)
{
	int fd = bpf_prog_get_fd_by_id(program_id);
	struct program program = { 0 };
	struct btf *btf = NULL;

	if (table_count(&lines->functions) > MAX_FUNCTIONS) {
		table_clear(&lines->functions, free_rows);
		lines->has_listed_older = false;
	}
	if (describe(fd, &program, 0) && program.info.nr_jited_line_info) {
		program.lines = xcalloc(program.info.nr_line_info, sizeof(*program.lines));
		program.addresses = xcalloc(program.info.nr_line_info, sizeof(*program.addresses));
		if (describe(fd, &program, program.info.nr_line_info))
			btf = btf__load_from_kernel_by_id(program.info.btf_id);
	}
	/* At once: holding it would put off its unloading. */
	if (fd >= 0)
		close(fd);
	for (size_t i = 0; i < MAX_SUBPROGRAMS && program.starts[i]; i++)
		add_function(lines, &program, btf, i, &program.tags[i]);
	/* The first function is also named with the whole program's tag. */
	if (program.starts[0])
		add_function(lines, &program, btf, 0, program.info.tag);
	btf__free(btf);
	free(program.lines);
	free(program.addresses);
}

static void list_older(struct bpf_lines *lines)
{
	table_clear(&lines->older, NULL);
	lines->has_listed_older = true;
	for (__u32 id = 0; !bpf_prog_get_next_id(id, &id);) {
		int fd = bpf_prog_get_fd_by_id(id);
		struct program program = { 0 };

		describe(fd, &program, 0);
		for (size_t i = 0; i < MAX_SUBPROGRAMS && program.starts[i]; i++)
			*(__u32 *)table_get(&lines->older, &program.starts[i], sizeof(__u64),
					    sizeof(id), NULL) = id;
		if (fd >= 0)
			close(fd);
	}
}

static const row_list *rows_of(struct bpf_lines *lines, const struct function_key *key)
{
	const row_list *rows = table_find(&lines->functions, key, sizeof(*key));
	__u32 *id;

	if (rows)
		return rows;
	if (!lines->has_listed_older)
		list_older(lines);
	id = table_find(&lines->older, &key->start, sizeof(key->start));
	if (id) {
		bpf_lines_read(lines, *id);
		table_remove(&lines->older, id);
	}
	return table_find(&lines->functions, key, sizeof(*key));
}

void bpf_lines_find(struct bpf_lines *lines, struct frame *frame)
{
	struct function_key key = { frame->function_start };
	const row_list *rows;

	if (frame->kind != CODE_BPF || !text_starts_with(frame->function, NAME_PREFIX))
		return;
	key.tag = strtoull(frame->function + strlen(NAME_PREFIX), NULL, 16);
	rows = rows_of(lines, &key);
	for (size_t i = 0; rows && i < rows->count && rows->items[i].address <= frame->code_address;
	     i++) {
		frame->line = rows->items[i].line;
		frame->file = frame->line ? rows->items[i].file : NULL;
	}
}

void bpf_lines_free(struct bpf_lines *lines)
{
	table_clear(&lines->functions, free_rows);
	table_clear(&lines->older, NULL);
	table_clear(&lines->files, NULL);
}
