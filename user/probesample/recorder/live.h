/* record --live: prints each sample as `script` would, from the records that go into the file. */
#pragma once

#include "lib/output/output.h"
#include "probesample/recording/contents.h"
#include "probesample/recording/file.h"

struct live {
	struct contents contents;
	struct output *output;
	bool has_begun;
	int err;
};

/* Call this before the file's first record is written. */
void live_start(struct live *live, struct perf_file *file, struct output *output);
/* Once a write has failed, every call returns that error. */
int live_flush(struct live *live);
void live_end(struct live *live);
