#!/usr/bin/env bash
# deps.sh GROUP...: installs the Debian packages of those groups that are missing.
set -euo pipefail
# shellcheck source=tools/lib.sh
. "$(dirname "$0")/lib.sh"

OS_RELEASE=${PROBEKIT_OS_RELEASE:-/etc/os-release}

# A package, then a command or header by which other distributions show that they have it.
declare -A GROUPS_OF_PACKAGES=(
	[build]="gcc:gcc libc6-dev:stdio.h clang:clang bpftool:bpftool pkgconf:pkg-config
		libbpf-dev:bpf/libbpf.h libelf-dev:libelf.h libdw-dev:elfutils/libdw.h
		zlib1g-dev:zlib.h libbz2-dev:bzlib.h liblzma-dev:lzma.h libzstd-dev:zstd.h
		libjansson-dev:jansson.h uthash-dev:uthash.h libiberty-dev:libiberty/demangle.h
		lowdown:lowdown"
	[vm]="qemu-system-x86:qemu-system-x86_64 busybox-static:busybox cpio:cpio xz-utils:xz lld:ld.lld"
	[test]="libcriterion-dev:criterion/criterion.h gojq:gojq strace:strace linux-perf:perf
		redis-server:redis-server redis-tools:redis-benchmark rt-tests:hackbench
		gdb:gdb dwz:dwz llvm:llvm-dwp libc6-dbg:../lib/debug/.build-id
		libclang-rt-14-dev:../lib/clang tmux:tmux debuginfod:debuginfod-find systemtap-sdt-dev:sys/sdt.h"
	[bench]="nodejs:node time:time libbpf-tools:syscount"
	[peers]="chromium:chromium golang-go:go nginx-light:nginx nodejs:node wrk:wrk
		haproxy:haproxy memcached:memcached default-jdk-headless:java postgresql:pg_ctlcluster
		apache2-bin:apache2 gunicorn:gunicorn"
	[languages]="g++:g++ golang-go:go rustc:rustc libc++-14-dev:c++/v1
		libc++abi-14-dev:../lib/llvm-14"
	[cross]="gcc-aarch64-linux-gnu:aarch64-linux-gnu-gcc g++-aarch64-linux-gnu:aarch64-linux-gnu-g++
		libc6-dev-arm64-cross:../aarch64-linux-gnu/include/stdio.h
		git:git dpkg:dpkg-deb xz-utils:xz"
	[fleet]="qemu-system-arm:qemu-system-aarch64 prometheus:promtool
		prometheus-node-exporter:prometheus-node-exporter curl:curl groff-base:groff zsh:zsh fish:fish
		systemd:systemd-analyze"
	[debootstrap]="debootstrap:debootstrap git:git"
	[kernel]="flex:flex bison:bison bc:bc dwarves:pahole libssl-dev:openssl/opensslv.h
		python3:python3"
	[lint]="clang-format:clang-format clang-tidy:clang-tidy shellcheck:shellcheck flake8:flake8"
)

is_debian() {
	grep -qsE '^ID="?debian"?$' "$OS_RELEASE"
}

is_present() {
	local package=${1%%:*} sign=${1#*:}
	if is_debian; then
		dpkg-query -W -f '${db:Status-Status}\n' "$package" 2>/dev/null | grep -qx installed
	else
		command -v "$sign" >/dev/null || [ -e "/usr/include/$sign" ]
	fi
}

as_root() {
	if [ "$(id -u)" -eq 0 ]; then
		"$@"
	else
		sudo "$@"
	fi
}

# Debian starts a server as it installs it. The tests only want the program.
stop_new_servers() {
	local package
	[ -d /run/systemd/system ] || return 0
	for package; do
		case $package in
		redis-server | nginx-light | haproxy | memcached | postgresql | prometheus*)
			say "disabling the ${package%-light} service that was just installed"
			as_root systemctl disable --now "${package%-light}"
			;;
		esac
	done
}

missing=()
for group; do
	for entry in ${GROUPS_OF_PACKAGES[$group]:?unknown group of packages}; do
		is_present "$entry" || missing+=("${entry%%:*}")
	done
done
[ ${#missing[@]} -gt 0 ] || exit 0

is_debian || die "install this distribution's counterparts of these Debian packages," \
	"with their static libraries: ${missing[*]}"
[ "$(id -u)" -eq 0 ] || command -v sudo >/dev/null ||
	die "there is no sudo here; as root, run: apt-get install ${missing[*]}"
say "installing ${missing[*]}"
as_root apt-get -qq update || say "apt-get update failed; using the lists at hand"
as_root env DEBIAN_FRONTEND=noninteractive apt-get -qq -y --no-install-recommends \
	-o Dpkg::Use-Pty=0 install "${missing[@]}" >/dev/null
stop_new_servers "${missing[@]}"
