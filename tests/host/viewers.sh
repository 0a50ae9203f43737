# shellcheck shell=bash
# needs: own_build
# slow: test-all
# A recording is made in a guest, and read here by us and by other viewers.

# shellcheck source=tests/checks.sh
. "$TESTS/checks.sh"
# shellcheck source=tests/guests.sh
. "$TESTS/guests.sh"
# shellcheck source=tests/browser.sh
. "$TESTS/browser.sh"

# record_in_guest ARGUMENT...
record_in_guest() {
	echo "probesample record $* &>/dev/null && base64 probesample.data" >job
	boot_guest "$GUEST" job | base64 -d >probesample.data
}

record_malloc() {
	record_in_guest -x libc.so.6 malloc -g -f "'arg0 == 4242'" -- \
		sh -c "'/corpus/chain-gcc-g; /corpus/chain-gcc-g; /corpus/classes; jit named 700000'"
}

test_pprof_and_perf_script() {
	record_malloc
	probesample report --format pprof --by process -o profile.gz
	HOME=$PWD go tool pprof -traces -lines profile.gz >traces
	expect_text traces '^ +middle .*chain.c:24 \(inline\)$' '^ +outer .*chain.c:30$' 'group: +jit [0-9]+$'
	HOME=$PWD go tool pprof -top -cum profile.gz >top
	expect_text top '^ +6 +100% +100% +6 +100% +malloc$' ' 2 33.33% +outer$'

	probesample report --format perf-script >text
	expect_equal "$(grep -cE '^\S.* [0-9]+/[0-9]+ \[[0-9]+\] [0-9.]+: 1 malloc:$' text)" 6
	expect_equal "$(grep -cE $'^\t *[0-9a-f]+ .+ \\([^)]*\\)$' text)" \
		"$(probesample script -j | gojq -s 'map(.stack | length) | add')"
}

test_newer_perf_has_no_warnings() {
	local perf command
	perf=$("$TESTS/../tools/newer-peer.sh" perf) || { [ $? -eq 77 ] && skip "the mirror lacks Debian's testing suite"; }
	for command in 'do_epoll_wait '{-g,'-a epfd'}' -- waits fail 100' '-x calls probed -g -- calls probed 100'; do
		record_in_guest "$command"
		expect_status 0 "$perf" script -i probesample.data -G -F comm,tid
		expect_equal "$(wc -l <out) $(cat err)" '100 '
		expect_status 0 "$perf" report -i probesample.data --stdio
		expect_text out '^# Samples: 100 '
		expect_equal "$(cat err)" ''
	done
}

test_flame_graph_with_markup_in_names() {
	record_malloc
	probesample report --format html -o page.html
	expect_no_text page.html 'https?:|<link|<script src|<img'
	browse --screenshot="$BUILD/test-logs/flames.png" "file://$PWD/page.html"
	drive page.html flames.js >found
	expect found '.images == 0' '.markup_frames == 3' '.outer_width | . > 33 and . < 34' \
		'.outer_width_zoomed == 100' '.matches == "Matches: 1 sample, 16.7%"'
}

test_bpf_frames_on_another_machine() {
	local kernel
	kernel=$("$TESTS/../tools/vm/kernel.sh" "$GUEST")
	record_in_guest bpf_get_socket_uid -g -- programs alternate 20 0
	probesample script -j --vmlinux "$kernel/vmlinux" >samples
	# shellcheck disable=SC2016
	expect_lines samples 'length == 20' 'all(.comm as $name | .stack | any(endswith("_" + $name)))' \
		'all(.frames | any(.function == "bpf_test_run" and (.file | endswith("test_run.c"))))'
	touch empty
	expect_refusal 2 'not a copy of /proc/kallsyms' probesample script --kallsyms empty
	nm -n "$kernel/vmlinux" | grep -v ' _stext$' >moved
	nm -n "$kernel/vmlinux" | sed -n 's/000 T _stext$/040 T _stext/p' >>moved
	expect_refusal 2 'not the whole list of the kernel' probesample script --kallsyms moved
}

record_calls() {
	record_in_guest -x callees t_request --calls 2 --also t_plugin -- callees serve 3 300000
	probesample report -j >merged
}

test_call_times_in_pprof() {
	record_calls
	probesample report --format pprof -o profile.gz
	HOME=$PWD go tool pprof -top -cum -unit ns profile.gz >top
	expect_text top " $(gojq '.calls[] | select(.function == "t_wait").total_ns' merged)ns +[0-9.]+% +t_wait$"
}

# Its table has three or four digits of each function's total time.
test_calls_in_speedscope() {
	local page function shown
	page=$("$TESTS/../tools/speedscope.sh") || skip 'npm cannot fetch speedscope'
	record_calls
	echo "speedscope.loadFileFromBase64('calls.json', '$(probesample report --format chrome-trace | base64 -w0)')" >load.js
	browse --use-angle=swiftshader --enable-unsafe-swiftshader --allow-file-access-from-files --virtual-time-budget=10000 \
		--dump-dom "file://$page/index.html#localProfilePath=$PWD/load.js&view=sandwich" |
		sed 's/<tr/\n&/g; s/<[^>]*>/ /g' >table
	for function in t_request t_wait t_load t_finish; do
		shown=$(sed -En "s/^ *([0-9.]+)(s|ms|µs) .* $function( .*)?$/\1 * \2/p" table | sed 's/µs/1e3/; s/ms/1e6/; s/s/1e9/')
		expect merged "[.calls[] | select(.function == \"$function\").total_ns] | add / (${shown:?}) | . > 0.99 and . < 1.01"
	done
}
