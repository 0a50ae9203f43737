/* samples write COUNT STACKS: makes probesample.data, with that many samples of distinct stacks. */
#include <stdio.h>

#include "../../tests/workloads/workload.h"
#include "probesample/recording/writer.h"

#define DEPTH 12
#define FUNCTIONS 4

/* As BPF programs, which perf too can name from the file alone. */
static struct frame frame_of(size_t depth, size_t choice)
{
	static char names[DEPTH][FUNCTIONS][32];
	uint64_t start = UINT64_C(0xffffffffc0000000) + (depth * FUNCTIONS + choice) * 256;
	char *name = names[depth][choice];

	if (!*name)
		snprintf(name, sizeof(names[0][0]), "function_%zu_%zu", depth, choice);
	return (struct frame){
		start + 16, name, "[bpf]", start, 256, CODE_BPF, .code_address = start + 16
	};
}

static void write_recording(long count, long stacks)
{
	struct recording_description description = {
		"bench", "none", "function_0_0",
		NULL,	 NULL,	 1,
		0,	 1,	 { { "size", VALUE_UNSIGNED } },
	};
	struct recording_counts counts = { 0 };
	struct writer writer = { 0 };
	struct frame frames[DEPTH];
	int err = writer_open(&writer, "probesample.data", &description)
			  ?: writer_add_site(&writer, &(struct recorded_site){ 1, "function_0_0" });

	for (uint64_t i = 0; !err && i < (uint64_t)count; i++) {
		struct sample sample = { { 1, 1, i + 1 }, 0, "sixteen-byte-name", &i, 0, 1 };
		size_t path = i % (uint64_t)(stacks ?: 1) * FUNCTIONS;

		for (size_t depth = 0; depth < DEPTH; depth++, path /= FUNCTIONS)
			frames[depth] = frame_of(depth, path % FUNCTIONS);
		counts.hits = counts.matched = counts.samples = i + 1;
		counts.is_final = i + 1 == (uint64_t)count;
		err = writer_add_sample(&writer, &sample, &(struct stack){ frames, DEPTH, DEPTH });
		if (!err && (i % 10000 == 0 || counts.is_final))
			err = writer_checkpoint(&writer, &counts);
	}
	if (err || writer_close(&writer))
		errx(1, "%s", error_message());
}

int main(int argc, char **argv)
{
	static const struct mode modes[] = { { "write", write_recording }, { 0 } };

	return run_mode(modes, argc, argv);
}
