/* Lists the registrations of another process's epoll instance, and describes its fds. */
#pragma once

#include <sys/stat.h>

#include "epollcount/inspect/task_state.h"
#include "lib/base/vector.h"
#include "lib/output/report.h"

typedef VECTOR(struct registration) registrations;

/* If the process cannot be inspected, visits nothing, warns once and counts the failure. */
void registrations_for_each(struct inspector *inspector, uint32_t pid, int epfd,
			    registration_visitor *visit, void *context);

static inline bool registration_is_socket(const struct registration *registration)
{
	return S_ISSOCK(registration->mode);
}

/* Like descriptor_is_epoll(), but also true if access to /proc/PID/fd is denied. */
bool descriptor_may_be_epoll(uint32_t pid, int fd);
bool descriptor_is_epoll(uint32_t pid, int fd);

/* The process's limit on open files, if every fd below it is in use; otherwise 0. */
uint64_t descriptor_limit_if_reached(uint32_t pid);

struct descriptor {
	/* "tcp", "udp", "unix", "pipe", "eventfd" and so on; NULL if unknown. */
	char *type;
	/* Each may be NULL. */
	char *path, *local, *peer;
	bool is_listener, has_queued_errors;
};

struct descriptor descriptor_describe(struct inspector *inspector, uint32_t pid, int fd);
/*
 * Describes the file behind a stale registration. If the process, a child or its parent still has
 * the file open, sets `*holder` to that pid and `*duplicate` to the fd.
 */
struct descriptor descriptor_of_stale(struct inspector *inspector, uint32_t pid,
				      const struct registration *stale, uint32_t *holder,
				      int *duplicate);
/* Adds `fd_type`, `path`, `local` and `peer`. Returns them as a phrase, which the caller frees. */
char *descriptor_report(struct report *details, const struct descriptor *descriptor);
void descriptor_free(struct descriptor *descriptor);
/* Formats an event mask, as in "EPOLLIN|EPOLLHUP". The caller frees the result. */
char *mask_text(uint32_t mask);
