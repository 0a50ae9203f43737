/* Translates a C-like expression to the code that bpf/filter.h runs. */
#pragma once

#include "filter/arguments.h"

#define FILTER_MAX_NESTING 64

struct filter {
	struct filter_code code;
	/* A bit for each argument that it reads; and for each with no type and no cast. */
	unsigned int arguments_used, arguments_uncast;
	bool has_negation;
};

/* An error gives the column. */
int filter_compile(struct filter *filter, const char *text, const struct signature *signature);
