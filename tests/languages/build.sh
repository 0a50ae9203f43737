#!/usr/bin/env bash
# build.sh DIRECTORY x86|arm64: builds the programs in other languages. Only Go's and the torture test's are cross-built.
set -euo pipefail
SOURCES=$(realpath "$(dirname "$0")")
export GOARCH=${2/x86/amd64} CGO_ENABLED=0 MAKEFLAGS=''

# with_answers NAME.EXTENSION COMMAND...: builds values.EXTENSION, and asks gdb about it.
with_answers() {
	local program=values-${1%.*} source=$SOURCES/values.${1#*.}
	"${@:2}" -o "$program" "$source"
	SOURCE=$source gdb -nx -batch -iex 'set debuginfod enabled off' -x "$SOURCES/ask_gdb.py" "$program" 2>gdb.log |
		sed -n 's/^ANSWER //p' >"$program.gdb"
}

for_x86() {
	local level compiler rust=(rustc --crate-name shop -g) library
	g++ -O2 -g -pthread "$SOURCES/throws.cc" -o throws
	rustc -O -C strip=debuginfo "$SOURCES/panics.rs" -o panics
	for level in O0 O2; do
		for compiler in g++ clang++; do
			with_answers "$compiler-$level.cc" $compiler -std=c++17 -g -$level
			$compiler -g -$level "$SOURCES/variants.cc" -o "variants-$compiler-$level"
		done
		with_answers "rust-$level.rs" "${rust[@]}" -C opt-level=${level#O}
	done
	with_answers go-O0.go go build -gcflags='-N -l'
	with_answers go-O2.go go build
	g++ -O2 -std=c++17 -g -D_GLIBCXX_USE_CXX11_ABI=0 "$SOURCES/values.cc" -o values-old-abi
	clang++ -O2 -std=c++17 -g -stdlib=libc++ "$SOURCES/values.cc" -o values-libc++
	g++ -O2 -fno-inline -fPIC -shared "$SOURCES/variants.cc" -o variants.so
	g++ variants.so -o variants-shared
	rustc --crate-name shop -O -C strip=debuginfo -C symbol-mangling-version=v0 "$SOURCES/values.rs" -o values-rust-v0
	# The guest has only the libraries of the programs in its /usr/bin.
	for library in libgcc_s.so.1 libstdc++.so.6 libc++.so.1 libc++abi.so.1 libunwind.so.1; do
		cp "$(gcc -print-file-name=$library)" .
	done
}

# for_torture TOOL_PREFIX LOADER FLAG...
for_torture() {
	local library
	"$1g++" -O2 -g -pthread -Wl,-z,lazy "${@:3}" "$SOURCES/torture.cc" -o torture
	mkdir torture-libraries
	for library in "$2" libc.so.6 libstdc++.so.6; do
		"$SOURCES/name-functions.sh" "$1" "$("$1g++" -print-file-name="$library")" "torture-libraries/${library/ld-*/ld.so}"
	done
	for library in libgcc_s.so.1 libm.so.6; do
		cp "$("$1g++" -print-file-name=$library)" torture-libraries
	done
}

rm -rf "$1"
mkdir -p "$1"
cd "$1"
if [ "$2" = x86 ]; then
	for_x86
	for_torture '' ld-linux-x86-64.so.2
	cp /usr/bin/xz .
else
	for_torture aarch64-linux-gnu- ld-linux-aarch64.so.1 -march=armv8.3-a -mbranch-protection=standard
	go build -o values-go-O2 "$SOURCES/values.go"
fi
go build -ldflags='-s -w' -o values-go-stripped "$SOURCES/values.go"
go build -o server "$SOURCES/server.go"
