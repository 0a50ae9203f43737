#!/usr/bin/env bash
# run.sh [--kernels 'NAME...'] [PATTERN]: runs the tests whose names contain PATTERN, and
# counts them. Tests that want the same kind of guest share one boot.
set -euo pipefail
# shellcheck source=tools/lib.sh
. "$(dirname "$0")/../tools/lib.sh"
cd "$PROBEKIT_ROOT"

BUILD=$(realpath "${BUILD:-build}")
LOGS=$BUILD/test-logs
BOOT_TIMEOUT=${PROBEKIT_BOOT_TIMEOUT:-2400}
export BUILD

QUICK_KERNELS='6.1 newest'
kernels=$QUICK_KERNELS
if [ "${1:-}" = --kernels ]; then
	kernels=$2
	shift 2
fi
pattern=${1:-}

# The value of a "# NAME: value" line in a test file.
header() {
	sed -n "s/^# $2: *//p" "$1"
}

# The file's tests that match, as vm/tool/file/test.
tests_in() {
	local suite=${1#tests/}
	sed -n "s|^test_\([a-z0-9_]*\)() {|${suite%.sh}/\1|p" "$1" | grep -F -- "$pattern" || true
}

# Whether a file runs on a kernel in this SUITE: quick is make test's part, and rest the other.
is_in_suite() {
	local part=rest slow
	slow=$(header "$1" slow)
	[[ $slow == @(yes|"$2") || " $QUICK_KERNELS " != *" $2 "* ]] || part=quick
	[ "${SUITE:-$part}" = $part ]
}

# The name that tests know a kernel by. A directory, or a series outside the matrix, goes for the newest.
matrix_name() {
	case $1 in
	5.10 | 6.1 | 6.12 | 6.18 | *[0-9t]-rt | trace | arm64 | sanitized) echo "$1" ;;
	*) echo newest ;;
	esac
}

# Those of this run's kernels that a file wants.
kernels_for() {
	local kernel name wanted
	wanted=$(header "$1" kernels)
	for kernel in $kernels; do
		name=$(matrix_name "$kernel")
		if [ -z "$wanted" ]; then
			[ "${SUITE:-}" = rest ] || echo "$kernel"
		elif [[ " $wanted " == *" $name "* ]] && is_in_suite "$1" "$name"; then
			echo "$kernel"
		fi
	done
}

# Fills `groups`, from "kernel|machine|boot arguments" to test names.
plan_guests() {
	local file names kernel
	for file in tests/vm/*/*.sh; do
		names=$(tests_in "$file")
		[ -n "$names" ] || continue
		for kernel in $(kernels_for "$file"); do
			groups["$kernel|$(header "$file" machine)|$(header "$file" boot)"]+="$names "
		done
	done
}

# Turns the harness's lines into results. A test has failed until it says otherwise.
collect() {
	local where=$1 log=$2 name line started=$SECONDS
	shift 2
	local -A reported=()
	while IFS= read -r line; do
		printf '%s\n' "$line" >>"$log"
		case $line in
		'ok '* | 'FAIL '* | 'skip '*)
			read -r _ name _ <<<"$line"
			reported[$name]=1
			# By this machine's clock: a counted guest's own says little about the cost.
			printf '%s [%s] %d s\n' "$line" "$where" $((SECONDS - started))
			started=$SECONDS
			;;
		'# '*) printf '%s\n' "$line" ;;
		esac
	done
	for name; do
		[ -n "${reported[$name]:-}" ] || echo "FAIL $name gave no result: see $log [$where]"
	done
}

run_guest() {
	local kernel machine boot names where log initramfs=$BUILD/initramfs.cpio
	IFS='|' read -r kernel machine boot <<<"$1"
	read -ra names <<<"${groups[$1]//$'\n'/ }"
	where="$kernel $machine${boot:+ $boot}"
	log=$LOGS/${where//[^a-z0-9.=-]/_}.log
	if [ -n "${unavailable[$kernel]:-}" ]; then
		printf "skip %s (the mirror lacks this kernel) [$where]\n" "${names[@]}"
		return
	fi
	[[ $kernel != @(arm64|sanitized) ]] || initramfs=$BUILD/$kernel/initramfs.cpio
	echo "KERNEL=$(matrix_name "$kernel") STRESS_SECONDS=${STRESS_SECONDS:-} exec bash /tests/harness.sh ${names[*]}" >"$log.job"
	if ! tools/vm/boot.sh --kernel "${kernel/#sanitized/newest}" --machine "$machine" --boot "$boot" \
		--initramfs "$initramfs" --timeout "$BOOT_TIMEOUT" "$log.job" 2>"$log.boot" |
		collect "$where" "$log" "${names[@]}"; then
		sed 's/^/# /' "$log.boot"
		echo "FAIL the guest itself [$where]"
	fi
}

run_host() {
	local names log=${1##*/}
	mapfile -t names < <(tests_in "$1")
	PATH=$BUILD/bin:$BUILD/workloads:$PATH bash tests/harness.sh "${names[@]}" 2>&1 |
		collect host "$LOGS/host-${log%.sh}.log" "${names[@]}"
}

