#include "recording/reader.h"

#include <errno.h>
#include <inttypes.h>

#include "perf/cursor.h"

#define LARGEST_RECORD ((size_t)UINT16_MAX + 1)
/* Far more than the headers of any recording. */
#define LATEST_DATA_OFFSET 4096

static bool stop_at_damage(struct reader *reader, const char *what)
{
	if (!reader->damage)
		reader->damage = xasprintf("%s at byte %" PRIu64, what, reader->position);
	return false;
}

/* Reads to the end of the file, whatever the header says: that is written after the data. */
static bool read_record(struct reader *reader)
{
	struct perf_event_header *header = (void *)reader->record;
	size_t got;

	reader->position += header->size;
	got = fread(header, 1, sizeof(*header), reader->file);
	if (!got && !ferror(reader->file))
		return reader->counts.is_final ? false
					       : stop_at_damage(reader, "the recorder stopped");
	if (got == sizeof(*header) && (header->size < sizeof(*header) || header->size % 8))
		return stop_at_damage(reader, "a record has an impossible size");
	if (got == sizeof(*header))
		got += fread(header + 1, 1, header->size - got, reader->file);
	if (ferror(reader->file))
		return stop_at_damage(reader, strerror(errno));
	if (got < sizeof(*header) || got < header->size)
		return stop_at_damage(reader, "the file ends inside a record");
	return true;
}

static struct cursor record_body(const struct reader *reader)
{
	const struct perf_event_header *header = (const void *)reader->record;

	return cursor_over(header + 1, header->size - sizeof(*header));
}

/* The kind of the current record if it is one of ours, or 0. */
static uint32_t own_kind(const struct reader *reader, struct cursor *body)
{
	const struct perf_event_header *header = (const void *)reader->record;

	*body = record_body(reader);
	return header->type == PERF_RECORD_OWN && cursor_u32(body) == OWN_MAGIC ? cursor_u32(body)
										: 0;
}

static json_t *take_json(struct cursor *body)
{
	const char *text = cursor_text(body);

	return text ? json_loads(text, 0, NULL) : NULL;
}

static const char *text_in(const json_t *object, const char *key)
{
	return json_string_value(json_object_get(object, key));
}

static uint64_t count_in(const json_t *object, const char *key)
{
	json_int_t value = json_integer_value(json_object_get(object, key));

	return value > 0 ? (uint64_t)value : 0;
}

/* VALUE_KINDS if it is none. */
static enum value_kind kind_named(const char *name)
{
	enum value_kind kind = 0;

	while (kind < VALUE_KINDS && (!name || strcmp(name, value_kind_names[kind]) != 0))
		kind++;
	return kind;
}

static bool take_argument(const json_t *json, struct recorded_argument *argument)
{
	*argument = (struct recorded_argument){ text_in(json, "name"),
						kind_named(text_in(json, "kind")) };
	return argument->name && argument->kind != VALUE_KINDS;
}

static bool take_description(const json_t *json, struct recording_description *description)
{
	const json_t *arguments = json_object_get(json, "arguments");

	description->host = text_in(json, "host");
	description->kernel = text_in(json, "kernel");
	description->function = text_in(json, "function");
	description->object = text_in(json, "object");
	description->filter = text_in(json, "filter");
	description->every = count_in(json, "every");
	description->string_size = count_in(json, "string_size");
	description->argument_count = json_array_size(arguments);
	if (description->argument_count > RECORDING_MAX_VALUES)
		return false;
	for (size_t i = 0; i < description->argument_count; i++)
		if (!take_argument(json_array_get(arguments, i), &description->arguments[i]))
			return false;
	return description->function != NULL;
}

static int read_description(struct reader *reader)
{
	struct cursor body;
	uint64_t version;

	if (!read_record(reader))
		return error_failed("%s has no description: %s", reader->path, reader->damage);
	if (own_kind(reader, &body) != OWN_DESCRIPTION)
		return error_failed("%s was not made by probesample: read it with perf",
				    reader->path);
	reader->description_json = take_json(&body);
	version = count_in(reader->description_json, "version");
	if (version > RECORDING_VERSION)
		return error_failed("%s has format version %" PRIu64 ", and this probesample reads "
				    "up to %d: use a newer one",
				    reader->path, version, RECORDING_VERSION);
	if (!version || !take_description(reader->description_json, &reader->description))
		return error_failed("the description in %s is damaged", reader->path);
	return 0;
}

int reader_open(struct reader *reader, const char *path)
{
	struct perf_file_header header;

	*reader = (struct reader){ .path = path, .record = xcalloc(1, LARGEST_RECORD) };
	reader->file = fopen(path, "re");
	if (!reader->file)
		return error_system(errno, "cannot read %s", path);
	if (fread(&header, sizeof(header), 1, reader->file) != 1 && ferror(reader->file))
		return error_system(errno, "cannot read %s", path);
	if (feof(reader->file) || memcmp(header.magic, PERF_FILE_MAGIC, sizeof(header.magic)) != 0)
		return error_failed("%s is not a recording: it has no perf.data header", path);
	if (header.data.offset < sizeof(header) || header.data.offset > LATEST_DATA_OFFSET)
		return error_failed("%s was not made by probesample, or its header is damaged",
				    path);
	/* Read, not skipped, so that a pipe works too. */
	for (reader->position = sizeof(header); reader->position < header.data.offset;
	     reader->position++)
		getc(reader->file);
	return read_description(reader);
}

static char *copy_unless_empty(const char *text)
{
	return *text ? xstrdup(text) : NULL;
}

