/* Taps the records as they are written to the file, and parses them as a reader would. */
#include "probesample/recorder/live.h"

#include "probesample/replay/describe.h"

static void take_record(void *context, const struct perf_event_header *record)
{
	struct live *live = context;
	const struct recorded_stack *stack;
	struct sample sample;

	if (live->err)
		return;
	if (!live->has_begun)
		live->err = contents_begin(&live->contents, record, "the recording");
	else if (record->type != PERF_RECORD_SAMPLE)
		contents_add_record(&live->contents, record);
	else if ((stack = contents_parse_sample(&live->contents, record, &sample)))
		live->err = output_write(live->output,
					 describe_sample(&live->contents, &sample, stack));
	live->has_begun = true;
}

void live_start(struct live *live, struct perf_file *file, struct output *output)
{
	*live = (struct live){ .output = output };
	file->tap = take_record;
	file->tap_context = live;
}

int live_flush(struct live *live)
{
	if (!live->err)
		live->err = output_flush(live->output);
	return live->err;
}

void live_end(struct live *live)
{
	contents_free(&live->contents);
}
