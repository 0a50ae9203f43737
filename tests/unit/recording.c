/* Tests writing and reading recordings, including truncated and corrupt ones. */
#include <sys/stat.h>

#include "probesample/recording/reader.h"
#include "probesample/recording/writer.h"
#include "probesample/replay/exports.h"
#include "unit.h"

#define SAMPLES 6

static char directory[] = "/tmp/probekit-unit-XXXXXX", bytes[8192];
static size_t size;

static void write_recording(void)
{
	static struct frame frames[] = {
		{ 0x1000, "inner", "[kernel]", .kind = CODE_KERNEL },
		{ 0x2000, "bpf_prog_x", "[bpf]", 0x2000, 16, CODE_BPF },
		{ 0x3000, NULL, "/bin/\xff", .kind = CODE_USER },
	};
	struct recording_description description = {
		"host", "6.1", "inner", NULL, "arg0", 2, 0, 1, { { "arg0", VALUE_SIGNED } },
	};
	struct writer writer = { 0 };
	FILE *file;

	cr_assert(mkdtemp(directory) && !chdir(directory));
	cr_assert_eq(writer_open(&writer, "data", &description), 0);
	cr_assert_eq(writer_add_site(&writer, &(struct recorded_site){ 0x1000, "inner" }), 0);
	for (uint64_t i = 0; i < SAMPLES; i++) {
		struct sample sample = { { 1, 2, 100 + i }, 0, "sixteen-byte-name", &i, i == 5, 1 };
		struct stack stack = { frames, 2 + i % 2, 2,
				       i % 2 ? STACK_TOO_DEEP : STACK_COMPLETE };

		cr_assert_eq(writer_add_sample(&writer, &sample, &stack), 0);
	}
	cr_assert(!writer_checkpoint(&writer, &(struct recording_counts){ 12, 12, 0, 6, 0, true }));
	cr_assert_eq(writer_close(&writer), 0);
	file = fopen("data", "r");
	size = fread(bytes, 1, sizeof(bytes), file);
	fclose(file);
}

static void remove_recording(void)
{
	unlink("data");
	rmdir(directory);
}

TestSuite(recording, .init = write_recording, .fini = remove_recording);

/*
 * The number of samples, or -1 if the file is refused. Also reads all that each sample refers to.
 */
static int count_samples(bool *is_damaged)
{
	struct reader reader;
	struct sample sample;
	int count = reader_open(&reader, "data") ? -1 : 0;
	const struct recorded_stack *stack;

	for (; count >= 0 && (stack = reader_next(&reader, &sample)); count++)
		for (size_t i = 0; i < stack->count; i++)
			cr_assert_leq(reader.contents.frames.items[stack->frames[i]].kind,
				      CODE_USER);
	*is_damaged = reader.damage != NULL;
	reader_close(&reader);
	return count;
}

Test(recording, reads_back_as_written)
{
	struct reader reader;
	struct sample sample;

	cr_assert_eq(reader_open(&reader, "data"), 0);
	for (uint64_t i = 0; i < SAMPLES; i++) {
		cr_assert_eq(reader_next(&reader, &sample), reader.contents.stacks.items[i % 2]);
		cr_assert(sample.origin.time == 100 + i && sample.values[0] == i);
		cr_assert_eq(sample.unknown_values, i == 5);
	}
	cr_assert(!reader_next(&reader, &sample) && !reader.damage);
	cr_assert(reader.contents.counts.hits == 12 &&
		  reader.contents.stacks.items[1]->is_cut_short);
	cr_assert_str_eq(reader.contents.frames.items[1].name, "bpf_prog_x");
	cr_assert_null(reader.contents.frames.items[2].name);
	reader_close(&reader);
}

Test(recording, every_prefix_gives_what_is_intact_and_says_so)
{
	int most = -1;

	/* The last record and the trailer are only for perf. */
	for (size_t length = 0;
	     length < size - sizeof(struct perf_event_header) - sizeof(struct perf_file_trailer);
	     length++) {
		bool is_damaged;
		int count;

		write_file("data", bytes, length);
		count = count_samples(&is_damaged);
		cr_assert(count >= most && (count < 0 || is_damaged), "at %zu bytes", length);
		most = count;
	}
	cr_assert_eq(most, SAMPLES);
}

Test(recording, corruption_is_survived)
{
	for (int round = 0; round < 3000; round++) {
		char copy[sizeof(bytes)];
		bool is_damaged;

		memcpy(copy, bytes, size);
		for (uint64_t n = 1 + random_below(4); n; n--)
			copy[random_below(size)] = (char)random_magnitude(8);
		write_file("data", copy, size);
		cr_assert_leq(count_samples(&is_damaged), SAMPLES);
	}
}

Test(recording, a_later_version_is_refused_by_name)
{
	char *version = memmem(bytes, size, "\"version\":", 10);
	bool is_damaged;

	version[10] = '9';
	write_file("data", bytes, size);
	cr_assert_eq(count_samples(&is_damaged), -1);
	expect_contains(error_message(), "format version 9");
}

Test(recording, perf_script_has_a_frame_in_each_sample_and_keeps_a_plus)
{
	static struct frame frame = { 0x10, "operator+", "/a (deleted)", .kind = CODE_USER,
				      .code_address = 0x10 };
	struct recording_description description = { "host", "6.1", "add" };
	struct selection selection = { 0 };
	struct writer writer = { 0 };
	char text[512] = "";
	FILE *out = fmemopen(text, sizeof(text), "w");

	unlink("data");
	cr_assert_eq(writer_open(&writer, "data", &description), 0);
	cr_assert_eq(writer_add_site(&writer, &(struct recorded_site){ 0x10, "add" }), 0);
	for (size_t count = 0; count < 2; count++)
		cr_assert(!writer_add_sample(&writer, &(struct sample){ { 1, 2, 5000 }, 0, "app" },
					     &(struct stack){ &frame, count }));
	cr_assert_eq(writer_close(&writer), 0);
	cr_assert_eq(reader_open(&selection.reader, "data"), 0);
	export_perf_script(&selection, out);
	selection_close(&selection);
	fclose(out);
	cr_assert_str_eq(text, "app 1/2 [000] 0.000005: 1 add:\n"
			       "\t               0 [unknown] ([unknown])\n\n"
			       "app 1/2 [000] 0.000005: 1 add:\n"
			       "\t              10 operator++0x0 (/a _deleted_)\n\n");
}
