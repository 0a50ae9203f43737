/* Validates the target options, and writes them to the BPF filter's settings and maps. */
#include "lib/run/target.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/file.h"
#include "lib/base/notes.h"
#include "lib/host/privileges.h"
#include "lib/host/process_tree.h"
#include "lib/run/maps.h"

#define MAX_MARKING_PASSES 8

int target_check_ids(const struct target_options *options)
{
	vector_for_each(pid, &options->pids) {
		long process = file_read_status(*pid, "Tgid");

		if (process < 0)
			return error_usage("-p: no process %d", *pid);
		if (process != *pid)
			return error_usage("-p: %d is a thread of process %ld: use -t %d or -p %ld",
					   *pid, process, *pid, process);
	}
	vector_for_each(tid, &options->tids)
		if (file_read_status(*tid, "Tgid") < 0)
			return error_usage("-t: no thread %d", *tid);
	return 0;
}

static int check_cpus(const struct target_options *options)
{
	struct cpu_set online;
	int err = 0;

	if (!cpu_set_read(&online, "online"))
		return error_host("/sys is missing: mount -t sysfs sysfs /sys");
	cpu_set_for_each(cpu, &options->cpus) {
		if (!err && !cpu_set_has(&online, cpu)) {
			char *list = cpu_set_format(&online);

			err = error_usage("-C: CPU %u is not online; this host has %s", cpu, list);
			free(list);
		}
	}
	return err;
}

bool target_has_listed_ids(const struct target_options *options)
{
	return options->pids.count || options->tids.count;
}

bool target_selects_tasks(const struct target_options *options)
{
	return target_has_listed_ids(options) || options->cgroup || options->comm;
}

