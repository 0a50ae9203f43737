#include "epollcount/look.h"

#include <bpf/bpf.h>
#include <errno.h>

#include "base/clock.h"
#include "epollcount.skel.h"
#include "run/maps.h"

static struct measures measures_now(const struct look *look, const struct loop *loop)
{
	struct measures measures = { 0 };

	bpf_map_lookup_elem(bpf_map__fd(look->ledger->skel->maps.measures), &loop->account->slot,
			    &measures);
	return measures;
}

bool look_begin(struct look *look)
{
	struct epollcount_bpf *skel = look->ledger->skel;

	skel->bss->has_missed_uses = false;
	look->link = bpf_program__attach(skel->progs.note_fd_use);
	if (!look->link) {
		log_note("cannot look closer at a busy loop: %s", error_describe(errno));
		return false;
	}
	skel->bss->look_started_ns = look->started_at = clock_kernel_ns();
	/* Uses first, so that no event is seen without what came of it. */
	vector_for_each(one, &look->loops) {
		volatile struct row *row = one->loop->account->row;

		bpf_map_update_elem(bpf_map__fd(skel->maps.looked_at), &(__u32){ row->global_pid },
				    "", BPF_ANY);
		memcpy(one->counters, measures_now(look, one->loop).counters,
		       sizeof(one->counters));
		row->is_looked_at = true;
	}
	return true;
}

uint64_t look_returns(const struct look *look)
{
	uint64_t most = 0;

	vector_for_each(one, &look->loops) {
		uint64_t returns = measures_now(look, one->loop).counters[COUNTER_SEEN_RETURNS] -
				   one->counters[COUNTER_SEEN_RETURNS];

		most = returns > most ? returns : most;
	}
	return most;
}

static void take_sighting(void *context, int map, const void *key, const void *value)
{
	const struct sighting_key *which = key;
	struct look *look = context;

	vector_for_each(one, &look->loops)
		if (one->loop->account->slot == which->loop)
			*(struct sighting *)table_get(&one->sightings, &which->data,
						      sizeof(which->data), sizeof(struct sighting),
						      NULL) = *(const struct sighting *)value;
	bpf_map_delete_elem(map, key);
}

static void take_use(void *context, int map, const void *key, const void *value)
{
	*(struct fd_use *)table_get(&((struct look *)context)->uses, key, sizeof(struct fd_use_key),
				    sizeof(struct fd_use), NULL) = *(const struct fd_use *)value;
	bpf_map_delete_elem(map, key);
}

void look_stop_counting(struct look *look)
{
	vector_for_each(one, &look->loops) {
		struct measures measures;

		one->loop->account->row->is_looked_at = false;
		measures = measures_now(look, one->loop);
		for (size_t i = 0; i < COUNTERS; i++)
			one->counters[i] = measures.counters[i] - one->counters[i];
	}
	look->length_ns = clock_kernel_ns() - look->started_at;
}

void look_end(struct look *look)
{
	struct epollcount_bpf *skel = look->ledger->skel;

	vector_for_each(one, &look->loops)
		bpf_map_delete_elem(bpf_map__fd(skel->maps.looked_at),
				    &(__u32){ one->loop->account->row->global_pid });
	bpf_link__destroy(look->link);
	look->link = NULL;
	map_for_each(bpf_map__fd(skel->maps.sightings), take_sighting, look);
	look->has_all_uses = !map_for_each(bpf_map__fd(skel->maps.fd_uses), take_use, look) &&
			     !skel->bss->has_missed_uses;
}

struct fd_use look_use_of(const struct look *look, const struct loop *loop, int fd)
{
	struct fd_use_key key = { loop->account->row->global_pid, (__u32)fd };
	const struct fd_use *use = table_find(&look->uses, &key, sizeof(key));

	return use ? *use : (struct fd_use){ 0 };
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
