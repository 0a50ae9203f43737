/* Export formats for other viewers. They are streamed, so their size is not limited. */
#pragma once

#include "probesample/replay/profile.h"

/* A line for each stack, outermost frame first, with its weight. */
void export_folded(struct profile *profile, uint64_t top, FILE *out);
/* profile.proto, gzipped. A group's name is the label `group`. */
void export_pprof(const struct profile *profile, FILE *out);
/* The text of `perf script`, sample by sample. */
void export_perf_script(struct selection *selection, FILE *out);
/* For Perfetto and speedscope: each call of a tree, or else each sample. */
void export_chrome_trace(struct selection *selection, FILE *out);
