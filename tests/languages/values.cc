// The ways in which C++ passes and names values. gdb is asked about each t_ function and PROBE line.
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#ifdef __clang__
#define OUT_OF_LINE __attribute__((noinline))
#else
#define OUT_OF_LINE __attribute__((noipa))
#endif

volatile long sink;
int level = 1, id = -1, depth = -2, limit = -3;

namespace settings
{
int limit = 3;
}

namespace shop
{
using settings::limit;
int level = 2;
enum class Colour : unsigned char { Red = 1, Green };

struct Base {
	int id = 11;
	virtual ~Base() = default;
};

struct Tagged {
	long tag = -22;
};

struct Item : Base, Tagged {
	int id = 99;
	std::string name = "widget";
	Colour colour = Colour::Green;
	static int made;

	int t_method(short count) const;
	void visit(int extra);
};

struct Root {
	int root = 44;
};

struct Left : virtual Root {
	int side = 55;
};

struct Right : virtual Root {
	int side = 66;
};

struct Diamond : Left, Right {
	int own = 88;
};

struct Point {
	int x, y;
	long z;

	long sum() const { return x + y + z; }
};

struct Big {
	long first, rest[3], last;
};

int Item::made = 5;

OUT_OF_LINE int Item::t_method(short count) const
{
	sink = id + count + level + made; // PROBE
	return id;
}

OUT_OF_LINE void t_references(const Item &item, int &number, const std::string &text, std::string_view view)
{
	sink = item.id + number + text.size() + view.size() + view[0];
}

OUT_OF_LINE void t_by_value(std::string text, int after, Point point, bool flag)
{
	sink = text.size() + after + point.sum() + flag;
}

OUT_OF_LINE std::string t_returns_object(int after, char letter)
{
	return std::string(after, letter);
}

OUT_OF_LINE void t_on_stack(Big big, double ratio, long a, long b, long c, long d, long e, long f, int g)
{
	sink = big.first + big.last + ratio + a + b + c + d + e + f + g;
}

OUT_OF_LINE void t_library(const std::vector<int> &numbers, std::shared_ptr<Item> shared,
			   const std::unique_ptr<Item> &unique)
{
	sink = numbers[1] + shared->id + unique->id;
}

OUT_OF_LINE void t_bases(Diamond *diamond, Right *right)
{
	sink = diamond->root + right->root;
}

template <int depth> OUT_OF_LINE void descend()
{
	sink = depth + limit;
}

OUT_OF_LINE void Item::visit(int extra)
{
	auto add = [this, extra](int step) OUT_OF_LINE {
		sink = id + extra + step; // LAMBDA
	};

	add(1);
	descend<33>();
}

template <typename T> OUT_OF_LINE void t_template(T number)
{
	sink = number;
}

inline __attribute__((always_inline)) void weigh(long weight)
{
	sink = weight; // INLINED
}

OUT_OF_LINE void t_scopes(int number, int after)
{
	sink = number;
	{
		sink = number + 1; // UNDECLARED
		volatile int number = 77;
		sink = number; // PROBE
	}
	weigh(number + 1000);
	sink = after;
}
} // namespace shop

int main()
{
	using namespace shop;
	const std::string texts[] = { "", "short", "too long to be held in the string itself" };
	auto shared = std::make_shared<Item>();
	auto unique = std::make_unique<Item>();
	Diamond diamond;
	Item item;

	item.visit(6);
	for (int i = 0; i < 3; i++) {
		int number = 7 - i * 10;

		item.t_method(-i);
		t_references(item, number, texts[i], std::string_view(texts[2]).substr(i, 5));
		t_by_value(texts[i], 42 + i, { i, -i, 1L << 40 }, i & 1);
		t_returns_object(3 + i, 'a' + i);
		t_on_stack({ i, {}, 100 + i }, 0.5 * i, i + 1, i + 2, i + 3, i + 4, i + 5, i + 6, -i);
		t_library({ 10, -20, i }, shared, unique);
		t_bases(&diamond, &diamond);
		t_template<int>(i);
		t_template<long>(-5L - i);
		t_scopes(i, 9 + i);
	}
}
