#!/usr/bin/env bash
# accel.sh VMLINUZ: prints "kvm" if a guest really boots with it here, and "tcg" otherwise.
# /dev/kvm can open and still hang every guest, so only a trial tells. The answer is kept.
set -euo pipefail
# shellcheck source=tools/lib.sh
. "$(dirname "$0")/../lib.sh"

KVM_DEVICE=${PROBEKIT_KVM_DEVICE:-/dev/kvm}
TRIAL_SECONDS=${PROBEKIT_KVM_TRIAL_SECONDS:-8}

# With no root file system, a kernel that has come all the way up says so and stops.
boots_with_kvm() {
	local console
	console=$(timeout -s KILL "$TRIAL_SECONDS" qemu-system-x86_64 -accel kvm -cpu host -m 512 \
		-smp 2 -nodefaults -display none -no-reboot -serial stdio -kernel "$1" \
		-append 'console=ttyS0 quiet panic=-1' </dev/null 2>&1) || true
	[[ $console == *'Kernel panic'*@(root fs|init)* ]]
}

if [ ! -r "$KVM_DEVICE" ] || [ ! -w "$KVM_DEVICE" ]; then
	echo tcg
	exit
fi
lock_cache accel
answer=$PROBEKIT_CACHE/accel-$(uname -nrv | sha256sum | cut -c1-12)
if [ ! -s "$answer" ]; then
	if boots_with_kvm "$1" 2>/dev/null; then
		echo kvm >"$answer"
	else
		say "a guest does not boot with KVM here; using emulation from now on"
		echo tcg >"$answer"
	fi
fi
cat "$answer"
