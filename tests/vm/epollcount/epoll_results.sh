# shellcheck shell=bash
# needs: sanitizers
# needs: trampolines preempt_none !graph_fprobes
# machine: counted
# Each kind of call and result, on every backend. No tick preempts these brief programs here.

# shellcheck source=tests/checks.sh
. "$TESTS/checks.sh"

BACKENDS=$(backends)

test_failing_waits() {
	local backend
	for backend in $BACKENDS; do
		without_preemption epollcount --backend "$backend" -j -- waits fail 100 >report
		expect report ".backend == \"$backend\"" '.calls == 100' '.lost == 0' \
			'.processes | length == 1' \
			'.processes[0] | .comm == "waits" and .calls == 100 and .errors == {EBADF: 100}' \
			'.processes[0].by_syscall | add == 100'
		# What musl, and glibc on arm64, make of epoll_wait().
		without_preemption epollcount --backend "$backend" -j -- waits fail-pwait 100 >report
		expect report '.calls == 100' '.processes[0].errors == {EBADF: 100}' \
			'.processes[0].by_syscall == {epoll_wait: 0, epoll_pwait: 100, epoll_pwait2: 0}'
	done
}

test_every_result_and_abi() {
	local backend
	for backend in $BACKENDS; do
		without_preemption epollcount --backend "$backend" -j -- sh -c 'waits mix; waits 32bit' >report
		expect report '.lost == 0' '.calls == 25' \
			'.processes[0] | contains({calls: 19, ready: 4, events: 8,
				timeouts: 3, empty_polls: 5})' \
			'.processes[0].errors == {EINVAL: 4, EBADF: 1, EFAULT: 1, EINTR: 1}' \
			'.processes[0].by_syscall == {epoll_wait: 0, epoll_pwait: 11, epoll_pwait2: 8}' \
			'.processes[1] | .timeouts == 2 and .empty_polls == 3 and .errors == {EINVAL: 1}' \
			'.processes[1].by_syscall == {epoll_wait: 1, epoll_pwait: 2, epoll_pwait2: 3}'
	done
}

# needs: sanitizers seccomp
test_seccomp_denials() {
	without_preemption epollcount --backend tracepoint -j -- waits denied 7 >report
	expect report '.calls == 7' '.processes[0].errors == {EPERM: 7}' '.lost == 0'
}
