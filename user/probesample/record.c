#include <errno.h>
#include <linux/capability.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/notes.h"
#include "probesample/aggregate.h"
#include "probesample/commands.h"
#include "probesample/hook.h"
#include "probesample/overhead.h"
#include "probesample/overwrite.h"
#include "probesample/probes.h"
#include "probesample/record_options.h"
#include "probesample/tally.h"
#include "run/maps.h"
#include "run/run.h"

#include "probesample.skel.h"
#include "probesample/live.h"
#include "probesample/metrics.h"
#include "run/host.h"
#include "symbols/kallsyms.h"

#define CHECKPOINT_PERIOD_NS (250 * NS_PER_MS)
#define MOST_SITE_COUNTERS 65536

enum counting {
	COUNTING_GLOBAL,
	COUNTING_PER_THREAD,
};

static const char *const countings[] = { "global", "per-thread", NULL };

static struct sites sites;
static struct plan plan = { .sites = &sites };
static struct probesample_bpf *skel;
static struct user_filter user_filter;
static struct programs programs;
static struct probes probes = { &sites, &programs };
static struct recorder recorder;
static struct tally tally = { &plan };
static struct overhead overhead;
static struct overwrite_guard guard;
static struct live live;
static uint64_t checkpoint_at;
/* Dropped samples whose time is in the recording. */
static __u64 dated_drops;
/* --max-overhead, --max-size or a write to the file has taken the probes off. */
static bool is_detached;

static int keep_only_entries(void)
{
	size_t entries = 0;

	if (sites.is_go)
		return error_usage(
			"--return would crash a Go program, whose runtime moves its stacks");
	if (sites.has_exceptions)
		note_warn("exceptions",
			  "--return replaces return addresses: a C++ exception that is thrown "
			  "through a probed call ends its program");
	vector_for_each(site, &sites.all) {
		if (site->kind != SITE_ENTRY)
			site->skipped = "only the entry of an out-of-line copy has a return";
		entries += site->kind == SITE_ENTRY;
	}
	return entries ? 0 : error_usage("--return: %s has no out-of-line entry", sites.function);
}

static int prepare(struct run *run)
{
	int err = record_options_settle();

	if (!err && record_options.user_filter)
		err = user_filter_check(record_options.user_filter);
	if (err || !run->arguments.operand_count)
		return err || run_settings.check ? err : error_usage("name the function to probe");
	err = sites_find(&sites, run->arguments.operands[0], true);
	if (!err && record_options.request.at_return)
		err = keep_only_entries();
	err = err ? err : plan_make(&plan, &sites, &record_options.request);
	if (!err && !plan.aggregates && !run_settings.check)
		err = perf_file_check_path(record_options.path);
	run->default_interval_ns = record_options.interval_ns;
	return err || !run_settings.prom_path
		       ? err
		       : probesample_prepare_metrics(&run->metrics, &plan, run_settings.prom_path);
}

static void choose_templates(const struct run *run)
{
	bool is_global = run->method == COUNTING_GLOBAL;
	struct bpf_program *program;
	struct bpf_program *on_hit =
		is_global ? skel->progs.on_hit_global : skel->progs.on_hit_thread;
	struct bpf_program *on_return =
		is_global ? skel->progs.on_return_global : skel->progs.on_return_thread;

	bpf_object__for_each_program(program, skel->obj) {
		if (bpf_program__type(program) != BPF_PROG_TYPE_KPROBE)
			continue;
		bpf_program__set_autoattach(program, false);
		bpf_program__set_autoload(
			program, program == on_hit ||
					 (plan.at_return && (program == on_return ||
							     program == skel->progs.enter_call)));
	}
	programs.templates[STAGE_ONLY] = on_hit;
	programs.templates[STAGE_ENTRY] = skel->progs.enter_call;
	programs.templates[STAGE_RETURN] = on_return;
}

