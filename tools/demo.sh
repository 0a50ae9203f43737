#!/usr/bin/env bash
# Runs each tool on a bundled workload, in a VM so that the host is not disturbed.
set -euo pipefail
# shellcheck source=tools/lib.sh
. "$(dirname "$0")/lib.sh"
cd "$PROBEKIT_ROOT"
BUILD=${BUILD:-build}

cat >"$BUILD/demo.job" <<'END'
set -e
show() {
	printf '\n# %s\n$ %s\n' "$1" "$2"
	eval "$2"
}
show 'Kernel code holds the CPU for 5 ms, twenty times. Which code?' \
	'preemptlat --threshold 1ms --top 2 -- inject preempt 5000 20'
show 'One program makes 100 waits that fail, and another polls and sleeps.' \
	'epollcount -- sh -c "waits fail 100; loops polls 100 3"'
show 'An event loop stalls. Where?' 'epollcount -- loops stall 300 0'
show 'Who asks malloc for more than 50,000 bytes?' \
	'probesample record -x libc.so.6 malloc -f "arg0 > 50000" -g -- calls allocate 7 3'
show 'The callers, from a program that has no frame pointers.' 'probesample report'
END

tools/vm/initramfs.sh "$BUILD/demo.cpio" "$BUILD"/bin/* "$BUILD"/workloads/*
kernel=$(tools/vm/kernel.sh "${K:-newest}")
say "booting a stock Debian kernel in QEMU"
tools/vm/boot.sh --kernel "$kernel" --machine counted --initramfs "$BUILD/demo.cpio" "$BUILD/demo.job"

cat <<END
To run them on this machine, or on any other that you copy them to:

  sudo $BUILD/bin/preemptlat -d 10
  sudo $BUILD/bin/epollcount 1 5
  sudo $BUILD/bin/probesample record -x libc.so.6 malloc -f 'arg0 > 4096' -g -- ls
  sudo $BUILD/bin/probesample report
END
