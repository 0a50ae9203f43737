#include "run/watch.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/notes.h"
#include "run/host.h"

struct cgroup watched_cgroup;
static int cgroup_fd = -1;
/* Since the last report. */
static uint64_t cgroup_replacements;

int watch_validate_ids(void)
{
	vector_for_each(pid, &run_settings.pids) {
		long process = file_read_status(*pid, "Tgid");

		if (process < 0)
			return error_usage("-p: no process %d", *pid);
		if (process != *pid)
			return error_usage("-p: %d is a thread of process %ld: use -t %d or -p %ld",
					   *pid, process, *pid, process);
	}
	vector_for_each(tid, &run_settings.tids)
		if (file_read_status(*tid, "Tgid") < 0)
			return error_usage("-t: no thread %d", *tid);
	return 0;
}

static int validate_cpus(void)
{
	struct cpu_set online;
	int err = 0;

	if (!cpu_set_read(&online, "online"))
		return error_host("/sys is missing: mount -t sysfs sysfs /sys");
	cpu_set_for_each(cpu, &run_settings.cpus) {
		if (!err && !cpu_set_has(&online, cpu)) {
			char *list = cpu_set_format(&online);

			err = error_usage("-C: CPU %u is not online; this host has %s", cpu, list);
			free(list);
		}
	}
	return err;
}

static bool has_listed_ids(void)
{
	return run_settings.pids.count || run_settings.tids.count;
}

/* BPF knows a cgroup v2 by a descriptor. */
static int open_cgroup(void)
{
	if (watched_cgroup.hierarchy)
		return 0;
	if (cgroup_fd >= 0)
		close(cgroup_fd);
	cgroup_fd = open(watched_cgroup.folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	return cgroup_fd < 0 ? error_system(errno, "-c: cannot open %s", watched_cgroup.folder) : 0;
}

int watch_validate(const struct run *run)
{
	int err;

	if (run->arguments.command && has_listed_ids())
		return error_usage("-p and -t do not go with a command: to bound the run, use -d");
	err = watch_validate_ids();
	if (!err)
		err = validate_cpus();
	if (err || !run_settings.cgroup)
		return err;
	return cgroup_find(&watched_cgroup, run_settings.cgroup) ?: open_cgroup();
}

static struct bpf_map *find_map(const struct run *run, const char *name)
{
	return bpf_object__find_map_by_name(*run->skeleton->obj, name);
}

static void set_loaded(const struct run *run, const char *program, bool loaded)
{
	bpf_program__set_autoload(bpf_object__find_program_by_name(*run->skeleton->obj, program),
				  loaded);
}

void watch_configure(struct run *run)
{
	struct target_settings *settings = run->target_settings;

	settings->pid_namespace = host_pid_namespace();
	settings->follow_children = run->arguments.command && run->tool->follows_command;
	settings->by_id = settings->follow_children || has_listed_ids();
	settings->by_cgroup = watched_cgroup.folder != NULL;
	settings->cgroup_hierarchy = watched_cgroup.hierarchy;
	settings->by_cpu = cpu_set_count(&run_settings.cpus) > 0;
	memcpy(settings->cpus, run_settings.cpus.bits, sizeof(settings->cpus));
	settings->by_comm = run_settings.comm != NULL;
	/* The kernel cuts names the same way. */
	if (run_settings.comm)
		memcpy(settings->comm, run_settings.comm,
		       strnlen(run_settings.comm, COMM_SIZE - 1));

	if (settings->by_id)
		bpf_map__set_max_entries(find_map(run, "target_ids"),
					 TARGET_MAX_ID / TARGET_IDS_PER_WORD);
	set_loaded(run, "target_fork", settings->by_id);
	set_loaded(run, "target_exec", settings->follow_children);
}

static int mark_ids(const struct run *run, const id_list *ids, __u64 mark)
{
	int map = bpf_map__fd(find_map(run, "target_ids"));

	vector_for_each(id, ids) {
		__u32 index = (__u32)*id / TARGET_IDS_PER_WORD;
		__u64 word = 0;

		if (bpf_map_lookup_elem(map, &index, &word))
			return error_system(errno, "cannot read the watched ids");
		word |= mark << TARGET_MARK_SHIFT(*id);
		if (bpf_map_update_elem(map, &index, &word, BPF_ANY))
			return error_system(errno, "cannot watch id %d", *id);
	}
	return 0;
}

static int aim_at_cgroup(const struct run *run)
{
	const __u32 first = 0;

	run->target_state->cgroup_id = watched_cgroup.id;
	if (cgroup_fd >= 0 && bpf_map_update_elem(bpf_map__fd(find_map(run, "target_cgroup")),
						  &first, &cgroup_fd, BPF_ANY))
		return error_system(errno, "cannot watch cgroup %s", run_settings.cgroup);
	return 0;
}

int watch_fill_maps(const struct run *run)
{
	return aim_at_cgroup(run)
		       ?: mark_ids(run, &run_settings.pids, TARGET_MARK_PROCESS)
		       ?: mark_ids(run, &run_settings.tids, TARGET_MARK_THREAD);
}

void watch_follow_cgroup(const struct run *run)
{
	uint64_t old_id = watched_cgroup.id;
	struct stat status;

	if (!watched_cgroup.folder)
		return;
	if (stat(watched_cgroup.folder, &status)) {
		note_add("cgroup_removed", "the cgroup %s was removed during the run",
			 run_settings.cgroup);
		return;
	}
	if (status.st_ino == old_id)
		return;
	watched_cgroup.id = status.st_ino;
	/* If it has gone again already, the next call starts over. */
	if (open_cgroup() || aim_at_cgroup(run))
		watched_cgroup.id = old_id;
	cgroup_replacements++;
	note_add("cgroup_replaced",
		 "the cgroup %s was made anew, and the new one is watched: what its tasks did in "
		 "its first 0.1 s may be missing",
		 run_settings.cgroup);
}

void watch_report_losses(struct report *lost)
{
	if (watched_cgroup.folder)
		report_count(lost, "cgroup_replaced", NULL, cgroup_replacements);
	cgroup_replacements = 0;
}

static void add_process_of(id_list *pids, int id)
{
	int pid = (int)file_read_status(id, "Tgid");

	vector_for_each(known, pids)
		if (*known == pid)
			return;
	if (pid > 0)
		*vector_push(pids) = pid;
}

id_list watch_processes(void)
{
	id_list pids = { 0 };

	vector_for_each(pid, &run_settings.pids)
		add_process_of(&pids, *pid);
	vector_for_each(tid, &run_settings.tids)
		add_process_of(&pids, *tid);
	return pids;
}

/* A zombie keeps its /proc entry, and so does a main thread that others have outlived. */
static bool has_exited(int id, bool whole_process)
{
	char *status = file_read("/proc/%d/status", id);
	bool exited = status ? strstr(status, "\nState:\tZ") &&
				       (!whole_process || strstr(status, "\nThreads:\t1\n"))
			     : errno == ENOENT || errno == ESRCH;

	free(status);
	return exited;
}

bool watch_all_exited(void)
{
	vector_for_each(pid, &run_settings.pids)
		if (!has_exited(*pid, true))
			return false;
	vector_for_each(tid, &run_settings.tids)
		if (!has_exited(*tid, false))
			return false;
	return has_listed_ids();
}
