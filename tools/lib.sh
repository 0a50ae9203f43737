# shellcheck shell=bash
# Sourced by the developer scripts.

PROBEKIT_ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
PROBEKIT_CACHE=${PROBEKIT_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/probekit}
export PROBEKIT_ROOT PROBEKIT_CACHE
# The Debian packages whose code is linked into the tools.
# shellcheck disable=SC2034
LINKED_PACKAGES=(libbpf-dev libelf-dev libdw-dev zlib1g-dev libbz2-dev liblzma-dev libzstd-dev
	libjansson-dev libiberty-dev uthash-dev)
# Debian keeps bpftool in sbin, which only root has on its PATH.
PATH=$PATH:/usr/sbin:/sbin

say() {
	printf '%s: %s\n' "${0##*/}" "$*" >&2
}

die() {
	say "$@"
	exit 1
}

# Holds the cache's lock NAME until the calling shell exits.
lock_cache() {
	local fd
	mkdir -p "$PROBEKIT_CACHE/locks"
	exec {fd}>"$PROBEKIT_CACHE/locks/$1"
	flock "$fd"
}
