/*
 * Reads the kernel's symbols as binary records, from a BPF iterator over struct kallsym_iter.
 *
 * The program is assembled here, since libbpf would parse the kernel's BTF again to load one.
 */
#include "lib/symbols/symbol_iterator.h"

#include <bpf/bpf.h>
#include <ctype.h>
#include <errno.h>
#include <unistd.h>

#include "lib/base/assemble.h"
#include "lib/base/error.h"
#include "lib/host/btf.h"

/* KSYM_NAME_LEN and MODULE_NAME_LEN are at most these. */
#define NAME_ROOM 512
#define MODULE_ROOM 64

/* Then come the name and, in a module, the module's name, each with its NUL. */
struct __attribute__((packed)) symbol_record {
	uint64_t address;
	uint16_t name_size;
	uint8_t module_size, is_exported;
	char type;
};

#define AT(member) ((int)offsetof(struct symbol_record, member))
#define LARGEST_RECORD (sizeof(struct symbol_record) + NAME_ROOM + MODULE_ROOM)

struct symbol_iterator {
	int fd;
	size_t next, end;
	char bytes[1 << 16];
};

/* Offsets in struct kallsym_iter. */
struct symbol_layout {
	int value, type, name, module_name, exported, show_value;
};

static bool find_offset(const char *name, int *offset)
{
	*offset = host_member_offset("kallsym_iter", name);
	return *offset >= 0;
}

static bool find_layout(struct symbol_layout *at)
{
	return find_offset("value", &at->value) && find_offset("type", &at->type) &&
	       find_offset("name", &at->name) && find_offset("module_name", &at->module_name) &&
	       find_offset("exported", &at->exported) && find_offset("show_value", &at->show_value);
}

/* Appends the string at `offset` in the symbol to the record. Returns the jump for a failure. */
static size_t put_string(bpf_code *code, int offset, int32_t room)
{
	size_t failed;

	alu(code, BPF_MOV, R1, R8);
	alu(code, BPF_ADD, R1, R9);
	set(code, R2, (uint64_t)room);
	set_sum(code, R3, R7, offset);
	call(code, BPF_FUNC_probe_read_kernel_str);
	failed = jump_if(code, BPF_JGT, R0, room);
	alu(code, BPF_ADD, R9, R0);
	return failed;
}

/*
 * R6 is the context, R7 the symbol, R8 the record and R9 its size. The record is built in the map
 * `scratch`, since a name can be as large as BPF's stack. As in the file, an address is 0 if it is
 * hidden from this process.
 */
static void assemble(bpf_code *code, const struct symbol_layout *at, int scratch)
{
	size_t at_end, is_hidden, name_failed, in_kernel, module_failed;

	alu(code, BPF_MOV, R6, R1);
	load(code, BPF_DW, R7, R6, sizeof(uint64_t));
	at_end = jump_if(code, BPF_JEQ, R7, 0);
	set_wide(code, R8, BPF_PSEUDO_MAP_VALUE, (uint32_t)scratch);
	load(code, BPF_B, R1, R7, at->show_value);
	is_hidden = jump_if(code, BPF_JEQ, R1, 0);
	load(code, BPF_DW, R1, R7, at->value);
	patch_jump(code, is_hidden);
	store(code, BPF_DW, R8, AT(address), R1);
	load(code, BPF_B, R1, R7, at->type);
	store(code, BPF_B, R8, AT(type), R1);
	set(code, R9, sizeof(struct symbol_record));
	name_failed = put_string(code, at->name, NAME_ROOM);
	store(code, BPF_H, R8, AT(name_size), R0);
	load(code, BPF_B, R0, R7, at->module_name);
	in_kernel = jump_if(code, BPF_JEQ, R0, 0);
	load(code, BPF_W, R1, R7, at->exported);
	store(code, BPF_B, R8, AT(is_exported), R1);
	module_failed = put_string(code, at->module_name, MODULE_ROOM);
	patch_jump(code, in_kernel);
	store(code, BPF_B, R8, AT(module_size), R0);
	/* The context's first member is `meta`, and the first of that is the seq_file. */
	load(code, BPF_DW, R1, R6, 0);
	load(code, BPF_DW, R1, R1, 0);
	alu(code, BPF_MOV, R2, R8);
	alu(code, BPF_MOV, R3, R9);
	call(code, BPF_FUNC_seq_write);
	patch_jump(code, at_end);
	patch_jump(code, name_failed);
	patch_jump(code, module_failed);
	set(code, R0, 0);
	put_exit(code);
}

