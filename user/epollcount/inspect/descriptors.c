/* Describes another process's fds, from /proc and from task state that BPF reads. */
#include "epollcount/inspect/descriptors.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "lib/base/file.h"
#include "lib/base/notes.h"
#include "lib/base/text.h"

#define MAX_DESCRIPTORS_SEARCHED 65536
#define MAX_CHILDREN_SEARCHED 64

struct link {
	char path[48];
};

static struct link link_of(uint32_t pid, int fd)
{
	struct link link;

	snprintf(link.path, sizeof(link.path), "/proc/%u/fd/%d", pid, fd);
	return link;
}

static uint64_t field_of(const char *line, const char *label, int base)
{
	const char *found = strstr(line, label);

	return found ? strtoull(found + strlen(label), NULL, base) : 0;
}

/* The target of the link /proc/PID/fd/FD, or NULL with errno set. */
static char *target_of(uint32_t pid, int fd)
{
	char target[4096];
	ssize_t length = readlink(link_of(pid, fd).path, target, sizeof(target));

	return length < 0 ? NULL : xstrndup(target, (size_t)length);
}

bool descriptor_is_epoll(uint32_t pid, int fd)
{
	char *target = target_of(pid, fd);
	bool is_epoll = target && !strcmp(target, "anon_inode:[eventpoll]");

	free(target);
	return is_epoll;
}

bool descriptor_may_be_epoll(uint32_t pid, int fd)
{
	errno = 0;
	return descriptor_is_epoll(pid, fd) || errno == EACCES || errno == EPERM;
}

struct fd_count {
	uint64_t limit, below;
};

static void count_if_below(void *context, uint32_t fd)
{
	struct fd_count *count = context;

	count->below += fd < count->limit;
}

uint64_t descriptor_limit_if_reached(uint32_t pid)
{
	char *limits = file_read("/proc/%u/limits", pid), directory[32];
	struct fd_count count = { limits ? field_of(limits, "Max open files", 10) : 0 };

	free(limits);
	/* The last free fd is the highest, so this nearly always spares listing them. */
	if (!count.limit ||
	    faccessat(AT_FDCWD, link_of(pid, (int)count.limit - 1).path, F_OK, AT_SYMLINK_NOFOLLOW))
		return 0;
	snprintf(directory, sizeof(directory), "/proc/%u/fd", pid);
	for_each_number_in(directory, count.limit, count_if_below, &count);
	return count.below == count.limit ? count.limit : 0;
}

/*
 * BPF could list any process's registrations, but without access to /proc/PID/fd their fds could
 * not be described. Such a loop is counted as unreadable instead.
 */
void registrations_for_each(struct inspector *inspector, uint32_t pid, int epfd,
			    registration_visitor *visit, void *context)
{
	if (descriptor_is_epoll(pid, epfd)
		    ? registrations_read(inspector, pid, epfd, visit, context)
		    : pid && !descriptor_may_be_epoll(pid, epfd))
		return;
	if (inspector->unreadable_loops++)
		return;
	if (pid)
		note_warn("unreadable_loop",
			  "cannot look into pid %u, so findings may be missing: see --check", pid);
	else
		note_warn("unreadable_loop",
			  "cannot look into processes outside this PID namespace, "
			  "so findings may be missing");
}

static char *address_text(int address_family, const void *address, uint16_t port)
{
	char text[INET6_ADDRSTRLEN] = "?";

	inet_ntop(address_family, address, text, sizeof(text));
	return xasprintf(address_family == AF_INET6 ? "[%s]:%u" : "%s:%u", text, ntohs(port));
}

/* A line of /proc/net/unix is "address: references protocol flags type state inode path". */
static void find_unix_socket(struct descriptor *found, uint32_t pid, uint64_t inode)
{
	const unsigned long accepts_connections = 1 << 16;
	char *text = file_read("/proc/%u/net/unix", pid), *rest = text, *line;

	while ((line = strsep(&rest, "\n"))) {
		unsigned long fields[6];

		strsep(&line, ":");
		for (size_t i = 0; line && i < ARRAY_SIZE(fields); i++)
			fields[i] = strtoul(line, &line, i + 1 < ARRAY_SIZE(fields) ? 16 : 10);
		if (line && fields[5] == inode) {
			found->is_listener = fields[2] & accepts_connections;
			found->path = *line ? xstrdup(line + 1) : NULL;
			break;
		}
	}
	free(text);
}

static void describe_socket(struct inspector *inspector, struct descriptor *found, uint32_t pid,
			    int fd, uint64_t inode)
{
	char protocol[32] = { 0 };
	struct task_state state;

	getxattr(link_of(pid, fd).path, "system.sockprotoname", protocol, sizeof(protocol) - 1);
	protocol[strcspn(protocol, "v-")] = '\0';
	for (char *next = protocol; *next; next++)
		*next = (char)tolower(*next);
	found->type = xstrdup(*protocol ? protocol : "socket");
	if (!strcmp(protocol, "unix")) {
		find_unix_socket(found, pid, inode);
	} else if (task_state_read(inspector, pid, fd, &state) && state.address_family) {
		found->is_listener = state.state == TCP_LISTEN;
		found->has_queued_errors = state.has_queued_errors;
		found->local = address_text(state.address_family, state.local, state.local_port);
		if (state.peer_port)
			found->peer =
				address_text(state.address_family, state.peer, state.peer_port);
	}
}

