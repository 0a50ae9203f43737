#!/usr/bin/env bash
# Prints a directory with Debian's arm64 libraries to link, and the programs that an arm64 guest needs.
set -euo pipefail
shopt -s inherit_errexit
# shellcheck source=tools/lib.sh
. "$(dirname "$0")/lib.sh"
# shellcheck source=tools/apt.sh
. "$PROBEKIT_ROOT/tools/apt.sh"

PACKAGES=("${LINKED_PACKAGES[@]}" bash busybox-static gojq util-linux libc6 libtinfo6 libbpf1 libelf1 zlib1g)

unpack() {
	local package link
	say "fetching Debian's arm64 libraries"
	for package in "${PACKAGES[@]}"; do
		package_files "$package" | tar -x -C "$scratch/out"
		# shellcheck disable=SC2016
		dpkg-deb -W --showformat '${Package} ${source:Package} ${source:Version}\n' \
			"$scratch/$package"_*.deb >>"$scratch/out/packages"
	done
	find "$scratch/out" -lname '/*' | while read -r link; do
		ln -sfr "$scratch/out$(readlink "$link")" "$link"
	done
}

lock_cache sysroot
refresh_lists
use_architecture arm64
versions=$(private_apt apt-cache show --no-all-versions "${PACKAGES[@]}" | grep '^Version:')
cached "sysroots/arm64-$(sha256sum <<<"$versions" | cut -c1-12)" unpack
