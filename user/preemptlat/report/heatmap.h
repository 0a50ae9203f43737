/* Heat maps of latency over time for the HTML page: per CPU, each kind and the waits. */
#pragma once

#include "lib/output/report.h"
#include "preemptlat/tracer.h"
#include "preemptlat/victims/rows.h"

#define HEATMAP_COLUMNS 240
/* Row r holds lengths up to 2^r ns. The last is the overflow. */
#define HEATMAP_ROWS (HISTOGRAM_RANGE_BITS + 2)

struct heatmap {
	size_t cpu_count;
	struct heat_series *series;
	uint64_t start_ns, column_ns;
	size_t columns;
};

void heatmap_init(struct heatmap *heatmap, size_t cpu_count, uint64_t now);
/* Adds the histograms' deltas since the last call to the column for `now`. */
void heatmap_update(struct heatmap *heatmap, const volatile struct cpu_state *cpus, uint64_t now);
/* Adds the waits that are still open to the last column. Call it once, after the last update. */
void heatmap_add_open_waits(struct heatmap *heatmap, const struct victim_rows *victims);
void heatmap_report(struct report *parent, const struct heatmap *heatmap,
		    const struct setup *setup);
void heatmap_free(struct heatmap *heatmap);
