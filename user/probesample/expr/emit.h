/* Generates the BPF function that fetches one site's values and runs its filter. */
#pragma once

#include "probesample/expr/assemble.h"
#include "probesample/expr/layout.h"

/* As `site`: read the site's number from the BPF cookie, so that sites can share a program. */
#define SITE_FROM_COOKIE (-1)

enum stage {
	STAGE_ONLY,
	/*
	 * With --return. Called with a NULL hit, STAGE_RETURN's code only returns its site number.
	 */
	STAGE_ENTRY,
	STAGE_RETURN,
};

struct emit_request {
	const struct layout *layout;
	enum stage stage;
	int site;
	bool in_kernel;
	/* Returns the fd of an array map whose only value is the pattern's glob.advances. */
	int (*glob_map)(const char *pattern);
};

/* The generated function takes the pt_regs and the hit, and returns an enum verdict. */
int emit_site_code(bpf_code *code, const struct emit_request *request);
