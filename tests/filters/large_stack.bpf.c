// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
/* Keeps the hits whose first value is odd, with all the 160 bytes of stack that the manual allows.
 */
#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>
#include <probekit/filter.h>

#define WORDS 20

PROBESAMPLE_FILTER(hit)
{
	volatile __u64 words[WORDS];

	words[0] = hit->args[0];
	words[WORDS - 1] = 1;
	return (int)(words[0] & words[WORDS - 1]);
}
