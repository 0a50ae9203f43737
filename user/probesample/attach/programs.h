/* Joins a template from bpf/probesample.bpf.c with a site's own code, and loads the result. */
#pragma once

#include "lib/base/table.h"
#include "probesample/attach/user_filter.h"
#include "probesample/expr/emit.h"
#include "probesample/plan.h"

/* One piece of code, and the sites that share it. */
struct program {
	enum stage stage;
	VECTOR(size_t) sites;
	/* -1 until it is loaded. */
	int fd;
};

struct programs {
	/* By enum stage. They have been loaded, so their maps are filled in. */
	const struct bpf_program *templates[3];
	const struct user_filter *user_filter;
	const struct probe_kind *kind;
	/* By their site code; those of STAGE_RETURN first. */
	struct table all;
};

/* Sites share a program only where a cookie (Linux 5.15) can tell them apart. */
int programs_generate(struct programs *programs, const struct plan *plan, bool has_cookies);
/* For a perf event, or with another `attach_type` than 0, for that. */
int program_load(const struct programs *programs, struct program *program, int attach_type);
/* Hits that the kernel says it skipped, because a program was running already. */
uint64_t programs_missed(const struct programs *programs);
void programs_close(struct programs *programs);
