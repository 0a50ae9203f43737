/* Attaches the hooks that the call graph has planned. */
#pragma once

#include "probesample/attach/kind.h"
#include "probesample/calls/graph.h"

/* Before the BPF object is loaded: sizes the maps of trees, and sets the depth. */
void call_hooks_configure(const struct call_graph *graph, struct probes *probes);
/* Once it is loaded, and before any probe is attached. */
int call_hooks_open(struct probesample_bpf *skel);
/* Attaches those that are new since the last call. */
int call_hooks_attach(struct call_graph *graph, struct probes *probes, bool has_dropped);
