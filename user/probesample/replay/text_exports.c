/* Exports a recording as folded stacks, or in the text format of `perf script`. */
#include <inttypes.h>

#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "lib/output/output.h"
#include "probesample/replay/describe.h"
#include "probesample/replay/exports.h"

static struct shown_stack shown;

static void put_folded_stack(const struct profile *profile, const struct group *group,
			     const struct stack_count *entry, FILE *out)
{
	contents_expand(profile->contents, entry->stack, &shown);
	if (group->label) {
		put_folded_name(group->label, out);
		fputc(';', out);
	}
	if (shown.is_cut_short)
		fputs(CUT_SHORT_FRAME ";", out);
	if (!shown.count)
		fputs(UNKNOWN_FUNCTION " ", out);
	for (size_t i = shown.count; i--;) {
		char *name = describe_frame(&shown.frames[i], profile->has_lines);

		put_folded_name(name, out);
		fputc(i ? ';' : ' ', out);
		free(name);
	}
	fprintf(out, "%" PRIu64 "\n", entry->weight);
}

void export_folded(struct profile *profile, uint64_t top, FILE *out)
{
	vector_for_each(group, &profile->groups) {
		profile_merge(profile, &group->stacks);
		for (size_t i = 0; i < group->stacks.count && (!top || i < top) && !ferror(out);
		     i++)
			put_folded_stack(profile, group, &group->stacks.items[i], out);
	}
}

/*
 * Replaces `separators` with '_'. Viewers split a frame's line at its last " (", and a sample's
 * header line at blanks and colons.
 */
static char *replace_separators(const char *bytes, const char *separators)
{
	char *text = text_for_terminal(*bytes ? bytes : "?");

	for (char *next = text; (next = strpbrk(next, separators));)
		*next = '_';
	return text;
}

static void put_script_frame(const struct recorded_frame *frame, FILE *out)
{
	char *name = text_for_terminal(recorded_frame_name(frame));
	char *object = replace_separators(frame->kind == CODE_KERNEL ? "[kernel.kallsyms]"
							  : frame->object ?: UNKNOWN_FUNCTION,
			       "()");

	/*
	 * Perfetto strips everything from the last "+" as an offset, which would break operator+.
	 */
	fprintf(out, "\t%16" PRIx64 " %s%s (%s)\n", frame->address, name,
		strchr(name, '+') ? "+0x0" : "", object);
	free(object);
	free(name);
}

void export_perf_script(struct selection *selection, FILE *out)
{
	const struct contents *contents = &selection->reader.contents;
	char *event = replace_separators(contents->description.function, " :");
	const struct recorded_stack *stack;
	struct sample sample;

	while (!ferror(out) && (stack = selection_next(selection, &sample))) {
		char *bytes = xstrndup(sample.comm, COMM_SIZE),
		     *comm = replace_separators(bytes, "#");

		fprintf(out, "%s %u/%u [%03u] %" PRIu64 ".%06" PRIu64 ": 1 %s:\n", comm,
			recorded_id(sample.origin.pid), recorded_id(sample.origin.tid),
			sample.origin.cpu, sample.origin.time / NS_PER_SECOND,
			sample.origin.time % NS_PER_SECOND / NS_PER_US, event);
		contents_expand(contents, stack, &shown);
		for (size_t i = 0; i < shown.count; i++)
			put_script_frame(&shown.frames[i], out);
		/* Perfetto refuses the whole file if one sample has no frame. */
		if (shown.is_cut_short || !shown.count)
			put_script_frame(&(struct recorded_frame){ .name = shown.is_cut_short
										   ? CUT_SHORT_FRAME
										   : NULL },
					 out);
		fputc('\n', out);
		free(comm);
		free(bytes);
	}
	free(event);
}
