// Functions that have several entries. The program prints how often the body of each one ran.
#include <cstdio>

volatile int plain, diamonds, nodes, through_thunk, built;

struct Plain {
	virtual ~Plain();
};

Plain::~Plain() { plain = plain + 1; }

struct First {
	virtual ~First() = default;
	long first = 0;
};

struct Second {
	virtual ~Second() = default;
	virtual void visit() = 0;
};

struct Both : First, Second {
	void visit() override;
};

static inline void count_visit() { through_thunk = through_thunk + 1; }

void Both::visit() { count_visit(); }

struct Middle : virtual First {
	Middle();
	~Middle() override;
};

struct Leaf : Middle {
};

Middle::Middle() { built = built + 1; }
Middle::~Middle() { diamonds = diamonds + 1; }

struct Node {
	Node *volatile next;

	explicit Node(Node *rest) : next(rest) {}
	virtual ~Node();
};

Node::~Node()
{
	nodes = nodes + 1;
	delete next;
}

template <typename T> void destroy(T *volatile object) { delete object; }

int main()
{
	for (volatile int i = 0; i < 100; i = i + 1) {
		Plain on_stack;
		Both both;
		Second *volatile second = &both;
		Both *volatile whole = &both;

		destroy(new Plain);
		second->visit();
		whole->visit();
		destroy<Middle>(new Middle);
		destroy<First>(new Middle);
		destroy<Middle>(new Leaf);
		destroy(new Node(new Node(new Node(nullptr))));
	}
	printf("~Plain %d\nBoth::visit %d\nMiddle::Middle %d\n~Middle %d\n~Node %d\n", plain, through_thunk,
	       built, diamonds, nodes);
}
