/*
 * Copies the kernel types that CO-RE relocations name, with all that they contain, to a small BTF.
 *
 * libbpf searches every kernel type once for each type that is relocated. Here one pass finds them
 * all. No relocation follows a pointer, so each pointer in the copy points to void.
 */
#include "lib/run/core_types.h"

#include <dirent.h>
#include <gelf.h>
#include <linux/bpf.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/alloc.h"
#include "lib/base/table.h"

/* The header of .BTF.ext, which libbpf keeps private. Offsets count from its end. */
struct extension_header {
	uint32_t magic_and_version, size;
	uint32_t functions_and_lines[4];
	uint32_t relocations_at, relocations_size;
};

struct wanted_type {
	/* Masks of kinds: those that relocations want under this name, and those in the kernel. */
	uint32_t kinds, found_kinds;
};

struct type_copier {
	const struct btf *from;
	struct btf *to;
	/* From an id in `from` to the id of its copy. */
	struct table ids;
	bool has_failed;
};

static Elf_Data *section_named(Elf *elf, const char *name)
{
	size_t names;
	GElf_Shdr header;

	if (elf_getshdrstrndx(elf, &names))
		return NULL;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
		if (gelf_getshdr(section, &header) &&
		    !strcmp(elf_strptr(elf, names, header.sh_name) ?: "", name))
			return elf_getdata(section, NULL);
	return NULL;
}

/* 0 for a type that is no struct, union or enum. An enum of either width matches the other. */
static uint32_t kind_bit(const struct btf_type *type)
{
	if (btf_is_any_enum(type))
		return 1U << BTF_KIND_ENUM;
	return btf_is_composite(type) ? 1U << btf_kind(type) : 0;
}

/* The name without a suffix such as "___old", by which CO-RE tells variants of a type apart. */
static size_t essential_length(const char *name)
{
	size_t length = strlen(name);

	for (const char *at = name; (at = strstr(at, "___")); at++)
		if (at > name && at[-1] != '_' && at[3] && at[3] != '_')
			length = (size_t)(at - name);
	return length;
}

/* False for a relocation whose result would differ in a copy. */
static bool want_type(struct table *wanted, const struct btf *own,
		      const struct bpf_core_relo *relocation)
{
	const struct btf_type *type = btf__type_by_id(own, relocation->type_id);
	struct wanted_type *entry;
	const char *name;

	if (!type || !kind_bit(type) || relocation->kind == BPF_CORE_TYPE_ID_TARGET ||
	    relocation->kind > BPF_CORE_ENUMVAL_VALUE)
		return false;
	name = btf__name_by_offset(own, type->name_off);
	entry = table_get(wanted, name, essential_length(name), sizeof(*entry), NULL);
	entry->kinds |= kind_bit(type);
	return true;
}

static uint32_t take_word(const char **next)
{
	uint32_t word;

	memcpy(&word, *next, sizeof(word));
	*next += sizeof(word);
	return word;
}

/* After the size of a record come, for each section, its name, a count and that many records. */
static bool want_relocated_types(struct table *wanted, const struct btf *own, const char *extension)
{
	struct extension_header header;
	struct bpf_core_relo relocation;
	const char *next, *end;
	uint32_t record_size;

	memcpy(&header, extension, sizeof(header));
	if (header.size < sizeof(header) || !header.relocations_size)
		return false;
	next = extension + header.size + header.relocations_at;
	end = next + header.relocations_size;
	record_size = take_word(&next);
	while (next < end) {
		take_word(&next);
		for (uint32_t count = take_word(&next); count; count--, next += record_size) {
			memcpy(&relocation, next, sizeof(relocation));
			if (!want_type(wanted, own, &relocation))
				return false;
		}
	}
	return true;
}

static bool list_wanted_types(struct table *wanted, const void *object, size_t size)
{
	Elf *elf = elf_version(EV_CURRENT) ? elf_memory((char *)object, size) : NULL;
	const Elf_Data *types = section_named(elf, ".BTF");
	const Elf_Data *extension = section_named(elf, ".BTF.ext");
	struct btf *own = types ? btf__new(types->d_buf, (__u32)types->d_size) : NULL;
	bool is_listed = own && extension && want_relocated_types(wanted, own, extension->d_buf);

	btf__free(own);
	elf_end(elf);
	return is_listed;
}

