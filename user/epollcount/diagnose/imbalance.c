/* `imbalance`: workers that share a listener receive very uneven shares of the events. */
#include <inttypes.h>

#include "epollcount/diagnose/symptoms.h"
#include "epollcount/diagnose/workers.h"

#define MAX_SHARES_SHOWN 16
#define COMPARE_AFTER_NS (450 * NS_PER_MS)
/* nginx gives a worker 16 connections in a row, each with an event or two. */
#define EVENTS_PER_TURN 32
#define LONGEST_COMPARISON_NS (10 * NS_PER_SECOND)

const struct finding_kind imbalance_finding = { "imbalance", .is_advisory = true };

static void find_listeners(struct loop *loop, uint64_t now)
{
	loop_read_shareable(loop, now);
	if (loop->listeners_at == loop->registered_at)
		return;
	loop_forget_listeners(loop);
	vector_for_each(registration, &loop->registered) {
		struct descriptor file = { 0 };

		if (registration_is_socket(registration))
			file = loop_describe_fd(loop, registration->fd);
		if (file.is_listener && (file.local || file.path))
			*vector_push(&loop->listeners) =
				(struct listener){ xstrdup(file.local ?: file.path),
						   registration->fd };
		descriptor_free(&file);
	}
	loop->listeners_at = loop->registered_at;
}

/* Matches by address, so that the sockets of an SO_REUSEPORT group are one listener. */
static int listener_fd(const struct loop *loop, const char *address)
{
	vector_for_each(listener, &loop->listeners)
		if (!strcmp(listener->address, address))
			return listener->fd;
	return -1;
}

static void report_imbalance(uint64_t serial, struct loop *const *members, size_t count,
			     const struct listener *listener)
{
	struct finding *finding = finding_new(&imbalance_finding, members[0]->tracker);
	struct descriptor file = loop_describe_fd(members[0], listener->fd);
	char *what = descriptor_report(finding->details, &file), *percentages = NULL;
	struct report *shares;
	uint64_t all = 0;

	for (size_t i = 0; i < count; i++)
		all += members[i]->events;
	report_count(finding->details, "fd", NULL, (uint64_t)listener->fd);
	shares = report_add(finding->details, REPORT_LIST, "shares", NULL);
	for (size_t i = 0; i < count; i++) {
		struct report *share = report_row(shares);

		report_id(share, "pid", NULL, loop_pid(members[i]));
		report_count(share, "epfd", NULL, (uint64_t)loop_epfd(members[i]));
		report_count(share, "events", NULL, members[i]->events);
		report_ratio(share, "share", NULL, members[i]->events, all);
		if (i < MAX_SHARES_SHOWN)
			xappendf(&percentages, ", ", "%.0f%%",
				 100.0 * (double)members[i]->events / (double)all);
		else if (i == MAX_SHARES_SHOWN)
			xappendf(&percentages, " ", "and less");
	}
	finding_say(finding,
		    "is the busiest of %zu workers on fd %d (%s), whose shares of %" PRIu64
		    " events are %s: give each its own socket with SO_REUSEPORT, or balance "
		    "long-lived connections.",
		    count, listener->fd, what, all, percentages);
	finding->weight = all;
	findings_add(&members[0]->context->findings, serial, finding);
	descriptor_free(&file);
	free(percentages);
	free(what);
}

static int busiest_first(const void *left, const void *right)
{
	return COMPARE((*(struct loop *const *)right)->events,
		       (*(struct loop *const *)left)->events);
}

/*
 * A connection's events all go to one worker, so they are one draw and not many. And the first of
 * several idle workers takes every connection, which does no harm until it is busy.
 *
 * Events stand for connections only if they kept coming while the scans saw none: a burst between
 * two scans may be one connection's.
 */
static bool is_significant(struct loop *const *members, size_t count, uint64_t length_ns)
{
	bool by_connections = members[0]->most_connections != 0;
	uint64_t all = 0;

	for (size_t i = 0; i < count; i++)
		all += by_connections ? members[i]->most_connections : members[i]->events;
	if (by_connections)
		return members[0]->busy_ns >= length_ns / 10 &&
		       is_beyond_chance(members[0]->most_connections, all, count);
	return is_steady(members[0]->events_by_window) && !members[0]->sockets.connections &&
	       is_beyond_chance(members[0]->events / EVENTS_PER_TURN, all / EVENTS_PER_TURN, count);
}

static void compare_on_listeners(struct worker_group *group, uint64_t now)
{
	struct loop *members[MAX_WORKERS];
	uint64_t events[MAX_WORKERS];

	find_listeners(group->loops.items[0], now);
	vector_for_each(listener, &group->loops.items[0]->listeners) {
		size_t count = 0;

		vector_for_each(loop, &group->loops) {
			if (count)
				find_listeners(*loop, now);
			if (listener_fd(*loop, listener->address) >= 0) {
				members[count] = *loop;
				events[count++] = (*loop)->events;
			}
		}
		if (count && is_imbalance(events, count) &&
		    is_significant(members, count, now - group->compared_at)) {
			report_imbalance(group->serial, members, count, listener);
			return;
		}
	}
}

void imbalance_check(struct worker_group *group, uint64_t now)
{
	uint64_t events[MAX_WORKERS], all = 0;
	bool is_explained = group->herd || group->may_be_herd, has_enough;

	if (!group->compared_at)
		group->compared_at = now;
	vector_sort(&group->loops, busiest_first);
	for (size_t i = 0; i < group->loops.count; i++) {
		struct loop *loop = group->loops.items[i];

		all += events[i] = loop->events;
		is_explained |= loop->spin != NULL;
		memmove(loop->events_by_window + 1, loop->events_by_window,
			(STEADY_WINDOWS - 1) * sizeof(*loop->events_by_window));
		loop->events_by_window[0] = loop->window.counters[COUNTER_EVENTS];
	}
	/* Gather events until even the most uneven shares could be told from chance. */
	has_enough =
		all >= MIN_EVENTS_COMPARED &&
		is_beyond_chance(all / EVENTS_PER_TURN, all / EVENTS_PER_TURN, group->loops.count);
	if (now - group->compared_at < (has_enough ? COMPARE_AFTER_NS : LONGEST_COMPARISON_NS))
		return;
	if (!is_explained && is_imbalance(events, group->loops.count))
		compare_on_listeners(group, now);
	group->compared_at = now;
	vector_for_each(loop, &group->loops) {
		(*loop)->events = (*loop)->busy_ns = 0;
		/* They may close before the next scan, and still account for the next events. */
		(*loop)->most_connections = (*loop)->connections;
	}
}
