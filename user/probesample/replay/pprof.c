/* Exports a profile as gzipped protobuf, with the field numbers of pprof's profile.proto. */
#include <zlib.h>

#include "lib/base/text.h"
#include "probesample/replay/exports.h"

enum {
	PROFILE_SAMPLE_TYPE = 1,
	PROFILE_SAMPLE,
	PROFILE_MAPPING,
	PROFILE_LOCATION,
	PROFILE_FUNCTION,
	PROFILE_STRING,
	PROFILE_DURATION = 10
};
enum {
	VALUE_TYPE_TYPE = 1,
	VALUE_TYPE_UNIT
};
enum {
	SAMPLE_LOCATION = 1,
	SAMPLE_VALUE,
	SAMPLE_LABEL
};
enum {
	LABEL_KEY = 1,
	LABEL_TEXT
};
enum {
	MAPPING_ID = 1,
	MAPPING_LIMIT = 3,
	MAPPING_FILE = 5,
	MAPPING_HAS_FUNCTIONS = 7,
	MAPPING_HAS_INLINED = 10
};
enum {
	LOCATION_ID = 1,
	LOCATION_MAPPING,
	LOCATION_ADDRESS,
	LOCATION_LINE
};
enum {
	LINE_FUNCTION = 1,
	LINE_NUMBER
};
enum {
	FUNCTION_ID = 1,
	FUNCTION_NAME,
	FUNCTION_FILE = 4
};

typedef VECTOR(uint8_t) message;

/* Protobuf fields may come in any order, so each entry is written when it is first needed. */
struct encoder {
	const struct contents *contents;
	FILE *out;
	z_stream gzip;
	struct table strings, functions, mappings;
	/* Indexed by frame id, with an extra last entry for the "[cut short]" frame. */
	bool *has_location;
};

static void put_varint(message *into, uint64_t value)
{
	for (; value > 0x7f; value >>= 7)
		*vector_push(into) = (uint8_t)(value | 0x80);
	*vector_push(into) = (uint8_t)value;
}

static void put_number(message *into, unsigned int field, uint64_t value)
{
	put_varint(into, field << 3);
	put_varint(into, value);
}

/* Frees `part`. */
static void put_part(message *into, unsigned int field, message *part)
{
	put_varint(into, field << 3 | 2);
	put_varint(into, part->count);
	vector_for_each(byte, part)
		*vector_push(into) = *byte;
	vector_free(part);
}

/* Frees `bytes`. */
static void compress_out(struct encoder *encoder, message *bytes, int flush)
{
	uint8_t block[16384];

	encoder->gzip.next_in = bytes->items;
	encoder->gzip.avail_in = (uInt)bytes->count;
	do {
		encoder->gzip.next_out = block;
		encoder->gzip.avail_out = sizeof(block);
		deflate(&encoder->gzip, flush);
		fwrite(block, 1, sizeof(block) - encoder->gzip.avail_out, encoder->out);
	} while (!encoder->gzip.avail_out);
	vector_free(bytes);
}

static void emit(struct encoder *encoder, unsigned int field, message *part)
{
	message whole = { 0 };

	put_part(&whole, field, part);
	compress_out(encoder, &whole, Z_NO_FLUSH);
}

/* Numbers distinct keys from 1, in order of first appearance. */
static uint64_t number_in(struct table *table, const void *key, size_t size, bool *is_new)
{
	uint64_t *number = table_get(table, key, size, sizeof(*number), is_new);

	if (*is_new)
		*number = table_count(table);
	return *number;
}

static uint64_t string_index(struct encoder *encoder, const char *bytes)
{
	bool is_new;
	uint64_t index = number_in(&encoder->strings, bytes, strlen(bytes), &is_new) - 1;

	if (is_new) {
		char *text = text_for_terminal(bytes);

		emit(encoder, PROFILE_STRING, &(message){ (uint8_t *)text, strlen(text) });
	}
	return index;
}

static uint64_t function_id(struct encoder *encoder, const struct inline_frame *frame)
{
	const uint64_t key[] = { string_index(encoder, frame->function ?: UNKNOWN_FUNCTION),
				 string_index(encoder, frame->file ?: "") };
	message function = { 0 };
	bool is_new;
	uint64_t id = number_in(&encoder->functions, key, sizeof(key), &is_new);

	if (is_new) {
		put_number(&function, FUNCTION_ID, id);
		put_number(&function, FUNCTION_NAME, key[0]);
		put_number(&function, FUNCTION_FILE, key[1]);
		emit(encoder, PROFILE_FUNCTION, &function);
	}
	return id;
}

