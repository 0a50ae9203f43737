/* Tries a tool's methods in order: open, configure, load and attach the skeleton. */
#include "lib/run/load.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <linux/capability.h>

#include "lib/base/notes.h"
#include "lib/base/table.h"
#include "lib/host/btf.h"
#include "lib/host/privileges.h"
#include "lib/run/target.h"

static int __attribute__((format(printf, 2, 0)))
print_libbpf_log(enum libbpf_print_level level, const char *format, va_list arguments)
{
	return log_is_verbose && level != LIBBPF_DEBUG ? vfprintf(stderr, format, arguments) : 0;
}

void load_init(void)
{
	libbpf_set_print(print_libbpf_log);
}

static int explain_refusal(int err, const char *step, const char *what)
{
	if (err == -ENOSYS)
		return error_host(
			"this kernel has no BPF: boot one built with CONFIG_BPF_SYSCALL=y");
	if (err == -ENOMEM)
		return error_host("not enough memory to %s %s", step, what);
	if (err == -EMFILE)
		return error_host("too many open files to %s %s: raise ulimit -Hn", step, what);
	if (err == -EPERM)
		return error_host("not permitted to %s %s: check the seccomp and security module "
				  "policy, and before Linux 5.11 also ulimit -l",
				  step, what);
	return error_host("the kernel refused to %s %s (%s; -v shows more)", step, what,
			  error_describe(err));
}

/* Attaches programs one by one, in skeleton order, so that an error can name the failing hook. */
static int attach_programs(const struct bpf_object_skeleton *skeleton)
{
	for (int i = 0; i < skeleton->prog_cnt; i++) {
		const struct bpf_program *program = *skeleton->progs[i].prog;

		/* A bare "raw_tp" section marks a program that we run or attach by hand. */
		if (!bpf_program__autoload(program) || !bpf_program__autoattach(program) ||
		    !strcmp(bpf_program__section_name(program), "raw_tp"))
			continue;
		*skeleton->progs[i].link = bpf_program__attach(program);
		if (!*skeleton->progs[i].link)
			return explain_refusal(-errno, "attach",
					       bpf_program__section_name(program));
	}
	return 0;
}

static int open_and_attach(struct run *run)
{
	int err = run->tool->open(run);

	if (err)
		return err;
	target_configure(&run->target, run->arguments.command && run->tool->follows_command);
	err = bpf_object__load_skeleton(run->skeleton);
	if (err)
		return explain_refusal(err, "load", "the BPF programs");
	err = attach_programs(run->skeleton) ?: target_fill_maps(&run->target);
	return err || !run->tool->attach ? err : run->tool->attach(run);
}

void load_undo(struct run *run)
{
	run->tool->close(run);
	run->skeleton = NULL;
	run->target.object = NULL;
	run->target.settings = NULL;
	run->target.state = NULL;
	vector_free(&run->polled_fds);
}

/*
 * Without a custom BTF path, libbpf searches module BTF for a type that vmlinux lacks, and that
 * needs CAP_SYS_ADMIN.
 */
static const char *core_btf_path(const struct run *run)
{
	return run->options->btf_path ?: host_has_capability(CAP_SYS_ADMIN) ? NULL : KERNEL_BTF;
}

int load_method(struct run *run, size_t method)
{
	int err;

	run->method = method;
	run->open_options = (struct bpf_object_open_opts){
		.sz = sizeof(run->open_options),
		.btf_custom_path = core_btf_path(run),
	};
	err = open_and_attach(run);
	if (err)
		load_undo(run);
	return err;
}

static bool is_usual_method(const struct tool *tool, size_t method)
{
	return tool->method_name(method) &&
	       (!tool->first_last_resort || method < tool->first_last_resort);
}

bool load_allows_method(const struct run *run, size_t method)
{
	return !run->forced_method || !strcmp(run->forced_method, run->tool->method_name(method));
}

static const char *most_portable_method(const struct tool *tool)
{
	size_t last = 0;

	while (is_usual_method(tool, last + 1))
		last++;
	return tool->method_name(last);
}

int load_best_method(struct run *run)
{
	const struct tool *tool = run->tool;
	int err = host_require_privileges() ?: host_require_btf();
	const char *refusal = NULL;

	if (err)
		return err;
	for (size_t method = 0; tool->method_name(method); method++) {
		if (!load_allows_method(run, method))
			continue;
		err = load_method(run, method);
		if (!err || error_status() != STATUS_UNSUPPORTED)
			break;
		refusal = intern(error_message());
		log_verbose("%s %s: %s", tool->method_key, tool->method_name(method), refusal);
	}
	if (!err && refusal && !is_usual_method(tool, run->method))
		note_warn("fallback",
			  "using the %s %s, which sees less than the %s one, because %s",
			  tool->method_name(run->method), tool->method_key,
			  tool->method_name(run->method - 1), refusal);
	if (err && error_status() == STATUS_UNSUPPORTED && run->forced_method &&
	    is_usual_method(tool, run->method + 1))
		return error_host("%s %s: %s; try --%s %s", tool->method_key, run->forced_method,
				  error_message(), tool->method_key, most_portable_method(tool));
	return err;
}
