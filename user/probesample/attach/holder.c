/* The holder's loop over ptrace stops, and the recorder's side of its requests. */
#include "probesample/attach/holder.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/host/privileges.h"
#include "probesample/attach/copied_code.h"
#include "probesample/attach/debuggers.h"
#include "probesample/attach/helper_process.h"
#include "probesample/attach/interruptions.h"

#define CHECK_PERIOD_MS 20
/* How long the recorder may sleep on something else, such as its output, while a process waits. */
#define PATIENCE_NS NS_PER_SECOND

struct held {
	pid_t pid;
	uint64_t request;
	enum tracer_conflict conflict;
};

struct holding {
	struct holder_status *status;
	const volatile struct target_state *target;
	const struct sites *sites;
	pid_t recorder;
	int requests;
	uint64_t sent, recorder_worked_at, checked_at;
	VECTOR(struct held) held;
};

static long resume(enum __ptrace_request how, pid_t tid, int signal_number)
{
	return ptrace(how, tid, NULL, (long)signal_number);
}

static _Noreturn void end_holding(const struct holding *holding)
{
	holding->status->state = HOLDER_ENDED;
	_exit(0);
}

static void release(const struct holding *holding, const struct held *held)
{
	if (held->conflict == CONFLICT_TRACES_OTHERS)
		end_holding(holding);
	resume(held->conflict ? PTRACE_DETACH : PTRACE_CONT, held->pid, 0);
}

static void release_answered(struct holding *holding)
{
	size_t kept = 0;

	vector_for_each(held, &holding->held) {
		if (held->request > holding->status->answered &&
		    holding->status->state == HOLDER_HOLDS)
			holding->held.items[kept++] = *held;
		else if (held->pid)
			release(holding, held);
	}
	holding->held.count = kept;
}

static void hold(struct holding *holding, pid_t pid, enum hold_reason reason)
{
	struct hold_request request = { (uint32_t)pid, reason };

	if (!holding->held.count)
		holding->recorder_worked_at = holding->checked_at = clock_now_ns();
	if (holding->target->live && holding->status->state == HOLDER_HOLDS &&
	    write(holding->requests, &request, sizeof(request)) > 0)
		holding->sent++;
	else
		holding->status->state = HOLDER_GAVE_UP;
	*vector_push(&holding->held) =
		(struct held){ pid, holding->sent,
			       reason == HELD_AT_EXEC ? tracer_conflict_of(pid) : CONFLICT_NONE };
}

/* A new task's first stop is PTRACE_EVENT_STOP. With another signal, that is job control's stop. */
static void take_status(struct holding *holding, pid_t tid, int status)
{
	int event = status >> 16;

	if (!WIFSTOPPED(status)) {
		vector_for_each(held, &holding->held)
			held->pid = held->pid == tid ? 0 : held->pid;
	} else if (event == PTRACE_EVENT_STOP && WSTOPSIG(status) != SIGTRAP) {
		resume(PTRACE_LISTEN, tid, 0);
	} else if (event == PTRACE_EVENT_EXEC ||
		   (event == PTRACE_EVENT_STOP && !tgkill(tid, tid, 0))) {
		hold(holding, tid, event == PTRACE_EVENT_EXEC ? HELD_AT_EXEC : HELD_AT_FORK);
	} else if (!event && WSTOPSIG(status) == SIGTRAP &&
		   copied_code_undo_trap(holding->sites, tid)) {
		hold(holding, tid, HELD_AT_COPY);
	} else {
		resume(PTRACE_CONT, tid, event ? 0 : WSTOPSIG(status));
	}
}

/*
 * A wait that consumes a signal's stop also clears the signal, which would be lost if the holder
 * were then killed. So such a stop is only looked at.
 */
static bool take_next_status(struct holding *holding)
{
	siginfo_t info = { 0 };
	int status;

	if (waitid(P_ALL, 0, &info, WEXITED | WSTOPPED | WNOHANG | WNOWAIT | __WALL))
		end_holding(holding);
	if (!info.si_pid)
		return false;
	if (info.si_code == CLD_TRAPPED && !(info.si_status >> 8) && info.si_status != SIGTRAP) {
		interruption_undo(info.si_pid, info.si_status);
		if (!resume(PTRACE_CONT, info.si_pid, info.si_status))
			return true;
	}
	if (waitpid(info.si_pid, &status, WNOHANG | __WALL) > 0)
		take_status(holding, info.si_pid, status);
	return true;
}

static void check_recorder(struct holding *holding)
{
	uint64_t now = clock_now_ns();
	char *status;

	if (!holding->held.count || now - holding->checked_at < CHECK_PERIOD_MS * NS_PER_MS)
		return;
	holding->checked_at = now;
	status = file_read("/proc/%d/status", holding->recorder) ?: xstrdup("");
	if (strstr(status, "\nState:\tR") || strstr(status, "\nState:\tD"))
		holding->recorder_worked_at = now;
	if (!holding->target->live || strstr(status, "\nState:\tT") ||
	    now - holding->recorder_worked_at > PATIENCE_NS)
		holding->status->state = HOLDER_GAVE_UP;
	free(status);
}

static bool apply_patch(const struct code_patch *patch)
{
	char *path = xasprintf("/proc/%u/mem", patch->id);
	int memory = open(path, O_WRONLY | O_CLOEXEC);
	bool is_made = pwrite(memory, patch->bytes, patch->size, (off_t)patch->address) > 0;

	close(memory);
	free(path);
	return is_made;
}

