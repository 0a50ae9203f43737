/* Fills heat maps from histogram deltas at each poll, merging pairs of columns when full. */
#include "preemptlat/report/heatmap.h"

#include "lib/base/clock.h"
#include "lib/base/counter.h"

#define FIRST_COLUMN_NS (100 * NS_PER_MS)
/* Each CPU has a series for each enum latency_kind, and then one for the victims' waits. */
#define WAIT_SERIES KINDS
#define SERIES_PER_CPU (KINDS + 1)

struct heat_series {
	__u64 seen[HEATMAP_ROWS];
	uint64_t cells[HEATMAP_COLUMNS][HEATMAP_ROWS];
};

void heatmap_init(struct heatmap *heatmap, size_t cpu_count, uint64_t now)
{
	*heatmap = (struct heatmap){
		.cpu_count = cpu_count,
		.series = xcalloc(cpu_count * SERIES_PER_CPU, sizeof(*heatmap->series)),
		.start_ns = now,
		.column_ns = FIRST_COLUMN_NS,
	};
}

static void halve_resolution(struct heatmap *heatmap)
{
	for (size_t i = 0; i < heatmap->cpu_count * SERIES_PER_CPU; i++) {
		struct heat_series *series = &heatmap->series[i];

		for (size_t column = 1; column < HEATMAP_COLUMNS; column++) {
			for (size_t row = 0; row < HEATMAP_ROWS; row++) {
				series->cells[column / 2][row] += series->cells[column][row];
				series->cells[column][row] = 0;
			}
		}
	}
	heatmap->column_ns *= 2;
}

static size_t row_of(unsigned int bucket)
{
	__u64 below = bucket < HISTOGRAM_OVERFLOW ? histogram_upper_bound(bucket) - 1 : 0;

	if (bucket == HISTOGRAM_OVERFLOW)
		return HEATMAP_ROWS - 1;
	return below ? (size_t)(64 - __builtin_clzll(below)) : 0;
}

static size_t row_of_octave(uint64_t octave)
{
	return octave + HISTOGRAM_STEP_BITS;
}

static void update_series(struct heat_series *series, const volatile struct cpu_state *cpu,
			  size_t kind, size_t column)
{
	__u64 totals[HEATMAP_ROWS] = { 0 };

	if (kind == WAIT_SERIES)
		for (unsigned int i = 0; i < HISTOGRAM_OCTAVES; i++)
			totals[row_of_octave(i)] = cpu->waits[i];
	else
		for (unsigned int i = 0; i <= HISTOGRAM_OVERFLOW; i++)
			totals[row_of(i)] += cpu->measured[0][kind].histogram.buckets[i] +
					     cpu->measured[1][kind].histogram.buckets[i];
	for (size_t row = 0; row < HEATMAP_ROWS; row++)
		series->cells[column][row] += counter_delta(&series->seen[row], totals[row]);
}

void heatmap_update(struct heatmap *heatmap, const volatile struct cpu_state *cpus, uint64_t now)
{
	/* The deltas date from the poll period that just ended: place them at its middle. */
	uint64_t elapsed = now - heatmap->start_ns;
	uint64_t middle = elapsed > FIRST_COLUMN_NS / 2 ? elapsed - FIRST_COLUMN_NS / 2 : 0;

	while (middle / heatmap->column_ns >= HEATMAP_COLUMNS)
		halve_resolution(heatmap);
	heatmap->columns = middle / heatmap->column_ns + 1;
	for (size_t i = 0; i < heatmap->cpu_count * SERIES_PER_CPU; i++)
		update_series(&heatmap->series[i], &cpus[i / SERIES_PER_CPU], i % SERIES_PER_CPU,
			      heatmap->columns - 1);
}

void heatmap_add_open_waits(struct heatmap *heatmap, const struct victim_rows *victims)
{
	table_for_each(struct victim_row, row, &victims->by_key) {
		const struct victim_wait *wait = victim_row_worst(row);
		struct heat_series *series;

		if (!wait || !wait->record.is_open || wait->record.cpu >= heatmap->cpu_count)
			continue;
		series = &heatmap->series[wait->record.cpu * SERIES_PER_CPU + WAIT_SERIES];
		series->cells[heatmap->columns - 1]
			     [row_of_octave(histogram_octave(wait->record.ns))]++;
	}
}

static bool is_empty(const struct heat_series *series, size_t columns)
{
	for (size_t column = 0; column < columns; column++)
		for (size_t row = 0; row < HEATMAP_ROWS; row++)
			if (series->cells[column][row])
				return false;
	return true;
}

/* `cells` is flat: column, row and count of each cell that is not empty. */
static void report_series(struct report *parent, const struct heat_series *series, size_t columns)
{
	struct report *cells = report_add(parent, REPORT_LIST, "cells", NULL);

	for (size_t column = 0; column < columns; column++) {
		for (size_t row = 0; row < HEATMAP_ROWS; row++) {
			if (!series->cells[column][row])
				continue;
			report_count(cells, NULL, NULL, column);
			report_count(cells, NULL, NULL, row);
			report_count(cells, NULL, NULL, series->cells[column][row]);
		}
	}
}

void heatmap_report(struct report *parent, const struct heatmap *heatmap, const struct setup *setup)
{
	struct report *list = report_add(parent, REPORT_LIST, "heatmaps", NULL);

	report_duration(parent, "column_ns", NULL, heatmap->column_ns);
	report_count(parent, "columns", NULL, heatmap->columns);
	for (size_t i = 0; i < heatmap->cpu_count * SERIES_PER_CPU; i++) {
		size_t cpu = i / SERIES_PER_CPU, kind = i % SERIES_PER_CPU;
		struct report *row;

		/* Victims wait on isolated CPUs too, which the canary leaves alone. */
		if (kind == WAIT_SERIES ? is_empty(&heatmap->series[i], heatmap->columns)
					: !cpu_set_has(&setup->watched, (unsigned int)cpu) ||
						  !setup->measures[kind])
			continue;
		row = report_row(list);
		report_count(row, "cpu", NULL, cpu);
		report_text(row, "kind", NULL, kind == WAIT_SERIES ? "wait" : kind_names[kind]);
		report_series(row, &heatmap->series[i], heatmap->columns);
	}
}

void heatmap_free(struct heatmap *heatmap)
{
	free(heatmap->series);
	*heatmap = (struct heatmap){ 0 };
}
