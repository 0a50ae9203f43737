#!/usr/bin/env bash
# Runs each benchmark in a guest whose nanoseconds are instructions. docs/benchmarks.md explains.
set -euo pipefail
# shellcheck source=tools/lib.sh
. "$(dirname "$0")/../lib.sh"
cd "$PROBEKIT_ROOT"
BUILD=${BUILD:-build}

# A boot each, since ftrace's tracers leave some cost behind when they are switched off.
in_guest() {
	{ cat tools/bench/preemptlat.sh && echo "$*"; } >"$BUILD/bench.job"
	tools/vm/boot.sh --kernel trace --machine counted --initramfs "$BUILD/initramfs.cpio" \
		"$BUILD/bench.job"
}

in_guest compare pipe preemptoff 0.25 --engine trace --kind preempt
in_guest compare pipe preemptirqsoff 0 --engine trace
in_guest compare ping-pong timerlat 1.2 --engine canary --period 1ms
