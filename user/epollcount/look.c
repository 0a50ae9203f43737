#include "epollcount/look.h"

#include <errno.h>

#include "base/clock.h"
#include "base/notes.h"
#include "epollcount.skel.h"
#include "run/maps.h"
#include "run/run.h"

static const volatile __u64 *counters_of(const struct look *look, const struct loop *loop)
{
	return look->ledger->measures[loop->account->slot].counters;
}

bool look_begin(struct look *look)
{
	struct epollcount_bpf *skel = look->ledger->skel;

	memset(skel->bss->use_marks, 0, sizeof(skel->bss->use_marks));
	look->link = bpf_program__attach(skel->progs.note_fd_use);
	if (!look->link) {
		note_warn("inconclusive_look", "cannot look closer at a busy loop: %s",
			  error_describe(errno));
		look->inconclusive += look->loops.count;
		return false;
	}
	skel->bss->look_started_ns = look->started_at = clock_kernel_ns();
	/* Uses first, so that no event is seen without what came of it. */
	vector_for_each(one, &look->loops) {
		volatile struct row *row = one->loop->account->row;

		map_insert(HASH_MAP_OF(skel, looked_at), &(__u32){ row->global_pid }, "");
		for (size_t i = 0; i < COUNTERS; i++)
			one->counters[i] = counters_of(look, one->loop)[i];
		row->is_looked_at = true;
	}
	return true;
}

uint64_t look_returns(const struct look *look)
{
	uint64_t most = 0;

	vector_for_each(one, &look->loops) {
		uint64_t returns = counters_of(look, one->loop)[COUNTER_SEEN_RETURNS] -
				   one->counters[COUNTER_SEEN_RETURNS];

		most = returns > most ? returns : most;
	}
	return most;
}

static void take_sighting(void *context, const void *key, const void *value)
{
	const struct sighting_key *which = key;
	struct look *look = context;

	vector_for_each(one, &look->loops)
		if (one->loop->account->slot == which->loop)
			*(struct sighting *)table_get(&one->sightings, &which->data,
						      sizeof(which->data), sizeof(struct sighting),
						      NULL) = *(const struct sighting *)value;
	map_delete(HASH_MAP_OF(look->ledger->skel, sightings), key);
}

static void take_use(void *context, const void *key, const void *value)
{
	struct look *look = context;

	*(struct fd_use *)table_get(&look->uses, key, sizeof(struct fd_use_key),
				    sizeof(struct fd_use), NULL) = *(const struct fd_use *)value;
	map_delete(HASH_MAP_OF(look->ledger->skel, fd_uses), key);
}

void look_stop_counting(struct look *look)
{
	vector_for_each(one, &look->loops) {
		one->loop->account->row->is_looked_at = false;
		for (size_t i = 0; i < COUNTERS; i++)
			one->counters[i] = counters_of(look, one->loop)[i] - one->counters[i];
	}
	look->length_ns = clock_kernel_ns() - look->started_at;
}

void look_end(struct look *look)
{
	struct epollcount_bpf *skel = look->ledger->skel;

	vector_for_each(one, &look->loops)
		map_delete(HASH_MAP_OF(skel, looked_at),
			   &(__u32){ one->loop->account->row->global_pid });
	bpf_link__destroy(look->link);
	look->link = NULL;
	look->skips = counter_advance(&look->all_skips,
				      program_misses(bpf_program__fd(skel->progs.note_fd_use)));
	/* Without the uses every fd would look neglected, so then nothing counts as seen. */
	if (!map_for_each(HASH_MAP_OF(skel, fd_uses), take_use, look))
		map_for_each(HASH_MAP_OF(skel, sightings), take_sighting, look);
	else
		look->inconclusive += look->loops.count;
}

struct fd_use look_use_of(const struct look *look, const struct loop *loop, int fd)
{
	struct fd_use_key key = { loop->account->row->global_pid, (__u32)fd };
	const struct fd_use *use = table_find(&look->uses, &key, sizeof(key));
	bool is_marked = look->ledger->skel->bss->use_marks[fd_use_mark(key)];

	return use ? *use : (struct fd_use){ is_marked ? UNCOUNTED_SUCCESSES : 0 };
}

/* A return with events is itself a use of the epoll descriptor, unless that went unnoted too. */
uint64_t look_blind_returns(const struct look *look, const struct looked_at *one)
{
	uint64_t noted = look_use_of(look, one->loop, loop_epfd(one->loop)).successes;
	uint64_t returns = one->counters[COUNTER_SEEN_RETURNS];

	return look->skips && returns > noted ? returns - noted : 0;
}

void look_free(struct look *look)
{
	if (look->link) {
		look_stop_counting(look);
		look_end(look);
	}
	vector_for_each(one, &look->loops)
		table_clear(&one->sightings, NULL);
	vector_free(&look->loops);
	table_clear(&look->uses, NULL);
}
