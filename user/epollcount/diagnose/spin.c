/* Finds a spin by matching a capture's events and fd uses with the loop's registrations. */
#include "epollcount/diagnose/spin.h"

#include <inttypes.h>
#include <sys/epoll.h>

#include "epollcount/diagnose/symptoms.h"
#include "epollcount/diagnose/unseen_io.h"
#include "lib/base/text.h"

const struct finding_kind spin_finding = { "spin" };

struct suspect {
	struct registration registration;
	struct event_count event_count;
	struct fd_use use;
	bool is_cleared;
};

/*
 * What makes an fd a suspect. With few fds, it must be returned often. Among thousands, each is
 * returned rarely and some are never captured, so it is enough that the fd is still ready.
 */
enum evidence {
	RETURNED_OFTEN,
	STAYED_READY,
};

struct suspects {
	struct suspect worst;
	size_t count;
	uint64_t futile_events;
	/* The registrations could not be read, or the loop was closed meanwhile. */
	bool is_incomplete;
	/*
	 * The loop was not watched for long enough to tell whether it serves them in unseen ways.
	 */
	bool may_be_served;
};

/* These types of fd are consumed through shared memory, with no system call to observe. */
static bool is_mapped_ring(const struct loop *loop, int fd)
{
	static const char *const types[] = { "io_uring", "bpf-map", "perf_event",
					     "packet",	 "xdp",	    NULL };
	struct descriptor descriptor = loop_describe_fd(loop, fd);
	bool is_ring = descriptor.type && text_matches_any(descriptor.type, types);

	descriptor_free(&descriptor);
	return is_ring;
}

static bool is_unhandled(const struct suspect *suspect, enum evidence evidence)
{
	const struct registration *registration = &suspect->registration;
	uint64_t count = suspect->event_count.count;

	if (!is_event_unhandled(count, 0) && !(evidence == STAYED_READY && registration->is_ready))
		return false;
	/*
	 * With EPOLLET every event is a new one, unless the loop re-arms the fd with epoll_ctl().
	 */
	if ((registration->mask & EPOLLET) && suspect->use.rearms * 2 < (count ?: 1))
		return false;
	/*
	 * An fd that is constantly closed and reopened also looks stale, but has epoll_ctl() calls.
	 */
	if (registration->is_stale && !suspect->use.rearms)
		return true;
	return !suspect->use.successes || is_event_unhandled(count, suspect->use.successes);
}

/* Registrations that had events or are ready. `all` maps a file and an fd to a struct suspect. */
struct candidates {
	const struct capture *capture;
	const struct captured_loop *captured;
	struct table all;
	size_t unseen;
};

static bool add_candidate(void *context, const struct registration *registration)
{
	struct candidates *candidates = context;
	const struct event_count *event_count =
		table_find(&candidates->captured->event_counts, &registration->data,
			   sizeof(registration->data));
	const uint64_t key[] = { registration->file, (uint64_t)registration->fd };
	struct suspect *suspect;
	bool is_new;

	if (!event_count && !registration->is_ready)
		return true;
	suspect = table_get(&candidates->all, key, sizeof(key), sizeof(*suspect), &is_new);
	if (is_new)
		*suspect = (struct suspect){ *registration,
					     event_count ? *event_count : (struct event_count){ 0 },
					     capture_use_of(candidates->capture,
							    candidates->captured->loop,
							    registration->fd) };
	suspect->registration.is_ready |= registration->is_ready;
	candidates->unseen += !event_count;
	return true;
}

static struct table find_candidates(const struct capture *capture,
				    const struct captured_loop *captured)
{
	struct candidates candidates = { capture, captured };
	const struct loop *loop = captured->loop;

	loop_for_each_registration(loop, add_candidate, &candidates);
	/* ep_send_events() takes an item off the ready list while it delivers it, so list twice. */
	if (candidates.unseen) {
		clock_sleep(NS_PER_MS);
		loop_for_each_registration(loop, add_candidate, &candidates);
	}
	return candidates.all;
}

/*
 * Registrations can share their epoll_data. If one of them is handled, the events are attributed to
 * that one, and the others are not suspects.
 */
