/* Keeps a CPU busy in known ways. The loops print their nanoseconds per round. */
#include <fcntl.h>
#include <inttypes.h>
#include <linux/kvm.h>
#include <signal.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "workload.h"

/* Nearly all in user mode, even where reading the clock is a system call. */
static void spin(long milliseconds, long unused)
{
	uint64_t end = clock_now_ns() + (uint64_t)milliseconds * NS_PER_MS;

	(void)unused;
	while (clock_now_ns() < end)
		for (volatile int i = 0; i < 500000; i++)
			continue;
}

static void pass_byte(int to, int from)
{
	char byte = 0;

	require(write(to, &byte, 1) == 1 && read(from, &byte, 1) == 1, "pipe");
}

static void time_rounds(long rounds, int to, int from)
{
	uint64_t start = clock_now_ns();

	for (long i = 0; i < rounds; i++)
		pass_byte(to, from);
	printf("%" PRIu64 "\n", (clock_now_ns() - start) / (uint64_t)(rounds ? rounds : 1));
}

/* A write and a read, with no task switch. */
static void use_pipe(long rounds, long unused)
{
	int ends[2];

	(void)unused;
	require(!pipe(ends), "pipe");
	time_rounds(rounds, ends[1], ends[0]);
}

static OWN_FRAME long victim(long number)
{
	return number + 1;
}

/* For the cost of a uprobe, and of a kprobe on do_epoll_wait(). */
static void call_function(long rounds, long in_kernel)
{
	uint64_t start = clock_now_ns();
	struct epoll_event event;

	for (long i = 0; i < rounds; i++)
		if (in_kernel)
			epoll_wait(-1, &event, 0, 0);
		else
			victim(i);
	printf("%" PRIu64 "\n", (clock_now_ns() - start) / (uint64_t)(rounds ? rounds : 1));
}

static uint64_t time_calls(long rounds, int epoll)
{
	uint64_t start = clock_now_ns();
	struct epoll_event event;

	for (long i = 0; i < rounds; i++)
		if (epoll < 0)
			getppid();
		else
			epoll_wait(epoll, &event, 1, 0);
	return (clock_now_ns() - start) / (uint64_t)(rounds ? rounds : 1);
}

/* Prints the best of ten batches: of empty waits, and of another system call. */
static void wait_and_call(long rounds, long stops_first)
{
	uint64_t best[2] = { UINT64_MAX, UINT64_MAX };
	int epoll = epoll_create1(0);

	if (stops_first)
		raise(SIGSTOP);
	for (int batch = 0; batch < 20; batch++) {
		uint64_t ns = time_calls(rounds, batch % 2 ? -1 : epoll);

		best[batch % 2] = ns < best[batch % 2] ? ns : best[batch % 2];
	}
	printf("%" PRIu64 " %" PRIu64 "\n", best[0], best[1]);
}

/* Runs until killed, mostly in the kernel. With `waits_too`, half are empty polls. */
static void make_system_calls(long waits_too, long unused)
{
	int epoll = epoll_create1(0);
	struct epoll_event event;

	(void)unused;
	for (;;) {
		getppid();
		if (waits_too)
			epoll_wait(epoll, &event, 1, 0);
	}
}

/* Each executable mapping makes the kernel send an mmap sideband record. */
static void map_code(long count, long unused)
{
	(void)unused;
	while (count--)
		munmap(mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1);
}

/* Maps that many files of code, and keeps them. Says so, and with `seconds` stays that long. */
static void keep_code(long count, long seconds)
{
	for (long i = 0; i < count; i++) {
		int fd = memfd_create("code", 0);

		require(mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0) != MAP_FAILED,
			"mmap");
		close(fd);
	}
	puts("mapped");
	fflush(stdout);
	sleep((unsigned int)seconds);
}

/* Two task switches per round. */
static void ping_pong(long rounds, long unused)
{
	int ping[2], pong[2];
	char byte;

	(void)unused;
	require(!pipe(ping) && !pipe(pong), "pipe");
	if (!fork()) {
		close(ping[1]);
		while (read(ping[0], &byte, 1) == 1 && write(pong[1], &byte, 1) == 1)
			continue;
		_exit(0);
	}
	time_rounds(rounds, ping[1], pong[0]);
	close(ping[1]);
	wait(NULL);
}

