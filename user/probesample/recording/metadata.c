/* Encodes and decodes the JSON records with jansson. A missing key reads as 0 or NULL. */
#include "probesample/recording/metadata.h"

#include <inttypes.h>
#include <string.h>

#include "lib/base/text.h"

static const char *const display_names[DISPLAYS] = {
	"plain", "hex",	  "ip",	    "errno",  "duration",
	"float", "probe", "symbol", "cgroup", "user_errno",
};

static json_t *json_name(const char *bytes)
{
	char *text = bytes ? text_as_utf8(bytes) : NULL;
	json_t *string = text ? json_string(text) : json_null();

	free(text);
	return string;
}

static json_t *json_hex(uint64_t number)
{
	return json_sprintf("0x%" PRIx64, number);
}

static const char *text_in(const json_t *object, const char *key, struct table *texts)
{
	const char *text = json_string_value(json_object_get(object, key));

	return text ? table_intern(texts, text) : NULL;
}

static uint64_t count_in(const json_t *object, const char *key)
{
	json_int_t value = json_integer_value(json_object_get(object, key));

	return value > 0 ? (uint64_t)value : 0;
}

static uint64_t hex_in(const json_t *object, const char *key)
{
	return strtoull(json_string_value(json_object_get(object, key)) ?: "", NULL, 16);
}

/* Returns VALUE_KINDS if `json` names no kind. */
static enum value_kind kind_named(const json_t *json)
{
	const char *name = json_string_value(json);
	enum value_kind kind = 0;

	while (kind < VALUE_KINDS && (!name || strcmp(name, value_kind_names[kind]) != 0))
		kind++;
	return kind;
}

/* Version 1 has no displays. */
static enum display display_named(const json_t *json, const char *argument)
{
	const char *name = json_string_value(json) ?: strcmp(argument, "duration") ? "" : argument;
	enum display display = DISPLAYS - 1;

	while (display && strcmp(name, display_names[display]) != 0)
		display--;
	return display;
}

json_t *description_to_json(const struct recording_description *description)
{
	json_t *arguments = json_array();

	for (size_t i = 0; i < description->argument_count; i++) {
		const struct recorded_argument *argument = &description->arguments[i];

		json_array_append_new(arguments,
				      json_pack("{so so ss}", "name", json_name(argument->name),
						"expression", json_name(argument->expression),
						"kind", value_kind_names[argument->kind]));
	}
	return json_pack("{si so so so so so sI sI sb sI sI so}", "version", RECORDING_VERSION,
			 "host", json_name(description->host), "kernel",
			 json_name(description->kernel), "function",
			 json_name(description->function), "object", json_name(description->object),
			 "filter", json_name(description->filter), "every",
			 (json_int_t)description->every, "string_size",
			 (json_int_t)description->string_size, "stacks", !description->lacks_stacks,
			 "call_depth", (json_int_t)description->call_depth, "call_overhead_ns",
			 (json_int_t)description->call_overhead_ns, "arguments", arguments);
}

uint64_t version_from_json(const json_t *description)
{
	return count_in(description, "version");
}

bool description_from_json(const json_t *json, struct table *texts,
			   struct recording_description *description)
{
	const json_t *arguments = json_object_get(json, "arguments");

	description->host = text_in(json, "host", texts);
	description->kernel = text_in(json, "kernel", texts);
	description->function = text_in(json, "function", texts);
	description->object = text_in(json, "object", texts);
	description->filter = text_in(json, "filter", texts);
	description->every = count_in(json, "every");
	description->string_size = count_in(json, "string_size");
	description->call_depth = count_in(json, "call_depth");
	description->call_overhead_ns = count_in(json, "call_overhead_ns");
	description->lacks_stacks = json_is_false(json_object_get(json, "stacks"));
	description->argument_count = json_array_size(arguments);
	if (description->argument_count > RECORDING_MAX_VALUES)
		return false;
	for (size_t i = 0; i < description->argument_count; i++) {
		struct recorded_argument *argument = &description->arguments[i];
		const json_t *item = json_array_get(arguments, i);

		argument->name = text_in(item, "name", texts);
		argument->expression = text_in(item, "expression", texts);
		argument->kind = kind_named(json_object_get(item, "kind"));
		if (!argument->name || argument->kind == VALUE_KINDS)
			return false;
	}
	return description->function != NULL;
}

json_t *site_to_json(const struct recorded_site *site, size_t argument_count)
{
	json_t *kinds = json_array(), *sizes = json_array(), *displays = json_array();

	for (size_t i = 0; i < argument_count; i++) {
		json_array_append_new(kinds, json_string(value_kind_names[site->kinds[i]]));
		json_array_append_new(sizes, json_integer(site->sizes[i]));
		json_array_append_new(displays, json_string(display_names[site->displays[i]]));
	}
	return json_pack("{so so so so so so so sO*}", "address", json_hex(site->address), "name",
			 json_name(site->name), "function", json_name(site->function), "source",
			 json_name(site->source), "kinds", kinds, "sizes", sizes, "displays",
			 displays, "shapes", site->shapes);
}

struct recorded_site site_from_json(const json_t *json, struct table *texts,
				    const struct recording_description *description)
{
	struct recorded_site site = { hex_in(json, "address"), text_in(json, "name", texts),
				      text_in(json, "function", texts),
				      text_in(json, "source", texts) };

	site.name = site.name ?: site.function;
	site.shapes = json_incref(json_object_get(json, "shapes"));
	for (size_t i = 0; i < description->argument_count; i++) {
		enum value_kind kind =
			kind_named(json_array_get(json_object_get(json, "kinds"), i));
		json_int_t size =
			json_integer_value(json_array_get(json_object_get(json, "sizes"), i));

		site.kinds[i] =
			(uint8_t)(kind == VALUE_KINDS ? description->arguments[i].kind : kind);
		site.sizes[i] = (uint8_t)(size > 0 && size < 8 ? size : 8);
		site.displays[i] =
			(uint8_t)display_named(json_array_get(json_object_get(json, "displays"), i),
					       description->arguments[i].name);
	}
	return site;
}

