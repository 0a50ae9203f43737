#include "run/host.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/file.h"
#include "base/paths.h"
#include "perf/rings.h"
#include "run/settings.h"

/* The kernel gives its initial namespaces fixed inodes. */
#define INITIAL_PID_NAMESPACE 0xEFFFFFFCU
#define INITIAL_USER_NAMESPACE 0xEFFFFFFDU

#define LARGEST_BTF (UINT64_C(256) << 20)
/* For the files in /proc that a run opens for a moment, and those that it writes. */
#define SPARE_FILES 16

static struct btf *kernel_btf;

static __u32 namespace_unless(const char *path, __u32 initial)
{
	struct stat status;

	return stat(path, &status) || status.st_ino == initial ? 0 : (__u32)status.st_ino;
}

__u32 host_pid_namespace(void)
{
	return namespace_unless("/proc/self/ns/pid", INITIAL_PID_NAMESPACE);
}

bool host_has_capability(int capability)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct data[_LINUX_CAPABILITY_U32S_3] = { 0 };

	if (syscall(SYS_capget, &header, data))
		return false;
	return data[CAP_TO_INDEX(capability)].effective & (1U << (capability % 32));
}

const char *host_lockdown(void)
{
	char *modes = file_read("/sys/kernel/security/lockdown");
	const char *active = NULL;

	if (modes && strstr(modes, "[confidentiality]"))
		active = "confidentiality";
	else if (modes && strstr(modes, "[integrity]"))
		active = "integrity";
	free(modes);
	return active;
}

/* That of an outer namespace lists us too, under more than one id; its pids are not ours. */
static bool proc_is_ours(void)
{
	char *status = file_read("/proc/self/status");
	const char *ids = status ? strstr(status, "\nNSpid:\t") : NULL;
	bool is_ours = ids ? ids[8 + strspn(ids + 8, "0123456789")] == '\n' : status != NULL;

	free(status);
	return is_ours;
}

int host_require_privileges(void)
{
	bool is_admin = host_has_capability(CAP_SYS_ADMIN);
	bool has_bpf = is_admin || host_has_capability(CAP_BPF);
	bool has_perfmon = is_admin || host_has_capability(CAP_PERFMON);
	const char *lockdown = host_lockdown();

	if (!has_bpf || !has_perfmon)
		return error_host(
			"missing %s: run as root (sudo), or grant CAP_BPF and CAP_PERFMON",
			has_bpf	      ? "CAP_PERFMON"
			: has_perfmon ? "CAP_BPF"
				      : "CAP_BPF and CAP_PERFMON");
	if (namespace_unless("/proc/self/ns/user", INITIAL_USER_NAMESPACE))
		return error_host("CAP_BPF counts for nothing inside a user namespace: run as root "
				  "on the host, or in a privileged container");
	if (lockdown && !strcmp(lockdown, "confidentiality"))
		return error_host("kernel lockdown (confidentiality) forbids tracing: boot with "
				  "lockdown=integrity");
	if (!proc_is_ours())
		return error_host("/proc is missing, or belongs to another PID namespace: "
				  "mount -t proc proc /proc");
	return 0;
}

int host_require_btf(void)
{
	const char *path = run_settings.btf_path;

	if (kernel_btf)
		return 0;
	/* libbpf reads raw BTF whole, and of a vmlinux only that section. */
	if (path && path_check_input(path, path_is_elf(path) ? ANY_SIZE : LARGEST_BTF))
		return error_usage("--btf: %s", error_message());
	if (!path && access(KERNEL_BTF, R_OK))
		return error_host("this kernel has no BTF (" KERNEL_BTF "): boot one built with "
				  "CONFIG_DEBUG_INFO_BTF=y, or give its types with --btf FILE");
	kernel_btf = btf__parse(path ? path : KERNEL_BTF, NULL);
	if (kernel_btf)
		return 0;
	if (path)
		return error_usage("--btf: %s holds no valid BTF", path);
	return error_host("cannot parse the BTF in " KERNEL_BTF ": %s; give the kernel's types "
			  "with --btf FILE",
			  strerror(errno));
}

