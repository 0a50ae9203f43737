# shellcheck shell=bash
# needs: graph_fprobes
# slow: yes
# machine: counted
# timeout: 400
# --calls in the kernel, from BTF alone.

# shellcheck source=tests/checks.sh
. "$TESTS/checks.sh"

has arm64 && SYSCALL=__arm64_sys_ || SYSCALL=__x64_sys_

# Where the kernel's source makes each error of `failures rounds`, or the function that this is inlined in.
FIVE_ORIGINS='{mkdirat: "filename_create|lookup_one_qstr_excl", write: "write_full", listen: "sock_no_listen",
	mprotect: "do_mprotect_pkey", setsockopt: "do_tcp_setsockopt"}'
grep -q ' do_tcp_setsockopt' /proc/kallsyms || FIVE_ORIGINS=${FIVE_ORIGINS/do_tcp/tcp}
OTHER_ORIGINS='{openat: "link_path_walk", unlinkat: "shmem_rmdir", read: "generic_read_dir", lseek: "ksys_lseek|__arm64_sys_lseek",
	bind: "inet_csk_get_port", socket: "inet_create", connect: "ip_route_output_key_hash_rcu",
	kill: "check_kill_permission", mmap: "do_mmap", epoll_ctl: "do_epoll_ctl(_file)?",
	sched_setscheduler: "__sched_setscheduler", mount: "shmem_parse_one", fgetxattr: "simple_xattr_get",
	ftruncate: "do_ftruncate", shutdown: "inet_shutdown"}'

# sample OPTION... -- COMMAND...: leaves `report` and `samples`.
sample() {
	probesample record -j "$@" >report 2>err
	probesample script -j >samples 2>err
}

