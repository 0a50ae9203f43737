# shellcheck shell=bash
# needs: realtime
# slow: yes
# machine: counted
# A late timer of any kind is part of the wait of the victim that it wakes.

# shellcheck source=tests/victims.sh
. "$TESTS/victims.sh"

# The hog is below the victim, and outranks only the thread that fires the victim's timer.
test_behind_the_timer_thread() {
	local timer
	for timer in timerfd epoll posix itimer; do
		start_victim chrt -f 80 victim $timer 120 3000
		beside_victim 'chrt -f 40 busy spin 20' -p $stopped
		expect_worst_wait '.late_timer_ns > 16e6 and .cause == "higher_priority_task" and .main_holder == "busy"' \
			'(.timer_thread | test("^(ktimers|ksoftirqd)/0$")) and .is_lower_bound == false'
		expect report '.verdict[0] | test("its timer was late while k.*/0, .* behind real-time tasks: busy")'
	done
}

test_fails_the_gate() {
	start_victim chrt -f 80 victim timerfd 120 3000
	expect_status 4 preemptlat --comm victim --fail-above 2ms -- \
		sh -c "kill -CONT $stopped; sleep 0.05; chrt -f 40 busy spin 10"
}

# The timer wheel counts in ticks, of 4 ms here, and the victim's own measure includes its rounding.
test_socket_timeout_is_a_lower_bound() {
	start_victim chrt -f 80 victim socket 200 4000
	beside_victim 'chrt -f 40 busy spin 80' -p $stopped
	expect report ".victims[0] | .is_lower_bound and .max_ns > 60e6 and .max_ns <= $(cat timed)" \
		'.victims[0] | .cause == "higher_priority_task" and .main_holder == "busy"' \
		'.verdict[0] | test("waited at least")'
}

# The timer's thread has the CPU, and spends it in another task's timer.
test_behind_a_slow_timer() {
	start_victim chrt -f 80 victim timerfd 500 1000
	beside_victim 'inject softirq 30000 1' -p $stopped --period 1s
	expect_worst_wait '.late_timer_ns > 28e6 and .cause == "softirq" and .function == "process_timeout"'
}

# needs: !realtime
# needs: !bpf_cookies
# needs: arm64
test_behind_an_irq_off_section() {
	local timer
	for timer in timerfd posix; do
		start_victim chrt -f 80 victim $timer 500 1000
		beside_victim 'inject irq 30000 1' -p $stopped
		expect_worst_wait '.late_timer_ns > 28e6 and .cause == "kernel_code" and .held_by[0].comm == "inject"' \
			'.timer_thread == null'
	done
}

# needs: realtime
# needs: preempt_none
test_expiry_in_the_past_is_not_lateness() {
	preemptlat -j --comm victim -- chrt -f 80 victim past >report
	expect report '.waits.count >= 6 and .waits.max_ns < 100e6'
}
