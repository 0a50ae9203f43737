/* Finds the group of each stall, and reports the groups by their total time. */
#include "epollcount/stalls/groups.h"

#include "epollcount/options.h"
#include "epollcount/stalls/explain.h"

#define MAX_GROUPS 1000
#define MAX_GROUPS_PER_LOOP 64
#define GROUPS_IN_TEXT 10

struct stall_group {
	uint64_t loop_serial, epfd;
	uint32_t pid;
	char comm[COMM_SIZE];
	bool has_time, is_harmless, is_own_doing, serves_one_client;
	enum time_part cause;
	uint64_t count, total_ns, max_ns;
	struct stall_profile profile;
};

static bool has_much_of(const struct call_tree *tree, const struct call_tree *other)
{
	struct call_path path = call_tree_dominant_path(other);
	bool has_much = call_tree_weight_of(tree, &path) >= tree->weight / 5;

	call_path_free(&path);
	return has_much;
}

/* Whether the thread's own work would have made a stall, whatever else was imposed on it. */
static bool is_own_doing(const struct stall_profile *profile)
{
	return !is_imposed(time_split_cause(&profile->time)) ||
	       stall_profile_own_ns(profile) > epollcount_options->stall_ns;
}

/*
 * Samples of the same work differ in their innermost frames, so stacks need only be alike. Where a
 * thread was when it lost its CPU is chance.
 */
static bool belongs_to(const struct stall *stall, const struct stall_group *group)
{
	enum time_part cause = time_split_cause(&stall->profile.time);
	enum time_part part = stall_profile_own_part(&stall->profile);
	const struct call_tree *own = &stall->profile.stacks[part],
			       *known = &group->profile.stacks[part];

	return stall->has_time == group->has_time && cause == group->cause &&
	       is_own_doing(&stall->profile) == group->is_own_doing &&
	       (!group->is_own_doing || (has_much_of(own, known) && has_much_of(known, own)));
}

static struct stall_group *group_of(struct stall_groups *groups, const struct stall *stall)
{
	struct stall_group *group;
	size_t of_loop = 0;

	vector_for_each(known, &groups->all) {
		if ((*known)->loop_serial != stall->loop->serial)
			continue;
		if (belongs_to(stall, *known))
			return *known;
		of_loop++;
	}
	if (groups->all.count == MAX_GROUPS || of_loop == MAX_GROUPS_PER_LOOP)
		return NULL;
	group = xcalloc(1, sizeof(*group));
	*group = (struct stall_group){ stall->loop->serial,
				       stall->loop->key.detail,
				       row_pid(stall->loop),
				       .has_time = stall->has_time,
				       .is_own_doing = is_own_doing(&stall->profile),
				       .cause = time_split_cause(&stall->profile.time) };
	memcpy(group->comm, (const char *)stall->loop->process->row->comm, COMM_SIZE);
	*vector_push(&groups->all) = group;
	return group;
}

void stall_groups_add(struct stall_groups *groups, const struct stall *stall, bool is_new)
{
	struct stall_group *group = group_of(groups, stall);

	if (!group) {
		groups->dropped++;
		return;
	}
	group->count += is_new || !group->count;
	group->total_ns += stall->new_ns;
	group->max_ns = stall->ns > group->max_ns ? stall->ns : group->max_ns;
	group->is_harmless |= stall->is_harmless;
	group->serves_one_client |= stall->serves_one_client;
	stall_profile_merge(&group->profile, &stall->profile, stall->new_parts);
}

static void add_columns(struct report *row, const struct stall_group *group)
{
	report_id(row, "pid", "PID", group->pid);
	report_comm(row, "comm", "COMM", group->comm);
	report_count(row, "epfd", "EPFD", group->epfd);
	report_count(row, "count", "STALLS", group->count);
	report_duration(row, "total_ns", "TOTAL", group->total_ns);
	report_duration(row, "max_ns", "MAX", group->max_ns);
}

static void add_text_row(struct report *row, const struct stall_group *group)
{
	char *where = explain_briefly(&group->profile);

	add_columns(row, group);
	report_text(row, NULL, "CAUSE", group->has_time ? time_part_names[group->cause] : NULL);
	report_text(row, NULL, "REASON", explain_reason(&group->profile));
	report_text(row, NULL, "WHERE", where);
	free(where);
}

static int longest_first(const void *left, const void *right)
{
	return COMPARE((*(struct stall_group *const *)right)->total_ns,
		       (*(struct stall_group *const *)left)->total_ns);
}

void stall_groups_report(struct stall_groups *groups, struct report *report, bool is_shown)
{
	struct report *list = report_add(report, REPORT_LIST, "stalls", NULL), *table;
	size_t count = groups->all.count;
	bool has_one_client = false;

	vector_sort(&groups->all, longest_first);
	vector_for_each(group, &groups->all) {
		struct report *row = report_row(list);

		add_columns(row, *group);
		explain_cause(row, (*group)->has_time ? &(*group)->profile : NULL);
		explain_stacks(row, &(*group)->profile, false);
		report_number(row, REPORT_BOOL, "one_client", NULL, (*group)->serves_one_client);
		has_one_client |= (*group)->serves_one_client && (*group)->is_harmless;
	}
	if (!is_shown || !count ||
	    (count == 1 && groups->all.items[0]->count == 1 && !groups->all.items[0]->is_harmless))
		return;
	table = report_add(report, REPORT_TABLE, NULL, "Stalls, by total time");
	for (size_t i = 0; i < count && i < GROUPS_IN_TEXT; i++)
		add_text_row(report_row(table), groups->all.items[i]);
	if (count > GROUPS_IN_TEXT)
		report_note(report, NULL, "-j lists %zu more groups.", count - GROUPS_IN_TEXT);
	if (has_one_client)
		report_note(report, NULL,
			    "The stalls of a process that serves one client or job make no "
			    "finding: they hold up no other.");
}

void stall_groups_clear(struct stall_groups *groups)
{
	vector_for_each(group, &groups->all) {
		stall_profile_free(&(*group)->profile);
		free(*group);
	}
	vector_free(&groups->all);
	groups->dropped = 0;
}
