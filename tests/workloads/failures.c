/* System calls that fail, each for a reason of its own. */
#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <sched.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "workload.h"

static int directory, full, file, pipes[2], tcp, udp, poller;
static struct sockaddr_in taken = { AF_INET };

static void expect_failure(long result, int errnum)
{
	if (result != -1 || errno != errnum)
		errx(1, "a call gave %ld with errno %d, not %d", result, errno, errnum);
}

static void set_up(void)
{
	int holder = socket(AF_INET, SOCK_STREAM, 0);

	mkdir("/tmp/filled", 0700);
	close(open("/tmp/filled/file", O_CREAT | O_WRONLY, 0600));
	file = open("/tmp/filled/file", O_RDONLY);
	directory = open("/tmp/filled", O_RDONLY);
	full = open("/dev/full", O_WRONLY);
	tcp = socket(AF_INET, SOCK_STREAM, 0);
	udp = socket(AF_INET, SOCK_DGRAM, 0);
	poller = epoll_create1(0);
	require(!pipe(pipes) && !listen(holder, 1) &&
			!getsockname(holder, (void *)&taken, &(socklen_t){ sizeof(taken) }),
		"set up");
}

static void fail_five(void)
{
	expect_failure(mkdirat(AT_FDCWD, "/tmp/filled", 0700), EEXIST);
	expect_failure(write(full, "x", 1), ENOSPC);
	expect_failure(listen(udp, 1), EOPNOTSUPP);
	expect_failure(mprotect((void *)1, 1, 0), EINVAL);
	expect_failure(setsockopt(tcp, IPPROTO_TCP, TCP_MAXSEG, &(int){ 1 }, sizeof(int)), EINVAL);
}

static void fail_the_rest(void)
{
	/* The guest has no route to anywhere. */
	struct sockaddr_in nowhere = { AF_INET, htons(9), { inet_addr("192.0.2.1") } };
	char byte;

	expect_failure(openat(AT_FDCWD, "/tmp/filled/file/below", O_RDONLY), ENOTDIR);
	expect_failure(unlinkat(AT_FDCWD, "/tmp/filled", AT_REMOVEDIR), ENOTEMPTY);
	expect_failure(read(directory, &byte, 1), EISDIR);
	expect_failure(lseek(pipes[0], 0, SEEK_SET), ESPIPE);
	expect_failure(bind(tcp, (void *)&taken, sizeof(taken)), EADDRINUSE);
	expect_failure(socket(AF_INET, SOCK_STREAM, IPPROTO_UDP), EPROTONOSUPPORT);
	expect_failure(connect(udp, (void *)&nowhere, sizeof(nowhere)), ENETUNREACH);
	expect_failure(kill(getpid(), 99), EINVAL);
	expect_failure((long)mmap(NULL, 0, 0, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), EINVAL);
	expect_failure(epoll_ctl(poller, EPOLL_CTL_DEL, udp, NULL), ENOENT);
	expect_failure(sched_setscheduler(0, SCHED_OTHER, &(struct sched_param){ 5 }), EINVAL);
	expect_failure(mount("none", "/tmp/filled", "tmpfs", 0, "size=plenty"), EINVAL);
	expect_failure(fgetxattr(file, "trusted.absent", &byte, 1), ENODATA);
	expect_failure(ftruncate(file, 1), EINVAL);
	expect_failure(shutdown(tcp, SHUT_RD), ENOTCONN);
}

/* A tracer learns the targets of indirect calls in the pauses. */
static void fail_in_rounds(long rounds, long only_five)
{
	set_up();
	for (long i = 0; i < rounds; i++) {
		fail_five();
		if (!only_five)
			fail_the_rest();
		usleep(300000);
	}
}

/* The same work each time, in a pipe that has its buffer. */
static void write_to_pipe(long count, long unused)
{
	(void)unused;
	require(!pipe(pipes), "pipe");
	for (long i = 0; i < count; i++) {
		require(write(pipes[1], "x", 1) == 1, "write");
		usleep(300000);
	}
}

int main(int argc, char **argv)
{
	static const struct mode modes[] = {
		{ "rounds", fail_in_rounds },
		{ "pipe", write_to_pipe },
		{ 0 },
	};

	return run_mode(modes, argc, argv);
}
