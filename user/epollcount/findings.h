/* The findings of the next report: one of each kind for each loop. */
#pragma once

#include "epollcount/ledger.h"

/* With the keys that every finding has. */
struct report *finding_new(const char *kind, const struct account *loop);
/* Adds the sentence: "NAME (pid N) " and then this. */
void finding_say(struct report *finding, const char *format, ...) PRINTF_LIKE(2);
/* Takes it over, unless one of its kind and `serial`, a loop's or a family's, weighs more. */
void findings_add(uint64_t serial, struct report *finding, uint64_t weight);
/* The one of that kind, or NULL. */
struct report *findings_find(const struct account *loop, const char *kind);
/* Adds `findings` and starts afresh. Returns how many there were, and how many did not fit. */
size_t findings_report(struct report *report, uint64_t *dropped);
