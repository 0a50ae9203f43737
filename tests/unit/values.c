/* Tests the parsers of times, ids, sizes and CPU lists. */
#include "lib/cli/options.h"
#include "unit.h"

Test(values, times_are_exact)
{
	static const struct {
		const char *text;
		uint64_t ns;
	} cases[] = {
		{ "10", 10000000000 }, { "1.5s", 1500000000 }, { "250ms", 250000000 },
		{ "200us", 200000 },   { "2m", 120000000000 }, { "0.1", 100000000 },
		{ "256ns", 256 },      { "1.001ms", 1001000 }, { "0.5h", 1800000000000 },
	};
	uint64_t ns;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		cr_assert_eq(parse_time(cases[i].text, true, &ns), 0, "%s", cases[i].text);
		cr_assert_eq(ns, cases[i].ns, "%s", cases[i].text);
	}
}

Test(values, bad_times_are_usage_errors)
{
	static const char *const cases[] = {
		"",
		"abc",
		"-1",
		"1e3",
		"1,5s",
		"1.s",
		".5",
		"5x",
		"1s2",
		" 1",
		"nan",
		"99999999999h",
		"18446744073709551616ns",
	};
	uint64_t ns;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		cr_assert_lt(parse_time(cases[i], true, &ns), 0, "%s", cases[i]);
		cr_assert_eq(error_status(), STATUS_USAGE);
	}
	cr_assert_lt(parse_time("100", false, &ns), 0);
	expect_contains(error_message(), "needs a unit");
}

Test(values, ids_and_sizes)
{
	static const char *const bad[] = { "abc", "1,", ",1", "0", "-1", "1 2", "12x", "4194304" };
	id_list ids = { 0 };
	uint64_t bytes;

	cr_assert(!parse_ids("12,4194303", &ids) && ids.count == 2 && ids.items[1] == 4194303);
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
		cr_assert_lt(parse_ids(bad[i], &ids), 0, "%s", bad[i]);
	while (!parse_ids("7", &ids))
		continue;
	cr_assert_eq(ids.count, MAX_LISTED_IDS);
	cr_assert(!parse_size("1.5M", &bytes) && bytes == 1572864);
	cr_assert_lt(parse_size("1T", &bytes), 0);
	vector_free(&ids);
}

Test(values, cpu_lists_survive_formatting)
{
	static const char *const bad[] = { "a", "1-", "3-1", "1,,2", "1,", "8192", "-1", "(null)" };
	struct cpu_set set, again;

	for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
		cr_assert(!cpu_set_parse(&set, bad[i]), "%s", bad[i]);
	cr_assert(cpu_set_parse(&set, "0,2-5,8191") && cpu_set_count(&set) == 6);
	for (int round = 0; round < 200; round++) {
		char *text;

		set = (struct cpu_set){ 0 };
		for (uint64_t n = random_below(100); n; n--)
			cpu_set_add(&set, (unsigned int)random_magnitude(13));
		text = cpu_set_format(&set);
		cr_assert(cpu_set_parse(&again, text) && !memcmp(&set, &again, sizeof(set)));
		free(text);
	}
}
