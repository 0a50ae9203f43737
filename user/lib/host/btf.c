/* Parses the kernel's BTF once, from sysfs or from --btf, and searches it. */
#include "lib/host/btf.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/alloc.h"
#include "lib/base/paths.h"
#include "lib/base/vector.h"

#define LARGEST_BTF (UINT64_C(256) << 20)

struct named_type {
	const char *name;
	__u32 id;
};

static struct btf *kernel_btf;
static bool is_from_file;
/* By kind, which has five bits. Enums are there even without a name. */
static VECTOR(struct named_type) named_types[32];

int host_use_btf(const char *path)
{
	/* libbpf reads raw BTF whole, but of a vmlinux only the .BTF section. */
	if (path_check_input(path, path_is_elf(path) ? ANY_SIZE : LARGEST_BTF))
		return error_usage("--btf: %s", error_message());
	kernel_btf = btf__parse(path, NULL);
	is_from_file = true;
	return kernel_btf ? 0 : error_usage("--btf: %s holds no valid BTF", path);
}

/* From Linux 6.16 the file can be mapped, which saves libbpf one of its two copies. */
static struct btf *parse_own_btf(void)
{
	int fd = open(KERNEL_BTF, O_RDONLY | O_CLOEXEC);
	struct stat status = { 0 };
	void *bytes = fd < 0 || fstat(fd, &status)
			      ? MAP_FAILED
			      : mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
	struct btf *btf = NULL;

	if (bytes != MAP_FAILED) {
		btf = btf__new(bytes, (__u32)status.st_size);
		munmap(bytes, (size_t)status.st_size);
	}
	if (fd >= 0)
		close(fd);
	return btf ?: btf__parse(KERNEL_BTF, NULL);
}

int host_require_btf(void)
{
	if (kernel_btf)
		return 0;
	if (access(KERNEL_BTF, R_OK))
		return error_host("this kernel has no BTF (" KERNEL_BTF "): boot one built with "
				  "CONFIG_DEBUG_INFO_BTF=y, or give its types with --btf FILE");
	kernel_btf = parse_own_btf();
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

const struct btf *host_own_btf(void)
{
	return is_from_file ? NULL : host_btf();
}

static void list_named_types(void)
{
	const char *strings;
	__u32 count;

	if (!host_btf() || named_types[BTF_KIND_STRUCT].count)
		return;
	strings = btf__name_by_offset(kernel_btf, 0);
	count = btf__type_cnt(kernel_btf);
	for (__u32 id = 1; id < count; id++) {
		const struct btf_type *type = btf__type_by_id(kernel_btf, id);

		if (!type->name_off && !btf_is_enum(type))
			continue;
		/* The kernel has checked its own offsets, which spares a call for each type. */
		*vector_push(&named_types[btf_kind(type)]) =
			(struct named_type){ is_from_file ? btf__name_by_offset(kernel_btf,
										type->name_off)
							  : strings + type->name_off,
					     id };
	}
}

/* The first such type, or 0. libbpf's own search goes through every type each time. */
static __u32 find_type(const char *name, unsigned int kind)
{
	if (kind >= ARRAY_SIZE(named_types))
		return 0;
	list_named_types();
	vector_for_each(type, &named_types[kind])
		if (type->name && *type->name == *name && !strcmp(type->name, name))
			return type->id;
	return 0;
}

bool host_has_type(const char *name, unsigned int kind)
{
	return find_type(name, kind) != 0;
}

__u32 host_attach_id(const char *name, unsigned int kind)
{
	return host_own_btf() ? find_type(name, kind) : 0;
}

static int member_offset(const struct btf_type *type, const char *name)
{
	for (__u16 i = 0; btf_is_composite(type) && i < btf_vlen(type); i++) {
		const struct btf_member *member = &btf_members(type)[i];
		const char *own = btf__name_by_offset(kernel_btf, member->name_off);
		int within =
			*own ? -1 : member_offset(btf__type_by_id(kernel_btf, member->type), name);

		if (within >= 0 || !strcmp(own, name))
			return (int)(btf_member_bit_offset(type, i) / 8) +
			       (within > 0 ? within : 0);
	}
	return -1;
}

int host_member_offset(const char *struct_name, const char *name)
{
	__u32 id = find_type(struct_name, BTF_KIND_STRUCT);

	return id ? member_offset(btf__type_by_id(kernel_btf, id), name) : -1;
}

bool host_has_member(const char *struct_name, const char *name)
{
	return host_member_offset(struct_name, name) >= 0;
}

int host_require_fields(const struct kernel_field *fields)
{
	for (; fields && fields->name; fields++)
		if (!host_has_member(fields->struct_name, fields->name))
			return error_host(
				"this kernel's struct %s has no %s: boot Linux 5.10 or later",
				fields->struct_name, fields->name);
	return 0;
}

bool host_has_enumerator(const char *name)
{
	list_named_types();
	vector_for_each(listed, &named_types[BTF_KIND_ENUM]) {
		const struct btf_type *type = btf__type_by_id(kernel_btf, listed->id);

		for (__u16 i = 0; i < btf_vlen(type); i++)
			if (!strcmp(btf__name_by_offset(kernel_btf, btf_enum(type)[i].name_off)
					    ?: "",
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

	options.attach_btf_id = host_attach_id("btf_trace_sched_switch", BTF_KIND_TYPEDEF);
	if (!options.attach_btf_id)
		return false;
	fd = bpf_prog_load(BPF_PROG_TYPE_TRACING, NULL, "GPL", return_zero, ARRAY_SIZE(return_zero),
			   &options);
	return fd >= 0 && !close(fd);
}
