# shellcheck shell=bash
# needs: sanitizers
# slow: yes
# machine: smp
# probesample's recordings: those that end badly, and the reports made from good ones.

# shellcheck source=tests/checks.sh
. "$TESTS/checks.sh"

expect_perf_to_count() {
	expect_equal "$(perf script -i "$1" -G -F tid 2>/dev/null | wc -l)" "$(gojq .samples "$2")"
}

test_full_disk() {
	mkdir small
	mount -t tmpfs -o size=64k none small
	afterwards umount "$PWD/small"
	expect_status 1 probesample record -x calls probed -g -a arg2 -o small/data -- calls probed 2000
	expect_text err 'small/data is cut short, but can be read.*No space left'
	expect_status 0 probesample report -i small/data -j
	expect_text err 'was cut short'
	expect out '.cut_short' '.samples > 350' '.stacks[0].stack[:2] == ["probed", "call_probed"]'
	expect_perf_to_count small/data out
	probesample script -i small/data -j >samples
	expect_lines samples 'map(.args.arg2) == [range(length) % 256]'
}

test_max_size() {
	probesample record -x calls probed -g --max-size 64K -j -- calls probed 3000 >report 2>err
	expect_text err 'has reached --max-size'
	expect report '.detached' '.samples > 300' '.samples + .lost == .hits' '.lost_by_cause.max_size > 0'
	[ "$(stat -c %s probesample.data)" -le 65536 ]
	probesample report -j >stacks
	expect stacks '.cut_short' ".samples == $(gojq .samples report)" '([.losses[].count] | add) == .lost'
	expect_perf_to_count probesample.data stacks
}

test_losses_are_located_in_time() {
	start_tool report probesample record -x calls probed -g -a arg2 --buffer 128K -j
	kill -STOP "$tool"
	calls probed 100
	kill -CONT "$tool"
	sleep 1
	calls probed 1
	stop_tool INT
	probesample script -j >samples 2>/dev/null
	probesample report -j >stacks 2>/dev/null
	expect stacks '.losses | length == 1' '.losses[0].count == 101 - .samples' \
		".losses[0] | $(gojq -s '.[0].time_ns' samples) < .from_ns and .from_ns < .to_ns" \
		".losses[0].to_ns < $(gojq -s '.[-1].time_ns' samples) - 5e8"
}

test_live() {
	start_tool live probesample record -x calls probed -g -a arg2 --live -j
	calls probed 3
	wait_until grep -q '"arg2":2' live
	stop_tool INT
	probesample script -j >samples
	expect_equal "$(head -n 3 live)" "$(cat samples)"
	expect_lines live '.[3] | .type == "report" and .samples == 3'

	{ probesample record -x calls probed --live -- calls probed 3000 1000 2>err || true; } | head -n 1 >first
	expect_text err 'Broken pipe'
	probesample report -j >stacks
	expect stacks '.cut_short == false'
}

test_groups_and_caller_tree() {
	probesample record -x libc.so.6 malloc -f 'arg0 > 50000' -g -- \
		sh -c 'calls allocate 7 3; calls allocate 0 2' >/dev/null
	probesample report -j >all
	expect all '.callers[:3] | map([.depth, .function, .count]) == [[0, "malloc", 12], [1, "inner", 12], [2, "middle", 7]]' \
		'.callers | map(select(.depth == 2) | [.function, .count]) == [["middle", 7], ["allocate", 5]]'
	probesample report -j --by process >out
	expect out '.groups | map([.comm, .samples, (.stacks | length)]) == [["calls", 10, 2], ["calls", 2, 1]]'
	probesample report -j --by arg0 >out
	expect out '.groups | map([.value, .samples]) == [[77777, 7], [55555, 5]]'
	probesample report -j --by site -f 'arg0 < 60000 && comm ~ "c*s"' >out
	expect out '.samples == 5 and .filtered_out == 7' '.groups | map([.site, .name]) == [[0, "malloc"]]'
	probesample report --format folded --by 'arg0 / 10000' >out
	expect_text out '^arg0 / 10000=7;_start;.*;main;allocate;outer;middle;inner;malloc 7$'
	probesample report >out
	expect_text out '^ +58.3% +7  \+- middle$'
	expect_refusal 2 "column 1: the recording lacks what 'arg1' needs: it has arg0, pid" probesample report -f 'arg1 > 0'
}

test_filter_on_a_value_within_another() {
	local values='file->f_path.dentry,file->f_path.dentry->d_inode->i_size'
	probesample record vfs_write -a "$values" -- sh -c 'echo 12345678 >a; echo >>a' >/dev/null
	probesample script -j -f 'file->f_path.dentry->d_inode->i_size > 7 && file->f_path.dentry' >samples
	expect samples '.args["file->f_path.dentry->d_inode->i_size"] == 9'
}

# The same expression, in BPF and over what was recorded.
test_filtering_again_agrees_with_bpf() {
	local filter values='count,file->f_flags,str(file->f_path.dentry->d_name.name)'
	local job='echo one >a.conf; echo three >>b.conf; echo fifteen >c.txt'
	probesample record vfs_write -a "$values" -o all -- sh -c "$job" >/dev/null
	for filter in 'file -> f_flags & 1024' '(int)file->f_flags - 99999 < 0 && count > 4' \
		'file->f_flags - 99999 > 99999 && file->f_flags - 99999 < 0x100000000' '8 / (count - 4) == 4' \
		'str(file->f_path.dentry->d_name.name) ~ "*.conf" || count == 0' 'str(file->f_path.dentry->d_name.name) != "c.txt"'; do
		probesample record vfs_write -a "$values" -f "$filter" -- sh -c "$job" >/dev/null
		probesample script -j | gojq -c .args >in_bpf
		[ -s in_bpf ]
		expect_equal "$(probesample script -i all -f "$filter" -j 2>/dev/null | gojq -c .args)" "$(cat in_bpf)"
	done
}
