#include "probesample/overhead.h"

#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "probesample/hook.h"
#include "symbols/processes.h"

#define ROUNDS 5
#define CALLS_PER_ROUND 200
#define SHORTEST_WINDOW_NS (200 * NS_PER_MS)

#ifdef __x86_64__
#define RARE_SYSCALL_ENTRY "__x64_sys_getpgid"
#else
#define RARE_SYSCALL_ENTRY "__arm64_sys_getpgid"
#endif

static volatile long sink;

/* Its first instruction is one that the kernel steps over, as it does most. */
static void __attribute__((noinline)) user_victim(void)
{
	sink = 1;
}

static void kernel_victim(void)
{
	sink = syscall(SYS_getpgid, 0);
}

static uint64_t fastest_round(void (*volatile victim)(void))
{
	uint64_t best = UINT64_MAX;

	for (int round = 0; round < ROUNDS; round++) {
		uint64_t start = clock_now_ns(), took;

		for (int call = 0; call < CALLS_PER_ROUND; call++)
			victim();
		took = clock_now_ns() - start;
		best = took < best ? took : best;
	}
	return best;
}

static uint64_t own_file_offset(uint64_t address)
{
	struct processes processes = { 0 };
	const struct mapping *mapping;
	uint64_t offset;

	processes_scan(&processes, (uint32_t)getpid());
	mapping = process_mapping_at(processes_find(&processes, (uint32_t)getpid()), address);
	offset = mapping ? address - mapping->start + mapping->offset : 0;
	processes_free(&processes);
	return offset;
}

int overhead_calibrate(struct overhead *overhead, bool in_kernel, int program)
{
	void (*victim)(void) = in_kernel ? kernel_victim : user_victim;
	uint64_t bare = fastest_round(victim), probed;
	struct hook hook = { .symbol = RARE_SYSCALL_ENTRY };
	int fd;

	if (!in_kernel)
		hook = (struct hook){ "/proc/self/exe", getpid(),
				      own_file_offset((uintptr_t)victim) };
	fd = hook_attach(&hook, program, NULL);
	if (fd < 0)
		return error_system(fd, "--max-overhead: cannot time a probe");
	probed = fastest_round(victim);
	close(fd);
	overhead->ns_per_firing = (double)(probed > bare ? probed - bare : 1) / CALLS_PER_ROUND;
	log_verbose("a probe costs %.0f ns", overhead->ns_per_firing);
	return 0;
}

double overhead_share(struct overhead *overhead, const volatile __u64 *fired, __u64 now)
{
	__u64 window = now - overhead->since_ns, most = 0;
	bool is_first = !overhead->since_ns;

	if (window < SHORTEST_WINDOW_NS)
		return 0;
	overhead->since_ns = now;
	for (size_t cpu = 0; cpu < FIRED_COUNTERS; cpu++) {
		__u64 total = fired[cpu * FIRED_STRIDE];

		if (total - overhead->fired[cpu] > most)
			most = total - overhead->fired[cpu];
		overhead->fired[cpu] = total;
	}
	return is_first ? 0 : (double)most * overhead->ns_per_firing / (double)window;
}
