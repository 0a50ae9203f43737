/* Shows the bytes of a struct or array, by the shape that a recording gives. */
#pragma once

#include <jansson.h>

#include "lib/output/report.h"

/* Its `number` is set if some of it is left out, as when `size` is less than the shape's. */
struct report *struct_report(struct report *parent, const json_t *shape, const uint8_t *bytes,
			     size_t size);
/* A float or a double, by its size; anything else is unknown. */
struct report *float_report(struct report *parent, uint64_t bits, uint64_t size);
