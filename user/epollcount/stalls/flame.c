/* Merges the stacks of stalls into one tree, and lists it as weighted stacks. */
#include "epollcount/stalls/flame.h"

#define MAX_FLAME_NODES 100000

struct labelled {
	struct call_tree *flame;
	const char *comm, *part;
};

static void add_labelled(void *context, const struct call_path *path, uint64_t weight)
{
	const struct labelled *labelled = context;
	char *part = xasprintf("[%s]", labelled->part);
	struct call_path whole = { 0 };

	call_path_push(&whole, labelled->comm, false);
	call_path_push(&whole, part, false);
	if (path->problem && path->frames.count)
		call_path_push(&whole, CUT_SHORT_FRAME, false);
	call_path_append(&whole, path);
	whole.problem = STACK_COMPLETE;
	call_tree_add(labelled->flame, &whole, weight);
	call_path_free(&whole);
	free(part);
}

void flame_add(struct call_tree *flame, const struct stall *stall)
{
	char comm[COMM_SIZE + 1] = { 0 };

	memcpy(comm, (const char *)stall->loop->process->row->comm, COMM_SIZE);
	flame->max_nodes = MAX_FLAME_NODES;
	if (!stall->has_time)
		add_labelled(&(struct labelled){ flame, comm, "unknown" }, &(struct call_path){ 0 },
			     stall->new_ns);
	for (size_t part = 0; part < TIME_PARTS; part++) {
		struct call_tree fresh = { 0 };

		call_tree_merge(&fresh, &stall->profile.stacks[part], stall->new_parts[part]);
		call_tree_for_each(&fresh, add_labelled,
				   &(struct labelled){ flame, comm, time_part_names[part] });
		call_tree_free(&fresh);
	}
}

static void add_row(void *list, const struct call_path *path, uint64_t weight)
{
	struct report *row = report_row(list),
		      *names = report_add(row, REPORT_STACK, "stack", NULL);

	for (size_t i = path->frames.count; i-- > 0;)
		report_add(names, REPORT_TEXT, NULL, NULL)->text =
			call_frame_label(&path->frames.items[i]);
	report_count(row, "weight", NULL, weight);
}

void flame_report(const struct call_tree *flame, struct report *report)
{
	call_tree_for_each(flame, add_row, report_add(report, REPORT_LIST, "stacks", NULL));
}
