/* Places kprobes and uprobes through their perf PMUs, so that they end with the process. */
#pragma once

#include <bpf/libbpf.h>

#include "probesample/sites.h"

typedef VECTOR(struct bpf_link *) probe_list;

/* Fails, naming the remedy, if the kernel lacks that kind of probe or has switched it off. */
int probes_require(bool in_kernel);
/* Marks the sites that the kernel refuses as skipped, and fails only if none is left. */
int probes_attach(probe_list *probes, struct sites *sites, const struct bpf_program *program);
/* Hits that the kernel says it did not deliver. Linux tells this from 6.7 on. */
uint64_t probes_missed(const probe_list *probes);
void probes_detach(probe_list *probes);
