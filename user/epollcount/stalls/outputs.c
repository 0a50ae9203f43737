/* Passes stalls on to the groups, the event lines, the flame graph, the page and the metrics. */
#include "epollcount/stalls/outputs.h"

#include "epollcount/metrics.h"
#include "epollcount/options.h"
#include "epollcount/stalls/event.h"
#include "epollcount/stalls/flame.h"

int stall_outputs_open(struct stall_outputs *outputs, struct run *run)
{
	outputs->run = run;
	return epollcount_options->html_path && !run->options->check
		       ? stall_page_open(&outputs->page, epollcount_options->html_path)
		       : 0;
}

void stall_outputs_add(struct stall_outputs *outputs, const struct stall *stall)
{
	struct run *run = outputs->run;

	if (stall->kind != STALL_LONG)
		return;
	stall_groups_add(&outputs->groups, stall, true);
	if (epollcount_options->events && !outputs->err)
		outputs->err = output_write(&run->output, stall_event(stall))
				       ?: output_flush(&run->output);
	if (is_formatted_as("folded"))
		flame_add(&outputs->flame, stall);
	if (outputs->page.output.file)
		stall_page_add(&outputs->page, stall);
	if (run_metrics(run))
		metrics_add_stall(run_metrics(run), stall);
}

void stall_outputs_report(struct stall_outputs *outputs, struct report *report,
			  const struct findings *findings)
{
	stall_groups_report(&outputs->groups, report, !epollcount_options->top);
	if (is_formatted_as("folded"))
		flame_report(&outputs->flame, report);
	if (outputs->page.output.file)
		findings_merge(&outputs->page.findings, findings);
}

int stall_outputs_end_interval(struct stall_outputs *outputs)
{
	stall_groups_clear(&outputs->groups);
	call_tree_free(&outputs->flame);
	vector_for_each(loss, &outputs->run->losses)
		outputs->page.lost += loss->count;
	if (!outputs->err && outputs->run->is_final && outputs->page.output.file)
		return stall_page_write(&outputs->page);
	return outputs->err;
}
