#include <errno.h>
#include <unistd.h>

#include "base/clock.h"
#include "filter/compile.h"
#include "probesample.h"
#include "probesample.skel.h"
#include "probesample/commands.h"
#include "probesample/probes.h"
#include "probesample/tally.h"
#include "run/host.h"
#include "run/maps.h"
#include "run/run.h"

#define CHECKPOINT_PERIOD_NS (250 * NS_PER_MS)

enum counting {
	COUNTING_GLOBAL,
	COUNTING_PER_THREAD,
};

static const char *const countings[] = { "global", "per-thread", NULL };
static const char *forced_counting, *filter_text, *argument_list, *path = DEFAULT_RECORDING;
static uint64_t every = 1;
static struct recorder_settings settings = { .stack_size = 16384 };

static struct sites sites;
static struct filter filter;
static struct probesample_bpf *skel;
static const volatile struct site_counts *shared_counts;
static probe_list probes;
static struct recorder recorder;
static struct tally tally;
static uint64_t checkpoint_at;

static const struct cli_option options[] = {
	{ "args", 'a', "ARG,...", .text = &argument_list,
	  .help = "record these, of arg0 to arg5 (default: those in the filter)" },
	{ "filter", 'f', "EXPR", .text = &filter_text,
	  .help = "keep only calls for which this C-like expression holds" },
	{ "every", 0, "N", .number = &every, .min = 1, .max = INT64_MAX,
	  .help = "keep the 1st, (N+1)th, ... match" },
	{ "counting", .text = &forced_counting, .choices = "global|per-thread",
	  .help = "how --every counts (default: global where the kernel can)" },
	{ "stacks", 'g', .flag = &settings.with_stacks, .help = "record kernel and user stacks" },
	{ "stack-size", 0, "SIZE", .size = &settings.stack_size, .min = 256, .max = 61440,
	  .help = "how much user stack to unwind (default 16K, at most 60K)" },
	{ "buffer", 0, "SIZE", .size = &settings.buffer_size, .min = 131072, .max = 1U << 30,
	  .help = "each CPU's buffer for samples (default 4M; 32M with -g)" },
	{ "output", 'o', "FILE", .text = &path,
	  .help = "the recording (default " DEFAULT_RECORDING ")" },
	{ 0 },
};

static const struct cli_command cli = {
	.name = "probesample record",
	.usage = "[OPTIONS] [-x ELF] FUNCTION [-- COMMAND...]",
	.summary = "Probe a kernel or user function, and write its calls to a perf.data file.",
	.examples = "  probesample record do_epoll_wait -a arg0,arg2 --every 100 -d 10\n"
		    "  probesample record vfs_write -f 'arg2 >= 65536' -g -p 1234\n"
		    "  probesample record -x libc.so.6 malloc -f 'arg0 > 4096' -g -- ./app\n",
	.tables = { site_options, options, task_options, run_options, json_options },
	.max_operands = 1,
	.takes_command = true,
};

static int choose_arguments(void)
{
	if (!argument_list)
		settings.arguments = filter.arguments_used;
	for (const char *name = argument_list; name;) {
		size_t length = strcspn(name, ",");
		int index = signature_find(&sites.signature, name, length);

		if (index < 0)
			return error_usage("-a: %s", error_message());
		settings.arguments |= 1U << index;
		name = name[length] ? name + length + 1 : NULL;
	}
	return 0;
}

static int prepare(struct run *run)
{
	int err;

	if (!run->arguments.operand_count)
		return run_settings.check ? 0 : error_usage("name the function to probe");
	err = sites_find(&sites, run->arguments.operands[0]);
	if (err)
		return err;
	if (filter_text && filter_compile(&filter, filter_text, &sites.signature))
		return error_usage("-f: %s", error_message());
	if (filter.has_negation && filter.arguments_uncast) {
		const char *name =
			argument_name((unsigned int)__builtin_ctz(filter.arguments_uncast));

		log_note("%s has no known type, so it is its whole register: for a negative int, "
			 "write (int)%s",
			 name, name);
	}
	return choose_arguments();
}

static struct bpf_program *program_for(const struct run *run)
{
	return run->method == COUNTING_GLOBAL ? skel->progs.sample_globally
					      : skel->progs.sample_per_thread;
}

