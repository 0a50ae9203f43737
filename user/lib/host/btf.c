/* Parses the kernel's BTF once, from sysfs or from --btf, and searches it. */
#include "lib/host/btf.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/alloc.h"
#include "lib/base/paths.h"

#define LARGEST_BTF (UINT64_C(256) << 20)

static struct btf *kernel_btf;
static bool is_from_file;

int host_use_btf(const char *path)
{
	/* libbpf reads raw BTF whole, but of a vmlinux only the .BTF section. */
	if (path_check_input(path, path_is_elf(path) ? ANY_SIZE : LARGEST_BTF))
		return error_usage("--btf: %s", error_message());
	kernel_btf = btf__parse(path, NULL);
	is_from_file = true;
	return kernel_btf ? 0 : error_usage("--btf: %s holds no valid BTF", path);
}

int host_require_btf(void)
{
	if (kernel_btf)
		return 0;
	if (access(KERNEL_BTF, R_OK))
		return error_host("this kernel has no BTF (" KERNEL_BTF "): boot one built with "
				  "CONFIG_DEBUG_INFO_BTF=y, or give its types with --btf FILE");
	kernel_btf = btf__parse(KERNEL_BTF, NULL);
	if (kernel_btf)
		return 0;
	return error_host("cannot parse the BTF in " KERNEL_BTF ": %s; give the kernel's types "
			  "with --btf FILE",
			  strerror(errno));
}

const struct btf *host_btf(void)
{
	return host_require_btf() ? NULL : kernel_btf;
}

bool host_has_type(const char *name, unsigned int kind)
{
	return host_btf() && btf__find_by_name_kind(kernel_btf, name, kind) > 0;
}

static bool has_member(const struct btf_type *type, const char *name)
{
	for (__u16 i = 0; btf_is_composite(type) && i < btf_vlen(type); i++) {
		const struct btf_member *member = &btf_members(type)[i];
		const char *own = btf__name_by_offset(kernel_btf, member->name_off);

		if (*own ? !strcmp(own, name)
			 : has_member(btf__type_by_id(kernel_btf, member->type), name))
			return true;
	}
	return false;
}

bool host_has_member(const char *struct_name, const char *name)
{
	__s32 id =
		host_btf() ? btf__find_by_name_kind(kernel_btf, struct_name, BTF_KIND_STRUCT) : 0;

	return id > 0 && has_member(btf__type_by_id(kernel_btf, (__u32)id), name);
}

bool host_has_enumerator(const char *name)
{
	for (__u32 id = 1; host_btf() && id < btf__type_cnt(kernel_btf); id++) {
		const struct btf_type *type = btf__type_by_id(kernel_btf, id);

		for (__u16 i = 0; btf_is_enum(type) && i < btf_vlen(type); i++)
			if (!strcmp(btf__name_by_offset(kernel_btf, btf_enum(type)[i].name_off),
				    name))
				return true;
	}
	return false;
}

bool host_has_tracepoint(const char *name)
{
	char *type = xasprintf("btf_trace_%s", name);
	bool found = host_has_type(type, BTF_KIND_TYPEDEF);

	free(type);
	return found;
}

bool host_has_typed_tracepoints(void)
{
	static const struct bpf_insn return_zero[] = { { BPF_ALU64 | BPF_MOV | BPF_K },
						       { BPF_JMP | BPF_EXIT } };
	LIBBPF_OPTS(bpf_prog_load_opts, options, .expected_attach_type = BPF_TRACE_RAW_TP);
	int fd;

	if (is_from_file || !host_btf())
		return false;
	options.attach_btf_id = (__u32)btf__find_by_name_kind(kernel_btf, "btf_trace_sched_switch",
							      BTF_KIND_TYPEDEF);
	fd = bpf_prog_load(BPF_PROG_TYPE_TRACING, NULL, "GPL", return_zero, ARRAY_SIZE(return_zero),
			   &options);
	return fd >= 0 && !close(fd);
}
