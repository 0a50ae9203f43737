/* The files that processes map: finding them again, and reading each once. */
#pragma once

#include "lib/symbols/elf_file.h"

struct file_identity {
	uint32_t major, minor;
	uint64_t inode, generation;
};

struct image {
	char *path;
	uint64_t inode;
	/* When its contents were written, if that has been looked at; or 0. */
	uint64_t date;
	/* Keeps a deleted file within reach until it is read; or 0. */
	int fd;
	/* Read when a frame first falls in it; NULL if that failed. */
	struct elf_file *file;
	bool was_tried;
	size_t mappings;
};

struct mapping {
	uint64_t start, end, offset;
	struct image *image;
	/* For the recorder: perf has been told of it, for this process. */
	bool is_synthesized;
};

struct images {
	struct table all;
	/* From an inode to a descriptor that lasts for the whole run. */
	struct table held;
};

struct image *images_get(struct images *images, const struct file_identity *identity,
			 const char *path);
/* Keeps the file within reach, however soon after its use it is deleted. */
void images_hold(struct images *images, const char *path);
/* For a mapping made at `time`. A file that is overwritten in place gets another image. */
void images_keep_open(struct images *images, uint32_t pid, struct mapping *mapping, uint64_t time);
/* Frees most of those that nobody maps. */
void images_sweep(struct images *images);
void images_free(struct images *images);

/* No file holds its code, so a JIT may have made it. */
bool image_is_anonymous(const struct image *image);
/* A path by which we can open the mapped file, or NULL. The caller frees it. */
char *mapping_path(uint32_t pid, const struct mapping *mapping);
/* Sets the image's `file`, the first time. */
void mapping_read_file(uint32_t pid, const struct mapping *mapping);
