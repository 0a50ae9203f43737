/* --prom-file: the metrics that every tool has, and the rewriting of the file. */
#pragma once

#include "lib/base/vector.h"
#include "lib/output/metrics.h"

#include <linux/types.h>

struct loss {
	const char *cause;
	uint64_t count;
};

typedef VECTOR(struct loss) loss_list;

struct exporter {
	struct metrics metrics;
	/* Our own CPU time, as of the last interval. */
	__u64 cpu_ns;
	/* The last write failed, and the failure has been logged. */
	bool is_failing;
};

struct exported_interval {
	const char *method_key, *method;
	const loss_list *losses;
	uint64_t duration_ns;
	bool is_final;
};

/*
 * Call after the tool has added its metrics. A failed write is an error only in the final interval.
 */
int exporter_write(struct exporter *exporter, const struct exported_interval *interval);
