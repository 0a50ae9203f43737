/* The sites as `list` and `record` show them. */
#pragma once

#include "lib/output/report.h"
#include "probesample/plan.h"

/* Adds the keys `unread_units` and `note`, which say what DWARF was missing or unreadable. */
void report_blind_spots(const struct plan *plan, struct report *report);
/* Adds the site's row. If `lists_all` and the plan has no values, `args` lists every variable. */
struct report *report_site_row(const struct plan *plan, struct report *table, size_t site,
			       bool lists_all);
