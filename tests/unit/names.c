/* Tests how FUNCTION matches the names of C++, Rust and Go. */
#include "probesample/sites/names.h"

#include "lib/symbols/demangle.h"
#include "unit.h"

struct example {
	const char *typed, *name;
	enum name_match match;
};

static void expect_matches(const struct example *example,
			   enum name_match (*match)(const struct name_pattern *, const char *))
{
	for (struct name_pattern pattern; example->typed; example++) {
		name_pattern_init(&pattern, example->typed);
		cr_expect_eq(match(&pattern, example->name), example->match, "%s and %s give %d",
			     example->typed, example->name, match(&pattern, example->name));
		name_pattern_free(&pattern);
	}
}

Test(names, cpp)
{
	static const struct example examples[] = {
		{ "shop::add", "shop::add", NAME_IS_WHOLE },
		{ "add", "shop::add", NAME_IS_SUFFIX },
		{ "::add", "shop::add", NAME_DIFFERS },
		{ "op::add", "shop::add", NAME_DIFFERS },
		{ "shop::Cart::add", "shop::Cart<a::b<int> >::add<long>", NAME_IS_WHOLE },
		{ "Cart<b<int>>::add", "shop::Cart<a::b<int> >::add", NAME_IS_SUFFIX },
		{ "Cart<long>::add", "shop::Cart<int>::add", NAME_DIFFERS },
		{ "shop::hide", "shop::(anonymous namespace)::hide[abi:cxx11]", NAME_IS_WHOLE },
		{ "A::operator<", "A::operator< <int>", NAME_IS_WHOLE },
		{ "A::operator<", "A::operator<<", NAME_DIFFERS },
		{ "A::operator()", "A::operator()", NAME_IS_WHOLE },
		{ "A::operator[]", "A::operator[]", NAME_IS_WHOLE },
		{ "operator*", "A::operator*", NAME_IS_SUFFIX },
		{ "operator*", "A::operator+", NAME_FITS_GLOB },
		{ "operator bool", "A::operator bool", NAME_IS_SUFFIX },
		{ "Item::*", "shop::Item::price", NAME_FITS_GLOB },
		{ "shop::Cart::*", "shop::Cart<int>::add", NAME_FITS_GLOB },
		{ "read*", "io::reader::close", NAME_DIFFERS },
		{ 0 },
	};

	expect_matches(examples, name_match_path);
}

Test(names, overloads)
{
	static const struct example examples[] = {
		{ "f(int)", "f(int)", NAME_IS_WHOLE_EXACTLY },
		{ "f(int)", "f(int) const", NAME_IS_WHOLE },
		{ "f(int) const", "f(int)", NAME_HAS_OTHER_PARAMETERS },
		{ "f()", "f(int)", NAME_HAS_OTHER_PARAMETERS },
		{ "f(void)", "f()", NAME_IS_WHOLE },
		{ "f(unsigned)", "f(int)", NAME_HAS_OTHER_PARAMETERS },
		{ "f(size_t, const char *)", "f(unsigned long, char const*)", NAME_IS_WHOLE },
		{ "f(char *)", "f(char const*)", NAME_HAS_OTHER_PARAMETERS },
		{ "f(const vector<Item> &)",
		  "f(std::vector<a::Item, std::allocator<a::Item> > const&)", NAME_IS_WHOLE },
		{ "f(string_view)", "f(std::basic_string_view<char, std::char_traits<char> >)",
		  NAME_IS_WHOLE },
		{ "A::operator()(long)", "A::operator()(int)", NAME_HAS_OTHER_PARAMETERS },
		{ 0 },
	};

	expect_matches(examples, name_match_path);
}

Test(names, rust)
{
	static const struct example examples[] = {
		{ "Basket::price", "<shop::Basket<T> as shop::Priced>::price", NAME_IS_SUFFIX },
		{ "shop::Priced::price", "<shop::Basket<T> as shop::Priced>::price",
		  NAME_IS_WHOLE },
		{ "<Basket as Priced>::price", "<shop::Basket<T> as shop::Priced>::price",
		  NAME_IS_SUFFIX },
		{ "<Basket as Other>::price", "<shop::Basket<T> as shop::Priced>::price",
		  NAME_DIFFERS },
		{ "Debug::fmt", "a::<impl core::fmt::Debug for b::C>::fmt", NAME_IS_SUFFIX },
		{ "b::C::fmt", "a::<impl core::fmt::Debug for b::C>::fmt", NAME_IS_WHOLE },
		{ "shop::Basket::total", "<shop::Basket<fn() -> u8>>::total", NAME_IS_WHOLE },
		{ "shop::twice", "shop::twice::<u32>", NAME_IS_WHOLE },
		{ "shop::main", "shop::main::{closure#0}", NAME_DIFFERS },
		{ "<&[T] as a::B>::f", "<&[T] as a::B>::f", NAME_IS_WHOLE },
		{ 0 },
	};

	expect_matches(examples, name_match_path);
}

Test(names, go)
{
	static const struct example examples[] = {
		{ "main.(*Server).Handle", "main.(*Server).Handle", NAME_IS_WHOLE },
		{ "main.(*Server).Handle", "main.(*HTTPServer).Handle", NAME_DIFFERS },
		{ "Server.Handle", "main.(*Server).Handle", NAME_IS_SUFFIX },
		{ "http.Get", "net/http.Get", NAME_IS_SUFFIX },
		{ "main.(*Server).*", "main.(*Server).Handle", NAME_FITS_GLOB },
		{ "http.*", "net/http.(*conn).serve", NAME_FITS_GLOB },
		{ "main.Map", "main.Map[go.shape.int]", NAME_IS_WHOLE },
		{ "main.Map[...]", "main.Map[go.shape.int]", NAME_IS_WHOLE },
		{ "main.Map[int]", "main.Map[go.shape.int_0]", NAME_IS_WHOLE },
		{ "main.Map[int]", "main.Map[go.shape.int64]", NAME_DIFFERS },
		{ "yaml.v2.Marshal", "gopkg.in/yaml%2ev2.Marshal", NAME_IS_SUFFIX },
		{ "main.main", "main.main.func1", NAME_DIFFERS },
		{ 0 },
	};

	expect_matches(examples, name_match_go);
}

Test(names, rust_is_demangled_without_hashes)
{
	cr_assert_str_eq(demangled("_ZN4shop6ledger4post17h0123456789abcdefE.llvm.42"),
			 "shop::ledger::post");
	cr_assert_str_eq(demangled("_RNvNtCs1a2b_4shop6ledger4post"), "shop::ledger::post");
	cr_assert_str_eq(demangled("_RNvC04post"), "::post");
}
