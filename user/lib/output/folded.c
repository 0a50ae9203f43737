/* Renders a report's stacks in the folded format that flame graph tools read. */
#include <inttypes.h>
#include <stdlib.h>

#include "lib/base/text.h"
#include "lib/output/output.h"

/* A semicolon in a name would make it two frames. */
void put_folded_name(const char *bytes, FILE *out)
{
	char *name = text_for_terminal(bytes);

	for (const char *next = name; *next; next++) {
		if (*next == ';')
			fputs("\\x3b", out);
		else
			fputc(*next, out);
	}
	free(name);
}

/* Writes the outermost frame first. */
static void put_frames(const struct report *frame, FILE *out)
{
	if (frame->next) {
		put_frames(frame->next, out);
		fputc(';', out);
	}
	put_folded_name(frame->text ? frame->text : "[unknown]", out);
}

void render_folded(const struct report *report, FILE *out)
{
	const struct report *stacks = report_find(report, "stacks"),
			    *lost = report_find(report, "lost");

	report_for_each(row, stacks) {
		const struct report *stack = report_find(row, "stack");

		if (stack->first) {
			put_frames(stack->first, out);
			fprintf(out, " %" PRIu64 "\n", report_find(row, "weight")->number);
		}
	}
	/* The folded format cannot express losses, so report them on stderr. */
	if (lost && lost->number)
		log_note("%" PRIu64 " events were lost, and are missing from the stacks",
			 lost->number);
}
