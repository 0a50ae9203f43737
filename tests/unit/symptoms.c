/* Tests the thresholds of epollcount's symptoms. */
#include "epollcount/diagnose/symptoms.h"

#include "unit.h"

static unsigned int symptoms_in_a_second(struct totals window, uint64_t calls)
{
	window.calls[0] = calls;
	return symptoms_of(&window, NS_PER_SECOND);
}

#define WITH(...) ((struct totals){ .counters = { __VA_ARGS__ } })

Test(symptoms, saturation_needs_half_of_the_batches_and_twenty_a_second)
{
	cr_assert_eq(
		symptoms_in_a_second(WITH([COUNTER_READY] = 40, [COUNTER_FULL_BATCHES] = 20), 40),
		SYMPTOM_SATURATED);
	cr_assert(
		!symptoms_in_a_second(WITH([COUNTER_READY] = 41, [COUNTER_FULL_BATCHES] = 20), 41));
	cr_assert(
		!symptoms_in_a_second(WITH([COUNTER_READY] = 19, [COUNTER_FULL_BATCHES] = 19), 19));
}

Test(symptoms, busy_polls_and_signals_must_be_half_of_the_calls)
{
	cr_assert_eq(symptoms_in_a_second(WITH([COUNTER_REPEATED_EMPTY_POLLS] = 1000), 2000),
		     SYMPTOM_BUSY_POLL);
	cr_assert(!symptoms_in_a_second(WITH([COUNTER_REPEATED_EMPTY_POLLS] = 1000), 2001));
	cr_assert(!symptoms_in_a_second(WITH([COUNTER_REPEATED_EMPTY_POLLS] = 999), 999));
	cr_assert_eq(symptoms_in_a_second(WITH([COUNTER_INTERRUPTED] = 50), 100),
		     SYMPTOM_EINTR_STORM);
	cr_assert(!symptoms_in_a_second(WITH([COUNTER_INTERRUPTED] = 50), 101));
	cr_assert(!symptoms_in_a_second(WITH([COUNTER_INTERRUPTED] = 49), 49));
}

Test(symptoms, a_short_timer_that_does_work_is_not_idle)
{
	struct totals window =
		WITH([COUNTER_TIMEOUTS] = 90, [COUNTER_EXPIRED_NS] = 900 * NS_PER_MS);

	window.busy_ns = 249 * NS_PER_MS;
	cr_assert_eq(symptoms_in_a_second(window, 100), SYMPTOM_IDLE_WAKEUPS);
	cr_assert(!symptoms_in_a_second(window, 101));
	window.busy_ns = 250 * NS_PER_MS;
	cr_assert(!symptoms_in_a_second(window, 100));
}

Test(symptoms, a_look_is_due_when_nine_waits_in_ten_are_brief)
{
	struct totals window = WITH([COUNTER_READY] = 200);

	window.buckets[TIME_WAITING][histogram_octave(131072)] = 180;
	window.buckets[TIME_WAITING][histogram_octave(131073)] = 20;
	cr_assert_eq(symptoms_in_a_second(window, 200), SYMPTOM_NEVER_SLEEPS);
	window.buckets[TIME_WAITING][histogram_octave(131073)]++;
	cr_assert(!symptoms_in_a_second(window, 201));
}

Test(symptoms, spin)
{
	cr_assert(is_spin(100, 5, 90) && !is_spin(100, 6, 90) && !is_spin(100, 5, 89));
	cr_assert(is_spin(20, 0, 20) && !is_spin(19, 0, 19));
	cr_assert(is_event_unhandled(100, 1) && !is_event_unhandled(99, 1) &&
		  is_event_unhandled(10, 0) && !is_event_unhandled(9, 0));
}

Test(symptoms, herd_and_imbalance)
{
	cr_assert(is_herd(20, 10) && !is_herd(19, 10) && !is_herd(90, 9));
	cr_assert(wake_together((uint64_t[]){ 8, 4, 4, 0 }, 4));
	cr_assert(!wake_together((uint64_t[]){ 9, 4, 4, 0 }, 4));
	cr_assert(is_imbalance((uint64_t[]){ 80, 20 }, 2) &&
		  !is_imbalance((uint64_t[]){ 79, 21 }, 2));
	cr_assert(!is_imbalance((uint64_t[]){ 99, 0 }, 2) && !is_imbalance((uint64_t[]){ 500 }, 1));
	cr_assert(is_imbalance((uint64_t[]){ 60, 50, 50, 0 }, 4));
	cr_assert(!is_imbalance((uint64_t[]){ 59, 51, 50, 0 }, 4));
}