/* The first that the recorder reads from the pipe is the errno of the attempt to trace. */
static _Noreturn void run_holder(struct holding *holding, pid_t command, int answers)
{
	const long options =
		PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACECLONE | PTRACE_O_TRACEEXEC;
	struct pollfd fds[] = { { answers, POLLIN }, { -1, POLLIN } };
	struct signalfd_siginfo drained;
	id_list needed = { 0 };
	sigset_t children;
	int errnum;

	helper_process_begin("fork-holder", holding->recorder);
	*vector_push(&needed) = holding->requests;
	*vector_push(&needed) = answers;
	vector_for_each(file, &holding->sites->files)
		*vector_push(&needed) = (*file)->fd;
	helper_process_close_others(&needed);
	sigemptyset(&children);
	sigaddset(&children, SIGCHLD);
	fds[1].fd = signalfd(-1, &children, SFD_NONBLOCK);
	errnum = fds[1].fd < 0 || ptrace(PTRACE_SEIZE, command, NULL, options) ? errno : 0;
	if (write(holding->requests, &errnum, sizeof(errnum)) < 0 || errnum)
		end_holding(holding);
	for (;;) {
		bool has_taken = take_next_status(holding);

		if (holding->status->has_patch) {
			apply_patch(&holding->status->patch);
			holding->status->has_patch = false;
		}
		check_recorder(holding);
		release_answered(holding);
		if (has_taken)
			continue;
		poll(fds, ARRAY_SIZE(fds), holding->held.count ? CHECK_PERIOD_MS : -1);
		for (size_t i = 0; i < ARRAY_SIZE(fds); i++)
			if (fds[i].revents && read(fds[i].fd, &drained, sizeof(drained)) < 0)
				end_holding(holding);
	}
}

/* Returns an errno. */
static int fork_holder(struct holder *holder, const struct probes *probes, int requests)
{
	const struct run *run = probes->run;
	struct holding holding = { holder->status, run->target.state, probes->sites, getpid(),
				   requests };
	int errnum = ECHILD;

	holder->pid = fork();
	if (!holder->pid)
		run_holder(&holding, run->command_pid, holder->answers);
	if (holder->pid < 0)
		errnum = errno;
	close(requests);
	while (poll(&(struct pollfd){ holder->requests, POLLIN }, 1, -1) < 0 && errno == EINTR)
		;
	return read(holder->requests, &errnum, sizeof(errnum)) < 0 ? errno : errnum;
}

void holder_start(struct holder *holder, const struct probes *probes)
{
	void *shared;
	int ends[2], errnum;

	/* Under a tracer that lacks it, a set-user-id program would not change its user. */
	if (!host_has_capability(CAP_SYS_PTRACE)) {
		log_verbose("cannot hold the command's new processes: missing CAP_SYS_PTRACE");
		return;
	}
	shared = mmap(NULL, sizeof(*holder->status), PROT_READ | PROT_WRITE,
		      MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	if (shared == MAP_FAILED || pipe2(ends, O_CLOEXEC | O_NONBLOCK))
		return;
	*holder = (struct holder){ 0, ends[0], eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), shared };
	errnum = fork_holder(holder, probes, ends[1]);
	if (holder->answers >= 0 && !errnum) {
		run_poll_fd(probes->run, holder->requests);
		return;
	}
	log_verbose("cannot hold the command's new processes: %s", strerror(errnum));
	holder_stop(holder);
}

void holder_take_requests(struct holder *holder)
{
	enum holder_state gave_up = HOLDER_GAVE_UP;
	struct hold_request request;
	ssize_t size;

	if (!holder->pid)
		return;
	holder->had_given_up =
		atomic_compare_exchange_strong(&holder->status->state, &gave_up, HOLDER_HOLDS);
	while ((size = read(holder->requests, &request, sizeof(request))) > 0)
		*vector_push(&holder->taken) = request;
	if (size)
		return;
	/* The holder has ended, and its pipe would be readable for good. */
	holder->status->state = HOLDER_ENDED;
	dup3(holder->answers, holder->requests, O_CLOEXEC);
	eventfd_read(holder->answers, &(eventfd_t){ 0 });
}

bool holder_holds(const struct holder *holder)
{
	return holder->pid && !holder->had_given_up && holder->status->state == HOLDER_HOLDS;
}

void holder_answer(struct holder *holder)
{
	if (holder->taken.count && holder->status->state != HOLDER_ENDED) {
		holder->status->answered += holder->taken.count;
		eventfd_write(holder->answers, 1);
	}
	holder->taken.count = 0;
}

void holder_patch(const struct holder *holder, const struct code_patch *patch)
{
	uint64_t deadline = clock_now_ns() + PATIENCE_NS;

	if (apply_patch(patch) || !holder || !holder->pid || holder->status->has_patch)
		return;
	holder->status->patch = *patch;
	holder->status->has_patch = true;
	eventfd_write(holder->answers, 1);
	while (holder->status->has_patch && holder->status->state != HOLDER_ENDED &&
	       clock_now_ns() < deadline)
		clock_sleep(NS_PER_MS / 10);
}

void holder_stop(struct holder *holder)
{
	if (!holder->status)
		return;
	if (holder->pid > 0 && !kill(holder->pid, SIGKILL))
		waitpid(holder->pid, NULL, 0);
	close(holder->requests);
	close(holder->answers);
	munmap(holder->status, sizeof(*holder->status));
	vector_free(&holder->taken);
	*holder = (struct holder){ 0 };
}
