/* Tests how epollcount finds descriptors that several waiters share. */
#include "epollcount/diagnose/sharing.h"

#include <sys/epoll.h>

#include "unit.h"

#define LISTENER 3

/* Each loop has the one listener, with `mask`, and connections of its own after it. */
static struct worker_group group_with(size_t loops, size_t workers_each, uint32_t mask,
				      int connections)
{
	struct worker_group group = { 0 };
	uint64_t file = 1;

	while (group.loops.count < loops) {
		struct loop *loop = xcalloc(1, sizeof(*loop));

		*vector_push(&group.loops) = loop;
		for (size_t i = 0; i < workers_each; i++)
			*vector_push(&group.workers) = (struct worker){ .loop = loop };
		*vector_push(&loop->registered) =
			(struct registration){ LISTENER, mask, .file = 1 };
		for (int fd = LISTENER + 1; fd <= LISTENER + connections; fd++)
			*vector_push(&loop->registered) =
				(struct registration){ fd, EPOLLIN | EPOLLET, .file = ++file };
	}
	return group;
}

/* Sums the waiters of all registrations that can cause a herd. Frees the group. */
static size_t sum_of_waiters(struct worker_group group)
{
	struct sharing sharing = sharing_of(&group);
	size_t sum = 0;

	vector_for_each(loop, &group.loops) {
		vector_for_each(source, &(*loop)->registered)
			if (sharing_can_cause_herd(&sharing, *loop, source))
				sum += sharing_waiters_on(&sharing, source);
		vector_free(&(*loop)->registered);
		free(*loop);
	}
	sharing_free(&sharing);
	vector_free(&group.loops);
	vector_free(&group.workers);
	return sum;
}

Test(sharing, a_herd_takes_three_waiters_that_are_not_exclusive)
{
	cr_assert_eq(sum_of_waiters(group_with(3, 1, EPOLLIN, 2)), 3UL * 3);
	cr_assert_eq(sum_of_waiters(group_with(2, 2, EPOLLIN | EPOLLET, 2)), 2UL * 4);
	cr_assert_eq(sum_of_waiters(group_with(2, 1, EPOLLIN, 2)), 0);
	cr_assert_eq(sum_of_waiters(group_with(8, 1, EPOLLIN | EPOLLEXCLUSIVE, 2)), 0);
}

Test(sharing, threads_of_one_loop_are_a_herd_only_when_level_triggered)
{
	cr_assert_eq(sum_of_waiters(group_with(1, 4, EPOLLIN, 2)), 4);
	cr_assert_eq(sum_of_waiters(group_with(1, 4, EPOLLIN | EPOLLET, 2)), 0);
	cr_assert_eq(sum_of_waiters(group_with(1, 4, EPOLLIN | EPOLLONESHOT, 2)), 0);
}

Test(sharing, signalfds_of_one_number_and_inode_are_not_shared)
{
	struct worker_group group = group_with(4, 1, EPOLLIN, 0);
	uint64_t file = 0;

	vector_for_each(loop, &group.loops)
		(*loop)->registered.items[0].file = ++file;
	cr_assert_eq(sum_of_waiters(group), 0);
}

Test(sharing, one_listener_is_found_among_many_connections)
{
	cr_assert_eq(sum_of_waiters(group_with(128, 1, EPOLLIN, 1000)), 128UL * 128);
}
