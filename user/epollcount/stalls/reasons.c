/* The tables of wait reasons and activities, and how stacks are matched against them. */
#include "epollcount/stalls/reasons.h"

#include "epollcount/stalls/sample.h"

#define FUNCTIONS(...) ((const char *const[]){ __VA_ARGS__, NULL })

#define RECLAIM_FUNCTIONS                                                                          \
	"*try_to_free_*pages*", "shrink_node*", "try_to_compact_pages", "throttle_direct_reclaim*"
#define RECLAIM_ADVICE "free some memory, or raise the cgroup's memory limits"
#define ASYNCHRONOUS "make that call asynchronous, or hand it to another thread"

/*
 * No function in .sched.text can serve, since the stack of another task leaves those out: see
 * stack_trace_consume_entry_nosched(). Trailing stars allow for suffixes such as .constprop.0.
 */
const struct reason wait_reasons[WAIT_UNKNOWN + 1] = {
	[WAIT_MMAP_LOCK] = { "mmap_lock", "waiting for its mmap lock",
			     "find what holds that lock, such as a reader of /proc/PID/smaps or a "
			     "thread that maps or unmaps memory",
			     FUNCTIONS("__vma_start_write") },
	[WAIT_MEMORY_HIGH] = { "memory_high", "held back by its cgroup's memory.high",
			       "raise memory.high, or use less memory",
			       FUNCTIONS("*mem_cgroup_handle_over_high*", "reclaim_high*") },
	[WAIT_RECLAIM] = { "reclaim", "waiting for memory to be reclaimed", RECLAIM_ADVICE,
			   FUNCTIONS(RECLAIM_FUNCTIONS) },
	[WAIT_PAGE_FAULT] = { "page_fault", "waiting in page faults",
			      "keep those pages in memory: look at swap, and at mapped files",
			      FUNCTIONS("handle_mm_fault", "do_user_addr_fault", "do_page_fault") },
	[WAIT_IO_URING] = { "io_uring", "waiting in io_uring",
			    "add the ring's fd to the loop, and do not wait in it",
			    FUNCTIONS("io_cqring_wait*", "*_sys_io_uring_enter") },
	[WAIT_DISK] = { "disk", "waiting for a disk", "hand that file I/O to another thread",
			FUNCTIONS("*fsync*", "*_sys_fdatasync", "ksys_sync", "sync_filesystem",
				  "balance_dirty_pages*", "wait_transaction_locked", "folio_wait_*",
				  "wait_on_page_*", "submit_bio_wait", "__wait_on_buffer") },
	[WAIT_FUTEX] = { "futex", "waiting on a futex",
			 "do not wait for a lock or for another thread in the loop",
			 FUNCTIONS("*futex_wait*", "futex_lock_pi*", "do_futex") },
	[WAIT_CHILD] = { "child", "waiting for a child process",
			 "let the loop learn of the child's exit, as from a pidfd",
			 FUNCTIONS("do_wait", "kernel_wait4", "kernel_waitid",
				   "wait_for_vfork_done") },
	[WAIT_FILE_LOCK] = { "file_lock", "waiting for a file lock", ASYNCHRONOUS,
			     FUNCTIONS("*_sys_flock", "fcntl_setlk*", "do_lock_file_wait*") },
	[WAIT_EPOLL] = { "epoll", "waiting in a nested event loop", ASYNCHRONOUS,
			 FUNCTIONS("ep_poll", "do_epoll_*wait*") },
	[WAIT_POLL] = { "poll", "waiting in poll or select", ASYNCHRONOUS,
			FUNCTIONS("do_sys_poll", "do_select", "core_sys_select") },
	[WAIT_SOCKET] = { "socket", "waiting on a socket", ASYNCHRONOUS,
			  FUNCTIONS("sk_wait_data", "sk_stream_wait_*", "sock_read_iter",
				    "sock_write_iter", "__sys_recv*", "__sys_send*",
				    "__sys_accept*", "__sys_connect*", "inet_csk_accept",
				    "unix_stream_*") },
	[WAIT_PIPE] = { "pipe", "waiting on a pipe", ASYNCHRONOUS,
			FUNCTIONS("*pipe_read", "*pipe_write", "fifo_open") },
	[WAIT_TIMER] = { "timer", "asleep on a timer", "use one of the loop's own timers instead",
			 FUNCTIONS("*nanosleep*", "timerfd_read*") },
	[WAIT_SIGNAL] = { "signal", "waiting for a signal", "add a signalfd to the loop instead",
			  FUNCTIONS("*sigsuspend*", "*sigtimedwait*", "*_sys_pause") },
};

