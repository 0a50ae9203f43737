/* The advice for a spin, by what the loop already does with the fd. */
#include <errno.h>
#include <sys/epoll.h>

#include "epollcount/diagnose/spin.h"
#include "unit.h"

static void expect_advice(uint64_t mask, struct fd_use use, const char *cause, const char *words)
{
	char *advice;

	cr_assert_str_eq(spin_cause_of(&(struct event_count){ 100, mask }, &use,
				       &(struct descriptor){ 0 }, &advice),
			 cause);
	expect_contains(advice, words);
	free(advice);
}

Test(spin_causes, only_a_loop_that_does_not_read_is_told_to)
{
	expect_advice(EPOLLIN, (struct fd_use){ .failures = 49, .last_result = -EINVAL }, "unread",
		      "read it");
	expect_advice(EPOLLIN, (struct fd_use){ .failures = 50, .last_result = -EINVAL }, "unread",
		      "fail with EINVAL");
	expect_advice(EPOLLIN, (struct fd_use){ .rearms = 100 }, "rearmed", "read it");
	expect_advice(EPOLLIN | EPOLLHUP, (struct fd_use){ .rearms = 100, .ends_of_file = 100 },
		      "rearmed", "close it");
	expect_advice(EPOLLOUT,
		      (struct fd_use){ .rearms = 100, .failures = 100, .last_result = -EAGAIN },
		      "rearmed", "EPOLLOUT only");
}
