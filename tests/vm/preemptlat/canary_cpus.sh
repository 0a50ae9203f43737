# shellcheck shell=bash
# slow: yes
# machine: smp
# boot: isolcpus=1 nohz_full=1
# The canary engine leaves isolated and nohz_full CPUs alone unless -C names them. The passive one need not.

# shellcheck source=tests/checks.sh
. "$TESTS/checks.sh"

canary_threads() {
	grep -lx preempt-canary /proc/"$tool"/task/*/comm | wc -l
}

test_isolated_cpu_is_left_alone() {
	start_tool report preemptlat -j
	expect_equal "$(canary_threads)" 1
	expect_no_text "/proc/$tool/status" '^VmLck:\s+0 kB'
	stop_tool TERM
	expect report '.engine == "canary"' '.cpus_not_watched == [1]' '[.preempt.cpus[].cpu] == [0]' \
		'.notes | any(.kind == "isolated_cpus" and (.message | test("--engine passive")))'
	expect_refusal 3 'lacks the preemptirq tracepoints.*--engine canary' preemptlat --engine trace
}

test_named_cpu_is_watched() {
	preemptlat -j -C 1 -- taskset 2 inject preempt 400000 2 >report
	expect report '.cpus_not_watched == [0]' '[.preempt.cpus[].cpu] == [1]' \
		'.worst | map(select(.ns > 150e6 and .cpu == 1 and .comm == "inject")) | length >= 2'
}

ticks_of_cpu_1() {
	awk '$1 == "LOC:" { print $3 }' /proc/interrupts
}

# Linux 6.17 often keeps the tick by itself, also with no tracer.
spins_without_a_tick() {
	local before
	before=$(ticks_of_cpu_1)
	taskset 2 busy spin 1000
	[ $(($(ticks_of_cpu_1) - before)) -lt 20 ]
}

# With one task, a nohz_full CPU has no tick, so the engine must say that it did not see that time.
test_passive_engine_on_a_tickless_cpu() {
	local ticks tick_ns=$((1000000000 / $(sed -n 's/^CONFIG_HZ=//p' /config)))
	ticks=$(ticks_of_cpu_1)
	start_tool report preemptlat -j --engine passive -C 1
	expect_text "/proc/$tool/status" '^Cpus_allowed_list:\s+0$' '^Threads:\s+1$'
	wait_until spins_without_a_tick
	stop_tool TERM
	ticks=$(($(ticks_of_cpu_1) - ticks))
	expect report '.cpus[0].cpu == 1' ".cpus[0].irq_observed_ns <= $ticks * $tick_ns + .irq.sum_ns" \
		'.duration_ns - .cpus[0].idle_ns - .cpus[0].irq_observed_ns > 0.5e9'
}
