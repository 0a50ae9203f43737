/* Keeps the longest latency events in a sorted list, and sites and stacks in bounded tables. */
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
		site->worst = *event;
		site->worst.function = key[2];
	}
	add_to_totals(&site->totals, event->ns);
}

struct stack_key {
	char comm[COMM_SIZE];
	uint32_t kind, cause;
	const char *names[LATENCY_MAX_FRAMES + 1];
};

static void add_to_stack(struct culprits *culprits, const struct latency_event *event)
{
	struct stack_key key = { .kind = event->kind, .cause = event->cause };
	size_t size = offsetof(struct stack_key, names) + event->stack.count * sizeof(key.names[0]);

	/* A handler is no part of the task that it interrupted. */
	if (event->cause == CAUSE_KERNEL_CODE || event->cause == CAUSE_HIGHER_PRIORITY_TASK)
		memcpy(key.comm, event->task.comm, strnlen(event->task.comm, COMM_SIZE));
	memcpy(key.names, event->stack.names, event->stack.count * sizeof(key.names[0]));
	if (table_count(&culprits->stacks) >= MAX_STACKS &&
	    !table_find(&culprits->stacks, &key, size)) {
		memset(key.comm, 0, sizeof(key.comm));
		key.names[0] = OTHER_CODE;
		size = offsetof(struct stack_key, names) + sizeof(key.names[0]);
	}
	*(uint64_t *)table_get(&culprits->stacks, &key, size, sizeof(uint64_t), NULL) += event->ns;
}

void culprits_add(struct culprits *culprits, const struct latency_event *event)
{
	add_to_worst(culprits, event);
	add_to_totals(&culprits->by_cause[event->cause], event->ns);
	if (culprits->keeps_stacks)
		add_to_stack(culprits, event);
	if (event_blames_code(event))
		add_to_site(culprits, event);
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

void culprits_report_stacks(struct report *parent, const struct culprits *culprits)
{
	struct report *list = report_add(parent, REPORT_LIST, "stacks", NULL);

	table_for_each(uint64_t, weight, &culprits->stacks) {
		struct report *row = report_row(list), *stack;
		size_t size;
		const struct stack_key *key = table_key(weight, &size);

		report_duration(row, "weight", NULL, *weight);
		stack = report_add(row, REPORT_STACK, "stack", NULL);
		for (size_t i = 0; offsetof(struct stack_key, names) + i * sizeof(void *) < size;
		     i++)
			report_text(stack, NULL, NULL, key->names[i]);
		if (key->comm[0])
			report_comm(stack, NULL, NULL, key->comm);
		if (key->cause != CAUSE_KERNEL_CODE)
			report_note(stack, NULL, "[%s]", cause_names[key->cause]);
		report_text(stack, NULL, NULL, kind_names[key->kind]);
	}
}

void culprits_clear(struct culprits *culprits)
{
	vector_free(&culprits->worst);
	table_clear(&culprits->sites, NULL);
	table_clear(&culprits->stacks, NULL);
	memset(culprits->by_cause, 0, sizeof(culprits->by_cause));
}
