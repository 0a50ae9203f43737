/* Drives a tool: validate, load, poll, report at each interval, and clean up. */
#include "lib/run/run.h"

#include <malloc.h>

#include "lib/base/clock.h"
#include "lib/base/paths.h"
#include "lib/host/btf.h"
#include "lib/host/host.h"
#include "lib/host/privileges.h"
#include "lib/run/check.h"
#include "lib/run/command.h"
#include "lib/run/export.h"
#include "lib/run/load.h"
#include "lib/run/signals.h"
#include "lib/run/target.h"

#define POLL_PERIOD_NS (100 * NS_PER_MS)
#define SHORTEST_INTERVAL_NS (10 * NS_PER_MS)
#define METRICS_INTERVAL_NS (15 * NS_PER_SECOND)
#define LONGEST_SLEEP_NS (3600 * NS_PER_SECOND)
#define TRIM_PERIOD_NS NS_PER_SECOND
#define NEVER UINT64_MAX

struct run_loop {
	struct run run;
	struct common_options options;
	struct command command;
	bool command_failed, spares_command;
	size_t shown_notes;
	uint64_t interval_ns, report_limit;
	uint64_t last_report_at, next_report_at, end_at, trimmed_at;
};

static int parse_intervals(struct run_loop *loop)
{
	const struct cli_arguments *arguments = &loop->run.arguments;

	if (!loop->run.tool->has_intervals || !arguments->operand_count)
		return 0;
	if (parse_time(arguments->operands[0], true, &loop->interval_ns))
		return error_usage("interval: %s (a command goes after --)", error_message());
	if (loop->interval_ns < SHORTEST_INTERVAL_NS)
		return error_usage("interval: '%s' must be at least 10ms", arguments->operands[0]);
	if (arguments->operand_count == 1)
		return 0;
	if (parse_number(arguments->operands[1], &loop->report_limit) || !loop->report_limit)
		return error_usage("count: '%s' is not a number above 0", arguments->operands[1]);
	return 0;
}

static void add_losses(const struct run *run, struct report *report)
{
	struct report *causes;
	uint64_t total = 0;

	vector_for_each(loss, &run->losses)
		total += loss->count;
	report_count(report, "lost", "lost", total);
	causes = report_add(report, REPORT_TALLY, "lost_by_cause", "lost by cause");
	vector_for_each(loss, &run->losses)
		report_count(causes, loss->cause, NULL, loss->count);
}

static int write_report(struct run_loop *loop, uint64_t now)
{
	struct run *run = &loop->run;
	const struct tool *tool = run->tool;
	struct report *report = report_begin(tool->name, host_name(), run->options->timestamps);
	struct exported_interval interval = { tool->method_key, tool->method_name(run->method),
					      &run->losses, now - loop->last_report_at,
					      run->is_final };
	int err;

	report_text(report, tool->method_key, tool->method_key, interval.method);
	report_duration(report, "duration_ns", "duration", interval.duration_ns);
	loop->last_report_at = now;
	run->report_ns = interval.duration_ns;
	run->losses.count = 0;
	metrics_begin_interval(&run->exporter.metrics);
	err = tool->report(run, report);
	if (run->target.cgroup.directory)
		run_add_loss(run, "cgroup_replaced", run->target.cgroup_replacements);
	run->target.cgroup_replacements = 0;
	add_losses(run, report);
	loop->shown_notes = report_notes(report, loop->shown_notes);
	if (run->is_final && run->arguments.command)
		report_number_if(loop->command.has_ended, report, REPORT_COUNT, "command_status",
				 "command status", (uint64_t)loop->command.status);
	if (!err && run_metrics(run))
		err = exporter_write(&run->exporter, &interval);
	if (err) {
		report_free(report);
		return err;
	}
	return output_write(&run->output, report) ?: output_flush(&run->output);
}

static uint64_t sooner(uint64_t a, uint64_t b)
{
	return a < b ? a : b;
}

static void begin_counting(struct run_loop *loop)
{
	struct run *run = &loop->run;
	uint64_t now, length;

	if (run->arguments.command && run->tool->follows_command)
		run->target.state->awaited_pid = (__u32)loop->command.pid;
	now = clock_now_ns();
	run->target.state->live = true;
	loop->last_report_at = loop->trimmed_at = now;
	loop->next_report_at = loop->interval_ns ? now + loop->interval_ns : NEVER;
	loop->end_at = run->options->duration_ns ? now + run->options->duration_ns : NEVER;
	if (loop->report_limit &&
	    !__builtin_mul_overflow(loop->report_limit, loop->interval_ns, &length) &&
	    length <= INT64_MAX)
		loop->end_at = sooner(loop->end_at, now + length);

	/* Scripts wait for this line before they start their workload. */
	if (run->arguments.command)
		command_release(&loop->command);
	else
		log_note("tracing%s", loop->end_at == NEVER ? "; Ctrl-C ends the run" : "");
}

static bool is_over(struct run_loop *loop, uint64_t now)
{
	if (signals_want_end())
		return true;
	if (command_has_ended(&loop->command)) {
		loop->command_failed = loop->command.status != 0;
		return true;
	}
	if (!loop->run.arguments.command && target_has_exited(&loop->options.target)) {
		log_note("every watched task has exited");
		return true;
	}
	return loop->run.should_stop || now >= loop->end_at;
}

