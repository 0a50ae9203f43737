/* The kinds of finding, and the findings of the next report: one of each kind for each loop. */
#pragma once

#include "epollcount/counters/row_table.h"

struct loop_context;
struct stall;

/* All but `name` are optional. `spin`, `herd` and their kin are driven by diagnosis.c. */
struct finding_kind {
	/* The report's `kind`. */
	const char *name;
	/*
	 * For a finding that needs only the loop's counters. from_window() is called when two
	 * windows in a row show `symptom`, an enum symptom. It may return NULL.
	 */
	unsigned int symptom;
	struct finding *(*from_window)(const struct loop *loop, uint64_t length_ns);
	/* Called for each stall, short stall and delay. */
	void (*on_stall)(struct loop *loop, const struct stall *stall);
	/* Called once a window, to look for a fault that no counter shows. */
	void (*scan)(struct loop_context *context, const struct row_table *rows, uint64_t now);
	/* Called before each report, and when the loop ends. */
	void (*conclude)(struct loop *loop);
	/* Frees what it keeps for the loop. */
	void (*release)(struct loop *loop);
	/* Healthy servers have it too, so it fails a run only if --fail-on names it. */
	bool is_advisory;
};

/* NULL-terminated. */
extern const struct finding_kind *const finding_kinds[];
/* NULL if no kind has that name. */
const struct finding_kind *finding_kind_named(const char *name);

struct finding {
	const struct finding_kind *kind;
	uint32_t pid;
	char comm[COMM_SIZE + 1];
	uint64_t epfd;
	char *message;
	/*
	 * Of two findings of one kind and loop, the higher weight is kept; on a tie, the later one.
	 */
	uint64_t weight;
	/* How often it happened, or 0 if its kind does not count. */
	uint64_t count;
	/*
	 * What happens next may show it to be no fault, so it fails a run only in the last report.
	 */
	bool is_provisional;
	/* The report keys that are specific to the kind. They are copied into the report as is. */
	struct report *details;
};

struct findings {
	/* Each value is a struct finding *. */
	struct table all;
	/* Findings that were dropped because of MAX_FINDINGS. */
	uint64_t dropped;
};

struct finding *finding_new(const struct finding_kind *kind, const struct row_tracker *loop);
/* Sets the message to "COMM (pid N) " followed by the formatted text. */
void finding_say(struct finding *finding, const char *format, ...) PRINTF_LIKE(2);
struct finding *finding_copy(const struct finding *finding);
void finding_free(struct finding *finding);

/*
 * Takes ownership of the finding, which may be NULL. `serial` is that of its loop's row tracker or
 * its worker group.
 */
void findings_add(struct findings *findings, uint64_t serial, struct finding *finding);
/* NULL if there is none. */
struct finding *findings_find(const struct findings *findings, uint64_t serial,
			      const struct finding_kind *kind);
void findings_remove(struct findings *findings, uint64_t serial, const struct finding_kind *kind);
/* Adds copies of `from`'s findings. The counts of `blocked` add up. */
void findings_merge(struct findings *into, const struct findings *from);
/* Adds the `findings` list to the report. */
void findings_report(const struct findings *findings, struct report *report);
void findings_clear(struct findings *findings);
