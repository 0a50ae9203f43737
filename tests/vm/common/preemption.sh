# shellcheck shell=bash
# machine: counted
# Counts stay exact when a real-time task preempts another task inside our BPF programs.

# shellcheck source=tests/checks.sh
. "$TESTS/checks.sh"

MODEL=/sys/kernel/debug/sched/preempt

# The preempting models that this kernel can be switched to, or "own" if it offers none.
preempting_models() {
	grep -oswE 'full|lazy' $MODEL || echo own
}

# needs: graph_fprobes
# needs: trampolines preempt_none !graph_fprobes
# needs: !preempt_count
# needs: kprobe_links !graph_fprobes
# needs: realtime
# needs: realtime !graph_fprobes
test_exact_by_default() {
	local model
	[ ! -e $MODEL ] || afterwards "echo $(sed 's/.*(\(.*\)).*/\1/' $MODEL) >$MODEL"
	for model in $(preempting_models); do
		[ "$model" = own ] || echo "$model" >$MODEL
		start_tool report epollcount -j --comm waits
		beside_busy_task waits nothing 1000 0
		expect report '.calls == 1000' '.lost == 0' '.processes[0] | .events == 0 and .empty_polls == 1000'
	done
}

# needs: graph_fprobes
test_other_system_calls_pay_nothing() {
	local bare watched
	bare=$(busy waits 2000)
	watched=$(epollcount -j -o report -- busy waits 2000)
	note "instructions for a wait and for another call on $GUEST: $bare bare, $watched watched"
	expect report '.backend == "fprobe"' '.calls == 20000'
	expect_equal "${watched#* }" "${bare#* }"
}

# The background task is preempted inside the uprobe's program. Its arguments are all larger than
# the real-time task's, so a mix-up would change the counts.
# needs: preempt_full
# needs: preempt_full !uprobe_links
# needs: realtime
test_uprobes_keep_their_values() {
	local side
	has realtime || use_preemption_model full
	calls probed 1000000000000 0 &
	sleep 0.01
	for side in '' --return; do
		start_tool report probesample record -j -x calls probed $side --count-by 'arg1 < 0x1000000000000000 + 300'
		chrt -f 50 calls probed 300 37
		stop_tool INT
		expect report '.counts | map(.key) == [0, 1] and .[1].count == 300' '.lost == 0'
	done
}
