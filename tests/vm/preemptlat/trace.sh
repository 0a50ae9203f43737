# shellcheck shell=bash
# needs: preemptirq_tracepoints
# machine: counted
# preemptlat's trace engine, with ftrace as the oracle.

# shellcheck source=tests/checks.sh
. "$TESTS/checks.sh"

TRACING=/sys/kernel/tracing
TRIES=5
declare -A SITE=([preempt]=bpf_prog_test_run_raw_tp [irq]=do_timerfd_settime)

test_twenty_sections() {
	local cases='[.worst[] | select(.ns > 1e6)]'
	preemptlat -j -- inject preempt 5000 20 >report
	note "trace engine: $(gojq -c "$cases | map(.ns) | [length, min, max]" report)"
	expect report '.engine == "trace" and .measures == "sections" and .period_ns == null' \
		"$cases | length == 20 and all(.ns >= 4950000 and .ns <= 5050000)" \
		"$cases | all(.kind == \"preempt\" and .cpu == 0 and .comm == \"inject\" and
			.context == \"task\" and .opened_in == \"${SITE[preempt]}\" and
			.closed_in == .opened_in and .end_stack[0] == .closed_in and
			any(.stack[]; endswith(\"_inject_preempt\")))" \
		'.preempt.cpus[0].buckets | last == {gt_ns: 4194304, le_ns: 8388608, count: 20}' \
		'.preempt.p999_ns | . > 4.8e6 and . < 5.2e6' '.lost == 0'
}

test_idle_is_no_section() {
	sleep 2
	preemptlat -j -d 2 >report
	expect report '.engine == "trace"' '.preempt.count > 0' '.preempt.max_ns < 1e6' \
		'.irq.max_ns < 1e6' '.worst | any(.pid == 0) | not' '.lost == 0'
}

# least_under_tracer TRACER COMMAND...: the lowest of the readings that COMMAND prints. ftrace keeps
# the longest section of any task, and an interrupt at the end of the injected one lengthens it.
# Both errors only raise a reading.
least_under_tracer() {
	echo 0 >$TRACING/options/function-trace
	echo "$1" >$TRACING/current_tracer
	"${@:2}" >readings
	echo nop >$TRACING/current_tracer
	sort -n readings | sed -n 1p
}

# With builtins only: starting a program makes longer sections than the shortest injected one.
ask_ftrace_about_module() {
	local longest try
	for ((try = 0; try < TRIES; try++)); do
		echo 0 >$TRACING/tracing_max_latency
		echo 1 >/sys/kernel/preemptirq_delay_test/trigger
		read -r longest <$TRACING/tracing_max_latency
		echo "$longest"
	done
}

# expect_site KIND FUNCTION COUNT MICROSECONDS FTRACE_MICROSECONDS
expect_site() {
	local site="[.sites[] | select(.kind == \"$1\" and .function == \"$2\")][0]"
	note "$1 $4 us in $2: ours $(gojq "$site.max_ns" report) ns, ftrace's $5 us"
	expect report "$site | .count == $3" "$site | .total_ns >= $3 * $4 * 1000" \
		"$site | (.max_ns / 1000 - $5 | fabs) <= ([5, $5 / 100] | max)" \
		".$1.cpus[0].buckets | any(.gt_ns < $4 * 1000 and $4 * 1000 <= .le_ns and .count >= $3)"
}

check_bpf_injector() {
	local kind=$1 length theirs
	for length in 50 5000 200000; do
		theirs=$(INJECT_ASK_FTRACE=1 least_under_tracer "$2" inject "$kind" $length $TRIES)
		preemptlat -j --kind "$kind" --threshold 45us -- inject "$kind" $length 2 >report
		expect_site "$kind" "${SITE[$kind]}" 2 $length "$theirs"
	done
}

test_preempt_sections_match_ftrace() {
	check_bpf_injector preempt preemptoff
}

test_irq_sections_match_ftrace() {
	check_bpf_injector irq irqsoff
}

# The module is loaded after the tool has started. It cannot keep clear of the tick as the
# BPF injector does, so our side also takes the least of several runs.
check_delay_module() {
	local kind=$1 length theirs try
	afterwards 'rmmod preemptirq_delay_test 2>/dev/null'
	for length in 50 5000 200000; do
		for try in 1 2 3; do
			preemptlat -j --kind "$kind" --threshold 45us -- \
				insmod /modules/preemptirq_delay_test.ko test_mode="$kind" delay=$length
			[ $try = 3 ] || rmmod preemptirq_delay_test
		done >reports
		gojq -sc 'min_by(.sites[] | select(.function == "execute_preemptirqtest").max_ns)' \
			reports >report
		theirs=$(least_under_tracer "$2" ask_ftrace_about_module)
		expect_site "$kind" execute_preemptirqtest 1 $length "$theirs"
		rmmod preemptirq_delay_test
	done
}

test_module_preempt_sections() {
	check_delay_module preempt preemptoff
}

test_module_irq_sections() {
	check_delay_module irq irqsoff
}

test_canary_finds_module_sections() {
	afterwards rmmod preemptirq_delay_test
	preemptlat -j --engine canary -- \
		insmod /modules/preemptirq_delay_test.ko test_mode=alternate burst_size=2 delay=5000 >report
	expect report '.worst[:2] | (map(.kind) | sort == ["irq", "preempt"]) and
		all(.ns > 4e6 and .ns < 5.1e6 and any(.stack[]; test("preemptirqtest")))'
}

# Prints our count of sections and ftrace's, for a loop. ftrace traces for a slightly shorter time,
# so the counts differ by a constant.
count_both() {
	echo >$TRACING/trace
	preemptlat -j --kind "$1" -- sh -c "echo 1 >$TRACING/tracing_on; busy pipe $2 >/dev/null
		echo 0 >$TRACING/tracing_on" >report
	echo "$(gojq ".$1.count" report)" "$(sed -n '/entries-written/{s|.*/\([0-9]*\) .*|\1|p;q}' $TRACING/trace)"
}

test_counts_match_ftrace_events() {
	local kind ours theirs base_ours base_theirs
	set_until_end $TRACING/tracing_on 0
	for kind in preempt irq; do
		set_until_end $TRACING/events/preemptirq/${kind}_enable/enable 1
		read -r base_ours base_theirs < <(count_both $kind 0)
		read -r ours theirs < <(count_both $kind 50000)
		echo 0 >$TRACING/events/preemptirq/${kind}_enable/enable
		ours=$((ours - base_ours)) theirs=$((theirs - base_theirs))
		note "$kind sections in a system call loop: ours $ours, ftrace's $theirs"
		[ "$theirs" -gt 100000 ]
		[ $(((ours - theirs) ** 2)) -le $(((theirs / 200) ** 2)) ]
	done
}

# With --kind preempt, as on a kernel that has only that pair of tracepoints.
test_handlers_on_an_idle_cpu() {
	preemptlat -j --kind preempt -- sh -c 'inject hardirq 7000 2; inject softirq 5000 2' >report
	expect report '.irq == null' '.worst[:4] | all(.pid == 0 and .context == .cause)' \
		'.worst[:2] | all(.cause == "hardirq" and .function == "hrtimer_wakeup" and .ns < 7.07e6)' \
		'.worst[2:4] | all(.cause == "softirq" and .function == "process_timeout" and .ns > 5e6)'
	preemptlat -j --kind irq -- inject hardirq 7000 2 >report
	expect report '.preempt == null' '.sites[0] | .count == 2 and .function == "hrtimer_wakeup"' \
		'.worst[0].context == "hardirq"'
}

# Hides the preempt_disable tracepoint in a copy of the BTF, to imitate a lockdep kernel.
test_only_the_irq_pair() {
	copy_btf_without btf_trace_preempt_disable
	preemptlat --btf types -j -- true >report
	expect report '.engine == "canary"'
	expect_status 0 preemptlat --btf types --engine trace -j -- inject irq 5000 1
	expect out '.preempt == null' '.irq.max_ns | . > 5e6 and . < 5.05e6'
	expect_text err 'no preempt tracepoints'
}

test_guest_time_is_no_section() {
	start_tool report preemptlat -j
	load_kvm
	sleep 0.3
	busy guest 40 >rounds
	stop_tool TERM
	[ "$(cat rounds)" -gt 1000000 ]
	expect report '.worst | all(.comm != "busy" or .ns < 1e6)' '.lost == 0'
}

test_forced_without_full_preemption() {
	use_preemption_model none
	expect_status 0 preemptlat -j --engine trace -- inject stretch 20000 1
	expect_text err 'cannot see long stretches'
	expect out '.preempt.max_ns < 19e6' '.meaning | test("cannot see")'
}

test_linear_buckets_and_text() {
	preemptlat -j --linear 256ns -- inject preempt 2000 3 >report
	expect report '.preempt | .overflow == 3 and (.buckets | map(.count) | add) + 3 == .count' \
		'.preempt.cpus[0].buckets | all(.le_ns % 256 == 0 and .le_ns - .gt_ns == 256)'
	preemptlat --events --threshold 1ms -- inject preempt 3000 3 >text
	expect_text text '^[0-9.]+  3.00ms  preempt  cpu: 0 .* comm: inject' '^Exact: ' \
		'2.10ms -> 4.19ms : 3 +\|\*' '^3 sections were longer than 1.00ms' \
		"^At worst, CPU 0 was held for 3.00ms by bpf, in ${SITE[preempt]}, run by inject"
}

# A spin lock that disables interrupts makes an event of each kind, of nearly the same time.
test_both_kinds_count_once() {
	preemptlat -j --threshold 1ms -- inject irq 5000 4 >report
	expect report '.worst[:8] | all(.operation == "timerfd_settime" and (.user_stack | index("start_timer")))' \
		'.worst[:8] | map(.kind) | unique == ["irq", "preempt"]' \
		'.operations[0] | .count == 4 and .total_ns > 20e6 and .total_ns < 20.2e6 and .max_ns < 5.05e6'
}

test_flood_is_counted_and_keeps_the_worst() {
	start_tool report preemptlat -j --threshold 0 --kind preempt
	kill -STOP "$tool"
	busy pipe 2000 >/dev/null
	inject preempt 5000 1
	kill -TERM "$tool"
	stop_tool CONT
	expect report '.lost_by_cause.case_without_room > 1000' '.worst[0].ns > 5e6' \
		'.over_threshold == (.causes | map(.count) | add) + .lost_by_cause.case_without_room'
}