json_t *function_to_json(const struct recorded_function *function)
{
	json_t *unseen = json_array();

	vector_for_each(callee, &function->unseen)
		json_array_append_new(unseen,
				      json_pack("[o s]", json_name(callee->name), callee->reason));
	return json_pack("{so so ss? sb so}", "name", json_name(function->name), "object",
			 json_name(function->object), "result",
			 function->result < VALUE_KINDS ? value_kind_names[function->result] : NULL,
			 "makes_calls", function->makes_calls, "unseen", unseen);
}

struct recorded_function function_from_json(const json_t *json, struct table *texts)
{
	const json_t *unseen = json_object_get(json, "unseen");
	struct recorded_function function = { text_in(json, "name", texts) ?: UNKNOWN_FUNCTION,
					      text_in(json, "object", texts),
					      kind_named(json_object_get(json, "result")),
					      json_is_true(json_object_get(json, "makes_calls")) };

	for (size_t i = 0; i < json_array_size(unseen) && i < MOST_UNSEEN_CALLEES; i++) {
		const char *name = json_string_value(json_array_get(json_array_get(unseen, i), 0));
		const char *reason =
			json_string_value(json_array_get(json_array_get(unseen, i), 1));

		*vector_push(&function.unseen) =
			(struct unseen_callee){ name ? table_intern(texts, name) : NULL,
						table_intern(texts, reason ?: "") };
	}
	return function;
}

json_t *counts_to_json(const struct recording_counts *counts)
{
	return json_pack(
		"{sI sI sI sI sI sb sb so sI sI sI sI}", "hits", (json_int_t)counts->hits,
		"matched", (json_int_t)counts->matched, "unknown", (json_int_t)counts->unknown,
		"samples", (json_int_t)counts->samples, "lost", (json_int_t)counts->lost, "final",
		counts->is_final, "full", counts->is_full, "unreturned",
		counts->is_at_return ? json_integer((json_int_t)counts->unreturned) : json_null(),
		"unwound", (json_int_t)counts->unwound, "lost_mapping_records",
		(json_int_t)counts->lost_mapping_records, "frames_without_source",
		(json_int_t)counts->frames_without_source, "skipped_sites",
		(json_int_t)counts->skipped_sites);
}

struct recording_counts counts_from_json(const json_t *json)
{
	return (struct recording_counts){
		.hits = count_in(json, "hits"),
		.matched = count_in(json, "matched"),
		.unknown = count_in(json, "unknown"),
		.samples = count_in(json, "samples"),
		.lost = count_in(json, "lost"),
		.is_final = json_is_true(json_object_get(json, "final")),
		.is_full = json_is_true(json_object_get(json, "full")),
		.unwound = count_in(json, "unwound"),
		.unreturned = count_in(json, "unreturned"),
		.lost_mapping_records = count_in(json, "lost_mapping_records"),
		.frames_without_source = count_in(json, "frames_without_source"),
		.skipped_sites = count_in(json, "skipped_sites"),
		.is_at_return = json_is_integer(json_object_get(json, "unreturned")),
	};
}

json_t *note_to_json(const struct note *note)
{
	return json_pack("{ss so}", "kind", note->kind, "message", json_name(note->message));
}

struct note note_from_json(const json_t *json, struct table *texts)
{
	return (struct note){ text_in(json, "kind", texts) ?: "",
			      text_in(json, "message", texts) ?: "" };
}

json_t *kernel_to_json(const struct kernel_identity *kernel)
{
	json_t *landmarks = json_array();

	for (size_t i = 0; i < kernel->landmark_count; i++)
		json_array_append_new(landmarks,
				      json_pack("{so so}", "function",
						json_name(kernel->landmarks[i].function), "offset",
						json_hex(kernel->landmarks[i].offset)));
	return json_pack("{ss so so so so}", "build_id", build_id_text(&kernel->build_id),
			 "text_start", json_hex(kernel->text_start), "text_end",
			 json_hex(kernel->text_end), "names_hash", json_hex(kernel->names_hash),
			 "landmarks", landmarks);
}

static struct build_id build_id_from_hex(const char *hex)
{
	struct build_id id = { 0 };

	for (; id.size < MAX_BUILD_ID && strspn(hex, "0123456789abcdef") >= 2; hex += 2)
		id.bytes[id.size++] = (uint8_t)strtoul((char[]){ hex[0], hex[1], '\0' }, NULL, 16);
	return id;
}

struct kernel_identity kernel_from_json(const json_t *json, struct table *texts)
{
	const json_t *landmarks = json_object_get(json, "landmarks");
	struct kernel_identity kernel = { build_id_from_hex(text_in(json, "build_id", texts) ?: ""),
					  hex_in(json, "text_start"), hex_in(json, "text_end"),
					  hex_in(json, "names_hash") };

	for (size_t i = 0; i < json_array_size(landmarks) && i < KERNEL_LANDMARKS; i++)
		kernel.landmarks[kernel.landmark_count++] = (struct kernel_landmark){
			text_in(json_array_get(landmarks, i), "function", texts) ?: "",
			hex_in(json_array_get(landmarks, i), "offset"),
		};
	return kernel;
}
