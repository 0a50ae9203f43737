/* The filter that --bpf names: see include/probekit/filter.h. */
#pragma once

#include <bpf/libbpf.h>

struct user_filter {
	struct bpf_object *object;
	/* The user's function, then those that it calls; relocated, and ready to be appended. */
	const struct bpf_insn *code;
	size_t length;
};

/* Checks that the file is a filter object, without loading it. Needs no privileges. */
int user_filter_check(const char *path);
/* Loads the filter. With `pin_directory`, pins its maps there, or reuses those already pinned. */
int user_filter_load(struct user_filter *filter, const char *path, const char *pin_directory);
void user_filter_close(struct user_filter *filter);
/* Returns the line of a verifier log that states the error, interned. Modifies `log`. */
const char *verifier_error(char *log);
