#!/usr/bin/env bash
# conda.sh SPECIFICATION: prints the directory of that package of conda-forge, after fetching it if
# the cache lacks it. It comes without its dependencies. Exits with 77 if it cannot be had.
set -euo pipefail
shopt -s inherit_errexit
# shellcheck source=tools/lib.sh
. "$(dirname "$0")/lib.sh"

directory=$PROBEKIT_CACHE/conda/${1//[^a-z0-9.]/_}
lock_cache conda
if [ ! -e "$directory/complete" ]; then
	command -v micromamba >/dev/null || exit 77
	rm -rf "$directory"
	micromamba create -q -y -r "$PROBEKIT_CACHE/conda/root" -p "$directory" --override-channels -c conda-forge \
		--no-deps "$1" >&2 || exit 77
	touch "$directory/complete"
fi
echo "$directory"
