// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
/* The verifier must refuse this one. */
#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>
#include <probekit/filter.h>

PROBESAMPLE_FILTER(hit)
{
	// NOLINTNEXTLINE(clang-analyzer-core.NullDereference)
	return *(const int *)hit->args[0];
}