struct descriptor descriptor_describe(struct inspector *inspector, uint32_t pid, int fd)
{
	char *target = target_of(pid, fd);
	struct descriptor found = { 0 };
	struct stat status;

	if (!target)
		return found;
	if (text_starts_with(target, "socket:[")) {
		describe_socket(inspector, &found, pid, fd, field_of(target, "[", 10));
	} else if (text_starts_with(target, "anon_inode:")) {
		const char *name = strchr(target, ':') + 1;

		name += *name == '[';
		found.type = xstrndup(name, strcspn(name, "]"));
	} else {
		bool is_pipe = !stat(link_of(pid, fd).path, &status) && S_ISFIFO(status.st_mode);

		found.type = xstrdup(is_pipe ? "pipe" : "file");
		found.path = xstrdup(target);
	}
	free(target);
	return found;
}

struct duplicate_search {
	struct inspector *inspector;
	uint32_t holder;
	int duplicate;
	const struct registration *stale;
};

static void consider_duplicate(void *context, uint32_t fd)
{
	struct duplicate_search *search = context;
	struct task_state holder;

	if (search->duplicate < 0 &&
	    task_state_read(search->inspector, search->holder, (int)fd, &holder) &&
	    holder.file == search->stale->file)
		search->duplicate = (int)fd;
}

static bool search_process(struct duplicate_search *search, uint32_t holder)
{
	char directory[32];

	search->holder = holder;
	snprintf(directory, sizeof(directory), "/proc/%u/fd", holder);
	for_each_number_in(directory, MAX_DESCRIPTORS_SEARCHED, consider_duplicate, search);
	return search->duplicate >= 0;
}

struct descriptor descriptor_of_stale(struct inspector *inspector, uint32_t pid,
				      const struct registration *stale, uint32_t *holder,
				      int *duplicate)
{
	struct duplicate_search search = { inspector, 0, -1, stale };
	char *children = file_read("/proc/%u/task/%u/children", pid, pid), *next = children;
	bool is_found = search_process(&search, pid);
	struct descriptor unheld = { 0 };

	for (int i = 0; !is_found && next && *next && i < MAX_CHILDREN_SEARCHED; i++)
		is_found = search_process(&search, (uint32_t)strtoul(next, &next, 10));
	free(children);
	if (is_found || search_process(&search, (uint32_t)file_read_status((int)pid, "PPid"))) {
		*holder = search.holder;
		*duplicate = search.duplicate;
		return descriptor_describe(inspector, search.holder, search.duplicate);
	}
	if (registration_is_socket(stale) || S_ISFIFO(stale->mode)) {
		unheld.type = xstrdup(registration_is_socket(stale) ? "socket" : "pipe");
		unheld.path = xasprintf("%s:[%" PRIu64 "]", unheld.type, (uint64_t)stale->inode);
	}
	return unheld;
}

char *descriptor_report(struct report *details, const struct descriptor *descriptor)
{
	char *phrase = NULL;

	report_text(details, "fd_type", NULL, descriptor->type);
	report_text(details, "path", NULL, descriptor->path);
	report_text(details, "local", NULL, descriptor->local);
	report_text(details, "peer", NULL, descriptor->peer);
	if (!descriptor->path || !text_starts_with(descriptor->path, descriptor->type))
		phrase = xstrdup(descriptor->type ?: "of unknown type");
	if (descriptor->is_listener)
		xappendf(&phrase, " ", "listener on");
	if (descriptor->path || descriptor->local)
		xappendf(&phrase, " ", "%s", descriptor->path ?: descriptor->local);
	if (descriptor->peer)
		xappendf(&phrase, " to ", "%s", descriptor->peer);
	return phrase;
}

void descriptor_free(struct descriptor *descriptor)
{
	free(descriptor->type);
	free(descriptor->path);
	free(descriptor->local);
	free(descriptor->peer);
}

char *mask_text(uint32_t mask)
{
	static const struct {
		uint32_t bit;
		const char *name;
	} bits[] = {
		{ EPOLLIN, "IN" },   { EPOLLPRI, "PRI" }, { EPOLLOUT, "OUT" },
		{ EPOLLERR, "ERR" }, { EPOLLHUP, "HUP" }, { EPOLLRDHUP, "RDHUP" },
	};
	char *text = NULL;

	for (size_t i = 0; i < ARRAY_SIZE(bits); i++) {
		if (mask & bits[i].bit)
			xappendf(&text, "|", "EPOLL%s", bits[i].name);
		mask &= ~bits[i].bit;
	}
	if (mask || !text)
		xappendf(&text, "|", "0x%x", mask);
	return text;
}
