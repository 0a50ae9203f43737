# shellcheck shell=bash
# needs: sanitizers
# needs: !bpf_cookies
# needs: arm64
# machine: counted
# Tracepoints and USDT probes, alone and beside functions.

# shellcheck source=tests/checks.sh
. "$TESTS/checks.sh"

# sample OPTION... -- COMMAND...: leaves `report` and `samples`.
sample() {
	probesample record -j "$@" >report 2>err
	probesample script -j >samples
}

test_tracepoint_with_stack() {
	sample signal:signal_generate -f 'sig == 10' -a 'sig,task->comm,own=task == current,uid' -g -- questions signal 4 10
	expect report '.matched == 4 and .lost == 0' '.sites | map([.kind, .name, .address]) == [["tracepoint", "signal:signal_generate", null]]'
	expect_lines samples 'all(.name == "signal:signal_generate" and .args == {sig: 10, "task->comm": "questions", own: 1, uid: 0})' \
		'all(.stack | (.[0] | test("send_signal")) and index("send_signals") and (any(test("bpf")) | not))'
	probesample record signal:signal_generate -- questions signal 1 10 >/dev/null
	probesample script >text
	expect_text text '^[0-9.]+  questions  pid: .*  signal:signal_generate  sig=10 info=0x[0-9a-f]+ task=0x[0-9a-f]+ group=1 result=1$'
}

test_several_sites() {
	sample signal:signal_generate do_epoll_wait do_epoll_wait -a sig,epfd -f 'probe != "signal:signal_generate" || sig == 10' -- \
		sh -c 'questions signal 1 10; waits fail 2'
	expect_lines samples 'map([.name, .args.sig, .args.epfd]) ==
		[["signal:signal_generate", 10, null], ["do_epoll_wait", null, -1], ["do_epoll_wait", null, -2]]'
	probesample report --by probe -j >groups
	expect groups '.groups | map([.value, .samples]) == [["do_epoll_wait", 2], ["signal:signal_generate", 1]]'
	sample -x libc.so.6 kill signal:signal_generate -a 'number=probe == "kill" ? (int)arg1 : sig,current->comm' -g -- questions signal 1 12
	expect_lines samples '.[:2] | map([.name, .args.number, .args["current->comm"], .frames[0].kind]) ==
		[["kill", 12, "questions", "user"], ["signal:signal_generate", 12, "questions", "kernel"]]'
}

# needs: sanitizers
# needs: arm64
test_kernel_variables() {
	sample raw_syscalls:sys_enter -a 'curr=runqueues.curr->pid,size=sizeof(struct iphdr),cgroup,path=cgroup_path(cgroup)' -- questions nap 0
	expect_lines samples "all(.args == {curr: .tid, size: 20, cgroup: $(stat -c %i /sys/fs/cgroup), path: \"/\"})"
	! has arm64 || return 0
	sample do_epoll_wait -a 'watches=*(long *)&max_user_watches' -- waits fail 1
	expect samples ".args.watches == $(cat /proc/sys/fs/epoll/max_user_watches)"
	expect_refusal 2 'write \*\(TYPE \*\)&jiffies' probesample record do_epoll_wait -a jiffies
}

# needs: any
test_every_tracepoint_has_names() {
	grep -v '^syscalls:' /sys/kernel/tracing/available_events | sort >events
	hide /sys/kernel/tracing
	hide /sys/kernel/debug
	probesample list -j '*:*' >report
	expect report ".sites | length == $(grep -c ' __traceiter_[a-zA-Z0-9_]*$' /proc/kallsyms)" \
		'.sites | all(.variables | any(.type == null) | not)' \
		'[.sites[] | select(.variables[0].name == "arg0")] == []'
	gojq -r '.sites[].name' report | grep -v '^\*:' | sort >listed
	expect_equal "$(comm -3 events listed | grep -v '^ftrace:')" ''
	expect_refusal 2 'did you mean sched:sched_switch' probesample list skb:sched_switch
	expect_refusal 3 'overflow' probesample record '*:sched_set_need_resched_tp' -- true
}

# Each read of the bad pointer faults, which fires the tracepoint again.
# needs: sanitizers
# needs: !bpf_cookies
test_program_does_not_recurse() {
	probesample record -j exceptions:page_fault_kernel --count-by '*(long *)8' -- dd if=/dev/zero of=/dev/null bs=100k count=1 >report
	expect report '.counts | map(.key) == [null]' '.hits > 0 and .lost_by_cause.missed_hit >= .hits'
}

test_usdt_operands() {
	sample 'usdt:forms:*' -a arg0,arg1,arg2,arg3,arg4,arg5,arg6,arg7,arg8 -- usdt_forms
	expect_text err '^semaphore 1$'
	# shellcheck disable=SC2016
	expect_lines samples 'map({(.name[11:]): [.args | to_entries | sort_by(.key)[].value]}) | add == {
		registers: [305463294, -2, 65534, -2, 255, 2, 2, -7, 16],
		memory: [100, 101, -102, 101, 100, 103, -102, -102, null],
		unreadable: [null, null, null, 100, null, null, null, null, null],
		guarded: [range(9) | null]}' 'all(.stack[0] == "fire" or .name == "usdt:forms:guarded")'
	sample -x usdt_forms usdt:registers -- usdt_forms
	expect_text err '^semaphore 0$'
	expect samples '.args.arg7 == -7'
}

# Where gdb cannot read an operand, its answer for the unoptimised build stands in.
# needs: any
test_usdt_values_agree_with_gdb() {
	local answers
	for answers in /corpus/usdt-*.hits; do
		sample -x "${answers%.hits}" 'usdt:shop:*' -f 'probe != "usdt:shop:close__down"' -a "$(echo arg{0..11} | tr ' ' ,)" -- "${answers%.hits}"
		# shellcheck disable=SC2016
		gojq -n --slurpfile gdb "$answers" --slurpfile plain /corpus/usdt-clang-O0.hits --slurpfile ours samples '
			[$gdb, $ours, $plain] | transpose | map(.[1] as $own | .[2] as $unoptimised | .[0] | select(.[0] == $own.name) |
				.[1:] | to_entries[] | {gdb: .value, ours: $own.args["arg\(.key)"], unoptimised: $unoptimised[.key + 1]}) |
			{values: length, unread: map(select(.ours == null)) | length, unread_by_gdb: map(select(.gdb == null)) | length,
				differ: map(select((.gdb // .unoptimised) != .ours))}' >result
		note "${answers##*/}: $(gojq -c . result)"
		expect result '.values == 96 and .unread == 0 and .differ == []'
	done
	sample -x /corpus/usdt-gcc-O2 usdt:shop:close-down -a 'str(arg0),total' -- /corpus/usdt-gcc-O2
	expect samples '.args == {"str(arg0)": "/corpus/usdt-gcc-O2", total: 1234567890375}'
}
