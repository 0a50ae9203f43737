# shellcheck shell=bash
# The assertions and helpers that shell tests use.

cleanups=()
# The pids that start_tool and start_stopped set.
tool='' stopped=''

fail() {
	echo "$*" >&2
	exit 1
}

skip() {
	echo "$*"
	exit "$SKIPPED"
}

# Shows a measured figure in the run's output.
note() {
	echo "# $*" >&9
}

# Runs a command when the test ends, however it ends: the last one first.
afterwards() {
	cleanups=("$*" "${cleanups[@]}")
}

finish() {
	local status=$? cleanup
	trap - ERR
	set +e
	# shellcheck disable=SC2046
	{ kill -KILL $(jobs -p) && wait; } 2>/dev/null
	for cleanup in "${cleanups[@]}"; do
		eval "$cleanup"
	done
	exit "$status"
}

# set_until_end FILE VALUE: changes a kernel setting for this test only.
set_until_end() {
	afterwards "echo $(cat "$1") >$1"
	echo "$2" >"$1"
}

# expect FILE CONDITION...: jq conditions that the one JSON object in FILE must meet.
expect() {
	local file=$1
	shift
	expect_lines "$file" 'length == 1' "${@/#/.[0] | }"
}

# The same, for the array of all of FILE's lines. Here all() is false for an empty list, so that a
# check cannot pass by finding nothing; where empty is right, say `any(...) | not`.
expect_lines() {
	local file=$1 program='' condition failed number=0
	local definitions='def all(f): length > 0 and (map(f | not) | any | not);'
	shift
	for condition; do
		number=$((number + 1))
		program+="(if [$condition] == [true] then empty else $number end), "
	done
	failed=$(gojq -s "$definitions [${program}empty] | first // empty" "$file") || fail "in: $(cat "$file")"
	[ -z "$failed" ] || fail "$(tail -c 8000 "$file")"$'\n'"not true: ${!failed}"
}

# expect_text FILE REGEX...
expect_text() {
	local file=$1 regex
	shift
	for regex; do
		grep -qE -- "$regex" "$file" || fail "$(cat -v "$file")"$'\n'"no line matches: $regex"
	done
}

expect_no_text() {
	! grep -qE -- "$2" "$1" || fail "$(cat -v "$1")"$'\n'"a line matches: $2"
}

expect_equal() {
	[ "$1" = "$2" ] || fail "'$1' is not '$2'"
}

# expect_status STATUS COMMAND...: leaves the output in `out` and `err`.
expect_status() {
	local wanted=$1 status=0
	shift
	"$@" >out 2>err || status=$?
	[ "$status" -eq "$wanted" ] || fail "$(cat out err)"$'\n'"status $status, not $wanted: $*"
}

# expect_refusal STATUS REGEX COMMAND...: one message, and no results.
expect_refusal() {
	local status=$1 regex=$2
	shift 2
	expect_status "$status" "$@"
	expect_text err "$regex"
	[ "$(wc -l <err)" -eq 1 ] || fail "not one message: $(cat err)"
	[ ! -s out ] || fail "output in spite of the refusal: $(cat out)"
}

# wait_until COMMAND...: for up to a minute.
wait_until() {
	local deadline=$((SECONDS + 60))
	until "$@"; do
		[ "$SECONDS" -lt "$deadline" ] || fail "still not true: $*"
		sleep 0.05
	done
}

is_tracing() {
	grep -qs ': tracing' "$1.err" && return
	kill -0 "$tool" 2>/dev/null || fail "the tool ended: $(cat "$1.err")"
	return 1
}

# start_tool FILE COMMAND...: starts a tool that reports to FILE, and waits until it counts.
start_tool() {
	local file=$1
	shift
	rm -f "$file.err"
	"$@" >"$file" 2>"$file.err" &
	tool=$!
	wait_until is_tracing "$file"
}

stop_tool() {
	kill -"$1" "$tool"
	wait "$tool"
}

as_nobody() {
	setpriv --reuid 65534 --regid 65534 --clear-groups "$@"
}

