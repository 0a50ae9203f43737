#!/usr/bin/env bash
# dist.sh OUT SHARE AMD64_BUILD ARM64_BUILD: a tarball and a .deb for each, the source, and checksums.
# The same commit and the same packages give the same bytes.
set -euo pipefail
# shellcheck source=tools/lib.sh
. "$(dirname "$0")/lib.sh"

out=$(realpath -m "$1")
export SHARE=$2 LC_ALL=C TZ=UTC
cd "$PROBEKIT_ROOT"
VERSION=$(sed -n 's/^#define PROBEKIT_VERSION "\(.*\)"/\1/p' user/lib/cli/options.h)
SOURCE_DATE_EPOCH=${SOURCE_DATE_EPOCH:-$(git log -1 --format=%ct 2>/dev/null || stat -c %Y Makefile)}
export SOURCE_DATE_EPOCH
LARGEST_BINARY=4000000
umask 022

installed_sources() {
	# shellcheck disable=SC2016
	dpkg-query -W -f '${Package} ${source:Package} ${source:Version}\n' "$@"
}

# A line for each package that is linked in: its name, its source's, and that one's version.
linked_packages() {
	local package
	if [ "$1" = amd64 ]; then
		installed_sources "${LINKED_PACKAGES[@]}" libc6-dev "libgcc-$(gcc -dumpversion)-dev"
		return
	fi
	for package in "${LINKED_PACKAGES[@]}"; do
		grep "^$package " "$(tools/sysroot.sh)/packages"
	done
	# The cross packages are repacked, and say from what.
	# shellcheck disable=SC2016
	dpkg-query -W -f '${Package} ${Built-Using}\n' libc6-dev-arm64-cross \
		"libgcc-$(aarch64-linux-gnu-gcc -dumpversion)-dev-arm64-cross" |
		sed -E 's/^([^ ]+) (.*, )?(glibc|gcc-[0-9]+) \(= ([^)]+)\).*/\1 \3 \4/'
}

copyright_of() {
	local root=''
	[ "$1" = amd64 ] || root=$(tools/sysroot.sh)
	if [ -e "$root/usr/share/doc/$2/copyright" ]; then
		cat "$root/usr/share/doc/$2/copyright"
	else
		cat "/usr/share/doc/${2%-arm64-cross}/copyright"
	fi
}

write_notices() {
	local package source version
	mkdir "$2/licenses"
	cp /usr/share/common-licenses/{GPL-2,GPL-3,LGPL-2.1,LGPL-3} "$2/licenses/"
	cat >"$2/NOTICES" <<-END
		These binaries hold the libraries below, as Debian 12 builds them. Their copyright notices
		and licences are in licenses/. On a Debian 12 machine with deb-src sources, or with the
		archive's snapshots for an older version, each line fetches one's exact source.

		To link the tools with a changed library, as the LGPL lets you, install it and run make in
		probekit-$VERSION-source.tar.gz, which is released beside this file's package.

	END
	while read -r package source version; do
		copyright_of "$1" "$package" >"$2/licenses/$source.copyright"
		echo "apt-get source $source=$version"
	done < <(linked_packages "$1") | sort -u >>"$2/NOTICES"
}

# stage ARCHITECTURE BUILD ROOT PREFIX
stage() {
	local strip=strip binary
	[ "$1" = amd64 ] || strip=aarch64-linux-gnu-strip
	tools/install.sh install "$2" "$3" "$4"
	for binary in "$3$4"/bin/*; do
		$strip "$binary"
		[ "$(stat -c %s "$binary")" -le $LARGEST_BINARY ] || die "${binary##*/} is larger than 4 MB"
	done
	gzip -9n "$3$4"/share/man/man8/*
	write_notices "$1" "$3$4/share/doc/probekit"
}

pack() {
	tar --sort=name --mtime="@$SOURCE_DATE_EPOCH" --owner=0 --group=0 --numeric-owner \
		--mode=go-w,a+rX -c "${@:2}" | gzip -9n >"$out/$1.tar.gz"
}

make_tarball() {
	local name=probekit-$VERSION-$1
	stage "$1" "$2" "$scratch/$name" /usr/local
	pack "$name" -C "$scratch/$name/usr/local" --transform "s|^\.|$name|" .
}

make_deb() {
	local root=$scratch/deb-$1
	stage "$1" "$2" "$root" /usr
	cp LICENSE "$root/usr/share/doc/probekit/copyright"
	mkdir "$root/DEBIAN"
	cat >"$root/DEBIAN/control" <<-END
		Package: probekit
		Version: $VERSION
		Architecture: $1
		Maintainer: ${DEB_MAINTAINER:-The probekit project}
		Installed-Size: $(find "$root/usr" -type f -printf '%s\n' | awk '{ n += $1 } END { print int(n / 1024) }')
		Built-Using: $(linked_packages "$1" | awk '{ print $2 " (= " $3 ")" }' | sort -u | paste -sd, | sed 's/,/, /g')
		Section: admin
		Priority: optional
		Description: static BPF tools for scheduling stalls, event loops and function calls
		 preemptlat, epollcount and probesample need no compiler or kernel headers.
		 Their systemd units are installed, and not enabled.
	END
	(cd "$root" && find usr -type f | sort | xargs md5sum >DEBIAN/md5sums)
	find "$root" -exec touch -d "@$SOURCE_DATE_EPOCH" {} +
	dpkg-deb --root-owner-group -Zxz -b "$root" "$out/probekit_${VERSION}_$1.deb" >/dev/null
}

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
mkdir -p "$out"
rm -f "$out"/probekit[-_]* "$out/SHA256SUMS"
make_tarball amd64 "$3"
make_deb amd64 "$3"
make_tarball arm64 "$4"
make_deb arm64 "$4"
pack "probekit-$VERSION-source" --transform "s|^|probekit-$VERSION/|" .ci .clang-format .clang-tidy \
	.gitignore CHANGELOG.md LICENSE Makefile README.md bpf docs examples include packaging skel/README.md \
	tests tools user vmlinux
(cd "$out" && sha256sum probekit[-_]* | tee SHA256SUMS)
