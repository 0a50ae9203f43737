/* Functions that fail, among calls that return the same error and are not its origin. */
#include <bpf/bpf.h>
#include <errno.h>
#include <fcntl.h>
#include <netdb.h>
#include <netinet/in.h>
#include <stdio.h>
#include <unistd.h>

#include "workload.h"

static volatile int sink;

#define RETURNS(name, result)                                                                      \
	static OWN_FRAME int name(void)                                                            \
	{                                                                                          \
		sink = 0;                                                                          \
		return result;                                                                     \
	}
RETURNS(cache_miss, -1)
RETURNS(is_invalid, 1)
RETURNS(write_row, -EIO)
RETURNS(roll_back, -EIO)
RETURNS(read_left, -EIO)
RETURNS(read_right, -EIO)

static OWN_FRAME int t_after_tolerated_open(void)
{
	int settings = open("/absent", O_RDONLY);

	if (settings >= 0)
		close(settings);
	if (listen(-1, 1) < 0)
		return -1;
	return sink;
}

static OWN_FRAME int t_after_cache_miss(void)
{
	if (cache_miss() >= 0)
		return 0;
	return is_invalid() ? -1 : 0;
}

static OWN_FRAME int t_before_rollback(void)
{
	int err = write_row();

	if (err && roll_back())
		sink = getppid();
	return err;
}

/* The last test is of the rollback, but the function fails either way. */
static OWN_FRAME int t_own_before_rollback(void)
{
	if (!is_invalid())
		return 0;
	if (roll_back())
		sink = getppid();
	return -EIO;
}

static OWN_FRAME int t_through_stack(void)
{
	volatile int err = write_row();

	sink = roll_back();
	return err;
}

/* Which of the two it returns depends on memory. */
static OWN_FRAME int t_either(void)
{
	int left = read_left(), right = read_right();

	return sink ? left : right;
}

static OWN_FRAME void read_disk(int *err)
{
	*err = sink - EIO;
}

static OWN_FRAME int s_overwritten(void)
{
	int err = write_row();

	if (err)
		read_disk(&err);
	return err;
}

static OWN_FRAME int s_out_parameter(void)
{
	int err = 0;

	read_disk(&err);
	return err;
}

/* As remove() does, by errno. */
static OWN_FRAME int s_retried_by_memory(void)
{
	if (!write_row())
		return 0;
	return sink ? getppid() : -EIO;
}

static void fail_through_memory(long unused, long also_unused)
{
	(void)unused;
	(void)also_unused;
	sink = s_overwritten();
	sink = 0;
	sink = s_out_parameter();
	sink = s_retried_by_memory();
}

/* Each but the failed read leaves the errno of the open. */
static void read_to_the_end(long unused, long also_unused)
{
	FILE *empty = fopen("/dev/null", "r"), *directory = fopen("/", "r");

	(void)unused;
	(void)also_unused;
	usleep(1000);
	require(empty && directory && open("/absent", O_RDONLY) < 0, "open");
	require(fgetc(empty) == EOF && fgetc(directory) == EOF, "fgetc");
	require(getaddrinfo("name", NULL, &(struct addrinfo){ .ai_flags = AI_NUMERICHOST },
			    &(struct addrinfo *){ NULL }) == EAI_NONAME,
		"getaddrinfo");
	fclose(empty);
	fclose(directory);
}

static void fail(long unused, long also_unused)
{
	(void)unused;
	(void)also_unused;
	/* arm64 kernels learn a thread's pointer, which leads to its errno, at a context switch. */
	usleep(1000);
	t_after_tolerated_open();
	t_after_cache_miss();
	t_before_rollback();
	t_own_before_rollback();
	t_through_stack();
	t_either();
}

// NOLINTNEXTLINE(misc-no-recursion)
static OWN_FRAME int pass_down(long levels, int err)
{
	if (levels)
		err = pass_down(levels - 1, err);
	NO_TAIL_CALL();
	return err;
}

static OWN_FRAME int deep(long levels)
{
	int err = pass_down(levels, -EPERM);

	NO_TAIL_CALL();
	return err;
}

static void descend(long levels, long count)
{
	for (long i = 0; i < count; i++)
		deep(levels);
}

/* To a port of this machine that is bound, and not listening. */
static void be_refused(long rounds, long unused)
{
	struct sockaddr_in address = { AF_INET, 0, { htonl(INADDR_LOOPBACK) } };
	int closed = socket(AF_INET, SOCK_STREAM, 0);
	socklen_t size = sizeof(address);

	(void)unused;
	require(!bind(closed, (void *)&address, size) &&
			!getsockname(closed, (void *)&address, &size),
		"bind");
	for (long i = 0; i < rounds; i++) {
		int client = socket(AF_INET, SOCK_STREAM, 0);

		require(connect(client, (void *)&address, size) && errno == ECONNREFUSED,
			"connect");
		close(client);
		sleep(1);
	}
}

static void create_keyless_map(long rounds, long unused)
{
	(void)unused;
	for (long i = 0; i < rounds; i++) {
		require(bpf_map_create(BPF_MAP_TYPE_HASH, NULL, 0, 4, 1, NULL) == -EINVAL, "bpf");
		sleep(1);
	}
}

int main(int argc, char **argv)
{
	static const struct mode modes[] = {
		{ "fail", fail },
		{ "memory", fail_through_memory },
		{ "eof", read_to_the_end },
		{ "descend", descend },
		{ "refused", be_refused },
		{ "keyless", create_keyless_map },
		{ 0 },
	};

	return run_mode(modes, argc, argv);
}