# in_cgroup CGROUP COMMAND...: runs the command in that cgroup.
in_cgroup() (
	echo "$BASHPID" >"$1/cgroup.procs"
	shift
	exec "$@"
)

make_cgroup() {
	mkdir "$1"
	afterwards "rmdir $1"
}

# is_in_call NUMBER PID
is_in_call() {
	grep -q "^$1 " "/proc/$2/syscall"
}

is_stopped() {
	grep -q '^State:.T' "/proc/$1/status"
}

# Starts a workload that stops itself, and leaves its pid in `stopped`.
start_stopped() {
	"$@" &
	stopped=$!
	wait_until is_stopped $stopped
}

# Hides a file or directory of the kernel's for this test.
hide() {
	if [ -d "$1" ]; then
		mount -t tmpfs none "$1"
	else
		mount --bind /dev/null "$1"
	fi
	afterwards "umount $1"
}

# has CAPABILITY: whether this guest has one of those in capabilities.sh.
has() {
	: "${CAPABILITIES:=$(bash "$TESTS/capabilities.sh" | xargs)}"
	[[ " $CAPABILITIES " == *" $1 "* ]] && return
	[[ " $CAPABILITIES " == *" !$1 "* ]] || fail "there is no capability $1"
	return 1
}

use_preemption_model() {
	local switch=/sys/kernel/debug/sched/preempt
	grep -qsw "$1" $switch || skip "this kernel has no preempt=$1"
	afterwards "echo $(sed 's/.*(\(.*\)).*/\1/' $switch) >$switch"
	echo "$1" >$switch
}

# copy_btf_without NAME: leaves in `types` the kernel's BTF, with that name spoilt.
copy_btf_without() {
	cp /sys/kernel/btf/vmlinux types
	printf X | dd of=types bs=1 conv=notrunc 2>/dev/null \
		seek="$(strings -t d types | awk -v name="$1" '$2 == name { print $1 }')"
}

load_kvm() {
	afterwards rmmod kvm_amd kvm irqbypass
	insmod /modules/irqbypass.ko
	insmod /modules/kvm.ko
	insmod /modules/kvm-amd.ko
}

# The epollcount backends that work on this kernel, exact or not.
backends() {
	! has trampolines || echo fentry
	! has graph_fprobes || echo fprobe
	echo tracepoint
}

# The backends that miss no call of a preempted task.
exact_backends() {
	if has graph_fprobes; then
		echo fprobe
	elif has realtime || grep -qsE '\((full|lazy)\)' /sys/kernel/debug/sched/preempt; then
		echo tracepoint
	else
		backends
	fi
}

# From Linux 7.2, a task that is preempted in a tracepoint program makes the kernel skip it for others.
# For exact counts on any backend, this runs a command whose tasks do not preempt one another.
without_preemption() {
	if has preemptible_tracepoints; then
		chrt -f 1 "$@"
	else
		"$@"
	fi
}

# wrapper NAME [BODY]: writes a command that logs its arguments to `calls`, and then does BODY.
wrapper() {
	printf '#!/bin/sh\necho "%s $*" >>%s/calls\n%s\n' "$1" "$PWD" "${2:-}" >"$1"
	chmod +x "$1"
}

free_port() {
	python3 -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])'
}

resident_kb() {
	awk '/^RssAnon:/ { print $2 }' "/proc/$1/status"
}

# A process's open descriptors: the lowest of several counts, since tools briefly open /proc files.
lasting_descriptors() {
	local descriptors _
	for _ in 1 2 3 4 5; do
		descriptors=("/proc/$1/fd"/*)
		echo ${#descriptors[@]}
		sleep 0.1
	done | sort -n | sed -n 1p
}

# beside_busy_task COMMAND...: runs it at real-time priority beside a task that is busy with system
# calls, and then stops the tool.
beside_busy_task() {
	local neighbour
	busy system-calls 1 &
	neighbour=$!
	chrt -f 50 "$@"
	kill $neighbour
	wait $neighbour || true
	stop_tool INT
}
