/* Generates the BPF function that fetches one site's values and runs its filter. */
#pragma once

#include "lib/base/assemble.h"
#include "probesample/expr/layout.h"

/* As `site`: read the site's number from the BPF cookie, so that sites can share a program. */
#define SITE_FROM_COOKIE (-1)

/* With --return, the stages are attached in this order, so that no call's end is missed. */
enum stage {
	STAGE_ONLY,
	STAGE_TRACEPOINT,
	/* Neither of these two takes values: see follow_call() and close_panicked_calls(). */
	STAGE_FOLLOW,
	STAGE_RECOVERY,
	STAGE_EXIT,
	/* A uretprobe or kretprobe. */
	STAGE_RETURN,
	STAGE_ENTRY,
	/* The hooks of --calls, whose `site` is a cookie of call_tree.h. */
	STAGE_CALLEE_EXIT,
	STAGE_CALLEE_INDIRECT,
	STAGE_CALLEE_ENTRY,
	STAGE_CALLEE_SESSION,
	STAGES,
};

struct emit_request {
	const struct layout *layout;
	enum stage stage;
	int site;
	bool in_kernel;
	/* Returns the fd of an array map whose only value is the pattern's glob.advances. */
	int (*glob_map)(const char *pattern);
	/* With --return: what the code gives for a NULL hit, less the site. See enum role_flag. */
	uint64_t role;
	/* Nothing reads the hit past its recorded values, so that need not be cleared. */
	bool leaves_rest;
};

/* Whether a hit at this stage is a whole one, as it is without --return. */
static inline bool stage_is_alone(enum stage stage)
{
	return stage <= STAGE_TRACEPOINT;
}

static inline bool stage_is_of_callee(enum stage stage)
{
	return stage >= STAGE_CALLEE_EXIT;
}

/*
 * The generated function takes the pt_regs, or a tracepoint's arguments, and the hit. It returns an
 * enum verdict.
 */
int emit_site_code(bpf_code *code, const struct emit_request *request);
