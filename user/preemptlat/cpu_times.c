/* Takes deltas of /proc/stat and of the passive engine's counters. */
#include "preemptlat/cpu_times.h"

#include <ctype.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/text.h"

enum stat_column {
	IDLE = 3,
	IOWAIT = 4,
	STEAL = 7,
	COLUMNS
};

/* The sum of idle and iowait can step back a little. */
static void advance(__u64 *seen, __u64 now, __u64 *interval, __u64 *whole_run)
{
	*interval = now > *seen ? now - *seen : 0;
	*whole_run += *interval;
	*seen += *interval;
}

#define ADVANCE(times, cpu, member, now)                                                           \
	advance(&(times)->seen[cpu].member, now, &(times)->interval[cpu].member,                   \
		&(times)->whole_run[cpu].member)

static void take_line(struct cpu_times *times, char *line)
{
	uint64_t unit = NS_PER_SECOND / (uint64_t)sysconf(_SC_CLK_TCK), ns[COLUMNS];
	size_t cpu;

	if (!text_starts_with(line, "cpu") || !isdigit((unsigned char)line[3]))
		return;
	cpu = strtoul(line + 3, &line, 10);
	for (size_t i = 0; i < COLUMNS; i++)
		ns[i] = strtoull(line, &line, 10) * unit;
	if (cpu < times->cpu_count) {
		ADVANCE(times, cpu, idle_ns, ns[IDLE] + ns[IOWAIT]);
		ADVANCE(times, cpu, steal_ns, ns[STEAL]);
	}
}

void cpu_times_update(struct cpu_times *times, const volatile struct cpu_state *cpus)
{
	char *text = file_read("/proc/stat"), *rest = text, *line;

	memset(times->interval, 0, times->cpu_count * sizeof(*times->interval));
	while ((line = strsep(&rest, "\n")))
		take_line(times, line);
	free(text);
	for (size_t cpu = 0; cpu < times->cpu_count; cpu++) {
		ADVANCE(times, cpu, ticking_ns, cpus[cpu].passive.ticking_ns);
		ADVANCE(times, cpu, contended_ns, cpus[cpu].passive.contended_ns);
	}
}

void cpu_times_init(struct cpu_times *times, size_t cpu_count,
		    const volatile struct cpu_state *cpus)
{
	struct cpu_time *all = xcalloc(3 * cpu_count, sizeof(*all));

	*times = (struct cpu_times){ cpu_count, all, all + cpu_count, all + 2 * cpu_count };
	cpu_times_update(times, cpus);
	memset(times->whole_run, 0, cpu_count * sizeof(*all));
}

void cpu_times_free(struct cpu_times *times)
{
	free(times->interval);
	*times = (struct cpu_times){ 0 };
}
