/* Reads perf.data records with stdio, and stops at the first damaged or incomplete one. */
#include "probesample/recording/reader.h"

#include <errno.h>
#include <inttypes.h>

#include "lib/base/paths.h"

#define LARGEST_RECORD ((size_t)UINT16_MAX + 1)
/* Far more than the headers of any recording. */
#define MAX_DATA_OFFSET 4096

static bool stop_at_damage(struct reader *reader, const char *what)
{
	if (!reader->damage)
		reader->damage = xasprintf("%s at byte %" PRIu64, what, reader->position);
	return false;
}

/* If the recorder did not close the file, reads to EOF: the header's data size can lag behind. */
static bool read_record(struct reader *reader)
{
	struct perf_event_header *header = reader->record;
	size_t got;

	reader->position += header->size;
	if (reader->position >= reader->end)
		return !reader->contents.counts.is_final &&
		       stop_at_damage(reader, "the recorder stopped");
	got = (fread_unlocked)(header, 1, sizeof(*header), reader->file);
	if (!got && !ferror_unlocked(reader->file))
		return !reader->contents.counts.is_final &&
		       stop_at_damage(reader, "the recorder stopped");
	if (got == sizeof(*header) && (header->size < sizeof(*header) || header->size % 8))
		return stop_at_damage(reader, "a record has an impossible size");
	if (got == sizeof(*header))
		got += (fread_unlocked)(header + 1, 1, header->size - got, reader->file);
	if (ferror_unlocked(reader->file))
		return stop_at_damage(reader, strerror(errno));
	if (got < sizeof(*header) || got < header->size)
		return stop_at_damage(reader, "the file ends inside a record");
	return true;
}

static int go_to_start(struct reader *reader)
{
	reader->position = reader->start;
	reader->record->size = 0;
	reader->contents.calls.count = 0;
	return fseeko(reader->file, (off_t)reader->start, SEEK_SET)
		       ? error_system(errno, "cannot read %s", reader->path)
		       : 0;
}

/* The reader makes two passes, and a pipe cannot be rewound. */
static int copy_to_temporary_file(struct reader *reader, const struct perf_file_header *header)
{
	FILE *copy = tmpfile();
	size_t size;

	if (copy) {
		fwrite(header, sizeof(*header), 1, copy);
		while (!ferror(copy) &&
		       (size = fread(reader->record, 1, LARGEST_RECORD, reader->file)))
			fwrite(reader->record, 1, size, copy);
		fclose(reader->file);
		reader->file = copy;
	}
	if (!copy || fflush(copy) || ferror(copy))
		return error_system(errno, "cannot copy %s to a temporary file", reader->path);
	return 0;
}

static int read_header(struct reader *reader)
{
	struct perf_file_header header;
	bool is_whole = fread(&header, sizeof(header), 1, reader->file) == 1;

	if (ferror(reader->file))
		return error_system(errno, "cannot read %s", reader->path);
	if (!is_whole || memcmp(header.magic, PERF_FILE_MAGIC, sizeof(header.magic)) != 0)
		return error_failed("%s is not a recording: it has no perf.data header",
				    reader->path);
	if (header.data.offset < sizeof(header) || header.data.offset > MAX_DATA_OFFSET)
		return error_failed("%s was not made by probesample, or its header is damaged",
				    reader->path);
	reader->start = header.data.offset;
	/* Only a recording that was closed has sections after its records. */
	if (header.features[0] && header.data.size < UINT64_MAX - header.data.offset)
		reader->end = header.data.offset + header.data.size;
	return ftello(reader->file) < 0 ? copy_to_temporary_file(reader, &header) : 0;
}

static void read_definitions(struct reader *reader)
{
	struct sample sample;

	while (!reader->damage && read_record(reader)) {
		if (reader->record->type != PERF_RECORD_SAMPLE) {
			if (!contents_add_record(&reader->contents, reader->record))
				stop_at_damage(reader, "a record is damaged");
		} else if (!contents_parse_sample(&reader->contents, reader->record, &sample)) {
			stop_at_damage(reader, "a sample is damaged");
		}
	}
	/* A recorder may still be appending, so the second pass must stop here too. */
	reader->end = reader->position;
}

int reader_open_file(struct reader *reader, FILE *file, const char *name)
{
	int err;

	*reader = (struct reader){
		.path = name,
		.file = file,
		.end = UINT64_MAX,
		.record = xcalloc(1, LARGEST_RECORD),
	};
	err = read_header(reader) ?: go_to_start(reader);
	if (err)
		return err;
	if (!read_record(reader))
		return error_failed("%s has no description: %s", name, reader->damage);
	err = contents_begin(&reader->contents, reader->record, name);
	if (err)
		return err;
	read_definitions(reader);
	return go_to_start(reader);
}

int reader_open(struct reader *reader, const char *path)
{
	int fd = path_open_input(path, ANY_SIZE, true);
	FILE *file = fd < 0 ? NULL : fdopen(fd, "r");

	*reader = (struct reader){ 0 };
	return file ? reader_open_file(reader, file, path) : error_failed("%s", error_message());
}

const struct recorded_stack *reader_next(struct reader *reader, struct sample *sample)
{
	while (read_record(reader)) {
		const struct recorded_stack *stack;

		if (reader->record->type != PERF_RECORD_SAMPLE &&
		    contents_add_calls(&reader->contents, reader->record))
			continue;
		stack = reader->record->type == PERF_RECORD_SAMPLE
				? contents_parse_sample(&reader->contents, reader->record, sample)
				: NULL;
		if (!stack)
			stop_at_damage(reader, "the file changed while it was read");
		return stack;
	}
	return NULL;
}

void reader_close(struct reader *reader)
{
	contents_free(&reader->contents);
	free(reader->record);
	free(reader->damage);
	if (reader->file)
		fclose(reader->file);
	*reader = (struct reader){ 0 };
}
