/* Parses a command line with getopt_long(), driven by the option tables. */
#include "lib/cli/options.h"

#include <getopt.h>
#include <inttypes.h>

#include "lib/base/table.h"
#include "lib/base/text.h"

#define MAX_OPTIONS 64
/* getopt's code for a long option is this plus its index. */
#define FIRST_LONG_CODE 256

static bool wants_help, wants_version;

const struct cli_option cli_basic_options[] = {
	{ "verbose", 'v', .flag = &log_is_verbose, .help = "explain each step, with libbpf's log" },
	{ "help", 'h', .flag = &wants_help, .help = "show this help" },
	{ "version", .flag = &wants_version, .help = "show the tool and libbpf versions" },
	{ 0 },
};

struct parser {
	const struct cli_command *command;
	const struct cli_option *rows[MAX_OPTIONS];
	bool seen[MAX_OPTIONS];
	struct option longs[MAX_OPTIONS + 1];
	char letters[2 * MAX_OPTIONS + 3];
	int count;
};

static void parser_add(struct parser *parser, const struct cli_option *row)
{
	for (; row && row->name && parser->count < MAX_OPTIONS; row++) {
		char *end = strchr(parser->letters, '\0');

		parser->longs[parser->count] = (struct option){
			.name = row->name,
			.has_arg = row->flag ? no_argument : required_argument,
			.val = FIRST_LONG_CODE + parser->count,
		};
		parser->rows[parser->count++] = row;
		if (row->letter) {
			end[0] = row->letter;
			end[1] = row->flag ? '\0' : ':';
		}
	}
}

static int parser_find(const struct parser *parser, int code)
{
	if (code >= FIRST_LONG_CODE)
		return code - FIRST_LONG_CODE;
	for (int i = 0; code && i < parser->count; i++)
		if (parser->rows[i]->letter == code)
			return i;
	return -1;
}

const char *cli_choices(const struct cli_option *row)
{
	const char *kept;
	char *text = NULL;

	for (size_t i = 0; row->choice_at && row->choice_at(i); i++)
		xappendf(&text, "|", "%s", row->choice_at(i));
	kept = intern(text);
	free(text);
	return kept ?: row->choices;
}

static bool is_choice(const char *choices, const char *text)
{
	for (;; choices++) {
		size_t length = strcspn(choices, "|");

		if (strlen(text) == length && !strncmp(choices, text, length))
			return true;
		choices += length;
		if (!*choices)
			return false;
	}
}

static int check_range(const struct cli_option *row, const char *text, uint64_t value)
{
	bool too_small = value < row->min;
	uint64_t limit = too_small ? row->min : row->max;
	const char *side = too_small ? "least" : "most";

	if (!too_small && (!row->max || value <= row->max))
		return 0;
	if (row->seconds || row->threshold)
		return error_usage("'%s' must be at %s %s", text, side, text_duration(limit).text);
	return error_usage("'%s' must be at %s %" PRIu64, text, side, limit);
}

static int store_quantity(const struct cli_option *row, const char *text)
{
	uint64_t *value;
	int err;

	if (row->number) {
		value = row->number;
		err = parse_number(text, value);
	} else if (row->size) {
		value = row->size;
		err = parse_size(text, value);
	} else {
		value = row->seconds ? row->seconds : row->threshold;
		err = parse_time(text, row->seconds != NULL, value);
	}
	return err ? err : check_range(row, text, *value);
}

static int store(const struct cli_option *row, const char *text)
{
	if (row->flag) {
		*row->flag = true;
		return 0;
	}
	if (!*text)
		return error_usage("the value is empty");
	if (row->ids)
		return parse_ids(text, row->ids);
	if (row->cpus) {
		if (!cpu_set_parse(row->cpus, text))
			return error_usage("'%s' is not a list of CPUs, such as 0,2-5", text);
		return 0;
	}
	if (!row->text)
		return store_quantity(row, text);
	if (cli_choices(row) && !is_choice(cli_choices(row), text))
		return error_usage("'%s' is not one of %s", text, cli_choices(row));
	*row->text = text;
	return 0;
}

/* getopt_long() accepts abbreviations. We refuse them: a new option could make one ambiguous. */
static bool is_abbreviated(const struct cli_option *row, const char *typed)
{
	return strcspn(typed, "=") != strlen("--") + strlen(row->name);
}

static int take_option(struct parser *parser, int code, const char *typed)
{
	int index = parser_find(parser, code == ':' ? optopt : code), err;
	const struct cli_option *row = index < 0 ? NULL : parser->rows[index];

	if (!row || (code >= FIRST_LONG_CODE && is_abbreviated(row, typed)))
		return error_usage("unknown option '%s': see %s --help", typed,
				   parser->command->name);
	if (code == ':')
		err = error_usage("a value is missing");
	else if (parser->seen[index] && !row->flag && !row->ids)
		err = error_usage("given twice");
	else
		err = store(row, optarg);
	parser->seen[index] = true;
	if (err && text_starts_with(typed, "--"))
		return error_usage("--%s: %s", row->name, error_message());
	return err ? error_usage("-%c: %s", row->letter, error_message()) : 0;
}

static int take_operand(const struct cli_command *command, struct cli_arguments *arguments)
{
	if (arguments->operand_count == CLI_MAX_OPERANDS)
		return error_usage("more than %d operands", CLI_MAX_OPERANDS);
	if (arguments->operand_count == command->max_operands)
		return error_usage("unexpected argument '%s'%s", optarg,
				   command->takes_command ? ": put -- before a command" : "");
	arguments->operands[arguments->operand_count++] = optarg;
	return 0;
}

int cli_parse(const struct cli_command *command, int argc, char **argv,
	      struct cli_arguments *arguments)
{
	/* "-" keeps operands in order, and ":" keeps getopt quiet. */
	struct parser parser = { .command = command, .letters = "-:" };
	int at = 1, code, err = 0;

	for (size_t i = 0; i < CLI_MAX_TABLES; i++)
		parser_add(&parser, command->tables[i]);
	parser_add(&parser, cli_basic_options);
	*arguments = (struct cli_arguments){ 0 };
	optind = 0;
	while (!err && (code = getopt_long(argc, argv, parser.letters, parser.longs, NULL)) != -1) {
		err = code == 1 ? take_operand(command, arguments)
				: take_option(&parser, code, argv[at]);
		at = optind;
	}
	if (err)
		return err;
	if (wants_help)
		cli_print_help(command, stdout);
	else if (wants_version)
		cli_print_version(stdout);
	if (wants_help || wants_version)
		return CLI_HELP_SHOWN;
	if (at == argc)
		return 0;
	if (!command->takes_command)
		return error_usage("%s takes no command after --", command->name);
	if (optind == argc)
		return error_usage("no command after --");
	arguments->command = argv + optind;
	return 0;
}
