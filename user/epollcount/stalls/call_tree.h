/* A call tree: weighted stacks merged by their common callers, as in a flame graph. */
#pragma once

#include "lib/base/vector.h"
#include "lib/stacks/stack.h"

struct call_frame {
	char *name;
	bool is_kernel;
	/* A function of Python, or one that a JIT runtime has named. */
	bool is_managed;
	/* A Python frame's source; or NULL and 0. */
	char *file;
	uint32_t line;
	/* The place of user code that has no name; or NULL and 0. */
	char *object;
	uint64_t offset;
};

/* Its name, with its source or its place. The caller frees it. */
char *call_frame_label(const struct call_frame *frame);
void call_frame_free(struct call_frame *frame);

/* A stack that owns its names, and so outlives the process. A zeroed one is empty. */
struct call_path {
	/* Outermost first: user, then kernel. */
	VECTOR(struct call_frame) frames;
	/* Why user frames are missing. */
	enum stack_problem problem;
};

void call_path_push(struct call_path *path, const char *name, bool is_kernel);
/* Copies the frame's strings. */
void call_path_push_frame(struct call_path *path, const struct call_frame *frame);
void call_path_append(struct call_path *path, const struct call_path *more);
/* Whether a frame's name matches one of the fnmatch() patterns, which end with NULL. */
bool call_path_has(const struct call_path *path, const char *const *patterns);
void call_path_free(struct call_path *path);

/* A zeroed tree is empty. */
struct call_tree {
	/* Stacks that are cut short for one reason share a root. */
	struct call_node *roots[STACK_PROBLEMS];
	uint64_t weight;
	/* Past `max_nodes`, or 4096 if that is 0, new callees are counted in their caller. */
	size_t nodes, max_nodes;
};

void call_tree_add(struct call_tree *tree, const struct call_path *path, uint64_t weight);
/* Adds all of `from`, scaled so that it weighs `weight`. */
void call_tree_merge(struct call_tree *into, const struct call_tree *from, uint64_t weight);
/* The weight of the stacks that start with `path`. */
uint64_t call_tree_weight_of(const struct call_tree *tree, const struct call_path *path);
/* The longest path that most of the weight goes through. The caller frees it. */
struct call_path call_tree_dominant_path(const struct call_tree *tree);

typedef void path_visitor(void *context, const struct call_path *path, uint64_t weight);
/* Visits each distinct stack, with the weight that ends there. */
void call_tree_for_each(const struct call_tree *tree, path_visitor *visit, void *context);
void call_tree_free(struct call_tree *tree);

static inline uint64_t scaled(uint64_t value, uint64_t numerator, uint64_t denominator)
{
	return denominator ? (uint64_t)((__uint128_t)value * numerator / denominator) : 0;
}
