/*
 * A hash table from byte strings to fixed-size values, which never move.
 *
 * A zeroed table is empty.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct table {
	struct table_entry *entries;
};

void *table_find(const struct table *table, const void *key, size_t key_size);
/* Finds the key's value or adds a zeroed one. `added` may be NULL. */
void *table_get(struct table *table, const void *key, size_t key_size, size_t value_size,
		bool *added) __attribute__((returns_nonnull));
void table_remove(struct table *table, void *value);
/* `release`, if given, frees what a value points to. */
void table_clear(struct table *table, void (*release)(void *value));
size_t table_count(const struct table *table);
/* The table's own copy of a value's key, followed by a NUL. */
const void *table_key(const void *value, size_t *size);
/* Returns the table's unique copy of `text`. The table must hold only interned strings. */
const char *table_intern(struct table *table, const char *text);

/* table_intern() on a global table that is never freed. Returns NULL for NULL. */
const char *intern(const char *text);
const char *intern_and_free(char *text);

void *table_first(const struct table *table);
void *table_next(const void *value);

/* In order of insertion. The body may remove the current value. */
#define table_for_each(type, value, table)                                                         \
	for (__typeof__(type) *(value) = table_first(table), *value##_next;                        \
	     (value) && (value##_next = table_next(value), true); (value) = value##_next)
