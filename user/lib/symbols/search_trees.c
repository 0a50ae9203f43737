/*
 * Supplies the eu_tsearch() family, which is missing from elfutils 0.192's static libraries.
 *
 * Each takes a struct that starts with the root of a tsearch() tree. We use libdw from one thread,
 * so no locks are needed.
 */
#include <elfutils/version.h>
#include <search.h>
#include <stddef.h>

#if _ELFUTILS_VERSION == 192

#define WEAK __attribute__((weak))

WEAK void *eu_tsearch(const void *key, void **root, comparison_fn_t compare);
WEAK void *eu_tfind(const void *key, void **root, comparison_fn_t compare);
WEAK void *eu_tdelete(const void *key, void **root, comparison_fn_t compare);
WEAK void eu_search_tree_init(void **root);
WEAK void eu_search_tree_fini(void **root, void (*release)(void *));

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