run_unit() {
	local status=0
	UBSAN_OPTIONS=print_stacktrace=1 ASAN_OPTIONS=detect_leaks=0 "$BUILD/$1" --json="$LOGS/$1.json" >"$LOGS/$1.log" 2>&1 || status=$?
	# shellcheck disable=SC2016
	gojq -r --arg program "$1" --arg pattern "$pattern" '.test_suites[] | .name as $suite | .tests[]
		| "\($program)/\($suite)/\(.name)" as $name | select($name | contains($pattern))
		| {PASSED: "ok", SKIPPED: "skip"}[.status] // "FAIL" | "\(.) \($name)"' "$LOGS/$1.json"
	if [ "$status" -ne 0 ]; then
		sed 's/^/# /' "$LOGS/$1.log"
		echo "FAIL the unit tests' runner exited with $status"
	fi
}

# In the background, one per core. A job that breaks is a failure, not an absence of tests.
start() {
	while [ "$(jobs -rp | wc -l)" -ge "${JOBS:-$(nproc)}" ]; do
		wait -n || true
	done
	{ "$@" || echo "FAIL $*"; } &
}

# First, so that a kernel build has every core and no guest waits for it.
fetch_kernels() {
	local kernel
	for kernel in $(printf '%s\n' "${!groups[@]}" | cut -d'|' -f1 | sort -u); do
		[ -f "$kernel/vmlinuz" ] || tools/vm/kernel.sh "${kernel/#sanitized/newest}" >/dev/null ||
			{ [ $? -eq 77 ] && unavailable[$kernel]=1; }
	done
}

run_all() {
	local group file
	for group in "${!groups[@]}"; do
		printf '%s\t%s\n' "${#groups[$group]}" "$group"
	done | sort -rn | cut -f2 >"$LOGS/plan"
	while IFS= read -r group; do
		start run_guest "$group"
	done <"$LOGS/plan"
	for file in tests/host/*.sh; do
		[ -z "$(kernels_for "$file")" ] || [ -z "$(tests_in "$file")" ] || start run_host "$file"
	done
	[ "${SUITE:-}" = rest ] || start run_unit unit
	[[ " $kernels " != *" trace "* ]] || start run_unit unit-sanitized
	wait
}

declare -A groups=() unavailable=()
rm -rf "$LOGS"
mkdir -p "$LOGS"
plan_guests
fetch_kernels
run_all | tee "$LOGS/results"

count() {
	grep -c "^$1 " "$LOGS/results" || true
}
[ -s "$LOGS/results" ] || die "no test matches '$pattern' on kernels $kernels"
echo
grep '^FAIL ' "$LOGS/results" || true
echo "$(count ok) passed, $(count FAIL) failed, $(count skip) skipped"
[ "$(count FAIL)" -eq 0 ]
