#!/usr/bin/env bash
# Runs the benchmarks, most in a guest whose nanoseconds are instructions. docs/benchmarks.md explains.
# run.sh TOOL runs those of one tool, run.sh startup those of start-up, and
# run.sh TOOL KERNEL FUNCTION one function of TOOL.sh.
set -euo pipefail
# shellcheck source=tools/lib.sh
. "$(dirname "$0")/../lib.sh"
cd "$PROBEKIT_ROOT"
# shellcheck source=tools/bench/ratio.sh
. tools/bench/ratio.sh
BUILD=$(realpath "${BUILD:-build}")
RELEASE=95fc3e7
# shellcheck source=tools/bench/native.sh
. tools/bench/native.sh

# A newer peer and only the libraries that it needs, at the same path.
add_newer_peer() {
	local libraries=${1%/*}/usr/lib/x86_64-linux-gnu program=${1%/*}/usr/bin/${1##*/} files
	mapfile -t files < <("$libraries/ld-linux-x86-64.so.2" --library-path "$libraries" --list "$program" |
		awk '$3 { print $3 }')
	cp -L --parents "$1" "$program" "${files[@]}" "$BUILD/bench/root"
}

# The tests' guest, with offcputime, runqslower and these newer peers.
pack_guest() {
	local peer
	rm -rf "$BUILD/bench/root"
	mkdir -p "$BUILD/bench/root"
	for peer; do add_newer_peer "$peer"; done
	tools/vm/initramfs.sh "$BUILD/bench/peers.cpio" offcputime runqslower
	{ cat "$BUILD/bench/peers.cpio" "$BUILD/initramfs.cpio" && (cd "$BUILD/bench/root" && find . -mindepth 1 | cpio --quiet -o -H newc); } \
		>"$BUILD/bench/initramfs.cpio"
}

# A boot each, since ftrace's tracers leave some cost behind when they are switched off.
in_guest() {
	local kernel=$1 tool=$2
	shift 2
	{ echo "[ -x $perf ] || exit; PATH=${perf%/*}:${bpftrace%/*}:\$PATH" && cat tools/bench/ratio.sh "tools/bench/$tool.sh" && echo "$*"; } >"$BUILD/bench.job"
	tools/vm/boot.sh --kernel "$kernel" --machine counted --initramfs "$BUILD/bench/initramfs.cpio" \
		"$BUILD/bench.job"
}

# Prints the milliseconds and peak kilobytes of the fastest of five runs.
fastest() {
	local _
	for _ in 1 2 3 4 5; do
		/usr/bin/time -o "$BUILD/bench.time" -f '%e %M' "$@" >/dev/null 2>&1
		awk '{ print $1 * 1000, $2 }' "$BUILD/bench.time"
	done | sort -n | sed -n 1p
}

# On this machine itself: neither program touches the kernel.
compare_listing() {
	local vmlinux our_ms our_kb their_ms their_kb
	vmlinux=$(tools/vm/kernel.sh trace)/vmlinux
	read -r our_ms our_kb < <(fastest "$BUILD/bin/probesample" list -k "$vmlinux" "$1")
	read -r their_ms their_kb < <(fastest perf probe -k "$vmlinux" --max-probes 1000 -D "$1 $2")
	show_ratio "probesample list $1, milliseconds" "$our_ms" 'perf probe -D' "$their_ms" 0.5
	show_ratio "probesample list $1, kilobytes" "$our_kb" 'perf probe -D' "$their_kb" 1
}

# Debian has Node's code in a library.
compare_node_listing() {
	local node function our_ms their_ms
	node=$(ldd "$(command -v node)" | awk '/libnode/ { print $3 }')
	node=${node:-$(command -v node)}
	for function in node::fs::Open 'node::fs::*'; do
		read -r our_ms _ < <(fastest "$BUILD/bin/probesample" list -x "$node" "$function")
		read -r their_ms _ < <(fastest perf probe -x "$node" "-F$function")
		show_ratio "probesample list $function, milliseconds" "$our_ms" 'perf probe -F' "$their_ms" 1
	done
}

