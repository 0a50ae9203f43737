/*
 * Exports samples in Chrome's trace event format. Calls have no `args`, since speedscope would put
 * those into their names.
 */
#include <inttypes.h>

#include "lib/base/text.h"
#include "probesample/replay/calls.h"
#include "probesample/replay/exports.h"

/* Above any thread id. */
#define LANE_STEP (UINT64_C(1) << 22)

struct export
{
	const struct contents *contents;
	FILE *out;
	bool has_events;
	/* From a lane's id to when its last call ended. */
	struct table lanes;
	/* The calls of inner roots, which come again in the outer root's tree. */
	struct table written;
};

struct event {
	const char *name;
	uint32_t pid;
	uint64_t lane, start_ns, end_ns;
};

static void begin_event(struct export *export, const struct event *event, const char *phase)
{
	fprintf(export->out, "%s\n{\"ph\":\"%s\",\"pid\":%u,\"tid\":%" PRIu64,
		export->has_events ? "," : "", phase, event->pid, event->lane);
	export->has_events = true;
}

static void put_name(FILE *out, const char *bytes)
{
	char *text = text_for_terminal(bytes);
	json_t *string = json_string(text);

	fputs("\"name\":", out);
	json_dumpf(string, out, JSON_ENCODE_ANY | JSON_ENSURE_ASCII);
	json_decref(string);
	free(text);
}

/*
 * Times are microseconds. A call is a B and an E event: from a start and a duration, a viewer's
 * rounding can make a tail call outlast its caller, and speedscope then never ends that.
 */
static void put_event(struct export *export, const struct event *event, const char *phase)
{
	uint64_t time_ns = *phase == 'E' ? event->end_ns : event->start_ns;

	begin_event(export, event, phase);
	fprintf(export->out, ",\"ts\":%" PRIu64 ".%03" PRIu64 ",", time_ns / 1000, time_ns % 1000);
	put_name(export->out, event->name);
	fputc('}', export->out);
}

/* Viewers drop calls that overlap on one thread, as goroutines' can. Those get more lanes. */
static void choose_lane(struct export *export, const struct sample *sample, struct event *root,
			bool is_inner)
{
	char *comm = xstrndup(sample->comm, COMM_SIZE);
	uint64_t *busy_until;
	bool is_new;

	root->lane = recorded_id(sample->origin.tid);
	while (*(busy_until = table_get(&export->lanes, &root->lane, sizeof(root->lane),
					sizeof(uint64_t), &is_new)) > root->start_ns)
		root->lane += LANE_STEP;
	*busy_until = is_inner ? *busy_until : root->end_ns;
	if (is_new) {
		begin_event(export, root, "M");
		fputs(",\"name\":\"thread_name\",\"args\":{", export->out);
		put_name(export->out, comm);
		fputs("}}", export->out);
	}
	free(comm);
}

/* A call whose exit was not seen is drawn up to the end of the last call beneath it. */
static uint64_t end_of(const struct sample *sample, const struct recorded_call *call,
		       uint64_t start_ns)
{
	uint64_t end_ns = start_ns + call->duration_ns;

	for (const struct recorded_call *inner = call + 1;
	     (call->flags & CALL_LOST_EXIT) && inner < sample->calls + sample->call_count &&
	     inner->depth > call->depth;
	     inner++)
		end_ns = inner->start_ns + inner->duration_ns > end_ns
				 ? inner->start_ns + inner->duration_ns
				 : end_ns;
	return end_ns;
}

/* Returns the event that is left open, which owns its name; or one without a name. */
static struct event begin_call(struct export *export, const struct recorded_call *call,
			       struct event event, bool is_inner)
{
	const uint64_t key[] = { event.pid, call->start_ns, (uintptr_t)event.name };
	void *earlier = table_find(&export->written, key, sizeof(key));

	if (is_inner)
		table_get(&export->written, key, sizeof(key), 0, NULL);
	else if (earlier)
		table_remove(&export->written, earlier);
	if (earlier)
		return (struct event){ 0 };
	if (call->flags & CALL_HAS_NO_HOOK) {
		put_event(export, &event, "i");
		return (struct event){ 0 };
	}
	event.name = xasprintf("%s%s", event.name,
			       call->flags & CALL_IS_FOLDED   ? " [folded calls]"
			       : call->flags & CALL_LOST_EXIT ? " [exit not seen]"
							      : "");
	put_event(export, &event, "B");
	return event;
}

typedef VECTOR(struct event) open_events;

static void end_calls(struct export *export, open_events *open, size_t depth)
{
	while (open->count > depth) {
		const struct event *event = &open->items[--open->count];

		if (event->name)
			put_event(export, event, "E");
		free((char *)event->name);
	}
}

/* Folded calls were interleaved, and are laid end to end. */
static void put_calls(struct export *export, const struct sample *sample, struct event event)
{
	uint64_t free_from[RECORDING_MAX_CALL_DEPTH + 2] = { 0 };
	uint64_t limits[RECORDING_MAX_CALL_DEPTH + 2] = { UINT64_MAX };
	open_events open = { 0 };
	bool is_inner = sample->calls->flags & CALL_IS_INNER_ROOT;

	for (const struct recorded_call *call = sample->calls;
	     call < sample->calls + sample->call_count; call++) {
		uint64_t limit = limits[call->depth];

		end_calls(export, &open, call->depth);
		event.name = recorded_call_name(export->contents, call);
		event.start_ns = call->start_ns > free_from[call->depth] ? call->start_ns
									 : free_from[call->depth];
		event.start_ns = event.start_ns < limit ? event.start_ns : limit;
		event.end_ns = end_of(sample, call, event.start_ns);
		event.end_ns = event.end_ns < limit && event.end_ns >= event.start_ns ? event.end_ns
										      : limit;
		if (!call->depth)
			choose_lane(export, sample, &event, is_inner);
		free_from[call->depth] = limits[call->depth + 1] = event.end_ns;
		free_from[call->depth + 1] = event.start_ns;
		*vector_push(&open) = begin_call(export, call, event, is_inner);
	}
	end_calls(export, &open, 0);
	vector_free(&open);
}

static void put_sample(struct export *export, const struct sample *sample)
{
	const struct recorded_site *site = &export->contents->sites.items[sample->site];
	struct event event = { site->name ?: UNKNOWN_FUNCTION, recorded_id(sample->origin.pid), 0,
			       sample->origin.time, sample->origin.time };

	if (sample->call_count) {
		put_calls(export, sample, event);
		return;
	}
	for (size_t i = 0; i < export->contents->description.argument_count; i++)
		if (site->displays[i] == DISPLAY_DURATION && sample->values[i] <= event.end_ns)
			event.start_ns = event.end_ns - sample->values[i];
	choose_lane(export, sample, &event, false);
	put_event(export, &event, event.start_ns < event.end_ns ? "B" : "i");
	if (event.start_ns < event.end_ns)
		put_event(export, &event, "E");
}

void export_chrome_trace(struct selection *selection, FILE *out)
{
	struct export export = { &selection->reader.contents, out };
	struct sample sample;

	fputs("{\"displayTimeUnit\":\"ns\",\"traceEvents\":[", out);
	while (!ferror(out) && selection_next(selection, &sample))
		put_sample(&export, &sample);
	fputs("\n]}\n", out);
	table_clear(&export.lanes, NULL);
	table_clear(&export.written, NULL);
}
