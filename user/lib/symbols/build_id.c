/* Reads build ids from ELF notes, in files and in sysfs. */
#include "lib/symbols/build_id.h"

#include <elfutils/libdwelf.h>
#include <stdio.h>
#include <stdlib.h>

#include "lib/base/alloc.h"
#include "lib/base/table.h"
#include "lib/perf/cursor.h"
#include "lib/symbols/sections.h"

struct build_id build_id_from(const void *bytes, ssize_t size)
{
	struct build_id id = { 0 };

	if (size > 0 && bytes) {
		id.size = size < MAX_BUILD_ID ? (uint8_t)size : MAX_BUILD_ID;
		memcpy(id.bytes, bytes, id.size);
	}
	return id;
}

static struct build_id go_build_id(Elf *elf)
{
	Elf_Data *data = elf_getdata(elf_find_section(elf, ".note.go.buildid"), NULL);
	struct build_id id = { 0 };
	size_t name_at, id_at;
	GElf_Nhdr note;

	if (data && data->d_buf && gelf_getnote(data, 0, &note, &name_at, &id_at) &&
	    note.n_descsz >= MAX_BUILD_ID) {
		id = build_id_from((char *)data->d_buf + id_at + note.n_descsz - MAX_BUILD_ID,
				   MAX_BUILD_ID);
		id.is_go = true;
	}
	return id;
}

struct build_id build_id_of_elf(Elf *elf)
{
	const void *bytes = NULL;
	ssize_t size = dwelf_elf_gnu_build_id(elf, &bytes);

	return size > 0 ? build_id_from(bytes, size) : go_build_id(elf);
}

static struct build_id find_in_notes(struct cursor notes)
{
	for (;;) {
		uint64_t name_size = cursor_u32(&notes), data_size = cursor_u32(&notes);
		uint32_t type = cursor_u32(&notes);
		const char *name = cursor_take(&notes, (name_size + 3) / 4, 4);
		const void *data = cursor_take(&notes, (data_size + 3) / 4, 4);

		if (!name || !data)
			return (struct build_id){ 0 };
		if (type == NT_GNU_BUILD_ID && name_size == 4 && !memcmp(name, "GNU", 4))
			return build_id_from(data, (ssize_t)data_size);
	}
}

struct build_id build_id_of_kernel(const char *module)
{
	char *path = module ? xasprintf("/sys/module/%s/notes/.note.gnu.build-id", module)
			    : xstrdup("/sys/kernel/notes");
	FILE *file = fopen(path, "re");
	char notes[4096] = "";
	size_t size = file ? fread(notes, 1, sizeof(notes), file) : 0;

	if (file)
		fclose(file);
	free(path);
	return find_in_notes(cursor_over(notes, size));
}

const char *build_id_text(const struct build_id *id)
{
	char text[2 * MAX_BUILD_ID + 1] = "none";

	if (id->is_go)
		snprintf(text, sizeof(text), ".../%.*s", MAX_BUILD_ID, (const char *)id->bytes);
	for (size_t i = 0; i < id->size && !id->is_go; i++)
		snprintf(text + 2 * i, 3, "%02x", id->bytes[i]);
	return intern(text);
}
