/* Parses and validates a recording's records, which are untrusted input. */
#include "probesample/recording/contents.h"

#include <inttypes.h>

#include "lib/perf/cursor.h"
#include "probesample/recording/metadata.h"

static struct cursor body_of(const struct perf_event_header *record)
{
	return cursor_over(record + 1, record->size - sizeof(*record));
}

/* Returns the enum own_kind of a PERF_RECORD_OWN record, or 0 for any other record. */
static uint32_t own_kind(const struct perf_event_header *record, struct cursor *body)
{
	*body = body_of(record);
	return record->type == PERF_RECORD_OWN && cursor_u32(body) == OWN_MAGIC ? cursor_u32(body)
										: 0;
}

static json_t *take_json(struct cursor *body)
{
	const char *text = cursor_text(body);

	return text ? json_loads(text, 0, NULL) : NULL;
}

int contents_begin(struct contents *contents, const struct perf_event_header *record,
		   const char *name)
{
	struct cursor body;
	uint64_t version;
	bool is_intact;
	json_t *json;

	if (own_kind(record, &body) != OWN_DESCRIPTION)
		return error_failed("%s was not made by probesample: read it with perf", name);
	json = take_json(&body);
	version = version_from_json(json);
	is_intact = description_from_json(json, &contents->texts, &contents->description);
	json_decref(json);
	if (version > RECORDING_VERSION)
		return error_failed("%s has format version %" PRIu64 ", and this probesample reads "
				    "up to %d: use a newer one",
				    name, version, RECORDING_VERSION);
	return version && is_intact ? 0 : error_failed("the description in %s is damaged", name);
}

static const char *keep(struct contents *contents, const char *text)
{
	return text && *text ? table_intern(&contents->texts, text) : NULL;
}

static bool take_frame(struct contents *contents, struct cursor *body)
{
	uint32_t id = cursor_u32(body), kind = cursor_u32(body), flags;
	const char *name = cursor_text(body), *object = cursor_text(body);
	struct recorded_frame *frame;

	if (!name || !object || id != contents->frames.count || kind > CODE_USER)
		return false;
	frame = vector_push(&contents->frames);
	frame->kind = kind;
	frame->name = keep(contents, name);
	frame->object = keep(contents, object);
	/* The remaining fields are optional: a cursor past its end yields 0 or NULL. */
	flags = cursor_u32(body);
	frame->is_inlined = flags & FRAME_IS_INLINED;
	frame->has_source = flags & FRAME_HAS_SOURCE;
	frame->line = cursor_u32(body);
	frame->address = cursor_u64(body);
	frame->file = keep(contents, cursor_text(body));
	frame->offset = cursor_u64(body) ?: frame->address;
	if (!frame->name && frame->object && kind == CODE_USER) {
		char *label = unknown_function_label(frame->object, frame->offset);

		frame->label = keep(contents, label);
		free(label);
	}
	return true;
}

static bool take_stack(struct contents *contents, struct cursor *body)
{
	uint32_t id = cursor_u32(body);
	const char *key = body->next;
	uint32_t flags = cursor_u32(body), count = cursor_u32(body);
	const uint32_t *frames = cursor_take(body, count, sizeof(*frames));
	struct recorded_stack *stack;

	if (!frames || id != contents->stacks.count || count > RECORDING_MAX_FRAMES)
		return false;
	for (size_t i = 0; i < count; i++)
		if (frames[i] >= contents->frames.count)
			return false;
	stack = table_get(&contents->distinct_stacks, key, (size_t)(body->next - key),
			  sizeof(*stack), NULL);
	*stack = (struct recorded_stack){ (const uint32_t *)table_key(stack, NULL) + 2, count,
					  flags & STACK_IS_CUT_SHORT };
	*vector_push(&contents->stacks) = stack;
	return true;
}

void contents_set_source(struct contents *contents, struct recorded_frame *frame,
			 const struct inline_frame *inline_frames, size_t count)
{
	const struct inline_frame *own = &inline_frames[count - 1];

	frame->name = frame->name ?: keep(contents, own->function);
	frame->file = keep(contents, own->file);
	frame->line = own->line;
	frame->inlined_count = count - 1;
	frame->inlined = xreallocarray(frame->inlined, count, sizeof(*inline_frames));
	for (size_t i = 0; i < frame->inlined_count; i++)
		frame->inlined[i] =
			(struct inline_frame){ keep(contents, inline_frames[i].function),
					       keep(contents, inline_frames[i].file),
					       inline_frames[i].line };
}

