# shellcheck shell=bash
# What the build needs, and how that is installed. dist.sh tests the build itself.

# shellcheck source=tests/checks.sh
. "$TESTS/checks.sh"

ROOT=$TESTS/..

# In directories of its own, so that the build under test is left alone.
private_make() {
	MAKEFLAGS='' make -C "$ROOT" BUILD="$PWD/build" SKEL="$PWD/skel" "$@"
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
