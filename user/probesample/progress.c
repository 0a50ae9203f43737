/* Redraws the progress line on stderr five times a second, from 200 ms into a step. */
#include "probesample/progress.h"

#include <stdbool.h>
#include <stdio.h>
#include <unistd.h>

#include "lib/base/clock.h"

#define PERIOD_NS (200 * NS_PER_MS)
#define ERASE_LINE "\r\033[K"

static uint64_t next_at;
static bool is_shown;

void progress_show(const char *step, size_t done, size_t total)
{
	uint64_t now = clock_now_ns();
	bool is_first = !next_at;

	if (now < next_at)
		return;
	next_at = now + PERIOD_NS;
	if (is_first || !isatty(STDERR_FILENO))
		return;
	fprintf(stderr, ERASE_LINE "%s: %zu", step, done);
	if (total)
		fprintf(stderr, " of %zu", total);
	is_shown = true;
}

void progress_end(void)
{
	if (is_shown)
		fputs(ERASE_LINE, stderr);
	is_shown = false;
	next_at = 0;
}
