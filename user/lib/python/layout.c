/* The offsets of each version's 64-bit builds, as offsetof() gives them with its own headers. */
#include "lib/python/layout.h"

#include <string.h>

#include "lib/base/alloc.h"

/* From 3.13, _PyRuntime starts with a _Py_DebugOffsets: a cookie, a version, a flag, offsets. */
#define FIRST_WITH_OFFSETS 13
#define DEBUG_OFFSET_WORDS 93
#define RELEASE_CANDIDATE 0xc0

/*
 * In the order of enum python_member. From 3.13, each is instead the index of the word of
 * _Py_DebugOffsets that has the offset.
 */
// clang-format off
static const uint8_t members[NEWEST_PYTHON + 1][PY_MEMBERS] = {
	/*       runtime    thread       frame            code                     bytes   string */
	[9]  = { 32, 0, 8,  8, 176, 24,  24, 32, 104, 0,  104, 112, 120, 40, 0,    16, 32, 16, 32, 48 },
	[10] = { 32, 0, 8,  8, 176, 24,  24, 32, 96, 0,   104, 112, 120, 40, 0,    16, 32, 16, 32, 48 },
	[11] = { 40, 0, 16, 8, 152, 56,  48, 32, 56, 68,  112, 120, 136, 72, 184,  16, 32, 16, 32, 48 },
	[12] = { 40, 0, 72, 8, 136, 56,  8, 0, 56, 70,    112, 120, 136, 68, 192,  16, 32, 16, 32, 40 },
	[13] = { 5, 8, 9,   21, 24, 23,  29, 30, 31, 33,  35, 36, 38, 39, 43,      65, 66, 69, 68, 70 },
	[14] = { 5, 8, 9,   24, 27, 26,  32, 33, 34, 36,  40, 41, 43, 44, 48,      75, 76, 79, 78, 80, 38, 49 },
	[15] = { 5, 8, 9,   24, 30, 26,  40, 41, 42, 44,  48, 49, 51, 52, 56,      87, 88, 91, 90, 92, 46, 57 },
};
// clang-format on

int python_layout_find(struct python_layout *layout, uint32_t version, uint64_t runtime,
		       const struct memory_reader *memory)
{
	unsigned int major = version >> 24, minor = version >> 16 & 0xff;
	uint64_t words[DEBUG_OFFSET_WORDS] = { 0 };

	if (major != 3 || minor < OLDEST_PYTHON || minor > NEWEST_PYTHON)
		return error_failed("it is CPython %u.%u%s, and only 3.%d to 3.%d are known", major,
				    minor, minor < OLDEST_PYTHON ? " or older" : "", OLDEST_PYTHON,
				    NEWEST_PYTHON);
	if ((version & 0xf0) < RELEASE_CANDIDATE)
		return error_failed(
			"it is an alpha or beta of CPython 3.%u, whose layout may differ", minor);
	if (minor >= FIRST_WITH_OFFSETS &&
	    (!memory->read(memory->context, runtime, words, sizeof(words)) ||
	     memcmp(words, "xdebugpy", sizeof(words[0])) != 0))
		return error_failed("the debug offsets of its CPython 3.%u cannot be read", minor);
	*layout = (struct python_layout){ minor, words[2] != 0, runtime };
	for (size_t i = 0; i < PY_MEMBERS; i++)
		layout->offsets[i] = minor < FIRST_WITH_OFFSETS ? members[minor][i]
				     : members[minor][i]	? words[members[minor][i]]
								: 0;
	return 0;
}
