/* Generates the BPF function that fetches one site's values and runs its filter. */
#pragma once

#include "probesample/expr/assemble.h"
#include "probesample/expr/layout.h"

#define SITE_FROM_COOKIE (-1)

enum stage {
	STAGE_ONLY,
	/* The two halves of --return. Called with no hit, the second returns its site. */
	STAGE_ENTRY,
	STAGE_RETURN,
};

struct emit_request {
	const struct layout *layout;
	enum stage stage;
	int site;
	bool in_kernel;
	/* The descriptor of an array map whose one value is the pattern's `advances`. */
	int (*glob_map)(const char *pattern);
};

/* The function takes the registers and the hit, and returns an enum verdict. */
int emit_site_code(bpf_code *code, const struct emit_request *request);
