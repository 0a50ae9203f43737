# shellcheck shell=bash
# Debug information in each form that distributions ship gives the same sites as the plain form.

# shellcheck source=tests/checks.sh
. "$TESTS/checks.sh"

CORPUS=$BUILD/corpus
SOURCES=("$TESTS/corpus/"{shapes,other}.c)

sites_of() {
	probesample list -j -x "$@" 't_*' | gojq -c '[.unread_units, .notes, (.sites | map([.address, .kind, .name, .source, .args]))]'
}

# expect_same PLAIN FILE OPTION...
expect_same() {
	expect_equal "$(sites_of "${@:2}")" "$(sites_of "$1")"
	sites_of "$1" >plain
	expect plain '.[:2] == [0, []]' '.[2] | any(.[1] == "inlined")'
}

test_zstd() {
	objcopy --compress-debug-sections=zstd "$CORPUS/pie" packed
	expect_same "$CORPUS/pie" ./packed
}

test_dwp() {
	local way compiler version packer
	for way in gcc:4:dwp gcc:5:llvm-dwp clang:4:llvm-dwp clang:5:llvm-dwp; do
		IFS=: read -r compiler version packer <<<"$way"
		"$compiler" -O2 "-gdwarf-$version" "${SOURCES[@]}" -o whole
		"$compiler" -O2 "-gdwarf-$version" -gsplit-dwarf -c "${SOURCES[@]}"
		"$compiler" shapes.o other.o -o split
		rm -f split.dwp
		sites_of ./split >loose
		"$packer" -o split.dwp ./*.dwo
		rm ./*.dwo
		expect_equal "$(sites_of ./split)" "$(cat loose)"
		expect_equal "$(sites_of ./whole)" "$(cat loose)"
		expect loose '.[0] == 0' '.[1] | map(.kind) - ["count_caveat"] == []' '.[2] | any(.[1] == "inlined")'
	done
	head -c 1000 split.dwp >short && mv short split.dwp
	probesample list -j -x ./split 't_*' >report
	expect report '.unread_units == 2' '.note | test("no .dwp has it")'
}

test_debug_sup() {
	cp "$CORPUS/pie" one
	cp "$CORPUS/pie" two
	dwz --dwarf-5 -m shared -M shared one two
	readelf -S one >sections
	expect_text sections debug_sup
	expect_same "$CORPUS/pie" ./one
	cp "$CORPUS/shared.dwz" shared
	probesample list -j -x ./one 't_*' >report
	expect report '.note | test("needs shared, which is missing or of another build")'
}

# The client takes a directory for a server.
test_debuginfod() {
	local id
	id=$(readelf -n "$CORPUS/stripped" | awk '/Build ID/ { print $3 }')
	install -D "$CORPUS/elsewhere.debug" "server/buildid/$id/debuginfo"
	export HOME=$PWD XDG_CACHE_HOME='' DEBUGINFOD_CACHE_PATH=$PWD/cache DEBUGINFOD_URLS=file://$PWD/server
	expect_refusal 2 'or --debuginfod' probesample list -x "$CORPUS/stripped" 't_*'
	[ ! -e cache ] || fail 'the client ran unasked'
	expect_same "$CORPUS/pie" "$CORPUS/stripped" --debuginfod
	rm -r server
	expect_same "$CORPUS/pie" "$CORPUS/stripped"
	cp "$CORPUS/five" "cache/$id/debuginfo"
	expect_status 2 probesample list -x "$CORPUS/stripped" 't_*'
	expect_text err 'is of another build'
}

test_debuginfod_has_a_deadline() {
	printf '#!/bin/sh\nexec sleep 100\n' >debuginfod-find
	chmod +x debuginfod-find
	HOME=$PWD PATH=$PWD:$PATH DEBUGINFOD_MAXTIME=1 probesample list -j -x calls probed --debuginfod >report
	expect report '.sites | length == 1' '.notes | any(.kind == "debuginfod" and (.message | test("stopped after 1 s")))'
}
