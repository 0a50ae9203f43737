/* Sums row deltas by process and by --by group, and turns them into the report's tables. */
#include "epollcount/counters/summary.h"

#include "epollcount/metrics.h"
#include "epollcount/options.h"

#define MAX_CGROUP_PATHS 65536

struct entry {
	struct row_key key;
	uint32_t pid;
	char comm[COMM_SIZE];
	char *cgroup;
	struct totals totals;
	/* Of its busiest loop; for a thread, its own. */
	struct time_shares shares;
	bool has_shares;
};

struct loop_times {
	struct time_shares shares;
	/* The keys of its process's entry and of its group's. */
	uint64_t process, group;
};

struct cgroup_listing {
	struct table *paths;
	size_t prefix;
};

static void note_cgroup(void *context, const char *directory, uint64_t id)
{
	const struct cgroup_listing *listing = context;
	char **path = table_get(listing->paths, &id, sizeof(id), sizeof(*path), NULL);

	if (!*path)
		*path = xstrdup(directory[listing->prefix] ? directory + listing->prefix : "/");
}

static void free_path(void *path)
{
	free(*(char **)path);
}

/* Returns a copy of the path, or NULL if the cgroup is gone or outside our cgroup namespace. */
static char *cgroup_path(struct summary *summary, uint64_t id)
{
	const char *mount = summary->hierarchy.mount;
	char **path = table_find(&summary->cgroup_paths, &id, sizeof(id));

	if (!path && table_count(&summary->cgroup_paths) > MAX_CGROUP_PATHS)
		table_clear(&summary->cgroup_paths, free_path);

	if (!path && mount)
		cgroup_walk(mount, note_cgroup,
			    &(struct cgroup_listing){ &summary->cgroup_paths, strlen(mount) });
	path = table_get(&summary->cgroup_paths, &id, sizeof(id), sizeof(*path), NULL);
	return *path ? xstrdup(*path) : NULL;
}

static uint64_t identity_of(const struct row_tracker *tracker)
{
	return tracker->key.kind == ROW_CGROUP ? tracker->key.detail : tracker->serial;
}

static void take_name(struct entry *entry, const struct row_tracker *tracker)
{
	const struct row_tracker *named =
		tracker->key.kind == ROW_THREAD ? tracker : tracker->process;

	memcpy(entry->comm, (const char *)named->row->comm, COMM_SIZE);
}

static bool add_to(struct summary *summary, struct table *entries,
		   const struct row_tracker *tracker, const struct totals *delta)
{
	uint64_t identity = identity_of(tracker);
	struct entry *entry = table_find(entries, &identity, sizeof(identity));

	if (!entry && table_count(entries) == SUMMARY_MAX_ROWS)
		return false;
	if (!entry) {
		entry = table_get(entries, &identity, sizeof(identity), sizeof(*entry), NULL);
		entry->key = tracker->key;
		entry->pid = row_pid(tracker);
		if (tracker->key.kind == ROW_CGROUP)
			entry->cgroup = cgroup_path(summary, tracker->key.detail);
	}
	take_name(entry, tracker);
	totals_add(&entry->totals, delta);
	return true;
}

static bool is_group(const struct row_tracker *tracker)
{
	return tracker->key.kind > ROW_LOOP ||
	       (tracker->key.kind == ROW_LOOP && is_grouped_by("epoll"));
}

void summary_init(struct summary *summary, const struct cgroup *watched)
{
	struct cgroup root = { 0 };

	if (watched->mount)
		summary->hierarchy = *watched;
	else if (is_grouped_by("cgroup") && !cgroup_find(&root, "/") && !root.hierarchy)
		summary->hierarchy = root;
}

static void add_loop_times(struct summary *summary, const struct row_tracker *loop,
			   const struct totals *delta)
{
	struct loop_times *times =
		table_count(&summary->loops) < SUMMARY_MAX_ROWS
			? table_get(&summary->loops, &loop->serial, sizeof(loop->serial),
				    sizeof(*times), NULL)
			: table_find(&summary->loops, &loop->serial, sizeof(loop->serial));

	if (!times)
		return;
	times->shares.waiting_ns += delta->waiting_ns;
	times->shares.busy_ns += delta->busy_ns;
	times->process = loop->process->serial;
	times->group = is_grouped_by("cgroup") ? loop->cgroup_id : loop->serial;
}

static void keep_if_busier(struct entry *entry, struct time_shares shares)
{
	if (entry && (!entry->has_shares ||
		      (COMPARE(shares.busy_ns, entry->shares.busy_ns)
			       ?: COMPARE(shares.waiting_ns, entry->shares.waiting_ns)) > 0)) {
		entry->shares = shares;
		entry->has_shares = true;
	}
}

