#!/usr/bin/env bash
# manual.sh BIN OUT TOOL...: writes man pages and shell completions for the tools in BIN.
set -euo pipefail
shopt -s inherit_errexit
# shellcheck source=tools/lib.sh
. "$(dirname "$0")/lib.sh"
# shellcheck source=tools/manual/completions.sh
. "$PROBEKIT_ROOT/tools/manual/completions.sh"
# shellcheck source=tools/manual/man-page.sh
. "$PROBEKIT_ROOT/tools/manual/man-page.sh"

bin=$1 out=$2
shift 2

# help TOOL [SUBCOMMAND]
help() {
	"$bin/$1" "${@:2}" --help
}

version() {
	"$bin/$1" --version | cut -d' ' -f2
}

subcommands() {
	help "$1" | sed -n '/^Commands:/,/^$/s/^  \([a-z]*\) .*/\1/p' | paste -sd' '
}

# A line for each option: letter, name, value and help, apart by |, with commas between choices.
options() {
	help "$@" | sed -n '/^Options:/,/^$/p' | sed -z 's/\n \{26\}/  /g' | tr '|' , |
		sed -nE 's/^  (-(.),|   ) --([a-z-]+)( ([^ ]+))?  +(.*)/\2|\3|\5|\6/p'
}

has_choices() {
	[[ $1 == [a-z]* ]]
}

command -v lowdown >/dev/null || die "the man pages need lowdown. Run 'make deps'."
rm -rf "$out"
mkdir -p "$out"/{man/man8,bash-completion/completions,zsh/vendor-completions,fish/vendor_completions.d}
for tool; do
	man_page "$tool" >"$out/man/man8/$tool.8"
	bash_completion "$tool" >"$out/bash-completion/completions/$tool"
	zsh_completion "$tool" >"$out/zsh/vendor-completions/_$tool"
	fish_completion "$tool" >"$out/fish/vendor_completions.d/$tool.fish"
done
