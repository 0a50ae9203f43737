/* Interns the names of operations, user functions and cgroups. */
#include "preemptlat/names.h"

#include <stdlib.h>
#include <string.h>

#include "lib/base/table.h"

#define MAX_NAMES 100000

const char *keep_name(const char *text)
{
	static struct table names;

	if (!text)
		return NULL;
	if (table_count(&names) >= MAX_NAMES && !table_find(&names, text, strlen(text)))
		return OTHER_CODE;
	return table_intern(&names, text);
}

const char *keep_name_and_free(char *text)
{
	const char *kept = keep_name(text);

	free(text);
	return kept;
}