static void configure(const struct run *run)
{
	const struct record_options *options = &record_options;
	bool counts_threads = run->method == COUNTING_PER_THREAD && options->every > 1;
	__u32 site_count = sites.all.count ? (__u32)sites.all.count : 1;

	for (tally.shards = 1; tally.shards < (size_t)libbpf_num_possible_cpus() &&
			       tally.shards * 2 * site_count <= MOST_SITE_COUNTERS;)
		tally.shards *= 2;
	skel->rodata->settings = (struct sample_settings){
		.every = options->every,
		.rate_cost_ns = options->max_rate ? (NS_PER_SECOND - 1) / options->max_rate + 1 : 0,
		.rate_burst_ns = 100 * NS_PER_MS,
		.site_count = site_count,
		.shard_mask = (__u32)tally.shards - 1,
		.recorder_pid = (__u32)getpid(),
		.sample_size = (__u32)offsetof(struct probesample_hit, args) + plan.recorded_size,
		.is_random = options->is_random,
		.needs_task = plan.needs_task,
		.has_user_filter = options->user_filter != NULL,
		.counts_firings = options->max_overhead != NULL,
		.aggregates = plan.aggregates,
	};
	bpf_map__set_max_entries(skel->maps.sites, site_count * (__u32)tally.shards);
	bpf_map__set_max_entries(skel->maps.thread_matches,
				 counts_threads ? SAMPLE_MAX_THREADS : 1);
	bpf_map__set_max_entries(skel->maps.open_calls, plan.at_return ? SAMPLE_MAX_OPEN_CALLS : 1);
	bpf_map__set_max_entries(skel->maps.aggregates,
				 options->request.count_by ? SAMPLE_MAX_KEYS : 1);
	if (plan.aggregates)
		bpf_map__set_key_size(skel->maps.aggregates, plan.recorded_size);
	bpf_program__set_autoload(skel->progs.access_aggregates, plan.aggregates);
	bpf_program__set_autoload(skel->progs.forget_thread, counts_threads);
	bpf_program__set_autoload(skel->progs.forget_predecessor, counts_threads);
}

static int require_kprobes(void)
{
	return hooks_require(true) ?: host_require_perf_events();
}

static int require_uprobes(void)
{
	if (!host_has_capability(CAP_SYS_ADMIN))
		return error_host("missing CAP_SYS_ADMIN, which uprobes need");
	return hooks_require(false);
}

static int require_probes(const struct run *run)
{
	int err = hooks_require(sites_are_in_kernel());

	/* --check with no function asks whether anything can be probed. */
	if (!err || run->arguments.operand_count || !sites_are_in_kernel() || require_uprobes())
		return err;
	note_add("only_uprobes", "only user functions can be probed on this host: give -x");
	return 0;
}

static int open_object(struct run *run)
{
	int err = require_probes(run);

	if (err)
		return err;
	skel = probesample_bpf__open_opts(&run->open_options);
	if (!skel)
		return error_system(errno, "cannot open the BPF object");
	RUN_BIND(run, skel);
	choose_templates(run);
	configure(run);
	return 0;
}

static int attach(struct run *run)
{
	int err = 0;

	tally.shared = map_share(skel->maps.sites);
	if (!tally.shared)
		return -ENOMEM;
	if (!plan.aggregates)
		err = recorder_listen(&recorder, &plan, bpf_map__fd(skel->maps.samples));
	vector_for_each(ring, &recorder.rings.all)
		run_watch_fd(run, ring->fd);
	if (!err && record_options.user_filter) {
		programs.user_filter = &user_filter;
		err = user_filter_load(&user_filter, record_options.user_filter,
				       run_settings.check ? NULL : record_options.pin_folder);
	}
	if (!err && record_options.max_overhead)
		err = overhead_calibrate(&overhead, !sites.path,
					 bpf_program__fd(programs.templates[STAGE_ONLY]));
	probes.has_cookies = libbpf_probe_bpf_helper(BPF_PROG_TYPE_KPROBE,
						     BPF_FUNC_get_attach_cookie, NULL) == 1;
	if (!err)
		err = programs_generate(&programs, &plan, probes.has_cookies);
	if (err || !sites.path)
		return err ? err : probes_attach(&probes);
	return overwrite_guard_open(&guard, &probes) ?: probes_attach(&probes) ?: overwrite_guard_start(&guard);
}

static int start(struct run *run)
{
	if (record_options.is_live)
		live_start(&live, &recorder.writer.file, &run->output);
	return plan.aggregates ? 0 : recorder_start(&recorder, run->command_pid);
}

static void count_everything(void)
{
	tally_read(&tally);
	if (!is_detached)
		tally.missed = programs_missed(&programs) + probes_missed(&probes);
}

static int record_drops(void)
{
	struct recorded_loss loss = { tally.total.dropped - dated_drops };

	if (!loss.count || recorder.writer.file.is_full)
		return 0;
	dated_drops += loss.count;
	loss.to_ns = skel->bss->last_drop_ns;
	loss.from_ns = __atomic_exchange_n(&skel->bss->first_drop_ns, 0, __ATOMIC_RELAXED);
	if (!loss.from_ns || loss.from_ns > loss.to_ns)
		loss.from_ns = loss.to_ns;
	return writer_add_loss(&recorder.writer, &loss);
}

static int checkpoint(bool is_final)
{
	struct recording_counts counts = tally_counts(&tally, &recorder, is_final);
	int err;

	if (is_final)
		recorder_end_samples(&recorder);
	err = record_drops();
	if (!err && is_final && recorder.refused.count)
		err = writer_add_loss(&recorder.writer, &recorder.refused);
	return err ? err : writer_checkpoint(&recorder.writer, &counts);
}

