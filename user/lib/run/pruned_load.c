/*
 * Prunes each program of a skeleton on its way from libbpf to the kernel.
 *
 * libbpf links and relocates a program only as it loads it, and has no hook there that leaves its
 * own handling of the program's section in place. So the Makefile has the linker send its calls of
 * bpf_prog_load() here. With a shared libbpf, programs are loaded whole.
 */
#include <stdlib.h>

#include "lib/base/alloc.h"
#include "lib/run/load.h"

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names */
typedef int program_loader(enum bpf_prog_type type, const char *name, const char *license,
			   const struct bpf_insn *code, size_t length,
			   struct bpf_prog_load_opts *options);
program_loader __real_bpf_prog_load, __wrap_bpf_prog_load;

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

int __wrap_bpf_prog_load(enum bpf_prog_type type, const char *name, const char *license,
			 const struct bpf_insn *code, size_t length,
			 struct bpf_prog_load_opts *options)
{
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
	fd = __real_bpf_prog_load(type, name, license, program.code, program.length, &changed);
	free(program.code);
	free(program.functions);
	free(program.lines);
	return fd;
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