/* For cgroup v2, the BPF cgroup array takes a descriptor of the cgroup's directory. */
static int open_cgroup(struct target *target)
{
	if (target->cgroup.hierarchy)
		return 0;
	if (target->cgroup_fd >= 0)
		close(target->cgroup_fd);
	target->cgroup_fd = open(target->cgroup.directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	return target->cgroup_fd < 0
		       ? error_system(errno, "-c: cannot open %s", target->cgroup.directory)
		       : 0;
}

int target_open(struct target *target, const struct target_options *options, bool follows_command)
{
	int err;

	*target = (struct target){ .options = options, .cgroup_fd = -1 };
	if (follows_command && target_has_listed_ids(options))
		return error_usage("-p and -t do not go with a command: to limit the time, use -d");
	if (options->with_children && !follows_command && !options->pids.count)
		return error_usage("--children needs -p");
	err = target_check_ids(options) ?: check_cpus(options);
	if (err || !options->cgroup)
		return err;
	return cgroup_find(&target->cgroup, options->cgroup) ?: open_cgroup(target);
}

static struct bpf_map *find_map(const struct target *target, const char *name)
{
	return bpf_object__find_map_by_name(target->object, name);
}

static void set_loaded(const struct target *target, const char *program, bool loaded)
{
	bpf_program__set_autoload(bpf_object__find_program_by_name(target->object, program),
				  loaded);
}

void target_configure(const struct target *target, bool follows_command)
{
	const struct target_options *options = target->options;
	struct target_settings *settings = target->settings;

	settings->pid_namespace = host_pid_namespace();
	settings->follow_children = follows_command || target->options->with_children;
	settings->by_id = settings->follow_children || target_has_listed_ids(options);
	settings->by_cgroup = target->cgroup.directory != NULL;
	settings->cgroup_hierarchy = target->cgroup.hierarchy;
	settings->by_cpu = cpu_set_count(&options->cpus) > 0;
	memcpy(settings->cpus, options->cpus.bits, sizeof(settings->cpus));
	settings->by_comm = options->comm != NULL;
	/* Truncate the name as the kernel truncates comm. */
	if (options->comm)
		memcpy(settings->comm, options->comm, strnlen(options->comm, COMM_SIZE - 1));

	if (settings->by_id)
		bpf_map__set_max_entries(find_map(target, "target_ids"),
					 TARGET_MAX_ID / TARGET_IDS_PER_WORD);
	set_loaded(target, "target_fork", settings->by_id);
	set_loaded(target, "target_exec", follows_command);
}

/* Returns whether any mark is new. BPF changes other ids of the same word meanwhile. */
static bool mark_ids(__u64 *words, const id_list *ids, __u64 mark)
{
	bool is_new = false;

	vector_for_each(id, ids) {
		__u64 bit = mark << TARGET_MARK_SHIFT(*id);

		is_new |= !(__atomic_fetch_or(&words[*id / TARGET_IDS_PER_WORD], bit,
					      __ATOMIC_SEQ_CST) &
			    bit);
	}
	return is_new;
}

static int set_cgroup(const struct target *target)
{
	const __u32 first = 0;

	target->state->cgroup_id = target->cgroup.id;
	if (target->cgroup_fd >= 0 &&
	    bpf_map_update_elem(bpf_map__fd(find_map(target, "target_cgroup")), &first,
				&target->cgroup_fd, BPF_ANY))
		return error_system(errno, "cannot watch cgroup %s", target->options->cgroup);
	return 0;
}

/*
 * A descendant may fork between being listed and being marked, so this repeats until a pass finds
 * nothing new. From then on, BPF marks each child.
 */
int target_fill_maps(const struct target *target)
{
	const struct target_options *options = target->options;
	const struct bpf_map *map = find_map(target, "target_ids");
	__u64 *words = map_mmap(map);
	bool has_marked = options->with_children;

	if (!words)
		return -ENOMEM;
	mark_ids(words, &options->pids, TARGET_MARK_PROCESS);
	mark_ids(words, &options->tids, TARGET_MARK_THREAD);
	for (int pass = 0; has_marked && pass < MAX_MARKING_PASSES; pass++) {
		id_list pids = { 0 };

		vector_for_each(pid, &options->pids)
			*vector_push(&pids) = *pid;
		process_tree_add_descendants(&pids);
		has_marked = mark_ids(words, &pids, TARGET_MARK_PROCESS);
		vector_free(&pids);
	}
	map_munmap(map, words);
	return set_cgroup(target);
}

void target_follow_cgroup(struct target *target)
{
	uint64_t old_id = target->cgroup.id;
	struct stat status;

	if (!target->cgroup.directory)
		return;
	if (stat(target->cgroup.directory, &status)) {
		note_add("cgroup_removed", "the cgroup %s was removed during the run",
			 target->options->cgroup);
		return;
	}
	if (status.st_ino == old_id)
		return;
	target->cgroup.id = status.st_ino;
	/* If the new cgroup is already gone too, the next call tries again. */
	if (open_cgroup(target) || set_cgroup(target))
		target->cgroup.id = old_id;
	target->cgroup_replacements++;
	note_add(
		"cgroup_replaced",
		"the cgroup %s was recreated, and the new one is being watched: up to 0.1 s of its "
		"first activity may be missing",
		target->options->cgroup);
}

static void add_process_of(id_list *pids, int id)
{
	int pid = (int)file_read_status(id, "Tgid");

	if (pid > 0 && !id_list_has(pids, pid))
		*vector_push(pids) = pid;
}

id_list target_processes(const struct target_options *options)
{
	id_list pids = { 0 };

	vector_for_each(pid, &options->pids)
		add_process_of(&pids, *pid);
	if (options->with_children)
		process_tree_add_descendants(&pids);
	vector_for_each(tid, &options->tids)
		add_process_of(&pids, *tid);
	return pids;
}

/* A zombie keeps its /proc entry. So does an exited main thread whose other threads still run. */
static bool has_exited(int id, bool whole_process)
{
	char *status = file_read("/proc/%d/status", id);
	bool exited = status ? strstr(status, "\nState:\tZ") &&
				       (!whole_process || strstr(status, "\nThreads:\t1\n"))
			     : errno == ENOENT || errno == ESRCH;

	free(status);
	return exited;
}

bool target_has_exited(const struct target_options *options)
{
	vector_for_each(pid, &options->pids)
		if (!has_exited(*pid, true))
			return false;
	vector_for_each(tid, &options->tids)
		if (!has_exited(*tid, false))
			return false;
	return target_has_listed_ids(options);
}
