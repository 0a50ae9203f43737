#!/usr/bin/env bash
# Runs in a guest, and prints what it offers: NAME for each capability that it has, and !NAME for each
# that it lacks. A test's "# needs:" lines use these words. None goes by the kernel's version.

configured() {
	grep -qx "CONFIG_$1=y" /config 2>/dev/null || zcat /proc/config.gz 2>/dev/null | grep -qx "CONFIG_$1=y"
}

# Whether the kernel's BTF has a function, type or enumerator of that name.
declares() {
	[[ $declared == *"$1"* ]]
}

offers_model() {
	grep -qsw "$1" /sys/kernel/debug/sched/preempt && ! configured PREEMPT_RT
}

switches_ftrace_off() {
	echo 0 >/proc/sys/kernel/ftrace_enabled && echo 1 >/proc/sys/kernel/ftrace_enabled
}

# capability NAME COMMAND...
capability() {
	if "${@:2}" >/dev/null 2>&1; then echo "$1"; else echo "!$1"; fi
}

# One pass over the BTF, for all the names that this file asks about.
declared=$(strings /sys/kernel/btf/vmlinux | grep -Fxf <(sed -n 's/^capability [a-z_0-9]* declares //p' "$0"))

# The machine, and how it was booted.
capability arm64 configured ARM64
capability pointer_auth grep -qw paca /proc/cpuinfo
capability retpolines grep -qi retpoline /sys/devices/system/cpu/vulnerabilities/spectre_v2
capability huge_pages grep -qF '[always]' /sys/kernel/mm/transparent_hugepage/enabled

# The scheduler.
capability realtime configured PREEMPT_RT
capability preempt_count configured PREEMPT_COUNT
capability preempt_none offers_model none
capability preempt_full offers_model full
capability preempt_lazy offers_model lazy
capability preemptirq_tracepoints declares btf_trace_preempt_disable
capability rt_groups configured RT_GROUP_SCHED
capability fair_server declares fair_server_init
# A throttled task runs on until it returns to user mode.
capability task_throttling declares throttle_cfs_rq_work

# Kernel hooks.
capability bpf_cookies declares bpf_cookie
capability counted_skips declares BPF_CGROUP_UNIX_CONNECT
capability trampolines configured DYNAMIC_FTRACE_WITH_DIRECT_CALLS
capability trampoline_links declares BPF_TRACE_FENTRY_MULTI
capability kprobe_links configured FPROBE
# The returns of a kprobe link go through the function graph tracer, which cannot run out of slots.
capability graph_fprobes declares fprobe_return
capability link_stacks offers link-stacks
capability preemptible_tracepoints offers preemptible-tracepoints
capability ftrace_switch switches_ftrace_off
capability frame_pointer_unwinder configured UNWINDER_FRAME_POINTER

# Uprobes.
capability uprobe_links declares BPF_TRACE_UPROBE_MULTI
capability uprobe_sessions declares BPF_TRACE_UPROBE_SESSION
capability nop_calls offers nop-calls "$(cat /sys/bus/event_source/devices/uprobe/type)"

# The rest.
capability seccomp configured SECCOMP_FILTER
capability hyperv declares __sysvec_hyperv_callback
capability v1_freezer grep -qw freezer /proc/cgroups
# A kernel that we build comes with its modules, and with a vmlinux that has DWARF.
capability own_build test -d /modules
