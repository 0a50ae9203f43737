/* Tests how the lines of a perf map are looked up. */
#include "lib/symbols/jit_map.h"

#include <inttypes.h>
#include <malloc.h>
#include <unistd.h>

#include "unit.h"

Test(jit_map, huge_lines_cost_little_and_the_latest_wins)
{
	const uint64_t huge = 1 << 24, base = UINT64_C(1) << 32;
	char *path = xasprintf("/tmp/perf-%d.map", getpid());
	struct jit_map *map = jit_map_new((uint32_t)getpid(), 0, false);
	size_t before = mallinfo2().uordblks;
	FILE *file = fopen(path, "we");

	cr_assert(file);
	fprintf(file, "%" PRIx64 " 10 replaced\n", base);
	for (uint64_t i = 0; i < 1100; i++)
		fprintf(file, "%" PRIx64 " %" PRIx64 " huge%" PRIu64 "\n", base + i * huge + 8,
			huge, i);
	fprintf(file, "%" PRIx64 " 10 small\n100000000000 ffffffffff vast\n", base + huge);
	fclose(file);
	cr_assert_str_eq(jit_map_find(map, base), "replaced");
	cr_assert(!unlink(path));
	cr_assert_str_eq(jit_map_find(map, base + 8), "huge0");
	cr_assert_str_eq(jit_map_find(map, base + huge + 15), "small");
	cr_assert_str_eq(jit_map_find(map, base + huge + 16), "huge1");
	cr_assert_str_eq(jit_map_find(map, base + 1100 * huge + 7), "huge1099");
	cr_assert_null(jit_map_find(map, base + 1100 * huge + 8));
	cr_assert_str_eq(jit_map_find(map, 0x10f000000000), "vast");
	cr_assert_lt(mallinfo2().uordblks, before + (4 << 20));
	jit_map_free(map);
	free(path);
}
