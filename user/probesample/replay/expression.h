/* Evaluates the expression language of `record -f` over the values in a recording. */
#pragma once

#include "probesample/expr/bind.h"
#include "probesample/recording/contents.h"

struct recorded_expression {
	const struct contents *contents;
	struct value *by_site;
	/* Compiled patterns (struct glob), keyed by the address of the interned pattern. */
	struct table globs;
};

struct outcome {
	bool is_known, may_be_cut;
	uint64_t number;
	/* For a string. The caller frees it. */
	char *text;
};

/* Fails, giving the column, if the expression needs anything that was not recorded. */
int expression_compile(struct recorded_expression *expression, const struct contents *contents,
		       const char *source, bool is_condition);
struct outcome expression_evaluate(struct recorded_expression *expression,
				   const struct sample *sample);
void expression_free(struct recorded_expression *expression);
