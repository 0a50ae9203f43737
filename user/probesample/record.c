/* `probesample record`: finds the sites, attaches one kind of probe, and feeds one sink. */
#include <errno.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/counter.h"
#include "lib/base/notes.h"
#include "lib/host/btf.h"
#include "lib/host/privileges.h"
#include "lib/run/maps.h"
#include "lib/stacks/kernel_chain.h"
#include "lib/symbols/kallsyms.h"
#include "lib/symbols/kernel.h"
#include "probesample.h"
#include "probesample.skel.h"
#include "probesample/attach/overhead.h"
#include "probesample/calls/hooks.h"
#include "probesample/calls/hot_hooks.h"
#include "probesample/commands.h"
#include "probesample/returns/open_calls.h"
#include "probesample/sinks/sink.h"

#define MAX_SITE_COUNTERS 65536
/* What a sample shows of the call graph should have its hooks by the next one. */
#define CALLS_POLL_PERIOD_NS (10 * NS_PER_MS)

enum counting {
	COUNTING_GLOBAL,
	COUNTING_PER_THREAD,
};

static const struct sink *sink;
static struct user_filter user_filter;
static struct programs programs;
static struct overhead overhead;
static struct call_sweeper sweeper;
static struct call_graph graph;
static struct hot_hooks hot_hooks;
static struct sampler sampler = {
	.plan.sites = &sampler.sites,
	.probes = { .sites = &sampler.sites, .programs = &programs },
	.counts.plan = &sampler.plan,
};

static const char *counting_name_at(size_t counting)
{
	static const char *const names[] = { "global", "per-thread", NULL };

	return names[counting];
}

static int prepare(struct run *run)
{
	struct plan_request values = { record_options->filter };
	struct site_request request = record_options->sites;
	const struct probe_kind *kind;
	int err;

	request.operands = run->arguments.operands;
	request.operand_count = run->arguments.operand_count;
	request.target = &run->options->target;
	request.command = run->arguments.command;
	request.to_probe = true;
	site_request_default_file(&request, run->arguments.command);
	kind = sampler.probes.kind = programs.kind = probe_kind_for(&request);
	sink = sink_choose(NULL);
	sampler.run = run;
	sampler.probes.run = run;
	run->forced_method = record_options->counting;

	err = record_options_resolve() ?: sink->check_options(run, &values);
	if (!err && record_options->user_filter)
		err = user_filter_check(record_options->user_filter);
	if (err || !request.operand_count)
		return err || run->options->check ? err : error_usage("name the function to probe");
	request.at_return = values.at_return = record_options->at_return;
	values.with_stacks = record_options->with_stacks;
	kallsyms_keep(kind->in_kernel &&
		      (request.operand_count > 1 || record_options->calls.depth));
	if (record_options->patches_all && kind->in_kernel)
		return error_usage("--patch-all goes with -x, or with a USDT probe");
	err = sites_find(&sampler.sites, kind->source, &request);
	if (!err && values.at_return)
		err = probe_kind_prepare_returns(
			kind, &sampler.sites,
			&(struct return_request){ request.target, run->arguments.command,
						  record_options->uses_uretprobes });
	err = err ?: plan_make(&sampler.plan, &sampler.sites, &values);
	if (!err && record_options->calls.depth) {
		sampler.graph = &graph;
		run->poll_period_ns = CALLS_POLL_PERIOD_NS;
		err = call_options_make_graph(&record_options->calls, &graph, &sampler.sites,
					      request.target, run->arguments.command);
	}
	kallsyms_keep(false);
	if (err)
		return err;
	sink = sink_choose(&sampler.plan);
	programs.leaves_rest = !record_options->user_filter;
	return sink->prepare(&sampler);
}

/*
 * Turns autoload off for all programs but the templates that this run needs. Afterwards the sink
 * turns it on for its own programs, and the run loop for those of target.bpf.h.
 */