static bool take_function(struct reader *reader, struct cursor *body)
{
	uint32_t id = cursor_u32(body), kind = cursor_u32(body);
	const char *name = cursor_text(body), *object = cursor_text(body);

	if (!name || !object || id != reader->functions.count || kind > CODE_USER)
		return false;
	*vector_push(&reader->functions) = (struct recorded_function){
		kind,
		copy_unless_empty(name),
		copy_unless_empty(object),
	};
	return true;
}

static bool take_stack(struct reader *reader, struct cursor *body)
{
	uint32_t id = cursor_u32(body), flags = cursor_u32(body), count = cursor_u32(body);
	const uint32_t *functions = cursor_take(body, count, sizeof(*functions));

	if (!functions || id != reader->stacks.count || count > RECORDING_MAX_FRAMES)
		return false;
	for (size_t i = 0; i < count; i++)
		if (functions[i] >= reader->functions.count)
			return false;
	*vector_push(&reader->stacks) = (struct recorded_stack){
		xmemdup(functions, count * sizeof(*functions)),
		count,
		flags & STACK_IS_CUT_SHORT,
	};
	return true;
}

static bool take_counts(struct reader *reader, struct cursor *body)
{
	json_t *json = take_json(body);

	if (!json)
		return false;
	reader->counts = (struct recording_counts){
		.hits = count_in(json, "hits"),
		.matched = count_in(json, "matched"),
		.unknown = count_in(json, "unknown"),
		.samples = count_in(json, "samples"),
		.lost = count_in(json, "lost"),
		.is_final = json_is_true(json_object_get(json, "final")),
	};
	json_decref(json);
	return true;
}

static const char *keep_text(struct reader *reader, const char *text)
{
	return text ? table_intern(&reader->texts, text) : NULL;
}

static bool take_site(struct reader *reader, struct cursor *body)
{
	json_t *json = take_json(body);
	struct recorded_site *site;

	if (!json)
		return false;
	site = vector_push(&reader->sites);
	site->address = strtoull(text_in(json, "address") ?: "", NULL, 16);
	site->function = keep_text(reader, text_in(json, "function"));
	site->name = keep_text(reader, text_in(json, "name")) ?: site->function;
	site->source = keep_text(reader, text_in(json, "source"));
	for (size_t i = 0; i < reader->description.argument_count; i++) {
		enum value_kind kind = kind_named(
			json_string_value(json_array_get(json_object_get(json, "kinds"), i)));

		site->kinds[i] =
			(uint8_t)(kind == VALUE_KINDS ? reader->description.arguments[i].kind
						      : kind);
	}
	json_decref(json);
	return true;
}

static bool take_enumerator(struct reader *reader, struct cursor *body)
{
	const struct enumerator_key *key = cursor_take(body, 1, sizeof(*key));
	const char *name = keep_text(reader, cursor_text(body));

	if (key && name)
		*(const char **)table_get(&reader->enumerators, key, sizeof(*key), sizeof(name),
					  NULL) = name;
	return key && name;
}

static bool take_other(struct reader *reader)
{
	struct cursor body;

	switch (own_kind(reader, &body)) {
	case OWN_SITE:
		return take_site(reader, &body);
	case OWN_ENUMERATOR:
		return take_enumerator(reader, &body);
	case OWN_FUNCTION:
		return take_function(reader, &body);
	case OWN_STACK:
		return take_stack(reader, &body);
	case OWN_COUNTS:
		return take_counts(reader, &body);
	default:
		return true;
	}
}

static bool take_sample(struct reader *reader, struct sample *sample, uint32_t *stack)
{
	struct cursor body = record_body(reader);
	size_t count;
	const struct perf_origin *origin;
	const struct own_sample *own;
	const void *values;

	cursor_u64(&body);
	origin = cursor_take(&body, 1, sizeof(*origin));
	cursor_take(&body, cursor_u64(&body), sizeof(uint64_t));
	cursor_u32(&body);
	own = cursor_take(&body, 1, sizeof(*own));
	count = own ? own->word_count : 0;
	values = cursor_take(&body, count, sizeof(uint64_t));
	if (!origin || !own || !values || count < reader->description.argument_count ||
	    count > RECORDING_MAX_VALUES || own->site >= reader->sites.count ||
	    own->stack >= reader->stacks.count)
		return false;
	memcpy(reader->values, values, count * sizeof(uint64_t));
	*sample = (struct sample){ *origin, own->site, own->comm, reader->values, 0, count };
	memcpy(&sample->unknown_values, own->unknown, sizeof(own->unknown));
	*stack = own->stack;
	return true;
}

bool reader_next(struct reader *reader, struct sample *sample, uint32_t *stack)
{
	const struct perf_event_header *header = (const void *)reader->record;

	while (!reader->damage && read_record(reader)) {
		if (header->type == PERF_RECORD_SAMPLE)
			return take_sample(reader, sample, stack) ||
			       stop_at_damage(reader, "a sample is damaged");
		if (!take_other(reader))
			stop_at_damage(reader, "a record is damaged");
	}
	return false;
}

void reader_close(struct reader *reader)
{
	vector_for_each(function, &reader->functions) {
		free(function->name);
		free(function->object);
	}
	vector_for_each(stack, &reader->stacks)
		free(stack->functions);
	vector_free(&reader->functions);
	vector_free(&reader->stacks);
	vector_free(&reader->sites);
	table_clear(&reader->enumerators, NULL);
	table_clear(&reader->texts, NULL);
	json_decref(reader->description_json);
	free(reader->record);
	free(reader->damage);
	if (reader->file)
		fclose(reader->file);
	*reader = (struct reader){ 0 };
}
