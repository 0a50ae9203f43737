/* Finds the watched processes at the start, and follows BPF's events about them from then on. */
#include "probesample/attach/uprobe_scope.h"

#include <errno.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/counter.h"
#include "lib/base/notes.h"
#include "lib/run/maps.h"
#include "lib/run/watched_threads.h"
#include "probesample.h"
#include "probesample.skel.h"
#include "probesample/attach/copied_code.h"
#include "probesample/attach/uprobe_links.h"
#include "probesample/record_options.h"
#include "probesample/sites/libraries.h"
#include "probesample/sites/locate.h"

#define RING_SIZE 65536
#define SWEEP_PERIOD_NS (50 * NS_PER_MS)

static bool has_target(const struct run *run)
{
	return run->arguments.command || target_selects_tasks(&run->options->target);
}

static bool is_per_process(const struct run *run, enum stage stage, bool replaces_address)
{
	return has_target(run) && stage != STAGE_TRACEPOINT &&
	       (!record_options->patches_all || stage_is_of_callee(stage) ||
		(replaces_address && !host_has_uprobe_sessions()));
}

static bool has_any_per_process(const struct probes *probes)
{
	return is_per_process(probes->run,
			      record_options->calls.depth ? STAGE_CALLEE_ENTRY : STAGE_ONLY,
			      record_options->uses_uretprobes);
}

void uprobe_scope_configure(struct uprobe_scope *scope, struct probes *probes,
			    const struct overwrite_guard *guard)
{
	const struct target_options *options = &probes->run->options->target;
	bool is_by_id = probes->run->arguments.command || target_has_listed_ids(options);
	struct probesample_bpf *skel = probes->skel;

	*scope = (struct uprobe_scope){ probes, { probes, guard } };
	if (!has_any_per_process(probes))
		return;
	bpf_program__set_autoload(skel->progs.announce_fork, true);
	bpf_program__set_autoload(skel->progs.announce_exec, true);
	bpf_program__set_autoload(skel->progs.announce_exit, true);
	bpf_program__set_autoload(skel->progs.announce_rename, !is_by_id && options->comm);
	bpf_program__set_autoload(skel->progs.announce_move, !is_by_id && options->cgroup);
	bpf_map__set_max_entries(skel->maps.process_events, RING_SIZE);
	skel->bss->announces_every_fork = options->tids.count > 0;
}

static void count_late(struct uprobe_scope *scope, uint64_t processes)
{
	scope->probes->late_processes += processes;
	if (processes)
		note_add(
			"late_process",
			"Some watched processes got their probes only after they had begun to run, "
			"or not at all, so their calls may be missing.%s",
			record_options->patches_all
				? ""
				: " --patch-all sees every process from its first call, but slows "
				  "down all that run the probed code.");
}

/* `exiting` is a thread that must not be given the probes, or 0. */
static void admit(struct uprobe_scope *scope, uint32_t pid, bool is_held, uint32_t exiting)
{
	struct probed_process *process = process_probes_get(&scope->processes, pid);
	enum admission admission = process_probes_admit(&scope->processes, process, exiting);

	if (admission == ADMITTED && is_held && holder_holds(&scope->holder))
		return;
	if (admission == ADMITTED)
		file_users_add(&scope->users, pid);
	if (admission == NOT_ADMITTED ||
	    (admission == ADMITTED && process_probes_may_have_missed(&scope->processes, process))) {
		count_late(scope, !process->is_late);
		process->is_late = true;
	}
}

static int take_event(void *context, void *data, size_t size)
{
	const struct process_event *event = data;
	struct uprobe_scope *scope = context;
	struct process_probes *processes = &scope->processes;
	struct probed_process *known = process_probes_find(processes, event->pid);
	const struct probed_process *parent = process_probes_find(processes, event->other_id);

	(void)size;
	switch ((enum process_change)event->change) {
	case PROCESS_FORKED:
		/* The pid's last owner may not have been swept yet. */
		process_probes_detach(processes, known);
		if (event->shares_memory && parent && process_probes_go_by_memory(parent))
			process_probes_get(processes, event->pid)->awaits_exec = true;
		else
			admit(scope, event->pid, event->is_held, 0);
		break;
	case PROCESS_MATCHES:
		admit(scope, event->pid, event->is_held, 0);
		break;
	case PROCESS_CHANGED_LEADER:
	case PROCESS_LOST_THREAD:
		if (!known || (event->other_id && event->other_id != known->tid))
			break;
		process_probes_detach(processes, known);
		admit(scope, event->pid, event->is_held && !event->other_id, event->other_id);
		break;
	case PROCESS_MAY_HAVE_LEFT:
		if (known)
			known->may_have_left = true;
		break;
	case PROCESS_INHERITED:
		processes->has_strays |= parent && parent->has_links;
		break;
	}
	return 0;
}

