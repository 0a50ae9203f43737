/* Names an operation from the task's system call and file, and from the functions on its stack. */
#include "preemptlat/operation.h"

#include <asm/unistd.h>
#include <linux/magic.h>
#include <string.h>

#include "lib/base/alloc.h"
#include "lib/base/text.h"
#include "preemptlat/frames.h"
#include "preemptlat/names.h"

/* Work that any system call or fault may run into, and that explains more than the call does. */
static const struct {
	const char *operation, *functions[8];
} detours[] = {
	{ "console output",
	  { "console_unlock*", "console_flush_*", "__console_flush_*", "nbcon_emit_*",
	    "nbcon_atomic_flush*" } },
	{ "compaction", { "compact_zone*", "try_to_compact_pages", "kcompactd*" } },
	{ "reclaim",
	  { "shrink_node*", "*try_to_free_*pages", "balance_pgdat", "node_reclaim",
	    "lru_gen_shrink_*" } },
};

static const char *const fault_handlers[] = {
	"*exc_page_fault", "do_user_addr_fault", "do_page_fault",
	"do_mem_abort",	   "*handle_mm_fault",	 NULL,
};

/* By number, as the headers of the build had them. */
static const char *const syscall_names[] = {
#include "syscall_names.h"
};

static const char *detour_of(const struct stack *stack)
{
	for (size_t i = 0; i < stack->count; i++)
		for (size_t row = 0; row < ARRAY_SIZE(detours); row++)
			if (frame_matches(&stack->frames[i], detours[row].functions))
				return detours[row].operation;
	return NULL;
}

/* The index of the innermost frame that matches, or the number of frames. */
static size_t find_frame(const struct stack *stack, const char *const *patterns)
{
	size_t i = 0;

	while (i < stack->count && !frame_matches(&stack->frames[i], patterns))
		i++;
	return i;
}

/* Without a suffix of the compiler's, such as .isra.0. */
static char *plain_name(const char *function)
{
	return xstrndup(function, strcspn(function, "."));
}

/* A call that is newer than our headers, or of the 32-bit ABI, is named by its entry function. */
static char *name_syscall(const struct task_info *task, const struct stack *stack)
{
	static const char *const entries[] = { "__x64_sys_*", "__ia32_*sys_*", "__arm64_*sys_*",
					       "__do_*sys_*", NULL };
	size_t number = (size_t)task->syscall, entry = find_frame(stack, entries);

	if (!task->is_32bit && number < ARRAY_SIZE(syscall_names) && syscall_names[number])
		return xstrdup(syscall_names[number]);
	if (entry < stack->count)
		return plain_name(strstr(stack->frames[entry].function, "sys_") + strlen("sys_"));
	return xasprintf("%ssystem call %zu", task->is_32bit ? "32-bit " : "", number);
}

static const char *usual_mount_point(uint32_t magic)
{
	switch (magic) {
	case PROC_SUPER_MAGIC:
		return "/proc";
	case DEBUGFS_MAGIC:
		return "/sys/kernel/debug";
	case TRACEFS_MAGIC:
		return "/sys/kernel/tracing";
	case SYSFS_MAGIC:
		return "/sys";
	default:
		return "/sys/fs/cgroup";
	}
}

/* The same file of any process or any cgroup is one operation. */
static void append_path(char **text, const struct kernel_file *file)
{
	bool is_cgroup = file->magic == CGROUP_SUPER_MAGIC || file->magic == CGROUP2_SUPER_MAGIC;
	size_t room = is_cgroup ? 1 : FILE_DEPTH, depth = file->depth < room ? file->depth : room;

	xappendf(text, " ", "%s%s", usual_mount_point(file->magic),
		 is_cgroup || file->depth > room ? "/..." : "");
	for (size_t i = depth; i-- > 0;) {
		const char *name = file->names[i];
		bool is_id = file->magic == PROC_SUPER_MAGIC && *name &&
			     !name[strspn(name, "0123456789")];

		xappendf(text, "/", "%.*s", FILE_NAME_SIZE,
			 !is_id		  ? name
			 : i + 1 == depth ? "PID"
					  : "N");
	}
}

static char *name_kernel_thread(const struct task_info *task, const struct stack *stack)
{
	static const char *const workers[] = { "process_one_work", "process_scheduled_works",
					       NULL };
	size_t worker = find_frame(stack, workers);
	const char *item =
		worker && worker < stack->count ? stack->frames[worker - 1].function : NULL;

	if (item && !function_is_helper(item))
		return xasprintf("work item %.*s", (int)strcspn(item, "."), item);
	if (task->is_idle)
		return xstrdup("idle loop");
	/* Drops the CPU of migration/3, but not the device of irq/24-eth0. */
	return xasprintf("kernel thread %.*s",
			 text_starts_with(task->comm, "irq/") ? COMM_SIZE
							      : (int)strcspn(task->comm, "/"),
			 task->comm);
}

const char *operation_of_task(const struct task_info *task, const struct stack *stack)
{
	const char *detour = detour_of(stack);
	char *name;

	if (detour)
		return keep_name(detour);
	if (task->is_exiting)
		return keep_name("process exit");
	if (task->is_kernel_thread)
		return keep_name_and_free(name_kernel_thread(task, stack));
	if (task->syscall < 0)
		return keep_name(find_frame(stack, fault_handlers) < stack->count
					 ? "page fault"
					 : "other kernel code");
	name = name_syscall(task, stack);
	if (task->file.magic)
		append_path(&name, &task->file);
	return keep_name_and_free(name);
}

const char *operation_of_softirq(unsigned int number)
{
	/* As in /proc/softirqs. */
	static const char *const names[] = { "HI",	 "TIMER",   "NET_TX", "NET_RX",	 "BLOCK",
					     "IRQ_POLL", "TASKLET", "SCHED",  "HRTIMER", "RCU" };

	return keep_name_and_free(number < ARRAY_SIZE(names)
					  ? xasprintf("%s softirq", names[number])
					  : xasprintf("softirq %u", number));
}

const char *operation_of_hardirq(const char *function, uint64_t handler_id)
{
	/* x86's own vectors: see arch/x86/include/asm/irq_vectors.h. */
	static const char *const vectors[256] = {
		[0xec] = "timer",	  [0xf6] = "IRQ work",	   [0xfb] = "function call",
		[0xfc] = "function call", [0xfd] = "rescheduling",
	};
	const char *name = function
				   ?: handler_id < ARRAY_SIZE(vectors) ? vectors[handler_id]
								       : NULL;

	return name ? keep_name_and_free(xasprintf("%s interrupt", name)) : keep_name("interrupt");
}
