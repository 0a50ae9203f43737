/* Finds the kernel's tracepoints and their arguments in its BTF. */
#pragma once

#include "probesample/sites/query.h"

/* Whether the operand has the form SUBSYSTEM:NAME. */
bool operand_is_tracepoint(const char *operand);
/* Fails, saying why, if none matches. */
int tracepoints_find(struct query *query);
