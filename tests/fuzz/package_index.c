/* Fuzzes the reader of a .dwp file's index. */
#include "probesample/dwarf/package_index.h"

#include <assert.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct package_unit unit;

	for (uint64_t id = 0; id < 3; id++)
		assert(!package_index_find(data, size, id, &unit) || unit.version == 2 ||
		       unit.version == 5);
	return 0;
}