/* Exits of watched tasks, and changes of a watched cgroup, are found only by polling. */
static uint64_t longest_sleep(const struct run *run)
{
	const struct target_options *target = &run->options->target;

	if (run->may_sleep && !target_has_listed_ids(target) && !target->cgroup)
		return LONGEST_SLEEP_NS;
	return sooner(run->poll_period_ns, POLL_PERIOD_NS);
}

/* malloc keeps freed pages: those of the start-up, of the largest report, of a burst of forks. */
static void return_free_memory(struct run_loop *loop, uint64_t now)
{
	malloc_trim(0);
	loop->trimmed_at = now;
}

static int count_until_over(struct run_loop *loop)
{
	struct run *run = &loop->run;

	for (;;) {
		int err = run->tool->poll ? run->tool->poll(run) : 0;
		uint64_t now = clock_now_ns(), wake_at = sooner(loop->next_report_at, loop->end_at);

		target_follow_cgroup(&run->target);
		if (err || is_over(loop, now))
			return err;
		if (now < wake_at) {
			if (now - loop->trimmed_at >= TRIM_PERIOD_NS)
				return_free_memory(loop, now);
			signals_wait(run->polled_fds.items, run->polled_fds.count,
				     sooner(wake_at - now, longest_sleep(run)));
			continue;
		}
		err = write_report(loop, now);
		if (err)
			return err;
		return_free_memory(loop, now);
		/*
		 * If we fell behind, skip the missed reports instead of writing a burst of empty
		 * ones.
		 */
		while (loop->next_report_at <= now)
			loop->next_report_at += loop->interval_ns;
	}
}

static int measure(struct run_loop *loop)
{
	struct run *run = &loop->run;
	uint64_t ended_at;
	int err = load_best_method(run) ?: host_require_spare_files();

	if (!err && run->tool->start)
		err = run->tool->start(run);
	if (err)
		return err;
	begin_counting(loop);
	err = count_until_over(loop);
	ended_at = clock_now_ns();
	if (!err && run->tool->stop)
		err = run->tool->stop(run);
	run->target.state->live = false;
	run->is_final = true;
	/* The command is the user's work: no failure of ours, such as a closed pipe, ends it. */
	loop->spares_command = err || run->output.errnum;
	if (!loop->spares_command)
		command_end(&loop->command);
	err = err ? err : write_report(loop, ended_at);
	return err || !run->tool->conclude ? err : run->tool->conclude(run);
}

static int validate(struct run_loop *loop)
{
	struct run *run = &loop->run;
	int err = parse_intervals(loop)
			  ?: target_open(&run->target, &loop->options.target,
					 run->arguments.command && run->tool->follows_command);

	if (!err && run->options->btf_path)
		err = host_use_btf(run->options->btf_path);
	if (err)
		return err;
	command_protect_files(run->arguments.command);
	run->render = common_options_renderer(run->options);
	run->report_path = run->options->report_path;
	if (run->tool->prepare)
		err = run->tool->prepare(run);
	loop->interval_ns = loop->interval_ns ?: run->default_interval_ns;
	if (!err && run->options->prom_path) {
		loop->interval_ns = loop->interval_ns ?: METRICS_INTERVAL_NS;
		err = metrics_open(&run->exporter.metrics, run->tool->name,
				   run->options->prom_path);
	}
	if (!err)
		err = output_open(&run->output, run->report_path, run->render);
	/* Check again now that the report file exists, in case both options name the same file. */
	return err || !run->options->prom_path ? err : path_check_output(run->options->prom_path);
}

static void wait_for_command(struct run_loop *loop)
{
	if (loop->command.pid <= 0 || command_has_ended(&loop->command))
		return;
	log_note("%s: tracing has ended, and %s is left to finish", error_message(),
		 loop->command.argv[0]);
	while (!command_has_ended(&loop->command) && !signals_want_end() &&
	       clock_now_ns() < loop->end_at)
		signals_wait(NULL, 0, POLL_PERIOD_NS);
}

static int check_or_measure(struct run_loop *loop)
{
	struct run *run = &loop->run;
	int err = 0;

	/* Fork first: the child must not inherit our signal settings, file limit or probes. */
	if (run->arguments.command && !run->options->check)
		err = command_prepare(&loop->command, run->arguments.command);
	if (err)
		return err;
	run->command_pid = loop->command.pid;
	signals_install();
	host_raise_nofile_limit();
	err = run->options->check ? check_host(run) : measure(loop);
	load_undo(run);
	if (loop->spares_command)
		wait_for_command(loop);
	command_end(&loop->command);
	return err ? err : output_finish(&run->output);
}

int run_tool(const struct tool *tool, int argc, char **argv)
{
	struct run_loop loop = { .run.tool = tool, .run.poll_period_ns = POLL_PERIOD_NS };
	int err = common_options_parse(&loop.options, tool->option_groups, tool->cli, argc, argv,
				       &loop.run.arguments);

	if (err == CLI_HELP_SHOWN)
		return STATUS_DONE;
	loop.run.options = &loop.options;
	load_init();
	if (err || validate(&loop) || check_or_measure(&loop))
		return error_print();
	if (loop.run.limit_exceeded)
		return STATUS_LIMIT_EXCEEDED;
	return loop.command_failed ? STATUS_COMMAND_FAILED : STATUS_DONE;
}
