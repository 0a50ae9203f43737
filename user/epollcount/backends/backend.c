/* The table of backends, and the program loading and skip counting that they share. */
#include "epollcount/backends/backend.h"

#include "epollcount.h"
#include "epollcount.skel.h"
#include "lib/base/alloc.h"
#include "lib/base/text.h"
#include "lib/run/maps.h"

extern const struct backend fentry_backend, fprobe_backend, tracepoint_backend;

/* In order of preference. */
static const struct backend *const backends[] = {
	&fentry_backend,
	&fprobe_backend,
	&tracepoint_backend,
};

const struct backend *backend_at(size_t index)
{
	return index < ARRAY_SIZE(backends) ? backends[index] : NULL;
}

const char *backend_name_at(size_t index)
{
	return backend_at(index) ? backend_at(index)->name : NULL;
}

static bool is_entry(const struct bpf_program *program)
{
	return text_starts_with(bpf_program__name(program), "enter_");
}

static bool is_exit(const struct bpf_program *program)
{
	return text_starts_with(bpf_program__name(program), "leave_");
}

int backend_configure(const struct backend *backend, struct epollcount_bpf *skel)
{
	struct bpf_program *program;

	bpf_object__for_each_program(program, skel->obj)
		if (is_entry(program) || is_exit(program))
			bpf_program__set_autoload(program, false);
	return backend->configure(skel);
}

void backend_load_pair(const struct epollcount_bpf *skel, struct bpf_program *entry,
		       struct bpf_program *exit)
{
	bpf_program__set_autoload(entry, true);
	bpf_program__set_autoload(exit, skel->rodata->settings.measures);
}

struct skipped_runs backend_skipped(const struct backend *backend,
				    const struct epollcount_bpf *skel)
{
	struct skipped_runs skipped = {
		.task_events = program_misses(bpf_program__fd(skel->progs.forget_thread)) +
			       program_misses(bpf_program__fd(skel->progs.follow_rename))
	};
	struct bpf_program *program;

	bpf_object__for_each_program(program, skel->obj) {
		if (is_entry(program))
			skipped.entries += program_misses(bpf_program__fd(program));
		else if (is_exit(program))
			skipped.exits += program_misses(bpf_program__fd(program));
	}
	if (backend->add_skipped)
		backend->add_skipped(skel, &skipped);
	return skipped;
}
