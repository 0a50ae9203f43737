#!/usr/bin/env bash
# ask-gdb.sh PROGRAM: runs a build of shapes.c under gdb, which finds each function's copies by
# itself. For each call it prints "call NAME", and then "ARGUMENT = VALUE" lines.
set -euo pipefail

script=$(mktemp)
trap 'rm -f "$script"' EXIT
for function in t_{float_first,by_value,in_memory,eight,item,recursive,cloned,twin,small,shared,across}; do
	printf 'break %s\ncommands\nsilent\necho call %s\\n\ninfo args\ncontinue\nend\n' "$function" "$function"
done >"$script"
gdb -nx -batch -iex 'set debuginfod enabled off' -x "$script" -ex run "$1" 2>&1 |
	grep -E '^(call t_|[a-z]+ = )'
