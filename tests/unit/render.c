/* Tests escaping, numbers and durations in text, JSON and HTML output. */
#include <jansson.h>

#include "lib/base/text.h"
#include "lib/output/page.h"
#include "unit.h"

static struct report *naming(const char *name)
{
	struct report *report = report_new("report"), *row;

	report_text(report, "name", "name", name);
	row = report_row(report_add(report, REPORT_TABLE, "stacks", ""));
	report_count(row, "weight", "WEIGHT", 7);
	report_text(report_add(row, REPORT_FIELDS, "fields", "FIELDS"), name, NULL, name);
	report_text(report_add(row, REPORT_STACK, "stack", ""), NULL, NULL, name);
	return report;
}

static size_t count_of(const char *text, const char *bytes)
{
	size_t count = 0;

	for (; (text = strpbrk(text, bytes)); text++)
		count++;
	return count;
}

Test(render, any_name_stays_text)
{
	for (int round = 0; round < 2000; round++) {
		char name[17] = "";
		const char *text;
		json_t *json;

		for (size_t i = 0; i < 16; i++)
			name[i] = (char)(1 + random_below(round % 2 ? 255 : 63));
		json = json_loads(rendered(naming(name), render_json), 0, NULL);
		cr_assert_not_null(json_string_value(json_object_get(json, "name")));
		json_decref(json);
		text = rendered(naming(name), render_text);
		cr_assert(count_of(text, "\n") == 5 && !count_of(text, "\033\r\a\b\177"));
		text = rendered(naming(name), render_folded);
		cr_assert(count_of(text, "\n;") == 1);
	}
}

Test(render, only_malformed_and_control_characters_are_escaped)
{
	static const char *const cases[][2] = {
		{ "gr\xc3\xbc\xc3\x9f \xf0\x9f\x90\xa7", "gr\xc3\xbc\xc3\x9f \xf0\x9f\x90\xa7" },
		{ "\xc0\xaf", "\\xc0\\xaf" },
		{ "\xed\xa0\x80", "\\xed\\xa0\\x80" },
		{ "cut\xe2\x82", "cut\\xe2\\x82" },
		{ "\xc2\x9b", "\\xc2\\x9b" },
		{ "\xe2\x80\xa8", "\\xe2\\x80\\xa8" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		char *text = text_for_terminal(cases[i][0]);

		cr_assert_str_eq(text, cases[i][1]);
		free(text);
	}
}

static void render_empty_page(const struct report *report, FILE *out)
{
	render_page(report, "", out);
}

Test(render, no_name_ends_a_page_script)
{
	const char *page = rendered(naming("</script><img>"), render_empty_page);

	expect_contains(page, "\\u003c/script>\\u003cimg>");
	cr_assert_null(strstr(page, "<img>"));
}

Test(render, json_numbers_stay_exact)
{
	struct report *report = report_add(NULL, REPORT_LIST, NULL, NULL);
	const uint64_t limit = UINT64_C(1) << 53;

	report_number(report, REPORT_UNSIGNED, NULL, NULL, limit);
	report_number(report, REPORT_UNSIGNED, NULL, NULL, UINT64_MAX);
	report_number(report, REPORT_SIGNED, NULL, NULL, UINT64_MAX);
	report_number(report, REPORT_SIGNED, NULL, NULL, -limit - 1);
	report_number(report, REPORT_ADDRESS, NULL, NULL, 255);
	report_id(report, NULL, NULL, 0);
	cr_assert_str_eq(rendered(report, render_json),
			 "[9007199254740992,\"18446744073709551615\",-1,\"-9007199254740993\","
			 "\"0xff\",null]\n");
}

Test(render, durations_round_up_into_the_next_unit)
{
	cr_assert_str_eq(text_duration(999).text, "999ns");
	cr_assert_str_eq(text_duration(9996).text, "10.0us");
	cr_assert_str_eq(text_duration(999600).text, "1.00ms");
	cr_assert_str_eq(text_duration(3600000000000).text, "3600s");
}
