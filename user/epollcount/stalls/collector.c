/*
 * Gathers the samples of each loop's busy stretch, and makes a stall of them when its record comes.
 *
 * BPF sends a sample as a sleep ends, and a record as the stall ends. For a stall that goes on, we
 * ask for both.
 */
#include "epollcount/stalls/collector.h"

#include <errno.h>
#include <unistd.h>

#include "epollcount.skel.h"
#include "epollcount/inspect/descriptors.h"
#include "epollcount/options.h"
#include "epollcount/stalls/python_sample.h"
#include "lib/base/clock.h"
#include "lib/host/btf.h"
#include "lib/host/cgroup.h"
#include "lib/run/maps.h"
#include "lib/stacks/thread.h"

#define MAX_SAMPLES 512
/* After this many polls, a stall is polled only once a second. */
#define EAGER_POLLS 40
#define SNAPSHOTS_ON_HOST 256
/* How old a reading of steal time may be: at any time, and at the end of a stall on CPU. */
#define STEAL_PERIOD_NS (500 * NS_PER_MS)
#define FRESH_STEAL_NS (50 * NS_PER_MS)

struct stretch {
	uint64_t start_ns;
	bool has_ended;
	sample_list samples;
	/* Of the span that the thread is in; its `since_ns` is 0 if there is none. */
	struct sample open_sample;
	/* The answer to the last poll; its `end_ns` is 0 if there is none. */
	struct stall_record latest;
	uint64_t touched_at, polled_at;
	unsigned int polls;
	/* How many polls found events waiting for a loop whose thread may be in another. */
	unsigned int neglected_polls;
	enum pending_work work;
	char *cgroup;
	bool serves_one_client;
	/* For a stretch that began before the run, in an unknown thread. */
	bool has_searched;
	struct thread_search search;
	/* What earlier reports have had of it. */
	uint64_t reported_ns, reported_parts[TIME_PARTS];
};

void stall_collector_configure(struct epollcount_bpf *skel)
{
	struct bpf_program *programs[] = { skel->progs.follow_wakeup, skel->progs.follow_migration,
					   skel->progs.sample_on_timer,
					   skel->progs.name_kernel_address };
	bool diagnoses = skel->rodata->settings.diagnoses;
	bool is_typed = diagnoses && host_has_typed_tracepoints();
	__u32 cpus = (__u32)libbpf_num_possible_cpus(), per_cpu = SNAPSHOTS_ON_HOST / cpus;

	for (size_t i = 0; i < ARRAY_SIZE(programs); i++)
		bpf_program__set_autoload(programs[i], diagnoses);
	bpf_program__set_autoload(skel->progs.follow_typed_switch, is_typed);
	bpf_program__set_autoload(skel->progs.follow_switch, diagnoses && !is_typed);
	if (!diagnoses) {
		bpf_map__set_max_entries(skel->maps.stretches, 1);
		bpf_map__set_max_entries(skel->maps.stall_records, (__u32)sysconf(_SC_PAGESIZE));
		return;
	}
	per_cpu = per_cpu < 2			    ? 2
		  : per_cpu > MAX_SNAPSHOTS_PER_CPU ? MAX_SNAPSHOTS_PER_CPU
						    : per_cpu;
	skel->rodata->settings.snapshots_per_cpu = per_cpu;
	skel->rodata->copies_in_chunks = user_stack_needs_chunks();
	bpf_map__set_max_entries(skel->maps.snapshots, (per_cpu + 1) * cpus);
	bpf_map__set_max_entries(skel->maps.cpu_runs, cpus);
	bpf_map__set_max_entries(skel->maps.clocks, EPOLL_THREADS);
}

static void clear_stretch(void *value)
{
	struct stretch *stretch = value;

	vector_for_each(sample, &stretch->samples)
		sample_free(sample);
	vector_free(&stretch->samples);
	sample_free(&stretch->open_sample);
	free(stretch->cgroup);
	thread_search_free(&stretch->search);
	*stretch = (struct stretch){ 0 };
}

