/*
 * The static libraries of elfutils 0.192 call these, but were built without them. Each takes a
 * struct that starts with the root of a tsearch() tree. We use libdw from one thread, so no locks.
 */
#include <elfutils/version.h>
#include <search.h>
#include <stddef.h>

#if _ELFUTILS_VERSION == 192

#define UNLESS_PRESENT __attribute__((weak))

UNLESS_PRESENT void *eu_tsearch(const void *key, void **root, comparison_fn_t compare);
UNLESS_PRESENT void *eu_tfind(const void *key, void **root, comparison_fn_t compare);
UNLESS_PRESENT void *eu_tdelete(const void *key, void **root, comparison_fn_t compare);
UNLESS_PRESENT void eu_search_tree_init(void **root);
UNLESS_PRESENT void eu_search_tree_fini(void **root, void (*release)(void *));

void *eu_tsearch(const void *key, void **root, comparison_fn_t compare)
{
	return tsearch(key, root, compare);
}

void *eu_tfind(const void *key, void **root, comparison_fn_t compare)
{
	return tfind(key, root, compare);
}

void *eu_tdelete(const void *key, void **root, comparison_fn_t compare)
{
	return tdelete(key, root, compare);
}

void eu_search_tree_init(void **root)
{
	*root = NULL;
}

void eu_search_tree_fini(void **root, void (*release)(void *))
{
	tdestroy(*root, release);
}

#endif
