// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
/* Its relocation names a variable that nothing defines. */
#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>
#include <probekit/filter.h>

extern int defined_nowhere;

PROBESAMPLE_FILTER(hit)
{
	return defined_nowhere;
}
