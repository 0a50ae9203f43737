/* Builds, merges and walks call trees. */
#include "epollcount/stalls/call_tree.h"

#include "lib/base/text.h"

#define DEFAULT_MAX_NODES 4096

/*
 * A frame that has a line takes two nodes: one for its function, and under that one for the line.
 * So a function whose time is spread over its lines can still dominate.
 */
struct call_node {
	struct call_frame frame;
	/* Includes its callees. */
	uint64_t weight;
	struct call_node *first_callee, *next;
};

static struct call_frame copy_of(const struct call_frame *frame)
{
	struct call_frame copy = *frame;

	copy.name = xstrdup(frame->name);
	copy.file = frame->file ? xstrdup(frame->file) : NULL;
	copy.object = frame->object ? xstrdup(frame->object) : NULL;
	return copy;
}

char *call_frame_label(const struct call_frame *frame)
{
	char *label = frame->object ? unknown_function_label(frame->object, frame->offset)
				    : xstrdup(frame->name);

	if (frame->file)
		xappendf(&label, " ", "at %s", basename(frame->file));
	if (frame->line)
		xappendf(&label, ":", "%u", frame->line);
	return label;
}

void call_frame_free(struct call_frame *frame)
{
	free(frame->name);
	free(frame->file);
	free(frame->object);
}

void call_path_push_frame(struct call_path *path, const struct call_frame *frame)
{
	*vector_push(&path->frames) = copy_of(frame);
}

void call_path_push(struct call_path *path, const char *name, bool is_kernel)
{
	call_path_push_frame(path, &(struct call_frame){ (char *)name, is_kernel });
}

void call_path_append(struct call_path *path, const struct call_path *more)
{
	vector_for_each(frame, &more->frames)
		call_path_push_frame(path, frame);
	path->problem = path->problem ?: more->problem;
}

bool call_path_has(const struct call_path *path, const char *const *patterns)
{
	vector_for_each(frame, &path->frames)
		if (text_matches_any(frame->name, patterns))
			return true;
	return false;
}

void call_path_free(struct call_path *path)
{
	vector_for_each(frame, &path->frames)
		call_frame_free(frame);
	vector_free(&path->frames);
	path->problem = STACK_COMPLETE;
}

static bool is_same_frame(const struct call_frame *a, const struct call_frame *b)
{
	return a->is_kernel == b->is_kernel && a->line == b->line && a->offset == b->offset &&
	       !strcmp(a->name, b->name) &&
	       !strcmp(a->file ?: a->object ?: "", b->file ?: b->object ?: "");
}

static struct call_frame without_line(struct call_frame frame)
{
	frame.line = 0;
	return frame;
}

static struct call_node *find_callee(const struct call_node *caller, const struct call_frame *frame)
{
	struct call_node *node = caller->first_callee;

	while (node && !is_same_frame(&node->frame, frame))
		node = node->next;
	return node;
}

/* NULL if the tree is full. */
static struct call_node *add_to_callee(struct call_tree *tree, struct call_node *caller,
				       struct call_frame frame, uint64_t weight)
{
	struct call_node *node = find_callee(caller, &frame);

	if (!node && tree->nodes >= (tree->max_nodes ?: DEFAULT_MAX_NODES))
		return NULL;
	if (!node) {
		node = xcalloc(1, sizeof(*node));
		node->frame = copy_of(&frame);
		node->next = caller->first_callee;
		caller->first_callee = node;
		tree->nodes++;
	}
	node->weight += weight;
	return node;
}

void call_tree_add(struct call_tree *tree, const struct call_path *path, uint64_t weight)
{
	struct call_node **root = &tree->roots[path->problem], *node;

	if (!weight)
		return;
	if (!*root)
		*root = xcalloc(1, sizeof(**root));
	node = *root;
	tree->weight += weight;
	node->weight += weight;
	for (size_t i = 0; node && i < path->frames.count; i++) {
		node = add_to_callee(tree, node, without_line(path->frames.items[i]), weight);
		if (node && path->frames.items[i].line)
			node = add_to_callee(tree, node, path->frames.items[i], weight);
	}
}

