/* Keeps recent readings of the CPUs' steal time, from /proc/stat. */
#include "epollcount/stalls/steal.h"

#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/file.h"

/* In a line "cpuN user nice system idle iowait irq softirq steal ...". */
#define STEAL_COLUMN 8

static const struct steal_reading *reading_at(const struct steal_history *history, size_t age)
{
	return &history->readings[(history->count - 1 - age) % STEAL_READINGS];
}

/* Returns the most ticks that a CPU has lost since the last reading. */
static uint64_t read_ticks(struct steal_history *history)
{
	char *text = file_read("/proc/stat"), *line = text;
	uint64_t most = 0;

	while (line && (line = strstr(line, "\ncpu"))) {
		size_t cpu = strtoul(line + strlen("\ncpu"), &line, 10);
		uint64_t ticks = 0;

		for (int column = 1; column <= STEAL_COLUMN; column++)
			ticks = strtoull(line, &line, 10);
		while (history->ticks.count <= cpu)
			*vector_push(&history->ticks) = UINT64_MAX;
		if (ticks > history->ticks.items[cpu] && ticks - history->ticks.items[cpu] > most)
			most = ticks - history->ticks.items[cpu];
		history->ticks.items[cpu] = ticks;
	}
	free(text);
	return most;
}

void steal_history_update(struct steal_history *history, uint64_t max_age_ns)
{
	struct steal_reading reading = *reading_at(history, 0);
	uint64_t now = clock_kernel_ns();

	if (history->count && now - reading.at < max_age_ns)
		return;
	reading.at = now;
	reading.ns += read_ticks(history) * (NS_PER_SECOND / (uint64_t)sysconf(_SC_CLK_TCK));
	history->readings[history->count++ % STEAL_READINGS] = reading;
}

uint64_t steal_history_since(const struct steal_history *history, uint64_t start_ns)
{
	size_t age = 0;

	while (age + 1 < history->count && age + 1 < STEAL_READINGS &&
	       reading_at(history, age)->at > start_ns)
		age++;
	return reading_at(history, 0)->ns - reading_at(history, age)->ns;
}

void steal_history_free(struct steal_history *history)
{
	vector_free(&history->ticks);
}
