/* Makes those links by the raw system call, since our libbpf knows no sessions. */
#include "probesample/attach/kprobe_links.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "lib/host/btf.h"

#define ATTACH_KPROBE_SESSION 56

/* Their parts of union bpf_attr and struct bpf_link_info. */
struct kprobe_multi_attr {
	uint32_t program, target, attach_type, link_flags;
	uint32_t at_return, count;
	uint64_t names, addresses, cookies;
};

struct kprobe_multi_info {
	uint32_t link_type, id, program_id, padding;
	uint64_t addresses;
	uint32_t count, flags;
	uint64_t missed;
};

bool host_has_kprobe_links(void)
{
	return probes_may_attach_by("multi") &&
	       host_has_type("bpf_kprobe_multi_link", BTF_KIND_STRUCT);
}

bool host_has_kprobe_sessions(void)
{
	return probes_may_attach_by("session") && host_has_kprobe_links() &&
	       host_has_type(SESSION_KFUNC, BTF_KIND_FUNC);
}

static int create_link(const void *context, const struct program *program, const struct hook *hooks,
		       size_t count)
{
	uint64_t *addresses = xcalloc(count, sizeof(*addresses)),
		 *cookies = xcalloc(count, sizeof(*cookies));
	struct kprobe_multi_attr attr = {
		.program = (uint32_t)program->fd,
		.attach_type = (uint32_t)program->attach_type,
		.at_return = program->stage == STAGE_RETURN || program->stage == STAGE_CALLEE_EXIT,
		.count = (uint32_t)count,
		.addresses = (uintptr_t)addresses,
		.cookies = (uintptr_t)cookies,
	};
	int link;

	(void)context;
	for (size_t i = 0; i < count; i++) {
		addresses[i] = hooks[i].place;
		cookies[i] = hooks[i].site;
	}
	link = (int)syscall(SYS_bpf, BPF_LINK_CREATE, &attr, sizeof(attr));
	link = link < 0 ? -errno : link;
	free(addresses);
	free(cookies);
	return link;
}

int kprobes_link(struct probes *probes, struct program *program)
{
	return program_load(probes->programs, program,
			    program->stage == STAGE_CALLEE_SESSION ? ATTACH_KPROBE_SESSION
								   : BPF_TRACE_KPROBE_MULTI)
		       ?: probes_link(probes, program, program->hooks.items, program->hooks.count,
				      create_link, NULL);
}

uint64_t kprobe_link_misses(int fd)
{
	struct kprobe_multi_info info = { 0 };
	__u32 size = sizeof(info);

	return !bpf_obj_get_info_by_fd(fd, &info, &size) &&
			       info.link_type == BPF_LINK_TYPE_KPROBE_MULTI
		       ? info.missed
		       : 0;
}
