/* Looks names up in BTF. Each function accepts a NULL `btf`, and then finds nothing. */
#pragma once

#include "probesample/expr/scope.h"

/* A module's ids follow those of the kernel's BTF. `btf` must not be NULL. */
__u32 btf_first_own_id(const struct btf *btf);
/* The lowest id above `after` with that name and kind, not counting the base's; or 0. */
__u32 btf_find_own(const struct btf *btf, const char *name, unsigned int kind, __u32 after);
/* As an outer scope's `find_type`, not counting the base's types. */
const struct type *btf_find_type(const struct btf *btf, const char *name);
bool btf_find_enumerator(const struct btf *btf, const char *name, struct variable *found);

/* The parameters of a FUNC_PROTO, less the first few. They have no places yet. */
struct scope scope_of_prototype(const struct btf *btf, __u32 id, size_t skipped);
/* False if `btf` lacks the function. */
bool scope_from_btf(struct scope *scope, const struct btf *btf, const char *function);
