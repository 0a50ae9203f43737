/* Reaches mapped files in containers, after deletion and after exit, by checking inodes. */
#include "lib/symbols/images.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/text.h"

#define DELETED " (deleted)"
/* Files that nobody maps stay parsed up to this number, for programs that run again and again. */
#define MAX_IDLE_IMAGES 64
#define MAX_OPEN_IMAGES 512
#define RULES_TRIM_PERIOD_NS (10 * NS_PER_SECOND)
/* overlayfs with xino puts a layer number in an inode's high bits: see ovl_map_dev_ino(). */
#define INODE_BITS ((UINT64_C(1) << 48) - 1)
/* Matches no file's mtime: marks an image whose file was overwritten after it was mapped. */
#define MTIME_OVERWRITTEN 1

static size_t open_images;

/* Takes ownership of `key`. */
static struct image *get_by_key(struct images *images, char *key, const char *path, size_t length,
				uint64_t inode)
{
	bool is_new;
	struct image *image = table_get(&images->all, key, strlen(key), sizeof(*image), &is_new);

	free(key);
	if (is_new)
		*image = (struct image){ .path = xstrndup(path, length),
					 .inode = inode,
					 .keeps_dwarf = images->keeps_dwarf };
	return image;
}

struct image *images_get(struct images *images, const struct file_identity *identity,
			 const char *path)
{
	size_t length = strlen(path), suffix = strlen(DELETED);

	if (length > suffix && !strcmp(path + length - suffix, DELETED))
		length -= suffix;
	return get_by_key(images,
			  xasprintf("%u:%u %" PRIu64 " %" PRIu64 " %.*s", identity->major,
				    identity->minor, identity->inode, identity->generation,
				    (int)length, path),
			  path, length, identity->inode);
}

bool image_is_anonymous(const struct image *image)
{
	static const char *const names[] = {
		"//anon", "\\[anon*", "\\[heap]", "/memfd:*", "/dev/zero", "/anon_hugepage", NULL,
	};

	return text_matches_any(image->path, names);
}

/*
 * Returns `path` if it still names the image's file, and otherwise frees it: by now it may name
 * another file, or a device or FIFO that would be harmful to open.
 */
static char *keep_if_same(const struct image *image, char *path, bool is_the_mapping)
{
	struct stat status;

	if (!stat(path, &status) && S_ISREG(status.st_mode) &&
	    (image->inode ? !((status.st_ino ^ image->inode) & INODE_BITS) : is_the_mapping) &&
	    (!image->mtime || image->mtime == clock_ns_of(status.st_mtim)))
		return path;
	free(path);
	return NULL;
}

/* /proc/PID/root works in a container, map_files for a deleted file, the plain path after exit. */
char *mapping_path(uint32_t pid, const struct mapping *mapping)
{
	const struct image *image = mapping->image;

	if (image->path[0] != '/' || image->path[1] == '/')
		return NULL;
	return keep_if_same(image, xasprintf("/proc/%u/root%s", pid, image->path), false)
		       ?: keep_if_same(image,
				       xasprintf("/proc/%u/map_files/%" PRIx64 "-%" PRIx64, pid,
						 mapping->start, mapping->end),
				       true)
		       ?: keep_if_same(image, xstrdup(image->path), false);
}

void images_hold(struct images *images, const char *path)
{
	int fd = open(path, O_PATH | O_CLOEXEC);
	struct stat status;

	if (fd >= 0 && !fstat(fd, &status)) {
		uint64_t inode = status.st_ino & INODE_BITS;

		*(int *)table_get(&images->held, &inode, sizeof(inode), sizeof(fd), NULL) = fd;
	}
}

/* Inodes repeat across file systems, so the held file must also have the same name. */
static int open_held(const struct images *images, const struct image *image)
{
	uint64_t inode = image->inode & INODE_BITS;
	const int *held = table_find(&images->held, &inode, sizeof(inode));
	char link[32], target[4096] = { 0 };

	if (!held)
		return -1;
	snprintf(link, sizeof(link), "/proc/self/fd/%d", *held);
	if (readlink(link, target, sizeof(target) - 1) < 0 ||
	    !text_starts_with(basename(target), basename(image->path)))
		return -1;
	return fcntl(*held, F_DUPFD_CLOEXEC, 1);
}