static struct stretch *find_stretch(const struct stall_collector *collector,
				    const struct row_tracker *loop)
{
	return table_find(&collector->stretches, &loop->serial, sizeof(loop->serial));
}

/* NULL if that stretch has ended, or if a later one has begun. */
static struct stretch *get_stretch(struct stall_collector *collector,
				   const struct row_tracker *loop, uint64_t start_ns)
{
	struct stretch *stretch = table_get(&collector->stretches, &loop->serial,
					    sizeof(loop->serial), sizeof(*stretch), NULL);

	if (start_ns > stretch->start_ns) {
		clear_stretch(stretch);
		stretch->start_ns = start_ns;
	}
	stretch->touched_at = clock_kernel_ns();
	return stretch->start_ns == start_ns && !stretch->has_ended ? stretch : NULL;
}

static bool has_weight(const struct sample *sample)
{
	return memcmp(sample->weights, (uint64_t[TIME_PARTS]){ 0 }, sizeof(sample->weights)) != 0;
}

static void take_snapshot(struct stretch *stretch, const struct snapshot *snapshot)
{
	struct sample sample = sample_of_snapshot(snapshot), *open = &stretch->open_sample;

	if (!has_weight(&sample)) {
		sample_free(open);
		*open = sample;
		return;
	}
	/* BPF gives the snapshot of a long span to another thread, or never had one. */
	if (sample.user.problem == STACK_NOT_SAMPLED && open->since_ns &&
	    open->since_ns == sample.since_ns) {
		sample.user.problem = STACK_COMPLETE;
		call_path_append(&sample.user, &open->user);
		call_path_append(&sample.listed_kernel, &open->listed_kernel);
		sample.kernel = sample.kernel.count ? sample.kernel : open->kernel;
		sample.waits_for_io = open->waits_for_io;
		sample.waits_for_mmap_lock = open->waits_for_mmap_lock;
	}
	if (open->has_python && open->since_ns == sample.since_ns)
		sample_replace_user(&sample, &open->user);
	if (stretch->samples.count < MAX_SAMPLES)
		*vector_push(&stretch->samples) = sample;
	else
		sample_free(&sample);
}

static struct stall stall_of(struct row_tracker *loop, const struct stall_record *record)
{
	struct stall stall = {
		.loop = loop,
		.start_ns = record->start_ns,
		.ns = record->end_ns > record->start_ns ? record->end_ns - record->start_ns : 0,
		.thread = record->thread,
		.has_time = record->has_time,
		.is_ongoing = record->is_ongoing,
		.work = record->work,
		.returned = record->returned,
		.serves_one_client = record->serves_one_client,
		.is_preexisting = record->key.stretch_ns == loop->stuck_at,
		.profile.sleeps = record->sleeps + (record->open.ns[PART_SLEEPING] != 0),
		.is_nested = record->is_nested,
	};
	struct time_split *time = &stall.profile.time;
	uint64_t off_cpu_ns;

	stall.thread.pid = row_pid(loop);
	stall.kind = record->key.type == RECORD_DELAY	       ? STALL_DELAY
		     : stall.ns > epollcount_options->stall_ns ? STALL_LONG
							       : STALL_SHORT;
	if (!stall.has_time)
		return stall;
	*time = record->time;
	time_split_add(time, &record->open);
	off_cpu_ns = time_split_total(time);
	time->ns[PART_ON_CPU] = stall.ns > off_cpu_ns ? stall.ns - off_cpu_ns : 0;
	return stall;
}

static void add_stacks(const struct stall_collector *collector, struct stall *stall,
		       struct stretch *stretch, const struct stall_record *record)
{
	bool is_open =
		record->open_since_ns && record->open_since_ns == stretch->open_sample.since_ns;
	struct sample *open = is_open ? vector_push(&stretch->samples) : NULL;

	/* The list only borrows the open sample, whose weight grows from one report to the next. */
	if (open) {
		sample_unwind(&stretch->open_sample, collector->unwinder, stall->loop->process);
		*open = stretch->open_sample;
		memcpy(open->weights, record->open.ns, sizeof(open->weights));
	}
	stall_profile_add_samples(&stall->profile, &stall->profile.time, &stretch->samples,
				  collector->unwinder, stall->loop->process);
	stretch->samples.count -= is_open;
}