Test(symptoms, chance)
{
	/* One of 4 workers gets all of 5 once in 256 times, and all of 6 once in 1,024. */
	cr_assert(!is_beyond_chance(5, 5, 4) && is_beyond_chance(6, 6, 4));
	cr_assert(!is_beyond_chance(10, 10, 2) && is_beyond_chance(11, 11, 2));
	cr_assert(!is_beyond_chance(8, 16, 4) && !is_beyond_chance(0, 0, 4) &&
		  !is_beyond_chance(99, 99, 1));
	cr_assert(!is_beyond_chance(260000, 1000000, 4) && is_beyond_chance(400000, 1000000, 4));
}

Test(symptoms, steady_events)
{
	cr_assert(is_steady((uint64_t[]){ 80, 10, 40 }) && !is_steady((uint64_t[]){ 81, 10, 40 }));
	cr_assert(!is_steady((uint64_t[]){ 5, 5, 0 }) && !is_steady((uint64_t[]){ 0, 0, 0 }));
}

Test(symptoms, fair_draws_are_put_down_to_chance)
{
	unsigned int alarms = 0;

	for (int round = 0; round < 5000; round++) {
		uint64_t workers = 2 + random_below(15), draws = random_below(400), got[16] = { 0 },
			 most = 0;

		for (uint64_t i = 0; i < draws; i++) {
			uint64_t count = ++got[random_below(workers)];

			most = count > most ? count : most;
		}
		alarms += is_beyond_chance(most, draws, workers);
	}
	cr_assert_leq(alarms, 5);
}

Test(symptoms, loops_that_feed_themselves)
{
	cr_assert(feeds_itself(90, 100, 9) && !feeds_itself(89, 100, 0) &&
		  !feeds_itself(90, 100, 10));
	cr_assert(feeds_itself(20, 20, 0) && !feeds_itself(19, 19, 0));
	cr_assert(rereads_end_of_file(50, 100, 5) && !rereads_end_of_file(49, 0, 0));
	cr_assert(!rereads_end_of_file(50, 101, 0) && !rereads_end_of_file(50, 100, 6));
}

Test(symptoms, delays)
{
	cr_assert(!are_notable_delays(9, 100, 50, 100) && are_notable_delays(10, 11, 0, 100));
	cr_assert(are_notable_delays(1, 101, 0, 100) && are_notable_delays(1, 51, 51, 100));
	cr_assert(is_large_share(5, 100) && !is_large_share(4, 100));
}

Test(symptoms, waiting_bytes_and_connections)
{
	cr_assert(is_stranded(1500 * NS_PER_MS, 750 * NS_PER_MS));
	cr_assert(!is_stranded(1499 * NS_PER_MS, 1499 * NS_PER_MS) &&
		  !is_stranded(1500 * NS_PER_MS, 749 * NS_PER_MS));
	cr_assert(is_backlog(NS_PER_SECOND) && !is_backlog(NS_PER_SECOND - 1));
}

Test(symptoms, a_large_batch_may_take_longer)
{
	struct totals window = WITH([COUNTER_READY] = 20, [COUNTER_EVENTS] = 20000);

	window.buckets[TIME_WAITING][histogram_octave(8 * NS_PER_MS)] = 20;
	cr_assert_eq(symptoms_in_a_second(window, 20), SYMPTOM_NEVER_SLEEPS);
	window.counters[COUNTER_EVENTS]--;
	cr_assert(!symptoms_in_a_second(window, 20));
	window = WITH([COUNTER_READY] = 20, [COUNTER_EVENTS] = 20000);
	window.buckets[TIME_WAITING][histogram_octave(9 * NS_PER_MS)] = 20;
	cr_assert(!symptoms_in_a_second(window, 20));
	cr_assert(is_mostly_unhandled(90, 100) && !is_mostly_unhandled(89, 100));
	cr_assert(!is_mostly_unhandled(0, 0));
}

Test(symptoms, the_last_window_of_a_spin_is_not_saturation)
{
	const unsigned int spinning = SYMPTOM_NEVER_SLEEPS | SYMPTOM_SATURATED;

	cr_assert_eq(lasting_symptoms(spinning, spinning, false), SYMPTOM_NEVER_SLEEPS);
	cr_assert_eq(lasting_symptoms(spinning, SYMPTOM_SATURATED, false), 0);
	cr_assert_eq(lasting_symptoms(spinning, spinning, true), spinning);
	cr_assert_eq(lasting_symptoms(SYMPTOM_SATURATED, SYMPTOM_SATURATED, false),
		     SYMPTOM_SATURATED);
	cr_assert_eq(lasting_symptoms(0, SYMPTOM_SATURATED, true), 0);
}

Test(symptoms, rounding_explains_only_polls_that_fill_the_gaps_between_timeouts)
{
	struct totals window =
		WITH([COUNTER_TIMEOUTS] = 100, [COUNTER_EXPIRED_NS] = 800 * NS_PER_MS);

	cr_assert(rounds_timeouts_down(&window, NS_PER_SECOND));
	cr_assert(!rounds_timeouts_down(&window, NS_PER_SECOND + 1));
	cr_assert(!rounds_timeouts_down(&(struct totals){ 0 }, NS_PER_SECOND));
}
