# shellcheck shell=bash
# The rules of the layout, which `make lint` enforces.

# shellcheck source=tests/checks.sh
. "$TESTS/checks.sh"

# expect_broken FILE LINE PATTERN: a tree that is sound but for that line is refused.
expect_broken() {
	rm -rf tree
	mkdir -p tree/{bpf,user/{one,two,lib/{low,high}}}
	echo '/* A job. */' | tee tree/{bpf/shared.h,user/{one/main.c,two/main.c,lib/{low/a.h,high/b.h}}} >/dev/null
	echo '#include "lib/low/a.h"' | tee -a tree/user/{one/main.c,lib/high/b.h} >/dev/null
	printf '#include "%s"\n' one/own.h one.skel.h shared.h >>tree/user/one/main.c
	expect_status 0 "$TESTS/../tools/check-layout.sh" tree
	echo "$2" >>"tree/$1"
	expect_status 1 "$TESTS/../tools/check-layout.sh" tree
	expect_text err "$3"
}

test_shared_code_includes_no_tool() {
	expect_broken user/lib/low/a.h '#include "one/own.h"' '^user/lib/low/a.h:2: one/own.h belongs to one'
	expect_broken user/lib/low/a.h '#include <two.skel.h>' 'two.skel.h belongs to two'
	expect_broken bpf/shared.h '#include "one.h"' '^bpf/shared.h:2: one.h belongs to one'
}

test_no_tool_includes_another() {
	expect_broken user/two/main.c '#include "one/own.h"' '^user/two/main.c:2: one/own.h belongs to one'
	expect_broken user/two/main.c '#include "../one/own.h"' 'without \.\.'
}

test_libraries_have_no_cycle() {
	expect_broken user/lib/low/a.h '#include "lib/high/b.h"' 'include each other: high low$'
}

test_each_file_says_its_job() {
	expect_broken user/one/new.c '#include "one/own.h"' '^user/one/new.c: open with a comment'
}
