/* `probesample script`: prints a recording's samples one by one. */
#include "probesample/commands.h"
#include "probesample/replay/command.h"
#include "probesample/replay/describe.h"

static const struct cli_command cli = {
	.name = "probesample script",
	.usage = "[OPTIONS]",
	.summary = "Print a recording's samples, one after another.",
	.examples = "  probesample script\n"
		    "  probesample script -i malloc.data -j | jq .args.arg0\n",
	.tables = { input_options },
};

static int print_samples(const struct common_options *common, struct selection *selection,
			 struct output *output)
{
	const struct recorded_stack *stack;
	struct sample sample;
	int err = 0;

	(void)common;
	while (!err && (stack = selection_next(selection, &sample)))
		err = output_write(output,
				   describe_sample(&selection->reader.contents, &sample, stack));
	return err;
}

int script_main(int argc, char **argv)
{
	return replay_main(&cli, argc, argv, print_samples);
}
