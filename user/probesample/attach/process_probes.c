/* Chooses a process's thread and its means of attaching, and paces the closing of probes. */
#include "probesample/attach/process_probes.h"

#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/notes.h"
#include "lib/base/text.h"
#include "lib/run/run.h"
#include "lib/symbols/processes.h"
#include "lib/symbols/sections.h"
#include "probesample/attach/closer.h"
#include "probesample/attach/debuggers.h"
#include "probesample/attach/uprobe_links.h"
#include "probesample/record_options.h"

/* Closing this many perf events takes about two minutes. */
#define MOST_EVENTS 4096
/*
 * Whoever maps a probed file passes over every process's probes in it, watched or not: see
 * uprobe_mmap(). This many add about a millisecond. A few processes get theirs in any case.
 */
#define MOST_HOOKS 8192
#define FEWEST_PROCESSES 4
/* Attaching more hooks of --calls than this gets a share of the time, after a first burst. */
#define FEW_HOOKS 32
#define ATTACHING_SHARE 4
#define ATTACHING_BURST_NS NS_PER_SECOND
/* For each process, between two looks for debuggers. */
#define DEBUGGER_PAUSE_NS (2 * NS_PER_MS)
/* Each hit passes over the probes of every process, idle ones too. */
#define MOST_IDLE_PROCESSES 32
/* Attaching waits while a perf event is being closed, so closing waits for a lull this long. */
#define LULL_NS NS_PER_SECOND
/* The host's forks wait while breakpoints are changed, so cleaning gets this share of the time. */
#define CLEANING_SHARE 20

struct probed_process *process_probes_find(const struct process_probes *set, uint32_t pid)
{
	return table_find(&set->by_pid, &pid, sizeof(pid));
}

struct probed_process *process_probes_get(struct process_probes *set, uint32_t pid)
{
	struct probed_process *process =
		table_get(&set->by_pid, &pid, sizeof(pid), sizeof(*process), NULL);

	process->pid = pid;
	return process;
}

struct thread_search {
	uint32_t exiting, found;
	/* Of its program. The size is 0 if we may not look. */
	struct stat program;
};

/* A kernel thread has no program, nor has one that has exited. */
static void try_thread(void *context, uint32_t tid)
{
	struct thread_search *search = context;
	char path[32];

	snprintf(path, sizeof(path), "/proc/%u/exe", tid);
	if (!search->found && tid != search->exiting &&
	    (!stat(path, &search->program) || errno == EACCES))
		search->found = tid;
}

static struct thread_search find_thread(uint32_t pid, uint32_t exiting)
{
	struct thread_search search = { exiting };
	char directory[32];

	try_thread(&search, pid);
	snprintf(directory, sizeof(directory), "/proc/%u/task", pid);
	if (!search.found)
		for_each_number_in(directory, UINT64_MAX, try_thread, &search);
	return search;
}

static bool is_program(const struct elf_file *file)
{
	struct cursor dynamic = elf_section_cursor(file->elf, ".dynamic");
	const Elf64_Dyn *entry;
	GElf_Ehdr header;

	while ((entry = cursor_take(&dynamic, 1, sizeof(*entry))))
		if (entry->d_tag == DT_FLAGS_1 && (entry->d_un.d_val & DF_1_PIE))
			return true;
	return gelf_getehdr(file->elf, &header) && header.e_type == ET_EXEC;
}

/*
 * Any process can load a library. A program is run only by an exec of it, or of the dynamic linker.
 * Sizes are compared, since an overlay gives one file several inode numbers.
 */
static bool can_run_probed_file(const struct process_probes *set,
				const struct thread_search *thread)
{
	const struct elf_file *file = set->probes->sites->files.items[0];
	char link[32], target[PATH_MAX] = { 0 };

	snprintf(link, sizeof(link), "/proc/%u/exe", thread->found);
	return thread->program.st_size == file->status.st_size || !is_program(file) ||
	       readlink(link, target, sizeof(target) - 1) <= 0 ||
	       text_starts_with(basename(target), "ld-");
}

