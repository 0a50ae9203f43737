/* The report keys, phrases and advice for each cause of a stall. */
#include "epollcount/stalls/explain.h"

#include "lib/base/text.h"

#define FRAMES_IN_BRIEF 4
#define BRIEF_LENGTH 50

static enum time_part cause_of(const struct stall_profile *profile)
{
	return time_split_cause(&profile->time);
}

void explain_cause(struct report *parent, const struct stall_profile *profile)
{
	enum time_part cause = profile ? cause_of(profile) : PART_ON_CPU;
	const struct waker *waker = cause >= PART_SLEEPING ? stall_profile_waker(profile) : NULL;
	struct report *fields;

	report_time_split(parent, profile ? &profile->time : NULL);
	report_text(parent, "wait_reason", NULL,
		    cause == PART_SLEEPING ? wait_reasons[stall_profile_wait_reason(profile)].name
					   : NULL);
	fields = report_add(parent, waker ? REPORT_FIELDS : REPORT_UNKNOWN, "waker", NULL);
	if (waker) {
		report_id(fields, "pid", NULL, waker->task.pid);
		report_id(fields, "tid", NULL, waker->task.tid);
		report_comm(fields, "comm", NULL, waker->interrupt ? NULL : waker->task.comm);
		report_text(fields, "interrupt", NULL, waker->interrupt);
	}
	report_text(parent, "activity", NULL,
		    profile ? activities[stall_profile_activity(profile)].name : NULL);
}

static size_t add_frames(struct report *names, const struct call_path *path, bool of_kernel)
{
	size_t count = 0;

	for (size_t i = path->frames.count; i-- > 0;) {
		if (path->frames.items[i].is_kernel == of_kernel) {
			report_text(names, NULL, NULL, path->frames.items[i].name);
			count++;
		}
	}
	return count;
}

/* JSON has each frame's details as keys, and text in its label. */
static void add_details(struct report *parent, const struct call_path *path, const char *heading)
{
	struct report *rows = report_add(parent, REPORT_LIST, "frames", NULL);
	struct report *labels = report_add(parent, REPORT_STACK, NULL, heading);

	for (size_t i = path->frames.count; i-- > 0;) {
		const struct call_frame *frame = &path->frames.items[i];
		struct report *row;

		if (frame->is_kernel)
			continue;
		row = report_row(rows);
		report_text(row, "function", NULL,
			    strcmp(frame->name, UNKNOWN_FUNCTION) != 0 ? frame->name : NULL);
		report_text(row, "object", NULL, frame->object);
		report_number_if(frame->object != NULL, row, REPORT_ADDRESS, "offset", NULL,
				 frame->offset);
		report_text(row, "file", NULL, frame->file);
		report_number_if(frame->line != 0, row, REPORT_COUNT, "line", NULL, frame->line);
		report_add(labels, REPORT_TEXT, NULL, NULL)->text = call_frame_label(frame);
	}
}

void explain_stacks(struct report *parent, const struct stall_profile *profile, bool is_shown)
{
	struct call_path path = call_tree_dominant_path(&profile->stacks[cause_of(profile)]);
	const char *problem = stack_problem_text(path.problem);
	struct report *kernel, *user;

	is_shown &= !is_imposed(cause_of(profile));
	kernel =
		report_add(parent, REPORT_STACK, "kernel_stack", is_shown ? "in the kernel" : NULL);
	/* A thread always sleeps in the kernel, so an empty stack there is an unknown one. */
	if (!add_frames(kernel, &path, true) &&
	    (!path.frames.count || cause_of(profile) >= PART_SLEEPING))
		*kernel = (struct report){ REPORT_UNKNOWN, kernel->key };
	user = report_add(parent, REPORT_STACK, "stack", NULL);
	if (!add_frames(user, &path, false))
		*user = (struct report){ REPORT_UNKNOWN, user->key };
	add_details(parent, &path,
		    !is_shown || !user->first ? NULL
		    : kernel->first	      ? "in the program"
					      : "");
	report_number(parent, REPORT_BOOL, "stack_cut_short", NULL, user->first && problem);
	report_text(parent, "stack_problem", NULL, problem);
	if (is_shown && problem && user->first)
		report_note(report_add(parent, REPORT_STACK, NULL, ""), NULL, CUT_SHORT_FRAME " %s",
			    problem);
	else if (is_shown && problem)
		report_note(parent, NULL, "There is no stack of the program: %s.", problem);
	call_path_free(&path);
}

void explain_thread(struct report *parent, const struct task_name *thread, const char *cgroup)
{
	report_id(parent, "tid", NULL, thread->tid);
	report_comm(parent, "thread_name", NULL, *thread->comm ? thread->comm : NULL);
	report_text(parent, "cgroup", NULL, cgroup);
}

void explain_work(struct report *parent, enum pending_work work)
{
	report_number_if(work == WORK_NONE || work == WORK_PENDING, parent, REPORT_BOOL,
			 "work_waited", NULL, work == WORK_PENDING);
}

static void append_task(char **text, const struct task_name *task)
{
	xappendf(text, " ", "%.*s", COMM_SIZE, task->comm);
	if (task->tid)
		xappendf(text, " ", "(%s %u)", task->tid == task->pid ? "pid" : "thread",
			 task->tid);
}

static void append_holder(char **text, const struct time_split *time)
{
	const struct holder *holder = time_split_main_holder(time);

	if (!holder)
		return;
	xappendf(text, ", ", "which");
	append_task(text, &holder->task);
	xappendf(text, " ", "had for %s", text_duration(holder->ns).text);
}

