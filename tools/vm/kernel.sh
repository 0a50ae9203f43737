#!/usr/bin/env bash
# Prints the directory of a test kernel, after fetching or building it if the cache lacks it.
# Installs nothing and needs no root. Exits with 77 if the mirror no longer has that kernel.
set -euo pipefail
shopt -s inherit_errexit
# shellcheck source=tools/lib.sh
. "$(dirname "$0")/../lib.sh"
# shellcheck source=tools/apt.sh
. "$PROBEKIT_ROOT/tools/apt.sh"

TRACE_CONFIG=$PROBEKIT_ROOT/tools/vm/trace-kernel.config
TRACE_SOURCE=linux-source-6.12
BACKPORTS=trixie-backports

fetch_stock() {
	local release=${1#linux-image-} packages=("$1") package
	say "fetching $1"
	# From Linux 6.19, Debian has the kernel and its configuration in packages of their own.
	if [[ $(package_field "$1" Depends) == *linux-binary-* ]]; then
		packages=("linux-binary-$release" "linux-base-$release")
	fi
	for package in "${packages[@]}"; do
		package_files "$package" | tar -x -C "$scratch" --exclude '*.ko*'
	done
	cp "$(find "$scratch" -type f -name 'vmlinuz*' | head -n 1)" "$scratch/out/vmlinuz"
	cp "$(find "$scratch" -type f \( -name config -o -name "config-$release" \) | head -n 1)" "$scratch/out/config"
}

# Kconfig silently drops an option whose dependencies are unmet.
check_trace_config() {
	local dropped
	dropped=$(grep '^CONFIG_' "$TRACE_CONFIG" | grep -vxFf "$1") || return 0
	die "the kernel's configuration dropped: $dropped"
}

build_trace() {
	local tree=$scratch/$TRACE_SOURCE log=$PROBEKIT_CACHE/trace-kernel.log
	say "building the trace kernel, about 6 minutes on 2 cores (log: $log)"
	package_files "$TRACE_SOURCE" | tar -xO "./usr/src/$TRACE_SOURCE.tar.xz" | tar -xJ -C "$scratch"
	# The caller's make flags and compiler are meant for the tools.
	unset MAKEFLAGS MFLAGS MAKELEVEL CC CFLAGS CPPFLAGS LDFLAGS
	{
		make -C "$tree" tinyconfig &&
			(cd "$tree" && scripts/kconfig/merge_config.sh .config "$TRACE_CONFIG")
	} >"$log" 2>&1 || die "configuring the kernel failed: see $log"
	check_trace_config "$tree/.config"
	make -C "$tree" -j"$(nproc)" bzImage modules >>"$log" 2>&1 || die "the build failed: see $log"
	cp "$tree/arch/x86/boot/bzImage" "$scratch/out/vmlinuz"
	cp "$tree/.config" "$scratch/out/config"
	cp "$tree/vmlinux" "$scratch/out/"
	mkdir "$scratch/out/modules"
	find "$tree" -name '*.ko' -exec cp -t "$scratch/out/modules" {} +
}

image_package() {
	local version
	version=$(package_field "$1" Version)
	cached "kernels/$name-$version" fetch_stock "$1"
}

# The one that a meta-package stands for today.
stock_kernel() {
	local image
	image=$(package_field "$1" Depends | grep -o 'linux-image-[^ ,]*')
	image_package "$image"
}

kernel_of_suite() {
	use_suite "$1"
	stock_kernel "$2"
}

# The latest of a series that the backports' meta-package has moved on from.
backported_series() {
	local image
	use_suite "$BACKPORTS"
	image=$(private_apt apt-cache pkgnames "linux-image-$1." | grep -E '\+deb[0-9]+-amd64$' | sort -V | tail -n 1) || {
		say "$BACKPORTS has no Linux $1"
		exit "$UNAVAILABLE"
	}
	image_package "$image"
}

arm64_kernel() {
	use_architecture arm64
	stock_kernel linux-image-arm64
}

newest_arm64_kernel() {
	use_suite "$BACKPORTS" arm64
	stock_kernel linux-image-arm64
}

trace_kernel() {
	local version
	version=$(package_field "$TRACE_SOURCE" Version)
	cached "kernels/trace-$version-$(sha256sum <"$TRACE_CONFIG" | cut -c1-12)" build_trace
}

name=${1:-}
case $name in
5.10) provide=(kernel_of_suite bullseye linux-image-amd64) ;;
6.1) provide=(stock_kernel linux-image-amd64) ;;
6.12) provide=(stock_kernel linux-image-6.12-amd64) ;;
6.12-rt) provide=(stock_kernel linux-image-6.12-rt-amd64) ;;
newest) provide=(kernel_of_suite "$BACKPORTS" linux-image-amd64) ;;
newest-rt) provide=(kernel_of_suite "$BACKPORTS" linux-image-rt-amd64) ;;
6.1[6-9] | [7-9].[0-9] | [7-9].[0-9][0-9]) provide=(backported_series "$name") ;;
arm64) provide=(arm64_kernel) ;;
newest-arm64) provide=(newest_arm64_kernel) ;;
trace) provide=(trace_kernel) ;;
*) die "unknown kernel '$name': choose 5.10, 6.1, 6.12, 6.12-rt, 6.18, newest, newest-rt, arm64, newest-arm64 or trace" ;;
esac
command -v apt-get >/dev/null ||
	die "test kernels come from Debian through apt; elsewhere, give a directory that holds a vmlinuz as the kernel"
lock_cache "kernel-$name"
refresh_lists
"${provide[@]}"
