#!/usr/bin/env bash
# newer-peer.sh perf|bpftrace: prints the path of a script that runs that program of Debian's testing
# suite, after fetching it with its libraries if the cache lacks it. Installs nothing. Exits with 77
# if the mirror lacks it.
set -euo pipefail
shopt -s inherit_errexit
# shellcheck source=tools/lib.sh
. "$(dirname "$0")/lib.sh"
# shellcheck source=tools/apt.sh
. "$PROBEKIT_ROOT/tools/apt.sh"

SUITE=forky
program=$1
peer=${program/#perf/linux-perf}

unpack() {
	local package
	say "fetching $peer from Debian $SUITE"
	for package in $(private_apt apt-get -s --no-install-recommends install "$peer" |
		awk -v peer="$peer" '$1 == "Inst" && ($2 ~ /^(lib|zlib)/ || $2 == peer) { print $2 }'); do
		package_files "$package" | tar -x -C "$scratch/out"
	done
	# It needs a newer C library than this machine has, so it runs under its own loader.
	cat >"$scratch/out/$program" <<'END'
#!/bin/sh
libraries=${0%/*}/usr/lib/x86_64-linux-gnu
exec "$libraries/ld-linux-x86-64.so.2" --library-path "$libraries" "${0%/*}/usr/bin/${0##*/}" "$@"
END
	chmod +x "$scratch/out/$program"
}

lock_cache "newer-$program"
refresh_lists
use_suite "$SUITE"
version=$(package_field "$peer" Version)
directory=$(cached "peers/$program-$version" unpack)
echo "$directory/$program"
