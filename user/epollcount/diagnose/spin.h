/* `spin` and `stale_fd`: a loop that never sleeps, and gets nothing done. */
#pragma once

#include "epollcount/diagnose/capture.h"

struct spin_verdict {
	/* NULL if no spin was found. */
	struct finding *finding;
	/* The loop is known to be only busy; or the capture missed too much of what it did. */
	bool is_ruled_out, is_inconclusive;
};

struct spin_verdict spin_check(const struct capture *capture, const struct captured_loop *captured);

extern const struct finding_kind spin_finding, stale_fd_finding;

/* The `cause` for an fd that is ignored. Sets `*advice`, which the caller frees. */
const char *spin_cause_of(const struct event_count *events, const struct fd_use *use,
			  const struct descriptor *descriptor, char **advice);
/* A finding with `fd`, `mask`, `rate` and `descriptors`. An fd of -1 or a mask of 0 is unknown. */
struct finding *spin_finding_new(const struct finding_kind *kind, const struct loop *loop, int fd,
				 uint32_t mask, uint64_t rate, uint64_t descriptors);
/* The finding, or NULL. */
struct finding *self_feeding_check(const struct capture *capture,
				   const struct captured_loop *captured);
/* Sets the message, naming who keeps the file open. `evidence` completes the phrase "it ...". */
void stale_fd_explain(struct finding *finding, const struct loop *loop,
		      const struct registration *stale, const char *evidence);
