/* Sizes the victim table, and turns its counters into deltas. */
#include "preemptlat/victims/table.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <unistd.h>

#include "lib/base/file.h"
#include "lib/base/notes.h"
#include "lib/run/maps.h"
#include "preemptlat.skel.h"

#define MIN_SLOTS 8192
#define MAX_SLOTS 262144
/* With fewer, some sets fill up long before the table does. */
#define SLOTS_PER_THREAD 4

struct seen_counts {
	struct wait_counts counts[2];
	uint32_t interval;
};

/* The fourth field of /proc/loadavg is "runnable/all". */
static uint64_t threads_on_host(void)
{
	char *text = file_read("/proc/loadavg");
	const char *slash = text ? strchr(text, '/') : NULL;
	uint64_t count = slash ? strtoull(slash + 1, NULL, 10) : 0;

	free(text);
	return count;
}

void victim_table_configure(struct preemptlat_bpf *skel, size_t cpu_count)
{
	uint64_t wanted = SLOTS_PER_THREAD * threads_on_host();
	__u32 slots = MIN_SLOTS;

	while (slots < wanted && slots < MAX_SLOTS)
		slots *= 2;
	skel->rodata->settings.victim_sets = slots / VICTIM_SET_SIZE;
	bpf_map__set_max_entries(skel->maps.victim_sets, slots / VICTIM_SET_SIZE);
	bpf_map__set_max_entries(skel->maps.victims, 1 + slots);
	bpf_map__set_max_entries(skel->maps.clocks, 1 + slots);
	bpf_map__set_max_entries(skel->maps.cpu_runs, (__u32)cpu_count);
}

int victim_table_open(struct victim_table *table, struct preemptlat_bpf *skel)
{
	table->skel = skel;
	table->keeps_whole_run = preemptlat_options->html_path != NULL;
	table->sets = map_mmap_readonly(skel->maps.victim_sets);
	table->slots = table->sets ? map_mmap_readonly(skel->maps.victims) : NULL;
	table->clocks = table->slots ? map_mmap_readonly(skel->maps.clocks) : NULL;
	skel->bss->victims_since_ns = clock_kernel_ns();
	return table->clocks ? 0 : -ENOMEM;
}

void victim_table_begin(const struct victim_table *table)
{
	const struct bpf_program *scan = table->skel->progs.victim_typed_scan;
	struct bpf_link *link =
		bpf_program__autoload(scan) ? bpf_program__attach_iter(scan, NULL) : NULL;
	int fd = link ? bpf_iter_create(bpf_link__fd(link)) : -1;
	char byte;

	if (fd < 0 || read(fd, &byte, sizeof(byte)) < 0)
		note_add("no_task_iterator", "this host refuses BPF task iterators, so a wait that "
					     "began before the run is not seen");
	if (fd >= 0)
		close(fd);
	bpf_link__destroy(link);
}

static uint32_t slot_count(const struct victim_table *table)
{
	return table->skel->rodata->settings.victim_sets * VICTIM_SET_SIZE;
}

static bool is_in_use(const struct victim_table *table, uint32_t slot)
{
	uint32_t id = table->sets[(slot - 1) / VICTIM_SET_SIZE].ids[(slot - 1) % VICTIM_SET_SIZE];

	return id && id != VICTIM_FREED;
}

void victim_table_request_open_waits(const struct victim_table *table, uint32_t interval,
				     uint64_t above_ns)
{
	uint64_t now = clock_kernel_ns();

	for (uint32_t slot = 1; slot <= slot_count(table); slot++) {
		uint64_t since, ns;

		if (!is_in_use(table, slot) || table->clocks[slot].state != PART_RUN_QUEUE)
			continue;
		since = table->clocks[slot].since_ns - table->slots[slot].late_timer_ns;
		ns = now > since ? now - since : 0;
		if (ns <= above_ns ||
		    ns <= longest_wait((const struct victim *)&table->slots[slot], interval))
			continue;
		table->skel->bss->open_wait_slot = slot;
		program_run(bpf_program__fd(table->skel->progs.victim_report_open_wait));
	}
}

/* Of the counts that BPF wrote in `interval`. */
static struct seen_counts *add_delta(struct victim_table *table, const struct victim *victim,
				     uint32_t interval)
{
	struct seen_counts *seen =
		table_get(&table->seen, &victim->key, sizeof(victim->key), sizeof(*seen), NULL);
	struct wait_counts delta = victim->counts[interval & 1],
			   *before = &seen->counts[interval & 1];

	delta.total_ns -= before->total_ns;
	delta.preempted -= before->preempted;
	delta.over_threshold -= before->over_threshold;
	for (size_t i = 0; i < HISTOGRAM_OCTAVES; i++)
		delta.octaves[i] -= before->octaves[i];
	*before = victim->counts[interval & 1];
	seen->interval = interval;
	if (!wait_counts_total(&delta))
		return seen;
	victim_rows_add_counts(&table->interval, victim, &delta, longest_wait(victim, interval));
	if (table->keeps_whole_run)
		victim_rows_add_counts(&table->whole_run, victim, &delta,
				       longest_wait(victim, interval));
	return seen;
}

void victim_table_read(struct victim_table *table, uint32_t interval)
{
	for (uint32_t slot = 1; slot <= slot_count(table); slot++) {
		uint64_t claimed = is_in_use(table, slot)
					   ? __atomic_load_n(&table->slots[slot].key.claimed_ns,
							     __ATOMIC_ACQUIRE)
					   : 0;
		struct victim victim;

		if (!claimed)
			continue;
		victim = table->slots[slot];
		__atomic_thread_fence(__ATOMIC_ACQUIRE);
		if (table->slots[slot].key.claimed_ns == claimed)
			add_delta(table, &victim, interval);
	}
	/* What is left of threads whose exit record was lost. */
	table_for_each(struct seen_counts, seen, &table->seen)
		if (interval - seen->interval > 1)
			table_remove(&table->seen, seen);
}

void victim_table_add_exit(struct victim_table *table, const struct victim *victim,
			   uint32_t interval)
{
	/* It may have exited just before the last interval was read. */
	add_delta(table, victim, interval - 1);
	table_remove(&table->seen, add_delta(table, victim, interval));
}

void victim_table_add_wait(struct victim_table *table, const struct victim_wait *wait)
{
	victim_rows_add_wait(&table->interval, wait);
	if (table->keeps_whole_run)
		victim_rows_add_wait(&table->whole_run, wait);
}

void victim_table_close(struct victim_table *table)
{
	if (table->skel) {
		map_munmap(table->skel->maps.victim_sets, table->sets);
		map_munmap(table->skel->maps.victims, table->slots);
		map_munmap(table->skel->maps.clocks, table->clocks);
	}
	table_clear(&table->seen, NULL);
	victim_rows_clear(&table->interval);
	victim_rows_clear(&table->whole_run);
	*table = (struct victim_table){ 0 };
}