static bool take_source(struct contents *contents, struct cursor *body)
{
	uint32_t frame = cursor_u32(body), count = cursor_u32(body);
	struct inline_frame inline_frames[MAX_INLINE_FRAMES];

	if (frame >= contents->frames.count || !count || count > MAX_INLINE_FRAMES)
		return false;
	for (size_t i = 0; i < count; i++) {
		inline_frames[i].line = cursor_u32(body);
		inline_frames[i].function = cursor_text(body);
		inline_frames[i].file = cursor_text(body);
	}
	if (!body->overran)
		contents_set_source(contents, &contents->frames.items[frame], inline_frames, count);
	return !body->overran;
}

static bool take_enumerator(struct contents *contents, struct cursor *body)
{
	const struct enumerator_key *key = cursor_take(body, 1, sizeof(*key));
	const char *name = cursor_text(body);

	if (key && name)
		*(const char **)table_get(&contents->enumerators, key, sizeof(*key), sizeof(name),
					  NULL) = table_intern(&contents->texts, name);
	return key && name;
}

static bool take_named_value(struct contents *contents, struct cursor *body)
{
	uint64_t id = cursor_u64(body), value = cursor_u64(body);
	const char *name = cursor_text(body);

	if (!name || id != contents->named_values.count)
		return false;
	*vector_push(&contents->named_values) = (struct named_value){ value, keep(contents, name) };
	return true;
}

/* Checks that they form one tree, so that no reader has to. */
static bool take_calls(struct contents *contents, struct cursor *body)
{
	uint64_t count = cursor_u64(body);
	const struct recorded_call *calls = cursor_take(body, count, sizeof(*calls));

	contents->calls.count = 0;
	for (size_t i = 0; calls && i < count; i++) {
		if (calls[i].function >= contents->functions.count ||
		    (calls[i].via != CALL_NO_FUNCTION &&
		     calls[i].via >= contents->functions.count) ||
		    !calls[i].depth != !i || (i && calls[i].depth > calls[i - 1].depth + 1) ||
		    calls[i].depth > RECORDING_MAX_CALL_DEPTH)
			return false;
		*vector_push(&contents->calls) = calls[i];
	}
	return calls != NULL;
}

bool contents_add_calls(struct contents *contents, const struct perf_event_header *record)
{
	struct cursor body;

	return own_kind(record, &body) != OWN_CALLS || take_calls(contents, &body);
}

static bool take_loss(struct contents *contents, struct cursor *body)
{
	const struct recorded_loss *loss = cursor_take(body, 1, sizeof(*loss));

	if (loss)
		*vector_push(&contents->losses) = *loss;
	return loss != NULL;
}

static bool take_metadata(struct contents *contents, enum own_kind kind, struct cursor *body)
{
	json_t *json = take_json(body);

	if (!json)
		return false;
	if (kind == OWN_SITE)
		*vector_push(&contents->sites) =
			site_from_json(json, &contents->texts, &contents->description);
	else if (kind == OWN_FUNCTION)
		*vector_push(&contents->functions) = function_from_json(json, &contents->texts);
	else if (kind == OWN_KERNEL)
		contents->kernel = kernel_from_json(json, &contents->texts);
	else if (kind == OWN_COUNTS)
		contents->counts = counts_from_json(json);
	else if (contents->notes.count < MAX_RECORDED_NOTES)
		*vector_push(&contents->notes) = note_from_json(json, &contents->texts);
	json_decref(json);
	return true;
}

bool contents_add_record(struct contents *contents, const struct perf_event_header *record)
{
	struct cursor body;
	uint32_t kind = own_kind(record, &body);

	switch (kind) {
	case OWN_SITE:
	case OWN_FUNCTION:
	case OWN_KERNEL:
	case OWN_COUNTS:
	case OWN_NOTE:
		return take_metadata(contents, kind, &body);
	case OWN_ENUMERATOR:
		return take_enumerator(contents, &body);
	case OWN_STACK_FRAME:
		return take_frame(contents, &body);
	case OWN_STACK:
		return take_stack(contents, &body);
	case OWN_SOURCE:
		return take_source(contents, &body);
	case OWN_NAMED_VALUE:
		return take_named_value(contents, &body);
	case OWN_CALLS:
		return take_calls(contents, &body);
	case OWN_LOSS:
		return take_loss(contents, &body);
	default:
		return true;
	}
}

static bool resolve_named_values(struct contents *contents, const struct sample *sample)
{
	const struct recorded_site *site = &contents->sites.items[sample->site];

	for (size_t i = 0; i < contents->description.argument_count; i++) {
		uint64_t id = contents->values[i];

		contents->value_names[i] = NULL;
		if (!display_needs_host(site->displays[i]) || (sample->unknown_values >> i & 1))
			continue;
		if (id >= contents->named_values.count)
			return false;
		contents->values[i] = contents->named_values.items[id].value;
		contents->value_names[i] = contents->named_values.items[id].name;
	}
	return true;
}

