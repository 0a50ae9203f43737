/* --prom-file. */
#pragma once

#include "run/run.h"

/* Adds the report to the series, with the tool's own losses and cost, and rewrites the file. */
int export_metrics(struct run *run, const struct report *report);
