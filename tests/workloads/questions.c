/* Does what the recipes of the manual ask about, a known number of times. */
#include <arpa/inet.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "workload.h"

static struct sockaddr_in address_of(const char *host, int port)
{
	return (struct sockaddr_in){ AF_INET, htons((uint16_t)port), { inet_addr(host) } };
}

static void send_to(const char *host, int port, long count)
{
	struct sockaddr_in to = address_of(host, port);
	int fd = socket(AF_INET, SOCK_DGRAM, 0);

	for (long i = 0; i < count; i++)
		require(sendto(fd, "ping", 4, 0, (void *)&to, sizeof(to)) == 4, "sendto");
	close(fd);
}

/* To two ports where nobody listens, and to one that is full. Prints how many that one dropped. */
static void drop_packets(long first, long second)
{
	struct sockaddr_in own = address_of("127.0.0.3", 7000);
	int fd = socket(AF_INET, SOCK_DGRAM | SOCK_NONBLOCK, 0), least = 0, dropped = 40;
	char bytes[8];

	send_to("127.0.0.1", 5353, first);
	send_to("127.0.0.2", 514, second);
	setsockopt(fd, SOL_SOCKET, SO_RCVBUF, &least, sizeof(least));
	require(!bind(fd, (void *)&own, sizeof(own)), "bind");
	send_to("127.0.0.3", 7000, dropped);
	while (read(fd, bytes, sizeof(bytes)) > 0)
		dropped--;
	fprintf(stderr, "dropped %d\n", dropped);
}

static void open_files(long missing, long through_file)
{
	for (long i = 0; i < missing; i++)
		require(open("/no/such/file", O_RDONLY) < 0, "open");
	for (long i = 0; i < through_file; i++)
		require(open("/dev/null/below", O_RDONLY) < 0, "open");
	close(open("/dev/null", O_RDONLY));
}

static void *volatile kept;

static OWN_FRAME void grow_cache(void)
{
	kept = malloc(100000);
	NO_TAIL_CALL();
}

static OWN_FRAME void parse_request(void)
{
	kept = malloc(24);
	NO_TAIL_CALL();
}

static OWN_FRAME void allocate(long large, long small)
{
	for (long i = 0; i < large; i++)
		grow_cache();
	for (long i = 0; i < small; i++)
		parse_request();
	NO_TAIL_CALL();
}

static void read_zeros(long count, long size)
{
	int fd = open("/dev/zero", O_RDONLY);
	char bytes[8192];

	for (long i = 0; i < count; i++)
		require(read(fd, bytes, (size_t)size) == size, "read");
}

static void connect_to_nobody(long port, long unused)
{
	struct sockaddr_in to = address_of("127.0.0.9", (int)port);
	struct sockaddr_in6 to6 = { AF_INET6, to.sin_port, 0, in6addr_loopback };

	(void)unused;
	require(connect(socket(AF_INET, SOCK_STREAM, 0), (void *)&to, sizeof(to)) < 0, "connect");
	require(connect(socket(AF_INET6, SOCK_STREAM, 0), (void *)&to6, sizeof(to6)) < 0,
		"connect");
}

static void send_signals(long count, long number)
{
	signal((int)number, SIG_IGN);
	for (long i = 0; i < count; i++)
		kill(getpid(), (int)number);
}

static OWN_FRAME void nap(long count, long microseconds)
{
	for (long i = 0; i < count; i++)
		usleep((useconds_t)microseconds);
	NO_TAIL_CALL();
}

/* Prints the nanoseconds that one call takes. */
static void time_calls(long count, long unused)
{
	uint64_t start = clock_now_ns();

	(void)unused;
	for (long i = 0; i < count; i++)
		syscall(SYS_getppid);
	printf("%llu\n", (unsigned long long)((clock_now_ns() - start) / (uint64_t)count));
}

int main(int argc, char **argv)
{
	static const struct mode modes[] = {
		{ "drop", drop_packets },
		{ "open", open_files },
		{ "allocate", allocate },
		{ "read", read_zeros },
		{ "connect", connect_to_nobody },
		{ "signal", send_signals },
		{ "nap", nap },
		{ "getppid", time_calls },
		{ 0 },
	};

	return run_mode(modes, argc, argv);
}