const struct recorded_stack *contents_parse_sample(struct contents *contents,
						   const struct perf_event_header *record,
						   struct sample *sample)
{
	struct cursor body = body_of(record);
	const struct perf_sample_id *origin;
	const struct own_sample *own;
	const void *values;
	size_t count;

	cursor_u64(&body);
	origin = cursor_take(&body, 1, sizeof(*origin));
	cursor_take(&body, cursor_u64(&body), sizeof(uint64_t));
	cursor_u32(&body);
	own = cursor_take(&body, 1, sizeof(*own));
	count = own ? own->word_count : 0;
	values = cursor_take(&body, count, sizeof(uint64_t));
	if (!origin || !own || !values || count < contents->description.argument_count ||
	    count > RECORDING_MAX_VALUES || own->site >= contents->sites.count ||
	    own->stack >= contents->stacks.count)
		return NULL;
	memcpy(contents->values, values, count * sizeof(uint64_t));
	*sample = (struct sample){ *origin, own->site, own->comm, contents->values, 0, count };
	memcpy(&sample->unknown_values, own->unknown, sizeof(own->unknown));
	sample->calls = contents->calls.items;
	sample->call_count = contents->calls.count;
	contents->calls.count = 0;
	return resolve_named_values(contents, sample) ? contents->stacks.items[own->stack] : NULL;
}

void contents_expand(const struct contents *contents, const struct recorded_stack *stack,
		     struct shown_stack *shown)
{
	shown->count = 0;
	shown->is_cut_short = stack->is_cut_short;
	for (size_t i = 0; i < stack->count; i++) {
		const struct recorded_frame *frame = &contents->frames.items[stack->frames[i]];

		if (shown->count + frame->inlined_count >= MAX_SHOWN_FRAMES) {
			shown->is_cut_short = true;
			return;
		}
		for (size_t n = 0; n < frame->inlined_count; n++) {
			struct recorded_frame *inlined = &shown->frames[shown->count++];

			*inlined = *frame;
			inlined->name = frame->inlined[n].function;
			inlined->file = frame->inlined[n].file;
			inlined->line = frame->inlined[n].line;
			inlined->is_inlined = true;
		}
		shown->frames[shown->count++] = *frame;
	}
}

const char *contents_value_name(const struct contents *contents, const struct sample *sample,
				size_t argument)
{
	struct enumerator_key key = { sample->site, (uint32_t)argument, sample->values[argument] };
	const char **name = table_find(&contents->enumerators, &key, sizeof(key));

	return name ? *name : contents->value_names[argument];
}

const struct recorded_stack *contents_add_stack(struct contents *contents,
						const struct recorded_frame *frames, size_t count)
{
	uint32_t body[2 + RECORDING_MAX_CALL_DEPTH + 1] = { 0, (uint32_t)count };
	struct recorded_stack *stack;

	for (size_t i = 0; i < count; i++) {
		const char *key[] = { frames[i].name, frames[i].object };
		bool is_new;
		uint32_t *id =
			table_get(&contents->added_frames, key, sizeof(key), sizeof(*id), &is_new);

		if (is_new) {
			*id = (uint32_t)contents->frames.count;
			*vector_push(&contents->frames) = frames[i];
		}
		body[2 + i] = *id;
	}
	stack = table_get(&contents->distinct_stacks, body, (2 + count) * sizeof(*body),
			  sizeof(*stack), NULL);
	*stack = (struct recorded_stack){ (const uint32_t *)table_key(stack, NULL) + 2,
					  (uint32_t)count };
	return stack;
}

void contents_free(struct contents *contents)
{
	vector_for_each(function, &contents->functions)
		vector_free(&function->unseen);
	vector_free(&contents->functions);
	vector_free(&contents->calls);
	table_clear(&contents->added_frames, NULL);
	vector_for_each(frame, &contents->frames)
		free(frame->inlined);
	vector_free(&contents->frames);
	vector_free(&contents->stacks);
	vector_for_each(site, &contents->sites)
		json_decref(site->shapes);
	vector_free(&contents->sites);
	vector_free(&contents->named_values);
	vector_free(&contents->losses);
	vector_free(&contents->notes);
	table_clear(&contents->enumerators, NULL);
	table_clear(&contents->distinct_stacks, NULL);
	table_clear(&contents->texts, NULL);
}
