# shellcheck shell=bash
# A short, seeded run of each libFuzzer target. For a long one, run build/fuzz/NAME by itself.

# shellcheck source=tests/checks.sh
. "$TESTS/checks.sh"

# Comparisons of pointers would feed the mutator with addresses, which differ from run to run.
fuzz() {
	"$BUILD/fuzz/$1" -seed=1 -use_cmp=0 -reload=0 "${@:2}"
}

test_parser() {
	mkdir seeds
	echo -n 'item->next[1].name ~ "a*[b-c]" || !defined(*item) && (u8)n % 3 >= 1.5ms' >seeds/one
	echo -n "str(n) == 'x y' != comm, -n << ~0x10" >seeds/two
	echo -n 'str(n, len(list)) ~ "a?" && list[n.0] == a::b' >seeds/three
	echo -n 'n ? *(u32 *)(n + 8) : &item[1] - item > sizeof(long *) ? sizeof *item : -ENOENT' >seeds/four
	echo -n 'ip(pair) == "::1" || ip((u32)n) != "1.2.3.4" || ntohs(item->port) < 0 || item->port == 1' >seeds/five
	echo -n 'hex(buf(&item->name, is_err(sym(errno(-n)))))' >seeds/six
	echo -n 'n@a.c ? "yes" : "no"' >seeds/seven
	echo -n '*item' >seeds/eight
	fuzz parser -runs=30000 -max_len=300 seeds
}

test_evaluator() {
	fuzz evaluator -runs=15000 -max_len=300 -len_control=0
}

test_reader() {
	local fixture
	mkdir seeds
	for fixture in "$TESTS"/fixtures/recording-*.hex; do
		basenc -d --base16 "$fixture" >"seeds/${fixture##*/}"
	done
	fuzz reader -runs=3000 -timeout=20 -rss_limit_mb=1024 seeds
}

test_decoder() {
	fuzz decoder -runs=100000 -max_len=64
}

test_names() {
	mkdir seeds
	printf '%s\n%s' 'Cart<img>::operator<(const std::string &) const' '_ZNK4shop4CartINS_3imgEEltERKSs' >seeds/cpp
	printf '%s\n%s' '<Basket as Priced>::pr*' '_RNvXCs1_4shopINtB2_6BasketmENtB2_6Priced5price' >seeds/rust
	printf '%s\n%s' '(*List[...]).Push' 'a/b%2ev2.(*List[go.shape.int]).Push.abi0' >seeds/go
	printf '%s\n%s' 'f' '_RINvC1a1fDNtC1a1tp0hEL_E' >seeds/empty_identifier
	fuzz names -runs=60000 -max_len=200 -timeout=10 seeds
}

test_go_table() {
	fuzz go_table -runs=60000 -max_len=600 -len_control=0 -timeout=10
}

test_python() {
	fuzz python -runs=3000 -max_len=1024 -len_control=0 -timeout=10
}

test_package_index() {
	fuzz package_index -runs=60000 -max_len=200 -timeout=10
}
