/* Images, the files that processes map: finds each on disk, and parses it once. */
#pragma once

#include "lib/symbols/elf_file.h"

struct file_identity {
	uint32_t major, minor;
	uint64_t inode, generation;
};

struct image {
	char *path;
	uint64_t inode;
	/* The file's mtime in nanoseconds, or 0 if it has not been checked. */
	uint64_t mtime;
	/* An O_PATH descriptor that keeps the file reachable until it is parsed; or 0. */
	int fd;
	/* Read when a frame first falls in it; NULL if that failed. */
	struct elf_file *file;
	bool was_tried, keeps_dwarf, is_deleted;
	size_t mappings;
};

struct mapping {
	uint64_t start, end, offset;
	struct image *image;
	/* For the recorder: an MMAP2 record has been synthesized for it, in this process. */
	bool is_synthesized;
	/* Anonymous memory that the process has put in the place of this part of the file. */
	bool is_copy;
};

struct images {
	struct table all;
	/* From inode number to the descriptor opened by images_hold(). */
	struct table held;
	/* Set by the owner, to keep a descriptor of each parsed file's DWARF. */
	bool keeps_dwarf;
	uint64_t rules_trimmed_at;
};

struct image *images_get(struct images *images, const struct file_identity *identity,
			 const char *path);
/* Keeps the file open for the whole run, so that it can be read even after it is deleted. */
void images_hold(struct images *images, const char *path);
/*
 * Keeps the file of a mapping made at `time` open until it is parsed. If the file was overwritten
 * in place, points the mapping at a new image.
 */
void images_keep_open(struct images *images, uint32_t pid, struct mapping *mapping, uint64_t time);
bool image_is_held_after_deletion(const struct image *image);
/* Frees images that no process maps, except for a small cache of parsed ones. */
void images_sweep(struct images *images);
/* Frees the unwind rules of files that no stack has been in lately. It is cheap to call often. */
void images_trim_rules(struct images *images, uint64_t now);
void images_free(struct images *images);

/* Whether the image is anonymous memory, which may hold JIT-compiled code. */
bool image_is_anonymous(const struct image *image);
/* A path by which we can open the mapped file, or NULL. The caller frees it. */
char *mapping_path(uint32_t pid, const struct mapping *mapping);
/* Parses the mapping's image into `image->file`, unless that was already tried. */
void mapping_read_file(uint32_t pid, const struct mapping *mapping);