static bool is_own(const struct process_probes *set, uint32_t pid)
{
	return pid == (uint32_t)getpid() || pid == (uint32_t)set->guard->pid;
}

static bool would_copy_probes(const struct process_probes *set, uint32_t pid,
			      const struct thread_search *thread)
{
	const struct sites *sites = set->probes->sites;

	if (!set->copier || thread->program.st_size != sites->files.items[0]->status.st_size ||
	    !copier_may_copy_in(set->copier, thread->found))
		return false;
	note_warn("code_copied",
		  "process %u is not probed, since %s copies its own code %s, and would then die "
		  "of a probe: %s",
		  pid, sites->path, set->copier->when, set->copier->remedy);
	return true;
}

static bool gives_way_to_debugger(uint32_t pid, uint32_t tid)
{
	if (!is_being_debugged(tid))
		return false;
	note_warn(
		"debugger",
		"process %u has a debugger, whose breakpoints could kill it beside ours, so it is "
		"not probed from here on",
		pid);
	return true;
}

/* A link can name only a main thread. */
static void choose_thread(struct probed_process *process, uint32_t tid)
{
	process->tid = tid;
	process->has_links = tid == process->pid && host_has_uprobe_links((int)tid);
}

void process_probes_add_at_start(struct process_probes *set, uint32_t pid, bool is_listed)
{
	struct thread_search thread = { 0 };

	if (!process_probes_find(set, pid) && !is_own(set, pid))
		thread = find_thread(pid, 0);
	if (!thread.found || !(is_listed || can_run_probed_file(set, &thread)) ||
	    would_copy_probes(set, pid, &thread))
		return;
	process_probes_get(set, pid)->is_listed = is_listed;
	if (gives_way_to_debugger(pid, thread.found))
		set->dropped++;
	else
		choose_thread(process_probes_get(set, pid), thread.found);
}

int process_probes_check_count(const struct process_probes *set)
{
	const struct target_options *target = &set->probes->run->options->target;
	size_t processes = table_count(&set->by_pid), hooks = 0;

	vector_for_each(site, &set->probes->sites->all)
		hooks += site->skipped ? 0 : 1 + site->returns.exits.count;
	if (processes <= FEWEST_PROCESSES || processes <= target->pids.count + target->tids.count ||
	    processes * hooks <= (host_has_uprobe_links(1) ? MOST_HOOKS : MOST_EVENTS))
		return 0;
	return error_usage(
		"%zu probes in each of %zu processes would slow down the whole host: watch "
		"fewer, or add --patch-all, which slows down only the probed code, but in "
		"every process",
		hooks, processes);
}

static int attach(struct process_probes *set, const struct probed_process *process,
		  struct program *program)
{
	struct probes *probes = set->probes;
	size_t first = probes->attached.count;
	int err = (process->has_links ? uprobes_attach : uprobes_attach_events)(
		probes, set->guard, program, (int)process->tid);

	while (first < probes->attached.count)
		probes->attached.items[first++].pid = process->pid;
	return err;
}

/* Moves the descriptors of a process, or with a pid of 0 those of all, to `fds`. */
static void take_descriptors(struct probes *probes, uint32_t pid, id_list *fds)
{
	size_t kept = 0;

	vector_for_each(attached, &probes->attached) {
		if (attached->pid && (!pid || attached->pid == pid))
			*vector_push(fds) = attached->fd;
		else
			probes->attached.items[kept++] = *attached;
	}
	probes->attached.count = kept;
}

/* A living process may get new probes next, and would be counted by both. So this waits. */
static void close_now(struct process_probes *set, struct probed_process *process)
{
	id_list fds = { 0 };

	if (process->tid)
		take_descriptors(set->probes, process->pid, &fds);
	while (fds.count)
		close(fds.items[--fds.count]);
	vector_free(&fds);
	process->tid = 0;
}

