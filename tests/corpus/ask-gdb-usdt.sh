#!/usr/bin/env bash
# ask-gdb-usdt.sh PROGRAM: runs a build of usdt.c under gdb. Prints a JSON array of each hit's arguments.
set -euo pipefail

script=$(mktemp)
trap 'rm -f "$script"' EXIT
{
	for probe in sell:4 indexed:4 globals:4 constants:4 audit:2 ship:12; do
		printf 'break -probe-stap shop:%s\ncommands\nsilent\n' "${probe%:*}"
		printf 'python show("%s", %d)\ncontinue\nend\n' "${probe%:*}" "${probe#*:}"
	done
	cat <<'PYTHON'
python
import json
def argument(index):
    try:
        return int(gdb.parse_and_eval(f"$_probe_arg{index}"))
    except gdb.error:
        return None
def show(name, count):
    print("hit", json.dumps([f"usdt:shop:{name}"] + [argument(i) for i in range(count)]))
end
PYTHON
} >"$script"
gdb -nx -batch -iex 'set debuginfod enabled off' -x "$script" -ex run "$1" 2>&1 | sed -n 's/^hit //p'
