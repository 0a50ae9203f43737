/* Names a frame that no symbol covers by its place. */
#include "lib/symbols/frame.h"

#include <inttypes.h>
#include <string.h>

#include "lib/base/alloc.h"

char *unknown_function_label(const char *object, uint64_t offset)
{
	return xasprintf(UNKNOWN_FUNCTION " in %s+%#" PRIx64, basename(object), offset);
}
