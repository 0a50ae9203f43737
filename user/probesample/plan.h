/* The plan: the expressions of -a, -f, --count-by, --sum and --hist, bound to each site's
 * variables. */
#pragma once

#include "lib/output/report.h"
#include "probesample/expr/bind.h"
#include "probesample/expr/layout.h"
#include "probesample/recording/recording.h"
#include "probesample/sites/sites.h"

/* The expression or expressions of one option. */
struct value_request {
	const char *option, *text;
	bool is_list;
	/* Then one of them can be a stack. */
	bool has_keys;
};

struct plan_request {
	/* May be NULL. */
	const char *filter;
	bool at_return, with_stacks;
	/* Ends at the first NULL `text`. If empty, the values are those that the filter reads. */
	struct value_request values[3];
	bool has_no_default;
};

enum stack_key {
	KEY_IS_VALUE,
	KEY_IS_STACK,
	KEY_IS_KERNEL_STACK,
	KEY_IS_USER_STACK,
};

struct plan_value {
	/* Its label, or else the same as `expression`; and the option that asked for it. */
	const char *name, *expression, *option;
	struct syntax *syntax;
	/* For a stack, the value itself is 0. */
	enum stack_key stack_key;
	/* As bound at the first site where it has a type. All sites use this `is_string`. */
	struct value first;
	/* Its type does. */
	bool differs_by_site;
};

struct site_plan {
	struct layout layout;
	/* NULL for a value whose expression cannot be bound at this site. */
	const struct type *types[LAYOUT_MAX_VALUES];
};

struct plan {
	const struct sites *sites;
	VECTOR(struct plan_value) values;
	struct site_plan *by_site;
	bool at_return, reads_task_fields, reads_after;
	bool with_stacks, with_user_stacks;
	/* Some value uses sym(). */
	bool has_symbols;
	/* Some site is in the kernel, and some is a tracepoint. */
	bool has_kernel_sites, has_tracepoints;
	unsigned int string_size, recorded_size;
};

/* Whether each kprobe's sample ends with a struct caller_hints. */
static inline bool plan_has_caller_hints(const struct plan *plan)
{
	return !plan->sites->path && plan->with_stacks;
}

/* Also chooses the position of each site's probe. */
int plan_make(struct plan *plan, struct sites *sites, const struct plan_request *request);
struct value_format plan_value_format(const struct plan *plan, size_t site, size_t value);
/* For a number that is added up over all sites: signed if it is at any. */
struct value_format plan_common_format(const struct plan *plan, size_t value);
