#include "symbols/demangle.h"

#include <setjmp.h>
#include <string.h>

#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>

struct sink {
	char *next;
	size_t room;
	jmp_buf when_full;
};

/* A short name can expand exponentially. The demangler allocates nothing, so it can be left. */
static void take_piece(const char *piece, size_t size, void *context)
{
	struct sink *sink = context;

	if (size >= sink->room)
		longjmp(sink->when_full, 1);
	sink->next = mempcpy(sink->next, piece, size);
	sink->room -= size;
	*sink->next = '\0';
}

static __attribute__((noinline)) int expand(const char *name, struct sink *sink)
{
	if (setjmp(sink->when_full))
		return 0;
	return cplus_demangle_v3_callback(name, DMGL_NO_OPTS, take_piece, sink);
}

const char *demangle(const char *name, char *buffer, size_t size)
{
	struct sink sink = { buffer, size };

	return name && !strncmp(name, "_Z", 2) && expand(name, &sink) ? buffer : name;
}
