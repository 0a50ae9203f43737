/* Call trees, wait reasons, wakers and advice, on made-up stacks. */
#include "epollcount/stalls/explain.h"
#include "unit.h"

/* From "outer inner". Names that start with a slash are the program's. */
static struct call_path path_of(const char *names)
{
	char *copy = xstrdup(names), *rest = copy, *name;
	struct call_path path = { 0 };

	while (*names && (name = strsep(&rest, " ")))
		call_path_push(&path, name + (*name == '/'), *name != '/');
	free(copy);
	return path;
}

static void add_path(struct call_tree *tree, const char *names, uint64_t weight)
{
	struct call_path path = path_of(names);

	call_tree_add(tree, &path, weight);
	call_path_free(&path);
}

static const char *dominant_leaf(const struct call_tree *tree)
{
	struct call_path path = call_tree_dominant_path(tree);

	return path.frames.count ? path.frames.items[path.frames.count - 1].name : "";
}

Test(stalls, the_dominant_path_ends_where_the_time_spreads)
{
	struct call_tree tree = { 0 };

	add_path(&tree, "/main /keys /match", 30);
	add_path(&tree, "/main /keys /next", 30);
	add_path(&tree, "/main /keys /reply", 30);
	add_path(&tree, "/main /cron", 10);
	cr_assert_str_eq(dominant_leaf(&tree), "keys");
	add_path(&tree, "/main /keys /next", 100);
	cr_assert_str_eq(dominant_leaf(&tree), "next");
}

static void add_weight(void *sum, const struct call_path *path, uint64_t weight)
{
	(void)path;
	*(uint64_t *)sum += weight;
}

Test(stalls, a_full_tree_loses_no_weight)
{
	for (int round = 0; round < 50; round++) {
		struct call_tree tree = { .max_nodes = 2 + random_below(100) };
		uint64_t added = 0, visited = 0;

		for (int i = 0; i < 200; i++) {
			uint64_t weight = random_magnitude(40);
			struct call_path path = { 0 };

			for (uint64_t depth = random_below(6); depth > 0; depth--)
				call_path_push(&path, (char[]){ (char)('a' + random_below(3)), 0 },
					       false);
			call_tree_add(&tree, &path, weight);
			added += weight;
			call_path_free(&path);
		}
		call_tree_for_each(&tree, add_weight, &visited);
		cr_assert(visited == added && tree.weight == added);
		call_tree_free(&tree);
	}
}

static enum wait_reason reason_of(const char *sleeper, const char *waker, bool waits_for_io)
{
	struct call_path kernel = path_of(sleeper), waking = path_of(waker);

	return wait_reason_of(&(struct sleep_evidence){ &kernel, &waking, waits_for_io });
}

Test(stalls, the_innermost_reason_wins)
{
	cr_assert_eq(reason_of("vfs_read filemap_read", "", true), WAIT_DISK);
	cr_assert_eq(
		reason_of("__x64_sys_fdatasync ext4_sync_file jbd2_log_wait_commit", "", false),
		WAIT_DISK);
	cr_assert_eq(reason_of("sock_read_iter handle_mm_fault filemap_fault", "", true),
		     WAIT_PAGE_FAULT);
	cr_assert_eq(
		reason_of("handle_mm_fault try_to_free_mem_cgroup_pages shrink_node", "", true),
		WAIT_RECLAIM);
	cr_assert_eq(reason_of("do_sys_poll", "tcp_data_queue sock_def_readable", false),
		     WAIT_SOCKET);
	cr_assert_eq(reason_of("vfs_read n_tty_read", "", false), WAIT_UNKNOWN);
	cr_assert_eq(reason_of("", "", false), WAIT_UNKNOWN);
}

Test(stalls, a_task_that_an_interrupt_finds_is_not_the_waker)
{
	const struct task_name current = { 7, 7, "bystander" };
	struct call_path interrupted =
		path_of("asm_common_interrupt handle_softirqs net_rx_action");
	struct call_path sending = path_of(
		"tcp_sendmsg __dev_queue_xmit handle_softirqs net_rx_action process_backlog");

	cr_assert(!waker_of(&current, &interrupted).task.tid);
	cr_assert_str_eq(waker_of(&current, &interrupted).interrupt, "network");
	cr_assert(waker_of(&current, &sending).task.tid == 7 &&
		  !waker_of(&current, &sending).interrupt);
}

Test(stalls, advice_follows_the_cause)
{
	struct stall_profile profile = { .time.ns = { [PART_ON_CPU] = 60, [PART_RUN_QUEUE] = 55 } };

	expect_contains(explain_advice(&profile, 1, 100), "a CPU of its own");
	expect_contains(explain_advice(&profile, 1, 50), "split that work up");
	profile.time.ns[PART_SLEEPING] = 500;
	cr_assert_null(explain_advice(&profile, 1, 100));
	profile.activity_ns[ACTIVITY_GARBAGE_COLLECTION] = 500;
	expect_contains(explain_advice(&profile, 1, 100), "collector");
	profile.time.ns[PART_THROTTLED] = 900;
	expect_contains(explain_advice(&profile, 1, 1000), "quota");
	expect_contains(explain_advice(&profile, 1, 100), "collector");
}

Test(stalls, a_quota_is_blamed_only_if_the_work_alone_is_no_stall)
{
	struct stall_profile profile = { .time.ns = {
						 [PART_ON_CPU] = 101, [PART_THROTTLED] = 300 } };

	expect_contains(explain_advice(&profile, 1, 100), "split that work up");
	expect_contains(explain_advice(&profile, 1, 101), "quota");
	expect_contains(explain_advice(&profile, 2, 100), "quota");
}

static enum activity activity_in(const char *names, enum wait_reason reason)
{
	struct call_path path = path_of(names);
	enum activity activity = activity_of(&path, &(struct waker){ 0 }, reason);

	call_path_free(&path);
	return activity;
}

Test(stalls, sqlite_waits_for_a_lock_only_on_a_timer)
{
	cr_assert_eq(activity_in("/sqlite3_step /usleep", WAIT_TIMER), ACTIVITY_SQLITE_LOCK);
	cr_assert_eq(activity_in("/sqlite3_step /fsync", WAIT_DISK), ACTIVITY_UNKNOWN);
	cr_assert_eq(activity_in("/sqlite3_step", WAIT_UNKNOWN), ACTIVITY_UNKNOWN);
}

static unsigned int loops_in(const char *names)
{
	struct call_path path = path_of(names);
	unsigned int count = loops_on_path(&path);

	call_path_free(&path);
	return count;
}

Test(stalls, a_loop_that_is_built_on_another_counts_once)
{
	cr_assert_eq(loops_in("/main /sleep"), 0);
	cr_assert_eq(loops_in("/main /_run_once /uv_run /read"), 1);
	cr_assert_eq(loops_in("/main /uv_run /spawnSync /uv_run /epoll_pwait"), 2);
}
