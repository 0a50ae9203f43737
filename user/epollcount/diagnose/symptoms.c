/* The thresholds behind each symptom and finding. docs/reference/epollcount.md lists them. */
#include "epollcount/diagnose/symptoms.h"

/* A wait is assumed not to have slept if it took at most 131 us, or 8 us per event returned. */
#define LONGEST_BRIEF_NS UINT64_C(131072)
#define BRIEF_NS_PER_EVENT 8192

static bool is_at_least_percent(uint64_t part, uint64_t whole, unsigned int percent)
{
	return part * 100 >= whole * percent;
}

static bool never_sleeps(const struct totals *window, uint64_t length_ns)
{
	uint64_t ready = window->counters[COUNTER_READY], events = window->counters[COUNTER_EVENTS];
	uint64_t longest = ready ? events / ready * BRIEF_NS_PER_EVENT : 0, brief = 0, all = 0;
	uint64_t rate = per_second(ready, length_ns);

	longest = longest > LONGEST_BRIEF_NS ? longest : LONGEST_BRIEF_NS;
	for (size_t i = 0; i < HISTOGRAM_OCTAVES; i++) {
		all += window->buckets[TIME_WAITING][i];
		brief += i <= histogram_octave(longest) ? window->buckets[TIME_WAITING][i] : 0;
	}
	return (rate >= SLOWEST_SPIN || (rate >= 20 && per_second(events, length_ns) >= 20000)) &&
	       is_at_least_percent(brief, all, 90);
}

static bool wakes_for_nothing(const struct totals *window, uint64_t length_ns)
{
	uint64_t timeouts = window->counters[COUNTER_TIMEOUTS];

	return per_second(timeouts, length_ns) >= 50 &&
	       is_at_least_percent(timeouts,
				   totals_calls(window) - window->counters[COUNTER_EMPTY_POLLS],
				   90) &&
	       window->counters[COUNTER_EXPIRED_NS] <= timeouts * 15 * NS_PER_MS &&
	       !is_at_least_percent(window->busy_ns, length_ns, 25);
}

unsigned int symptoms_of(const struct totals *window, uint64_t length_ns)
{
	const __u64 *counters = window->counters;
	uint64_t calls = totals_calls(window);
	uint64_t polls = counters[COUNTER_EMPTY_POLLS] + counters[COUNTER_READY_POLLS];
	unsigned int found = never_sleeps(window, length_ns) ? SYMPTOM_NEVER_SLEEPS : 0;

	if (per_second(polls, length_ns) >= 10 && is_at_least_percent(polls, calls, 90))
		found |= SYMPTOM_NEVER_BLOCKS;
	if (per_second(counters[COUNTER_REPEATED_EMPTY_POLLS], length_ns) >= 1000 &&
	    is_at_least_percent(counters[COUNTER_REPEATED_EMPTY_POLLS], calls, 50))
		found |= SYMPTOM_BUSY_POLL;
	else if (wakes_for_nothing(window, length_ns))
		found |= SYMPTOM_IDLE_WAKEUPS;
	if (per_second(counters[COUNTER_FULL_BATCHES], length_ns) >= 20 &&
	    is_at_least_percent(counters[COUNTER_FULL_BATCHES], counters[COUNTER_READY], 50))
		found |= SYMPTOM_SATURATED;
	if (per_second(counters[COUNTER_INTERRUPTED], length_ns) >= 50 &&
	    is_at_least_percent(counters[COUNTER_INTERRUPTED], calls, 50))
		found |= SYMPTOM_EINTR_STORM;
	return found;
}

unsigned int lasting_symptoms(unsigned int previous, unsigned int current, bool is_spin_ruled_out)
{
	/* A spin fills batches too, even in its last window, which may be too short to show it. */
	if (((previous | current) & SYMPTOM_NEVER_SLEEPS) && !is_spin_ruled_out)
		current &= ~(unsigned int)SYMPTOM_SATURATED;
	return previous & current;
}

