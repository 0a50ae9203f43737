/* Encodes samples and probesample's own records, giving each distinct frame and stack an id. */
#include "probesample/recording/writer.h"

#include <inttypes.h>
#include <jansson.h>

#include "lib/symbols/demangle.h"
#include "probesample/recording/metadata.h"

/* Past this many, the frame or stack table is cleared, and repeats are written with new ids. */
#define MAX_REMEMBERED 200000
#define LONGEST_NAME 4000
#define LONGEST_JSON 60000
#define LONGEST_CALLEE_NAME 120

static void begin_own(struct writer *writer, enum own_kind kind)
{
	struct own_header record = { .magic = OWN_MAGIC, .kind = kind };

	perf_file_begin(&writer->file, PERF_RECORD_OWN, 0);
	perf_file_put_body(&writer->file, &record);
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
		err = error_usage(
			"the functions, values and filter are too long to record: the limit is %d "
			"bytes",
			LONGEST_JSON);
	}
	free(text);
	return err;
}

int writer_open(struct writer *writer, const char *path,
		const struct recording_description *description)
{
	int err;

	writer->synthesizer.file = &writer->file;
	writer->synthesizer.maps_read_only_data = writer->sample_regs_user != 0;
	writer->argument_count = description->argument_count;
	err = perf_file_create(&writer->file, path, writer->sample_regs_user,
			       description->object != NULL);
	return err ?: add_json(writer, OWN_DESCRIPTION, description_to_json(description))
		       ?: synthesize_event_name(&writer->synthesizer, description->function);
}

int writer_add_site(struct writer *writer, const struct recorded_site *site)
{
	struct recorded_site readable = *site;
	char name[LONGEST_NAME], function[LONGEST_NAME];

	readable.name = demangle(site->name, name, sizeof(name));
	readable.function = demangle(site->function, function, sizeof(function));
	return add_json(writer, OWN_SITE, site_to_json(&readable, writer->argument_count));
}