# expect_origins ORIGINS: each system call's last sample names it, and no earlier one is sure of another.
expect_origins() {
	local wrong
	wrong=$(gojq -sc "$1 as \$origins | map(select(.args.retval != -2 or (.name | test(\"openat\") | not))) as \$all
		| \$origins | to_entries[] | . as {key: \$call, value: \$origin}
		| \$all | map(select(.name == \"$SYSCALL\" + \$call) | .is_right = (.error_origin | test(\"^(\(\$origin))([.]|\$)\")))
		| select((last.is_right | not) or any((.is_right or .error_may_be_deeper) | not))
		| [\$call, map(.error_origin)]" samples)
	expect_equal "$wrong" ''
}

roots_of() {
	gojq -nr "$1 | keys[] | \"$SYSCALL\" + ."
}

# needs: graph_fprobes
# needs: kprobe_links !graph_fprobes
test_twenty_failing_calls() {
	local roots
	mapfile -t roots < <(roots_of "($FIVE_ORIGINS + $OTHER_ORIGINS)")
	expect_equal ${#roots[@]} 20
	sample "${roots[@]}" --calls 12 -f 'retval < 0' -- failures rounds 12
	expect report '.lost == 0' '.call_trace.hooked_functions > 1000'
	expect_origins "($FIVE_ORIGINS + $OTHER_ORIGINS)"
	# The first tree already names the target of a function pointer.
	expect_lines samples "map(select(.name == \"${SYSCALL}write\")) | first | any(.calls[]; .function == \"write_full\" and .duration_ns == null)"
	probesample report -j >merged
	expect merged '.errors | any(.origin == "shmem_rmdir" and .count >= 6)'
}

# needs: bpf_cookies !kprobe_links
# needs: !bpf_cookies
# needs: arm64
test_five_failing_calls() {
	local roots
	mapfile -t roots < <(roots_of "$FIVE_ORIGINS")
	sample "${roots[@]}" --calls 8 -f 'retval < 0' -- failures rounds 15 1
	expect report '.lost == 0'
	expect_origins "$FIVE_ORIGINS"
}

# The README's example. Its way leads through two function pointers.
# needs: retpolines
# needs: pointer_auth
test_function_pointers() {
	sample "${SYSCALL}bind" --calls 6 -f 'retval < 0' -- failures rounds 6
	expect_lines samples 'last.error_origin == "inet_csk_get_port"' 'any(.[].calls[].function; test("thunk|^__pi_")) | not'
}

# needs: retpolines
test_refused_connection() {
	sample "${SYSCALL}connect" --calls 12 -f 'retval < 0' -- origins refused 4
	expect_lines samples 'last | .error_origin == "__inet_stream_connect" and .args.retval == -111'
}

# Its name is like those of the functions that BPF programs call.
test_check_of_a_new_map() {
	sample __sys_bpf --calls 3 -f 'retval < 0' -- origins keyless 4
	expect_lines samples 'last.error_origin == "htab_map_alloc_check"'
}

# Prints "depth function" for the calls in the last tree that ftrace has, of the functions in `hooked`.
function_graph_of() {
	local tracing=/sys/kernel/tracing
	afterwards "echo nop >$tracing/current_tracer; : >$tracing/set_ftrace_filter; : >$tracing/set_graph_function"
	xargs <hooked >$tracing/set_ftrace_filter
	echo "$1" >$tracing/set_graph_function
	echo 0 >$tracing/options/funcgraph-irqs
	echo function_graph >$tracing/current_tracer
	"${@:2}"
	echo 0 >$tracing/tracing_on
	awk -F '[|]  ' -v root="$1" '$2 ~ /^ *[a-zA-Z_].*[(][)]/ {
		match($2, /^ */); name = substr($2, RLENGTH + 1); sub(/[(].*/, "", name)
		tree = (name == root ? "" : tree) RLENGTH / 2 " " name "\n"
	} END { printf "%s", tree }' $tracing/trace
	echo 1 >$tracing/tracing_on
}

# needs: own_build
test_tree_equals_function_graph() {
	local root=pipe_write way
	probesample list -j $root --calls 6 | gojq -r '.callees[] | select(.hooked).function' >hooked
	function_graph_of $root failures pipe 3 >theirs
	echo nop >/sys/kernel/tracing/current_tracer
	[ "$(wc -l <theirs)" -ge 4 ]
	for way in session multi; do
		sample $root --calls 6 --attach $way -- failures pipe 3
		gojq -sr 'last.calls[] | select(.duration_ns) | "\(.depth) \(.function)"' samples >ours
		expect_equal "$(cat ours)" "$(cat theirs)"
	done
}

# The tick interrupts a read of 64 MB many times, and calls much of what --also names.
test_interrupts_are_no_callees() {
	sample read_zero --calls 4 --also 'hrtimer_*,update_*,tick_*,irq_*' -- dd if=/dev/zero of=/dev/null bs=64M count=1
	expect_lines samples 'length == 1' '.[0].args.duration > 2e7' \
		'any(.[0].calls[].function; test("^(hrtimer_interrupt|update_process_times|tick_|irq_e)")) | not'
}

# needs: graph_fprobes link_stacks
# needs: kprobe_links !graph_fprobes
test_glob_takes_one_link() {
	strace -f -o calls -e trace=perf_event_open probesample record -j 'tcp_*' --return -a retval -g -- failures rounds 1 1 >report 2>err
	probesample script -j >samples 2>err
	expect report '.sites | length > 300' '.lost == 0'
	[ "$(grep -c perf_event_open calls)" -lt 100 ]
	expect_lines samples 'map(select(.name == "tcp_setsockopt")) | map([.args.retval, .stack[0], (.stack | index("setsockopt") != null)]) ==
		[[-22, "tcp_setsockopt", true]]'
}

# needs: kprobe_links !graph_fprobes
test_limits_and_exclusions() {
	sample "${SYSCALL}mkdirat" --calls 8 --attach single --max-functions 10 -- failures rounds 1 1
	expect report '.call_trace | .hooked_functions <= 10 and .attached_by == "single"' '.notes | any(.kind == "single_probes")'
	sample "${SYSCALL}mkdirat" --calls 8 --max-functions 10 --also 'vfs_*' -- failures rounds 1 1
	expect report '.call_trace.hooked_functions == 10' '.notes | any(.kind == "max_functions")'
	expect_lines samples 'any(.[].calls[].unseen_callees[]?; .reason == "limit")'
	probesample list -j "${SYSCALL}mkdirat" --calls 8 --also '_raw_spin_lock,kfree' >listed
	expect listed '.callees | map(select(.hooked).function) | index("kfree") and (index("_raw_spin_lock") | not)'
}

# Both are gone by the time that the recording is read.
# needs: graph_fprobes
# needs: own_build
test_names_of_modules_and_bpf_programs() {
	if ! has own_build; then
		sample bpf_test_run --calls 1 -- programs alternate 4 0
		expect_lines samples 'map(.calls[].function | capture("^bpf_prog_[0-9a-f]{16}_(?<name>.*)").name) == ["even", "odd", "even", "odd"]'
		return
	fi
	load_kvm
	probesample record kvm_dev_ioctl --calls 1 --max-functions 24 -- busy guest 1 >/dev/null 2>err
	rmmod kvm_amd kvm
	afterwards 'insmod /modules/kvm.ko; insmod /modules/kvm-amd.ko'
	probesample script -j >samples 2>err
	expect samples '.calls | map([.function, .object]) | contains([["kvm_eventfd_init", "kvm"], ["get_unused_fd_flags", null]])'
}
