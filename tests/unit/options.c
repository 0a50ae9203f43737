/* Tests the command-line parser and its error messages. */
#include "lib/cli/options.h"

#include "unit.h"

static bool flag;
static uint64_t number;
static const char *colour;
static struct cli_arguments arguments;

static const struct cli_option rows[] = {
	{ "flag", 'g', .flag = &flag, .help = "a flag" },
	{ "number", 'n', "N", .number = &number, .min = 1, .max = 9, .help = "a number" },
	{ "colour", .text = &colour, .choices = "red|green", .help = "a choice" },
	{ 0 },
};

static const struct cli_command command = {
	"tool", "[OPTIONS]", "Does things.", "  tool -g\n", { rows }, 1, true,
};

static int parse(const char *line)
{
	static char *argv[16], words[100];
	char *rest = words;
	int argc = 0;

	snprintf(words, sizeof(words), "tool %s", line);
	while ((argv[argc] = strsep(&rest, " ")))
		argc++;
	return cli_parse(&command, argc, argv, &arguments);
}

Test(options, operands_options_and_command_mix)
{
	cr_assert_eq(parse("-gn3 word --colour=red -- ls -n --"), 0);
	cr_assert(flag && number == 3);
	cr_assert_str_eq(colour, "red");
	cr_assert_str_eq(arguments.operands[0], "word");
	cr_assert_str_eq(arguments.command[1], "-n");
	cr_assert_eq(parse("--number 4"), 0);
	cr_assert_null(arguments.command);
}

Test(options, mistakes_are_named)
{
	static const char *const cases[][2] = {
		{ "-z", "unknown option '-z'" },
		{ "--num 3", "unknown option '--num'" },
		{ "--flag=1", "unknown option" },
		{ "-n", "-n: a value is missing" },
		{ "--number 10", "--number: '10' must be at most 9" },
		{ "-n0", "at least 1" },
		{ "-n1 -n2", "given twice" },
		{ "--colour re", "not one of red|green" },
		{ "one two", "unexpected argument 'two'" },
		{ "--", "no command after --" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		cr_assert_lt(parse(cases[i][0]), 0, "%s", cases[i][0]);
		expect_contains(error_message(), cases[i][1]);
	}
}
