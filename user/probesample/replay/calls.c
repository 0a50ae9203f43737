/* Gives each call as an object for JSON, and as a line of an indented tree for text. */
#include "probesample/replay/calls.h"

#include <inttypes.h>

#include "lib/base/text.h"
#include "probesample/expr/errnos.h"

#define MOST_UNSEEN_SHOWN 6
#define MARKS (CALL_ON_ERROR_PATH | CALL_ON_SLOWEST_PATH)

static const struct recorded_call *last_with(const struct sample *sample, uint16_t mark)
{
	const struct recorded_call *last = NULL;

	for (size_t i = 0; i < sample->call_count; i++)
		last = sample->calls[i].flags & mark ? &sample->calls[i] : last;
	return last;
}

const struct recorded_call *error_origin_of(const struct sample *sample)
{
	return last_with(sample, CALL_ON_ERROR_PATH);
}

static bool is_at_limit(const struct contents *contents, const struct recorded_call *call)
{
	return call->depth >= contents->description.call_depth;
}

bool error_may_be_deeper(const struct contents *contents, const struct sample *sample,
			 const struct recorded_call *origin)
{
	/* The recorder says when the error may be from one of these. */
	static const char *const harmless[] = { "hot", "forbidden", "inlined", NULL };
	const struct recorded_function *function = &contents->functions.items[origin->function];

	if ((origin->flags & CALL_MAY_PASS_UNSEEN_ERROR) || last_with(sample, CALL_MAY_BE_ORIGIN))
		return true;
	if (is_at_limit(contents, origin))
		return function->makes_calls;
	for (const struct recorded_call *call = origin + 1;
	     call < sample->calls + sample->call_count && call->depth > origin->depth; call++)
		if (call->depth == origin->depth + 1 &&
		    (call->flags & (CALL_HAS_NO_HOOK | CALL_LOST_EXIT | CALL_IS_FOLDED)))
			return true;
	vector_for_each(unseen, &function->unseen)
		if (!text_matches_any(unseen->reason, harmless))
			return true;
	return origin->count || (origin->flags & CALL_LACKS_TARGETS);
}

static const char *what_is_unseen(const struct recorded_call *call)
{
	if (call->flags & CALL_LOST_EXIT)
		return "lost_exit";
	if (call->flags & CALL_HAS_NO_HOOK)
		return "not_hooked";
	if (call->flags & CALL_IS_FOLDED)
		return "folded";
	return call->count || (call->flags & CALL_LACKS_TARGETS) ? "buffer_full" : NULL;
}

static void add_result(struct report *row, const struct recorded_function *function,
		       const struct recorded_call *call)
{
	static const enum report_kind kinds[] = { REPORT_SIGNED, REPORT_UNSIGNED, REPORT_ADDRESS };

	if (function->result < VALUE_STRING && recorded_call_has_duration(call) &&
	    !(call->flags & CALL_IS_FOLDED))
		report_number(row, kinds[function->result], "retval", NULL, call->result);
	else
		report_add(row, REPORT_UNKNOWN, "retval", NULL);
}

static void add_call(struct report *list, const struct contents *contents,
		     const struct recorded_call *root, const struct recorded_call *call)
{
	const struct recorded_function *function = &contents->functions.items[call->function];
	bool is_folded = call->flags & CALL_IS_FOLDED;
	struct report *row = report_row(list), *unseen;

	report_count(row, "depth", NULL, call->depth);
	report_text(row, "function", NULL, function->name);
	report_text(row, "object", NULL, function->object);
	report_duration(row, "start_ns", NULL, call->start_ns - root->start_ns);
	report_number_if(recorded_call_has_duration(call), row, REPORT_DURATION, "duration_ns",
			 NULL, call->duration_ns);
	add_result(row, function, call);
	report_count(row, "count", NULL, recorded_call_count(call));
	report_number(row, REPORT_BOOL, "marked", NULL, (call->flags & MARKS) != 0);
	report_number(row, REPORT_BOOL, "tail_call", NULL, (call->flags & CALL_IS_TAIL_CALL) != 0);
	report_text(row, "via", NULL,
		    call->via == CALL_NO_FUNCTION ? NULL
						  : contents->functions.items[call->via].name);
	report_text(row, "unseen", NULL, what_is_unseen(call));
	report_count(row, "dropped_calls", NULL, is_folded ? 0 : call->count);
	unseen = report_add(row, REPORT_LIST, "unseen_callees", NULL);
	for (size_t i = 0; i < function->unseen.count && !is_folded && !is_at_limit(contents, call);
	     i++) {
		struct report *entry = report_row(unseen);

		report_text(entry, "function", NULL, function->unseen.items[i].name);
		report_text(entry, "reason", NULL, function->unseen.items[i].reason);
	}
}

