/* Calls libiberty's callback demangler, with a limit on the size of its output. */
#include "lib/symbols/demangle.h"

#include <setjmp.h>
#include <string.h>

#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>

struct name_buffer {
	char *next;
	size_t room;
	jmp_buf when_full;
};

/*
 * A short name can expand exponentially, so stop when the buffer is full. The callback demangler
 * allocates nothing on the heap, so longjmp() out of it is safe.
 */
static void take_piece(const char *piece, size_t size, void *context)
{
	struct name_buffer *out = context;

	if (size >= out->room)
		longjmp(out->when_full, 1);
	out->next = mempcpy(out->next, piece, size);
	out->room -= size;
	*out->next = '\0';
}

static __attribute__((noinline)) int expand(const char *name, struct name_buffer *out)
{
	if (setjmp(out->when_full))
		return 0;
	return cplus_demangle_v3_callback(name, DMGL_NO_OPTS, take_piece, out);
}

const char *demangle(const char *name, char *buffer, size_t size)
{
	struct name_buffer out = { buffer, size };

	return name && !strncmp(name, "_Z", 2) && expand(name, &out) ? buffer : name;
}