static int open_object(struct run *run)
{
	bool counts_threads = run->method == COUNTING_PER_THREAD && every > 1;
	__u32 site_count = sites.all.count ? (__u32)sites.all.count : 1;
	int err = probes_require(sites_are_in_kernel());

	if (err)
		return err;
	if (site_count > 1 &&
	    libbpf_probe_bpf_helper(BPF_PROG_TYPE_KPROBE, BPF_FUNC_get_attach_cookie, NULL) != 1)
		return error_host("%u functions are called %s, and telling them apart needs BPF "
				  "cookies: boot Linux 5.15 or later",
				  site_count, sites.function);
	skel = probesample_bpf__open_opts(&run->open_options);
	if (!skel)
		return error_system(errno, "cannot open the BPF object");
	RUN_BIND(run, skel);
	skel->rodata->filter = filter.code;
	skel->rodata->every = every;
	skel->rodata->site_count = site_count;
	skel->rodata->recorder_pid = (__u32)getpid();
	bpf_map__set_max_entries(skel->maps.sites, site_count * (__u32)libbpf_num_possible_cpus());
	bpf_map__set_max_entries(skel->maps.thread_matches,
				 counts_threads ? SAMPLE_MAX_THREADS : 1);
	bpf_program__set_autoload(skel->progs.forget_thread, counts_threads);
	bpf_program__set_autoload(skel->progs.sample_globally, false);
	bpf_program__set_autoload(skel->progs.sample_per_thread, false);
	bpf_program__set_autoload(program_for(run), true);
	bpf_program__set_autoattach(program_for(run), false);
	return 0;
}

static int attach(struct run *run)
{
	int err;

	shared_counts = map_share(skel->maps.sites);
	if (!shared_counts)
		return -ENOMEM;
	err = recorder_listen(&recorder, &settings, &sites, bpf_map__fd(skel->maps.samples));
	vector_for_each(ring, &recorder.rings.all)
		run_watch_fd(run, ring->fd);
	return err ? err : probes_attach(&probes, &sites, program_for(run));
}

static int start(struct run *run)
{
	struct recording_description description = {
		.host = host_name(),
		.kernel = host_release(),
		.function = sites.function,
		.object = sites.path,
		.filter = filter_text,
		.every = every,
	};

	return recorder_start(&recorder, path, &description, run->arguments.command != NULL);
}

static int checkpoint(const struct run *run)
{
	struct recording_counts counts;

	tally_read(&tally, shared_counts, sites.all.count);
	tally.missed = program_misses(program_for(run)) + probes_missed(&probes);
	counts = tally_counts(&tally, &recorder, run->is_final);
	checkpoint_at = clock_now_ns();
	return writer_checkpoint(&recorder.writer, &counts);
}

static int drain(struct run *run)
{
	uint64_t hits = tally.total.hits, samples = recorder.samples;
	int err = recorder_drain(&recorder);

	if (err || clock_now_ns() - checkpoint_at < CHECKPOINT_PERIOD_NS)
		return err;
	/* An idle probe must not make the file grow. */
	tally_read(&tally, shared_counts, sites.all.count);
	return tally.total.hits == hits && recorder.samples == samples && !recorder.writer.file.used
		       ? 0
		       : checkpoint(run);
}

/* A program that began before counting stopped may still be writing its sample. */
static int drain_the_rest(void)
{
	int err = 0;

	for (int tries = 0; !err && tries < 50; tries++) {
		clock_sleep(2 * NS_PER_MS);
		err = recorder_drain(&recorder);
		tally_read(&tally, shared_counts, sites.all.count);
		if (recorder.samples + tally.total.dropped >= tally.total.kept)
			break;
	}
	return err;
}

static int finish(struct run *run, struct report *report)
{
	int err = drain_the_rest() ?: checkpoint(run) ?: writer_close(&recorder.writer);

	report_text(report, "file", "file", path);
	report_count(report, "every", every > 1 ? "every" : NULL, every);
	tally_report(&tally, &recorder, report, run->lost);
	/* Switched off under us, the probes would leave counts that are too low. */
	return err ? err : probes_require(sites_are_in_kernel());
}

static void close_object(struct run *run)
{
	(void)run;
	probes_detach(&probes);
	recorder_close(&recorder);
	if (skel)
		map_unshare(skel->maps.sites, shared_counts);
	shared_counts = NULL;
	probesample_bpf__destroy(skel);
	skel = NULL;
}

int record_main(int argc, char **argv)
{
	static const struct tool tool = {
		.name = "probesample",
		.cli = &cli,
		.methods = countings,
		.method_key = "counting",
		.forced_method = &forced_counting,
		.follows_command = true,
		.uses_kernel_symbols = true,
		.prepare = prepare,
		.open = open_object,
		.attach = attach,
		.start = start,
		.poll = drain,
		.report = finish,
		.close = close_object,
	};

	return run_tool(&tool, argc, argv);
}
