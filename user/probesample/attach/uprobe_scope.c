/* Keeps the set of processes that have uprobes of their own, and adds those that BPF announces. */
#include "probesample/attach/uprobe_scope.h"

#include <errno.h>
#include <unistd.h>

#include "lib/base/counter.h"
#include "lib/base/notes.h"
#include "lib/run/run.h"
#include "lib/run/watched_threads.h"
#include "lib/symbols/processes.h"
#include "probesample.h"
#include "probesample.skel.h"
#include "probesample/attach/uprobe_links.h"
#include "probesample/record_options.h"
#include "probesample/sites/libraries.h"

/* Each process's probes take descriptors, and tens of milliseconds each to detach. */
#define MOST_FOLLOWED_PROCESSES 128
#define MOST_PASSED_OVER 1024
#define RING_SIZE 65536

static bool can_spare_others(const struct probes *probes)
{
	char *const *command = probes->run->arguments.command;
	size_t hooks = 0;

	vector_for_each(site, &probes->sites->all)
		hooks += 1 + site->returns.exits.count;
	/*
	 * Between Linux 6.6 and 6.12, only a link for all processes detaches many probes quickly.
	 */
	return command && probes->run->command_pid &&
	       (hooks <= 8 || !host_has_uprobe_links(ALL_PROCESSES) || host_has_uprobe_links(1)) &&
	       command_stays_one_process(probes->sites->files.items[0], command);
}

void uprobe_scope_configure(struct uprobe_scope *scope, struct probes *probes,
			    const struct overwrite_guard *guard)
{
	const struct target_options *options = &probes->run->options->target;
	struct probesample_bpf *skel = probes->skel;
	bool knows_all = target_has_listed_ids(options) && !options->with_children, follows;
	bool has_target = probes->run->arguments.command || options->cgroup || options->comm ||
			  options->with_children;

	*scope = (struct uprobe_scope){ probes, guard, knows_all || can_spare_others(probes) };
	scope->has_callees_per_process = has_target && record_options->calls.depth;
	if (!host_has_uprobe_sessions() && has_target)
		vector_for_each(site, &probes->sites->all)
			scope->has_uretprobes_per_process |= site->returns.replaces_address;
	follows = !knows_all && (scope->is_per_process || scope->has_uretprobes_per_process ||
				 scope->has_callees_per_process);
	bpf_program__set_autoload(skel->progs.announce_fork, follows);
	bpf_program__set_autoload(skel->progs.announce_exec, follows);
	if (follows)
		bpf_map__set_max_entries(skel->maps.new_processes, RING_SIZE);
}

static bool is_per_process(const struct uprobe_scope *scope, const struct program *program)
{
	return (scope->is_per_process && program->stage != STAGE_TRACEPOINT) ||
	       (scope->has_callees_per_process && stage_is_of_callee(program->stage)) ||
	       (scope->has_uretprobes_per_process && (program->role & ROLE_REPLACES_ADDRESS));
}

static void add_process(void *scope, uint32_t pid, uint32_t tid)
{
	(void)tid;
	if (pid != (uint32_t)getpid())
		table_get(&((struct uprobe_scope *)scope)->processes, &pid, sizeof(pid), 0, NULL);
}

/* A process that has yet to map the probed file has missed nothing. One that has ended may have. */
static bool may_have_missed_calls(const struct uprobe_scope *scope, uint32_t pid)
{
	const struct stat *probed = &scope->probes->sites->files.items[0]->status;
	struct processes processes = { 0 };
	const struct process *process;
	bool may_have;

	processes_scan(&processes, pid);
	process = processes_find(&processes, pid);
	may_have = !process || !process->mappings.count;
	for (size_t i = 0; !may_have && i < process->mappings.count; i++)
		may_have = process->mappings.items[i].image->inode == probed->st_ino;
	processes_free(&processes);
	return may_have;
}

static void count_late(struct uprobe_scope *scope, uint64_t processes)
{
	scope->probes->late_processes += processes;
	if (processes)
		note_add(
			"late_process",
			"Some watched processes got their probes only after they had begun to run, "
			"or not at all, so their calls may be missing.");
}

static int take_process(void *context, void *data, size_t size)
{
	const struct new_process *process = data;
	struct uprobe_scope *scope = context;
	struct probes *probes = scope->probes;
	bool is_new;

	(void)size;
	if (table_count(&scope->passed_over) > MOST_PASSED_OVER)
		table_clear(&scope->passed_over, NULL);
	table_get(scope->followed < MOST_FOLLOWED_PROCESSES ||
				  table_find(&scope->processes, &process->pid, sizeof(process->pid))
			  ? &scope->processes
			  : &scope->passed_over,
		  &process->pid, sizeof(process->pid), 0, &is_new);
	if (!is_new && !process->is_forked)
		return 0;
	if (!process->pid || scope->followed++ >= MOST_FOLLOWED_PROCESSES) {
		count_late(scope, 1);
		return 0;
	}
	table_for_each(struct program, program, &probes->programs->all)
		if (!scope->err && is_per_process(scope, program))
			scope->err =
				uprobes_attach(probes, scope->guard, program, (int)process->pid);
	count_late(scope, may_have_missed_calls(scope, process->pid));
	return 0;
}

int uprobe_scope_open(struct uprobe_scope *scope)
{
	struct probesample_bpf *skel = scope->probes->skel;
	int fd = bpf_map__fd(skel->maps.new_processes);
	struct run *run = scope->probes->run;
	id_list pids = target_processes(&run->options->target);

	vector_for_each(pid, &pids)
		add_process(scope, (uint32_t)*pid, 0);
	vector_free(&pids);
	if (!bpf_program__autoload(skel->progs.announce_fork))
		return 0;
	if (run->command_pid)
		add_process(scope, (uint32_t)run->command_pid, 0);
	else if (!run->arguments.command)
		for_each_watched_thread(&run->target, add_process, scope);
	scope->new_processes = ring_buffer__new(fd, take_process, scope, NULL);
	if (!scope->new_processes)
		return error_system(errno, "cannot map the ring buffer for new processes");
	run_poll_fd(run, fd);
	return 0;
}

int uprobe_scope_attach(struct uprobe_scope *scope, struct program *program)
{
	int err = 0;

	if (!is_per_process(scope, program))
		return uprobes_attach(scope->probes, scope->guard, program, ALL_PROCESSES);
	table_for_each(char, process, &scope->processes)
		err = err
			      ?: uprobes_attach(scope->probes, scope->guard, program,
						*(const int *)table_key(process, NULL));
	return err;
}

int uprobe_scope_poll(struct uprobe_scope *scope)
{
	if (scope->new_processes) {
		ring_buffer__consume(scope->new_processes);
		count_late(scope, counter_delta(&scope->unannounced,
						scope->probes->skel->bss->unannounced_processes));
	}
	return scope->err;
}

void uprobe_scope_close(struct uprobe_scope *scope)
{
	ring_buffer__free(scope->new_processes);
	table_clear(&scope->processes, NULL);
	table_clear(&scope->passed_over, NULL);
}