static size_t hooks_per_process(const struct process_probes *set)
{
	size_t hooks = 0;

	table_for_each(struct program, program, &set->probes->programs->all)
		hooks += program->is_per_process ? program->hooks.count : 0;
	return hooks;
}

static size_t most_processes(const struct process_probes *set)
{
	size_t most = MOST_HOOKS / (hooks_per_process(set) ?: 1);

	return most > FEWEST_PROCESSES ? most : FEWEST_PROCESSES;
}

/* Whether that many more processes than have probes now would be too many. */
static bool is_crowded(const struct process_probes *set, size_t more)
{
	size_t most = most_processes(set), count = more;

	if (table_count(&set->by_pid) + more <= most)
		return false;
	table_for_each(struct probed_process, process, &set->by_pid)
		count += process->tid && (!kill((pid_t)process->pid, 0) || errno != ESRCH);
	if (count > most)
		note_warn(
			"too_many_probes",
			"not every watched process is probed, since so many probes would slow down "
			"the whole host: watch fewer processes, or %s",
			record_options->calls.depth ? "lower the depth of --calls"
						    : "add --patch-all");
	return count > most;
}

/* The program is loaded even if no process is watched yet, so that a refusal shows at once. */
int process_probes_attach_all(struct process_probes *set, struct program *program)
{
	int err = uprobes_load(set->probes, program, 1);

	table_for_each(struct probed_process, process, &set->by_pid) {
		if (!process->tid || process->is_listed)
			continue;
		if (!is_crowded(set, 0))
			break;
		close_now(set, process);
		set->dropped++;
	}
	table_for_each(struct probed_process, process, &set->by_pid)
		if (!err && process->tid)
			err = attach(set, process, program);
	return err;
}

static bool is_attaching_limited(const struct process_probes *set)
{
	return record_options->calls.depth && !record_options->keeps_hot &&
	       hooks_per_process(set) > FEW_HOOKS;
}

static bool has_time_to_attach(const struct process_probes *set, uint64_t now)
{
	if (set->attaching_paid_at <= now + ATTACHING_BURST_NS)
		return true;
	note_warn("hot_hooks",
		  "not every new process is probed, since giving each the hooks of --calls "
		  "would slow the program down: --keep-hot does so all the same");
	return false;
}

static bool has_room(const struct process_probes *set)
{
	bool has_links = host_has_uprobe_links(1);
	size_t used = set->probes->attached.count + set->idle.count + closer_backlog(), needed = 0;

	table_for_each(struct program, program, &set->probes->programs->all)
		needed += !program->is_per_process ? 0 : has_links ? 1 : program->hooks.count;
	return !used ||
	       used + needed <= file_descriptor_budget(has_links ? 8 * MOST_HOOKS : MOST_EVENTS);
}

enum admission process_probes_admit(struct process_probes *set, struct probed_process *process,
				    uint32_t exiting)
{
	uint64_t start = clock_now_ns();
	struct thread_search thread;
	int err = 0;

	process->awaits_exec = process->may_have_left = false;
	if ((process->tid && !set->copier) || is_own(set, process->pid))
		return NEEDS_NOTHING;
	thread = find_thread(process->pid, exiting);
	if (would_copy_probes(set, process->pid, &thread)) {
		close_now(set, process);
		return NEEDS_NOTHING;
	}
	if (process->tid || (thread.found && !can_run_probed_file(set, &thread)))
		return NEEDS_NOTHING;
	if (!thread.found || !has_room(set) || is_crowded(set, 1) ||
	    !has_time_to_attach(set, start) || gives_way_to_debugger(process->pid, thread.found))
		return NOT_ADMITTED;
	choose_thread(process, thread.found);
	table_for_each(struct program, program, &set->probes->programs->all)
		if (!err && program->is_per_process && program->is_attached)
			err = attach(set, process, program);
	set->admitted_at = clock_now_ns();
	if (is_attaching_limited(set))
		set->attaching_paid_at =
			(set->attaching_paid_at > start ? set->attaching_paid_at : start) +
			ATTACHING_SHARE * (set->admitted_at - start);
	if (err)
		log_verbose("process %u: %s", process->pid, error_message());
	return err ? NOT_ADMITTED : ADMITTED;
}

