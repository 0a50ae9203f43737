#include "run/threads.h"

#include "base/file.h"
#include "base/table.h"
#include "run/watch.h"

struct walk {
	thread_visitor *visit;
	void *context;
	/* The ids of the threads in the watched cgroup. */
	struct table members;
	uint32_t pid;
};

static void add_members(void *context, const char *folder, uint64_t id)
{
	char *text =
		file_read("%s/%s", folder, watched_cgroup.hierarchy ? "tasks" : "cgroup.threads");
	char *rest = text;
	const char *line;

	(void)id;
	while ((line = strsep(&rest, "\n")))
		table_get(&((struct walk *)context)->members,
			  &(uint32_t){ (uint32_t)strtoul(line, NULL, 10) }, sizeof(uint32_t), 0,
			  NULL);
	free(text);
}

static bool is_listed(const id_list *ids, uint32_t id)
{
	vector_for_each(listed, ids)
		if ((uint32_t)*listed == id)
			return true;
	return false;
}

static bool has_watched_name(uint32_t id)
{
	char *name = file_read("/proc/%u/comm", id);
	bool is_same = name && !strncmp(name, run_settings.comm, COMM_SIZE - 1);

	free(name);
	return is_same;
}

static void take_thread(void *context, uint32_t tid)
{
	const struct walk *walk = context;

	if (run_settings.tids.count && !is_listed(&run_settings.tids, tid) &&
	    !is_listed(&run_settings.pids, walk->pid))
		return;
	if (watched_cgroup.folder && !table_find(&walk->members, &tid, sizeof(tid)))
		return;
	if (!run_settings.comm || has_watched_name(tid) || has_watched_name(walk->pid))
		walk->visit(walk->context, walk->pid, tid);
}

static void take_process(void *context, uint32_t pid)
{
	char folder[32];

	((struct walk *)context)->pid = pid;
	snprintf(folder, sizeof(folder), "/proc/%u/task", pid);
	for_each_number_in(folder, UINT64_MAX, take_thread, context);
}

void for_each_watched_thread(thread_visitor *visit, void *context)
{
	struct walk walk = { visit, context };
	id_list pids = watch_processes();

	if (watched_cgroup.folder)
		cgroup_walk(watched_cgroup.folder, add_members, &walk);
	vector_for_each(pid, &pids)
		take_process(&walk, (uint32_t)*pid);
	if (!run_settings.pids.count && !run_settings.tids.count)
		for_each_number_in("/proc", UINT64_MAX, take_process, &walk);
	table_clear(&walk.members, NULL);
	vector_free(&pids);
}
