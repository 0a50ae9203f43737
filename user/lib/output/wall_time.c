/* Converts a time on the kernel's clock to ISO 8601. */
#include "lib/output/wall_time.h"

#include <stdlib.h>

#include "lib/base/alloc.h"
#include "lib/base/clock.h"

void report_wall_time(struct report *parent, const char *key, const char *label, uint64_t kernel_ns)
{
	struct timespec wall = clock_timespec(clock_realtime_of(kernel_ns));
	char seconds[32], *text;
	struct tm utc;

	strftime(seconds, sizeof(seconds), "%Y-%m-%dT%H:%M:%S", gmtime_r(&wall.tv_sec, &utc));
	text = xasprintf("%s.%03ldZ", seconds, wall.tv_nsec / (long)NS_PER_MS);
	report_text(parent, key, label, text);
	free(text);
}
