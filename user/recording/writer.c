#include "recording/writer.h"

#include <inttypes.h>
#include <jansson.h>

#include "base/text.h"

/* Past this many, known stacks are forgotten, and get a new id when they come again. */
#define MAX_REMEMBERED_STACKS 200000
#define LONGEST_NAME 4000
#define LONGEST_JSON 60000

static void begin_own(struct writer *writer, enum own_kind kind)
{
	struct own_header record = { .magic = OWN_MAGIC, .kind = kind };

	perf_file_begin(&writer->file, PERF_RECORD_OWN, 0);
	perf_file_put_body(&writer->file, &record);
}

static json_t *json_name(const char *bytes)
{
	char *text = bytes ? text_as_utf8(bytes) : NULL;
	json_t *string = text ? json_string(text) : json_null();

	free(text);
	return string;
}

static int add_json(struct writer *writer, enum own_kind kind, json_t *json)
{
	char *text = json_dumps(json, JSON_COMPACT);
	int err;

	json_decref(json);
	if (text && strlen(text) <= LONGEST_JSON) {
		begin_own(writer, kind);
		perf_file_put(&writer->file, text, strlen(text) + 1);
		err = perf_file_end(&writer->file, NULL);
	} else {
		err = error_usage("the function and filter are too long to record: the limit is %d "
				  "bytes",
				  LONGEST_JSON);
	}
	free(text);
	return err;
}

static json_t *describe(const struct recording_description *description)
{
	json_t *arguments = json_array();

	for (size_t i = 0; i < description->argument_count; i++) {
		const struct recorded_argument *argument = &description->arguments[i];

		json_array_append_new(arguments,
				      json_pack("{so ss}", "name", json_name(argument->name),
						"kind", value_kind_names[argument->kind]));
	}
	return json_pack("{si so so so so so sI sI so}", "version", RECORDING_VERSION, "host",
			 json_name(description->host), "kernel", json_name(description->kernel),
			 "function", json_name(description->function), "object",
			 json_name(description->object), "filter", json_name(description->filter),
			 "every", (json_int_t)description->every, "string_size",
			 (json_int_t)description->string_size, "arguments", arguments);
}

int writer_open(struct writer *writer, const char *path,
		const struct recording_description *description)
{
	*writer = (struct writer){
		.announcer.file = &writer->file,
		.argument_count = description->argument_count,
	};
	return perf_file_create(&writer->file, path)
		       ?: add_json(writer, OWN_DESCRIPTION, describe(description))
		       ?: announce_event_name(&writer->announcer, description->function);
}

int writer_add_site(struct writer *writer, const struct recorded_site *site)
{
	json_t *kinds = json_array();

	for (size_t i = 0; i < writer->argument_count; i++)
		json_array_append_new(kinds, json_string(value_kind_names[site->kinds[i]]));
	return add_json(writer, OWN_SITE,
			json_pack("{so so so so so}", "address",
				  json_sprintf("0x%" PRIx64, site->address), "name",
				  json_name(site->name), "function", json_name(site->function),
				  "source", json_name(site->source), "kinds", kinds));
}

int writer_add_enumerator(struct writer *writer, const struct enumerator_key *key, const char *name)
{
	bool is_new;

	table_get(&writer->enumerators, key, sizeof(*key), 0, &is_new);
	if (!is_new)
		return 0;
	begin_own(writer, OWN_ENUMERATOR);
	perf_file_put(&writer->file, key, sizeof(*key));
	perf_file_put_text(&writer->file, name);
	return perf_file_end(&writer->file, NULL);
}

static char *put_name(char *end, const char *name)
{
	if (name)
		end = mempcpy(end, name, strnlen(name, LONGEST_NAME));
	*end = '\0';
	return end + 1;
}

static int define_function(struct writer *writer, const struct frame *frame, uint32_t *id)
{
	char body[sizeof(uint32_t) + (size_t)2 * (LONGEST_NAME + 1)], *end;
	uint32_t kind = frame->kind, *known;
	bool is_new;

	end = put_name(put_name(mempcpy(body, &kind, sizeof(kind)), frame->function),
		       frame->object);
	known = table_get(&writer->functions, body, (size_t)(end - body), sizeof(*known), &is_new);
	if (is_new)
		*known = writer->function_count++;
	*id = *known;
	if (!is_new)
		return 0;
	begin_own(writer, OWN_FUNCTION);
	perf_file_put(&writer->file, id, sizeof(*id));
	perf_file_put(&writer->file, body, (size_t)(end - body));
	return perf_file_end(&writer->file, NULL);
}