int writer_add_kernel(struct writer *writer, const struct kernel_identity *kernel)
{
	return add_json(writer, OWN_KERNEL, kernel_to_json(kernel))
		       ?: synthesize_kernel(&writer->synthesizer, kernel);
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

static void put_u32(struct perf_file *file, uint32_t value)
{
	perf_file_put(file, &value, sizeof(value));
}

static void put_u64(struct perf_file *file, uint64_t value)
{
	perf_file_put(file, &value, sizeof(value));
}

static void put_text(struct perf_file *file, const char *text, size_t limit)
{
	perf_file_put(file, text, text ? strnlen(text, limit) : 0);
	perf_file_put(file, "", 1);
}

int writer_add_named_value(struct writer *writer, uint64_t *value, const char *name)
{
	char key[sizeof(*value) + LONGEST_NAME + 1];
	size_t size = (size_t)(put_name(mempcpy(key, value, sizeof(*value)), name) - key);
	uint64_t *id;
	bool is_new;

	if (table_count(&writer->named_values) > MAX_REMEMBERED)
		table_clear(&writer->named_values, NULL);
	id = table_get(&writer->named_values, key, size, sizeof(*id), &is_new);
	*value = *id = is_new ? writer->named_value_count++ : *id;
	if (!is_new)
		return 0;
	begin_own(writer, OWN_NAMED_VALUE);
	put_u64(&writer->file, *id);
	perf_file_put(&writer->file, key, size);
	return perf_file_end(&writer->file, NULL);
}

static const char *short_name(const char *name)
{
	return name ? intern_and_free(xstrndup(demangled(name), LONGEST_CALLEE_NAME)) : NULL;
}

int writer_add_function(struct writer *writer, const struct recorded_function *function,
			uint32_t *id)
{
	struct recorded_function readable = { demangled(function->name), function->object,
					      function->result, function->makes_calls };
	uint32_t *known;
	json_t *json;
	bool is_new;
	char *text;

	for (size_t i = 0; i < function->unseen.count && i < MOST_UNSEEN_CALLEES; i++)
		*vector_push(&readable.unseen) =
			i + 1 < MOST_UNSEEN_CALLEES
				? (struct unseen_callee){ short_name(
								  function->unseen.items[i].name),
							  function->unseen.items[i].reason }
				: (struct unseen_callee){ NULL, "more" };
	json = function_to_json(&readable);
	text = json_dumps(json, JSON_COMPACT);
	known = table_get(&writer->functions, text, strlen(text), sizeof(*known), &is_new);
	*id = *known = is_new ? (uint32_t)table_count(&writer->functions) - 1 : *known;
	free(text);
	vector_free(&readable.unseen);
	if (is_new)
		return add_json(writer, OWN_FUNCTION, json);
	json_decref(json);
	return 0;
}

int writer_add_calls(struct writer *writer, const struct recorded_call *calls, size_t count)
{
	begin_own(writer, OWN_CALLS);
	put_u64(&writer->file, count);
	perf_file_put(&writer->file, calls, count * sizeof(*calls));
	return perf_file_end(&writer->file, NULL);
}

static void put_function(struct perf_file *file, const char *name, size_t limit)
{
	char readable[LONGEST_NAME];

	put_text(file, demangle(name, readable, sizeof(readable)), limit);
}

static uint32_t flags_of(const struct frame *frame)
{
	return (frame->is_inlined ? FRAME_IS_INLINED : 0) |
	       (frame->file || frame->is_virtual ? FRAME_HAS_SOURCE : 0);
}

static int write_frame(struct writer *writer, uint32_t id, const struct frame *frame)
{
	struct perf_file *file = &writer->file;
	int err;

	begin_own(writer, OWN_STACK_FRAME);
	put_u32(file, id);
	put_u32(file, frame->kind);
	put_function(file, frame->function, LONGEST_NAME);
	put_text(file, frame->object, LONGEST_NAME);
	put_u32(file, flags_of(frame));
	put_u32(file, frame->line);
	put_u64(file, frame->code_address);
	put_text(file, frame->file, LONGEST_NAME);
	put_u64(file, frame->unnamed_start);
	err = perf_file_end(file, NULL);
	if (!err && !file->is_full && writer->on_new_frame)
		writer->on_new_frame(writer->context, id, frame);
	return err;
}

/* Frames are keyed by their address in the ELF file, so all processes that map it share them. */
static int define_frame(struct writer *writer, const struct frame *frame, uint32_t *id)
{
	const uint64_t numbers[] = {
		frame->code_address,
		(uint64_t)(frame->elf ? frame->elf->serial : 0) << 32 | jit_map_serial(frame->jit),
		(uint64_t)frame->line << 32 | flags_of(frame) << 16 | frame->kind,
	};
	char key[sizeof(numbers) + (size_t)3 * (LONGEST_NAME + 1)], *end;
	uint32_t *known;
	bool is_new;

	end = put_name(put_name(mempcpy(key, numbers, sizeof(numbers)), frame->function),
		       frame->elf ? NULL : frame->object);
	end = put_name(end, frame->file);
	if (table_count(&writer->frames) > MAX_REMEMBERED)
		table_clear(&writer->frames, NULL);
	known = table_get(&writer->frames, key, (size_t)(end - key), sizeof(*known), &is_new);
	if (is_new)
		*known = writer->frame_count++;
	*id = *known;
	return is_new ? write_frame(writer, *id, frame) : 0;
}

int writer_add_source(struct writer *writer, uint32_t frame,
		      const struct inline_frame *inline_frames, size_t count)
{
	size_t share = LONGEST_JSON / count / 2 - 8;
	size_t limit = share < LONGEST_NAME ? share : LONGEST_NAME;

	begin_own(writer, OWN_SOURCE);
	put_u32(&writer->file, frame);
	put_u32(&writer->file, (uint32_t)count);
	for (size_t i = 0; i < count; i++) {
		put_u32(&writer->file, inline_frames[i].line);
		put_function(&writer->file, inline_frames[i].function, limit);
		put_text(&writer->file, inline_frames[i].file, limit);
	}
	return perf_file_end(&writer->file, NULL);
}

static int define_stack(struct writer *writer, const struct stack *stack, uint32_t *id)
{
	uint32_t body[2 + RECORDING_MAX_FRAMES], *known;
	size_t size = (2 + stack->count) * sizeof(uint32_t);
	bool is_new;

	body[0] = stack->problem ? STACK_IS_CUT_SHORT : 0;
	body[1] = (uint32_t)stack->count;
	for (size_t i = 0; i < stack->count; i++) {
		int err = define_frame(writer, &stack->frames[i], &body[2 + i]);

		if (err)
			return err;
	}
	if (table_count(&writer->stacks) > MAX_REMEMBERED)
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

/* Counts the leading frames for functions inlined at the site, which perf's call chain omits. */
static size_t count_virtual(const struct stack *stack)
{
	size_t count = 0;

	while (count < stack->count && stack->frames[count].is_virtual)
		count++;
	return count;
}

/* With `has_memory`, user frames are left out: perf unwinds them from STACK_USER itself. */
static void put_callchain(struct perf_file *file, const struct stack *stack, bool has_memory)
{
	size_t first = count_virtual(stack);
	size_t first_user = stack->kernel_count ? stack->kernel_count : first;
	size_t end = has_memory ? first_user : stack->count;

	put_u64(file, end - first + (first_user > first) + (end > first_user));
	for (size_t i = first; i < end; i++) {
		if (i == first_user)
			put_u64(file, PERF_CONTEXT_USER);
		else if (i == first)
			put_u64(file, PERF_CONTEXT_KERNEL);
		put_u64(file, stack->frames[i].address);
	}
}

int writer_add_sample(struct writer *writer, const struct sample *sample, const struct stack *stack)
{
	struct perf_sample record = { .origin = sample->origin };
	struct own_sample own = { .site = sample->site };
	size_t first = count_virtual(stack), values_size = sample->word_count * sizeof(uint64_t);
	uint32_t raw_size = (uint32_t)(sizeof(own) + values_size);
	int err = define_stack(writer, stack, &own.stack)
			  ?: synthesize_task(&writer->synthesizer, sample);

	for (size_t i = first; !err && i < stack->count; i++)
		err = synthesize_frame(&writer->synthesizer, &sample->origin, stack->process,
				       &stack->frames[i]);
	if (err)
		return err;
	record.ip = first < stack->count ? stack->frames[first].address : 0;
	own.word_count = (uint32_t)sample->word_count;
	memcpy(own.unknown, &sample->unknown_values, sizeof(own.unknown));
	memcpy(own.comm, sample->comm, strnlen(sample->comm, sizeof(own.comm)));

	perf_file_begin(&writer->file, PERF_RECORD_SAMPLE,
			stack->kernel_count ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER);
	perf_file_put_body(&writer->file, &record);
	put_callchain(&writer->file, stack, writer->sample_regs_user != 0);
	perf_file_put(&writer->file, &raw_size, sizeof(raw_size));
	perf_file_put(&writer->file, &own, sizeof(own));
	perf_file_put(&writer->file, sample->values, values_size);
	if (writer->sample_regs_user)
		perf_file_put(&writer->file, sample->memory.next,
			      (size_t)(sample->memory.end - sample->memory.next));
	return perf_file_end(&writer->file, NULL);
}

int writer_add_loss(struct writer *writer, const struct recorded_loss *loss)
{
	struct perf_lost record = { .count = loss->count };
	int err;

	begin_own(writer, OWN_LOSS);
	perf_file_put(&writer->file, loss, sizeof(*loss));
	err = perf_file_end(&writer->file, NULL);
	if (err)
		return err;
	/*
	 * Time 0 bypasses sorting in perf's ordered_events__queue(), which would report a record
	 * older than the last FINISHED_ROUND as out of order.
	 */
	perf_file_begin(&writer->file, PERF_RECORD_LOST, 0);
	perf_file_put_body(&writer->file, &record);
	return perf_file_end(&writer->file, &(struct perf_sample_id){ 0 });
}

int writer_checkpoint(struct writer *writer, const struct recording_counts *counts)
{
	const struct note *note;
	int err = 0;

	/*
	 * A note dropped at the size limit is retried at the final checkpoint, which has space
	 * reserved.
	 */
	while (!err && !writer->file.is_full && (note = note_at(writer->note_count))) {
		err = add_json(writer, OWN_NOTE, note_to_json(note));
		writer->note_count += !writer->file.is_full;
	}
	if (!err)
		err = add_json(writer, OWN_COUNTS, counts_to_json(counts));
	if (err)
		return err;
	/* Lets perf sort and release what it has read so far. */
	perf_file_begin(&writer->file, PERF_RECORD_FINISHED_ROUND, 0);
	return perf_file_end(&writer->file, NULL) ?: perf_file_flush(&writer->file);
}

int writer_close(struct writer *writer)
{
	synthesizer_free(&writer->synthesizer);
	table_clear(&writer->frames, NULL);
	table_clear(&writer->stacks, NULL);
	table_clear(&writer->enumerators, NULL);
	table_clear(&writer->named_values, NULL);
	table_clear(&writer->functions, NULL);
	return perf_file_close(&writer->file);
}
