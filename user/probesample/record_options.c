/* The option table and help text of `probesample record`, with its defaults and checks. */
#include "probesample/record_options.h"

#include "lib/base/clock.h"
#include "probesample/commands.h"

static struct record_options parsed = { .every = 1 };
const struct record_options *const record_options = &parsed;

#define SET(member) &parsed.member

static const struct cli_option options[] = {
	SITE_OPTIONS(&parsed.sites),
	{ "args", 'a', "ARG,...", .text = SET(arguments),
	  .help = "values to record, like file->f_flags (default: those in -f)" },
	{ "filter", 'f', "EXPR", .text = SET(filter),
	  .help = "keep only calls for which this C-like expression holds" },
	{ "return", .flag = SET(at_return),
	  .help = "sample calls as they return, with retval and duration" },
	{ "uretprobe", .flag = SET(uses_uretprobes),
	  .help = "like --return, but cheaper: replace return addresses, which can kill" },
	CALL_OPTIONS(&parsed.calls),
	{ "keep-hot", .flag = SET(keeps_hot),
	  .help = "with --calls, keep the hooks that slow the program down" },
	{ "patch-all", .flag = SET(patches_all),
	  .help = "see new processes at once, by slowing all that run the probed code" },
	{ "bpf", 0, "FILE.o", .text = SET(user_filter),
	  .help = "also run the filter in this BPF object" },
	{ "pin", 0, "DIR", .text = SET(pin_directory),
	  .help = "pin the maps of the --bpf filter in this bpffs directory" },
	{ "every", 0, "N", .number = SET(every), .min = 1, .max = INT64_MAX,
	  .help = "keep the 1st, (N+1)th, ... match" },
	{ "random", .flag = SET(is_random),
	  .help = "with --every N, keep each match by a 1 in N chance" },
	{ "counting", .text = SET(counting), .choices = "global|per-thread",
	  .help = "how --every counts (default: global where the kernel can)" },
	{ "max-rate", 0, "N", .number = SET(max_rate), .min = 1, .max = 10000000,
	  .help = "keep at most N samples a second" },
	{ "max-overhead", 0, "PCT", .text = SET(max_overhead),
	  .help = "detach if the probes take more than this of any CPU" },
	{ "count-by", 0, "KEY,...", .text = SET(count_by),
	  .help = "record nothing; count the matches by these values, or by stack" },
	{ "sum", 0, "EXPR", .text = SET(sum), .help = "record nothing; add this value up" },
	{ "hist", 0, "EXPR", .text = SET(histogram),
	  .help = "record nothing; show a histogram of this value" },
	{ "top", 0, "N", .number = SET(top), .min = 1,
	  .help = "with --count-by, show only the N largest rows" },
	{ "interval", 0, "TIME", .seconds = SET(interval_ns), .min = 10 * NS_PER_MS,
	  .help = "with --count-by, --sum or --hist, report this often" },
	{ "stacks", 'g', .flag = SET(with_stacks), .help = "record kernel and user stacks" },
	{ "call-graph", .text = SET(call_graph), .choices = "dwarf|fp",
	  .help = "like -g; unwind by .eh_frame (default) or by frame pointers" },
	{ "keep-stack-memory", .flag = SET(keeps_memory),
	  .help = "like -g; also store registers and stack for perf to unwind" },
	{ "no-bpf-event", .flag = SET(omits_bpf_lines),
	  .help = "leave out the source lines of BPF programs" },
	{ "live", .flag = SET(is_live), .help = "also print samples as they come" },
	{ "max-size", 0, "SIZE", .size = SET(max_size), .min = 65536,
	  .help = "stop before the recording grows past this" },
	{ "stack-size", 0, "SIZE", .size = SET(stack_size), .min = 256, .max = 61440,
	  .help = "user stack to copy (default 16K; 1K with fp; at most 60K)" },
	{ "buffer", 0, "SIZE", .size = SET(buffer_size), .min = 131072, .max = 1U << 30,
	  .help = "each CPU's buffer for samples (default 4M; 32M with -g or --calls)" },
	{ "output", 'o', "FILE", .text = SET(path),
	  .help = "the recording (default " DEFAULT_RECORDING "), or the counts" },
	{ 0 },
};

const struct cli_command record_cli = {
	.name = "probesample record",
	.usage = "[OPTIONS] [-x ELF | -k VMLINUX] FUNCTION... [-- COMMAND...]",
	.summary = "Probe every copy of a function, and write its calls to a perf.data "
		   "file.\n" FUNCTION_HELP,
	.examples =
		"  probesample record -x libc.so.6 malloc -a bytes -f 'bytes > 4096' -g -- ./app\n"
		"  probesample record vfs_read --return -f 'duration > 1ms' -a count,retval -d 10\n"
		"  probesample record do_sys_openat2 --count-by filename -p 1234\n"
		"  probesample record __x64_sys_mount --calls 6 -f 'retval < 0' -- mount -a\n"
		"  probesample record skb:kfree_skb --count-by 'reason,sym(location)' -d 10\n",
	.tables = { options },
	.max_operands = CLI_MAX_OPERANDS,
	.takes_command = true,
};

static int parse_overhead(struct record_options *set)
{
	char *end;
	double percent = strtod(set->max_overhead, &end);

	if (!(percent > 0 && percent <= 100) || (*end && strcmp(end, "%") != 0))
		return error_usage("--max-overhead: '%s' is not a percentage above 0 and up to 100",
				   set->max_overhead);
	set->overhead_limit = percent / 100;
	return 0;
}

int record_options_resolve(void)
{
	struct record_options *set = &parsed;

	set->at_return |= set->uses_uretprobes || set->calls.depth;
	set->with_stacks |= set->call_graph || set->keeps_memory;
	set->follows_frame_pointers = set->call_graph && !strcmp(set->call_graph, "fp");
	/*
	 * With fp, a little stack is still copied: the innermost frames often lack a frame pointer.
	 */
	if (!set->stack_size)
		set->stack_size = set->follows_frame_pointers ? 1024 : 16384;
	if (set->is_random && set->every == 1)
		return error_usage("--random needs --every N");
	if (set->uses_uretprobes && !set->sites.elf_name)
		return error_usage("--uretprobe goes with -x: in the kernel, use --return");
	if (set->calls.depth &&
	    (set->uses_uretprobes || set->count_by || set->sum || set->histogram))
		return error_usage(
			"--calls does not go with --uretprobe, --count-by, --sum or --hist");
	if (set->keeps_hot && !set->calls.depth)
		return error_usage("--keep-hot needs --calls");
	if (set->top && !set->count_by)
		return error_usage("--top needs --count-by");
	if (set->pin_directory && !set->user_filter)
		return error_usage("--pin needs --bpf");
	return call_options_check(&set->calls) ?: set->max_overhead ? parse_overhead(set) : 0;
}
