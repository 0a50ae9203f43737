#!/usr/bin/env bash
# run.sh [--guests 'NAME...'] [PATTERN]: runs the tests whose names contain PATTERN, and counts them.
# ALL=1 says that the packages and programs of `make test-all` are there. SUITE=quick takes only
# the runs of `make test`, and SUITE=rest only the others.
set -euo pipefail
# shellcheck source=tools/lib.sh
. "$(dirname "$0")/../tools/lib.sh"
cd "$PROBEKIT_ROOT"
# shellcheck source=tests/guests.sh
. tests/guests.sh

BUILD=$(realpath "${BUILD:-build}")
LOGS=$BUILD/test-logs
BOOT_TIMEOUT=${PROBEKIT_BOOT_TIMEOUT:-1200}
SUITE=${SUITE:-} ALL=${ALL:-}
export BUILD

guests=$QUICK_GUESTS
[ -z "$ALL" ] || guests=$ALL_GUESTS
if [ "${1:-}" = --guests ]; then
	guests=$2
	shift 2
fi
pattern=${1:-}

# In the background, one per core. A job that breaks is a failure, not an absence of tests.
start() {
	while [ "$(jobs -rp | wc -l)" -ge "${JOBS:-$(nproc)}" ]; do
		wait -n || true
	done
	{ "$@" || echo "FAIL ${*:1:2}"; } </dev/null &
}

# ask_guest NUMBER GUEST
ask_guest() {
	local capabilities
	capabilities=$(capabilities_of "$2") || { [ $? -eq 77 ] && echo "$2" >>"$LOGS/unavailable" && return; } || return
	echo "$2 $capabilities" >"$LOGS/guest-$1"
}

make_plan() {
	local guest number=100 is_whole=0
	for guest in $guests; do
		start ask_guest $((number++)) "$guest"
	done
	wait
	find "$LOGS" -name 'guest-*' | sort | xargs -r cat >"$LOGS/guests"
	rm -f "$LOGS"/guest-*
	[ "$guests" != "$ALL_GUESTS" ] || is_whole=1
	awk -f tests/plan.awk -v guests="$LOGS/guests" -v durations=tests/durations -v pattern="$pattern" \
		-v suite="$SUITE" -v quick_guests="$QUICK_GUESTS" -v has_all_packages="$ALL" -v is_whole=$is_whole \
		"$LOGS/guests" tests/durations tests/vm/*/*.sh tests/host/*.sh | sort -t'|' -k2,2nr >"$LOGS/plan"
}

# collect GUEST WHERE LOG TEST...: turns the harness's lines into results. A test has failed until it says otherwise.
collect() {
	local guest=$1 where=$2 log=$3 name line started=$SECONDS
	shift 3
	local -A reported=()
	while IFS= read -r line; do
		printf '%s\n' "$line" >>"$log"
		case $line in
		begin) started=$SECONDS ;;
		'ok '* | 'FAIL '* | 'skip '*)
			read -r _ name _ <<<"$line"
			reported[$name]=1
			# By this machine's clock: a counted guest's own says little about the cost.
			printf '%s [%s] %d s\n' "$line" "$where" $((SECONDS - started))
			echo "$((SECONDS - started)) $name $guest" >>"$LOGS/durations"
			started=$SECONDS
			;;
		'# '*) printf '%s\n' "$line" ;;
		esac
	done
	for name; do
		[ -n "${reported[$name]:-}" ] || echo "FAIL $name gave no result: see $log [$where]"
	done
}

# run_shard GUEST MACHINE BOOT TEST...
run_shard() {
	local guest=$1 machine=${PROBEKIT_MACHINE:-$2} boot=$3 where log
	where="$guest $machine${boot:+ $boot}"
	shift 3
	log=$(mktemp "$LOGS/${where//[^a-z0-9.=-]/_}-XXX.log")
	cat >"$log.job" <<-END
		export GUEST='$guest' STRESS_SECONDS=${STRESS_SECONDS:-} TORTURE_SAMPLES=${TORTURE_SAMPLES:-}
		export CAPABILITIES='$(awk -v guest="$guest" '$1 == guest' "$LOGS/guests")'
		echo begin
		exec bash /tests/harness.sh $*
	END
	if ! boot_guest "$guest" --machine "$machine" --boot "$boot" --timeout "$BOOT_TIMEOUT" "$log.job" 2>"$log.boot" |
		collect "$guest" "$where" "$log" "$@"; then
		sed 's/^/# /' "$log.boot"
		echo "FAIL the guest itself [$where]"
	fi
}

# run_host TEST GUEST: that guest is the one for the test to boot, if it boots any.
run_host() {
	GUEST=$2 PATH=$BUILD/bin:$BUILD/workloads:$PATH bash tests/harness.sh "$1" 2>&1 |
		collect "$2" host "$LOGS/${1//\//-}.log" "$1"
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

# report_unmet TEST NEEDS
report_unmet() {
	if [ -s "$LOGS/unavailable" ]; then
		echo "skip $1 (no guest has '$2', and the mirror lacks $(xargs <"$LOGS/unavailable"))"
	else
		echo "FAIL $1 runs nowhere: no guest has '$2'"
	fi
}

# The longest first, so that the cores finish together.
run_queue() {
	local kind guest machine boot tests
	[ "$SUITE" = rest ] || start run_unit unit
	[ -z "$ALL" ] || start run_unit unit-sanitized
	while IFS='|' read -r kind _ guest machine boot tests; do
		# shellcheck disable=SC2086
		case $kind in
		shard) start run_shard "$guest" "$machine" "$boot" $tests ;;
		host) start run_host "$tests" "$guest" ;;
		nowhere) report_unmet "$tests" "$guest" ;;
		esac
	done <"$LOGS/plan"
	wait
	while IFS='|' read -r kind _ guest _ _ tests; do
		[ "$kind" != alone ] || JOBS=1 start run_host "$tests" "$guest"
	done <"$LOGS/plan"
	wait
}

# A test whose guests all made it skip has asked for the wrong ones.
report_never_run() {
	awk -F '[| ]' 'FILENAME ~ /results$/ { if ($1 != "skip") has_run[$2]; next }
		$1 == "first" && !($NF in has_run) { print "FAIL", $NF, "runs nowhere: it was skipped in every guest" }' \
		"$LOGS/results" "$LOGS/plan"
}

count() {
	grep -c "^$1 " "$LOGS/results" || true
}

rm -rf "$LOGS"
mkdir -p "$LOGS"
{ make_plan && run_queue; } | tee "$LOGS/results"
[ -s "$LOGS/results" ] || die "no test matches '$pattern' in the guests $guests"
if [ -n "$SUITE" ] || [ "$guests" = "$ALL_GUESTS" ]; then
	never_run=$(report_never_run)
	[ -z "$never_run" ] || echo "$never_run" >>"$LOGS/results"
fi
echo
grep '^FAIL ' "$LOGS/results" || true
echo "$(count ok) passed, $(count FAIL) failed, $(count skip) skipped"
[ "$(count FAIL)" -eq 0 ]