static int create_link(void)
{
	LIBBPF_OPTS(bpf_prog_load_opts, options, .expected_attach_type = BPF_TRACE_ITER);
	int scratch = bpf_map_create(BPF_MAP_TYPE_ARRAY, "symbol_record", sizeof(uint32_t),
				     LARGEST_RECORD, 1, NULL);
	int program = -1, link = -1;
	struct symbol_layout layout;
	bpf_code code = { 0 };

	if (scratch < 0)
		return -1;
	options.attach_btf_id = host_attach_id("bpf_iter_ksym", BTF_KIND_FUNC);
	if (options.attach_btf_id && find_layout(&layout)) {
		assemble(&code, &layout, scratch);
		program = bpf_prog_load(BPF_PROG_TYPE_TRACING, "list_symbols", "Dual BSD/GPL",
					code.items, code.count, &options);
	}
	if (program >= 0) {
		link = bpf_link_create(program, 0, BPF_TRACE_ITER, NULL);
		close(program);
	}
	close(scratch);
	vector_free(&code);
	return link;
}

/*
 * The link is kept for good. The program is among the symbols that it lists, so if it were unloaded
 * its name could be given to the next program at its address.
 */
struct symbol_iterator *symbol_iterator_open(void)
{
	struct symbol_iterator *iterator;
	static bool has_tried;
	static int link;
	int fd;

	if (!has_tried && (link = create_link()) < 0)
		log_verbose("no iterator for kernel symbols: reading " KALLSYMS_PATH);
	has_tried = true;
	fd = link < 0 ? -1 : bpf_iter_create(link);
	if (fd < 0)
		return NULL;
	iterator = xcalloc(1, sizeof(*iterator));
	iterator->fd = fd;
	return iterator;
}

/* Reads until the buffer is sure to hold a whole record, unless the list has ended. */
static void refill(struct symbol_iterator *iterator)
{
	ssize_t size;

	iterator->end -= iterator->next;
	memmove(iterator->bytes, iterator->bytes + iterator->next, iterator->end);
	iterator->next = 0;
	do {
		size = read(iterator->fd, iterator->bytes + iterator->end,
			    sizeof(iterator->bytes) - iterator->end);
		iterator->end += size > 0 ? (size_t)size : 0;
	} while (size < 0 ? errno == EINTR : size && iterator->end < LARGEST_RECORD);
}

static bool take_record(struct symbol_iterator *iterator, struct kallsyms_line *line)
{
	struct symbol_record record;

	if (iterator->end - iterator->next < LARGEST_RECORD)
		refill(iterator);
	if (iterator->end - iterator->next < sizeof(record))
		return false;
	memcpy(&record, iterator->bytes + iterator->next, sizeof(record));
	line->address = record.address;
	line->type = record.type;
	line->name = iterator->bytes + iterator->next + sizeof(record);
	line->module = record.module_size ? line->name + record.name_size : NULL;
	if (line->module)
		line->type =
			(char)(record.is_exported ? toupper(record.type) : tolower(record.type));
	iterator->next += sizeof(record) + record.name_size + record.module_size;
	return iterator->next <= iterator->end;
}

/* The file leaves out symbols that have no name. */
bool symbol_iterator_next(struct symbol_iterator *iterator, struct kallsyms_line *line)
{
	while (take_record(iterator, line))
		if (*line->name)
			return true;
	return false;
}

void symbol_iterator_close(struct symbol_iterator *iterator)
{
	close(iterator->fd);
	free(iterator);
}