static void choose_templates(struct probesample_bpf *skel, bool is_global)
{
	struct bpf_program *on_hit =
		is_global ? skel->progs.on_hit_global : skel->progs.on_hit_thread;
	struct bpf_program *on_return =
		is_global ? skel->progs.on_return_global : skel->progs.on_return_thread;
	struct bpf_program *program;

	bpf_object__for_each_program(program, skel->obj) {
		bpf_program__set_autoload(program, false);
		if (bpf_program__type(program) == BPF_PROG_TYPE_KPROBE)
			bpf_program__set_autoattach(program, false);
	}
	programs.templates[STAGE_ONLY] = on_hit;
	programs.templates[STAGE_TRACEPOINT] =
		is_global ? skel->progs.on_tracepoint_global : skel->progs.on_tracepoint_thread;
	programs.templates[STAGE_FOLLOW] = skel->progs.follow_call;
	programs.templates[STAGE_RECOVERY] = skel->progs.close_panicked_calls;
	programs.templates[STAGE_EXIT] = programs.templates[STAGE_RETURN] = on_return;
	programs.templates[STAGE_ENTRY] = skel->progs.enter_call;
	programs.templates[STAGE_CALLEE_EXIT] = skel->progs.on_callee_exit;
	programs.templates[STAGE_CALLEE_INDIRECT] = skel->progs.on_indirect_call;
	programs.templates[STAGE_CALLEE_ENTRY] = skel->progs.on_callee_entry;
	programs.templates[STAGE_CALLEE_SESSION] = skel->progs.on_callee_session;
	for (enum stage stage = 0; stage < STAGES; stage++)
		bpf_program__set_autoload(programs.templates[stage],
					  stage == STAGE_TRACEPOINT ? sampler.plan.has_tracepoints
					  : stage_is_of_callee(stage)
						  ? sampler.graph != NULL
						  : stage == STAGE_ONLY || sampler.plan.at_return);
}

static void configure(struct probesample_bpf *skel, const struct plan *plan)
{
	const struct record_options *options = record_options;
	__u32 site_count = (__u32)plan->sites->all.count ?: 1, shards = 1;

	while (shards < (__u32)libbpf_num_possible_cpus() &&
	       shards * 2 * site_count <= MAX_SITE_COUNTERS)
		shards *= 2;
	sampler.counts.shards = shards;
	skel->rodata->settings = (struct sample_settings){
		.every = options->every,
		.rate_cost_ns = options->max_rate ? (NS_PER_SECOND - 1) / options->max_rate + 1 : 0,
		.rate_burst_ns = 100 * NS_PER_MS,
		.site_count = site_count,
		.shard_mask = shards - 1,
		.recorder_pid = (__u32)getpid(),
		.sample_size = (__u32)offsetof(struct probesample_hit, args) + plan->recorded_size,
		.is_random = options->is_random,
		.reads_task_fields = plan->reads_task_fields,
		.has_user_filter = options->user_filter != NULL,
		.counts_firings = options->max_overhead != NULL,
		.sink = (__u8)sink->id,
		.in_kernel = sampler.probes.kind->in_kernel,
		.sends_caller_hints = plan_has_caller_hints(plan),
		.tracepoints_send_hints =
			plan->has_tracepoints && plan->with_stacks && kernel_walks_frame_pointers(),
		/* That map type came in the same release as the kernel's own guard. */
		.needs_recursion_guard =
			plan->has_tracepoints && !host_has_enumerator("BPF_MAP_TYPE_USER_RINGBUF"),
	};
	bpf_map__set_max_entries(skel->maps.sites, site_count * shards);
	bpf_map__set_max_entries(skel->maps.process_events, (__u32)getpagesize());
	bpf_map__set_max_entries(skel->maps.unprobed_places, (__u32)getpagesize());
	open_calls_configure(skel, plan, sampler.probes.kind->in_kernel);
}

/* --check with no function asks whether anything at all can be probed. */
static int require_probes(const struct run *run)
{
	const struct probe_kind *kind = sampler.probes.kind;
	int err = kind->check_enabled();

	if (!err || run->arguments.operand_count || !kind->in_kernel)
		return err;
	for (size_t i = 0; (kind = probe_kind_at(i)); i++) {
		if (!kind->in_kernel && !kind->check_usable()) {
			note_add("only_uprobes", "only user functions, with -x, and tracepoints "
						 "can be probed on this "
						 "host");
			return 0;
		}
	}
	return err;
}

static int open_object(struct run *run)
{
	int err = require_probes(run);

	if (err)
		return err;
	sampler.skel = probesample_bpf__open_opts(&run->open_options);
	if (!sampler.skel)
		return error_system(errno, "cannot open the BPF object");
	RUN_BIND(run, sampler.skel);
	choose_templates(sampler.skel, run->method == COUNTING_GLOBAL);
	configure(sampler.skel, &sampler.plan);
	sampler.probes.skel = sampler.skel;
	if (sampler.probes.kind->configure)
		sampler.probes.kind->configure(&sampler.probes, &sampler.plan);
	if (sampler.graph)
		call_hooks_configure(&graph, &sampler.probes);
	if (sampler.graph && !record_options->keeps_hot)
		hot_hooks_configure(&sampler.probes);
	if (sink->configure)
		sink->configure(&sampler);
	return 0;
}

