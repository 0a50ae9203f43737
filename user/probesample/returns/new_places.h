/* Gives a probe to each return address that BPF reports during the run: see return_places.h. */
#pragma once

#include "probesample/attach/probes.h"
#include "probesample/returns/resolver.h"

struct new_places {
	struct probes *probes;
	const struct plan *plan;
	struct resolver resolver;
	/* NULL if every site's exits are known. */
	struct ring_buffer *ring;
};

/* Call before the BPF object is loaded. */
void new_places_configure(struct probesample_bpf *skel, const struct sites *sites);
int new_places_open(struct new_places *places, struct probes *probes, const struct plan *plan);
int new_places_poll(struct new_places *places);
void new_places_close(struct new_places *places);
