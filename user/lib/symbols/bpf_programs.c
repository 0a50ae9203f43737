/* Queries loaded BPF programs with BPF_OBJ_GET_INFO_BY_FD. */
#include "lib/symbols/bpf_programs.h"

#include <bpf/bpf.h>
#include <unistd.h>

bool program_layout_read(struct program_layout *program, int fd, __u32 line_count)
{
	__u32 size = sizeof(program->info);

	program->info = (struct bpf_prog_info){
		.nr_jited_ksyms = MAX_SUBPROGRAMS,
		.jited_ksyms = (uintptr_t)program->starts,
		.nr_jited_func_lens = MAX_SUBPROGRAMS,
		.jited_func_lens = (uintptr_t)program->lengths,
		.nr_prog_tags = MAX_SUBPROGRAMS,
		.prog_tags = (uintptr_t)program->tags,
		.nr_line_info = line_count,
		.line_info_rec_size = sizeof(*program->lines),
		.line_info = (uintptr_t)program->lines,
		.nr_jited_line_info = line_count,
		.jited_line_info_rec_size = sizeof(*program->addresses),
		.jited_line_info = (uintptr_t)program->addresses,
	};
	return fd >= 0 && !bpf_obj_get_info_by_fd(fd, &program->info, &size);
}

struct table jitted_functions_list(void)
{
	struct table functions = { 0 };

	for (__u32 id = 0; !bpf_prog_get_next_id(id, &id);) {
		int fd = bpf_prog_get_fd_by_id(id);
		struct program_layout program = { 0 };

		program_layout_read(&program, fd, 0);
		for (size_t i = 0; i < MAX_SUBPROGRAMS && program.starts[i]; i++)
			*(struct jitted_function *)table_get(&functions, &program.starts[i],
							     sizeof(__u64),
							     sizeof(struct jitted_function), NULL) =
				(struct jitted_function){ id, program.lengths[i] };
		if (fd >= 0)
			close(fd);
	}
	return functions;
}