/* That attach type came in the release that began to count the kprobe hits that it skips. */
static void note_uncounted_skips(void)
{
	if (!sampler.probes.kind->in_kernel || host_has_enumerator("BPF_CGROUP_UNIX_CONNECT"))
		return;
	vector_for_each(site, &sampler.sites.all) {
		if (site_is_static(site) || !kernel_function_runs_in_bpf(site->function))
			continue;
		note_add(
			"uncounted_skips",
			"This kernel does not count the hits that it skips in BPF programs and map "
			"operations, so calls of %s from there are in neither hits nor lost.",
			site->function);
		return;
	}
}

static int attach(struct run *run)
{
	struct probes *probes = &sampler.probes;
	int err;

	sampler.counts.shared = map_mmap_readonly(sampler.skel->maps.sites);
	if (!sampler.counts.shared)
		return -ENOMEM;
	sampler.counts.shared_calls = &sampler.skel->bss->call_counts;
	err = sink->open(&sampler);
	if (!err && record_options->user_filter) {
		programs.user_filter = &user_filter;
		err = user_filter_load(&user_filter, record_options->user_filter,
				       run->options->check ? NULL : record_options->pin_directory);
	}
	if (!err && (record_options->max_overhead || sampler.graph))
		err = overhead_calibrate(&overhead, probes);
	if (!err && sampler.graph) {
		sampler.call_overhead_ns = overhead_of_call(&overhead, probes);
		err = call_hooks_open(sampler.skel);
	}
	if (!err && sampler.graph && !record_options->keeps_hot)
		err = hot_hooks_open(&hot_hooks, &graph, probes, overhead.ns_per_firing);
	probes->has_cookies = libbpf_probe_bpf_helper(BPF_PROG_TYPE_KPROBE,
						      BPF_FUNC_get_attach_cookie, NULL) == 1;
	err = err ?: probes_attach(probes, &sampler.plan);
	note_uncounted_skips();
	return err || !sampler.graph ? err : call_hooks_attach(&graph, probes, false);
}

static int start(struct run *run)
{
	(void)run;
	return sink->start ? sink->start(&sampler) : 0;
}

static void read_counts(void)
{
	hit_counts_read(&sampler.counts);
	if (!sampler.is_detached) {
		sampler.skipped_hooks = probes_missed_in_callees(&sampler.probes);
		sampler.counts.missed =
			probes_missed(&sampler.probes) + sampler.skel->bss->nested_hits;
	}
	sampler.counts.faulted = sampler.skel->bss->faulted_calls;
	sampler.counts.late_processes = sampler.probes.late_processes;
	sampler.counts.module_reloads = sampler.probes.module_reloads;
}

/* Detaches before the run's end. A launched command is left to finish, unprobed. */
static void detach_early(struct run *run)
{
	run->target.state->live = false;
	read_counts();
	sampler.is_detached = sampler.sites.may_have_changed = true;
	probes_detach(&sampler.probes);
	run->should_stop |= !run->arguments.command;
}

static void limit_overhead(struct run *run)
{
	double share = overhead_share(&overhead, sampler.skel->bss->fired, clock_now_ns());

	if (sampler.is_detached || share <= record_options->overhead_limit)
		return;
	note_warn(
		"max_overhead",
		"the probes took about %.1f%% of a CPU, more than --max-overhead allows: detaching",
		100 * share);
	detach_early(run);
}

static int poll_probes(struct run *run)
{
	const struct probe_kind *kind = sampler.probes.kind;
	int err = !sampler.is_detached && kind->poll ? kind->poll(&sampler.probes) : 0;

	if (!sampler.is_detached && sampler.probes.has_detached)
		detach_early(run);
	return err;
}

static int poll_sampler(struct run *run)
{
	int err = poll_probes(run) ?: open_calls_sweep(&sweeper, sampler.skel);

	if (record_options->max_overhead)
		limit_overhead(run);
	if (!err && sink->poll)
		err = sink->poll(&sampler);
	if (!err && sampler.graph && !sampler.is_detached)
		err = call_hooks_attach(&graph, &sampler.probes, hot_hooks_poll(&hot_hooks));
	if (sampler.is_full && !sampler.is_detached)
		detach_early(run);
	return err;
}

