#!/usr/bin/env bash
# install.sh install|uninstall BUILD ROOT PREFIX: the one list of what goes where.
set -euo pipefail
# shellcheck source=tools/lib.sh
. "$(dirname "$0")/lib.sh"

action=$1 build=$2 prefix=$4 into=$3$4
cd "$PROBEKIT_ROOT"
mapfile -t TOOLS < <(printf '%s\n' user/*/main.c | cut -d/ -f2)

# place MODE DIRECTORY FILE...
place() {
	local file
	for file in "${@:3}"; do
		if [ "$action" = install ]; then
			install -D -m "$1" "$file" "$into/$2/${file##*/}"
		else
			rm -f "$into/$2/${file##*/}"
		fi
	done
}

place 755 bin "${TOOLS[@]/#/$build/bin/}"
for tool in "${TOOLS[@]}"; do
	for file in "man/man8/$tool.8" "bash-completion/completions/$tool" "zsh/vendor-completions/_$tool" \
		"fish/vendor_completions.d/$tool.fish"; do
		place 644 "share/${file%/*}" "${SHARE:-$build/share}/$file"
	done
done
place 644 include/probekit include/probekit/filter.h
place 644 share/doc/probekit README.md CHANGELOG.md LICENSE
place 644 share/doc/probekit/docs docs/*.*
place 644 share/doc/probekit/docs/reference docs/reference/*
place 644 share/doc/probekit/examples examples/*
place 644 share/probekit packaging/prometheus/*
place 644 lib/systemd/system packaging/systemd/*
if [ "$action" = install ]; then
	for unit in packaging/systemd/*; do
		sed -i "s|^ExecStart=/usr/bin/|ExecStart=$prefix/bin/|" "$into/lib/systemd/system/${unit##*/}"
	done
else
	rmdir "$into"/{include/probekit,share/probekit,share/doc/probekit/{docs/reference,docs,examples,}} 2>/dev/null || true
fi
