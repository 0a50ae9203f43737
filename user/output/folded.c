#include <inttypes.h>
#include <stdlib.h>

#include "base/text.h"
#include "output/output.h"

/* Outermost first. A semicolon in a name would make it two frames. */
static void put_frames(const struct report *frame, FILE *out)
{
	char *name = text_for_terminal(frame->text ? frame->text : "[unknown]");

	if (frame->next) {
		put_frames(frame->next, out);
		fputc(';', out);
	}
	for (const char *next = name; *next; next++) {
		if (*next == ';')
			fputs("\\x3b", out);
		else
			fputc(*next, out);
	}
	free(name);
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
	/* The format has no place for it. */
	if (lost && lost->number)
		log_note("%" PRIu64 " were lost, and are missing from the stacks", lost->number);
}
