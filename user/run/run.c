#include "run/run.h"

#include "base/clock.h"
#include "base/paths.h"
#include "run/check.h"
#include "run/command.h"
#include "run/export.h"
#include "run/host.h"
#include "run/load.h"
#include "run/signals.h"
#include "run/watch.h"

#define POLL_PERIOD_NS (100 * NS_PER_MS)
#define SHORTEST_INTERVAL_NS (10 * NS_PER_MS)
#define METRICS_INTERVAL_NS (15 * NS_PER_SECOND)
#define NEVER UINT64_MAX

struct loop {
	struct run run;
	struct command command;
	bool command_failed;
	size_t shown_notes;
	uint64_t interval_ns, report_limit;
	uint64_t last_report_at, next_report_at, end_at;
};

static int parse_intervals(struct loop *loop)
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

static int write_report(struct loop *loop, uint64_t now)
{
	struct run *run = &loop->run;
	const struct tool *tool = run->tool;
	struct report *report = report_begin(tool->name, host_name(), run_settings.timestamps);
	int err;

	report_text(report, tool->method_key, tool->method_key, tool->methods[run->method]);
	report_duration(report, "duration_ns", "duration", now - loop->last_report_at);
	loop->last_report_at = now;
	run->lost = report_add(NULL, REPORT_TALLY, NULL, NULL);
	err = tool->report(run, report);
	watch_report_losses(run->lost);
	report_lost(report, run->lost);
	loop->shown_notes = report_notes(report, loop->shown_notes);
	if (run->is_final && run->arguments.command)
		report_number_if(loop->command.has_ended, report, REPORT_COUNT, "command_status",
				 "command status", (uint64_t)loop->command.status);
	if (!err && run->metrics.path)
		err = export_metrics(run, report);
	if (err) {
		report_free(report);
		return err;
	}
	return output_write(&run->output, report) ?: output_flush(&run->output);
}

static uint64_t earlier(uint64_t a, uint64_t b)
{
	return a < b ? a : b;
}

static void begin_counting(struct loop *loop)
{
	struct run *run = &loop->run;
	uint64_t now, length;

	if (run->arguments.command && run->tool->follows_command)
		run->target_state->awaited_pid = (__u32)loop->command.pid;
	now = clock_now_ns();
	run->target_state->live = true;
	loop->last_report_at = now;
	loop->next_report_at = loop->interval_ns ? now + loop->interval_ns : NEVER;
	loop->end_at = run_settings.duration_ns ? now + run_settings.duration_ns : NEVER;
	if (loop->report_limit &&
	    !__builtin_mul_overflow(loop->report_limit, loop->interval_ns, &length) &&
	    length <= INT64_MAX)
		loop->end_at = earlier(loop->end_at, now + length);

	/* Scripts wait for this line before they start their workload. */
	if (run->arguments.command)
		command_release(&loop->command);
	else
		log_note("tracing%s", loop->end_at == NEVER ? "; Ctrl-C ends the run" : "");
}

static bool is_over(struct loop *loop, uint64_t now)
{
	if (signals_want_end())
		return true;
	if (command_has_ended(&loop->command)) {
		loop->command_failed = loop->command.status != 0;
		return true;
	}
	if (watch_all_exited()) {
		log_note("every watched task has exited");
		return true;
	}
	return loop->run.should_stop || now >= loop->end_at;
}

static int count_until_over(struct loop *loop)
{
	struct run *run = &loop->run;

	for (;;) {
		int err = run->tool->poll ? run->tool->poll(run) : 0;
		uint64_t now = clock_now_ns(),
			 wake_at = earlier(loop->next_report_at, loop->end_at);

		watch_follow_cgroup(run);
		if (err || is_over(loop, now))
			return err;
		if (now < wake_at) {
			signals_wait(run->watched_fds.items, run->watched_fds.count,
				     earlier(wake_at - now,
					     earlier(run->poll_period_ns, POLL_PERIOD_NS)));
			continue;
		}
		err = write_report(loop, now);
		if (err)
			return err;
		/* After a stall, one long interval is truer than a burst of empty ones. */
		while (loop->next_report_at <= now)
			loop->next_report_at += loop->interval_ns;
	}
}

static int measure(struct loop *loop)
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
	run->target_state->live = false;
	run->is_final = true;
	command_end(&loop->command);
	err = err ? err : write_report(loop, ended_at);
	return err || !run->tool->conclude ? err : run->tool->conclude(run);
}

static int validate(struct loop *loop)
{
	struct run *run = &loop->run;
	int err = parse_intervals(loop) ?: watch_validate(run);

	if (!err && run_settings.btf_path)
		err = host_require_btf();
	if (err)
		return err;
	command_protect_files(run->arguments.command);
	run->output.render = settings_renderer();
	if (run->tool->prepare)
		err = run->tool->prepare(run);
	loop->interval_ns = loop->interval_ns ?: run->default_interval_ns;
	if (!err && run_settings.prom_path) {
		loop->interval_ns = loop->interval_ns ?: METRICS_INTERVAL_NS;
		err = metrics_open(&run->metrics, run->tool->name, run_settings.prom_path);
	}
	if (!err)
		err = output_open(&run->output, run_settings.report_path, run->output.render);
	/* Again, now that the report's file exists. */
	return err || !run_settings.prom_path ? err : path_check_output(run_settings.prom_path);
}

static int check_or_measure(struct loop *loop)
{
	struct run *run = &loop->run;
	int err = 0;

	/* The child must not inherit what follows. */
	if (run->arguments.command && !run_settings.check)
		err = command_prepare(&loop->command, run->arguments.command);
	if (err)
		return err;
	run->command_pid = loop->command.pid;
	signals_install();
	host_allow_many_files();
	err = run_settings.check ? check_host(run) : measure(loop);
	command_end(&loop->command);
	load_undo(run);
	return err ? err : output_finish(&run->output);
}

int run_tool(const struct tool *tool, int argc, char **argv)
{
	struct loop loop = { .run.tool = tool, .run.poll_period_ns = POLL_PERIOD_NS };
	int err = cli_parse(tool->cli, argc, argv, &loop.run.arguments);

	if (err == CLI_ANSWERED)
		return STATUS_DONE;
	load_init();
	if (err || validate(&loop) || check_or_measure(&loop))
		return error_print();
	if (loop.run.limit_passed)
		return STATUS_LIMIT_PASSED;
	return loop.command_failed ? STATUS_COMMAND_FAILED : STATUS_DONE;
}
