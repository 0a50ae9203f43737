/* What a name in an expression stands for at one site. */
#pragma once

#include "probesample/expr/operand.h"

struct operand name_bind(struct binding *binding, struct syntax *term);
bool name_find_global(const struct binding *binding, const char *name, struct syntax *term,
		      struct operand *found);
/* Go's package.Variable, which parses as a member. */
bool name_find_in_package(const struct binding *binding, struct syntax *member,
			  struct operand *found);
