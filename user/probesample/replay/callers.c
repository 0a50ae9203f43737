/* Builds the caller tree by walking all stacks in step, grouping them by frame at each depth. */
#include "probesample/replay/callers.h"

#include "probesample/replay/describe.h"

/* A cursor in one stack: the next frame, and the next inline frame within that frame. */
struct walker {
	const struct stack_count *entry;
	uint32_t frame, inline_index;
	/* The function that advance() last reached. `is_done` is set past the end of the stack. */
	const char *name, *file;
	uint32_t line;
	bool is_inlined, is_unnamed, is_done;
};

struct branch {
	size_t first, end;
	uint64_t count, weight;
};

struct tree {
	const struct profile *profile;
	struct report *rows;
	uint64_t weight;
};

void describe_share(struct report *row, const char *label, uint64_t part, uint64_t whole)
{
	report_add(row, REPORT_TEXT, NULL, label)->text = xasprintf(
		*label ? "%5.1f%%" : "%.1f%%", 100.0 * (double)part / (double)(whole ?: 1));
}

static void advance(const struct tree *tree, struct walker *walker)
{
	static const char cut_short[] = CUT_SHORT_FRAME;
	const struct recorded_stack *stack = walker->entry->stack;
	const struct recorded_frame *frame =
		walker->frame < stack->count
			? &tree->profile->contents->frames.items[stack->frames[walker->frame]]
			: NULL;
	struct inline_frame current = { cut_short };

	walker->is_done = walker->frame >= stack->count + stack->is_cut_short;
	walker->is_inlined = walker->is_unnamed = false;
	if (!frame) {
		walker->frame++;
	} else if (walker->inline_index < frame->inlined_count) {
		current = frame->inlined[walker->inline_index++];
		walker->is_inlined = true;
	} else {
		current = (struct inline_frame){ recorded_frame_label(frame), frame->file,
						 frame->line };
		walker->is_unnamed = !frame->name;
		walker->is_inlined = frame->is_inlined;
		walker->frame++;
		walker->inline_index = 0;
	}
	walker->name = current.function;
	walker->file = tree->profile->has_lines ? current.file : NULL;
	walker->line = tree->profile->has_lines ? current.line : 0;
}

static int by_caller(const void *left, const void *right)
{
	const struct walker *a = left, *b = right;

	return COMPARE(a->is_done, b->is_done)
		       ?: (a->name == b->name ? 0 : strcmp(a->name ?: "", b->name ?: ""))
		       ?: (a->file == b->file ? 0 : strcmp(a->file ?: "", b->file ?: ""))
		       ?: COMPARE(a->line, b->line);
}

static int largest_first(const void *left, const void *right)
{
	const struct branch *a = left, *b = right;

	return COMPARE(b->weight, a->weight) ?: COMPARE(a->first, b->first);
}

/* Text output indents only where the tree forks, so that long chains stay narrow. */
static void add_row(const struct tree *tree, const struct walker *walker,
		    const struct branch *branch, size_t depth, int forks, bool is_fork)
{
	struct recorded_frame frame = { .name = walker->name,
					.file = walker->file,
					.line = walker->line,
					.is_inlined = walker->is_inlined };
	char *text = describe_frame(&frame, tree->profile->has_lines);
	struct report *row = report_row(tree->rows);

	report_count(row, "depth", NULL, depth);
	describe_share(row, " SHARE", branch->weight, tree->weight);
	profile_report_weight(tree->profile, row, "WEIGHT", branch->weight);
	report_count(row, "count", "SAMPLES", branch->count);
	report_text(row, "function", NULL,
		    walker->is_unnamed ? UNKNOWN_FUNCTION : recorded_frame_name(&frame));
	if (tree->profile->has_lines) {
		report_text(row, "file", NULL, frame.file);
		report_number_if(frame.line != 0, row, REPORT_COUNT, "line", NULL, frame.line);
	}
	report_add(row, REPORT_TEXT, NULL, "FUNCTION, AND ITS CALLERS BELOW")->text =
		xasprintf("%*s%s", 3 * forks, is_fork ? "+- " : "", text);
	free(text);
}

static void add_children(const struct tree *tree, struct walker *walkers, size_t count,
			 uint64_t parent_count, size_t depth, int forks)
{
	VECTOR(struct branch) branches = { 0 };

	for (size_t i = 0; i < count; i++)
		advance(tree, &walkers[i]);
	qsort(walkers, count, sizeof(*walkers), by_caller);
	for (size_t i = 0; i < count && !walkers[i].is_done; i++) {
		if (!i || by_caller(&walkers[i - 1], &walkers[i]))
			vector_push(&branches)->first = i;
		branches.items[branches.count - 1].end = i + 1;
		branches.items[branches.count - 1].count += walkers[i].entry->count;
		branches.items[branches.count - 1].weight += walkers[i].entry->weight;
	}
	vector_sort(&branches, largest_first);
	vector_for_each(branch, &branches) {
		bool is_fork = branch->count < parent_count;

		if ((unsigned __int128)branch->weight * 100 < tree->weight ||
		    depth == MAX_SHOWN_FRAMES)
			break;
		add_row(tree, &walkers[branch->first], branch, depth, forks + is_fork, is_fork);
		add_children(tree, walkers + branch->first, branch->end - branch->first,
			     branch->count, depth + 1, forks + is_fork);
	}
	vector_free(&branches);
}

void describe_callers(struct report *parent, const struct profile *profile,
		      const stack_counts *stacks, uint64_t weight)
{
	struct tree tree = { profile, report_add(parent, REPORT_TABLE, "callers", ""), weight };
	struct walker *walkers = xcalloc(stacks->count, sizeof(*walkers));
	uint64_t samples = 0;

	for (size_t i = 0; i < stacks->count; i++)
		walkers[i].entry = &stacks->items[i];
	vector_for_each(entry, stacks)
		samples += entry->count;
	add_children(&tree, walkers, stacks->count, samples, 0, 0);
	free(walkers);
}