static void take_unreported_time(struct stall *stall, struct stretch *stretch)
{
	stall->is_new = !stretch->reported_ns;
	stall->new_ns = stall->ns - stretch->reported_ns;
	stretch->reported_ns = stall->ns;
	for (size_t part = 0; part < TIME_PARTS; part++) {
		uint64_t ns = stall->profile.time.ns[part],
			 *reported = &stretch->reported_parts[part];

		stall->new_parts[part] = ns > *reported ? ns - *reported : 0;
		*reported += stall->new_parts[part];
	}
}

/*
 * A thread that alternates between lasting loops has not left either one unserved, unless events
 * wait for one while it sleeps in the other. A loop that is made for one call, and closed, is a
 * synchronous call like any other.
 */
static bool is_nested_stall(struct stall *stall, const struct stretch *stretch,
			    const struct stall_record *record)
{
	if (stretch->neglected_polls >= 2)
		return true;
	stall->is_harmless = stall->work != WORK_PENDING;
	return record->inner_loop_is_closed;
}

static bool is_real_stall(const struct stall_collector *collector, struct stall *stall,
			  const struct stretch *stretch, const struct stall_record *record)
{
	if (record->ends_in_exit && stall->ns <= epollcount_options->stall_ns * STALLS_PER_SHUTDOWN)
		return false;
	if (stretch->search.may_be_unused && stretch->neglected_polls < 2)
		return false;
	if (record->is_nested)
		return is_nested_stall(stall, stretch, record);
	/* The application's own loop had this one, and went on to its other work and waits. */
	if (record->follows_poll && record->sleeps > 1 && stall->work != WORK_PENDING)
		return false;
	if (stall->kind != STALL_LONG)
		return true;
	stall->is_go = unwinder_is_go(collector->unwinder, stall->loop->process);
	return !stall->is_go || stall->work == WORK_PENDING ||
	       is_imposed(time_split_cause(&stall->profile.time));
}

/* A long query holds up only the client that asked for it, but a quota or a signal is news. */
static bool is_ordinary_work(const struct stall *stall)
{
	enum time_part cause = time_split_cause(&stall->profile.time);

	return stall->serves_one_client && cause != PART_THROTTLED && cause != PART_STOPPED;
}

static uint64_t steal_in(struct steal_history *history, const struct stall *stall)
{
	uint64_t on_cpu_ns = stall->profile.time.ns[PART_ON_CPU], ns;

	steal_history_update(history, on_cpu_ns > stall->ns / 4 ? FRESH_STEAL_NS : STEAL_PERIOD_NS);
	ns = steal_history_since(history, stall->start_ns);
	return ns < on_cpu_ns ? ns : on_cpu_ns;
}

static void hand_on(struct stall_collector *collector, struct row_tracker *loop,
		    struct stretch *stretch, const struct stall_record *record)
{
	struct stall stall = stall_of(loop, record);

	stall.work = stretch->work > stall.work ? stretch->work : stall.work;
	/* An edge-triggered event that has been returned is off the ready list, handled or not. */
	if (follows_batch(&stall) && stall.work < WORK_UNKNOWN)
		stall.work = WORK_UNKNOWN;
	stall.samples = &stretch->samples;
	stall.search = stretch->search.candidates.count ? &stretch->search : NULL;
	stall.serves_one_client |= stretch->serves_one_client;
	if (stall.ns <= epollcount_options->stall_ns / SHORT_STALLS_PER_STALL ||
	    !is_real_stall(collector, &stall, stretch, record))
		return;
	stall.is_harmless |= is_ordinary_work(&stall);
	if (stall.kind == STALL_LONG) {
		stretch->cgroup = stretch->cgroup ?: cgroup_path_for_cpu(stall.thread.tid);
		stall.cgroup = stretch->cgroup;
		stall.steal_ns = steal_in(&collector->steal, &stall);
		add_stacks(collector, &stall, stretch, record);
		take_unreported_time(&stall, stretch);
	}
	collector->on_stall(&stall);
	stall_profile_free(&stall.profile);
}

