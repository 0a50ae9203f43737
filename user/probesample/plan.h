/* The plan: the expressions of -a, -f, --count-by and --hist, bound to each site's variables. */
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
};

struct plan_request {
	/* May be NULL. */
	const char *filter;
	bool at_return, with_stacks;
	/* Ends at the first NULL `text`. If empty, the values are those that the filter reads. */
	struct value_request values[2];
};

struct plan_value {
	/* As typed, and the option that asked for it. */
	const char *name, *option;
	struct syntax *syntax;
	/* As bound at the first site where it has a type. All sites use this `is_string`. */
	struct value first;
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
	unsigned int string_size, recorded_size;
};

/* Also chooses the position of each site's probe. */
int plan_make(struct plan *plan, struct sites *sites, const struct plan_request *request);
enum value_kind plan_value_kind(const struct plan *plan, size_t site, size_t value);