static int define_stack(struct writer *writer, const struct sampled_stack *stack, uint32_t *id)
{
	uint32_t body[2 + RECORDING_MAX_FRAMES], *known;
	size_t size = (2 + stack->count) * sizeof(uint32_t);
	bool is_new;

	body[0] = stack->is_cut_short ? STACK_IS_CUT_SHORT : 0;
	body[1] = (uint32_t)stack->count;
	for (size_t i = 0; i < stack->count; i++) {
		int err = define_function(writer, &stack->frames[i], &body[2 + i]);

		if (err)
			return err;
	}
	if (table_count(&writer->stacks) > MAX_REMEMBERED_STACKS)
		table_clear(&writer->stacks, NULL);
	known = table_get(&writer->stacks, body, size, sizeof(*known), &is_new);
	if (is_new)
		*known = writer->stack_count++;
	*id = *known;
	if (!is_new)
		return 0;
	begin_own(writer, OWN_STACK);
	perf_file_put(&writer->file, id, sizeof(*id));
	perf_file_put(&writer->file, body, size);
	return perf_file_end(&writer->file, NULL);
}

static void put_u64(struct perf_file *file, uint64_t value)
{
	perf_file_put(file, &value, sizeof(value));
}

static size_t count_virtual(const struct sampled_stack *stack)
{
	size_t count = 0;

	while (count < stack->count && stack->frames[count].is_virtual)
		count++;
	return count;
}

static void put_callchain(struct perf_file *file, const struct sampled_stack *stack)
{
	size_t first = count_virtual(stack);
	size_t first_user = stack->kernel_count ? stack->kernel_count : first;

	put_u64(file, stack->count - first + (first_user > first) + (stack->count > first_user));
	for (size_t i = first; i < stack->count; i++) {
		if (i == first_user)
			put_u64(file, PERF_CONTEXT_USER);
		else if (i == first)
			put_u64(file, PERF_CONTEXT_KERNEL);
		put_u64(file, stack->frames[i].address);
	}
}

int writer_add_sample(struct writer *writer, const struct sample *sample,
		      const struct sampled_stack *stack)
{
	struct perf_sample record = { .origin = sample->origin };
	struct own_sample own = { .site = sample->site };
	size_t first = count_virtual(stack), values_size = sample->word_count * sizeof(uint64_t);
	uint32_t raw_size = (uint32_t)(sizeof(own) + values_size);
	int err = define_stack(writer, stack, &own.stack)
			  ?: announce_task(&writer->announcer, sample);

	for (size_t i = first; !err && i < stack->count; i++)
		err = announce_frame(&writer->announcer, &sample->origin, stack->process,
				     &stack->frames[i]);
	if (err)
		return err;
	record.ip = first < stack->count ? stack->frames[first].address : 0;
	own.word_count = (uint32_t)sample->word_count;
	memcpy(own.unknown, &sample->unknown_values, sizeof(own.unknown));
	memcpy(own.comm, sample->comm, sizeof(own.comm));

	perf_file_begin(&writer->file, PERF_RECORD_SAMPLE,
			stack->kernel_count ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER);
	perf_file_put_body(&writer->file, &record);
	put_callchain(&writer->file, stack);
	perf_file_put(&writer->file, &raw_size, sizeof(raw_size));
	perf_file_put(&writer->file, &own, sizeof(own));
	perf_file_put(&writer->file, sample->values, values_size);
	return perf_file_end(&writer->file, NULL);
}

int writer_add_loss(struct writer *writer, const struct perf_origin *origin, uint64_t count)
{
	struct perf_lost record = { .count = count };

	perf_file_begin(&writer->file, PERF_RECORD_LOST, 0);
	perf_file_put_body(&writer->file, &record);
	return perf_file_end(&writer->file, origin);
}

int writer_checkpoint(struct writer *writer, const struct recording_counts *counts)
{
	int err = add_json(writer, OWN_COUNTS,
			   json_pack("{sI sI sI sI sI sb}", "hits", (json_int_t)counts->hits,
				     "matched", (json_int_t)counts->matched, "unknown",
				     (json_int_t)counts->unknown, "samples",
				     (json_int_t)counts->samples, "lost", (json_int_t)counts->lost,
				     "final", counts->is_final));

	if (err)
		return err;
	/* Lets perf sort and release what it has read so far. */
	perf_file_begin(&writer->file, PERF_RECORD_FINISHED_ROUND, 0);
	return perf_file_end(&writer->file, NULL) ?: perf_file_flush(&writer->file);
}

int writer_close(struct writer *writer)
{
	announcer_free(&writer->announcer);
	table_clear(&writer->functions, NULL);
	table_clear(&writer->stacks, NULL);
	table_clear(&writer->enumerators, NULL);
	return perf_file_close(&writer->file);
}
