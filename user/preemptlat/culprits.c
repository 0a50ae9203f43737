/* Keeps the longest latency events in a sorted list, and the totals in bounded tables. */
#include "preemptlat/culprits.h"

static void add_to_totals(struct event_totals *totals, uint64_t ns)
{
	totals->count++;
	totals->total_ns += ns;
	if (ns > totals->max_ns)
		totals->max_ns = ns;
}

static void add_to_worst(struct culprits *culprits, const struct latency_event *event)
{
	size_t at;

	if (culprits->worst.count < MAX_WORST)
		vector_push(&culprits->worst);
	else if (event->ns <= culprits->worst.items[MAX_WORST - 1].ns)
		return;
	for (at = culprits->worst.count - 1; at && culprits->worst.items[at - 1].ns < event->ns;
	     at--)
		culprits->worst.items[at] = culprits->worst.items[at - 1];
	culprits->worst.items[at] = *event;
}

/* The symbolizer interns names, so their addresses will do as keys. */
static void add_to_site(struct culprits *culprits, const struct latency_event *event)
{
	const void *key[] = { kind_names[event->kind], cause_names[event->cause], event->function };
	struct culprit *site = table_find(&culprits->sites, key, sizeof(key));

	if (!site && table_count(&culprits->sites) >= MAX_SITES)
		key[2] = OTHER_CODE;
	if (!site)
		site = table_get(&culprits->sites, key, sizeof(key), sizeof(*site), NULL);
	if (event->ns > site->totals.max_ns) {
		site->kind = event->kind;
		site->cause = event->cause;
		site->function = key[2];
		site->task = event->task;
		site->stack = event->stack;
	}
	add_to_totals(&site->totals, event->ns);
}

static void add_to_function(struct culprits *culprits, struct operation *operation,
			    const struct latency_event *event)
{
	const void *key[] = { operation, event->function };
	uint64_t *ns = table_find(&culprits->functions, key, sizeof(key));

	if (!event->function || (!ns && table_count(&culprits->functions) >= MAX_STACKS))
		return;
	ns = ns ?: table_get(&culprits->functions, key, sizeof(key), sizeof(*ns), NULL);
	*ns += event->share.ns;
	if (*ns >= operation->function_ns) {
		operation->function = event->function;
		operation->function_ns = *ns;
	}
}

static bool is_better_example(const struct latency_event *event,
			      const struct latency_event *example)
{
	if (!event->user_stack.count != !example->user_stack.count)
		return event->user_stack.count;
	return event->ns > example->ns;
}

static void add_to_operation(struct culprits *culprits, const struct latency_event *event)
{
	const char *name = event->operation;
	struct operation *operation = table_find(&culprits->operations, &name, sizeof(name));
	struct event_totals *totals;

	if (!operation && table_count(&culprits->operations) >= MAX_OPERATIONS)
		name = OTHER_CODE;
	operation = operation
			    ?: table_get(&culprits->operations, &name, sizeof(name),
					 sizeof(*operation), NULL);
	operation->name = name;
	totals = &operation->totals;
	/* The events that it joins may have been in the last interval. */
	totals->count =
		totals->count > event->share.joined ? totals->count + 1 - event->share.joined : 1;
	totals->total_ns += event->share.ns;
	if (event->share.whole_ns > totals->max_ns)
		totals->max_ns = event->share.whole_ns < totals->total_ns ? event->share.whole_ns
									  : totals->total_ns;
	add_to_function(culprits, operation, event);
	operation->has_several_tasks |=
		event->is_in_task && operation->example.is_in_task &&
		strncmp(event->task.name.comm, operation->example.task.name.comm, COMM_SIZE) != 0;
	if (is_better_example(event, &operation->example))
		operation->example = *event;
}

