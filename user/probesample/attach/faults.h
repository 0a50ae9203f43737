/* The user-space side of bpf/probesample/faults.bpf.h. */
#pragma once

#include "probesample/sites/sites.h"

struct probesample_bpf;

/* Call the first before the BPF object is loaded, and the second after. */
void faults_configure(struct probesample_bpf *skel, const struct sites *sites);
int faults_fill_map(const struct probesample_bpf *skel, const struct sites *sites);