static struct suspects find_suspects(const struct table *candidates, enum evidence evidence)
{
	struct suspects suspects = { 0 };
	struct table by_data = { 0 };

	table_for_each(struct suspect, candidate, candidates) {
		const struct registration *registration = &candidate->registration;
		bool is_new, is_suspect = is_unhandled(candidate, evidence);
		struct suspect *kept =
			table_get(&by_data, &registration->data, sizeof(registration->data),
				  sizeof(*kept), &is_new);

		if (is_new || registration->is_stale ||
		    (!is_suspect && !kept->registration.is_stale)) {
			*kept = *candidate;
			kept->is_cleared = !is_suspect;
		} else if (!kept->registration.is_stale) {
			kept->registration.fd = -1;
		}
	}
	table_for_each(struct suspect, suspect, &by_data) {
		if (suspect->is_cleared)
			continue;
		suspects.count++;
		suspects.futile_events += suspect->event_count.count;
		if (suspect->event_count.count > suspects.worst.event_count.count)
			suspects.worst = *suspect;
	}
	table_clear(&by_data, NULL);
	return suspects;
}

/* The result's `count` is 0 if the loop does not spin. */
static struct suspects judge(const struct table *candidates, const struct captured_loop *captured)
{
	struct suspects suspects = find_suspects(candidates, STAYED_READY);
	uint64_t events = 0;

	table_for_each(struct event_count, event_count, &captured->event_counts)
		events += event_count->count;
	if (is_mostly_unhandled(suspects.futile_events, events))
		return suspects;
	suspects = find_suspects(candidates, RETURNED_OFTEN);
	if (!is_spin(captured->counters[COUNTER_CAPTURED_RETURNS],
		     captured->counters[COUNTER_CAPTURED_WAKEUPS], suspects.futile_events))
		suspects.count = 0;
	return suspects;
}

/* Returns whether the loop had enough turns meanwhile to serve every candidate. */
static bool credit_unseen_io(struct table *candidates, const struct loop *loop)
{
	bool is_complete;
	struct table served = unseen_io_find(loop, table_count(candidates) + 1, &is_complete);

	table_for_each(struct suspect, candidate, candidates)
		if (!candidate->use.successes && table_find(&served, &candidate->registration.file,
							    sizeof(candidate->registration.file)))
			candidate->use.successes = UNCOUNTED_SUCCESSES;
	table_clear(&served, NULL);
	return is_complete;
}

static struct suspects find_spin(const struct capture *capture,
				 const struct captured_loop *captured)
{
	uint64_t returns = captured->counters[COUNTER_CAPTURED_RETURNS];
	uint64_t wakeups = captured->counters[COUNTER_CAPTURED_WAKEUPS];
	struct suspects suspects;
	struct table candidates;

	/* Skip reading the registrations if this is no spin even with every event unhandled. */
	if (!is_spin(returns, wakeups, returns))
		return (struct suspects){ 0 };
	candidates = find_candidates(capture, captured);
	suspects = judge(&candidates, captured);
	if (suspects.count && !suspects.worst.registration.is_stale) {
		bool is_complete = credit_unseen_io(&candidates, captured->loop);

		suspects = judge(&candidates, captured);
		suspects.may_be_served = !is_complete;
	}
	table_clear(&candidates, NULL);
	suspects.is_incomplete =
		!descriptor_is_epoll(loop_pid(captured->loop), loop_epfd(captured->loop));
	return suspects;
}

static void explain_spin(struct finding *finding, const struct loop *loop,
			 const struct suspects *suspects, const char *evidence)
{
	int fd = suspects->worst.registration.fd;
	struct descriptor file = loop_describe_fd(loop, fd);
	char *advice;
	const char *cause =
		spin_cause_of(&suspects->worst.event_count, &suspects->worst.use, &file, &advice);
	char *what = descriptor_report(finding->details, &file);
	char *which = fd < 0 ? xasprintf("one of the fds with user data 0x%" PRIx64,
					 (uint64_t)suspects->worst.registration.data)
			     : xasprintf("fd %d (%s)", fd, what);

	if (suspects->count > 1)
		xappendf(&which, ", ", "one among %zu such", suspects->count);
	report_text(finding->details, "cause", NULL, cause);
	finding_say(finding, "spins on %s, which %s, and %s.", which, evidence, advice);
	descriptor_free(&file);
	free(advice);
	free(which);
	free(what);
}

