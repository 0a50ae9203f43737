// Exceptions through probed functions. Every odd round throws, and the program counts its catches.
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <pthread.h>
#include <unistd.h>

#define PROBED extern "C" __attribute__((noipa))

static int round_number;
static std::mutex mutex;

PROBED int compare(const void *left, const void *right)
{
	if (round_number % 2)
		throw round_number;
	return *static_cast<const int *>(left) - *static_cast<const int *>(right);
}

// A tail call into libc, which calls back.
PROBED void sort_pair(int *pair)
{
	qsort(pair, 2, sizeof(*pair), compare);
}

// It returns from its handler, which gcc puts in a .cold part.
PROBED int try_sorting(int number)
{
	int pair[] = { number, 0 };

	try {
		sort_pair(pair);
	} catch (int thrown) {
		return -thrown;
	}
	return pair[1];
}

PROBED int end_thread(int number)
{
	if (number)
		pthread_exit(nullptr);
	return 0;
}

static void *hold_mutex(void *)
{
	std::lock_guard<std::mutex> guard(mutex);

	end_thread(1);
	return nullptr;
}

// throws ROUNDS PAUSE_US
int main(int, char **argv)
{
	int caught = 0;
	pthread_t thread;

	for (; round_number < atoi(argv[1]); round_number++) {
		caught += try_sorting(round_number) < 0;
		usleep(atoi(argv[2]));
	}
	pthread_create(&thread, nullptr, hold_mutex, nullptr);
	pthread_join(thread, nullptr);
	printf("caught %d, mutex %s\n", caught, mutex.try_lock() ? "free" : "held");
}