static int open_present_contents(const struct images *images, uint32_t pid, struct mapping mapping)
{
	struct image any_mtime = *mapping.image;
	char *path;
	int fd;

	any_mtime.mtime = 0;
	mapping.image = &any_mtime;
	path = mapping_path(pid, &mapping);
	fd = path ? open(path, O_PATH | O_CLOEXEC) : -1;
	free(path);
	return fd < 0 ? open_held(images, &any_mtime) : fd;
}

void images_keep_open(struct images *images, uint32_t pid, struct mapping *mapping, uint64_t time)
{
	struct image *image = mapping->image;
	int fd = open_present_contents(images, pid, *mapping);
	struct stat status;
	uint64_t date;

	if (fd < 0 || fstat(fd, &status))
		return;
	date = clock_ns_of(status.st_mtim);
	if (date > clock_realtime_of(time) && date <= clock_realtime_of(clock_kernel_ns()))
		date = MTIME_OVERWRITTEN;
	if (image->mtime && image->mtime != date)
		image = get_by_key(
			images, xasprintf("%" PRIu64 "@%s", date, (char *)table_key(image, NULL)),
			image->path, strlen(image->path), image->inode);
	image->mtime = date;
	mapping->image = image;
	if (image->was_tried || image->fd ||
	    open_images >= file_descriptor_budget(MAX_OPEN_IMAGES)) {
		close(fd);
	} else {
		image->fd = fd;
		open_images++;
	}
}

static void close_image(struct image *image)
{
	if (image->fd) {
		close(image->fd);
		open_images--;
	}
	image->fd = 0;
}

/* Takes ownership of `path`. */
static struct elf_file *read_from(char *path, uint32_t pid, const struct image *image)
{
	char *root = xasprintf("/proc/%u/root", pid);
	struct elf_source source = { path, access(root, F_OK) ? NULL : root, image->path,
				     .keeps_dwarf = image->keeps_dwarf };
	struct elf_file *file = path ? elf_file_open(&source) : NULL;

	free(root);
	free(path);
	return file;
}

static struct elf_file *read_image(uint32_t pid, const struct mapping *mapping)
{
	const struct image *image = mapping->image;

	if (!strcmp(image->path, "[vdso]"))
		return mapping->start > UINT32_MAX ? elf_file_of_vdso() : NULL;
	if (image->fd)
		return read_from(
			keep_if_same(image, xasprintf("/proc/self/fd/%d", image->fd), true), pid,
			image);
	/* Try twice: if the process exits just now, its /proc path vanishes before it is opened. */
	return read_from(mapping_path(pid, mapping), pid, image)
		       ?: read_from(mapping_path(pid, mapping), pid, image);
}

void mapping_read_file(uint32_t pid, const struct mapping *mapping)
{
	if (mapping->image->was_tried)
		return;
	mapping->image->file = read_image(pid, mapping);
	mapping->image->was_tried = true;
	close_image(mapping->image);
}

static void release_image(void *value)
{
	struct image *image = value;

	close_image(image);
	if (image->file)
		image->file->is_unmapped = true;
	elf_file_free(image->file);
	free(image->path);
}

bool image_is_held_after_deletion(const struct image *image)
{
	int fd = image->file ? image->file->dwarf_fd : image->fd;
	struct stat status;

	return fd && !fstat(fd, &status) && !status.st_nlink;
}

void images_sweep(struct images *images)
{
	size_t idle = 0;

	table_for_each(struct image, image, &images->all) {
		/* An open descriptor would keep a deleted file's space, and its mount busy. */
		if (!image->mappings &&
		    (!image->file || image->file->dwarf_fd || ++idle > MAX_IDLE_IMAGES)) {
			release_image(image);
			table_remove(&images->all, image);
		}
	}
}

void images_trim_rules(struct images *images, uint64_t now)
{
	if (now < images->rules_trimmed_at + RULES_TRIM_PERIOD_NS)
		return;
	images->rules_trimmed_at = now;
	table_for_each(struct image, image, &images->all)
		if (image->file)
			elf_file_trim_rules(image->file);
}

static void close_held(void *fd)
{
	close(*(int *)fd);
}

void images_free(struct images *images)
{
	table_clear(&images->all, release_image);
	table_clear(&images->held, close_held);
}
