/* `spin` and `stale_fd`: fds that epoll keeps returning and the process never handles. */
#pragma once

#include "epollcount/diagnose/capture.h"

/* The finding, or NULL if the loop is only busy. */
struct finding *spin_check(const struct capture *capture, const struct captured_loop *captured);

extern const struct finding_kind stale_fd_finding;
/* Sets the message, naming who keeps the file open. `evidence` completes the phrase "it ...". */
void stale_fd_explain(struct finding *finding, const struct loop *loop,
		      const struct registration *stale, const char *evidence);
