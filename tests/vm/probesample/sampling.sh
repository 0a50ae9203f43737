# shellcheck shell=bash
# needs: any
# needs: !bpf_cookies
# slow: yes
# machine: counted
# probesample: which hits become samples, and the user's own filter.

# shellcheck source=tests/checks.sh
. "$TESTS/checks.sh"

test_arguments_from_btf() {
	probesample record do_epoll_wait -a epfd -f 'epfd < -50' -j -- waits fail 100 >report
	expect report '.hits == 100' '.samples == 50' '.note | test("-dbg")'
	probesample script -j >samples
	expect_lines samples 'map(.args.epfd) == [range(-51; -101; -1)]'

	echo text >wanted
	probesample record vfs_read -a 'file->f_inode->i_ino,count' -j \
		-f 'file->f_path.dentry->d_name.name == "wanted"' -- dd if=wanted bs=77 count=1 status=none >/dev/null
	probesample script -j >samples
	expect samples ".args == {\"file->f_inode->i_ino\": $(stat -c %i wanted), count: 77}"
	probesample record do_sys_openat2 -f 'filename ~ "*ted"' -- cat wanted >/dev/null
	probesample script -j >samples
	expect samples '.args.filename == "wanted"'
}

test_long_string_is_marked_and_undecided() {
	local name
	name=/$(printf 'x%.0s' {1..300})
	probesample record do_sys_openat2 -f 'filename ~ "/xx*"' -- cat "$name" >/dev/null 2>&1 || true
	probesample script -j >samples
	expect samples '.args.filename | test("^/x{246}[.]{3}$")' '.args_cut_short == ["filename"]'
	probesample record do_sys_openat2 -f 'filename ~ "/x*y"' -j -- cat "$name" >report 2>/dev/null || true
	expect report '.matched == 0' '.unknown == 1'
}

test_random_and_rate() {
	probesample record do_epoll_wait --every 10 --random -a epfd -j -- waits fail 5000 >report
	expect report '.samples | . > 350 and . < 650'
	probesample script -j >samples
	expect_lines samples 'map(.args.epfd % 10) | unique | length == 10'
	probesample record -x calls probed --max-rate 100 -j -- calls probed 1000 1000 >report
	expect report '.samples | . > 100 and . < 125' '.samples + .rate_limited == 1000' '.lost == 0'
}

test_overhead_limit() {
	expect_status 0 probesample record do_epoll_wait -f 0 --max-overhead 5 -j -- busy call 2000000 1
	expect_text err 'more than --max-overhead allows: detaching'
	sed -i 1d out
	expect out '.detached' '.hits > 0 and .hits < 2000000' '.command_status == 0'
	probesample record -x calls probed --max-overhead 5% -j -- calls probed 600 1000 >report
	expect report '.detached == false' '.hits == 600'
}

test_own_filter() {
	probesample record do_epoll_wait --bpf /corpus/every_other.bpf.o -j -- waits fail 111 >report
	expect report '.hits == 111' '.samples == 56'
	probesample record -x /corpus/pie t_item -a 'colour,item->name' --bpf /corpus/by_name.bpf.o -j -- \
		/corpus/pie >report
	expect report '.hits == 3' '.samples == 1'
	probesample record do_epoll_wait -g -a epfd --bpf /corpus/large_stack.bpf.o -j -- waits fail 10 >report
	expect report '.hits == 10' '.samples == 5'
	probesample record do_epoll_wait --calls 1 -g -a epfd --bpf /corpus/large_stack.bpf.o -j -- waits fail 10 >report
	expect report '.hits == 10' '.samples == 5'
	expect_equal "$(find /sys/fs/bpf -type f ! -name '*.debug')" ''
}

# needs: any
test_pinned_filter_is_retuned() {
	afterwards rm -r /sys/fs/bpf/mine
	start_tool report probesample record -x calls probed -a '(u8)arg2' -j \
		--bpf /corpus/at_least.bpf.o --pin /sys/fs/bpf/mine
	calls probed 100
	bpftool map update pinned /sys/fs/bpf/mine/limit key 0 0 0 0 value 90 0 0 0 0 0 0 0
	calls probed 100
	stop_tool TERM
	expect report '.hits == 200' '.samples == 110'
	probesample record -x calls probed -a '(u8)arg2' -j --bpf /corpus/at_least.bpf.o \
		--pin /sys/fs/bpf/mine -- calls probed 100 >report
	expect report '.samples == 10'
}

# needs: any
test_bad_filters_are_refused() {
	local record=(probesample record -x calls probed -a arg0 -d 1 --bpf)
	expect_refusal 2 'the verifier rejects.*invalid mem access' "${record[@]}" /corpus/unsafe.bpf.o
	expect_refusal 2 'defined_nowhere' "${record[@]}" /corpus/unresolved.bpf.o
	head -c 900 /corpus/every_other.bpf.o >short.o
	expect_refusal 2 'short.o is (not a valid BPF object|corrupt)' "${record[@]}" short.o
	expect_refusal 2 'cannot be loaded.*BPF FS' "${record[@]}" /corpus/at_least.bpf.o --pin /tmp/pins
	[ ! -e probesample.data ]
}

# needs: any
# needs: bpf_cookies !kprobe_links
test_refused_site_is_skipped() {
	probesample record 'do_[ei][pn][ot][l3]*' -j -- waits fail 3 >report
	expect report '.sites | any(.name == "do_int3" and (.skipped | test("forbids")))' \
		'.sites | any(.name == "do_epoll_wait" and .hits == 3 and .skipped == null)'
}

# The process's files exist only in its own mount namespace.
test_process_in_a_container() {
	mkdir app
	start_stopped unshare -m sh -c 'mount -t tmpfs none app; cp /usr/bin/calls app/inside
		exec app/inside stopped 9 1000'
	[ ! -e app/inside ]
	start_tool report probesample record -x "$PWD/app/inside" probed -g -j -p "$stopped"
	kill -CONT "$stopped"
	wait "$tool"
	probesample report -j >stacks
	expect stacks '.samples == 9' '.stacks[0].stack[:2] == ["probed", "call_probed"]'
}
