/* The report keys, phrases and advice for each cause of a stall. */
#include "epollcount/stalls/explain.h"

#include "lib/base/text.h"

#define FRAMES_IN_BRIEF 4
#define BRIEF_LENGTH 50
/* So many sleeps on a timer in one stall are no single delay. */
#define SLEEPS_OF_A_RETRY_LOOP 3

static enum time_part cause_of(const struct stall_profile *profile)
{
	return time_split_cause(&profile->time);
}

static bool has_frames(const struct call_tree *tree)
{
	struct call_path path = call_tree_dominant_path(tree);
	bool has_some = path.frames.count != 0;

	call_path_free(&path);
	return has_some;
}

enum time_part explain_shown_part(const struct stall_profile *profile)
{
	enum time_part own = stall_profile_own_part(profile);

	return is_imposed(cause_of(profile)) && has_frames(&profile->stacks[own])
		       ? own
		       : cause_of(profile);
}

void explain_cause(struct report *parent, const struct stall_profile *profile)
{
	enum time_part cause = profile ? cause_of(profile) : PART_ON_CPU;
	bool has_slept = profile && explain_shown_part(profile) == PART_SLEEPING;
	const struct waker *waker =
		has_slept || cause == PART_STOPPED ? stall_profile_waker(profile) : NULL;
	struct report *fields;

	report_time_split(parent, profile ? &profile->time : NULL);
	report_number_if(profile, parent, REPORT_DURATION, "own_ns", NULL,
			 profile ? stall_profile_own_ns(profile) : 0);
	report_text(parent, "wait_reason", NULL,
		    has_slept ? wait_reasons[stall_profile_wait_reason(profile)].name : NULL);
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

void explain_path(struct report *parent, const struct call_path *path, bool is_asleep,
		  bool is_shown)
{
	const char *problem = stack_problem_text(path->problem);
	struct report *kernel, *user;

	kernel =
		report_add(parent, REPORT_STACK, "kernel_stack", is_shown ? "in the kernel" : NULL);
	/* A thread always sleeps in the kernel, so an empty stack there is an unknown one. */
	if (!add_frames(kernel, path, true) && (!path->frames.count || is_asleep))
		*kernel = (struct report){ REPORT_UNKNOWN, kernel->key };
	user = report_add(parent, REPORT_STACK, "stack", NULL);
	if (!add_frames(user, path, false))
		*user = (struct report){ REPORT_UNKNOWN, user->key };
	add_details(parent, path,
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
}

void explain_stacks(struct report *parent, const struct stall_profile *profile, bool is_shown)
{
	enum time_part part = explain_shown_part(profile);
	struct call_path path = call_tree_dominant_path(&profile->stacks[part]);

	explain_path(parent, &path, part >= PART_SLEEPING, is_shown && !is_imposed(part));
	call_path_free(&path);
}

void explain_thread(struct report *parent, const struct task_name *thread, const char *cgroup)
{
	report_id(parent, "tid", NULL, thread->tid);
	report_comm(parent, "thread_name", NULL, *thread->comm ? thread->comm : NULL);
	report_text(parent, "cgroup", NULL, cgroup);
}

void explain_work(struct report *parent, const struct stall *stall)
{
	/* The client whose event began the stall may have waited for its reply all the while. */
	bool is_none = stall->work == WORK_NONE && stall->returned <= 0 &&
		       stall->returned != UNKNOWN_RESULT;

	report_number_if(is_none || stall->work == WORK_PENDING, parent, REPORT_BOOL, "work_waited",
			 NULL, !is_none);
	report_number_if(stall->returned != UNKNOWN_RESULT, parent, REPORT_BOOL, "began_with_event",
			 NULL, stall->returned > 0);
	report_number(parent, REPORT_BOOL, "began_before_run", NULL, stall->is_preexisting);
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

/* The activity is beside the point if a quota or a signal has kept the thread from doing any. */
static enum activity activity_to_blame(const struct stall_profile *profile)
{
	enum time_part cause = explain_shown_part(profile);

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

	return activity || explain_shown_part(profile) != PART_SLEEPING
		       ? activity ?: ""
		       : wait_reasons[stall_profile_wait_reason(profile)].name ?: "";
}

char *explain_path_briefly(const struct call_path *path)
{
	/* The reason says as much as the C library's own frames of a wait. */
	static const char *const uninformative[] = { "\\[unknown]",
						     "*futex_*wait*",
						     "*pthread_cond_*wait*",
						     "*lll_lock_wait*",
						     "*syscall_cancel*",
						     "syscall",
						     NULL };
	bool has_managed = false;
	char *text = NULL;

	/* Beside the program's own functions, those of its runtime say little. */
	vector_for_each(frame, &path->frames)
		has_managed |= frame->is_managed;
	for (size_t i = path->frames.count, shown = 0; i-- > 0 && shown < FRAMES_IN_BRIEF;) {
		const struct call_frame *frame = &path->frames.items[i];

		if (has_managed
			    ? frame->is_managed
			    : !frame->is_kernel && !text_matches_any(frame->name, uninformative)) {
			xappendf(&text, " < ", "%s", frame->name);
			shown = strlen(text) > BRIEF_LENGTH ? FRAMES_IN_BRIEF : shown + 1;
		}
	}
	return text;
}

char *explain_briefly(const struct stall_profile *profile)
{
	const struct holder *holder = time_split_main_holder(&profile->time);
	enum time_part part = explain_shown_part(profile);
	struct call_path path = call_tree_dominant_path(&profile->stacks[part]);
	char *text = is_imposed(part) ? NULL : explain_path_briefly(&path);

	if (cause_of(profile) == PART_RUN_QUEUE && holder) {
		xappendf(&text, ", ", "behind");
		append_task(&text, &holder->task);
	}
	call_path_free(&path);
	return text ?: xstrdup("");
}

/* The largest of the waits that were imposed on the thread, if they took over a quarter of the
 * time. */
static enum time_part imposed_part(const struct stall_profile *profile)
{
	struct time_split imposed = profile->time;

	imposed.ns[PART_ON_CPU] = imposed.ns[PART_SLEEPING] = 0;
	return time_split_total(&imposed) > time_split_total(&profile->time) / 4
		       ? time_split_cause(&imposed)
		       : TIME_PARTS;
}

void explain_own_time(char **text, const struct stall_profile *profile, const char *subject,
		      bool is_ongoing)
{
	static const char *const waits[TIME_PARTS] = {
		[PART_RUN_QUEUE] = "With a CPU to itself",
		[PART_THROTTLED] = "With no quota",
		[PART_STOPPED] = "Had it not been stopped",
	};
	enum time_part part = imposed_part(profile);

	if (part != TIME_PARTS)
		xappendf(text, ". ", "%s, %s would have taken %s%s", waits[part], subject,
			 text_duration(stall_profile_own_ns(profile)).text,
			 is_ongoing ? " so far" : "");
}

static const char *advice_for_sleep(const struct stall_profile *profile, uint64_t count)
{
	enum wait_reason reason = stall_profile_wait_reason(profile);

	if (reason == WAIT_TIMER && profile->sleeps >= count * SLEEPS_OF_A_RETRY_LOOP)
		return "it sleeps again and again, as code that retries does, so find what it "
		       "waits "
		       "for, or hand that call to another thread";
	return wait_reasons[reason].advice;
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
	enum time_part imposed = imposed_part(profile), own = stall_profile_own_part(profile);
	enum activity activity = stall_profile_activity(profile);
	bool is_own_doing = imposed == TIME_PARTS ||
			    (count && stall_profile_own_ns(profile) / count > threshold_ns);

	/* A collection's own threads are often what has the CPU. */
	if (activity != ACTIVITY_UNKNOWN && (is_own_doing || imposed == PART_RUN_QUEUE))
		return activities[activity].advice;
	/* Without the imposed waits, the same work would have been no stall. */
	if (!is_own_doing && cause_of(profile) != PART_SLEEPING)
		return advice[imposed];
	return own == PART_SLEEPING ? advice_for_sleep(profile, count) : advice[own];
}
