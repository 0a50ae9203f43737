/* A queue of descriptors, and threads that last only while it has any. */
#include "probesample/attach/closer.h"

#include <pthread.h>
#include <signal.h>
#include <unistd.h>

#include "probesample/progress.h"

#define MOST_THREADS 32
#define STACK_BYTES (256UL << 10)

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t has_closed = PTHREAD_COND_INITIALIZER;
static id_list queue;
static size_t backlog, threads;

static void *close_queued(void *unused)
{
	pthread_mutex_lock(&lock);
	while (queue.count) {
		int fd = queue.items[--queue.count];

		pthread_mutex_unlock(&lock);
		close(fd);
		pthread_mutex_lock(&lock);
		backlog--;
		pthread_cond_signal(&has_closed);
	}
	threads--;
	pthread_mutex_unlock(&lock);
	return unused;
}

/* The run loop's thread must be the one that gets the signals. */
static bool start_thread(void)
{
	pthread_attr_t attributes;
	pthread_t thread;
	sigset_t all;
	int errnum;

	sigfillset(&all);
	pthread_attr_init(&attributes);
	pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
	pthread_attr_setstacksize(&attributes, STACK_BYTES);
	pthread_attr_setsigmask_np(&attributes, &all);
	errnum = pthread_create(&thread, &attributes, close_queued, NULL);
	pthread_attr_destroy(&attributes);
	return !errnum;
}

void closer_add(id_list *fds, bool are_links)
{
	bool has_no_thread;

	pthread_mutex_lock(&lock);
	vector_for_each(fd, fds)
		*vector_push(&queue) = *fd;
	backlog += fds->count;
	while (threads < backlog && threads < (are_links ? MOST_THREADS : 1) && start_thread())
		threads++;
	has_no_thread = !threads;
	threads += has_no_thread;
	pthread_mutex_unlock(&lock);
	if (has_no_thread)
		close_queued(NULL);
	vector_free(fds);
}

size_t closer_backlog(void)
{
	size_t count;

	pthread_mutex_lock(&lock);
	count = backlog;
	pthread_mutex_unlock(&lock);
	return count;
}

void closer_wait(void)
{
	pthread_mutex_lock(&lock);
	for (size_t total = backlog; backlog; pthread_cond_wait(&has_closed, &lock))
		progress_show("detaching", total - backlog, total);
	vector_free(&queue);
	pthread_mutex_unlock(&lock);
	progress_end();
}
