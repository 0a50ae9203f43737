/* Describes a recording's samples and stacks, for text and JSON output. */
#pragma once

#include "lib/output/report.h"
#include "probesample/recording/contents.h"

/* Adds `labels`: for each frame, its object and offset if it has no name, and otherwise null. */
void describe_unnamed_frames(struct report *parent, const struct shown_stack *stack);
/* Adds `stack` and `stack_cut_short`; with `lines`, `frames` too. Returns the part for text. */
struct report *describe_stack(struct report *parent, const struct shown_stack *stack, bool lines);
void describe_argument(struct report *parent, const char *key, const char *label,
		       const struct contents *contents, const struct sample *sample, size_t index);
struct report *describe_sample(const struct contents *contents, const struct sample *sample,
			       const struct recorded_stack *stack);
/* "function", or with `lines` "function (inlined) at file.c:12". The caller frees it. */
char *describe_frame(const struct recorded_frame *frame, bool lines);