static void add_to_stack(struct culprits *culprits, const struct latency_event *event)
{
	const struct frame_names *frames = &event->stack.frames;
	struct stack_key key = { .kind = event->kind,
				 .cause = event->cause,
				 .operation = event->operation };
	size_t size = offsetof(struct stack_key, names) + frames->count * sizeof(key.names[0]);
	struct stack_weight *weight;

	/* A handler is no part of the task that it interrupted. */
	if (event->cause == CAUSE_KERNEL_CODE || event->is_in_task)
		memcpy(key.comm, event->task.name.comm, strnlen(event->task.name.comm, COMM_SIZE));
	memcpy(key.names, frames->names, frames->count * sizeof(key.names[0]));
	if (table_count(&culprits->stacks) >= MAX_STACKS &&
	    !table_find(&culprits->stacks, &key, size)) {
		memset(key.comm, 0, sizeof(key.comm));
		key.operation = key.names[0] = OTHER_CODE;
		size = offsetof(struct stack_key, names) + sizeof(key.names[0]);
	}
	weight = table_get(&culprits->stacks, &key, size, sizeof(*weight), NULL);
	weight->ns += event->ns;
	weight->share_ns += event->share.ns;
}

void culprits_add(struct culprits *culprits, const struct latency_event *event)
{
	add_to_worst(culprits, event);
	add_to_totals(&culprits->by_cause[event->cause], event->ns);
	if (culprits->keeps_stacks)
		add_to_stack(culprits, event);
	if (event_blames_code(event))
		add_to_site(culprits, event);
	if (event->cause == CAUSE_HYPERVISOR_OR_FIRMWARE)
		*(uint64_t *)table_get(&culprits->stolen, &event->cpu, sizeof(event->cpu),
				       sizeof(uint64_t), NULL) += event->ns;
	if (event->is_own) {
		add_to_totals(&culprits->own, event->ns);
		return;
	}
	if (event->operation)
		add_to_operation(culprits, event);
	if (event->ns > culprits->longest_foreign.ns)
		culprits->longest_foreign = *event;
}

static int by_max(const void *left, const void *right)
{
	const struct culprit *a = *(struct culprit *const *)left,
			     *b = *(struct culprit *const *)right;

	return COMPARE(b->totals.max_ns, a->totals.max_ns)
		       ?: COMPARE(b->totals.total_ns, a->totals.total_ns);
}

static int by_total_time(const void *left, const void *right)
{
	const struct culprit *a = *(struct culprit *const *)left,
			     *b = *(struct culprit *const *)right;

	return COMPARE(b->totals.total_ns, a->totals.total_ns) ?: by_max(left, right);
}

culprit_list culprits_ranked(const struct culprits *culprits, bool by_total)
{
	culprit_list list = { 0 };

	table_for_each(struct culprit, site, &culprits->sites)
		*vector_push(&list) = site;
	vector_sort(&list, by_total_time);
	for (size_t i = 0; i < list.count; i++)
		list.items[i]->rank_by_total = i + 1;
	vector_sort(&list, by_max);
	for (size_t i = 0; i < list.count; i++)
		list.items[i]->rank_by_max = i + 1;
	if (by_total)
		vector_sort(&list, by_total_time);
	return list;
}

static int costliest_first(const void *left, const void *right)
{
	const struct operation *a = *(struct operation *const *)left,
			       *b = *(struct operation *const *)right;

	return COMPARE(b->totals.total_ns, a->totals.total_ns) ?: strcmp(a->name, b->name);
}

operation_list culprits_ranked_operations(const struct culprits *culprits)
{
	operation_list list = { 0 };

	table_for_each(struct operation, operation, &culprits->operations)
		*vector_push(&list) = operation;
	vector_sort(&list, costliest_first);
	return list;
}

void culprits_clear(struct culprits *culprits)
{
	vector_free(&culprits->worst);
	table_clear(&culprits->operations, NULL);
	table_clear(&culprits->functions, NULL);
	table_clear(&culprits->sites, NULL);
	table_clear(&culprits->stacks, NULL);
	table_clear(&culprits->stolen, NULL);
	*culprits = (struct culprits){ .keeps_stacks = culprits->keeps_stacks };
}
