/* The layout of a struct or array, as JSON, by which its recorded bytes are shown. */
#pragma once

#include <jansson.h>

#include "probesample/expr/type.h"

/* NULL for any other type, and for a string or a container. The result lasts until exit. */
json_t *shape_of(const struct type *type);