/* Only in the kernel is a small negative number sure to be an errno: zlib's -2 is no ENOENT. */
static void append_result(char **line, const struct recorded_function *function,
			  const struct recorded_call *call, bool in_kernel)
{
	bool is_known = recorded_call_has_duration(call) && !(call->flags & CALL_IS_FOLDED);
	bool has_error = call->error && (call->flags & (CALL_ON_ERROR_PATH | CALL_MAY_BE_ORIGIN));
	const char *error = has_error			      ? errno_name(call->error)
			    : function->result < VALUE_STRING ? errno_name(-call->result)
							      : NULL;

	if (is_known && error && in_kernel)
		xappendf(line, " = ", "-%s", error);
	else if (is_known && has_error)
		xappendf(line, " = ", "-%u", call->error);
	else if (is_known && function->result == VALUE_POINTER && (int64_t)call->result != -1)
		xappendf(line, " = ", "0x%" PRIx64, call->result);
	else if (is_known && function->result == VALUE_UNSIGNED)
		xappendf(line, " = ", "%" PRIu64, call->result);
	else if (is_known && function->result < VALUE_STRING)
		xappendf(line, " = ", "%" PRId64, (int64_t)call->result);
}

static void append_remarks(char **line, const struct contents *contents,
			   const struct recorded_call *call)
{
	if (call->flags & CALL_IS_FOLDED)
		xappendf(line, "  ", "[%u short call%s, folded]", call->count,
			 call->count == 1 ? "" : "s");
	else if (call->count)
		xappendf(line, "  ", "[buffer full: %u calls are missing]", call->count);
	else if (call->flags & CALL_LACKS_TARGETS)
		xappendf(line, "  ", "[buffer full: indirect calls may be missing]");
	if (call->flags & CALL_LOST_EXIT)
		xappendf(line, "  ", "[exit not seen]");
	if (call->flags & CALL_HAS_NO_HOOK)
		xappendf(line, "  ", "[indirect, not hooked]");
	if (call->via != CALL_NO_FUNCTION)
		xappendf(line, "  ", "[via %s]", contents->functions.items[call->via].name);
}

/* Only on the marked path: most functions could call something that is not seen. */
static void append_unseen(char **line, const struct contents *contents,
			  const struct recorded_call *call)
{
	const struct recorded_function *function = &contents->functions.items[call->function];
	char *names = NULL;
	size_t shown = 0;

	if (!(call->flags & MARKS) || (call->flags & CALL_IS_FOLDED))
		return;
	vector_for_each(unseen, &function->unseen) {
		/* Locks and copies can take time, but seldom fail. */
		bool is_routine =
			!strcmp(unseen->reason, "hot") || !strcmp(unseen->reason, "forbidden");

		if (shown == MOST_UNSEEN_SHOWN ||
		    (is_routine &&
		     (call->flags & (CALL_ON_ERROR_PATH | CALL_MAY_PASS_UNSEEN_ERROR)) ==
			     CALL_ON_ERROR_PATH))
			continue;
		xappendf(&names, ", ", "%s (%s)", unseen->name ?: "some calls", unseen->reason);
		shown++;
	}
	if (shown && function->unseen.count > shown)
		xappendf(&names, ", ", "%zu more", function->unseen.count - shown);
	if (is_at_limit(contents, call) && function->makes_calls)
		xappendf(line, "  ", "[at the depth limit]");
	else if (names && !is_at_limit(contents, call))
		xappendf(line, "  ", "[not seen: %s]", names);
	free(names);
}

