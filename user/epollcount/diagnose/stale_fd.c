/* `stale_fd`: a spin on a registration whose descriptor has been closed. spin.c finds it. */
#include "epollcount/diagnose/spin.h"

const struct finding_kind stale_fd_finding = { "stale_fd" };

void stale_fd_explain(struct finding *finding, const struct loop *loop,
		      const struct registration *stale, const char *evidence)
{
	uint32_t holder = 0;
	int duplicate = -1;
	struct descriptor file = descriptor_of_stale(loop->context->inspector, loop_pid(loop),
						     stale, &holder, &duplicate);
	char *what = descriptor_report(finding->details, &file);
	char *where =
		holder ? xasprintf("fd %d of pid %u", duplicate, holder) : xstrdup("a duplicate");

	report_id(finding->details, "duplicate_pid", NULL, holder);
	report_number_if(holder != 0, finding->details, REPORT_COUNT, "duplicate_fd", NULL,
			 (uint64_t)duplicate);
	finding_say(
		finding,
		"has closed fd %d (%s), but %s keeps it registered, and it %s: call EPOLL_CTL_DEL "
		"before close, and set O_CLOEXEC.",
		stale->fd, what, where, evidence);
	descriptor_free(&file);
	free(where);
	free(what);
}
