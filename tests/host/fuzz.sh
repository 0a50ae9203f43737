# shellcheck shell=bash
# A short, seeded run of each libFuzzer target. For a long one, run build/fuzz/NAME by itself.

# shellcheck source=tests/checks.sh
. "$TESTS/checks.sh"

test_parser() {
	mkdir seeds
	echo -n 'item->next[1].name ~ "a*[b-c]" || !defined(*item) && (u8)n % 3 >= 1.5ms' >seeds/one
	echo -n "str(n) == 'x y' != comm, -n << ~0x10" >seeds/two
	"$BUILD/fuzz/parser" -seed=1 -runs=30000 -max_len=300 seeds
}

test_evaluator() {
	"$BUILD/fuzz/evaluator" -seed=1 -runs=15000 -max_len=300 -len_control=0
}

test_reader() {
	local fixture
	mkdir seeds
	for fixture in "$TESTS"/fixtures/recording-*.hex; do
		basenc -d --base16 "$fixture" >"seeds/${fixture##*/}"
	done
	"$BUILD/fuzz/reader" -seed=1 -runs=3000 -timeout=20 -rss_limit_mb=1024 seeds
}

test_decoder() {
	"$BUILD/fuzz/decoder" -seed=1 -runs=100000 -max_len=64
}
