# shellcheck shell=bash
# needs: any
# needs: bpf_cookies !kprobe_links
# machine: counted
# The recipes of the manual, on stock kernels with no debug information and no tracefs.

# shellcheck source=tests/checks.sh
. "$TESTS/checks.sh"
# shellcheck source=tests/recipes.sh
. "$TESTS/recipes.sh"

test_dropped_packets() {
	hide /sys/kernel/tracing
	hide /sys/kernel/debug
	recipe 'Who drops my packets' 1 '-j -- questions drop 7 3' >report 2>err
	expect report '.lost == 0' '.key_names == ["reason", "address", "port"]' '.notes == []' \
		".counts | map(.keys + [.count]) == [
			[\"SKB_DROP_REASON_SOCKET_RCVBUFF\", \"127.0.0.3\", 7000, $(sed -n 's/^dropped //p' err)],
			[\"SKB_DROP_REASON_NO_SOCKET\", \"127.0.0.1\", 5353, 7],
			[\"SKB_DROP_REASON_NO_SOCKET\", \"127.0.0.2\", 514, 3]]"
}

test_allocations() {
	recipe 'How many bytes' 1 '-- questions allocate 3 500' >/dev/null
	expect_text flames.html '"weight":300000'
	probesample report --weight bytes --format folded >weighted
	expect_text weighted 'main;allocate;grow_cache;malloc 300000$' 'main;allocate;parse_request;malloc 12000$'
	probesample report --weight bytes -j >stacks
	expect stacks '.weight == 312000 and .samples == 503 and .unweighted == 0' \
		'.stacks | map([.stack[1], .count, .weight]) == [["grow_cache", 3, 300000], ["parse_request", 500, 12000]]' \
		'.callers[:2] | map([.function, .weight]) == [["malloc", 312000], ["grow_cache", 300000]]'
	probesample record -x libc.so.6 malloc --sum arg0 --count-by ustack --top 1 -j -- questions allocate 3 500 >report
	expect report '.sum == 312000 and .counts_left_out == 1 and .lost == 0' \
		'.counts | map([.keys[0][:4], .count, .sum]) == [[["malloc", "grow_cache", "allocate", "main"], 3, 300000]]'
}

test_failed_opens() {
	recipe 'Which opens fail' 1 '-j -- questions open 5 2' >report
	expect report '[.counts[] | select(.keys[1] | test("^/(no|dev)/")) | .keys + [.count]] ==
		[["questions", "/no/such/file", "ENOENT", 5], ["questions", "/dev/null/below", "ENOTDIR", 2]]'
}

test_one_liners() {
	one_liner 'System calls by process' questions read 1000 1
	expect report ".counts | map([.key, .count]) == [[\"questions\", $(strace questions read 1000 1 2>&1 | grep -cv '^execve\|^+++')]]"
	one_liner 'Files opened' questions open 1 1
	expect_lines samples '.[-3:] | map([.args[]] | map(tostring) | sort) ==
		[["/no/such/file", "ENOENT"], ["/dev/null/below", "ENOTDIR"], ["/dev/null", "3"]]'
	one_liner 'New programs' bash -c '/bin/true; /bin/sleep 0; :'
	# shellcheck disable=SC2016
	expect_lines samples '.[-2:] | map(.args["bprm->filename"]) == ["/bin/true", "/bin/sleep"]' \
		'.[-1].args.ppid == .[-1].pid - 2'
	one_liner 'Bytes read by process' questions read 100 5000
	expect report '.counts[0] | .key == "questions" and .sum >= 500000 and .sum < 505000'
	one_liner 'Sizes of reads' questions read 100 5000
	expect report '.histogram.buckets[-1] == {min: 4096, max: 8191, count: 100}'
	one_liner 'Time of reads' bash -c 'sleep 0.1 | questions nap 0; read -r _ < <(sleep 0.05; echo)'
	expect report '.histogram.buckets[-1] | .count == 1 and .min < 50e6 and .max > 50e6'
	one_liner 'Process events' bash -c '/bin/true; /bin/true; :'
	expect report '[.counts[] | {(.key): .count}] | add | .["sched:sched_process_fork"] == 2 and .["sched:sched_process_exit"] == 3'
	one_liner 'Calls of many functions' questions read 100 1
	expect report '.counts[0] | .key == "vfs_read" and .count >= 100 and .count < 110'
	one_liner 'Where tasks leave the CPU' questions nap 20 1000
	expect report '.counts[0] | .count == 20 and .key[:3] == ["__schedule", "schedule", "do_nanosleep"] and (.key[-1] | test("^entry_"))'
	one_liner Signals questions signal 3 10
	expect_lines samples 'map(select(.args.sig == 10)) | length == 3 and all(.args["task->pid"] == .pid)'
	one_liner 'TCP connections' questions connect 8123
	expect_lines samples 'map([.name, .args["ip(uaddr)"], .args.port]) == [["tcp_v4_connect", "127.0.0.9", 8123], ["tcp_v6_connect", "::1", 8123]]'
	one_liner 'Kinds of file read' questions read 100 1
	expect report '.counts[0] | [.key, .count] == ["zero_fops", 100]'
	expect_equal "$(wc -l <asked)" "$(sed -n '/^## One-liners/,/^## What/p' "$RECIPES" | grep -c '^| .*` |$')"
}