bool process_probes_may_have_missed(const struct process_probes *set,
				    const struct probed_process *process)
{
	const struct stat *probed = &set->probes->sites->files.items[0]->status;
	struct processes processes = { 0 };
	const struct process *scanned;
	bool may_have;

	processes_scan(&processes, process->pid);
	scanned = processes_find(&processes, process->pid);
	may_have = !scanned || !scanned->mappings.count;
	for (size_t i = 0; !may_have && i < scanned->mappings.count; i++)
		may_have = scanned->mappings.items[i].image->inode == probed->st_ino;
	processes_free(&processes);
	return may_have;
}

bool process_probes_go_by_memory(const struct probed_process *process)
{
	return process->awaits_exec ||
	       (process->tid && !(process->has_links && host_links_go_by_process()));
}

void process_probes_detach(struct process_probes *set, struct probed_process *process)
{
	if (!process)
		return;
	close_now(set, process);
	table_remove(&set->by_pid, process);
}

static void close_idle(struct process_probes *set)
{
	closer_add(&set->idle, host_has_uprobe_links(1));
	set->idle_processes = 0;
}

static void look_for_debuggers(struct process_probes *set)
{
	uint64_t now = clock_now_ns();

	if (now < set->looks_for_debuggers_at)
		return;
	set->looks_for_debuggers_at = now + DEBUGGER_PAUSE_NS * table_count(&set->by_pid);
	table_for_each(struct probed_process, process, &set->by_pid) {
		if (process->tid && gives_way_to_debugger(process->pid, process->tid)) {
			close_now(set, process);
			set->dropped++;
		}
	}
}

void process_probes_sweep(struct process_probes *set)
{
	look_for_debuggers(set);
	table_for_each(struct probed_process, process, &set->by_pid) {
		if (process->pid && (!kill((pid_t)process->pid, 0) || errno != ESRCH)) {
			if (process->may_have_left)
				process_probes_detach(set, process);
			continue;
		}
		if (process->tid) {
			take_descriptors(set->probes, process->pid, &set->idle);
			set->idle_processes++;
		}
		table_remove(&set->by_pid, process);
	}
	if (set->idle.count &&
	    (host_has_uprobe_links(1) || set->idle_processes > MOST_IDLE_PROCESSES ||
	     clock_now_ns() - set->admitted_at > LULL_NS))
		close_idle(set);
}

/*
 * fork() copies the pages that have breakpoints. A perf event's handler removes those from a
 * process that it is not for, but a link's does not. Closing any link does, in every process that
 * no other is for: see register_for_each_vma(). So links are made for the guard, just to be closed.
 */
void process_probes_clean_strays(struct process_probes *set)
{
	const uint32_t guard = (uint32_t)set->guard->pid;
	uint64_t start = clock_now_ns();

	if (!set->has_strays || !guard || start < set->cleans_strays_at || !has_room(set))
		return;
	table_for_each(struct program, program, &set->probes->programs->all)
		if (program->is_per_process && program->is_attached)
			attach(set, &(struct probed_process){ guard, guard, true }, program);
	take_descriptors(set->probes, guard, &set->idle);
	close_idle(set);
	set->has_strays = false;
	set->cleans_strays_at = start + CLEANING_SHARE * (clock_now_ns() - start);
}

void process_probes_close(struct process_probes *set)
{
	take_descriptors(set->probes, 0, &set->idle);
	close_idle(set);
	closer_wait();
	table_clear(&set->by_pid, NULL);
}
