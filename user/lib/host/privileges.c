/* Checks capabilities, namespaces, kernel lockdown and RLIMIT_NOFILE. */
#include "lib/host/privileges.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "lib/base/file.h"

/* The initial namespaces have fixed inodes: see PROC_PID_INIT_INO in the kernel's proc_ns.h. */
#define INITIAL_PID_NAMESPACE 0xEFFFFFFCU
#define INITIAL_USER_NAMESPACE 0xEFFFFFFDU
/* Descriptors to leave free for short reads of /proc and for output files. */
#define SPARE_FILES 16

/* The inode of the namespace at `path`, or 0 if it is the initial one or cannot be read. */
static __u32 namespace_inode(const char *path, __u32 initial)
{
	struct stat status;

	return stat(path, &status) || status.st_ino == initial ? 0 : (__u32)status.st_ino;
}

__u32 host_pid_namespace(void)
{
	return namespace_inode("/proc/self/ns/pid", INITIAL_PID_NAMESPACE);
}

bool host_has_capability(int capability)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct data[_LINUX_CAPABILITY_U32S_3] = { 0 };

	if (syscall(SYS_capget, &header, data))
		return false;
	return data[CAP_TO_INDEX(capability)].effective & (1U << (capability % 32));
}

/* The active lockdown mode, or NULL if there is none. */
static const char *host_lockdown(void)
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

/*
 * Whether /proc belongs to our PID namespace. An outer namespace's /proc also has /proc/self, but
 * its pids are not ours, and its NSpid line lists more than one id.
 */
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
	if (namespace_inode("/proc/self/ns/user", INITIAL_USER_NAMESPACE))
		return error_host("CAP_BPF has no effect inside a user namespace: run as root "
				  "on the host, or in a privileged container");
	if (lockdown && !strcmp(lockdown, "confidentiality"))
		return error_host("kernel lockdown (confidentiality) forbids tracing: boot with "
				  "lockdown=integrity");
	if (!proc_is_ours())
		return error_host("/proc is missing, or belongs to another PID namespace: "
				  "mount -t proc proc /proc");
	return 0;
}

int host_require_inspection(void)
{
	bool can_trace = host_has_capability(CAP_SYS_PTRACE);
	bool can_read =
		host_has_capability(CAP_DAC_READ_SEARCH) || host_has_capability(CAP_DAC_OVERRIDE);

	if (can_trace && can_read)
		return 0;
	return error_host("missing %s%s%s, to read the files and stacks of other users' processes",
			  can_trace ? "" : "CAP_SYS_PTRACE", can_trace || can_read ? "" : " and ",
			  can_read ? "" : "CAP_DAC_READ_SEARCH");
}

void host_raise_nofile_limit(void)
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
		err = error_host("too many open files to start tracing: raise ulimit -Hn");
	while (count)
		close(fds[--count]);
	return err;
}
