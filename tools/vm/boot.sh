#!/usr/bin/env bash
# Boots a kernel under QEMU, runs a script in it, and passes on its output and status.
# Fails on a timeout, a missing status or a kernel warning. Needs no root.
set -euo pipefail
# shellcheck source=tools/lib.sh
. "$(dirname "$0")/../lib.sh"

usage() {
	die "usage: --kernel NAME|DIRECTORY --initramfs FILE [--machine smp|counted] [--boot ARGUMENTS]" \
		"[--defaults] [--timeout SECONDS] --shell|SCRIPT"
}

# What the kernel prints when something is wrong with it.
WARNING_SIGNS='WARNING:|BUG:|Oops|Kernel panic|Call Trace:|general protection|detected stall|blocked for more than'

kernel='' initramfs='' machine=smp boot='' limit=300 shell='' job='' defaults=''
while [ $# -gt 0 ]; do
	case $1 in
	--kernel) kernel=${2:?} && shift ;;
	--initramfs) initramfs=${2:?} && shift ;;
	--machine) machine=${2:?} && shift ;;
	--boot) boot=${2?} && shift ;;
	--timeout) limit=${2:?} && shift ;;
	--defaults) defaults=1 ;;
	--shell) shell=1 ;;
	-*) usage ;;
	*) job=$1 ;;
	esac
	shift
done
if [ -z "$kernel" ] || [ -z "$initramfs" ] || [ -z "$shell$job" ]; then
	usage
fi
[ -f "$kernel/vmlinuz" ] || kernel=$("$PROBEKIT_ROOT/tools/vm/kernel.sh" "$kernel")

scratch=$(mktemp -d)
trap 'kill $(jobs -p) 2>/dev/null || true; rm -rf "$scratch"' EXIT

# The kernel unpacks archives that follow one another.
pack_initramfs() {
	mkdir "$scratch/extra"
	[ -z "$job" ] || cat "$job" >"$scratch/extra/job"
	[ ! -d "$kernel/modules" ] || cp -r "$kernel/modules" "$scratch/extra/"
	[ ! -f "$kernel/config" ] || cp "$kernel/config" "$scratch/extra/"
	# 140 MB, so only for the guests that ask.
	[[ $boot != *with_vmlinux* ]] || cp "$kernel/vmlinux" "$scratch/extra/"
	cat "$initramfs"
	(cd "$scratch/extra" && find . -mindepth 1 | cpio --quiet -o -H newc -R 0:0)
}

qemu=(qemu-system-x86_64) cpu='qemu64,+svm,+npt' console_port=ttyS0 output_port=(-serial stdio)
if grep -qs '^CONFIG_ARM64=y' "$kernel/config"; then
	cpu=cortex-a72
	# Pointer authentication, with QEMU's own hash: the architecture's is very slow to emulate.
	[ -z "$defaults" ] || cpu=max,pauth-impdef=on,sve=off,sme=off
	qemu=(qemu-system-aarch64 -M virt -cpu "$cpu") console_port=ttyAMA0
	output_port=(-chardev 'stdio,id=output' -device 'pci-serial,chardev=output')
	PROBEKIT_ACCEL=tcg
fi
qemu+=(-m 1536 -nodefaults -display none -no-reboot -pidfile "$scratch/pid"
	-kernel "$kernel/vmlinuz" -initrd "$scratch/initramfs")
# Crypto self-tests only cost time here.
arguments="console=$console_port loglevel=5 panic=-1 oops=panic panic_on_warn=1 cryptomgr.notests"
arguments+=" tsc=reliable no_timer_check"
# Speculation barriers cost time, and khugepaged holds an idle CPU for a millisecond now and then.
[ -n "$defaults" ] || arguments+=" transparent_hugepage=never mitigations=off"
case $machine in
counted)
	# One instruction is one nanosecond, whatever else the host is doing.
	qemu+=(-accel tcg -cpu "$cpu" -smp 1 -icount 'shift=0,sleep=off')
	;;
smp)
	accel=${PROBEKIT_ACCEL:-$("$PROBEKIT_ROOT/tools/vm/accel.sh" "$kernel/vmlinuz")}
	[[ $boot != *four_cpus* ]] || PROBEKIT_VM_CPUS=4
	qemu+=(-smp "${PROBEKIT_VM_CPUS:-2}")
	if [ "$accel" = kvm ]; then
		qemu+=(-accel kvm -cpu host)
	else
		# With a thread per CPU, QEMU can run code that another CPU has since patched, and
		# the guest dies on a stray int3.
		qemu+=(-accel 'tcg,thread=single')
	fi
	;;
*) usage ;;
esac
qemu+=(-append "$arguments $boot")
pack_initramfs >"$scratch/initramfs"

if [ -n "$shell" ]; then
	"${qemu[@]}" -serial mon:stdio
	exit
fi

# A test asks to be frozen in order to see what a busy hypervisor looks like from inside.
relay_output() {
	local line
	while IFS= read -r line; do
		case $line in
		*'probekit-vm: exit '*)
			echo "${line##* }" >"$scratch/status"
			printf '%s' "${line%probekit-vm: exit *}"
			;;
		'probekit-vm: freeze')
			# By then the guest has finished with the serial port's interrupts.
			sleep 0.2
			kill -STOP "$(cat "$scratch/pid")" && sleep 0.5
			kill -CONT "$(cat "$scratch/pid")"
			;;
		*) printf '%s\n' "$line" ;;
		esac
	done
}

fail() {
	tail -n 60 "$scratch/console" | tr -d '\r' >&2
	die "$@"
}

touch "$scratch/console"
mkfifo "$scratch/output"
relay_output <"$scratch/output" &
timeout --foreground -k 5 "$limit" "${qemu[@]}" -serial "file:$scratch/console" "${output_port[@]}" \
	</dev/null >"$scratch/output" &
qemu_status=0
wait $! || qemu_status=$?
wait

if grep -aqE "$WARNING_SIGNS" "$scratch/console"; then
	fail "kernel warning: $(grep -aE -m1 "$WARNING_SIGNS" "$scratch/console" | tr -d '\r')"
elif [ "$qemu_status" -eq 124 ] || [ "$qemu_status" -eq 137 ]; then
	fail "timeout: the guest was still running after $limit s"
elif [ ! -s "$scratch/status" ]; then
	fail "no status: the guest stopped before its script ended (QEMU's status: $qemu_status)"
fi
exit "$(cat "$scratch/status")"
