/* Keeps the hooks' account, and picks the functions and indirect calls that lose theirs. */
#include "probesample/calls/hot_hooks.h"

#include <errno.h>

#include "lib/base/clock.h"
#include "lib/base/notes.h"
#include "lib/run/maps.h"
#include "probesample.skel.h"
#include "probesample/attach/probes.h"

/* A burst of this much is always allowed, so that a short run keeps its whole trees. */
#define FULL_CREDIT_NS (250.0 * NS_PER_MS)
#define CREDIT_AFTER_DROP_NS (FULL_CREDIT_NS / 8)

/* A function's hooks, or one indirect call's. */
struct candidate {
	struct callee *callee;
	struct indirect_call *call;
	uint64_t firings;
};

typedef VECTOR(struct candidate) candidate_list;

void hot_hooks_configure(struct probes *probes)
{
	((struct sample_settings *)&probes->skel->rodata->settings)->counts_hooks = true;
	bpf_map__set_max_entries(probes->skel->maps.hook_firings, HOOK_COUNTERS);
	bpf_map__set_max_entries(probes->skel->maps.hooked_threads, SAMPLE_MAX_THREADS);
}

int hot_hooks_open(struct hot_hooks *hot, struct call_graph *graph, struct probes *probes,
		   double ns_per_firing)
{
	*hot = (struct hot_hooks){ graph,
				   probes,
				   ns_per_firing,
				   FULL_CREDIT_NS,
				   map_mmap_readonly(probes->skel->maps.hook_firings),
				   xcalloc(HOOK_COUNTERS, sizeof(__u64)) };
	hot->window_start.clock_ns = hot->last_poll.clock_ns = clock_now_ns();
	return hot->firings ? 0 : -ENOMEM;
}

static uint64_t firings_in_window(const struct hot_hooks *hot, uint32_t counter)
{
	return hot->firings[counter] - hot->firings_before[counter];
}

/* Roots have no such hooks, and those that --also names keep theirs. */
static candidate_list list_candidates(const struct hot_hooks *hot)
{
	candidate_list all = { 0 };

	vector_for_each(each, &hot->graph->hooked) {
		struct callee *callee = *each;
		uint64_t firings = firings_in_window(hot, HOOK_COUNTER_OF_FUNCTION(callee->index));

		vector_for_each(call, &callee->indirect_calls)
			if (call->hooked_ns && call->can_be_probed)
				*vector_push(&all) = (struct candidate){
					callee, call,
					firings_in_window(hot, HOOK_COUNTER_OF_PLACE(call->number))
				};
		vector_for_each(exit, &callee->exits)
			firings += firings_in_window(hot, HOOK_COUNTER_OF_PLACE((*exit)->number));
		if (!callee->exclusion && !callee->is_wanted && firings)
			*vector_push(&all) = (struct candidate){ callee, NULL, firings };
	}
	return all;
}

static int by_most_firings(const void *left, const void *right)
{
	return COMPARE(((const struct candidate *)right)->firings,
		       ((const struct candidate *)left)->firings);
}

static void drop(const struct candidate *candidate, struct table *counters)
{
	struct callee *callee = candidate->callee;
	uint32_t counter = candidate->call ? HOOK_COUNTER_OF_PLACE(candidate->call->number)
					   : HOOK_COUNTER_OF_FUNCTION(callee->index);

	table_get(counters, &counter, sizeof(counter), 0, NULL);
	if (candidate->call) {
		candidate->call->can_be_probed = false;
		return;
	}
	callee->exclusion = EXCLUDED_AS_HOT;
	vector_for_each(exit, &callee->exits) {
		counter = HOOK_COUNTER_OF_PLACE((*exit)->number);
		if (!--(*exit)->users)
			table_get(counters, &counter, sizeof(counter), 0, NULL);
	}
}

static bool is_dropped(const void *counters, const struct hook *hook)
{
	return table_find(counters, &hook->counter, sizeof(hook->counter)) != NULL;
}

