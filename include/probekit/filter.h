/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/*
 * The interface for filters that `probesample record --bpf FILE.o` runs. Include <linux/bpf.h> or
 * a vmlinux.h, then <bpf/bpf_helpers.h>, then this, and write
 *
 *	PROBESAMPLE_FILTER(hit)
 *	{
 *		return probesample_known(hit, 0) && hit->args[0] > 4096;
 *	}
 *
 * Build it with: clang -target bpf -O2 -g -c filter.bpf.c
 */
#pragma once

#define PROBESAMPLE_WORDS 32

struct probesample_hit {
	/* A bit for each of `args` that could not be read. */
	unsigned int unknown;
	/* The index into the report's `sites`. */
	unsigned int site;
	unsigned int pid, tid, cpu, reserved;
	char comm[16];
	/* The values of -a, in order, sign-extended. For strings, use probesample_string(). */
	unsigned long long args[PROBESAMPLE_WORDS];
};

#define probesample_known(hit, index) (!((hit)->unknown >> (index)&1))
/* For a string, args[index] holds the offset of its bytes, which lie further on in `args`. */
#define probesample_string(hit, index) ((const char *)(hit)->args + ((hit)->args[index] & 0xf8))

/*
 * Return 0 to drop the hit. The wrapper program exists only so that libbpf loads the object and its
 * maps. probesample calls your function from its own BPF program, whose stack it shares.
 */
#define PROBESAMPLE_FILTER(hit)                                                                    \
	static __attribute__((noinline, used)) int probesample_keep(                               \
		const struct probesample_hit *(hit));                                              \
	char probesample_license[] SEC("license") = "Dual BSD/GPL";                                \
	SEC("kprobe")                                                                              \
	int probesample_filter_v1(void *context)                                                   \
	{                                                                                          \
		struct probesample_hit blank = { 0 };                                              \
                                                                                                   \
		__asm__ volatile("" : : "r"(&blank) : "memory");                                   \
		return probesample_keep(&blank);                                                   \
	}                                                                                          \
	static int probesample_keep(const struct probesample_hit *(hit))
