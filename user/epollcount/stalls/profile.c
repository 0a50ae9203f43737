/* Builds profiles from samples, merges them, and finds what dominates one. */
#include "epollcount/stalls/profile.h"

/* A new waker replaces the rarest, so the times are lower bounds. */
static void add_waker(struct stall_profile *profile, const struct waker *waker, uint64_t ns)
{
	struct waker_time *rarest = profile->wakers;

	for (struct waker_time *known = rarest; known < profile->wakers + MAX_WAKERS; known++) {
		if (known->ns && known->waker.interrupt == waker->interrupt &&
		    is_same_task(&known->waker.task, &waker->task)) {
			known->ns += ns;
			return;
		}
		rarest = known->ns < rarest->ns ? known : rarest;
	}
	if (ns > rarest->ns)
		*rarest = (struct waker_time){ *waker, ns };
}

/* `ns` has the sample's time in each part. */
static void add_sample(struct stall_profile *profile, const struct sample *sample,
		       const uint64_t *ns, struct unwinder *unwinder)
{
	uint64_t asleep_ns = ns[PART_SLEEPING] + ns[PART_STOPPED];
	struct call_path kernel = sample_kernel_path(sample, unwinder, asleep_ns != 0);
	struct call_path waking = unwinder_kernel_path(unwinder, &sample->waker_chain);
	struct sleep_evidence evidence = { &kernel, &waking, sample->waits_for_io,
					   sample->waits_for_mmap_lock };
	enum wait_reason reason = ns[PART_SLEEPING] ? wait_reason_of(&evidence) : WAIT_UNKNOWN;
	struct call_path path = { 0 };
	struct waker waker = { 0 };
	enum activity activity;

	call_path_append(&path, &sample->user);
	call_path_append(&path, &kernel);
	if (waking.frames.count) {
		waker = waker_of(&sample->waker, &waking);
		add_waker(profile, &waker, asleep_ns);
	}
	profile->reason_ns[reason] += ns[PART_SLEEPING];
	activity = activity_of(&path, &waker, reason);
	for (size_t part = 0; part < TIME_PARTS; part++) {
		call_tree_add(&profile->stacks[part], &path, ns[part]);
		profile->activity_ns[activity] += ns[part];
	}
	call_path_free(&path);
	call_path_free(&waking);
	call_path_free(&kernel);
}

void stall_profile_add_samples(struct stall_profile *profile, const struct time_split *time,
			       sample_list *samples, struct unwinder *unwinder,
			       const struct row_tracker *process)
{
	struct sample missing = { .user.problem = STACK_NOT_SAMPLED };
	uint64_t sampled[TIME_PARTS] = { 0 }, ns[TIME_PARTS];

	vector_for_each(sample, samples)
		for (size_t part = 0; part < TIME_PARTS; part++)
			sampled[part] += sample->weights[part];
	vector_for_each(sample, samples) {
		for (size_t part = 0; part < TIME_PARTS; part++)
			ns[part] = scaled(sample->weights[part], time->ns[part], sampled[part]);
		sample_unwind(sample, unwinder, process);
		add_sample(profile, sample, ns, unwinder);
	}
	for (size_t part = 0; part < TIME_PARTS; part++)
		ns[part] = sampled[part] ? 0 : time->ns[part];
	add_sample(profile, &missing, ns, unwinder);
}

void stall_profile_merge(struct stall_profile *into, const struct stall_profile *from,
			 const uint64_t *ns)
{
	uint64_t whole = time_split_total(&from->time), slept = from->time.ns[PART_SLEEPING], total;
	struct time_split time = from->time;

	memcpy(time.ns, ns, sizeof(time.ns));
	total = time_split_total(&time);
	for (size_t i = 0; i < MAX_HOLDERS; i++)
		time.holders[i].ns = scaled(time.holders[i].ns, ns[PART_RUN_QUEUE],
					    from->time.ns[PART_RUN_QUEUE]);
	time_split_add(&into->time, &time);
	into->sleeps += scaled(from->sleeps, ns[PART_SLEEPING], slept);
	for (size_t part = 0; part < TIME_PARTS; part++)
		call_tree_merge(&into->stacks[part], &from->stacks[part], ns[part]);
	for (size_t i = 0; i <= WAIT_UNKNOWN; i++)
		into->reason_ns[i] += scaled(from->reason_ns[i], ns[PART_SLEEPING], slept);
	for (size_t i = 0; i <= ACTIVITY_UNKNOWN; i++)
		into->activity_ns[i] += scaled(from->activity_ns[i], total, whole);
	for (size_t i = 0; i < MAX_WAKERS; i++)
		add_waker(into, &from->wakers[i].waker, scaled(from->wakers[i].ns, total, whole));
}

void stall_profile_free(struct stall_profile *profile)
{
	for (size_t part = 0; part < TIME_PARTS; part++)
		call_tree_free(&profile->stacks[part]);
	*profile = (struct stall_profile){ 0 };
}

/* The index of the time that is over half of them all, or else `last`. */
static unsigned int majority(const uint64_t *ns, unsigned int last)
{
	unsigned int index = 0;
	uint64_t total = 0;

	for (size_t i = 0; i <= last; i++)
		total += ns[i];
	while (index < last && ns[index] <= total / 2)
		index++;
	return index;
}

enum wait_reason stall_profile_wait_reason(const struct stall_profile *profile)
{
	return majority(profile->reason_ns, WAIT_UNKNOWN);
}

enum activity stall_profile_activity(const struct stall_profile *profile)
{
	return majority(profile->activity_ns, ACTIVITY_UNKNOWN);
}

const struct waker *stall_profile_waker(const struct stall_profile *profile)
{
	uint64_t asleep_ns =
		profile->stacks[PART_SLEEPING].weight + profile->stacks[PART_STOPPED].weight;

	for (size_t i = 0; i < MAX_WAKERS; i++)
		if (profile->wakers[i].ns > asleep_ns / 2)
			return &profile->wakers[i].waker;
	return NULL;
}
