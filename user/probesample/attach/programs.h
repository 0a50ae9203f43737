/* Joins a template from bpf/probesample.bpf.c with a site's own code, and loads the result. */
#pragma once

#include "lib/base/table.h"
#include "probesample/attach/user_filter.h"
#include "probesample/expr/emit.h"
#include "probesample/plan.h"

/* One BPF program, and the sites that share it. */
struct program {
	enum stage stage;
	VECTOR(size_t) sites;
	/* -1 until it is loaded. */
	int fd;
};

struct programs {
	/* Indexed by enum stage. libbpf has loaded them, so their map references are relocated. */
	const struct bpf_program *templates[3];
	const struct user_filter *user_filter;
	const struct probe_kind *kind;
	/* Maps site code to its struct program. STAGE_RETURN ones come first, to attach first. */
	struct table all;
};

/* Sites share a program only where a cookie (Linux 5.15) can tell them apart. */
int programs_generate(struct programs *programs, const struct plan *plan, bool has_cookies);
/* `attach_type` is the expected_attach_type: 0 for a program that attaches to a perf event. */
int program_load(const struct programs *programs, struct program *program, int attach_type);
/* Hits that the kernel says it skipped, because a program was running already. */
uint64_t programs_missed(const struct programs *programs);
void programs_close(struct programs *programs);
