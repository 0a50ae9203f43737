# shellcheck shell=bash
# needs: any
# slow: yes
# Follows "Adding a tool" in docs/development.md.

# shellcheck source=tests/checks.sh
. "$TESTS/checks.sh"

ROOT=$TESTS/..

# example N: the page's Nth block of C.
example() {
	awk -v wanted="$1" '/^   ```/ { inside = /c$/ && ++seen == wanted; next } inside' \
		"$ROOT/docs/development.md" | sed 's/^   //'
}

test_the_example_counts() {
	# With what is built already, so that only the new tool is compiled.
	cp -a "$ROOT"/{Makefile,bpf,include,skel,tests,tools,user,vmlinux} .
	mkdir -p build/obj
	cp -a "$BUILD/settings" build/
	cp -a "$BUILD"/obj/{bpf,user} build/obj/
	mkdir user/yieldcount
	example 1 >bpf/yieldcount.bpf.c
	example 2 >user/yieldcount/main.c
	tools/check-layout.sh
	MAKEFLAGS='' make BUILD=build SKEL=skel build/bin/yieldcount >log 2>warnings
	expect_equal "$(cat warnings)" ''
	cc -o yielder -x c - <<<$'#include <sched.h>\nint main(void) { for (int i = 0; i < 37; i++) sched_yield(); }'
	tools/vm/initramfs.sh guest.cpio build/bin/yieldcount ./yielder
	echo 'yielder; yieldcount -j -- yielder' >job
	tools/vm/boot.sh --kernel "$GUEST" --initramfs guest.cpio job >report
	expect report '.tool == "yieldcount" and .yields == 37 and .lost == 0'
}
