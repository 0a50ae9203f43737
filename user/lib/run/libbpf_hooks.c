/*
 * Stands between libbpf and two of its own functions, to make loading cheaper.
 *
 * libbpf has no hook at either place, so the Makefile has the linker send its calls here. With a
 * shared libbpf nothing comes here, and loading only takes longer.
 */
#include <stdlib.h>

#include "lib/base/alloc.h"
#include "lib/host/btf.h"
#include "lib/run/deferred.h"
#include "lib/run/load.h"

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names */
typedef int program_loader(enum bpf_prog_type type, const char *name, const char *license,
			   const struct bpf_insn *code, size_t length,
			   struct bpf_prog_load_opts *options);
program_loader __real_bpf_prog_load, __wrap_bpf_prog_load;
struct btf *__real_btf__load_vmlinux_btf(void), *__wrap_btf__load_vmlinux_btf(void);

/* libbpf frees what it gets, so it gets an empty extension of the BTF that is parsed already. */
struct btf *__wrap_btf__load_vmlinux_btf(void)
{
	const struct btf *own = host_own_btf();

	return own ? btf__new_empty_split((struct btf *)own) : __real_btf__load_vmlinux_btf();
}

static bool has_usual_records(const struct bpf_prog_load_opts *options)
{
	return options && options->func_info_cnt && options->line_info_cnt &&
	       options->func_info_rec_size == sizeof(struct bpf_func_info) &&
	       options->line_info_rec_size == sizeof(struct bpf_line_info);
}

static struct linked_program copy_program(const struct bpf_insn *code, size_t length,
					  const struct bpf_prog_load_opts *options)
{
	size_t functions = options->func_info_cnt, lines = options->line_info_cnt;

	return (struct linked_program){
		xmemdup(code, length * sizeof(*code)),
		xmemdup(options->func_info, functions * sizeof(struct bpf_func_info)),
		xmemdup(options->line_info, lines * sizeof(struct bpf_line_info)),
		length,
		functions,
		lines,
	};
}

/* Only here is a program of the skeleton linked and relocated, and so ready to be pruned. */
int __wrap_bpf_prog_load(enum bpf_prog_type type, const char *name, const char *license,
			 const struct bpf_insn *code, size_t length,
			 struct bpf_prog_load_opts *options)
{
	static const struct bpf_insn nothing[] = { { BPF_ALU64 | BPF_MOV },
						   { BPF_JMP | BPF_EXIT } };
	struct bpf_prog_load_opts changed;
	struct linked_program program;
	struct constants constants;
	int fd;

	if (!load_find_constants(&constants) || !has_usual_records(options))
		return __real_bpf_prog_load(type, name, license, code, length, options);
	program = copy_program(code, length, options);
	program_prune(&program, &constants);
	changed = *options;
	changed.func_info = program.functions;
	changed.func_info_cnt = (__u32)program.function_count;
	changed.line_info = program.lines;
	changed.line_info_cnt = (__u32)program.line_count;
	if (deferred_keep(name, license, program, &changed))
		return __real_bpf_prog_load(type, name, license, nothing, ARRAY_SIZE(nothing),
					    NULL);
	fd = __real_bpf_prog_load(type, name, license, program.code, program.length, &changed);
	linked_program_free(&program);
	return fd;
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
