/* Keeps each CPU's latest events as disjoint spans, and merges a new one with those it meets. */
#include "preemptlat/overlaps.h"

/* An event with over half this many nested in it may count the time of the oldest again. */
#define MAX_SPANS 1024

struct span {
	uint64_t start_ns, end_ns;
	/* The operation of the event that ended last, and its part of the span. */
	const char *operation;
	uint64_t operation_ns;
};

typedef VECTOR(struct span) span_list;

void overlaps_add(struct overlaps *overlaps, struct latency_event *event)
{
	span_list *spans =
		table_get(&overlaps->by_cpu, &event->cpu, sizeof(event->cpu), sizeof(*spans), NULL);
	uint64_t start = event->end_ns - event->ns;
	struct span merged = { start, event->end_ns, event->operation };

	event->share = (struct event_share){ .ns = event->ns };
	for (; spans->count && spans->items[spans->count - 1].end_ns >= start; spans->count--) {
		const struct span *met = &spans->items[spans->count - 1];

		event->share.ns -= time_in_common(met->start_ns, met->end_ns, start, event->end_ns);
		merged.start_ns = met->start_ns < merged.start_ns ? met->start_ns : merged.start_ns;
		merged.end_ns = met->end_ns > merged.end_ns ? met->end_ns : merged.end_ns;
		if (met->operation == event->operation) {
			event->share.joined++;
			merged.operation_ns += met->operation_ns;
		}
	}
	merged.operation_ns += event->share.ns;
	event->share.whole_ns = merged.operation_ns;
	if (spans->count == MAX_SPANS) {
		spans->count = MAX_SPANS / 2;
		memcpy(spans->items, spans->items + spans->count, spans->count * sizeof(merged));
	}
	*vector_push(spans) = merged;
}

static void free_spans(void *spans)
{
	vector_free((span_list *)spans);
}

void overlaps_free(struct overlaps *overlaps)
{
	table_clear(&overlaps->by_cpu, free_spans);
}
