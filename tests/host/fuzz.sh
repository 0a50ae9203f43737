# shellcheck shell=bash
# A short, seeded run of each libFuzzer target. For a long one, run build/fuzz/NAME by itself.

# shellcheck source=tests/checks.sh
. "$TESTS/checks.sh"

test_parser() {
	mkdir seeds
	echo -n 'item->next[1].name ~ "a*[b-c]" || !defined(*item) && (u8)n % 3 >= 1.5ms' >seeds/one
	echo -n "str(n) == 'x y' != comm, -n << ~0x10" >seeds/two
	echo -n 'str(n, len(list)) ~ "a?" && list[n.0] == a::b' >seeds/three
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

test_names() {
	mkdir seeds
	printf '%s\n%s' 'Cart<img>::operator<(const std::string &) const' '_ZNK4shop4CartINS_3imgEEltERKSs' >seeds/cpp
	printf '%s\n%s' '<Basket as Priced>::pr*' '_RNvXCs1_4shopINtB2_6BasketmENtB2_6Priced5price' >seeds/rust
	printf '%s\n%s' '(*List[...]).Push' 'a/b%2ev2.(*List[go.shape.int]).Push.abi0' >seeds/go
	"$BUILD/fuzz/names" -seed=1 -runs=60000 -max_len=200 -timeout=10 seeds
}

test_go_table() {
	"$BUILD/fuzz/go_table" -seed=1 -runs=60000 -max_len=600 -len_control=0 -timeout=10
}

test_python() {
	"$BUILD/fuzz/python" -seed=1 -runs=3000 -max_len=1024 -len_control=0 -timeout=10
}

test_package_index() {
	"$BUILD/fuzz/package_index" -seed=1 -runs=60000 -max_len=200 -timeout=10
}