static void find_shares(struct summary *summary, uint64_t interval_ns)
{
	table_for_each(struct loop_times, loop, &summary->loops) {
		loop->shares.interval_ns = interval_ns;
		keep_if_busier(table_find(&summary->processes, &loop->process, sizeof(uint64_t)),
			       loop->shares);
		keep_if_busier(table_find(&summary->groups, &loop->group, sizeof(uint64_t)),
			       loop->shares);
	}
	table_clear(&summary->loops, NULL);
	table_for_each(struct entry, entry, &summary->groups)
		if (entry->key.kind == ROW_THREAD)
			entry->shares = (struct time_shares){ entry->totals.waiting_ns,
							      entry->totals.busy_ns, interval_ns };
}

void summary_add(struct summary *summary, const struct row_tracker *tracker,
		 const struct totals *delta)
{
	if (tracker->key.kind == ROW_LOOP)
		add_loop_times(summary, tracker, delta);
	if (tracker->key.kind <= ROW_LOOP) {
		summary->calls += totals_calls(delta);
		if (!add_to(summary, &summary->processes, tracker->process, delta))
			summary->calls_without_row += totals_calls(delta);
	}
	if (is_group(tracker) && !add_to(summary, &summary->groups, tracker, delta))
		summary->calls_without_group += totals_calls(delta);
}

void summary_rename(struct summary *summary, const struct row_tracker *tracker)
{
	uint64_t identity = identity_of(tracker);
	struct entry *entry = table_find(tracker->key.kind == ROW_PROCESS ? &summary->processes
									  : &summary->groups,
					 &identity, sizeof(identity));

	if (entry && (tracker->key.kind == ROW_PROCESS || is_group(tracker)))
		take_name(entry, tracker);
}

static void add_row(struct report *row, const struct entry *entry, bool shows_histograms)
{
	if (entry->key.kind == ROW_CGROUP) {
		report_text(row, "cgroup", "CGROUP", entry->cgroup);
		report_number(row, REPORT_UNSIGNED, "cgroup_id", NULL, entry->key.detail);
	} else {
		report_id(row, "pid", "PID", entry->pid);
		if (entry->key.kind == ROW_THREAD)
			report_id(row, "tid", "TID", row_id(&entry->key));
		if (entry->key.kind == ROW_LOOP)
			report_count(row, "epfd", "EPFD", entry->key.detail);
		report_comm(row, "comm", "COMM", entry->comm);
	}
	totals_report(row, &entry->totals, entry->shares, !epollcount_options->count_only,
		      shows_histograms);
}

static int busiest_first(const void *left, const void *right)
{
	const struct entry *a = *(const struct entry *const *)left;
	const struct entry *b = *(const struct entry *const *)right;

	return COMPARE(totals_calls(&b->totals), totals_calls(&a->totals))
		       ?: COMPARE(a->pid, b->pid) ?: COMPARE(a->key.detail, b->key.detail);
}

static void release_entry(void *value)
{
	struct entry *entry = value;

	totals_clear(&entry->totals);
	free(entry->cgroup);
}

static void add_table(struct report *report, const char *key, struct table *entries, bool is_shown,
		      struct metrics *metrics)
{
	struct report *rows = report_add(report, REPORT_TABLE, key, is_shown ? "" : NULL);
	VECTOR(const struct entry *) sorted = { 0 };

	table_for_each(struct entry, entry, entries)
		*vector_push(&sorted) = entry;
	vector_sort(&sorted, busiest_first);
	/* The order matters to the metrics too: only the first names get a label of their own. */
	vector_for_each(entry, &sorted) {
		add_row(report_row(rows), *entry, epollcount_options->histograms);
		if (metrics)
			metrics_add_process(metrics, (*entry)->comm, &(*entry)->totals);
	}
	vector_free(&sorted);
	table_clear(entries, release_entry);
}

void summary_report(struct summary *summary, struct report *report, struct metrics *metrics,
		    uint64_t interval_ns)
{
	const char *groups = is_grouped_by("thread")   ? "threads"
			     : is_grouped_by("epoll")  ? "epolls"
			     : is_grouped_by("cgroup") ? "cgroups"
						       : NULL;

	find_shares(summary, interval_ns);
	report_count(report, "calls", "calls", summary->calls);
	add_table(report, "processes", &summary->processes, !groups, metrics);
	if (groups)
		add_table(report, groups, &summary->groups, true, NULL);
	summary->calls = summary->calls_without_row = summary->calls_without_group = 0;
}
