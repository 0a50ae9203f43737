#include "epollcount/spin.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/epoll.h>

#include "base/text.h"
#include "epollcount/findings.h"
#include "epollcount/symptoms.h"

struct suspect {
	struct registration registration;
	struct sighting sighting;
	struct fd_use use;
	bool is_stale;
};

struct suspects {
	struct suspect worst;
	size_t count;
	uint64_t futile_events;
};

/* Without any system call on them, these are served through shared memory. */
static bool is_mapped_ring(const struct loop *loop, int fd)
{
	static const char *const types[] = { "io_uring", "bpf-map", "perf_event",
					     "packet",	 "xdp",	    NULL };
	struct descriptor descriptor = descriptor_describe(loop_pid(loop), fd);
	bool is_ring = descriptor.type && text_matches_any(descriptor.type, types);

	descriptor_free(&descriptor);
	return is_ring;
}

static bool is_left_alone(const struct look *look, const struct loop *loop, struct suspect *suspect)
{
	const struct registration *registration = &suspect->registration;

	if (!is_futile(suspect->sighting.count, 0))
		return false;
	suspect->is_stale = registration_is_stale(loop_pid(loop), loop_epfd(loop), registration);
	suspect->use = look_use_of(look, loop, registration->fd);
	/* An edge is news each time, unless the loop itself has asked for it again. */
	if ((registration->mask & EPOLLET) && suspect->use.rearms * 2 < suspect->sighting.count)
		return false;
	/* A descriptor that is closed and made anew all the time also looks stale. */
	if (suspect->is_stale && (suspect->use.rearms == 0 || !suspect->use.successes))
		return true;
	return look->has_all_uses && is_futile(suspect->sighting.count, suspect->use.successes);
}

/* Registrations can share their user data. If one of them is served, the events are its own. */
static struct suspects find_suspects(const struct look *look, const struct looked_at *one)
{
	registrations all = registrations_read(loop_pid(one->loop), loop_epfd(one->loop));
	struct suspects suspects = { 0 };
	struct table by_data = { 0 };

	vector_for_each(registration, &all) {
		const struct sighting *sighting = table_find(&one->sightings, &registration->data,
							     sizeof(registration->data));
		struct suspect next = { *registration,
					sighting ? *sighting : (struct sighting){ 0 } };
		struct suspect *kept;
		bool is_new;

		if (!sighting)
			continue;
		if (!is_left_alone(look, one->loop, &next))
			next.sighting.count = 0;
		kept = table_get(&by_data, &registration->data, sizeof(registration->data),
				 sizeof(*kept), &is_new);
		if (is_new || next.is_stale || (!next.sighting.count && !kept->is_stale))
			*kept = next;
		else if (!kept->is_stale)
			kept->registration.fd = -1;
	}
	table_for_each(struct suspect, suspect, &by_data) {
		suspects.count += suspect->sighting.count > 0;
		suspects.futile_events += suspect->sighting.count;
		if (suspect->sighting.count > suspects.worst.sighting.count)
			suspects.worst = *suspect;
	}
	table_clear(&by_data, NULL);
	vector_free(&all);
	return suspects;
}

struct cause {
	const char *name, *advice;
};

static struct cause cause_of(const struct suspect *suspect, const struct descriptor *descriptor)
{
	if (suspect->use.last_result == -EMFILE || suspect->use.last_result == -ENFILE)
		return (struct cause){ "fd_limit",
				       "accept fails at the limit on open files: raise it or "
				       "mend the leak, and stop polling the listener meanwhile" };
	if (suspect->use.rearms * 2 >= suspect->sighting.count)
		return (struct cause){ "rearmed",
				       "is re-armed without being served: read or write it "
				       "before EPOLL_CTL_MOD" };
	if (suspect->sighting.mask & (EPOLLHUP | EPOLLERR | EPOLLRDHUP))
		return (struct cause){ "hangup",
				       "that is ignored: close it, or remove it from the set" };
	if (!(suspect->sighting.mask & EPOLLIN) && (suspect->sighting.mask & EPOLLOUT))
		return (struct cause){ "writable",
				       "nothing is written: ask for EPOLLOUT only while "
				       "there is data to send" };
	if (descriptor->is_listener)
		return (struct cause){ "unaccepted",
				       "nothing is accepted: accept, or stop polling it" };
	return (struct cause){ "unread",
			       "nothing is read: read it, and close it when read returns 0" };
}

