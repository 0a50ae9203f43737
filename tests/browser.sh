# shellcheck shell=bash

browse() {
	local sandbox=()
	[ "$(id -u)" -ne 0 ] || sandbox=(--no-sandbox)
	timeout 120 chromium --headless --disable-gpu --disable-quic --no-first-run --disable-sync \
		--disable-background-networking --disable-component-update "${sandbox[@]}" \
		--user-data-dir="$PWD/profile" --window-size=1250,1300 "$@" 2>>browser.log
}

# drive PAGE SCRIPT: runs the script in the page, and prints the JSON that it leaves in #found.
drive() {
	{ cat "$1" && echo '<script>' && cat "$TESTS/host/$2" && echo '</script>'; } >driven.html
	browse --dump-dom "file://$PWD/driven.html" | sed -n 's/.*<pre id="found">\(.*\)<\/pre>.*/\1/p'
}