static void add_at_start(void *scope, uint32_t pid, uint32_t tid)
{
	(void)tid;
	process_probes_add_at_start(&((struct uprobe_scope *)scope)->processes, pid, false);
}

static void add_during_run(void *scope, uint32_t pid, uint32_t tid)
{
	(void)tid;
	admit(scope, pid, false, 0);
}

static int find_processes(struct uprobe_scope *scope)
{
	struct run *run = scope->probes->run;
	const struct target_options *options = &run->options->target;
	id_list listed = target_processes(&(struct target_options){ options->pids, options->tids });
	id_list family = target_processes(options);

	if (run->command_pid)
		*vector_push(&listed) = run->command_pid;
	vector_for_each(pid, &listed)
		process_probes_add_at_start(&scope->processes, (uint32_t)*pid, true);
	vector_for_each(pid, &family)
		add_at_start(scope, (uint32_t)*pid, 0);
	if (!run->arguments.command && !target_has_listed_ids(options))
		for_each_watched_thread(&run->target, add_at_start, scope);
	vector_free(&family);
	vector_free(&listed);
	return process_probes_check_count(&scope->processes);
}

static bool is_probed_program(const struct probes *probes, const char *name)
{
	const struct stat *probed = &probes->sites->files.items[0]->status;
	struct stat program;

	return !stat(locate_program(name) ?: "", &program) && program.st_ino == probed->st_ino &&
	       program.st_dev == probed->st_dev;
}

/* Other processes that would copy their breakpoints get none, when they come. */
static int refuse_copier(const struct uprobe_scope *scope)
{
	const struct copier *copier = scope->processes.copier;
	const struct probes *probes = scope->probes;
	char *const *command = probes->run->arguments.command;

	if (copier && !is_per_process(probes->run, STAGE_ONLY, false))
		return error_usage(
			"%s copies its own code %s, and would then die of a probe: name the "
			"processes to watch, with -p, --comm, -c or a command, and without "
			"--patch-all",
			probes->sites->path, copier->when);
	if (copier && command && is_probed_program(probes, *command) &&
	    copier_may_copy_for(copier, command))
		return error_usage("%s copies its own code %s, and would then die of a probe: %s",
				   probes->sites->path, copier->when, copier->remedy);
	return 0;
}

int uprobe_scope_open(struct uprobe_scope *scope)
{
	struct probes *probes = scope->probes;
	int fd = bpf_map__fd(probes->skel->maps.process_events);
	struct run *run = probes->run;
	int err;

	scope->processes.copier = copier_of(probes->sites->files.items[0]);
	err = refuse_copier(scope);
	if (!err && !has_any_per_process(probes))
		file_users_open(&scope->users, probes, NULL);
	if (err || !has_any_per_process(probes))
		return err;
	if (run->command_pid && !record_options->patches_all &&
	    !command_needs_no_tracer(probes->sites->files.items[0], run->arguments.command))
		holder_start(&scope->holder, probes);
	probes->skel->bss->holder_pid = (__u32)scope->holder.pid;
	scope->cgroup_id = run->target.cgroup.id;
	scope->events = ring_buffer__new(fd, take_event, scope, NULL);
	if (!scope->events)
		return error_system(errno, "cannot map the ring buffer for new processes");
	run_poll_fd(run, fd);
	err = find_processes(scope);
	file_users_open(&scope->users, probes, &scope->processes);
	return err;
}