/* A command is left to finish, at full speed. */
static void detach_early(struct run *run)
{
	run->target_state->live = false;
	count_everything();
	is_detached = true;
	overwrite_guard_detach(&guard, &probes);
	run->should_stop = !run->arguments.command;
}

static void limit_overhead(struct run *run)
{
	double share = overhead_share(&overhead, skel->bss->fired, clock_now_ns());

	if (is_detached || share <= record_options.overhead_limit)
		return;
	note_warn(
		"max_overhead",
		"the probes took about %.1f%% of a CPU, more than --max-overhead allows: detaching",
		100 * share);
	detach_early(run);
}

static void follow_file(struct run *run)
{
	if (is_detached)
		return;
	if (guard.has_detached)
		detach_early(run);
	overwrite_guard_note(&guard);
}

static int drain(struct run *run)
{
	uint64_t hits = tally.total.hits;
	int err;

	follow_file(run);
	if (record_options.max_overhead)
		limit_overhead(run);
	if (plan.aggregates)
		return 0;
	err = recorder_drain(&recorder);
	if (recorder.refused.count && !is_detached) {
		note_warn("max_size", "%s has reached --max-size: detaching", record_options.path);
		detach_early(run);
	}
	/* The recording is still ended in good order; the last report then meets the same error. */
	if (record_options.is_live && live_flush(&live))
		run->should_stop = true;
	if (err || clock_now_ns() - checkpoint_at < CHECKPOINT_PERIOD_NS)
		return err;
	checkpoint_at = clock_now_ns();
	/* An idle probe must not make the file grow. */
	tally_read(&tally);
	return tally.total.hits == hits && !recorder.writer.file.used ? 0 : checkpoint(false);
}

/* A program that began before counting stopped may still be writing its sample. */
static int drain_the_rest(void)
{
	int err = 0;

	for (int tries = 0; !err && tries < 50; tries++) {
		clock_sleep(2 * NS_PER_MS);
		err = plan.aggregates ? 0 : recorder_drain(&recorder);
		tally_read(&tally);
		if (recorder.samples + recorder.refused.count + tally.total.dropped >=
		    tally.total.kept)
			break;
	}
	return err;
}

/* The recording is whole before the first probe comes off, which can take long. */
static int finish(struct run *run, struct report *report)
{
	int err = drain_the_rest();

	follow_file(run);
	count_everything();
	if (!err && !plan.aggregates)
		err = checkpoint(true);
	report_text(report, "file", plan.aggregates ? NULL : "file",
		    plan.aggregates ? NULL : record_options.path);
	report_count(report, "every", record_options.every > 1 ? "every" : NULL,
		     record_options.every);
	report_number(report, REPORT_BOOL, "random", record_options.is_random ? "at random" : NULL,
		      record_options.is_random);
	report_number(report, REPORT_BOOL, "detached", is_detached ? "detached early" : NULL,
		      is_detached);
	tally_report(&tally, &recorder, report, run->lost);
	if (!err && plan.aggregates)
		err = aggregate_report(report, &plan, &record_options.request,
				       HASH_MAP_OF(skel, aggregates));
	/* Switched off under us, the probes would leave counts that are too low. */
	return err ? err : hooks_require(sites_are_in_kernel());
}

static int add_sources(struct run *run)
{
	(void)run;
	if (plan.aggregates)
		return 0;
	overwrite_guard_detach(&guard, &probes);
	rings_close(&recorder.rings);
	return sources_write(&recorder.sources, &recorder.writer) ?: writer_close(&recorder.writer);
}

static void close_object(struct run *run)
{
	(void)run;
	overwrite_guard_detach(&guard, &probes);
	programs_close(&programs);
	user_filter_close(&user_filter);
	recorder_close(&recorder);
	live_end(&live);
	if (skel)
		map_unshare(skel->maps.sites, tally.shared);
	tally.shared = NULL;
	probesample_bpf__destroy(skel);
	skel = NULL;
}

int record_main(int argc, char **argv)
{
	static const struct need needs[] = {
		{ "kernel symbols", kallsyms_require_addresses },
		{ "kprobes", require_kprobes },
		{ "uprobes", require_uprobes },
		{ "user stacks", host_require_inspection },
		{ 0 },
	};
	static const struct tool tool = {
		.name = "probesample",
		.cli = &record_cli,
		.methods = countings,
		.method_key = "counting",
		.forced_method = &record_options.counting,
		.follows_command = true,
		.needs = needs,
		.prepare = prepare,
		.open = open_object,
		.attach = attach,
		.start = start,
		.poll = drain,
		.report = finish,
		.add_metrics = probesample_add_metrics,
		.conclude = add_sources,
		.close = close_object,
	};

	return run_tool(&tool, argc, argv);
}