bool rounds_timeouts_down(const struct totals *window, uint64_t length_ns)
{
	uint64_t timeouts = window->counters[COUNTER_TIMEOUTS];

	/* Twice the millisecond leaves room for the timers' own work. */
	return timeouts &&
	       length_ns <= window->counters[COUNTER_EXPIRED_NS] + timeouts * 2 * NS_PER_MS;
}

bool is_event_unhandled(uint64_t events, uint64_t successes)
{
	return events >= 10 && successes * 100 <= events;
}

bool is_spin(uint64_t returns, uint64_t wakeups, uint64_t futile)
{
	return returns >= 20 && wakeups * 20 <= returns && is_at_least_percent(futile, returns, 90);
}

bool is_mostly_unhandled(uint64_t neglected, uint64_t events)
{
	return events && is_at_least_percent(neglected, events, 90);
}

bool feeds_itself(uint64_t feeds, uint64_t returns, uint64_t successes)
{
	return returns >= 20 && is_at_least_percent(feeds, returns, 90) && successes * 10 <= feeds;
}

bool rereads_end_of_file(uint64_t ends, uint64_t waits, uint64_t successes)
{
	return ends >= 50 && is_at_least_percent(ends, waits, 50) && successes * 10 <= ends;
}

bool is_large_share(uint64_t ns, uint64_t length_ns)
{
	return ns >= length_ns / 20;
}

/* Any busy host has the odd wait for a CPU, but only a quota that has run out throttles. */
bool are_notable_delays(uint64_t count, uint64_t max_ns, uint64_t throttled_ns, uint64_t stall_ns)
{
	return count >= SMALLEST_EPISODE || max_ns > stall_ns || throttled_ns > stall_ns / 2;
}

bool is_stranded(uint64_t ns, uint64_t waiting_ns)
{
	return ns >= 1500 * NS_PER_MS && waiting_ns >= ns / 2;
}

bool is_backlog(uint64_t ns)
{
	return ns >= NS_PER_SECOND;
}

bool wake_together(const uint64_t *wakeups, size_t threads)
{
	uint64_t most = 0;
	size_t together = 0;

	for (size_t i = 0; i < threads; i++)
		most = wakeups[i] > most ? wakeups[i] : most;
	for (size_t i = 0; i < threads; i++)
		together += wakeups[i] >= 4 && wakeups[i] * 2 >= most;
	return together >= SMALLEST_HERD;
}

bool is_herd(uint64_t wakeups, uint64_t events)
{
	return events >= 10 && wakeups >= 2 * events;
}

/*
 * The idlest worker has at most a quarter of the busiest one's events, and the busiest has at least
 * 1.5 times an even share.
 */
bool is_imbalance(const uint64_t *events, size_t workers)
{
	uint64_t most = 0, least = UINT64_MAX, all = 0;

	for (size_t i = 0; i < workers; i++) {
		most = events[i] > most ? events[i] : most;
		least = events[i] < least ? events[i] : least;
		all += events[i];
	}
	return workers >= 2 && all >= MIN_EVENTS_COMPARED && least * 4 <= most &&
	       most * workers * 2 >= all * 3;
}

bool is_steady(const uint64_t events[STEADY_WINDOWS])
{
	for (size_t i = 0; i < STEADY_WINDOWS; i++)
		for (size_t j = 0; j < STEADY_WINDOWS; j++)
			if (!events[i] || events[i] * 8 < events[j])
				return false;
	return true;
}

/*
 * Sums the binomial distribution's tail. A larger sample is scaled down, which errs towards chance.
 */
bool is_beyond_chance(uint64_t most, uint64_t all, size_t workers)
{
	const uint64_t largest_sample = 256;
	double p = 1.0 / (double)workers, term = 1, tail = 0;

	if (all > largest_sample) {
		most = most * largest_sample / all;
		all = largest_sample;
	}
	for (uint64_t i = 0; i < all; i++)
		term *= 1 - p;
	for (uint64_t k = 0; k <= all && workers > 1; k++) {
		tail += k >= most ? term : 0;
		term *= (double)(all - k) / (double)(k + 1) * p / (1 - p);
	}
	return workers > 1 && tail * (double)workers < 0.001;
}
