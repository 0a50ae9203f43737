/* Ordinary calls that hold a CPU, each made from a function of its own. For VMs only. */
#include <fcntl.h>
#include <netinet/in.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "workload.h"

static char *fill_memory(long megabytes)
{
	size_t size = (size_t)megabytes << 20;
	char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	require(memory != MAP_FAILED, "mmap");
	for (size_t i = 0; i < size; i += 4096)
		memory[i] = 1;
	return memory;
}

/* A test leaves the set-up and the exit out of its run: it waits for a stop, and then for a line.
 */
static void finish(void)
{
	puts("done");
	fflush(stdout);
	pause();
}

static OWN_FRAME void drop_cache(long megabytes, long unused)
{
	char *memory = fill_memory(megabytes);

	(void)unused;
	raise(SIGSTOP);
	require(!munmap(memory, (size_t)megabytes << 20), "munmap");
	finish();
}

/* The children only wait: their exits would hold the CPU too. */
static OWN_FRAME void take_snapshots(long megabytes, long count)
{
	fill_memory(megabytes);
	raise(SIGSTOP);
	while (count--)
		if (!fork())
			_exit(prctl(PR_SET_PDEATHSIG, SIGKILL) ?: pause());
	finish();
}

static void exit_large(long megabytes, long unused)
{
	(void)unused;
	fill_memory(megabytes);
	raise(SIGSTOP);
}

static OWN_FRAME void scrape(long milliseconds, long unused)
{
	uint64_t end = clock_now_ns() + (uint64_t)milliseconds * NS_PER_MS;
	static char text[65536];

	(void)unused;
	while (clock_now_ns() < end) {
		int fd = open("/proc/vmallocinfo", O_RDONLY);

		require(fd >= 0, "/proc/vmallocinfo");
		while (read(fd, text, sizeof(text)) > 0)
			continue;
		close(fd);
	}
}

static OWN_FRAME void start_sandboxes(long mounts, long count)
{
	require(!unshare(CLONE_NEWNS) && !mount("none", ".", "tmpfs", 0, NULL), "mount");
	for (long i = 0; i < mounts; i++) {
		char name[32];

		snprintf(name, sizeof(name), "%ld", i);
		require(!mkdir(name, 0700) && !mount(name, name, NULL, MS_BIND, NULL), "mount");
	}
	raise(SIGSTOP);
	/* The descriptor keeps the old namespace, so that the call only copies. */
	while (count--)
		require(open("/proc/self/ns/mnt", O_RDONLY) >= 0 && !unshare(CLONE_NEWNS),
			"unshare");
	finish();
}

/* Broadcasts on loopback, so that the softirq of each datagram delivers it to every socket. */
static OWN_FRAME void flood(long milliseconds, long sockets)
{
	struct sockaddr_in to = { AF_INET,
				  htons(9999),
				  { htonl(sockets > 1 ? 0x7fffffff : INADDR_LOOPBACK) } };
	int sender = socket(AF_INET, SOCK_DGRAM, 0), on = 1;
	static char datagram[1000];

	setsockopt(sender, SOL_SOCKET, SO_BROADCAST, &on, sizeof(on));
	for (long i = 0; i < sockets; i++) {
		int receiver = socket(AF_INET, SOCK_DGRAM, 0);

		setsockopt(receiver, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on));
		setsockopt(receiver, SOL_SOCKET, SO_RCVBUF, &on, sizeof(on));
		require(!bind(receiver, (struct sockaddr *)&to, sizeof(to)), "bind");
	}
	for (uint64_t end = clock_now_ns() + (uint64_t)milliseconds * NS_PER_MS;
	     clock_now_ns() < end;)
		require(sendto(sender, datagram, sizeof(datagram), 0, (struct sockaddr *)&to,
			       sizeof(to)) > 0,
			"sendto");
}

int main(int argc, char **argv)
{
	static const struct mode modes[] = {
		{ "munmap", drop_cache },
		{ "fork", take_snapshots },
		{ "exit", exit_large },
		{ "vmallocinfo", scrape },
		{ "unshare", start_sandboxes },
		{ "udp", flood },
		{ 0 },
	};

	return run_mode(modes, argc, argv);
}
