/* Adds stacks to a report: as lists, as lines of text, and as the input of a flame graph. */
#include "preemptlat/report/stacks.h"

#include "lib/base/text.h"
#include "preemptlat/frames.h"

#define STACK_WIDTH 100
#define KERNEL_STACK_LINES 3
#define USER_STACK_LINES 2
/* A run with --events may never end an interval. */
#define MAX_SHOWN_STACKS 10000

void report_frame_names(struct report *parent, const char *key, const struct frame_names *names)
{
	struct report *stack = report_add(parent, REPORT_STACK, key, NULL);

	for (size_t i = 0; i < names->count; i++)
		report_text(stack, NULL, NULL, names->names[i]);
}

void report_event_stack(struct report *parent, const struct event_stack *stack)
{
	report_frame_names(parent, "stack", &stack->frames);
	report_text(parent, "stack_at", NULL,
		    !stack->frames.count ? NULL
		    : stack->is_inside	 ? "inside"
					 : "end");
}

void report_user_stack(struct report *parent, const struct latency_event *event)
{
	if (event && event->user_stack.count)
		report_frame_names(parent, "user_stack", &event->user_stack);
	else
		report_add(parent, REPORT_UNKNOWN, "user_stack", NULL);
	report_text(parent, "stack_problem", NULL,
		    event ? stack_problem_text(event->user_stack_problem) : NULL);
}

static bool is_first_showing(struct table *shown, const struct frame_names *frames)
{
	bool is_new = false;

	if (table_count(shown) >= MAX_SHOWN_STACKS)
		table_clear(shown, NULL);
	if (frames->count)
		table_get(shown, frames->names, frames->count * sizeof(frames->names[0]), 0,
			  &is_new);
	return is_new;
}

/* Each frame is followed by its caller. */
static void show_frames(struct report *parent, const char *title, const struct frame_names *frames,
			size_t lines)
{
	char *line = xasprintf("%s:", title);

	for (size_t i = 0; i < frames->count; i++) {
		if (i && strlen(line) + strlen(frames->names[i]) > STACK_WIDTH) {
			if (!--lines) {
				xappendf(&line, " ", "< ...");
				break;
			}
			report_note(parent, NULL, "%s", line);
			free(line);
			line = xstrdup(" ");
		}
		xappendf(&line, i ? " < " : " ", "%s", frames->names[i]);
	}
	report_note(parent, NULL, "%s", line);
	free(line);
}

void show_kernel_stack(struct report *parent, const struct event_stack *stack, struct table *shown)
{
	const char *const *first = stack->frames.names, *const *end = first + stack->frames.count;
	struct frame_names frames;

	while (first < end && function_is_helper(*first))
		first++;
	while (first < end && function_is_entry_stub(end[-1]))
		end--;
	frames.count = (size_t)(end - first);
	memcpy(frames.names, first, frames.count * sizeof(*first));
	if (is_first_showing(shown, &frames))
		show_frames(parent, stack->is_inside ? "during" : "at its end", &frames,
			    KERNEL_STACK_LINES);
}

static bool has_a_name(const struct frame_names *frames)
{
	for (size_t i = 0; i < frames->count; i++)
		if (strcmp(frames->names[i], UNKNOWN_FUNCTION) != 0)
			return true;
	return false;
}

void show_event_stacks(struct report *parent, const struct latency_event *event,
		       struct table *shown)
{
	show_kernel_stack(parent, &event->stack, shown);
	if (has_a_name(&event->user_stack) && is_first_showing(shown, &event->user_stack))
		show_frames(parent, "user", &event->user_stack, USER_STACK_LINES);
}

/* Returns the stack, with the frames and the task in it. */
static struct report *add_weighted_stack(struct report *list, const struct stack_weight *weight,
					 uint64_t ns)
{
	struct report *row = report_row(list), *stack;
	size_t size;
	const struct stack_key *key = table_key(weight, &size);

	report_duration(row, "weight", NULL, ns);
	stack = report_add(row, REPORT_STACK, "stack", NULL);
	for (size_t i = 0; offsetof(struct stack_key, names) + i * sizeof(void *) < size; i++)
		report_text(stack, NULL, NULL, key->names[i]);
	if (key->comm[0])
		report_comm(stack, NULL, NULL, key->comm);
	return stack;
}

void report_folded_stacks(struct report *parent, const struct culprits *culprits)
{
	struct report *list = report_add(parent, REPORT_LIST, "stacks", NULL);

	table_for_each(struct stack_weight, weight, &culprits->stacks) {
		const struct stack_key *key = table_key(weight, NULL);
		struct report *stack = add_weighted_stack(list, weight, weight->ns);

		if (key->cause != CAUSE_KERNEL_CODE)
			report_note(stack, NULL, "[%s]", cause_names[key->cause]);
		report_text(stack, NULL, NULL, kind_names[key->kind]);
	}
}

void report_flame_graph(struct report *parent, const struct culprits *culprits)
{
	struct report *list = report_add(parent, REPORT_LIST, "stacks", NULL);

	table_for_each(struct stack_weight, weight, &culprits->stacks) {
		const struct stack_key *key = table_key(weight, NULL);

		if (key->cause <= CAUSE_HARDIRQ && weight->share_ns)
			report_text(add_weighted_stack(list, weight, weight->share_ns), NULL, NULL,
				    key->operation);
	}
}
