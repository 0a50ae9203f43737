/* Keeps the `awaited_reads` map, and attaches its program on demand. */
#include "epollcount/diagnose/awaited_reads.h"

#include <errno.h>

#include "epollcount.skel.h"
#include "lib/base/notes.h"
#include "lib/run/deferred.h"
#include "lib/run/maps.h"

bool awaited_reads_add(struct awaited_reads *reads, struct fd_use_key key,
		       const struct registration *socket)
{
	struct awaited_read awaited = { socket->file, socket->item, socket->queues.arrivals };

	reads->link = reads->link ?: deferred_attach(reads->skel->progs.await_read);
	if (!reads->link) {
		note_warn("inconclusive_look", "cannot see why unread bytes are at last read: %s",
			  error_describe(errno));
		return false;
	}
	if (reads->count == EPOLL_MAX_UNREAD_SOCKETS ||
	    !map_insert(HASH_MAP_OF(reads->skel, awaited_reads), &key, &awaited))
		return false;
	reads->count++;
	return true;
}

enum pause_end awaited_reads_end(const struct awaited_reads *reads, struct fd_use_key key)
{
	struct awaited_read awaited;

	return map_lookup(HASH_MAP_OF(reads->skel, awaited_reads), &key, &awaited) ? awaited.end
										   : PAUSE_GOES_ON;
}

void awaited_reads_remove(struct awaited_reads *reads, struct fd_use_key key)
{
	map_delete(HASH_MAP_OF(reads->skel, awaited_reads), &key);
	reads->count--;
}

void awaited_reads_trim(struct awaited_reads *reads)
{
	if (reads->count)
		return;
	bpf_link__destroy(reads->link);
	reads->link = NULL;
}
