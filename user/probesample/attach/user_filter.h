/* The filter that --bpf names: see include/probekit/filter.h. */
#pragma once

#include <bpf/libbpf.h>

struct user_filter {
	struct bpf_object *object;
	/* The user's function, then those that it calls; relocated, and ready to be appended. */
	const struct bpf_insn *code;
	size_t length;
};

/* Reads the file, which needs no privileges. */
int user_filter_check(const char *path);
/* Creates its maps; with a folder, pins them there, or takes over those that are. */
int user_filter_load(struct user_filter *filter, const char *path, const char *pin_folder);
void user_filter_close(struct user_filter *filter);
/* The line of a verifier's log that says what is wrong. It lasts as long as the process. */
const char *verifier_error(char *log);