const struct btf *host_btf(void)
{
	return host_require_btf() ? NULL : kernel_btf;
}

bool host_has_type(const char *name, unsigned int kind)
{
	return host_btf() && btf__find_by_name_kind(kernel_btf, name, kind) > 0;
}

bool host_has_enumerator(const char *name)
{
	for (__u32 id = 1; host_btf() && id < btf__type_cnt(kernel_btf); id++) {
		const struct btf_type *type = btf__type_by_id(kernel_btf, id);

		for (__u16 i = 0; btf_is_enum(type) && i < btf_vlen(type); i++)
			if (!strcmp(btf__name_by_offset(kernel_btf, btf_enum(type)[i].name_off),
				    name))
				return true;
	}
	return false;
}

bool host_has_tracepoint(const char *name)
{
	char *type = xasprintf("btf_trace_%s", name);
	bool found = host_has_type(type, BTF_KIND_TYPEDEF);

	free(type);
	return found;
}

bool host_has_kprobes(void)
{
	return !access("/sys/bus/event_source/devices/kprobe/type", R_OK);
}

int host_require_ftrace(void)
{
	if (file_read_number("/proc/sys/kernel/ftrace_enabled", 1))
		return 0;
	return error_host("ftrace is switched off, so probes at function entries do not fire: "
			  "sysctl kernel.ftrace_enabled=1");
}

int host_explain_perf_error(int errnum, const char *purpose)
{
	if ((errnum == EACCES || errnum == EPERM) && !host_has_capability(CAP_SYS_ADMIN))
		return error_host("missing CAP_SYS_ADMIN, which this kernel needs to %s "
				  "(kernel.perf_event_paranoid is %ld): run as root (sudo)",
				  purpose,
				  file_read_number("/proc/sys/kernel/perf_event_paranoid", -1));
	if (errnum == EACCES || errnum == EPERM)
		return error_host("not permitted to %s: allow perf_event_open in the seccomp or "
				  "security module policy",
				  purpose);
	if (errnum == ENOSYS)
		return error_host("cannot %s: boot a kernel built with CONFIG_PERF_EVENTS=y",
				  purpose);
	if (errnum == EMFILE)
		return error_host("too many open files to %s: raise ulimit -Hn", purpose);
	return error_system(errnum, "cannot %s", purpose);
}

int host_require_inspection(void)
{
	bool can_trace = host_has_capability(CAP_SYS_PTRACE);

	if (can_trace &&
	    (host_has_capability(CAP_DAC_READ_SEARCH) || host_has_capability(CAP_DAC_OVERRIDE)))
		return 0;
	return error_host("missing %s, to read the files and stacks of other users' processes",
			  can_trace ? "CAP_DAC_READ_SEARCH"
				    : "CAP_SYS_PTRACE and CAP_DAC_READ_SEARCH");
}

int host_require_perf_events(void)
{
	struct perf_event_attr attr = { .type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_DUMMY };
	int fd = perf_open(&attr, -1, sched_getcpu());

	return fd < 0 ? host_explain_perf_error(errno, "open perf events") : close(fd);
}

static const struct utsname *system_names(void)
{
	static struct utsname names;

	uname(&names);
	return &names;
}

const char *host_name(void)
{
	return system_names()->nodename;
}

const char *host_release(void)
{
	return system_names()->release;
}

void host_allow_many_files(void)
{
	struct rlimit files;

	if (!getrlimit(RLIMIT_NOFILE, &files)) {
		files.rlim_cur = files.rlim_max;
		setrlimit(RLIMIT_NOFILE, &files);
	}
}

int host_require_spare_files(void)
{
	int fds[SPARE_FILES], count = 0, err = 0;

	while (count < SPARE_FILES && (fds[count] = open("/", O_PATH | O_CLOEXEC)) >= 0)
		count++;
	if (count < SPARE_FILES)
		err = error_host("too many open files to watch anything: raise ulimit -Hn");
	while (count)
		close(fds[--count]);
	return err;
}