const struct reason activities[ACTIVITY_UNKNOWN + 1] = {
	[ACTIVITY_GARBAGE_COLLECTION] = { "garbage_collection", "a garbage collection",
					  "tune the collector, or allocate and keep fewer objects",
					  FUNCTIONS(/* V8 */ "v8::internal::Heap::*Garbage*",
						    /* HotSpot */ "JVM_GC", "*Heap::collect",
						    "*Heap::try_collect*", "*Heap::do_collection*",
						    "*Heap::attempt_allocation_slow",
						    "*Heap::mem_allocate*",
						    "ZPageAllocator::alloc_page_stall",
						    /* CPython */ "gc_collect*", "PyGC_Collect",
						    "_PyGC_Collect*",
						    /* Ruby, Lua and .NET */ "garbage_collect*",
						    "luaC_fullgc", "*::GCHeap::GarbageCollect*") },
	[ACTIVITY_SAFEPOINT] = { "safepoint",
				 "a safepoint, where the JVM stops its threads for a garbage "
				 "collection or other work",
				 "see which with -Xlog:gc,safepoint",
				 FUNCTIONS("SafepointSynchronize::block", "SafepointMechanism::*",
					   "VMThread::execute") },
	[ACTIVITY_GIL] = { "gil", "a wait for Python's GIL",
			   "move the threads that compute to another process",
			   FUNCTIONS("take_gil*", "PyEval_RestoreThread", "PyEval_AcquireThread") },
	[ACTIVITY_RECLAIM] = { "reclaim", "memory reclaim", RECLAIM_ADVICE,
			       FUNCTIONS(RECLAIM_FUNCTIONS) },
	[ACTIVITY_FORK] = { "fork", "a fork, which copies the page tables",
			    "fork less often, or with less memory in use",
			    FUNCTIONS("copy_process*") },
	/* Only in a sleep on a timer, which is how its busy handler waits. */
	[ACTIVITY_SQLITE_LOCK] = { "sqlite_lock",
				   "SQLite waiting for another connection's lock on the database",
				   "shorten that connection's transactions, or hand the queries to "
				   "another thread",
				   FUNCTIONS("sqliteDefaultBusyCallback",
					     "sqlite3InvokeBusyHandler", "sqlite3Btree*",
					     "sqlite3_step", "sqlite3_exec", "sqlite3_prepare*") },
};

static bool is_in_vfork(const struct call_path *kernel)
{
	return call_path_has(kernel, FUNCTIONS("kernel_clone")) &&
	       !call_path_has(kernel, activities[ACTIVITY_FORK].functions);
}

/* Clients with a timeout wait for their one socket or pipe in poll(). The waker tells which. */
static enum wait_reason what_was_polled(const struct call_path *waker)
{
	if (call_path_has(waker,
			  FUNCTIONS("sock_def_*", "sk_stream_write_space", "unix_write_space")))
		return WAIT_SOCKET;
	return call_path_has(waker, FUNCTIONS("*pipe_write", "*pipe_read", "pipe_release"))
		       ? WAIT_PIPE
		       : WAIT_POLL;
}

enum wait_reason wait_reason_of(const struct sleep_evidence *evidence)
{
	enum wait_reason reason = 0;

	if (evidence->waits_for_mmap_lock)
		return WAIT_MMAP_LOCK;
	for (; reason < WAIT_UNKNOWN; reason++)
		if (call_path_has(evidence->kernel, wait_reasons[reason].functions) ||
		    (reason == WAIT_DISK && evidence->waits_for_io) ||
		    (reason == WAIT_CHILD && is_in_vfork(evidence->kernel)))
			break;
	return reason == WAIT_POLL ? what_was_polled(evidence->waker) : reason;
}

/* A softirq runs in whichever task is there. Only a send on loopback raises its own. */
static bool is_in_interrupt(const struct call_path *kernel)
{
	vector_for_each(frame, &kernel->frames)
		if (is_interrupt_frame(frame))
			return true;
	return call_path_has(kernel,
			     FUNCTIONS("hrtimer_wakeup", "__do_softirq", "handle_softirqs*")) &&
	       !(call_path_has(kernel, FUNCTIONS("__dev_queue_xmit", "ip*_finish_output2")) &&
		 call_path_has(kernel, FUNCTIONS("process_backlog")));
}

struct waker waker_of(const struct task_name *current, const struct call_path *kernel)
{
	if (!is_in_interrupt(kernel))
		return (struct waker){ .task = *current };
	if (call_path_has(kernel, FUNCTIONS("__hrtimer_run_queues", "call_timer_fn")))
		return (struct waker){ "timer" };
	if (call_path_has(kernel, FUNCTIONS("net_rx_action")))
		return (struct waker){ "network" };
	return (struct waker){ call_path_has(kernel, FUNCTIONS("blk_*", "bio_endio")) ? "disk"
										      : "other" };
}

enum activity activity_of(const struct call_path *path, const struct waker *waker,
			  enum wait_reason reason)
{
	enum activity activity = 0;

	while (activity < ACTIVITY_UNKNOWN && !call_path_has(path, activities[activity].functions))
		activity++;
	if (activity == ACTIVITY_SQLITE_LOCK && reason != WAIT_TIMER)
		activity = ACTIVITY_UNKNOWN;
	/* For a libjvm.so without symbols: this thread ends each safepoint. */
	if (activity == ACTIVITY_UNKNOWN && !strcmp(waker->task.comm, "VM Thread"))
		return ACTIVITY_SAFEPOINT;
	return activity;
}
