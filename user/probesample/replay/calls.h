/* Describes the calls beneath one sample. */
#pragma once

#include "lib/output/report.h"
#include "probesample/recording/contents.h"

/* Where the root's error came from, or NULL. */
const struct recorded_call *error_origin_of(const struct sample *sample);
bool error_may_be_deeper(const struct contents *contents, const struct sample *sample,
			 const struct recorded_call *origin);
/*
 * Adds the functions beneath the origin that the error may have come from, unless `list` has them.
 */
void report_error_candidates(struct report *list, const struct contents *contents,
			     const struct sample *sample);
/* Adds `calls`, `error_origin` and what goes with them, if the recording has calls. */
void describe_calls(struct report *report, const struct contents *contents,
		    const struct sample *sample);

static inline const char *recorded_call_name(const struct contents *contents,
					     const struct recorded_call *call)
{
	return contents->functions.items[call->function].name;
}

static inline bool recorded_call_has_duration(const struct recorded_call *call)
{
	return !(call->flags & (CALL_LOST_EXIT | CALL_HAS_NO_HOOK));
}

/* How many calls it stands for. */
static inline uint64_t recorded_call_count(const struct recorded_call *call)
{
	return call->flags & CALL_IS_FOLDED ? call->count : 1;
}
