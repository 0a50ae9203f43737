/* Finds the watched threads by walking /proc and the watched cgroup's member lists. */
#include "lib/run/watched_threads.h"

#include "lib/base/file.h"
#include "lib/base/table.h"

struct walk {
	const struct target *target;
	thread_visitor *visit;
	void *context;
	/* The ids of the threads in the watched cgroup. */
	struct table members;
	/* Those of which every thread is watched. */
	id_list whole_processes;
	uint32_t pid;
};

static void add_members(void *context, const char *directory, uint64_t id)
{
	struct walk *walk = context;
	char *text = file_read("%s/%s", directory,
			       walk->target->cgroup.hierarchy ? "tasks" : "cgroup.threads");
	char *rest = text;
	const char *line;

	(void)id;
	while ((line = strsep(&rest, "\n")))
		table_get(&walk->members, &(uint32_t){ (uint32_t)strtoul(line, NULL, 10) },
			  sizeof(uint32_t), 0, NULL);
	free(text);
}

static bool has_name(uint32_t id, const char *comm)
{
	char *name = file_read("/proc/%u/comm", id);
	bool is_same = name && !strncmp(name, comm, COMM_SIZE - 1);

	free(name);
	return is_same;
}

static void take_thread(void *context, uint32_t tid)
{
	const struct walk *walk = context;
	const struct target_options *options = walk->target->options;

	if (options->tids.count && !id_list_has(&options->tids, (int)tid) &&
	    !id_list_has(&walk->whole_processes, (int)walk->pid))
		return;
	if (walk->target->cgroup.directory && !table_find(&walk->members, &tid, sizeof(tid)))
		return;
	if (!options->comm || has_name(tid, options->comm) || has_name(walk->pid, options->comm))
		walk->visit(walk->context, walk->pid, tid);
}

static void take_process(void *context, uint32_t pid)
{
	char directory[32];

	((struct walk *)context)->pid = pid;
	snprintf(directory, sizeof(directory), "/proc/%u/task", pid);
	for_each_number_in(directory, UINT64_MAX, take_thread, context);
}

void for_each_watched_thread(const struct target *target, thread_visitor *visit, void *context)
{
	struct walk walk = { target, visit, context };
	id_list pids = target_processes(target->options);

	walk.whole_processes = target_processes(&(struct target_options){
		target->options->pids, .with_children = target->options->with_children });
	if (target->cgroup.directory)
		cgroup_walk(target->cgroup.directory, add_members, &walk);
	vector_for_each(pid, &pids)
		take_process(&walk, (uint32_t)*pid);
	if (!target->options->pids.count && !target->options->tids.count)
		for_each_number_in("/proc", UINT64_MAX, take_process, &walk);
	table_clear(&walk.members, NULL);
	vector_free(&walk.whole_processes);
	vector_free(&pids);
}

static void note_found(void *is_found, uint32_t pid, uint32_t tid)
{
	(void)pid;
	(void)tid;
	*(bool *)is_found = true;
}

bool process_is_watched(const struct target *target, uint32_t pid)
{
	struct target_options options = { { (int[]){ (int)pid }, 1 },
					  .comm = target->options->comm };
	struct target narrowed = *target;
	bool is_found = false;

	narrowed.options = &options;
	for_each_watched_thread(&narrowed, note_found, &is_found);
	return is_found;
}