/* The pointer is valid until the next type is added. */
static struct btf_type *copy_at(const struct type_copier *copier, __u32 id)
{
	return (struct btf_type *)btf__type_by_id(copier->to, id);
}

/* Returns the id of the copy. */
static __u32 copy_type(struct type_copier *copier, __u32 id)
{
	const struct btf_type *type = btf__type_by_id(copier->from, id);
	bool is_new;
	__u32 *copy = table_get(&copier->ids, &id, sizeof(id), sizeof(*copy), &is_new), inner;
	int added;

	if (!id || !is_new)
		return *copy;
	added = type ? btf__add_type(copier->to, copier->from, type) : -1;
	if (added < 0) {
		copier->has_failed = true;
		return 0;
	}
	*copy = (__u32)added;
	if (btf_is_ptr(type)) {
		copy_at(copier, *copy)->type = 0;
	} else if (btf_is_mod(type) || btf_is_typedef(type)) {
		inner = copy_type(copier, type->type);
		copy_at(copier, *copy)->type = inner;
	} else if (btf_is_array(type)) {
		struct btf_array array = { copy_type(copier, btf_array(type)->type),
					   copy_type(copier, btf_array(type)->index_type),
					   btf_array(type)->nelems };

		*btf_array(copy_at(copier, *copy)) = array;
	}
	for (__u16 i = 0; btf_is_composite(type) && i < btf_vlen(type); i++) {
		inner = copy_type(copier, btf_members(type)[i].type);
		btf_members(copy_at(copier, *copy))[i].type = inner;
	}
	return *copy;
}

/* Of a module's types, only those that the kernel itself lacks are copied, as libbpf would look. */
static bool copy_wanted_types(struct btf *to, const struct btf *from, const struct table *wanted)
{
	const struct btf *base = btf__base_btf(from);
	struct type_copier copier = { from, to };
	__u32 count = btf__type_cnt(from);

	for (__u32 id = base ? btf__type_cnt(base) : 1; id < count; id++) {
		const struct btf_type *type = btf__type_by_id(from, id);
		const char *name =
			kind_bit(type) ? btf__name_by_offset(from, type->name_off) : NULL;
		struct wanted_type *entry =
			name && *name ? table_find(wanted, name, essential_length(name)) : NULL;

		if (!entry || !(entry->kinds & kind_bit(type)) ||
		    (base && (entry->found_kinds & kind_bit(type))))
			continue;
		entry->found_kinds |= base ? 0 : kind_bit(type);
		copy_type(&copier, id);
	}
	table_clear(&copier.ids, NULL);
	return !copier.has_failed;
}

static bool lacks_any(const struct table *wanted)
{
	table_for_each(struct wanted_type, entry, wanted)
		if (entry->found_kinds != entry->kinds)
			return true;
	return false;
}

static bool copy_from_modules(struct btf *to, const struct btf *kernel, const char *modules,
			      const struct table *wanted)
{
	DIR *directory = opendir(modules);
	bool is_copied = true;

	for (struct dirent *entry; directory && is_copied && (entry = readdir(directory));) {
		struct btf *module;
		char *path;

		if (*entry->d_name == '.' || !strcmp(entry->d_name, "vmlinux"))
			continue;
		path = xasprintf("%s/%s", modules, entry->d_name);
		module = btf__parse_split(path, (struct btf *)kernel);
		is_copied = !module || copy_wanted_types(to, module, wanted);
		btf__free(module);
		free(path);
	}
	if (directory)
		closedir(directory);
	return is_copied;
}

struct btf *core_types_for(const void *object, size_t size, const struct btf *kernel,
			   const char *modules)
{
	struct btf *copy = btf__new_empty();
	struct table wanted = { 0 };
	bool is_complete = copy && list_wanted_types(&wanted, object, size) &&
			   copy_wanted_types(copy, kernel, &wanted);

	if (is_complete && modules && lacks_any(&wanted))
		is_complete = copy_from_modules(copy, kernel, modules, &wanted);
	table_clear(&wanted, NULL);
	if (is_complete)
		return copy;
	btf__free(copy);
	return NULL;
}
