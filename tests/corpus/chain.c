/* main > outer > middle > inner > malloc(4242). The tests know its lines. */
#include <dlfcn.h>
#include <stdlib.h>
#include <unistd.h>

#ifndef OUTER
#define OUTER outer
#endif
#ifndef MIDDLE_IS
#define MIDDLE_IS noinline
#endif

void *volatile sink;
void OUTER(void);

static __attribute__((noinline)) void inner(void)
{
	sink = malloc(4242);
	free(sink);
}

static inline __attribute__((MIDDLE_IS)) void middle(void)
{
	inner();
	sink = NULL;
}

__attribute__((noinline)) void OUTER(void)
{
	middle();
	sink = NULL;
}

/* Then each library among the arguments is loaded, called and unloaded; a program is executed. */
int main(int argc, char **argv)
{
	OUTER();
	for (int i = 1; i < argc; i++) {
		void *library = dlopen(argv[i], RTLD_NOW);

		if (!library)
			return execv(argv[i], argv + i);
		((void (*)(void))(dlsym(library, "in_first") ?: dlsym(library, "in_second")))();
		dlclose(library);
	}
	return 0;
}
