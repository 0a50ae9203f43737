/* Searches the standard debug file locations, and checks candidates by build id or CRC. */
#include "lib/symbols/debug_file.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <lzma.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>
#include <zlib.h>

#include "lib/base/alloc.h"
#include "lib/symbols/debuginfod.h"

#define DEBUG_DIRECTORY "/usr/lib/debug"
#define LARGEST_MINI_DEBUG_INFO ((size_t)256 << 20)

static uint32_t crc_of(int fd)
{
	unsigned char block[65536];
	uLong crc = 0;
	ssize_t size;

	while ((size = read(fd, block, sizeof(block))) > 0)
		crc = crc32(crc, block, (uInt)size);
	return (uint32_t)crc;
}

/* The section has a version, a flag, the name, and the checksum after its size. */
struct build_id debug_sup_checksum(Elf *elf, const char **name)
{
	struct cursor section = elf_section_cursor(elf, ".debug_sup");
	const uint8_t *size;

	cursor_take(&section, 3, 1);
	*name = cursor_text(&section);
	size = cursor_take(&section, 1, 1);
	return size ? build_id_from(cursor_take(&section, *size, 1), *size)
		    : (struct build_id){ 0 };
}

/* A supplementary file names no other, and has its checksum in place of a build id. */
static struct build_id identity_of(Elf *elf)
{
	const char *name;
	struct build_id checksum = debug_sup_checksum(elf, &name);

	return checksum.size && !*name ? checksum : build_id_of_elf(elf);
}

/* Returns `path` if it matches, or frees it. The CRC is used only if there is no build id. */
static char *keep_if_matching(char *path, const struct build_id *id, const GElf_Word *crc)
{
	struct stat status;
	int fd = !path || stat(path, &status) || !S_ISREG(status.st_mode)
			 ? -1
			 : open(path, O_RDONLY | O_CLOEXEC);
	Elf *elf = fd < 0 ? NULL : elf_begin_reading(fd);
	struct build_id found = identity_of(elf);
	bool matches = elf && (id->size ? build_id_equals(id, &found) : crc && crc_of(fd) == *crc);

	if (elf && !matches)
		log_note("%s is of another build, and is not used", path);
	elf_end(elf);
	if (fd >= 0)
		close(fd);
	if (matches)
		return path;
	free(path);
	return NULL;
}

static char *find_by_build_id(const char *root, const struct build_id *id)
{
	const char *hex = build_id_text(id);
	char *path = keep_if_matching(
		xasprintf("%s" DEBUG_DIRECTORY "/.build-id/%.2s/%s.debug", root, hex, hex + 2), id,
		NULL);

	if (path || *root)
		return path ?: find_by_build_id("", id);
	return keep_if_matching(debuginfod_cache_path(id, false), id, NULL)
		       ?: keep_if_matching(debuginfod_cache_path(id, true), id, NULL);
}

char *debug_file_fetch(const struct build_id *id, const char *name)
{
	return keep_if_matching(debuginfod_fetch(id, name), id, NULL);
}

static char *directory_of(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? xstrndup(path, (size_t)(slash - path)) : xstrdup(".");
}

char *debug_file_find(Elf *elf, const char *path, const char *root)
{
	struct build_id id = build_id_of_elf(elf);
	char *found = find_by_build_id(root, &id), *real, *directory;
	GElf_Word crc = 0;
	const char *link = dwelf_elf_gnu_debuglink(elf, &crc);

	if (found || !link)
		return found;
	real = *root ? NULL : realpath(path, NULL);
	directory = directory_of(real ?: path);
	if (strcmp(link, basename(real ?: path)) != 0)
		found = keep_if_matching(xasprintf("%s%s/%s", root, directory, link), &id, &crc);
	if (!found)
		found = keep_if_matching(xasprintf("%s%s/.debug/%s", root, directory, link), &id,
					 &crc)
				?: keep_if_matching(xasprintf("%s" DEBUG_DIRECTORY "%s/%s", root,
							      directory, link),
						    &id, &crc);
	free(directory);
	free(real);
	return found;
}

char *debug_file_find_shared(const char *path, const char *root, const char *name,
			     const struct build_id *id)
{
	char *real = realpath(path, NULL), *directory = directory_of(real ?: path);
	char *found = keep_if_matching(*name == '/' ? xasprintf("%s%s", root, name)
						    : xasprintf("%s/%s", directory, name),
				       id, NULL);

	free(directory);
	free(real);
	return found ?: find_by_build_id(root, id) ?: debug_file_fetch(id, name);
}

char *debug_file_find_for_kernel(const char *module)
{
	static const char *const places[][2] = {
		{ DEBUG_DIRECTORY "/boot/vmlinux-", "" },
		{ DEBUG_DIRECTORY "/lib/modules/", "/vmlinux" },
		{ "/lib/modules/", "/build/vmlinux" },
		{ "/boot/vmlinux-", "" },
	};
	struct build_id id = build_id_of_kernel(module);
	char *found = find_by_build_id("", &id);
	struct utsname names;

	uname(&names);
	for (size_t i = 0; !found && !module && i < ARRAY_SIZE(places); i++)
		found = keep_if_matching(
			xasprintf("%s%s%s", places[i][0], names.release, places[i][1]), &id, NULL);
	return found ?: debug_file_fetch(&id, module ?: "the kernel");
}

Elf *debug_file_unpack_mini(Elf *elf, char **image)
{
	const Elf_Data *packed = elf_getdata(elf_find_section(elf, ".gnu_debugdata"), NULL);

	for (size_t room = 1 << 20; packed && packed->d_buf && room <= LARGEST_MINI_DEBUG_INFO;
	     room *= 4) {
		uint64_t memory_limit = LARGEST_MINI_DEBUG_INFO;
		size_t taken = 0, size = 0;
		lzma_ret result;

		*image = xreallocarray(*image, room, 1);
		result = lzma_stream_buffer_decode(&memory_limit, 0, NULL, packed->d_buf, &taken,
						   packed->d_size, (uint8_t *)*image, &size, room);
		if (result != LZMA_BUF_ERROR)
			return result == LZMA_OK ? elf_memory(*image, size) : NULL;
	}
	return NULL;
}
