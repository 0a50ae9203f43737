/* The kinds of `spin` in which the loop does handle an fd, and so makes its own next turn. */
#include <inttypes.h>

#include "epollcount/diagnose/spin.h"
#include "epollcount/diagnose/symptoms.h"

struct spin_cause {
	const char *name, *advice;
};

struct fed_fd {
	struct registration registration;
	struct event_count events;
	struct fd_use use;
};

struct survey {
	const struct capture *capture;
	const struct captured_loop *captured;
	/* The fd with the most events, and the one that was most often read at its end. */
	struct fed_fd most_returned, most_at_end;
	/* Successful calls on all of the loop's fds. */
	uint64_t successes;
};

static bool consider(void *context, const struct registration *registration)
{
	struct survey *survey = context;
	const struct event_count *events = table_find(
		&survey->captured->event_counts, &registration->data, sizeof(registration->data));
	struct fed_fd fd = { *registration, events ? *events : (struct event_count){ 0 },
			     capture_use_of(survey->capture, survey->captured->loop,
					    registration->fd) };

	if (registration->is_stale)
		return true;
	survey->successes += fd.use.successes;
	/* Of registrations that share their epoll_data, the events go to the one in use. */
	if ((COMPARE(fd.events.count, survey->most_returned.events.count)
		     ?: COMPARE(fd.use.successes, survey->most_returned.use.successes)) > 0)
		survey->most_returned = fd;
	/* An fd number that serves one connection after another is registered for each. */
	if (!fd.use.rearms && fd.use.ends_of_file > survey->most_at_end.use.ends_of_file)
		survey->most_at_end = fd;
	return true;
}

/* Writes by the loop's own threads to the fd, or to the other end of its pipe or socket pair. */
static uint64_t own_writes_to(const struct survey *survey, const struct fed_fd *fed)
{
	const struct loop *loop = survey->captured->loop;
	uint64_t writes = registration_is_socket(&fed->registration) ? 0 : fed->use.own_writes;

	table_for_each(struct fd_use, use, &survey->capture->uses) {
		const struct fd_use_key *key = table_key(use, NULL);
		struct task_state writer;

		if (!use->own_writes || key->global_pid != loop->tracker->row->global_pid ||
		    (int)key->fd == fed->registration.fd ||
		    !task_state_read(loop->context->inspector, loop_pid(loop), (int)key->fd,
				     &writer))
			continue;
		if (writer.file == fed->registration.file ||
		    writer.peer_file == fed->registration.file ||
		    (S_ISFIFO(fed->registration.mode) && writer.inode == fed->registration.inode))
			writes += use->own_writes;
	}
	return writes;
}

/* A loop may wake itself between the chunks of a file that it copies, or of a long computation. */
static bool only_wakes_itself(const struct survey *survey, const struct fed_fd *fed)
{
	const struct captured_loop *captured = survey->captured;
	uint64_t returns = captured->counters[COUNTER_CAPTURED_RETURNS];
	uint64_t writes = own_writes_to(survey, fed), transfers = 0;

	table_for_each(struct fd_use, use, &survey->capture->uses) {
		const struct fd_use_key *key = table_key(use, NULL);

		if (key->global_pid == captured->loop->tracker->row->global_pid)
			transfers += use->own_reads + use->own_writes + use->submissions;
	}
	return per_second(returns, survey->capture->length_ns) >= SLOWEST_SPIN &&
	       is_spin(returns, captured->counters[COUNTER_CAPTURED_WAKEUPS], writes) &&
	       feeds_itself(writes, returns, transfers - writes - fed->use.own_reads);
}

static struct finding *finding_of(const struct survey *survey, const struct fed_fd *fed,
				  uint64_t count, struct spin_cause cause)
{
	const struct loop *loop = survey->captured->loop;
	uint64_t rate = per_second(count, survey->capture->length_ns);
	struct finding *finding = spin_finding_new(&spin_finding, loop, fed->registration.fd,
						   (uint32_t)fed->events.mask, rate, 1);
	struct descriptor file = loop_describe_fd(loop, fed->registration.fd);
	char *what = descriptor_report(finding->details, &file);

	report_text(finding->details, "cause", NULL, cause.name);
	finding_say(finding, "spins on fd %d (%s): at least %" PRIu64 " times a second, it %s.",
		    fed->registration.fd, what, rate, cause.advice);
	descriptor_free(&file);
	free(what);
	return finding;
}

struct finding *self_feeding_check(const struct capture *capture,
				   const struct captured_loop *captured)
{
	uint64_t returns = captured->counters[COUNTER_CAPTURED_RETURNS];
	struct survey survey = { capture, captured };
	const struct fed_fd *fed = &survey.most_returned, *ended = &survey.most_at_end;
	bool may_feed_itself = false;
	uint64_t others;

	/* A server that is only busy is spared the reading of its registrations. */
	table_for_each(struct fd_use, use, &capture->uses)
		may_feed_itself |=
			feeds_itself(use->own_writes + use->past_deadlines, returns, 0) ||
			rereads_end_of_file(use->ends_of_file, 0, 0);
	if (may_feed_itself)
		loop_for_each_registration(captured->loop, consider, &survey);
	others = survey.successes - fed->use.successes;
	if (rereads_end_of_file(ended->use.ends_of_file, capture_waits(captured),
				survey.successes - (fed->use.own_writes ? fed->use.successes : 0)))
		return finding_of(
			&survey, ended, ended->use.ends_of_file,
			(struct spin_cause){ "end_of_file",
					     "reads at the end of the file: take a read of 0 "
					     "bytes as the end, and close it" });
	if (!feeds_itself(fed->events.count, returns, others))
		return NULL;
	if (feeds_itself(fed->use.past_deadlines, returns, others))
		return finding_of(
			&survey, fed, fed->use.past_deadlines,
			(struct spin_cause){ "expired_timer",
					     "sets that timer to a time that has passed: "
					     "move the deadline on, or disarm the timer" });
	if (only_wakes_itself(&survey, fed))
		return finding_of(
			&survey, fed, fed->events.count,
			(struct spin_cause){ "self_wakeup",
					     "wakes itself through that fd, and does no other I/O: "
					     "unless it is computing in short turns, find the task "
					     "or callback that keeps rescheduling itself" });
	return NULL;
}
