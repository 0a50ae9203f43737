#!/usr/bin/env bash
# check-layout.sh [ROOT]: fails if an include crosses a layer, or a source file does not say its job.
set -euo pipefail
# shellcheck source=tools/lib.sh
. "$(dirname "$0")/lib.sh"
cd "${1:-$PROBEKIT_ROOT}"

tools=$(printf '%s\n' user/*/main.c | cut -d/ -f2 | paste -sd'|')
mapfile -t sources < <(find user bpf -name '*.[ch]' | sort)

# A tool owns user/TOOL/, bpf/TOOL/, bpf/TOOL.* and its skeleton. All other files are shared.
foreign_includes() {
	awk -v tools="^($tools)[./]" '
		function owner(path) { return match(path, tools) ? substr(path, 1, RLENGTH - 1) : "" }
		/^[ \t]*#[ \t]*include/ {
			split($0, parts, /["<>]/)
			own = FILENAME
			sub(/^(user|bpf)\//, "", own)
			if (parts[2] ~ /(^|\/)\.\.\//)
				print FILENAME ":" FNR ": write " parts[2] " from user/ or bpf/, without .."
			else if (owner(parts[2]) != "" && owner(parts[2]) != owner(own))
				print FILENAME ":" FNR ": " parts[2] " belongs to " owner(parts[2]) "; what is shared goes in user/lib"
		}' "${sources[@]}"
}

library_cycles() {
	local cycle
	cycle=$(grep -roE '#include "lib/[a-z_]+' user/lib | sed -E 's|^user/lib/([^/]*)/.*lib/|\1 |' | tsort 2>&1 >/dev/null) ||
		echo "directories of user/lib include each other: $(sed -n 's/^tsort: \([a-z_]*\)$/\1/p' <<<"$cycle" | sort -u | paste -sd' ')"
}

files_without_a_job() {
	awk 'FNR == 1 { seen = 0 } seen || /SPDX-License/ { next }
		{ seen = 1 } !/^\/[*\/]/ { print FILENAME ": open with a comment that says its job" }' "${sources[@]}"
}

problems=$(foreign_includes && library_cycles && files_without_a_job)
[ -z "$problems" ] || die $'the layout is broken:\n'"$problems"
