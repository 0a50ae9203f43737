# shellcheck shell=bash
# The build, and the installation of what it needs.

# shellcheck source=tests/checks.sh
. "$TESTS/checks.sh"

ROOT=$TESTS/..

# In directories of its own, so that the build under test is left alone.
private_make() {
	MAKEFLAGS='' make -C "$ROOT" BUILD="$PWD/build" SKEL="$PWD/skel" "$@"
}

# Writes a command that logs its arguments, and then does BODY.
wrapper() {
	printf '#!/bin/sh\necho "%s $*" >>%s/calls\n%s\n' "$1" "$PWD" "${2:-}" >"$1"
	chmod +x "$1"
}

test_variables_and_incremental_build() {
	local tool chosen=(CC="$PWD/my-cc" CLANG="$PWD/my-clang" BPFTOOL="$PWD/my-bpftool" CFLAGS=-O0)
	wrapper my-cc 'exec cc "$@"'
	wrapper my-clang 'exec clang "$@"'
	# shellcheck disable=SC2016
	wrapper my-bpftool 'PATH=$PATH:/usr/sbin exec bpftool "$@"'
	private_make -j4 "${chosen[@]}" install DESTDIR="$PWD/root" PREFIX=/opt/kit >log
	expect_text calls '^my-cc .* -O0 ' '^my-clang .*epollcount.bpf.c' '^my-bpftool gen skeleton'
	expect_no_text calls '/sys/'
	for tool in preemptlat epollcount probesample; do
		readelf -l "root/opt/kit/bin/$tool" >segments
		expect_no_text segments 'INTERP|DYNAMIC'
		"root/opt/kit/bin/$tool" --version
	done

	private_make "${chosen[@]}" >log
	expect_no_text log '^  '
	private_make "${chosen[@]}" -W bpf/epollcount.bpf.c >log
	expect_text log 'epollcount.skel.h' 'epollcount/main.o' 'bin/epollcount'
	expect_no_text log 'preemptlat/'
	private_make "${chosen[@]}" uninstall DESTDIR="$PWD/root" PREFIX=/opt/kit >log
	expect_equal "$(find root -type f)" ''
}

test_missing_compiler_is_named() {
	expect_status 2 private_make CLANG=no-such-clang
	expect_text err "lacks: no-such-clang. Run 'make deps'"
}

test_packages_are_installed_through_sudo() {
	echo ID=debian >os-release
	wrapper id 'echo 1000'
	wrapper sudo
	wrapper dpkg-query 'case $* in *cpio) echo not-installed ;; *) echo installed ;; esac'
	PATH=$PWD:$PATH PROBEKIT_OS_RELEASE=os-release expect_status 0 "$ROOT/tools/deps.sh" build vm
	expect_text err 'installing cpio$'
	expect_text calls '^sudo .*apt-get .* install cpio$'
}

test_other_distributions_get_a_list() {
	local program
	echo ID=fedora >os-release
	for program in bash dirname grep; do
		ln -s "$(type -P $program)" .
	done
	PROBEKIT_OS_RELEASE=os-release expect_status 1 env PATH="$PWD" "$ROOT/tools/deps.sh" vm
	expect_text err 'counterparts of these Debian packages.* qemu-system-x86 '
}
