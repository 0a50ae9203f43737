/* Counts a worker group's waiters by registered file and by loop. */
#include "epollcount/diagnose/sharing.h"

#include <sys/epoll.h>

#include "epollcount/diagnose/symptoms.h"

/*
 * A pipe may have been opened several times. Any other file goes by its address, since eventfds and
 * signalfds all share one inode: see anon_inode_getfile().
 */
struct file_key {
	uint64_t device, identity, fd;
};

static struct file_key key_of(const struct registration *registration)
{
	return (struct file_key){ registration->device,
				  S_ISFIFO(registration->mode) ? registration->inode
							       : registration->file,
				  (uint64_t)registration->fd };
}

bool sharing_is_same_source(const struct registration *a, const struct registration *b)
{
	struct file_key left = key_of(a), right = key_of(b);

	return !memcmp(&left, &right, sizeof(left));
}

static size_t *counter(struct table *counts, const void *key, size_t key_size)
{
	return table_get(counts, key, key_size, sizeof(size_t), NULL);
}

static size_t count_in(const struct table *counts, const void *key, size_t key_size)
{
	const size_t *count = table_find(counts, key, key_size);

	return count ? *count : 0;
}

struct sharing sharing_of(const struct worker_group *group)
{
	struct sharing sharing = { 0 };

	vector_for_each(worker, &group->workers)
		++*counter(&sharing.by_loop, &worker->loop, sizeof(void *));
	vector_for_each(loop, &group->loops) {
		size_t workers = count_in(&sharing.by_loop, loop, sizeof(void *));

		vector_for_each(registration, &(*loop)->registered) {
			struct file_key key = key_of(registration);

			if (!(registration->mask & EPOLLEXCLUSIVE))
				*counter(&sharing.by_file, &key, sizeof(key)) += workers;
		}
	}
	return sharing;
}

size_t sharing_waiters_on(const struct sharing *sharing, const struct registration *source)
{
	struct file_key key = key_of(source);

	return count_in(&sharing->by_file, &key, sizeof(key));
}

bool sharing_can_cause_herd(const struct sharing *sharing, const struct loop *loop,
			    const struct registration *source)
{
	size_t all = sharing_waiters_on(sharing, source);
	/*
	 * Among the threads of one instance, only a level-triggered event wakes one after another:
	 * ep_send_events() puts it back on the ready list.
	 */
	bool is_passed_on = (source->mask & EPOLLIN) && !(source->mask & (EPOLLET | EPOLLONESHOT));

	return all >= SMALLEST_HERD &&
	       (is_passed_on || all > count_in(&sharing->by_loop, &loop, sizeof(void *)));
}

void sharing_free(struct sharing *sharing)
{
	table_clear(&sharing->by_file, NULL);
	table_clear(&sharing->by_loop, NULL);
}
