/* Applies -f to each sample from the reader, and counts the samples that it drops. */
#include "probesample/replay/selection.h"

int selection_set_filter(struct selection *selection, const char *filter)
{
	selection->filter_text = filter;
	if (filter &&
	    expression_compile(&selection->filter, &selection->reader.contents, filter, true))
		return error_usage("-f: %s", error_message());
	return 0;
}

const struct recorded_stack *selection_next(struct selection *selection, struct sample *sample)
{
	const struct recorded_stack *stack;

	while ((stack = reader_next(&selection->reader, sample)) && selection->filter_text) {
		struct outcome verdict = expression_evaluate(&selection->filter, sample);

		if (verdict.is_known && verdict.number)
			break;
		selection->rejected += verdict.is_known;
		selection->unknown += !verdict.is_known;
	}
	return stack;
}

void selection_close(struct selection *selection)
{
	expression_free(&selection->filter);
	reader_close(&selection->reader);
}
