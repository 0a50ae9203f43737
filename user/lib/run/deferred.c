/* Keeps relocated BPF programs until they are first attached. */
#include "lib/run/deferred.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/table.h"
#include "lib/base/vector.h"

struct deferred {
	const struct bpf_program *program;
	const char *license;
	/* Empty once the program is loaded. */
	struct linked_program linked;
	struct bpf_prog_load_opts options;
};

static VECTOR(struct deferred) all;

void deferred_add(struct bpf_program *program)
{
	bpf_program__set_autoattach(program, false);
	*vector_push(&all) = (struct deferred){ program };
}

bool deferred_keep(const char *name, const char *license, struct linked_program program,
		   const struct bpf_prog_load_opts *options)
{
	vector_for_each(deferred, &all) {
		if (strcmp(bpf_program__name(deferred->program), name) != 0)
			continue;
		linked_program_free(&deferred->linked);
		*deferred =
			(struct deferred){ deferred->program, intern(license), program, *options };
		/* The log's buffer is libbpf's, and will be gone. */
		deferred->options.log_buf = NULL;
		deferred->options.log_size = deferred->options.log_level = 0;
		return true;
	}
	return false;
}

static bool load(struct deferred *deferred)
{
	const struct bpf_program *program = deferred->program;
	int fd = bpf_prog_load(bpf_program__type(program), bpf_program__name(program),
			       deferred->license, deferred->linked.code, deferred->linked.length,
			       &deferred->options);
	bool is_loaded = fd >= 0 && dup3(fd, bpf_program__fd(program), O_CLOEXEC) >= 0;

	if (fd >= 0)
		close(fd);
	if (is_loaded)
		linked_program_free(&deferred->linked);
	return is_loaded;
}

struct bpf_link *deferred_attach(const struct bpf_program *program)
{
	vector_for_each(deferred, &all)
		if (deferred->program == program && deferred->linked.code && !load(deferred))
			return NULL;
	return bpf_program__attach(program);
}

void deferred_forget_all(void)
{
	vector_for_each(deferred, &all)
		linked_program_free(&deferred->linked);
	vector_free(&all);
}
