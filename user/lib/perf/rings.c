/* Maps per-CPU perf rings, merges their records by timestamp, and counts lost records. */
#include "lib/perf/rings.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/cpus.h"
#include "lib/perf/events.h"

#define LARGEST_RECORD ((size_t)UINT16_MAX + 1)
#define SMALLEST_RING LARGEST_RECORD
/* Room for an MMAP2 record with the longest path, plus a PERF_RECORD_LOST before it. */
#define LARGEST_SIDEBAND_RECORD 8192
#define WAKE_AT_ONCE 1

static size_t page_size(void)
{
	return (size_t)sysconf(_SC_PAGESIZE);
}

static void close_from(struct rings *rings, size_t first)
{
	for (; rings->all.count > first; rings->all.count--) {
		const struct ring *ring = &rings->all.items[rings->all.count - 1];

		munmap(ring->control, page_size() + ring->size);
		close(ring->fd);
	}
}

/* Returns 0 or a negative errno. Sets `*could_not_map` if mmap() was the call that failed. */
static int add_on_each_cpu(struct rings *rings, struct perf_event_attr *attr, size_t size,
			   bool *could_not_map)
{
	struct cpu_set online;

	cpu_set_read(&online, "online");
	if (attr->wakeup_watermark != WAKE_AT_ONCE)
		attr->wakeup_watermark = (uint32_t)(size / 8);
	cpu_set_for_each(cpu, &online) {
		int fd = perf_open(attr, -1, (int)cpu), errnum;
		char *memory;

		/* Before Linux 6.0, perf_copy_attr() rejects PERF_FORMAT_LOST. */
		if (fd < 0 && errno == EINVAL && attr->read_format) {
			attr->read_format = 0;
			fd = perf_open(attr, -1, (int)cpu);
		}
		if (fd < 0 && errno == ENODEV)
			continue;
		if (fd < 0)
			return -errno;
		memory = mmap(NULL, page_size() + size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
		if (memory == MAP_FAILED) {
			errnum = errno;
			close(fd);
			*could_not_map = true;
			return -errnum;
		}
		*vector_push(&rings->all) = (struct ring){ fd,
							   cpu,
							   (void *)memory,
							   memory + page_size(),
							   size,
							   .counts_losses = attr->read_format != 0,
							   .is_sideband = attr->ksymbol };
	}
	return 0;
}

int rings_add(struct rings *rings, struct perf_event_attr attr, size_t size, const char *purpose)
{
	size_t first = rings->all.count;

	attr.sample_type |= PERF_COMMON_FIELDS;
	attr.sample_id_all = attr.use_clockid = attr.watermark = true;
	attr.clockid = CLOCK_MONOTONIC;
	for (;; size /= 2) {
		bool could_not_map = false;
		int err = add_on_each_cpu(rings, &attr, size, &could_not_map);

		if (!err)
			return 0;
		close_from(rings, first);
		if (!could_not_map)
			return perf_explain_error(-err, purpose);
		if (size <= SMALLEST_RING)
			return error_host("cannot lock memory to %s: raise ulimit -l, or grant "
					  "CAP_IPC_LOCK",
					  purpose);
	}
}

int rings_add_sideband(struct rings *rings, unsigned int sideband)
{
	bool processes_too = sideband & SIDEBAND_PROCESSES;
	struct perf_event_attr attr = {
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_DUMMY,
		.read_format = PERF_FORMAT_LOST,
		.ksymbol = true,
		.bpf_event = !!(sideband & SIDEBAND_BPF_PROGRAMS),
		.wakeup_watermark = sideband & SIDEBAND_WAKE_EACH ? WAKE_AT_ONCE : 0,
		.mmap = processes_too,
		.mmap2 = processes_too,
		.comm = processes_too,
		.comm_exec = processes_too,
		.task = processes_too,
	};

	return rings_add(rings, attr, processes_too ? 8 * SMALLEST_RING : SMALLEST_RING,
			 "track code mappings and kernel symbols");
}

static const void *ring_at(const struct ring *ring, uint64_t position)
{
	return ring->data + (position & (ring->size - 1));
}

/* The next record's timestamp. Records are 8-byte aligned, so no header or timestamp wraps. */
static uint64_t next_time(const struct ring *ring)
{
	const struct perf_event_header *header = ring_at(ring, ring->tail);
	uint64_t origin = header->type == PERF_RECORD_SAMPLE
				  ? offsetof(struct perf_sample, origin)
				  : header->size - sizeof(struct perf_sample_id);

	return *(const uint64_t *)ring_at(ring, ring->tail + origin +
							offsetof(struct perf_sample_id, time));
}

/* Synthesizes one PERF_RECORD_LOST, without a perf_sample_id, for the losses not yet delivered. */
static int deliver_losses(struct ring *ring, uint64_t total, record_handler *handle, void *context)
{
	struct perf_lost record = { { PERF_RECORD_LOST, 0, sizeof(record) },
				    .count = total - ring->lost_delivered };

	if (total <= ring->lost_delivered)
		return 0;
	ring->lost_delivered = total;
	return handle(context, ring, &record.header);
}

/*
 * __perf_output_begin() writes PERF_RECORD_LOST only together with the ring's next record, which
 * may never come. From Linux 6.0, read() with PERF_FORMAT_LOST returns the count (see
 * perf_read_one()). That sends an IPI to the ring's CPU, so only rings that were full are read.
 */
static int read_lost_counts(struct rings *rings, record_handler *handle, void *context)
{
	int err = 0;

	vector_for_each(ring, &rings->all) {
		uint64_t value_and_lost[2];

		if (err || !ring->was_full || ring->tail != ring->head)
			continue;
		ring->was_full = false;
		if (read(ring->fd, value_and_lost, sizeof(value_and_lost)) ==
		    sizeof(value_and_lost))
			err = deliver_losses(ring, value_and_lost[1], handle, context);
	}
	return err;
}

static int deliver_record(struct rings *rings, struct ring *ring, record_handler *handle,
			  void *context)
{
	const struct perf_event_header *record = ring_at(ring, ring->tail);
	size_t size = record->size, to_end = ring->size - (ring->tail & (ring->size - 1));
	int err;

	if (size > to_end) {
		if (!rings->scratch)
			rings->scratch = xcalloc(1, LARGEST_RECORD);
		memcpy(mempcpy(rings->scratch, record, to_end), ring->data, size - to_end);
		record = (const void *)rings->scratch;
	}
	if (record->type == PERF_RECORD_LOST) {
		ring->lost_in_ring += ((const struct perf_lost *)record)->count;
		err = deliver_losses(ring, ring->lost_in_ring, handle, context);
	} else {
		err = handle(context, ring, record);
	}
	ring->tail += size;
	__atomic_store_n(&ring->control->data_tail, ring->tail, __ATOMIC_RELEASE);
	return err;
}

/*
 * Delivers only records older than `until`, which is taken before the ring heads are read. Any
 * record that one of those depends on, such as the MMAP2 of its code on another CPU, was written
 * earlier still, so it lies below those heads and is delivered first.
 */
int rings_drain(struct rings *rings, record_handler *handle, void *context)
{
	VECTOR(struct ring *) pending = { 0 };
	uint64_t until = clock_kernel_ns();
	int err = 0;

	vector_for_each(ring, &rings->all) {
		ring->head = __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
		ring->was_full |= ring->counts_losses &&
				  ring->size - (ring->head - ring->tail) < LARGEST_SIDEBAND_RECORD;
		if (ring->head != ring->tail)
			*vector_push(&pending) = ring;
	}
	while (!err && pending.count) {
		struct ring **oldest = pending.items;

		vector_for_each(ring, &pending)
			if (next_time(*ring) < next_time(*oldest))
				oldest = ring;
		if (next_time(*oldest) > until)
			break;
		err = deliver_record(rings, *oldest, handle, context);
		if ((*oldest)->tail == (*oldest)->head)
			*oldest = pending.items[--pending.count];
	}
	vector_free(&pending);
	return err ? err : read_lost_counts(rings, handle, context);
}

void rings_close(struct rings *rings)
{
	close_from(rings, 0);
	vector_free(&rings->all);
	free(rings->scratch);
	rings->scratch = NULL;
}
