/* `spin` and `stale_fd`: fds that epoll keeps returning and the process never handles. */
#pragma once

#include "epollcount/diagnose/capture.h"

/* The finding, or NULL. Sets `*is_ruled_out` if the loop is known to be only busy. */
struct finding *spin_check(const struct capture *capture, const struct captured_loop *captured,
			   bool *is_ruled_out);

extern const struct finding_kind stale_fd_finding;
/* Sets the message, naming who keeps the file open. `evidence` completes the phrase "it ...". */
void stale_fd_explain(struct finding *finding, const struct loop *loop,
		      const struct registration *stale, const char *evidence);