static void report_losses(struct run *run, const struct sink_totals *totals)
{
	struct hit_counts *counts = &sampler.counts;

	run_add_loss(run, "buffer_full", totals->buffer_full);
	run_add_loss(run, "max_size", totals->max_size);
	run_add_loss(run, "missed_hit", counter_delta(&counts->reported_missed, counts->missed));
	run_add_loss(run, "missed_return",
		     counter_delta(&counts->reported_calls.missed, counts->calls.missed));
	run_add_loss(
		run, "no_room_for_call",
		counter_delta(&counts->reported_calls.without_room, counts->calls.without_room));
	run_add_loss(run, "late_process",
		     counter_delta(&counts->reported_late, counts->late_processes));
	run_add_loss(run, "module_reload",
		     counter_delta(&counts->reported_reloads, counts->module_reloads));
	run_add_loss(run, "faulted_call",
		     counter_delta(&counts->reported_faulted, counts->faulted));
	run_add_loss(run, sink->no_room_cause, counts->delta.uncounted + totals->without_room);
	run_add_loss(run, "mapping_record", totals->mapping_record);
	run_add_loss(run, "frame_without_source", totals->frame_without_source);
	if (!sampler.graph)
		return;
	run_add_loss(run, "no_room_for_tree", totals->no_room_for_tree);
	run_add_loss(run, "no_room_in_tree", totals->no_room_in_tree);
	run_add_loss(run, "missed_callee_exit", totals->missed_callee_exit);
}

static void note_doubts(void)
{
	const struct site_counts *total = &sampler.counts.total;

	if (sampler.probes.has_greenlets && sampler.counts.calls.unwound)
		note_add("greenlets",
			 "Greenlets share stack addresses, so a call that counts as unwound may "
			 "only "
			 "have been suspended, and its return then has another call's values and "
			 "duration.");
	if (sampler.probes.is_file_unmapped && !total->hits && !total->entered)
		note_add("file_not_mapped",
			 "No watched process has mapped %s, so none has run its code. Check -x "
			 "against /proc/PID/maps.",
			 sampler.sites.path);
	else
		note_withdraw("file_not_mapped");
}

static int report_interval(struct run *run, struct report *report)
{
	const struct record_options *options = record_options;
	struct sink_totals totals = { 0 };
	int err = sink->drain(&sampler) ?: poll_probes(run);
	struct report *sites;

	read_counts();
	note_doubts();
	if (!err && sink->flush)
		err = sink->flush(&sampler, &totals);
	if (err)
		return err;
	report_text(report, "file", totals.file ? "file" : NULL, totals.file);
	report_count(report, "every", options->every > 1 ? "every" : NULL, options->every);
	report_number(report, REPORT_BOOL, "random", options->is_random ? "at random" : NULL,
		      options->is_random);
	report_number(report, REPORT_BOOL, "detached",
		      sampler.is_detached ? "detached early" : NULL, sampler.is_detached);
	sites = report_add(NULL, REPORT_OBJECT, NULL, NULL);
	hit_counts_report(&sampler.counts, totals.samples_by_site, report, sites);
	report_losses(run, &totals);
	if (sink->report)
		err = sink->report(&sampler, report);
	report_take_members(report, sites);
	report_free(sites);
	/* If the probes were switched off during the run, the counts are too low. */
	return err ?: sampler.probes.kind->check_enabled();
}

static int conclude(struct run *run)
{
	(void)run;
	probes_detach(&sampler.probes);
	return sink->conclude ? sink->conclude(&sampler) : 0;
}

static void close_object(struct run *run)
{
	(void)run;
	probes_detach(&sampler.probes);
	hot_hooks_close(&hot_hooks);
	programs_close(&programs);
	user_filter_close(&user_filter);
	if (sampler.sink_state)
		sink->close(&sampler);
	free(sampler.sink_state);
	sampler.sink_state = NULL;
	if (sampler.skel)
		map_munmap(sampler.skel->maps.sites, sampler.counts.shared);
	sampler.counts.shared = NULL;
	probesample_bpf__destroy(sampler.skel);
	sampler.skel = NULL;
}

int record_main(int argc, char **argv)
{
	struct tool tool = {
		.name = "probesample",
		.cli = &record_cli,
		.option_groups = OPTIONS_TASKS | OPTIONS_RUN | OPTIONS_JSON,
		.method_name = counting_name_at,
		.method_key = "counting",
		.follows_command = true,
		.prepare = prepare,
		.open = open_object,
		.attach = attach,
		.start = start,
		.poll = poll_sampler,
		.report = report_interval,
		.conclude = conclude,
		.close = close_object,
	};
	VECTOR(struct requirement) needs = { 0 };
	const struct probe_kind *kind;
	int status;

	*vector_push(&needs) = (struct requirement){ "kernel symbols", kallsyms_require_addresses };
	*vector_push(&needs) = (struct requirement){ "interrupt entries", kernel_require_entries };
	for (size_t i = 0; (kind = probe_kind_at(i)); i++)
		*vector_push(&needs) = (struct requirement){ kind->name, kind->check_usable };
	*vector_push(&needs) = (struct requirement){ "user stacks", host_require_inspection };
	vector_push(&needs);
	tool.needs = needs.items;
	status = run_tool(&tool, argc, argv);
	vector_free(&needs);
	return status;
}
