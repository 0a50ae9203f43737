// C++ names, one of them inlined and all of them full of markup.
#include <stdlib.h>

void *volatile sink;

namespace shop {
struct img {};

template <typename T> struct Cart {
	__attribute__((always_inline)) void reserve()
	{
		sink = malloc(4242);
		free(sink);
	}

	__attribute__((noinline)) void add(int)
	{
		reserve();
		sink = nullptr;
	}
};
} // namespace shop

int main(int argc, char **)
{
	shop::Cart<shop::img>().add(argc);
	return 0;
}
