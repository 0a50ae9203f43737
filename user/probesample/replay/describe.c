/* Builds the report nodes for a sample's task, arguments and frames. */
#include "probesample/replay/describe.h"

#include "probesample/replay/calls.h"
#include "probesample/replay/values.h"

char *describe_frame(const struct recorded_frame *frame, bool lines)
{
	char *text = xstrdup(recorded_frame_label(frame) ?: UNKNOWN_FUNCTION);

	if (lines && frame->is_inlined)
		xappendf(&text, " ", "(inlined)");
	if (lines && frame->file && frame->line)
		xappendf(&text, " ", "at %s:%u", basename(frame->file), frame->line);
	if (lines && frame->object && (!recorded_frame_label(frame) || frame->kind == CODE_MODULE))
		xappendf(&text, " ", "in %s", basename(frame->object));
	return text;
}

static void add_frame(struct report *row, const struct recorded_frame *frame)
{
	static const char *const kinds[] = { NULL, "kernel", "module", "bpf", "user" };

	report_text(row, "function", NULL, frame->name);
	report_text(row, "kind", NULL, kinds[frame->kind]);
	report_text(row, "object", NULL, frame->object);
	report_number_if(frame->address != 0, row, REPORT_ADDRESS, "address", NULL, frame->address);
	report_number_if(!frame->name && frame->label, row, REPORT_ADDRESS, "offset", NULL,
			 frame->offset);
	report_text(row, "file", NULL, frame->file);
	report_number_if(frame->line != 0, row, REPORT_COUNT, "line", NULL, frame->line);
	report_number(row, REPORT_BOOL, "inlined", NULL, frame->is_inlined);
}

void describe_unnamed_frames(struct report *parent, const struct shown_stack *stack)
{
	struct report *labels = report_add(parent, REPORT_LIST, "labels", NULL);

	for (size_t i = 0; i < stack->count; i++)
		report_text(labels, NULL, NULL,
			    stack->frames[i].name ? NULL : stack->frames[i].label);
}

struct report *describe_stack(struct report *parent, const struct shown_stack *stack, bool lines)
{
	struct report *names = report_add(parent, REPORT_STACK, "stack", NULL);
	struct report *frames = lines ? report_add(parent, REPORT_LIST, "frames", NULL) : NULL;
	struct report *text_only = report_add(parent, REPORT_STACK, NULL, "");

	for (size_t i = 0; i < stack->count; i++) {
		report_text(names, NULL, NULL, recorded_frame_name(&stack->frames[i]));
		if (lines)
			add_frame(report_row(frames), &stack->frames[i]);
		report_add(text_only, REPORT_TEXT, NULL, NULL)->text =
			describe_frame(&stack->frames[i], lines);
	}
	report_number(parent, REPORT_BOOL, "stack_cut_short", NULL, stack->is_cut_short);
	if (stack->is_cut_short)
		report_text(text_only, NULL, NULL, CUT_SHORT_FRAME);
	return text_only;
}

void describe_argument(struct report *parent, const char *key, const char *label,
		       const struct contents *contents, const struct sample *sample, size_t index)
{
	struct shown_value value = value_in_sample(contents, sample, index);

	value_report(parent, key, label, &value);
}

static void add_arguments(struct report *report, const struct contents *contents,
			  const struct sample *sample)
{
	struct report *arguments = report_add(report, REPORT_FIELDS, "args", ""), *cut = NULL;

	for (size_t i = 0; i < contents->description.argument_count; i++) {
		const char *name = contents->description.arguments[i].name;
		struct shown_value value = value_in_sample(contents, sample, i);

		if (value_report(arguments, name, NULL, &value)) {
			cut = cut ?: report_add(report, REPORT_LIST, "args_cut_short", NULL);
			report_text(cut, NULL, NULL, name);
		}
	}
}

/* As "consume at five.c:12 < main", for a stack that has only what the site itself shows. */
static char *describe_place(const struct recorded_site *site, const struct shown_stack *stack)
{
	char *text = xstrdup(site->name ?: UNKNOWN_FUNCTION);

	for (size_t i = 0; i < stack->count; i++) {
		const struct recorded_frame *frame = &stack->frames[i];
		const char *label = recorded_frame_label(frame);

		if (label && (i || (label != site->name && label != site->function)))
			xappendf(&text, " < ", "%s", label);
		if (!i && frame->file && frame->line)
			xappendf(&text, " ", "at %s:%u", basename(frame->file), frame->line);
	}
	return text;
}

struct report *describe_sample(const struct contents *contents, const struct sample *sample,
			       const struct recorded_stack *stack)
{
	struct report *report = report_new("sample");
	const struct recorded_site *site = &contents->sites.items[sample->site];
	static struct shown_stack shown;
	bool is_one_line;

	report_number(report, REPORT_TIMESTAMP, "time_ns", "", sample->origin.time);
	report_comm(report, "comm", "", sample->comm);
	report_id(report, "pid", "pid", recorded_id(sample->origin.pid));
	report_id(report, "tid", "tid", recorded_id(sample->origin.tid));
	report_count(report, "cpu", "cpu", sample->origin.cpu);
	report_count(report, "site", NULL, sample->site);
	contents_expand(contents, stack, &shown);
	is_one_line =
		contents->description.lacks_stacks || (shown.count <= 1 && !shown.is_cut_short);
	report_text(report, "name", is_one_line ? NULL : "", site->name);
	if (is_one_line)
		report_add(report, REPORT_TEXT, NULL, "")->text = describe_place(site, &shown);
	report_text(report, "source", NULL, site->source);
	add_arguments(report, contents, sample);
	describe_calls(report, contents, sample);
	describe_stack(report, &shown, true)->label = is_one_line ? NULL : "";
	return report;
}
