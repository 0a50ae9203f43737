/* Loads the --bpf object with libbpf, and extracts the filter's relocated instructions. */
#include "probesample/attach/user_filter.h"

#include <errno.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/paths.h"
#include "lib/base/table.h"
#include "lib/base/text.h"
#include "lib/base/vector.h"

#define ENTRY_NAME "probesample_filter_v1"
#define LOG_SIZE ((size_t)1 << 20)
#define TRIAL_SECONDS 30
#define LARGEST_OBJECT (UINT64_C(64) << 20)

static char *first_warning;

const char *verifier_error(char *log)
{
	static const char *const statistics[] = { "processed *", "verification time*",
						  "stack depth*", "", NULL };
	const char *last = "no reason given";

	/* From Linux 7.3, bpf_diag_report_header() starts a long explanation after the error. */
	for (char *line;
	     (line = strsep(&log, "\n")) && !text_starts_with(line, "Verification failed");)
		if (!text_matches_any(line, statistics))
			last = line;
	return intern(last);
}

static int __attribute__((format(printf, 2, 0)))
keep_first_warning(enum libbpf_print_level level, const char *format, va_list arguments)
{
	char *text = level == LIBBPF_WARN ? xvasprintf(format, arguments) : NULL;

	if (text && log_is_verbose)
		fputs(text, stderr);
	if (text && !first_warning) {
		const char *start =
			text + (text_starts_with(text, "libbpf: ") ? strlen("libbpf: ") : 0);

		first_warning = xstrndup(start, strcspn(start, "\n"));
	}
	free(text);
	return 0;
}

static int refuse(const char *path, const char *what, int err)
{
	return error_usage("--bpf: %s %s: %s", path, what, first_warning ?: error_describe(err));
}

static int open_object(struct user_filter *filter, const char *path)
{
	struct bpf_program *program;

	if (path_check_input(path, LARGEST_OBJECT))
		return error_usage("--bpf: %s", error_message());
	filter->object = bpf_object__open(path);
	if (!filter->object)
		return refuse(path, "is not a valid BPF object", errno);
	if (!bpf_object__find_program_by_name(filter->object, ENTRY_NAME))
		return error_usage(
			"--bpf: %s has no filter: write one with PROBESAMPLE_FILTER, from "
			"<probekit/filter.h>",
			path);
	bpf_object__for_each_program(program, filter->object)
		bpf_program__set_autoload(program, !strcmp(bpf_program__name(program), ENTRY_NAME));
	return 0;
}

/*
 * Pins maps only with --pin, whatever the object asks for. A map such as "x.bss" is pinned as
 * "bss", since bpffs's bpf_lookup() rejects dots. Read-only data is not pinned.
 */
static void choose_pins(struct bpf_object *object, const char *directory)
{
	struct bpf_map *map;

	bpf_object__for_each_map(map, object) {
		const char *name = bpf_map__name(map), *dot = strrchr(name, '.');
		char *path = directory && !(dot && bpf_map__map_flags(map) & BPF_F_RDONLY_PROG)
				     ? xasprintf("%s/%s", directory, dot ? dot + 1 : name)
				     : NULL;

		bpf_map__set_pin_path(map, path);
		free(path);
	}
}

static int find_function(struct user_filter *filter, const struct bpf_program *program,
			 const char *path)
{
	const struct bpf_insn *code = bpf_program__insns(program);
	size_t length = bpf_program__insn_cnt(program);

	for (size_t i = 0; i < length; i++) {
		size_t start = i + 1 + (size_t)code[i].imm;

		if (code[i].code == (BPF_JMP | BPF_CALL) && code[i].src_reg == BPF_PSEUDO_CALL &&
		    start < length) {
			filter->code = code + start;
			filter->length = length - start;
			return 0;
		}
	}
	return error_usage("--bpf: %s was not made by PROBESAMPLE_FILTER", path);
}

static int load_object(struct user_filter *filter, const char *path, const char *pin_directory)
{
	struct bpf_program *program = bpf_object__find_program_by_name(filter->object, ENTRY_NAME);
	char *log = xcalloc(1, LOG_SIZE);
	int err;

	choose_pins(filter->object, pin_directory);
	bpf_program__set_log_buf(program, log, LOG_SIZE);
	err = bpf_object__load(filter->object);
	if (err && *log && log_is_verbose)
		fputs(log, stderr);
	if (err && *log)
		err = error_usage("--bpf: the verifier rejects %s: %s (-v shows its log)", path,
				  verifier_error(log));
	else if (err)
		err = refuse(path, "cannot be loaded", err);
	free(log);
	return err ? err : find_function(filter, program, path);
}

static int open_and_load(struct user_filter *filter, const char *path, const char *pin_directory,
			 bool loads)
{
	libbpf_print_fn_t usual = libbpf_set_print(keep_first_warning);
	int err = open_object(filter, path);

	if (!err && loads)
		err = load_object(filter, path, pin_directory);
	libbpf_set_print(usual);
	free(first_warning);
	first_warning = NULL;
	return err;
}

/* A corrupt object can crash or hang libbpf, so a child process tries the file first. */
static int try_in_child(const char *path, bool loads)
{
	pid_t child = fork();
	int status = 0;

	if (!child) {
		log_is_verbose = false;
		close(STDERR_FILENO);
		setrlimit(RLIMIT_CORE, &(struct rlimit){ 0 });
		alarm(TRIAL_SECONDS);
		open_and_load(&(struct user_filter){ 0 }, path, NULL, loads);
		_exit(0);
	}
	if (child < 0 || waitpid(child, &status, 0) < 0)
		return error_system(errno, "cannot check %s in a child process", path);
	return status ? error_usage("--bpf: %s is corrupt: libbpf crashes or hangs on it", path)
		      : 0;
}

int user_filter_check(const char *path)
{
	struct user_filter filter = { 0 };
	int err = try_in_child(path, false) ?: open_and_load(&filter, path, NULL, false);

	user_filter_close(&filter);
	return err;
}

int user_filter_load(struct user_filter *filter, const char *path, const char *pin_directory)
{
	return try_in_child(path, true) ?: open_and_load(filter, path, pin_directory, true);
}

void user_filter_close(struct user_filter *filter)
{
	bpf_object__close(filter->object);
	*filter = (struct user_filter){ 0 };
}
