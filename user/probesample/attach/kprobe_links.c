/* Makes those links by the raw system call, since our libbpf knows no sessions. */
#include "probesample/attach/kprobe_links.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "lib/base/assemble.h"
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

/*
 * From Linux 6.14 a link's registers are only those that the function graph tracer saves. Until
 * arch_ftrace_partial_regs() set it, the one that tells kernel mode from user mode was left to
 * chance, and perf then takes no kernel chain and unwinds the wrong user stack.
 */
#ifdef __x86_64__
#define MODE_WORD 17 /* cs */

/* The selector is the low 16 bits. At an entry, ftrace_caller clears it. */
static bool shows_kernel_mode(uint64_t word, bool at_return)
{
	const uint64_t kernel_code_segment = 0x10;

	return at_return ? (uint16_t)word == kernel_code_segment : !(word & 3);
}
#else
#define MODE_WORD 33 /* pstate */

static bool shows_kernel_mode(uint64_t word, bool at_return)
{
	(void)at_return;
	return (word & 0xf) != 0;
}
#endif

/* The program stores the mode's word in `map`. */
static int load_mode_reader(int map)
{
	LIBBPF_OPTS(bpf_prog_load_opts, options, .expected_attach_type = BPF_TRACE_KPROBE_MULTI);
	bpf_code code = { 0 };
	int program;

	load(&code, BPF_DW, R2, R1, MODE_WORD * sizeof(uint64_t));
	set_wide(&code, R1, BPF_PSEUDO_MAP_VALUE, (uint32_t)map);
	store(&code, BPF_DW, R1, 0, R2);
	set(&code, R0, 0);
	put_exit(&code);
	program = bpf_prog_load(BPF_PROG_TYPE_KPROBE, "read_mode", "Dual BSD/GPL", code.items,
				code.count, &options);
	vector_free(&code);
	return program;
}

bool kprobe_link_can_unwind(const char *function, void (*trigger)(void), bool at_return)
{
	LIBBPF_OPTS(bpf_link_create_opts, options,
		    .kprobe_multi = { at_return ? BPF_F_KPROBE_MULTI_RETURN : 0, 1, &function });
	uint32_t first = 0;
	uint64_t word = 0;
	int map = bpf_map_create(BPF_MAP_TYPE_ARRAY, "mode", sizeof(first), sizeof(word), 1, NULL);
	int program = map < 0 ? -1 : load_mode_reader(map);
	int link = program < 0 ? -1 : bpf_link_create(program, 0, BPF_TRACE_KPROBE_MULTI, &options);

	if (link >= 0) {
		trigger();
		close(link);
		bpf_map_lookup_elem(map, &first, &word);
	}
	if (program >= 0)
		close(program);
	if (map >= 0)
		close(map);
	return link >= 0 && shows_kernel_mode(word, at_return);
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
