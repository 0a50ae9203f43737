/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/*
 * Has the kernel name one of its addresses. Run through BPF_PROG_TEST_RUN.
 *
 * Stalls show only a few hundred addresses, and reading all of kallsyms takes a tenth of a second.
 */
#pragma once

#include "epollcount.h"
#include "kernel.bpf.h"

struct kernel_name kernel_name;

/* Returns 0 before Linux 5.13, which added the helper. */
SEC("raw_tp")
int name_kernel_address(void *context)
{
	/* For a return address, which after a call that never returns is in the next function. */
	static const char format[] = "%pB";

	if (!bpf_core_enum_value_exists(enum bpf_func_id, BPF_FUNC_snprintf))
		return 0;
	return bpf_snprintf(kernel_name.text, sizeof(kernel_name.text), format,
			    &kernel_name.address, sizeof(kernel_name.address)) > 0;
}
