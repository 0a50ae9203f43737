# shellcheck shell=bash
# The guests that tests run in: how each is booted, and what it offers. Needs BUILD.

# In order of preference: a test gets the first that has what it needs.
# shellcheck disable=SC2034
QUICK_GUESTS='newest 6.1 sanitized'
# shellcheck disable=SC2034
ALL_GUESTS="$QUICK_GUESTS 5.10 6.12 6.18 newest-rt 6.12-rt trace defaults arm64 newest-arm64"

# The guest that the runner has picked for a host test to boot.
GUEST=${GUEST:-}

# Any other guest is a kernel's name or directory.
kernel_of() {
	case $1 in
	sanitized | defaults) echo newest ;;
	*) echo "$1" ;;
	esac
}

# boot_guest GUEST OPTION... JOB: the options are boot.sh's.
boot_guest() {
	local guest=$1 options=(--initramfs "$BUILD/initramfs.cpio")
	shift
	case $guest in
	sanitized) options[1]=$BUILD/sanitized/initramfs.cpio ;;
	*arm64) options[1]=$BUILD/arm64/initramfs.cpio ;;
	esac
	[[ $guest != @(defaults|newest-arm64) ]] || options+=(--defaults)
	"${BASH_SOURCE[0]%/*}/../tools/vm/boot.sh" --kernel "$(kernel_of "$guest")" "${options[@]}" "$@"
}

# Prints the guest's capabilities on one line. Asking takes a boot, so the answer is kept.
# Exits with 77 if the mirror lacks its kernel.
capabilities_of() (
	guest=${1/#sanitized/newest} kernel=$(kernel_of "$1")
	[ -f "$kernel/vmlinuz" ] || kernel=$("$PROBEKIT_ROOT/tools/vm/kernel.sh" "$kernel") || exit
	key=$({ echo "$guest" && cat "$kernel/vmlinuz" "$PROBEKIT_ROOT"/tests/{capabilities.sh,workloads/offers.c}; } | sha256sum)
	answer=$PROBEKIT_CACHE/capabilities/${key::16}
	mkdir -p "${answer%/*}"
	lock_cache "capabilities-${key::16}"
	if [ ! -s "$answer" ]; then
		boot_guest "$guest" --machine counted <(echo 'bash /tests/capabilities.sh') >"$answer.partial" || exit
		mv "$answer.partial" "$answer"
	fi
	[ "$1" = sanitized ] && sanitizers=sanitizers || sanitizers='!sanitizers'
	echo "$(xargs <"$answer") $sanitizers"
)