static int take_record(void *context, void *data, size_t size)
{
	struct stall_collector *collector = context;
	const struct stall_record *record = data;
	struct row_tracker *loop;
	struct stretch *stretch;

	(void)size;
	row_table_find_new(collector->rows);
	loop = row_table_find(collector->rows, record->key.loop);
	if (!loop || loop->key.kind != ROW_LOOP)
		return 0;
	if (record->key.type == RECORD_DELAY) {
		struct stall delay = stall_of(loop, record);

		collector->on_stall(&delay);
		return 0;
	}
	stretch = get_stretch(collector, loop, record->key.stretch_ns);
	if (record->key.type == RECORD_SNAPSHOT) {
		if (stretch)
			take_snapshot(stretch, data);
	} else if (record->is_ongoing) {
		if (stretch)
			stretch->latest = *record;
	} else if (stretch) {
		hand_on(collector, loop, stretch, record);
		clear_stretch(stretch);
		*stretch = (struct stretch){ record->key.stretch_ns, true };
	} else {
		/* Another thread's stretch in the same loop has overtaken this one. */
		struct stretch unsampled = { 0 };

		hand_on(collector, loop, &unsampled, record);
		clear_stretch(&unsampled);
	}
	return 0;
}

int stall_collector_open(struct stall_collector *collector)
{
	struct epollcount_bpf *skel = collector->rows->skel;

	collector->ring = ring_buffer__new(bpf_map__fd(skel->maps.stall_records), take_record,
					   collector, NULL);
	if (!collector->ring)
		return error_system(errno, "cannot map the ring of stall records");
	collector->clocks = map_mmap_readonly(skel->maps.clocks);
	return collector->clocks ? 0 : -ENOMEM;
}

int stall_collector_fd(const struct stall_collector *collector)
{
	return ring_buffer__epoll_fd(collector->ring);
}

void stall_collector_drain(struct stall_collector *collector)
{
	ring_buffer__consume(collector->ring);
}

/* When the thread left its CPU; 0 if it is on it. */
static uint64_t off_cpu_since(const struct stall_collector *collector, __u32 thread)
{
	const volatile struct thread_clock *clock = &collector->clocks[thread % EPOLL_THREADS];

	return thread && clock->state != PART_ON_CPU ? clock->since_ns : 0;
}

static void complete_open_sample(const struct stall_collector *collector,
				 const struct row_tracker *loop, struct stretch *stretch,
				 uint64_t since_ns)
{
	struct sample *open = &stretch->open_sample;

	if (open->since_ns != since_ns) {
		sample_free(open);
		*open = (struct sample){ .since_ns = since_ns, .user.problem = STACK_NOT_SAMPLED };
	}
	sample_complete(open, collector->unwinder, loop->process, stretch->latest.thread.tid);
	if (off_cpu_since(collector, loop->row->left_thread) == since_ns)
		sample_unwind(open, collector->unwinder, loop->process);
	else
		sample_free(open);
}

/* BPF samples a running thread from timer interrupts, which a nohz_full CPU does not have. */
static void sample_if_tickless(const struct stall_collector *collector,
			       const struct row_tracker *loop, struct stretch *stretch)
{
	const struct stall_record *latest = &stretch->latest;
	uint64_t off_cpu_ns = time_split_total(&latest->time);
	struct sample sample;

	if (latest->open_since_ns || latest->is_nested || !latest->has_time ||
	    latest->end_ns < latest->start_ns + off_cpu_ns + epollcount_options->stall_ns / 2)
		return;
	vector_for_each(known, &stretch->samples)
		if (known->weights[PART_ON_CPU])
			return;
	sample = sample_running_thread(collector->unwinder, loop->process, latest->thread.tid);
	if (row_busy_since(loop) == stretch->start_ns)
		*vector_push(&stretch->samples) = sample;
	else
		sample_free(&sample);
}

