# shellcheck shell=bash
# slow: test-all
# timeout: 900
# The instruction decoders against objdump, over large real programs.

# shellcheck source=tests/checks.sh
. "$TESTS/checks.sh"

# compare ARCHITECTURE FILE OBJDUMP...: the decoder may refuse a little, but never be wrong.
compare() {
	"${@:3}" --insn-width=16 "$2" | "$BUILD/oracles/against_objdump" "$1" >result
	note "$1 ${2##*/}: $(cat result)"
	expect result '.compared > 200000' '.different == 0' '.refused < .compared / 1000'
}

test_x86() {
	local node file
	node=$(command -v node)
	# Debian's node is a stub, and the rest is in a library.
	node=$(ldd "$node" | awk -v node="$node" '/libnode/ { node = $3 } END { print node }')
	for file in "$(gcc -print-file-name=libc.so.6)" "$(gcc -print-file-name=libcrypto.so.3)" "$node" \
		"$("$TESTS/../tools/vm/kernel.sh" trace)/vmlinux"; do
		compare x86 "$file" objdump -d
	done
}

test_arm64() {
	local directory file
	directory=$("$TESTS/../tools/arm64-programs.sh")
	for file in libc.so.6 libcrypto.so.3 'libnode.so.*'; do
		compare arm64 "$(find "$directory" -type f -name "$file")" aarch64-linux-gnu-objdump -d
	done
	compare arm64 "$("$TESTS/../tools/vm/kernel.sh" arm64)/vmlinuz" aarch64-linux-gnu-objdump -D -b binary -m aarch64
}