#ifdef __x86_64__
long starts_stepped(long number);
long starts_with_push(long number);

/* As gcc compiles a function that first checks its argument, and one that first saves a register.
 */
__asm__(".text; .globl starts_stepped, starts_with_push\n"
	".type starts_stepped, @function; .type starts_with_push, @function\n"
	".balign 16; starts_stepped: .cfi_startproc\n"
	"test %rdi, %rdi; js 1f; lea 1(%rdi), %rax; ret; 1: xor %eax, %eax; ret\n"
	".cfi_endproc; .size starts_stepped, . - starts_stepped\n"
	".balign 16; starts_with_push: .cfi_startproc\n"
	"push %rbx; .cfi_def_cfa_offset 16; lea 1(%rdi), %rax; pop %rbx; .cfi_def_cfa_offset 8; "
	"ret\n"
	".cfi_endproc; .size starts_with_push, . - starts_with_push");

/* Waits for a tracer. Prints the best of ten batches, for each of those two functions. */
static void call_probed(long rounds, long unused)
{
	uint64_t best[2] = { UINT64_MAX, UINT64_MAX };

	(void)unused;
	raise(SIGSTOP);
	for (int batch = 0; batch < 20; batch++) {
		uint64_t start = clock_now_ns(), ns;

		for (long i = 0; i < rounds; i++)
			(batch % 2 ? starts_with_push : starts_stepped)(i);
		ns = (clock_now_ns() - start) / (uint64_t)(rounds ? rounds : 1);
		best[batch % 2] = ns < best[batch % 2] ? ns : best[batch % 2];
	}
	printf("%" PRIu64 " %" PRIu64 "\n", best[0], best[1]);
}

static void ignore_signal(int number)
{
	(void)number;
}

/* A real-mode guest that jumps to itself. Prints how many rounds of its loop it made. */
static void run_guest(long milliseconds, long unused)
{
	/* inc dword [0x100]; jmp back */
	static const uint8_t code[] = { 0x66, 0xff, 0x06, 0x00, 0x01, 0xeb, 0xf9 };
	uint32_t *memory =
		mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	struct kvm_userspace_memory_region region = { .memory_size = 4096,
						      .userspace_addr = (uintptr_t)memory };
	int vm = ioctl(open("/dev/kvm", O_RDWR), KVM_CREATE_VM, 0), cpu;
	struct kvm_regs registers = { .rflags = 2 };
	struct kvm_sregs segments;

	(void)unused;
	memcpy(memory, code, sizeof(code));
	require(!ioctl(vm, KVM_SET_USER_MEMORY_REGION, &region), "KVM");
	cpu = ioctl(vm, KVM_CREATE_VCPU, 0);
	require(!ioctl(cpu, KVM_GET_SREGS, &segments), "vCPU");
	segments.cs.base = segments.cs.selector = 0;
	require(!ioctl(cpu, KVM_SET_SREGS, &segments) && !ioctl(cpu, KVM_SET_REGS, &registers),
		"vCPU");
	signal(SIGALRM, ignore_signal);
	ualarm((useconds_t)milliseconds * 1000, 0);
	require(ioctl(cpu, KVM_RUN, 0) < 0, "the guest stopped");
	printf("%" PRIu32 "\n", memory[0x100 / sizeof(*memory)]);
}
#endif

int main(int argc, char **argv)
{
	static const struct mode modes[] = {
		{ "spin", spin },
		{ "pipe", use_pipe },
		{ "call", call_function },
		{ "waits", wait_and_call },
		{ "system-calls", make_system_calls },
		{ "map-code", map_code },
		{ "keep-code", keep_code },
		{ "ping-pong", ping_pong },
#ifdef __x86_64__
		{ "probed", call_probed },
		{ "guest", run_guest },
#endif
		{ 0 },
	};

	return run_mode(modes, argc, argv);
}
