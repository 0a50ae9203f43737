/* Times one probe hit at startup, and multiplies that cost by each CPU's rate of hits. */
#include "probesample/attach/overhead.h"

#include <unistd.h>

#include "lib/base/clock.h"

#define ROUNDS 5
#define CALLS_PER_ROUND 200
#define SHORTEST_WINDOW_NS (200 * NS_PER_MS)

static uint64_t fastest_round(void (*volatile function)(void))
{
	uint64_t best = UINT64_MAX;

	for (int round = 0; round < ROUNDS; round++) {
		uint64_t start = clock_now_ns(), took;

		for (int call = 0; call < CALLS_PER_ROUND; call++)
			function();
		took = clock_now_ns() - start;
		best = took < best ? took : best;
	}
	return best;
}

int overhead_calibrate(struct overhead *overhead, const struct probes *probes)
{
	enum stage stage = probes->kind == &tracepoint_kind ? STAGE_TRACEPOINT : STAGE_ONLY;
	void (*timed)(void);
	uint64_t bare, probed;
	int fd;

	probes->kind->attach_for_calibration(probes->sites, -1, &timed);
	bare = fastest_round(timed);
	fd = probes->kind->attach_for_calibration(
		probes->sites, bpf_program__fd(probes->programs->templates[stage]), &timed);
	if (fd < 0)
		return error_system(fd, "cannot time a probe");
	probed = fastest_round(timed);
	close(fd);
	overhead->ns_per_firing = (double)(probed > bare ? probed - bare : 1) / CALLS_PER_ROUND;
	log_verbose("a probe costs %.0f ns", overhead->ns_per_firing);
	return 0;
}

/* A uprobe has been timed on a stepped instruction, as an exit is. Most entries cost far less. */
uint64_t overhead_of_call(const struct overhead *overhead, const struct probes *probes)
{
	return (uint64_t)(overhead->ns_per_firing * (probes->kind->in_kernel ? 2 : 1));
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