# The recording is made up by our own writer: 12 frames a sample, in 1,000 distinct stacks.
compare_reporting() (
	local our_ms our_kb their_ms their_kb large_kb
	directory=$(mktemp -d)
	trap 'rm -rf "$directory"' EXIT
	cd "$directory"
	"$BUILD/bench/samples" write 1000000 1000
	read -r our_ms our_kb < <(fastest "$BUILD/bin/probesample" report -n 1000)
	read -r their_ms their_kb < <(fastest perf report -i probesample.data --stdio)
	show_ratio 'probesample report on a million samples, milliseconds' "$our_ms" 'perf report' "$their_ms" 0.5
	show_ratio 'the same, kilobytes' "$our_kb" 'perf report' "$their_kb" 0
	"$BUILD/bench/samples" write 10000000 1000
	read -r _ large_kb < <(fastest "$BUILD/bin/probesample" report -n 1000)
	show_ratio 'probesample report on ten million samples, kilobytes' "$large_kb" 'one million' "$our_kb" 1.1
)

bench_preemptlat() {
	local kernel
	in_guest trace preemptlat compare pipe preemptoff 0.25 --engine trace --kind preempt
	in_guest trace preemptlat compare pipe preemptirqsoff 0 --engine trace
	in_guest trace preemptlat compare ping-pong timerlat 1 --engine canary --period 1ms
	for kernel in 6.1 6.12 newest; do
		in_guest $kernel preemptlat compare_switches
	done
}

bench_probesample() {
	local kernel
	in_guest 6.1 probesample compare_rejected
	in_guest 6.1 probesample compare_kept
	in_guest newest probesample compare_mappings
	for kernel in 6.1 newest; do
		in_guest $kernel probesample compare_unwatched
		in_guest $kernel probesample compare_forking
	done
	for kernel in 6.12 newest; do
		in_guest $kernel probesample compare_attaching
		in_guest $kernel probesample compare_callees
	done
	pack_guest "$perf" "$bpftrace"
	in_guest newest probesample compare_tracepoints
	pack_guest "$perf"
	compare_node_listing
	compare_listing skb_headlen skb
	compare_listing ep_poll maxevents
	compare_reporting
	can_run_natively probesample --check -x busy || return 0
	# shellcheck source=tools/bench/uprobes.sh
	. tools/bench/uprobes.sh
	compare_uprobes
}

bench_epollcount() {
	in_guest 6.1 epollcount compare_fentry
	in_guest newest epollcount compare_fprobe
	in_guest 6.1 epollcount compare_switches
	in_guest newest epollcount compare_switches
	can_run_natively epollcount --check --backend tracepoint || return 0
	# shellcheck source=tools/bench/epollcount.sh
	. tools/bench/epollcount.sh
	compare_natively
	compare_startup
}

# Builds the release that start-up is compared with, once.
build_release() {
	local tree=$BUILD/bench/release-$RELEASE
	[ ! -e "$tree/release" ] || return 0
	rm -rf "$tree"
	mkdir -p "$tree"
	git archive "$RELEASE" | tar -xC "$tree"
	env -u MAKEFLAGS make -C "$tree" -j"$(nproc)" BUILD=build SKEL=skel all >/dev/null
	mv "$tree/build/bin" "$tree/release"
}

bench_startup() {
	local kernel
	if ! git cat-file -e "$RELEASE^{commit}" 2>/dev/null; then
		say "start-up is not compared: release $RELEASE is not in this tree's git history"
		return
	fi
	build_release
	tools/vm/initramfs.sh "$BUILD/bench/startup.cpio" "$BUILD"/bin/* "$BUILD/workloads/busy" \
		"$BUILD/bench/release-$RELEASE/release/"
	for kernel in 'newest 0.5' '6.1 0'; do
		{ cat tools/bench/{ratio,startup}.sh && echo "compare_startups $RELEASE ${kernel#* }"; } >"$BUILD/bench.job"
		tools/vm/boot.sh --kernel "${kernel% *}" --machine counted --timeout 900 \
			--initramfs "$BUILD/bench/startup.cpio" "$BUILD/bench.job"
	done
}

# It needs no peer but our own release.
[ "${1:-startup}" != startup ] || bench_startup
[ "${1:-}" != startup ] || exit 0
perf=$(tools/newer-peer.sh perf)
bpftrace=$(tools/newer-peer.sh bpftrace)
PATH=$BUILD/bin:$BUILD/workloads:${perf%/*}:${bpftrace%/*}:$PATH:/usr/sbin
pack_guest "$perf"
say "the peers are $(perf --version) and $(bpftrace --version)"
if [ $# -gt 1 ]; then
	pack_guest "$perf" "$bpftrace"
	in_guest "$2" "$1" "${@:3}"
	exit
fi
for tool in ${1:-preemptlat epollcount probesample}; do
	"bench_$tool"
done