static void say_stale(struct report *finding, const struct loop *loop,
		      const struct suspect *suspect, const char *evidence)
{
	uint32_t holder = 0;
	int duplicate = -1;
	struct descriptor file = descriptor_of_stale(loop_pid(loop), loop_epfd(loop),
						     &suspect->registration, &holder, &duplicate);
	char *what = descriptor_report(finding, &file);
	char *where =
		holder ? xasprintf("fd %d of pid %u", duplicate, holder) : xstrdup("a duplicate");

	report_id(finding, "duplicate_pid", NULL, holder);
	report_number_if(holder != 0, finding, REPORT_COUNT, "duplicate_fd", NULL,
			 (uint64_t)duplicate);
	finding_say(
		finding,
		"has closed fd %d (%s), but %s keeps it registered, and it %s: call EPOLL_CTL_DEL "
		"before close, and set O_CLOEXEC.",
		suspect->registration.fd, what, where, evidence);
	descriptor_free(&file);
	free(where);
	free(what);
}

static void say_spin(struct report *finding, const struct loop *loop,
		     const struct suspects *suspects, const char *evidence)
{
	int fd = suspects->worst.registration.fd;
	struct descriptor file = descriptor_describe(loop_pid(loop), fd);
	struct cause cause = cause_of(&suspects->worst, &file);
	char *what = descriptor_report(finding, &file);
	char *which = fd < 0 ? xasprintf("one of the fds with user data 0x%" PRIx64,
					 suspects->worst.registration.data)
			     : xasprintf("fd %d (%s)", fd, what);

	if (suspects->count > 1)
		xappendf(&which, ", ", "among %zu such", suspects->count);
	report_text(finding, "cause", NULL, cause.name);
	finding_say(finding, "spins on %s, which %s, and %s.", which, evidence, cause.advice);
	descriptor_free(&file);
	free(which);
	free(what);
}

struct report *spin_judge(const struct look *look, const struct looked_at *one)
{
	uint64_t returns = one->counters[COUNTER_SEEN_RETURNS], rate, repeated = 0;
	uint64_t wakeups = one->counters[COUNTER_SEEN_WAKEUPS];
	struct suspects suspects;
	struct report *finding;
	char *mask, *evidence;

	table_for_each(struct sighting, sighting, &one->sightings)
		repeated += is_futile(sighting->count, 0) ? sighting->count : 0;
	/* First by what is at hand, since reading the registrations holds the loop up. */
	if (!is_spin(returns, wakeups, repeated))
		return NULL;
	suspects = find_suspects(look, one);
	if (!is_spin(returns, wakeups, suspects.futile_events) ||
	    (!suspects.worst.is_stale && is_mapped_ring(one->loop, suspects.worst.registration.fd)))
		return NULL;
	/* The look slows the loop down, and the window before it may have had only its start. */
	rate = per_second(returns, look->length_ns);
	rate = rate > one->loop->rate_at_look ? rate : one->loop->rate_at_look;
	rate = rate * suspects.worst.sighting.count / returns;
	mask = mask_text((uint32_t)suspects.worst.sighting.mask);
	evidence = xasprintf("comes back with %s at least %" PRIu64 " times a second", mask, rate);
	finding = finding_new(suspects.worst.is_stale ? "stale_fd" : "spin", one->loop->account);
	report_number_if(suspects.worst.registration.fd >= 0, finding, REPORT_COUNT, "fd", NULL,
			 (uint64_t)suspects.worst.registration.fd);
	report_text(finding, "mask", NULL, mask);
	report_count(finding, "rate", NULL, rate);
	if (suspects.worst.is_stale)
		say_stale(finding, one->loop, &suspects.worst, evidence);
	else
		say_spin(finding, one->loop, &suspects, evidence);
	free(evidence);
	free(mask);
	return finding;
}
