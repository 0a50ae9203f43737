#!/usr/bin/env bash
# Prints the directory of speedscope's page, after fetching it with npm if the cache lacks it.
# Exits with 77 if it cannot be had.
set -euo pipefail
shopt -s inherit_errexit
# shellcheck source=tools/lib.sh
. "$(dirname "$0")/lib.sh"

VERSION=1.25.0
directory=$PROBEKIT_CACHE/speedscope-$VERSION
lock_cache speedscope
if [ ! -e "$directory/complete" ]; then
	mkdir -p "$directory"
	(cd "$directory" && timeout 120 npm pack --silent "speedscope@$VERSION" >/dev/null) || exit 77
	tar -C "$directory" -xf "$directory/speedscope-$VERSION.tgz"
	touch "$directory/complete"
fi
echo "$directory/package/dist/release"