/* Every mapping sets has_functions and the like, so that pprof does not look for the binary. */
static uint64_t mapping_id(struct encoder *encoder, const char *object)
{
	uint64_t file = string_index(encoder, object ?: UNKNOWN_FUNCTION);
	message mapping = { 0 };
	bool is_new;
	uint64_t id = number_in(&encoder->mappings, &file, sizeof(file), &is_new);

	if (is_new) {
		put_number(&mapping, MAPPING_ID, id);
		put_number(&mapping, MAPPING_LIMIT, UINT64_MAX);
		put_number(&mapping, MAPPING_FILE, file);
		for (unsigned int has = MAPPING_HAS_FUNCTIONS; has <= MAPPING_HAS_INLINED; has++)
			put_number(&mapping, has, 1);
		emit(encoder, PROFILE_MAPPING, &mapping);
	}
	return id;
}

static void put_line(struct encoder *encoder, message *location, const struct inline_frame *frame)
{
	message line = { 0 };

	put_number(&line, LINE_FUNCTION, function_id(encoder, frame));
	put_number(&line, LINE_NUMBER, frame->line);
	put_part(location, LOCATION_LINE, &line);
}

static uint64_t location_id(struct encoder *encoder, size_t index)
{
	static const struct recorded_frame cut_short = { .name = CUT_SHORT_FRAME };
	const struct recorded_frame *frame = index < encoder->contents->frames.count
						     ? &encoder->contents->frames.items[index]
						     : &cut_short;
	message location = { 0 };

	if (encoder->has_location[index])
		return index + 1;
	encoder->has_location[index] = true;
	put_number(&location, LOCATION_ID, index + 1);
	put_number(&location, LOCATION_MAPPING, mapping_id(encoder, frame->object));
	put_number(&location, LOCATION_ADDRESS, frame->address);
	for (size_t i = 0; i < frame->inlined_count; i++)
		put_line(encoder, &location, &frame->inlined[i]);
	put_line(encoder, &location,
		 &(struct inline_frame){ recorded_frame_label(frame), frame->file, frame->line });
	emit(encoder, PROFILE_LOCATION, &location);
	return index + 1;
}

static void emit_sample(struct encoder *encoder, const struct stack_count *entry, const char *group,
			bool has_weight)
{
	message sample = { 0 }, locations = { 0 }, label = { 0 };

	for (size_t i = 0; i < entry->stack->count; i++)
		put_varint(&locations, location_id(encoder, entry->stack->frames[i]));
	if (entry->stack->is_cut_short)
		put_varint(&locations, location_id(encoder, encoder->contents->frames.count));
	put_part(&sample, SAMPLE_LOCATION, &locations);
	put_number(&sample, SAMPLE_VALUE, entry->count);
	if (has_weight)
		put_number(&sample, SAMPLE_VALUE, entry->weight);
	if (group) {
		put_number(&label, LABEL_KEY, string_index(encoder, "group"));
		put_number(&label, LABEL_TEXT, string_index(encoder, group));
		put_part(&sample, SAMPLE_LABEL, &label);
	}
	emit(encoder, PROFILE_SAMPLE, &sample);
}

/* pprof shows the last of them by default. */
static void emit_sample_type(struct encoder *encoder, const char *name, const char *unit)
{
	message type = { 0 };

	put_number(&type, VALUE_TYPE_TYPE, string_index(encoder, name));
	put_number(&type, VALUE_TYPE_UNIT, string_index(encoder, unit));
	emit(encoder, PROFILE_SAMPLE_TYPE, &type);
}

static void *allocate(void *context, uInt count, uInt size)
{
	(void)context;
	return xcalloc(count, size);
}

void export_pprof(const struct profile *profile, FILE *out)
{
	const int gzip_header = 16, memory_level = 8;
	struct encoder encoder = { profile->contents, out, { .zalloc = allocate } };
	message rest = { 0 };

	encoder.has_location = xcalloc(profile->contents->frames.count + 1, sizeof(bool));
	deflateInit2(&encoder.gzip, Z_DEFAULT_COMPRESSION, Z_DEFLATED, MAX_WBITS + gzip_header,
		     memory_level, Z_DEFAULT_STRATEGY);
	/* profile.proto requires string 0 to be empty. */
	string_index(&encoder, "");
	emit_sample_type(&encoder, "samples", "count");
	if (profile->weighted_by)
		emit_sample_type(&encoder, profile->weighted_by,
				 profile->weight_is_time ? "nanoseconds" : "count");
	vector_for_each(group, &profile->groups)
		vector_for_each(entry, &group->stacks)
			emit_sample(&encoder, entry, group->label, profile->weighted_by);
	put_number(&rest, PROFILE_DURATION, profile->last_time - profile->first_time);
	compress_out(&encoder, &rest, Z_FINISH);
	deflateEnd(&encoder.gzip);
	table_clear(&encoder.strings, NULL);
	table_clear(&encoder.functions, NULL);
	table_clear(&encoder.mappings, NULL);
	free(encoder.has_location);
}
