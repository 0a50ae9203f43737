#!/usr/bin/env bash
# name-functions.sh TOOL_PREFIX LIBRARY COPY: copies a stripped library, with a symbol for each unwind
# entry of its .text, so that a glob reaches its internal functions too. They are named
# batchN_ADDRESS, with about 256 in a batch. COPY.lengths gets a line for each: its name, its address
# in decimal, and a letter for each instruction's length (a for 1).
set -euo pipefail
prefix=$1 library=$2 copy=$3

read -r text size < <(readelf -SW "$library" | sed -n 's/.* \.text *PROGBITS *\([0-9a-f]*\) [0-9a-f]* \([0-9a-f]*\) .*/\1 \2/p')
readelf --debug-dump=no-follow-links,frames "$library" | sed -n 's/.* FDE .*pc=0*\(.*\)\.\.0*\(.*\)/\1 \2/p' >"$copy.entries"
"${prefix}objdump" -d -j .text --no-show-raw-insn "$library" | sed -n 's/^ *\([0-9a-f]*\):\t.*/\1/p' |
	awk -v text=$((0x$text)) -v text_end=$((0x$text + 0x$size)) -v symbols="$copy.symbols" '
		function number(hex,   i, n) {
			for (i = 1; i <= length(hex); i++) n = n * 16 + index("0123456789abcdef", substr(hex, i, 1)) - 1
			return n
		}
		NR == FNR { ends[$1] = number($2); batches = int(NR / 256) + 1; next }
		{ at = number($1) }
		name && last < end { printf "%c", 96 + at - last }
		{ last = at }
		$1 in ends && at < text_end {
			printf "%s", name ? "\n" : ""
			name = "batch" (count++ % batches) "_" $1
			end = ends[$1]
			printf "%s %d ", name, at
			printf "--add-symbol %s=.text:%d,function,local\n", name, at - text >symbols
		}
		END { print "" }' "$copy.entries" - >"$copy.lengths"
"${prefix}objcopy" "@$copy.symbols" --remove-section .gnu_debuglink "$library" "$copy"
rm "$copy.entries" "$copy.symbols"