static void add_python_frames(const struct stall_collector *collector,
			      const struct row_tracker *loop, struct stretch *stretch)
{
	uint64_t since_ns = off_cpu_since(collector, loop->row->left_thread);
	struct sample *open = &stretch->open_sample;
	struct python_reading reading;

	if (!since_ns || open->since_ns != since_ns)
		open = NULL;
	if (!samples_lack_python(&stretch->samples, open) ||
	    !python_reading_take(&reading, collector->unwinder, loop->process,
				 stretch->latest.thread.tid))
		return;
	if (open && off_cpu_since(collector, loop->row->left_thread) == since_ns)
		sample_replace_user(open, &reading.path);
	if ((row_busy_since(loop) ?: loop->row->nested_ns) == stretch->start_ns)
		python_reading_share(&reading, &stretch->samples);
	call_path_free(&reading.path);
}

/* If the thread is found, BPF follows it from now on, in a new stretch, and this returns true. */
static bool seek_thread(const struct stall_collector *collector, struct row_tracker *loop,
			struct stretch *stretch)
{
	if (stretch->has_searched || !row_lacks_thread(loop))
		return false;
	stretch->has_searched = true;
	stretch->search = thread_search_run(collector->unwinder, loop);
	if (!stretch->search.found || !row_lacks_thread(loop))
		return false;
	row_drop_stretch(loop, stretch->start_ns);
	row_begin_stretch(loop, stretch->search.found, clock_kernel_ns());
	return true;
}

/* A loop that seemed stuck may have begun to wait just before the hooks went live. */
static bool is_in_unseen_wait(const struct stall_collector *collector,
			      const struct row_tracker *loop, const struct stretch *stretch)
{
	struct task_state thread;

	return stretch->start_ns == loop->stuck_at && stretch->latest.thread.tid &&
	       task_state_read(collector->unwinder->inspector, stretch->latest.thread.tid, -1,
			       &thread) &&
	       task_state_epfd(&thread) == (int)loop->key.detail && !thread.is_runnable;
}

/* Returns the stretch if it still goes on, with the answer in `latest`. */
static struct stretch *poll_stretch(struct stall_collector *collector, struct row_tracker *loop,
				    struct stretch *stretch, uint64_t shortest_span_ns)
{
	uint64_t start_ns = stretch->start_ns,
		 since_ns = off_cpu_since(collector, loop->row->left_thread);
	bool wants_sample = since_ns && since_ns != stretch->open_sample.since_ns &&
			    since_ns + shortest_span_ns <= clock_kernel_ns();
	struct task_state main_thread = { 0 };
	enum pending_work work;

	if (seek_thread(collector, loop, stretch))
		return NULL;
	if (!loop->row->left_thread)
		task_state_read(collector->unwinder->inspector, row_pid(loop), -1, &main_thread);
	stretch->polls++;
	stretch->polled_at = clock_kernel_ns();
	stretch->latest.end_ns = 0;
	work = (enum pending_work)row_change(
		loop, (struct row_request){ ROW_READ_STALL, .number = wants_sample,
					    .task = main_thread.identity.task });
	stall_collector_drain(collector);
	if (stretch->start_ns != start_ns || !stretch->latest.end_ns)
		return NULL;
	if ((!work && !descriptor_may_be_epoll(row_pid(loop), (int)loop->key.detail)) ||
	    is_in_unseen_wait(collector, loop, stretch)) {
		row_drop_stretch(loop, start_ns);
		return NULL;
	}
	stretch->work = work > stretch->work ? work : stretch->work;
	stretch->neglected_polls += work == WORK_PENDING && (stretch->latest.sleeps_in_inner_loop ||
							     stretch->search.may_be_unused);
	stretch->serves_one_client |= stretch->latest.serves_one_client;
	if (wants_sample)
		complete_open_sample(collector, loop, stretch, since_ns);
	add_python_frames(collector, loop, stretch);
	return stretch;
}

/* The loop's busy or nested stretch, if it has lasted that long. */
static struct stretch *open_stretch(struct stall_collector *collector,
				    const struct row_tracker *loop, uint64_t shortest_ns)
{
	uint64_t start_ns = row_busy_since(loop) ?: loop->row->waiters ? 0 : loop->row->nested_ns;

	if (loop->key.kind != ROW_LOOP || !start_ns || start_ns + shortest_ns >= clock_kernel_ns())
		return NULL;
	/* The record of the stretch before it must not find this one in its place. */
	stall_collector_drain(collector);
	return get_stretch(collector, loop, start_ns);
}

