/* Fuzzes the demanglers and the matching of names. The input is a pattern, a newline, a symbol. */
#include "probesample/sites/names.h"

#include <assert.h>
#include <stdint.h>
#include <stdlib.h>

#include "lib/base/alloc.h"
#include "lib/symbols/demangle.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char *text = xstrndup((const char *)data, size), *symbol = text, buffer[LONGEST_DEMANGLED];
	struct name_pattern pattern;
	const char *name;

	name_pattern_init(&pattern, strsep(&symbol, "\n"));
	name = demangle_target(symbol ?: "", true, buffer, sizeof(buffer));
	name_match_path(&pattern, name);
	name_match_go(&pattern, name);
	free(name_suffix_like(&pattern, name));
	name_pattern_free(&pattern);

	/* Whatever we print, we accept. */
	name_pattern_init(&pattern, name);
	assert(*name == ':' || name_match_path(&pattern, name) >= NAME_IS_WHOLE);
	assert(name_match_go(&pattern, name) >= NAME_IS_WHOLE);
	name_pattern_free(&pattern);
	free(text);
	return 0;
}