/* The rest will fire more often once the program runs faster, so this leaves them half the room. */
static bool drop_costliest(struct hot_hooks *hot, const struct hook_totals *now)
{
	double hooks_ns = now->hooks_ns - hot->window_start.hooks_ns;
	double own_ns = (double)(now->threads_ns - hot->window_start.threads_ns) - hooks_ns;
	double allowed_ns = (own_ns > 0 ? own_ns / 6 : 0) +
			    (double)(now->clock_ns - hot->window_start.clock_ns) / 200;
	candidate_list candidates = list_candidates(hot);
	struct table counters = { 0 };
	double rest_ns = 0;
	bool has_dropped;

	vector_sort(&candidates, by_most_firings);
	vector_for_each(candidate, &candidates)
		rest_ns += (double)candidate->firings * hot->ns_per_firing;
	for (size_t i = 0; i < candidates.count && rest_ns > allowed_ns; i++) {
		drop(&candidates.items[i], &counters);
		rest_ns -= (double)candidates.items[i].firings * hot->ns_per_firing;
	}
	has_dropped = table_count(&counters);
	if (has_dropped && probes_drop_hooks(hot->probes, is_dropped, &counters))
		call_graph_forget_hook_times(hot->graph);
	table_clear(&counters, NULL);
	vector_free(&candidates);
	return has_dropped;
}

static struct hook_totals read_totals(const struct hot_hooks *hot)
{
	uint64_t firings = 0;

	for (uint32_t i = 0; i < hot->graph->hooked.count; i++)
		firings += hot->firings[HOOK_COUNTER_OF_FUNCTION(i)];
	for (uint32_t i = 0; i < hot->graph->numbered_places; i++)
		firings += hot->firings[HOOK_COUNTER_OF_PLACE(i)];
	return (struct hook_totals){ (double)firings * hot->ns_per_firing,
				     hot->probes->skel->bss->hooked_threads_ns, clock_now_ns() };
}

static void begin_window(struct hot_hooks *hot)
{
	hot->window_start = hot->last_poll = read_totals(hot);
	for (uint32_t i = 0; i < hot->graph->hooked.count; i++)
		hot->firings_before[HOOK_COUNTER_OF_FUNCTION(i)] =
			hot->firings[HOOK_COUNTER_OF_FUNCTION(i)];
	for (uint32_t i = 0; i < hot->graph->numbered_places; i++)
		hot->firings_before[HOOK_COUNTER_OF_PLACE(i)] =
			hot->firings[HOOK_COUNTER_OF_PLACE(i)];
}

bool hot_hooks_poll(struct hot_hooks *hot)
{
	struct hook_totals now, *last = &hot->last_poll;
	bool has_dropped = false;

	if (!hot->firings)
		return false;
	now = read_totals(hot);
	hot->credit_ns += (double)(now.threads_ns - last->threads_ns) / 4 +
			  (double)(now.clock_ns - last->clock_ns) / 100 -
			  (now.hooks_ns - last->hooks_ns);
	*last = now;
	if (hot->credit_ns >= 0 && hot->credit_ns < FULL_CREDIT_NS)
		return false;
	if (hot->credit_ns < 0)
		has_dropped = drop_costliest(hot, &now);
	if (has_dropped)
		note_add(
			"hot_hooks",
			"Some callees were called so often that their hooks were dropped, and they "
			"are `hot` in later trees. --also keeps those that it names, and "
			"--keep-hot "
			"all.");
	hot->credit_ns = hot->credit_ns < 0 ? CREDIT_AFTER_DROP_NS : FULL_CREDIT_NS;
	begin_window(hot);
	return has_dropped;
}

void hot_hooks_close(struct hot_hooks *hot)
{
	if (hot->firings)
		map_munmap(hot->probes->skel->maps.hook_firings, hot->firings);
	free(hot->firings_before);
	*hot = (struct hot_hooks){ 0 };
}