/* Stacks are unwound while the stall goes on, since the process may exit just after it. */
static void poll_loop(struct stall_collector *collector, struct row_tracker *loop)
{
	const uint64_t stall_ns = epollcount_options->stall_ns;
	struct stretch *stretch;

	if (loop->spare_at && loop->spare_at + stall_ns / 2 < clock_kernel_ns())
		thread_search_settle_spare(collector->unwinder, loop);
	stretch = open_stretch(collector, loop, stall_ns / 2);
	if (!stretch ||
	    (stretch->polls >= EAGER_POLLS &&
	     clock_kernel_ns() - stretch->polled_at < NS_PER_SECOND) ||
	    !poll_stretch(collector, loop, stretch, stall_ns / 4))
		return;
	sample_if_tickless(collector, loop, stretch);
	vector_for_each(sample, &stretch->samples)
		sample_unwind(sample, collector->unwinder, loop->process);
	if (stretch->polls == 2)
		stretch->cgroup =
			stretch->cgroup ?: cgroup_path_for_cpu(stretch->latest.thread.tid);
}

void stall_collector_poll(struct stall_collector *collector)
{
	uint64_t began_at = clock_kernel_ns();

	stall_collector_drain(collector);
	steal_history_update(&collector->steal, STEAL_PERIOD_NS);
	table_for_each(struct row_tracker, tracker, &collector->rows->trackers)
		poll_loop(collector, tracker);
	/* A stretch that BPF has dropped sends no record. */
	table_for_each(struct stretch, stretch, &collector->stretches) {
		if (stretch->touched_at + NS_PER_SECOND + epollcount_options->stall_ns < began_at) {
			clear_stretch(stretch);
			table_remove(&collector->stretches, stretch);
		}
	}
}

/* Whether the thread has been woken from its wait, and has had no CPU since. */
static bool is_delayed(const volatile struct thread *thread,
		       const volatile struct thread_clock *clock)
{
	uint64_t queued_ns = clock->queued_ns;

	return queued_ns && queued_ns + epollcount_options->stall_ns < clock_kernel_ns() &&
	       (thread->span_kind == SPAN_ON_RETURN ||
		((thread->state == THREAD_IS_WAITING || thread->is_preexisting) &&
		 clock->state == PART_SLEEPING));
}

void stall_collector_conclude(struct stall_collector *collector)
{
	table_for_each(struct row_tracker, tracker, &collector->rows->trackers) {
		struct stretch *stretch =
			open_stretch(collector, tracker, epollcount_options->stall_ns);

		if (stretch && poll_stretch(collector, tracker, stretch, 0) &&
		    stretch->latest.end_ns >
			    stretch->latest.start_ns + epollcount_options->stall_ns)
			hand_on(collector, tracker, stretch, &stretch->latest);
	}
	row_table_for_each_thread(thread, collector->rows) {
		const struct row_tracker *loop = row_table_find(collector->rows, thread->loop);

		if (loop && is_delayed(thread, &collector->clocks[thread->slot % EPOLL_THREADS]))
			row_change(loop,
				   (struct row_request){ ROW_READ_DELAY, .number = thread->slot });
	}
	stall_collector_drain(collector);
}

void stall_collector_forget(struct stall_collector *collector, const struct row_tracker *loop)
{
	struct stretch *stretch = find_stretch(collector, loop);

	if (stretch) {
		clear_stretch(stretch);
		table_remove(&collector->stretches, stretch);
	}
}

void stall_collector_close(struct stall_collector *collector)
{
	if (!collector->rows)
		return;
	ring_buffer__free(collector->ring);
	map_munmap(collector->rows->skel->maps.clocks, collector->clocks);
	table_clear(&collector->stretches, clear_stretch);
	steal_history_free(&collector->steal);
	*collector = (struct stall_collector){ 0 };
}