int uprobe_scope_attach(struct uprobe_scope *scope, struct program *program)
{
	program->is_per_process = is_per_process(scope->probes->run, program->stage,
						 program->role & ROLE_REPLACES_ADDRESS);
	return program->is_per_process ? process_probes_attach_all(&scope->processes, program)
				       : uprobes_attach(scope->probes, scope->processes.guard,
							program, ALL_PROCESSES);
}

/* From Linux 7.2 a tracepoint's program is skipped while another task is preempted inside it. */
static uint64_t count_unannounced(struct uprobe_scope *scope)
{
	const struct probesample_bpf *skel = scope->probes->skel;
	const struct bpf_program *programs[] = { skel->progs.announce_exec,
						 skel->progs.announce_rename,
						 skel->progs.announce_move };
	const struct run *run = scope->probes->run;
	bool has_newcomers =
		!run->arguments.command && (!target_has_listed_ids(&run->options->target) ||
					    run->options->target.with_children);
	uint64_t total = skel->bss->unannounced_processes;

	for (size_t i = 0; has_newcomers && i < ARRAY_SIZE(programs); i++)
		if (bpf_program__autoload(programs[i]))
			total += program_misses(bpf_program__fd(programs[i]));
	return counter_delta(&scope->unannounced, total);
}

static void sweep(struct uprobe_scope *scope)
{
	struct run *run = scope->probes->run;
	uint64_t unannounced = count_unannounced(scope);

	count_late(scope, unannounced);
	if (!run->arguments.command && (unannounced || scope->cgroup_id != run->target.cgroup.id))
		for_each_watched_thread(&run->target, add_during_run, scope);
	scope->cgroup_id = run->target.cgroup.id;
	table_for_each(struct probed_process, process, &scope->processes.by_pid) {
		if (process->may_have_left && process_is_watched(&run->target, process->pid))
			process->may_have_left = false;
	}
	process_probes_sweep(&scope->processes);
	count_late(scope, scope->processes.dropped);
	scope->processes.dropped = 0;
}

static void check_for_copies(const struct uprobe_scope *scope)
{
	if (!scope->events)
		copied_code_check(scope->probes, &scope->holder, 0);
	table_for_each(struct probed_process, process, &scope->processes.by_pid)
		if (process->tid)
			copied_code_check(scope->probes, &scope->holder, process->tid);
}

/* Programs copy their code as they start, so the checks grow rarer. */
static void check_for_copies_when_due(struct uprobe_scope *scope, uint64_t now)
{
	if (!scope->checks_copies_at)
		scope->checks_copies_at = now + (scope->events ? 0 : NS_PER_SECOND);
	if (now < scope->checks_copies_at && !scope->probes->run->is_final)
		return;
	check_for_copies(scope);
	scope->copy_check_pause = 2 * scope->copy_check_pause + NS_PER_SECOND;
	scope->checks_copies_at = now + scope->copy_check_pause;
}

/* A process's event is in the ring before it stops, so the requests are taken first. */
void uprobe_scope_poll(struct uprobe_scope *scope)
{
	uint64_t now = clock_now_ns();

	check_for_copies_when_due(scope, now);
	holder_take_requests(&scope->holder);
	if (scope->events)
		ring_buffer__consume(scope->events);
	file_users_poll(&scope->users);
	if (!scope->events)
		return;
	vector_for_each(request, &scope->holder.taken) {
		if (request->reason == HELD_AT_COPY)
			copied_code_check(scope->probes, &scope->holder, request->id);
		else if (request->reason == HELD_AT_EXEC ||
			 !process_probes_get(&scope->processes, request->id)->awaits_exec)
			admit(scope, request->id, true, 0);
	}
	holder_answer(&scope->holder);
	if (now - scope->swept_at >= SWEEP_PERIOD_NS || scope->probes->run->is_final) {
		sweep(scope);
		scope->swept_at = now;
	}
	process_probes_clean_strays(&scope->processes);
}

void uprobe_scope_close(struct uprobe_scope *scope)
{
	/* A copied breakpoint would kill the command once nobody traces it. */
	if (scope->holder.pid && !overwrite_guard_has_detached(scope->processes.guard))
		check_for_copies(scope);
	holder_stop(&scope->holder);
	ring_buffer__free(scope->events);
	file_users_close(&scope->users);
	process_probes_close(&scope->processes);
}
