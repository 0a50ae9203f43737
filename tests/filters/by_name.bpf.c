// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
/* Uses a string, the task's name, constants, a variable and a function of its own. */
#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>
#include <probekit/filter.h>

static const volatile char wanted[] = "last";
int calls;

static __noinline int starts_as_wanted(const char *text)
{
	return text[0] == wanted[0] && text[3] == wanted[3];
}

PROBESAMPLE_FILTER(hit)
{
	return ++calls != 2 && hit->comm[0] == 'p' && starts_as_wanted(probesample_string(hit, 1));
}
