#!/usr/bin/env bash
# Prints the path of a script that runs the perf of Debian's testing suite, after fetching that
# with its libraries if the cache lacks it. Installs nothing. Exits with 77 if the mirror lacks it.
set -euo pipefail
shopt -s inherit_errexit
# shellcheck source=tools/lib.sh
. "$(dirname "$0")/lib.sh"
# shellcheck source=tools/apt.sh
. "$PROBEKIT_ROOT/tools/apt.sh"

SUITE=forky

unpack() {
	local package
	say "fetching linux-perf from Debian $SUITE"
	for package in $(private_apt apt-get -s --no-install-recommends install linux-perf |
		awk '$1 == "Inst" && $2 ~ /^(lib|zlib|linux-perf)/ { print $2 }'); do
		package_files "$package" | tar -x -C "$scratch/out"
	done
	# It needs a newer C library than this machine has, so it runs under its own loader.
	cat >"$scratch/out/perf" <<'END'
#!/bin/sh
libraries=${0%/*}/usr/lib/x86_64-linux-gnu
exec "$libraries/ld-linux-x86-64.so.2" --library-path "$libraries" "${0%/*}/usr/bin/perf" "$@"
END
	chmod +x "$scratch/out/perf"
}

lock_cache newer-perf
refresh_lists
use_suite "$SUITE"
version=$(package_field linux-perf Version)
directory=$(cached "peers/perf-$version" unpack)
echo "$directory/perf"
