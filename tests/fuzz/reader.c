/* Fuzzes the recording reader, and everything that `script` and `report` do with a recording. */
#include "lib/output/output.h"
#include "probesample/replay/describe.h"
#include "probesample/replay/exports.h"
#include "probesample/replay/summary.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void render(struct report *report, FILE *out)
{
	if (report) {
		render_text(report, out);
		render_json(report, out);
	}
	report_free(report);
}

static void print_samples(struct selection *selection, FILE *out)
{
	const struct recorded_stack *stack;
	struct sample sample;

	while ((stack = selection_next(selection, &sample)))
		render(describe_sample(&selection->reader.contents, &sample, stack), out);
}

static void print_profile(struct selection *selection, const char *by, FILE *out)
{
	struct profile profile = { .by = by,
				   .has_lines = by != NULL,
				   .shows_call_time = by && *by == 's' };

	if (!profile_count(&profile, selection)) {
		export_pprof(&profile, out);
		export_folded(&profile, 0, out);
		render(summarize(&profile, selection, &(struct summary_request){ 0 }), out);
	}
	profile_free(&profile);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const char *const groupings[] = { NULL, "site", "thread", "item->name",
						 "colour + 1" };
	static FILE *out;

	out = out ?: fopen("/dev/null", "w");
	for (size_t job = 0; size && job < ARRAY_SIZE(groupings) + 3; job++) {
		struct selection selection = { 0 };
		int err = reader_open_file(&selection.reader, fmemopen((void *)data, size, "r"),
					   "it");

		if (!err && job == 1)
			err = selection_set_filter(&selection,
						   "item->name ~ \"*e*\" || colour > 0");
		if (!err && job < ARRAY_SIZE(groupings))
			print_profile(&selection, groupings[job], out);
		else if (!err && job == ARRAY_SIZE(groupings))
			print_samples(&selection, out);
		else if (!err && job == ARRAY_SIZE(groupings) + 1)
			export_chrome_trace(&selection, out);
		else if (!err)
			export_perf_script(&selection, out);
		selection_close(&selection);
	}
	return 0;
}
