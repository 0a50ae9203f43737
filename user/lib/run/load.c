/* Tries a tool's methods in order: open, configure, load and attach the skeleton. */
#include "lib/run/load.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "lib/base/file.h"
#include "lib/base/notes.h"
#include "lib/base/table.h"
#include "lib/host/btf.h"
#include "lib/host/privileges.h"
#include "lib/run/core_types.h"
#include "lib/run/deferred.h"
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

/* NULL if the file cannot be opened by that path: /proc may be missing, or a policy forbid it. */
static char *path_of_descriptor(int fd)
{
	char *path = xasprintf("/proc/self/fd/%d", fd);
	int again = open(path, O_RDONLY | O_CLOEXEC);

	if (again >= 0 && !close(again))
		return path;
	free(path);
	return NULL;
}

/*
 * libbpf takes the path of the types for CO-RE when it opens an object, and reads it when it loads
 * that. So it is given the path of `fd`, which until now is a file with all the kernel's types.
 */
static void narrow_core_types(const struct run *run, int fd)
{
	struct btf *types = core_types_for(run->skeleton->data, run->skeleton->data_sz, host_btf(),
					   run->options->btf_path ? NULL : KERNEL_BTF_DIRECTORY);
	int copy = types ? memfd_create("core_types", MFD_CLOEXEC) : -1;
	__u32 size = 0;
	const void *bytes = copy < 0 ? NULL : btf__raw_data(types, &size);
	char *path = bytes ? path_of_descriptor(copy) : NULL;

	if (!path || file_write_all(copy, bytes, size) || dup3(copy, fd, O_CLOEXEC) < 0)
		log_verbose("relocating against all of the kernel's types");
	if (copy >= 0)
		close(copy);
	free(path);
	btf__free(types);
}

static const struct bpf_map *loading_rodata;

bool load_find_constants(struct constants *constants)
{
	if (!loading_rodata)
		return false;
	constants->map = bpf_map__fd(loading_rodata);
	constants->bytes =
		bpf_map__initial_value((struct bpf_map *)loading_rodata, &constants->size);
	return constants->bytes != NULL;
}

static int open_and_load(struct run *run, int core_types)
{
	int err = run->tool->open(run);

	if (err)
		return err;
	target_configure(&run->target, run->arguments.command && run->tool->follows_command);
	if (core_types >= 0)
		narrow_core_types(run, core_types);
	loading_rodata = bpf_object__find_map_by_name(*run->skeleton->obj, ".rodata");
	err = bpf_object__load_skeleton(run->skeleton);
	loading_rodata = NULL;
	if (!err)
		return 0;
	return host_require_fields(run->tool->kernel_fields)
		       ?: explain_refusal(err, "load", "the BPF programs");
}

static int attach_all(struct run *run)
{
	int err = attach_programs(run->skeleton) ?: target_fill_maps(&run->target);

	return err || !run->tool->attach ? err : run->tool->attach(run);
}

void load_undo(struct run *run)
{
	run->tool->close(run);
	deferred_forget_all();
	run->skeleton = NULL;
	run->target.object = NULL;
	run->target.settings = NULL;
	run->target.state = NULL;
	vector_free(&run->polled_fds);
}

int load_method(struct run *run, size_t method)
{
	const char *all_types = run->options->btf_path ?: KERNEL_BTF;
	int core_types = open(all_types, O_RDONLY | O_CLOEXEC), err;
	char *path = path_of_descriptor(core_types);

	run->method = method;
	run->open_options = (struct bpf_object_open_opts){
		.sz = sizeof(run->open_options),
		.btf_custom_path = path ?: all_types,
	};
	err = open_and_load(run, core_types);
	run->open_options.btf_custom_path = NULL;
	free(path);
	if (core_types >= 0)
		close(core_types);
	err = err ?: attach_all(run);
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
