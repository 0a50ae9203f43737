/* `blocked`: no thread waits in a loop for longer than --blocked. Explains the longest stall. */
#include "epollcount/diagnose/loop.h"
#include "epollcount/options.h"
#include "epollcount/stalls/explain.h"
#include "lib/base/text.h"

extern const struct finding_kind blocked_finding;

/* Says who did wait, lest the lack of new events pass for a lack of harm. */
static const char *who_waited(const struct stall *stall)
{
	if (stall->returned > 0)
		return "The event that it was handling waited all that time, and so did any timer; "
		       "no other fd became ready";
	return "Any request that it had already read, and any timer, waited all that time; no fd "
	       "became ready";
}

static void append_advice(char **text, const struct stall *stall)
{
	/* A thread of Go's may run for long, since another would poll. */
	const char *advice = explain_advice(
		&stall->profile, 1, stall->is_go ? UINT64_MAX : epollcount_options->stall_ns);
	bool has_run = !is_imposed(time_split_cause(&stall->profile.time));

	if (has_run && stall->is_go) {
		xappendf(text, ". ", "Any of Go's threads could have polled, and none did");
		return;
	}
	if (!stall->is_go)
		explain_own_time(text, &stall->profile, "the stall", stall->is_ongoing);
	if (advice)
		xappendf(text, ": ", "%s", advice);
	if (has_run && stall->work == WORK_NONE)
		xappendf(text, ". ", "%s", who_waited(stall));
}

static char *explain(const struct stall *stall)
{
	char *parts, *text = NULL;

	if (stall->thread.tid)
		xappendf(&text, "", ", in thread %u", stall->thread.tid);
	if (stall->thread.tid != stall->thread.pid && *stall->thread.comm)
		xappendf(&text, " ", "(%.*s)", COMM_SIZE, stall->thread.comm);
	if (stall->is_preexisting)
		xappendf(&text, "", ", and for an unknown time before that");
	if (stall->search)
		xappendf(
			&text, "",
			". Nothing shows which thread runs that loop. These are the candidates, as "
			"they were when the run began");
	if (!stall->has_time)
		return text ?: xstrdup("");
	parts = explain_parts(&stall->profile, stall->cgroup);
	xappendf(&text, "", ". It spent %s", parts);
	free(parts);
	append_advice(&text, stall);
	if (stall->steal_ns > stall->ns / 4)
		xappendf(&text, ". ",
			 "But up to %s of its time on CPU was stolen by the hypervisor",
			 text_duration(stall->steal_ns).text);
	return text;
}

static struct finding *finding_of(const struct stall *stall)
{
	struct finding *finding = finding_new(&blocked_finding, stall->loop);
	struct report *details = finding->details;
	char *explanation = explain(stall);

	finding->weight = stall->ns;
	finding_say(finding, "%s its wait on epoll fd %d for %s%s%s.",
		    stall->is_ongoing ? "has been away from" : "stayed away from",
		    (int)stall->loop->key.detail, text_duration(stall->ns).text,
		    stall->is_ongoing ? " so far" : "", explanation);
	explain_thread(details, &stall->thread, stall->cgroup);
	report_duration(details, "ns", NULL, stall->ns);
	report_number(details, REPORT_BOOL, "ongoing", NULL, stall->is_ongoing);
	report_number_if(stall->has_time, details, REPORT_BOOL, "on_cpu", NULL,
			 time_split_cause(&stall->profile.time) == PART_ON_CPU);
	report_number_if(stall->has_time, details, REPORT_DURATION, "max_steal_ns", NULL,
			 stall->steal_ns);
	explain_work(details, stall);
	explain_cause(details, stall->has_time ? &stall->profile : NULL);
	explain_stacks(details, &stall->profile, !stall->is_go && !stall->search);
	thread_search_report(details, stall->search);
	free(explanation);
	return finding;
}

static struct finding *kept_finding(const struct loop *loop)
{
	return findings_find(&loop->context->findings, loop->tracker->serial, &blocked_finding);
}

static void on_stall(struct loop *loop, const struct stall *stall)
{
	struct finding *kept = kept_finding(loop);
	uint64_t count = kept ? kept->count : 0;

	if (stall->kind != STALL_LONG || stall->is_harmless)
		return;
	if (!kept || stall->ns > kept->weight) {
		loop_add_finding(loop, finding_of(stall));
		kept = kept_finding(loop);
	}
	if (kept)
		kept->count = count + 1;
}

const struct finding_kind blocked_finding = { "blocked", .on_stall = on_stall };
