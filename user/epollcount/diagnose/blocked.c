/* `blocked`: no thread waits in a loop for longer than --blocked. Explains the longest stall. */
#include "epollcount/diagnose/loop.h"
#include "epollcount/options.h"
#include "epollcount/stalls/explain.h"
#include "lib/base/text.h"

extern const struct finding_kind blocked_finding;

static char *explain(const struct stall *stall)
{
	const char *advice = explain_advice(&stall->profile, 1, epollcount_options->stall_ns);
	bool is_own_doing = !is_imposed(time_split_cause(&stall->profile.time));
	char *parts, *text = NULL;

	if (stall->thread.tid)
		xappendf(&text, "", ", in thread %u", stall->thread.tid);
	if (stall->thread.tid != stall->thread.pid && *stall->thread.comm)
		xappendf(&text, " ", "(%.*s)", COMM_SIZE, stall->thread.comm);
	if (!stall->has_time)
		return text ?: xstrdup("");
	parts = explain_parts(&stall->profile, stall->cgroup);
	xappendf(&text, "", ". It spent %s", parts);
	free(parts);
	if (is_own_doing && stall->is_go)
		xappendf(&text, ". ", "Any of Go's threads could have polled, and none did");
	else if (is_own_doing && stall->work == WORK_NONE)
		xappendf(&text, ". ", "None of its events waited meanwhile%s%s",
			 advice ? ". To shorten the stall, " : "", advice ?: "");
	else if (advice)
		xappendf(&text, ": ", "%s", advice);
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
	explain_work(details, stall->work);
	explain_cause(details, stall->has_time ? &stall->profile : NULL);
	explain_stacks(details, &stall->profile, !stall->is_go);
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