struct merge {
	struct call_tree *into;
	uint64_t weight, whole, visited;
};

/* Scales the running total, so that rounding loses nothing. */
static void add_scaled(void *context, const struct call_path *path, uint64_t weight)
{
	struct merge *merge = context;
	uint64_t before = scaled(merge->visited, merge->weight, merge->whole);

	merge->visited += weight;
	call_tree_add(merge->into, path,
		      scaled(merge->visited, merge->weight, merge->whole) - before);
}

void call_tree_merge(struct call_tree *into, const struct call_tree *from, uint64_t weight)
{
	call_tree_for_each(from, add_scaled, &(struct merge){ into, weight, from->weight });
}

uint64_t call_tree_weight_of(const struct call_tree *tree, const struct call_path *path)
{
	const struct call_node *node = tree->roots[path->problem];

	for (size_t i = 0; node && i < path->frames.count; i++) {
		struct call_frame function = without_line(path->frames.items[i]);

		node = find_callee(node, &function);
		if (node && path->frames.items[i].line)
			node = find_callee(node, &path->frames.items[i]);
	}
	return node ? node->weight : 0;
}

static const struct call_node *heaviest_callee(const struct call_node *caller)
{
	const struct call_node *heaviest = caller->first_callee;

	for (const struct call_node *node = heaviest; node; node = node->next)
		heaviest = node->weight > heaviest->weight ? node : heaviest;
	return heaviest;
}

/*
 * The outermost frame is the heaviest one, since stacks that are cut short have no caller in
 * common. Each further one needs two thirds of its caller's weight, and half of the outermost
 * frame's.
 */
struct call_path call_tree_dominant_path(const struct call_tree *tree)
{
	struct call_path path = { .problem = STACK_NOT_SAMPLED };
	const struct call_node *root = NULL, *outermost, *callee;

	/* A root with no frames has nothing to show, and so loses to any other. */
	for (enum stack_problem problem = 0; problem < STACK_PROBLEMS; problem++) {
		const struct call_node *node = tree->roots[problem];

		if (node && (!root || (COMPARE(!!node->first_callee, !!root->first_callee)
					       ?: COMPARE(node->weight, root->weight)) > 0)) {
			root = node;
			path.problem = problem;
		}
	}
	outermost = root ? heaviest_callee(root) : NULL;
	for (const struct call_node *node = outermost; node; node = callee) {
		if (node->frame.line && path.frames.count)
			path.frames.items[path.frames.count - 1].line = node->frame.line;
		else
			call_path_push_frame(&path, &node->frame);
		callee = heaviest_callee(node);
		if (callee && (callee->weight <= node->weight / 3 * 2 ||
			       callee->weight <= outermost->weight / 2))
			break;
	}
	return path;
}

/* `path` borrows the nodes' names. */
static void walk(const struct call_node *node, struct call_path *path, path_visitor *visit,
		 void *context)
{
	uint64_t own = node->weight;

	for (const struct call_node *callee = node->first_callee; callee; callee = callee->next) {
		own -= callee->weight;
		path->frames.count -= callee->frame.line != 0;
		*vector_push(&path->frames) = callee->frame;
		walk(callee, path, visit, context);
		if (callee->frame.line)
			path->frames.items[path->frames.count - 1].line = 0;
		else
			path->frames.count--;
	}
	if (own)
		visit(context, path, own);
}

void call_tree_for_each(const struct call_tree *tree, path_visitor *visit, void *context)
{
	struct call_path path = { 0 };

	for (; path.problem < STACK_PROBLEMS; path.problem++)
		if (tree->roots[path.problem])
			walk(tree->roots[path.problem], &path, visit, context);
	vector_free(&path.frames);
}

static void free_nodes(struct call_node *node)
{
	for (struct call_node *next; node; node = next) {
		next = node->next;
		free_nodes(node->first_callee);
		call_frame_free(&node->frame);
		free(node);
	}
}

void call_tree_free(struct call_tree *tree)
{
	for (size_t i = 0; i < STACK_PROBLEMS; i++)
		free_nodes(tree->roots[i]);
	*tree = (struct call_tree){ .max_nodes = tree->max_nodes };
}