static void add_line(struct report *lines, const struct contents *contents,
		     const struct recorded_call *call)
{
	const struct recorded_function *function = &contents->functions.items[call->function];
	char *line = xasprintf(
		"%7s %c %*s%s",
		recorded_call_has_duration(call) ? text_duration(call->duration_ns).text : "?",
		call->flags & CALL_ON_ERROR_PATH     ? '!'
		: call->flags & CALL_MAY_BE_ORIGIN   ? '?'
		: call->flags & CALL_ON_SLOWEST_PATH ? '*'
						     : ' ',
		2 * call->depth, "", function->name);

	append_result(&line, function, call, !contents->description.object);
	append_remarks(&line, contents, call);
	append_unseen(&line, contents, call);
	report_add(lines, REPORT_NOTE, NULL, NULL)->text = line;
}

void report_error_candidates(struct report *list, const struct contents *contents,
			     const struct sample *sample)
{
	for (const struct recorded_call *call = sample->calls;
	     call < sample->calls + sample->call_count; call++) {
		const char *name = recorded_call_name(contents, call);
		bool is_new = call->flags & CALL_MAY_BE_ORIGIN;

		for (const struct report *listed = list->first; is_new && listed;
		     listed = listed->next)
			is_new = strcmp(listed->text, name) != 0;
		if (is_new)
			report_text(list, NULL, NULL, name);
	}
}

static void describe_error(struct report *report, struct report *lines,
			   const struct contents *contents, const struct sample *sample)
{
	const struct recorded_call *origin = error_origin_of(sample),
				   *deciding = last_with(sample, CALL_DECIDES_ERROR);
	const char *name = origin ? recorded_call_name(contents, origin) : NULL;
	bool is_open_ended = origin && error_may_be_deeper(contents, sample, origin);
	struct report *candidates;
	char *names = NULL;

	report_text(report, "error_origin", NULL, name);
	report_number_if(origin, report, REPORT_BOOL, "error_may_be_deeper", NULL, is_open_ended);
	report_text(report, "error_decided_by", NULL,
		    deciding ? recorded_call_name(contents, deciding) : NULL);
	candidates = report_add(report, REPORT_LIST, "error_candidates", NULL);
	report_error_candidates(candidates, contents, sample);
	report_for_each(candidate, candidates)
		xappendf(&names, ", ", "%s", candidate->text);
	if (origin && names)
		report_note(lines, NULL,
			    "The error is traced as far as %s. It may come from that, or from: %s.",
			    name, names);
	else if (origin && deciding)
		report_note(lines, NULL, "The error comes from %s, because of what %s returned.",
			    name, recorded_call_name(contents, deciding));
	else if (origin)
		report_note(lines, NULL, "The error comes from %s%s.", name,
			    is_open_ended ? ", or from a call of it that was not seen" : "");
	free(names);
}

void describe_calls(struct report *report, const struct contents *contents,
		    const struct sample *sample)
{
	struct report *list, *lines;
	uint64_t overhead_ns = sample->call_count ? sample->calls->hooked_calls *
							    contents->description.call_overhead_ns
						  : 0;

	if (!contents->description.call_depth)
		return;
	list = report_add(report, sample->call_count ? REPORT_LIST : REPORT_UNKNOWN, "calls", NULL);
	lines = report_add(report, REPORT_INDENTED, NULL, "");
	for (size_t i = 0; i < sample->call_count; i++) {
		add_call(list, contents, sample->calls, &sample->calls[i]);
		add_line(lines, contents, &sample->calls[i]);
	}
	describe_error(report, lines, contents, sample);
	report_duration(report, "overhead_ns", NULL, overhead_ns);
	if (!sample->call_count)
		report_note(lines, NULL, "There was no room for this call's tree.");
	if (overhead_ns && !error_origin_of(sample))
		report_note(lines, NULL, "At least %s of this is the probes' own cost.",
			    text_duration(overhead_ns).text);
}
