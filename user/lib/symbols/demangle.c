/* Calls libiberty's callback demanglers, with a limit on the size of their output. */
#include "lib/symbols/demangle.h"

#include <setjmp.h>
#include <string.h>

#include "lib/base/table.h"

#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>

typedef int demangler(const char *name, int options, demangle_callbackref take, void *context);

struct name_buffer {
	char *next;
	size_t room;
	jmp_buf when_full;
};

/*
 * A short name can expand exponentially, so stop when the buffer is full. The callback demanglers
 * hold no lock, and heap memory only for a Punycode name, so longjmp() out of them is safe.
 */
static void take_piece(const char *piece, size_t size, void *context)
{
	struct name_buffer *out = context;

	/* An empty Rust identifier comes as a null pointer. */
	if (!size)
		return;
	if (size >= out->room)
		longjmp(out->when_full, 1);
	out->next = mempcpy(out->next, piece, size);
	out->room -= size;
	*out->next = '\0';
}

static __attribute__((noinline)) bool expand(demangler *run, const char *name, int options,
					     struct name_buffer *out)
{
	if (setjmp(out->when_full))
		return false;
	return run(name, options, take_piece, out);
}

/* libiberty's demangle_binder() counts to any number, even where it prints nothing. */
static bool may_bind_endless_lifetimes(const char *name)
{
	static const char digits[] =
		"0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";

	for (const char *at = name; name[1] == 'R' && (at = strchr(at + 1, 'G'));) {
		size_t length = strspn(at + 1, digits);

		if ((at[-1] == 'F' || at[-1] == 'D') && length > 3 && at[1 + length] == '_')
			return true;
	}
	return false;
}

/* Rust goes first, since its legacy names are valid C++ names too. */
static const char *demangle_with(const char *name, int options, char *buffer, size_t size)
{
	if (!is_mangled(name) || may_bind_endless_lifetimes(name))
		return name;
	*buffer = '\0';
	if (expand(rust_demangle_callback, name, DMGL_NO_OPTS,
		   &(struct name_buffer){ buffer, size }) ||
	    expand(cplus_demangle_v3_callback, name, options,
		   &(struct name_buffer){ buffer, size }))
		return *buffer ? buffer : name;
	return name;
}

const char *demangle(const char *name, char *buffer, size_t size)
{
	return demangle_with(name, DMGL_NO_OPTS, buffer, size);
}

static const char *demangle_signature(const char *name, char *buffer, size_t size)
{
	static const char string_in_full[] =
		"std::__cxx11::basic_string<char, std::char_traits<char>, std::allocator<char> >";
	const char *signature =
		demangle_with(name, DMGL_PARAMS | DMGL_ANSI | DMGL_RET_DROP, buffer, size);
	char *at;

	if (signature == name)
		return signature;
	if ((at = strstr(buffer, " [clone ")))
		*at = '\0';
	for (at = buffer; (at = strstr(at, string_in_full));) {
		const char *rest = at + strlen(string_in_full);

		if (*rest == ':') {
			at++;
			continue;
		}
		at = mempcpy(at, "std::string", strlen("std::string"));
		memmove(at, rest, strlen(rest) + 1);
	}
	return signature;
}

const char *demangle_target(const char *name, bool with_parameters, char *buffer, size_t size)
{
	const char *readable =
		(with_parameters ? demangle_signature : demangle)(name, buffer, size);
	const char *target = is_thunk(name) ? strstr(readable, "thunk to ") : NULL;

	return target ? target + strlen("thunk to ") : readable;
}

bool is_constructor_or_destructor(const char *name)
{
	return is_mangled(name) && strlen(name) <= LONGEST_DEMANGLED &&
	       (is_gnu_v3_mangled_dtor(name) || is_gnu_v3_mangled_ctor(name));
}

const char *demangled(const char *name)
{
	char buffer[LONGEST_DEMANGLED];

	return intern(demangle(name, buffer, sizeof(buffer)));
}