static void append_sleep(char **text, const struct stall_profile *profile)
{
	const struct waker *waker = stall_profile_waker(profile);
	enum wait_reason reason = stall_profile_wait_reason(profile);

	xappendf(text, " ", "%s", wait_reasons[reason].phrase ?: "asleep");
	if (waker && !waker->interrupt) {
		xappendf(text, ", ", "woken by");
		append_task(text, &waker->task);
	} else if (waker && !strcmp(waker->interrupt, "timer") && reason >= WAIT_FUTEX &&
		   reason != WAIT_TIMER) {
		xappendf(text, ", ", "woken by a timer");
	}
}

static void append_part(char **text, const struct stall_profile *profile, enum time_part part,
			const char *cgroup)
{
	xappendf(text, ", and ", "%s", text_duration(profile->time.ns[part]).text);
	if (part == PART_ON_CPU) {
		xappendf(text, " ", "on CPU");
	} else if (part == PART_RUN_QUEUE) {
		xappendf(text, " ", "waiting for a CPU");
		append_holder(text, &profile->time);
	} else if (part == PART_THROTTLED) {
		xappendf(text, " ", "throttled by a CPU quota");
		if (cgroup)
			xappendf(text, " ", "on cgroup %s or an ancestor", cgroup);
	} else if (part == PART_SLEEPING) {
		append_sleep(text, profile);
	} else {
		xappendf(text, " ", "stopped or frozen");
	}
}

/* The activity is beside the point while a quota or a signal keeps the thread from it. */
static enum activity activity_to_blame(const struct stall_profile *profile)
{
	enum time_part cause = cause_of(profile);

	return cause == PART_THROTTLED || cause == PART_STOPPED ? ACTIVITY_UNKNOWN
								: stall_profile_activity(profile);
}

char *explain_parts(const struct stall_profile *profile, const char *cgroup)
{
	const char *activity = activities[activity_to_blame(profile)].phrase;
	uint64_t total = time_split_total(&profile->time);
	struct time_split left = profile->time;
	char *text = NULL;

	do {
		enum time_part part = time_split_cause(&left);

		append_part(&text, profile, part, cgroup);
		left.ns[part] = 0;
	} while (left.ns[time_split_cause(&left)] > total / 4);
	if (activity)
		xappendf(&text, ". ", "That was %s", activity);
	return text;
}

const char *explain_reason(const struct stall_profile *profile)
{
	const char *activity = activities[activity_to_blame(profile)].name;

	return activity || cause_of(profile) != PART_SLEEPING
		       ? activity ?: ""
		       : wait_reasons[stall_profile_wait_reason(profile)].name ?: "";
}

char *explain_briefly(const struct stall_profile *profile)
{
	/* The reason says as much as the C library's own frames of a wait. */
	static const char *const uninformative[] = { "\\[unknown]",
						     "*futex_*wait*",
						     "*pthread_cond_*wait*",
						     "*lll_lock_wait*",
						     "*syscall_cancel*",
						     "syscall",
						     NULL };
	const struct holder *holder = time_split_main_holder(&profile->time);
	struct call_path path = { 0 };
	bool has_managed = false;
	char *text = NULL;

	if (cause_of(profile) == PART_RUN_QUEUE && holder) {
		xappendf(&text, "", "behind");
		append_task(&text, &holder->task);
	}
	if (!is_imposed(cause_of(profile)))
		path = call_tree_dominant_path(&profile->stacks[cause_of(profile)]);
	/* Beside the program's own functions, those of its runtime say little. */
	vector_for_each(frame, &path.frames)
		has_managed |= frame->is_managed;
	for (size_t i = path.frames.count, shown = 0; i-- > 0 && shown < FRAMES_IN_BRIEF;) {
		const struct call_frame *frame = &path.frames.items[i];

		if (has_managed
			    ? frame->is_managed
			    : !frame->is_kernel && !text_matches_any(frame->name, uninformative)) {
			xappendf(&text, " < ", "%s", frame->name);
			shown = strlen(text) > BRIEF_LENGTH ? FRAMES_IN_BRIEF : shown + 1;
		}
	}
	call_path_free(&path);
	return text ?: xstrdup("");
}

const char *explain_advice(const struct stall_profile *profile, uint64_t count,
			   uint64_t threshold_ns)
{
	static const char *const advice[TIME_PARTS] = {
		[PART_ON_CPU] = "split that work up, or hand it to another thread",
		[PART_RUN_QUEUE] =
			"give it a CPU of its own or a higher priority, or move the other load",
		[PART_THROTTLED] = "raise the quota, or move other work out of the cgroup",
		[PART_STOPPED] = "look for a SIGSTOP, a debugger or the cgroup freezer",
	};
	const __u64 *ns = profile->time.ns;
	enum time_part cause = cause_of(profile);
	enum time_part contention =
		ns[PART_THROTTLED] > ns[PART_RUN_QUEUE] ? PART_THROTTLED : PART_RUN_QUEUE;

	if (activity_to_blame(profile) != ACTIVITY_UNKNOWN)
		return activities[activity_to_blame(profile)].advice;
	/* With a CPU to itself, the same work would have been no stall. */
	if (cause == PART_ON_CPU && ns[PART_ON_CPU] <= count * threshold_ns &&
	    ns[contention] > time_split_total(&profile->time) / 4)
		cause = contention;
	return cause == PART_SLEEPING ? wait_reasons[stall_profile_wait_reason(profile)].advice
				      : advice[cause];
}
