/* Converts between the kernel's monotonic clock, our time namespace and CLOCK_REALTIME. */
#include "lib/base/clock.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/file.h"

static int64_t read_namespace_offset(void)
{
	char *text = file_read("/proc/self/timens_offsets");
	char *line = text ? strstr(text, "monotonic") : NULL;
	int64_t offset = 0;

	if (line) {
		offset = strtoll(line + strlen("monotonic"), &line, 10) * (int64_t)NS_PER_SECOND;
		offset += strtoll(line, NULL, 10);
	}
	free(text);
	return offset;
}

uint64_t clock_kernel_ns(void)
{
	static int64_t offset;
	static bool known;

	if (!known)
		offset = read_namespace_offset();
	known = true;
	return clock_now_ns() - (uint64_t)offset;
}

uint64_t clock_realtime_of(uint64_t kernel_ns)
{
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	return clock_ns_of(now) - (clock_kernel_ns() - kernel_ns);
}
