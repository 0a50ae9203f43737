#!/usr/bin/env bash
# Prints the folder of a test kernel, after fetching or building it if the cache lacks it.
# Installs nothing and needs no root. Exits with 77 if the mirror no longer has that kernel.
set -euo pipefail
shopt -s inherit_errexit
# shellcheck source=tools/lib.sh
. "$(dirname "$0")/../lib.sh"
# shellcheck source=tools/apt.sh
. "$PROBEKIT_ROOT/tools/apt.sh"

TRACE_CONFIG=$PROBEKIT_ROOT/tools/vm/trace-kernel.config
TRACE_SOURCE=linux-source-6.12
UNAVAILABLE=77

fetch_stock() {
	local package=$1
	say "fetching $package"
	package_files "$package" | tar -x -C "$scratch" ./boot
	mv "$scratch"/boot/vmlinuz-* "$scratch/out/vmlinuz"
	mv "$scratch"/boot/config-* "$scratch/out/config"
}

# Kconfig silently drops an option whose dependencies are unmet.
check_trace_config() {
	local dropped
	dropped=$(grep '^CONFIG_' "$TRACE_CONFIG" | grep -vxFf "$1") || return 0
	die "the kernel's configuration dropped: $dropped"
}

build_trace() {
	local tree=$scratch/$TRACE_SOURCE log=$PROBEKIT_CACHE/trace-kernel.log
	say "building the trace kernel, about 10 minutes on 2 cores (log: $log)"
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

stock_kernel() {
	local package version
	package=$(package_field "$1" Depends)
	version=$(package_field "$1" Version)
	cached "kernels/$name-$version" fetch_stock "${package%% *}"
}

# An older Debian's, from the same mirror. Mirrors drop old releases, which is no fault of ours.
old_stock_kernel() {
	local suite=$1 mirror
	mirror=$(main_mirror)
	APT_STATE=$PROBEKIT_CACHE/apt-$suite
	mkdir -p "$APT_STATE"
	echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $suite main" \
		>"$APT_STATE/sources.list"
	apt_sources=(-o Dir::Etc::SourceList="$APT_STATE/sources.list" -o Dir::Etc::SourceParts=-)
	refresh_lists
	if [ -z "$(find "$APT_STATE/lists" -name '*_Packages*')" ]; then
		say "this machine's mirror does not serve Debian $suite"
		exit "$UNAVAILABLE"
	fi
	stock_kernel linux-image-amd64
}

arm64_kernel() {
	use_architecture arm64
	stock_kernel linux-image-arm64
}

trace_kernel() {
	local version
	version=$(package_field "$TRACE_SOURCE" Version)
	cached "kernels/trace-$version-$(sha256sum <"$TRACE_CONFIG" | cut -c1-12)" build_trace
}

name=${1:-}
case $name in
5.10) provide=(old_stock_kernel bullseye) ;;
6.1) provide=(stock_kernel linux-image-amd64) ;;
6.12) provide=(stock_kernel linux-image-6.12-amd64) ;;
6.12-rt) provide=(stock_kernel linux-image-6.12-rt-amd64) ;;
arm64) provide=(arm64_kernel) ;;
trace) provide=(trace_kernel) ;;
*) die "unknown kernel '$name': choose 5.10, 6.1, 6.12, 6.12-rt, arm64 or trace" ;;
esac
command -v apt-get >/dev/null ||
	die "test kernels come from Debian through apt; elsewhere, give a folder that holds a vmlinuz as the kernel"
lock_cache "kernel-$name"
refresh_lists
"${provide[@]}"
