/* Reads the positions in a loop's sockets and pipes several times, and sees which move. */
#include "epollcount/diagnose/unseen_io.h"

#include <sys/epoll.h>

/* One move may be a rare request on an fd that does spin. A Unix socket's position can recur. */
#define LOOKS 5
#define MOVES_NEEDED 2
#define LONGEST_WATCH_NS (150 * NS_PER_MS)

struct position {
	uint64_t value;
	unsigned int moves;
};

static bool note_position(void *positions, const struct registration *registration)
{
	uint64_t value =
		registration->queues.position + ((uint64_t)registration->queues.written << 32);
	struct position *position;
	bool is_new;

	/* Another process may be the one that accepts. */
	if (!value || registration->queues.kind == SOCKET_LISTENER)
		return true;
	position = table_get(positions, &registration->file, sizeof(registration->file),
			     sizeof(*position), &is_new);
	position->moves += !is_new && position->value != value;
	position->value = value;
	return true;
}

static bool wait_for_events(const struct loop *loop, uint64_t events, uint64_t deadline)
{
	const volatile __u64 *received =
		&loop->tracker->table->measures[loop->tracker->slot].counters[COUNTER_EVENTS];
	uint64_t goal = *received + events;

	while (*received < goal && clock_kernel_ns() < deadline)
		clock_sleep(NS_PER_MS);
	return *received >= goal;
}

struct table unseen_io_find(const struct loop *loop, uint64_t events, bool *is_complete)
{
	uint64_t deadline = clock_kernel_ns() + LONGEST_WATCH_NS;
	struct table positions = { 0 };

	*is_complete = true;
	for (int look = 0; look < LOOKS && *is_complete; look++) {
		*is_complete = !look || wait_for_events(loop, events, deadline);
		registrations_read_some(loop->context->inspector, loop_pid(loop), loop_epfd(loop),
					&(struct registration_cursor){ .reads_queues = true },
					note_position, &positions);
	}
	table_for_each(struct position, position, &positions)
		if (position->moves < MOVES_NEEDED)
			table_remove(&positions, position);
	return positions;
}

bool unseen_io_covers(const struct descriptor *descriptor, uint64_t events)
{
	const char *type = descriptor->type ?: "";

	if (descriptor->is_listener)
		return false;
	return !strcmp(type, "tcp") ||
	       (!(events & EPOLLOUT) && (!strcmp(type, "unix") || !strcmp(type, "pipe")));
}