/* An exiting process has its descriptors for a moment after its state can no longer be read. */
static bool is_still_inspectable(const struct loop *loop)
{
	struct task_state state;

	return loop_read_thread(loop, loop_pid(loop), &state) &&
	       descriptor_is_epoll(loop_pid(loop), loop_epfd(loop));
}

struct finding *spin_finding_new(const struct finding_kind *kind, const struct loop *loop, int fd,
				 uint32_t mask, uint64_t rate, uint64_t descriptors)
{
	struct finding *finding = finding_new(kind, loop->tracker);
	char *text = mask ? mask_text(mask) : NULL;

	report_number_if(fd >= 0, finding->details, REPORT_COUNT, "fd", NULL, (uint64_t)fd);
	report_text(finding->details, "mask", NULL, text);
	report_count(finding->details, "rate", NULL, rate);
	report_count(finding->details, "descriptors", NULL, descriptors);
	free(text);
	return finding;
}

/*
 * Whether io_uring had a request for every other event, and nothing shows that none was for the fd.
 */
static bool may_be_served_by_ring(const struct capture *capture, const struct loop *loop,
				  const struct suspects *suspects)
{
	struct descriptor file;
	bool is_covered;

	if (capture_submissions(capture, loop) * 2 < suspects->futile_events)
		return false;
	file = loop_describe_fd(loop, suspects->worst.registration.fd);
	is_covered = unseen_io_covers(&file, suspects->worst.event_count.mask);
	descriptor_free(&file);
	return !is_covered || suspects->may_be_served;
}

static struct spin_verdict check_ignored_fds(const struct capture *capture,
					     const struct captured_loop *captured)
{
	uint64_t returns = captured->counters[COUNTER_CAPTURED_RETURNS], rate;
	struct suspects suspects = find_spin(capture, captured);
	bool is_stale = suspects.worst.registration.is_stale;
	struct finding *finding;
	char *mask, *evidence;

	if (!suspects.count ||
	    (!is_stale && is_mapped_ring(captured->loop, suspects.worst.registration.fd)))
		return (struct spin_verdict){ .is_ruled_out = !suspects.is_incomplete };
	if (!is_stale && may_be_served_by_ring(capture, captured->loop, &suspects))
		return (struct spin_verdict){ .is_inconclusive = !suspects.is_incomplete };
	/*
	 * Take the higher of two lower bounds: the capture slows the loop down, and the spin may
	 * have begun partway through the window before it.
	 */
	rate = per_second(returns, capture->length_ns);
	rate = rate > captured->loop->rate_at_capture ? rate : captured->loop->rate_at_capture;
	rate = rate * suspects.worst.event_count.count / returns;
	mask = mask_text((uint32_t)suspects.worst.event_count.mask);
	evidence = xasprintf("comes back with %s at least %" PRIu64 " times a second", mask, rate);
	finding = spin_finding_new(is_stale ? &stale_fd_finding : &spin_finding, captured->loop,
				   suspects.worst.registration.fd,
				   (uint32_t)suspects.worst.event_count.mask, rate, suspects.count);
	if (is_stale)
		stale_fd_explain(finding, captured->loop, &suspects.worst.registration, evidence);
	else
		explain_spin(finding, captured->loop, &suspects, evidence);
	free(evidence);
	free(mask);
	return (struct spin_verdict){ finding };
}

struct spin_verdict spin_check(const struct capture *capture, const struct captured_loop *captured)
{
	struct spin_verdict verdict;

	if (capture_unobserved_returns(capture, captured) * 2 >
	    captured->counters[COUNTER_CAPTURED_RETURNS])
		return (struct spin_verdict){ .is_inconclusive = true };
	verdict = (struct spin_verdict){ self_feeding_check(capture, captured) };
	if (!verdict.finding)
		verdict = check_ignored_fds(capture, captured);
	/* One made while the process exits lacks details, and must not replace an earlier one. */
	if (verdict.finding)
		verdict.finding->weight = is_still_inspectable(captured->loop);
	return verdict;
}
