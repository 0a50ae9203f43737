#!/usr/bin/env bash
# build.sh DIRECTORY: builds the programs whose debug information the tests read, in every form.
set -euo pipefail
# shellcheck source=tools/lib.sh
. "$(dirname "$0")/../../tools/lib.sh"

SOURCES=$PROBEKIT_ROOT/tests/corpus
SHAPES=("$SOURCES/shapes.c" "$SOURCES/other.c")

# shapes NAME COMPILER FLAG...: at a fixed address, so that pointers are the same under gdb.
shapes() {
	"${@:2}" -no-pie -fno-pie "${SHAPES[@]}" -o "shapes-$1"
	"$SOURCES/ask-gdb.sh" "./shapes-$1" >"shapes-$1.gdb"
}

split_off() {
	objcopy --only-keep-debug --compress-debug-sections=zlib "$1" "$2"
	strip "$1"
}

debug_file_forms() {
	cp pie linked && split_off linked linked.debug && objcopy --add-gnu-debuglink=linked.debug linked
	cp pie stripped && split_off stripped elsewhere.debug

	objcopy --strip-debug elsewhere.debug mini.symbols && xz mini.symbols
	objcopy --add-section .gnu_debugdata=mini.symbols.xz stripped mini && rm mini.symbols.xz

	cp pie shared-one && gcc -O2 -g -DSECOND -Wl,--build-id=md5 "${SHAPES[@]}" -o shared-two
	dwz -m shared.dwz -M shared.dwz shared-one shared-two
}

chains() {
	local chain=$SOURCES/chain.c
	gcc -O2 -w "$chain" -o chain
	gcc -O2 -w "$chain" -DOUTER=renamed -o chain-renamed
	gcc -O2 -w "$chain" -fno-omit-frame-pointer -o chain-fp
	gcc -O2 -w "$chain" -g -DMIDDLE_IS=always_inline -o chain-gcc-g
	clang -O2 -w "$chain" -g -DMIDDLE_IS=always_inline -o chain-clang-g
	gcc -O2 -w "$chain" -DOUTER=in_first -shared -fPIC -o first.so
	gcc -O2 -w "$chain" -DOUTER=in_second -shared -fPIC -o second.so
	strip chain -o chain-stripped
	gcc -O0 -w "$chain" -o chain-O0
	clang -x c++ -O2 -g -fno-exceptions "$SOURCES/classes.cc" -o classes
}

usdt_probes() {
	local compiler level
	for compiler in gcc clang; do
		for level in O0 O2 Os-no-pie; do
			# shellcheck disable=SC2046
			$compiler -g "-${level%%-*}" $([[ $level != *pie ]] || echo -no-pie -fno-pie) "$SOURCES/usdt.c" -o "usdt-$compiler-$level"
			"$SOURCES/ask-gdb-usdt.sh" "./usdt-$compiler-$level" >"usdt-$compiler-$level.hits"
		done
	done
}

# Its parts need file names of their own.
typed_values() {
	printf '#define %s\n#include "typed.c"\n' SECOND >typed_second.c
	printf '#define %s\n#include "typed.c"\n' THIRD >typed_third.c
	clang -O2 -g -I"$SOURCES" "$SOURCES/typed.c" typed_second.c typed_third.c -o typed
	objcopy --strip-debug typed typed-bare
}

misleading() {
	local flags=(-I"$PROBEKIT_ROOT/user" -ffunction-sections -fuse-ld=lld '-Wl,--icf=all' "$SOURCES/misleading.c")
	gcc -O3 -g "${flags[@]}" -o misleading-gcc
	clang -O2 -g "${flags[@]}" -o misleading-clang
	objcopy --strip-debug misleading-gcc misleading-bare
}

debug_path_of() {
	readelf -n "$(gcc -print-file-name="$1")" | awk '/Build ID/ { print ".build-id/" substr($3, 1, 2) "/" substr($3, 3) ".debug" }'
}

# Linked against Debian's libc, whose debug file the guest needs too.
copy_libc_debug_file() {
	local path
	path=$(debug_path_of libc.so.6)
	install -D -m 644 "/usr/lib/debug/$path" "libc-debug/$path"
	objcopy --strip-debug "/usr/lib/debug/$(debug_path_of ld-linux-x86-64.so.2)" ld.debug
}

rm -rf "$1"
mkdir -p "$1"
cd "$1"
shapes gcc-O0 gcc -O0 -gdwarf-5
shapes gcc-O2 gcc -O2 -gdwarf-5
shapes gcc-O2-dwarf4 gcc -O2 -gdwarf-4
shapes gcc-lto gcc -O2 -flto -g
shapes clang-O0 clang -O0 -gdwarf-5
shapes clang-O2 clang -O2 -gdwarf-5
shapes clang-O2-dwarf4 clang -O2 -gdwarf-4
shapes clang-lto clang -O2 -flto -fuse-ld=lld -g
gcc -O2 -g "${SHAPES[@]}" -o pie
gcc -O2 -g -I"$PROBEKIT_ROOT/user" "$SOURCES/five.c" -o five
"$SOURCES/many.sh" | gcc -O0 -g -x c - -o many
clang -O2 -g -ffunction-sections -Wl,--gc-sections,-z,noseparate-code "$SOURCES/discarded.c" -o discarded
gcc -O2 -g "$SOURCES/nops.c" -o nops
gcc -Os -g "$SOURCES/rebuilt.c" -o rebuilt-first
gcc -Os -g -DSECOND "$SOURCES/rebuilt.c" -o rebuilt-second
gcc -O2 -g "$SOURCES/outputs.c" -o outputs
gcc -O0 -g "$SOURCES/outputs.c" -o outputs-O0
gcc -O2 -g -shared -fPIC -DLIBRARY "$SOURCES/scopes.c" -o libscopes.so
gcc -O0 -g "$SOURCES/scopes.c" -L. -lscopes -Wl,-rpath,/corpus -o scopes
# It looks for its library in the directory "own" beside it.
# shellcheck disable=SC2016
gcc -O0 "$SOURCES/scopes.c" -L. -lscopes -Wl,--disable-new-dtags,-rpath,'$ORIGIN/own' -o scopes-origin
# Stand-ins for the programs that copy their code, with the signs by which those are known.
gcc -O2 "$SOURCES/rebuilt.c" -o like-any
echo 'llvm-bolt app -o app.bolt -hugify' >bolt_info
objcopy --add-section .note.bolt_info=bolt_info like-any like-bolt
objcopy --add-section lpstub=bolt_info like-any like-node
objcopy --add-section .clickhouse.hash=bolt_info like-any like-clickhouse
gcc -shared -x c /dev/null -Wl,-soname,libhugetlbfs.so -o libhugetlbfs.so
gcc -O2 "$SOURCES/rebuilt.c" -Wl,--no-as-needed,-rpath,/corpus -L. -lhugetlbfs -o like-hugetlbfs
clang -O2 -g "$SOURCES/hoisted.c" -o hoisted
gcc -O2 -shared -fPIC "$SOURCES/interposer.c" -o interposer.so
chains
usdt_probes
typed_values
misleading
debug_file_forms
copy_libc_debug_file
for filter in "$PROBEKIT_ROOT"/examples/*.bpf.c "$PROBEKIT_ROOT"/tests/filters/*.bpf.c; do
	clang -target bpf -O2 -g -Wall -Werror -I"$PROBEKIT_ROOT/include" \
		-I"/usr/include/$(gcc -dumpmachine)" -c "$filter" -o "$(basename "$filter" .c).o"
done
