#!/usr/bin/env bash
# Prints a directory with Debian's arm64 libc, libcrypto and Node.js, for the decoder's tests.
set -euo pipefail
shopt -s inherit_errexit
# shellcheck source=tools/lib.sh
. "$(dirname "$0")/lib.sh"
# shellcheck source=tools/apt.sh
. "$PROBEKIT_ROOT/tools/apt.sh"

unpack() {
	local package
	say "fetching arm64 programs to decode"
	for package in libc6 libssl3 "$(package_field nodejs Depends | grep -o 'libnode[0-9]*')"; do
		package_files "$package" | tar -x -C "$scratch/out"
	done
}

lock_cache arm64-programs
use_architecture arm64
cached programs/arm64 unpack
