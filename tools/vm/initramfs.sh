#!/usr/bin/env bash
# initramfs.sh OUT ITEM...: packs a guest's whole root file system.
# An ITEM is a program, by path or by name, which goes to /usr/bin with its libraries;
# or a directory, ending in a slash, which goes to the root. With SYSROOT set, names are its programs.
set -euo pipefail
# shellcheck source=tools/lib.sh
. "$(dirname "$0")/../lib.sh"

# ldd cannot run another machine's program.
add_foreign_libraries() {
	local name path
	for name in $(readelf -d "$1" | sed -n 's/.*(NEEDED).*\[\(.*\)\]/\1/p'); do
		path=$(find "$SYSROOT"/{,usr/}lib/aarch64-linux-gnu -maxdepth 1 -name "$name")
		[ -e "$root/lib/$name" ] || { install -D "$path" "$root/lib/$name" && add_foreign_libraries "$path"; }
	done
}

add_program() {
	local path library
	path=$(PATH=${SYSROOT:+$SYSROOT/bin:$SYSROOT/usr/bin:}$PATH && type -P "$1") ||
		die "no program '$1' to put in the guest"
	cp -L --remove-destination "$path" "$root/usr/bin/${1##*/}"
	if [ -n "${SYSROOT:-}" ]; then
		add_foreign_libraries "$path"
		return
	fi
	for library in $(ldd "$path" 2>/dev/null | grep -o '/[^ ]*' || true); do
		[ -e "$root$library" ] || install -D "$library" "$root$library"
	done
}

out=$1
shift
root=$(mktemp -d)
trap 'rm -rf "$root"' EXIT
chmod 755 "$root"
mkdir -p "$root"/{usr/bin,dev,proc,sys,tmp,etc,root}
ln -s usr/bin "$root/bin"
install "$PROBEKIT_ROOT/tools/vm/init.sh" "$root/init"
printf 'root:x:0:0::/root:/bin/bash\nnobody:x:65534:65534::/:/bin/false\n' >"$root/etc/passwd"

# tmux insists on UTF-8.
mkdir -p "$root/usr/lib/locale"
cp -r /usr/lib/locale/C.utf8 "$root/usr/lib/locale/" 2>/dev/null || true

add_program busybox
for applet in $(busybox --list); do
	[ "$applet" = busybox ] || ln -s busybox "$root/usr/bin/$applet"
done
for item in bash "$@"; do
	case $item in
	*/) cp -r "$item" "$root/" ;;
	*) add_program "$item" ;;
	esac
done
chmod -R a+rX "$root"
(cd "$root" && find . | cpio --quiet -o -H newc -R 0:0) >"$out"
