#!/usr/bin/env bash
# Builds the tools with Debian 13's packages, in a debootstrap tree, and copies them to OUT. As root.
set -euo pipefail
# shellcheck source=tools/lib.sh
. "$(dirname "$0")/lib.sh"
# shellcheck source=tools/apt.sh
. "$PROBEKIT_ROOT/tools/apt.sh"

out=${1:?give the directory for the binaries}
tree=$PROBEKIT_CACHE/trixie
[ "$(id -u)" -eq 0 ] || die "debootstrap needs root"
refresh_lists
if [ ! -e "$tree/is-whole" ]; then
	rm -rf "$tree"
	debootstrap --variant=minbase --include=make trixie "$tree" "$(main_mirror)" >"$tree.log" ||
		die "debootstrap failed: see $tree.log"
	touch "$tree/is-whole"
fi
rm -rf "$tree/probekit"
mkdir "$tree/probekit"
git -C "$PROBEKIT_ROOT" ls-files -z | tar -C "$PROBEKIT_ROOT" --null -T - -c | tar -x -C "$tree/probekit"
MAKEFLAGS='' chroot "$tree" sh -c "cd /probekit && make deps && make -j$(nproc) WERROR=1"
mkdir -p "$out"
cp "$tree"/probekit/build/bin/* "$out/"
