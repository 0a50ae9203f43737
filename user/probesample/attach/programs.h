/* Joins a template from bpf/probesample.bpf.c with a site's own code, and loads the result. */
#pragma once

#include "lib/base/table.h"
#include "probesample.h"
#include "probesample/attach/user_filter.h"
#include "probesample/expr/emit.h"
#include "probesample/plan.h"

#define SESSION_KFUNC "bpf_session_is_return"

/* A place where a program is attached for a site. */
struct hook {
	uint64_t site;
	/* As in struct exit_point. */
	uint32_t file;
	uint64_t place;
	/* For a hook of --calls: where its firings are counted. */
	uint32_t counter;
};

/* One BPF program, and the hooks that share it. */
struct program {
	enum stage stage;
	uint64_t role;
	VECTOR(struct hook) hooks;
	/* -1 until it is loaded. */
	int fd;
	int attach_type;
	/* If `fd` is for links: the same program for perf events, or 0 until that is needed. */
	int event_fd;
	/* It goes in a kprobe.multi link. */
	bool is_linked;
	bool is_attached, is_per_process;
};

struct programs {
	/* Indexed by enum stage. libbpf has loaded them, so their map references are relocated. */
	struct bpf_program *templates[STAGES];
	const struct user_filter *user_filter;
	const struct probe_kind *kind;
	/* As in struct emit_request. */
	bool leaves_rest;
	/* Raised to keep later hooks out of the programs that are attached. */
	uint32_t batch;
	/* Maps site code to its struct program. */
	struct table all;
};

/* Adds one stage's programs. Sites share one only where a cookie (Linux 5.15) tells them apart. */
int programs_generate(struct programs *programs, const struct plan *plan, enum stage stage,
		      bool has_cookies);
/* Adds the stage's exits that each site has beyond its `known` ones. */
int programs_add_exits(struct programs *programs, const struct plan *plan, enum stage stage,
		       bool has_cookies, const size_t *known);
/* `hook.site` is its cookie. */
void programs_add_callee_hook(struct programs *programs, enum stage stage, struct hook hook,
			      bool has_cookies, bool may_link);
/*
 * Loads it, unless that has been done. `attach_type` is the expected_attach_type: 0 for a program
 * that attaches to a perf event.
 */
int program_load(const struct programs *programs, struct program *program, int attach_type);
/*
 * For a loaded program: loads it again if need be, since one for links cannot go on a perf event.
 */
int program_load_for_events(const struct programs *programs, struct program *program);
void programs_close(struct programs *programs);
