/* The hash table, on top of uthash: one allocation per entry holds the value and the key. */
#include "lib/base/table.h"

#include <stdalign.h>
#include <stdint.h>
#include <string.h>

#include "lib/base/alloc.h"

/* Hashes a word at a time: uthash's functions go byte by byte, and our keys are long. */
static unsigned int hash_bytes(const void *key, size_t size)
{
	const uint64_t odd = 0x9e3779b97f4a7c15;
	const unsigned char *next = key;
	uint64_t hash = size, word;

	for (; size >= sizeof(word); size -= sizeof(word), next += sizeof(word)) {
		memcpy(&word, next, sizeof(word));
		hash = (hash ^ word) * odd;
		hash ^= hash >> 32;
	}
	for (word = 0; size; size--)
		word = word << 8 | *next++;
	return (unsigned int)((hash ^ word) * odd >> 32);
}

#define HASH_FUNCTION(key, size, hash) ((hash) = hash_bytes(key, size))
#define uthash_malloc(size) xcalloc(1, size)
#include <uthash.h>

struct table_entry {
	UT_hash_handle hh;
	/* The value, then the key. */
	alignas(max_align_t) char data[];
};

static struct table_entry *entry_of(const void *value)
{
	return (struct table_entry *)((const char *)value - offsetof(struct table_entry, data));
}

static void *value_of(struct table_entry *entry)
{
	return entry ? entry->data : NULL;
}

void *table_find(const struct table *table, const void *key, size_t key_size)
{
	struct table_entry *entry;

	HASH_FIND(hh, table->entries, key, key_size, entry);
	return value_of(entry);
}

void *table_get(struct table *table, const void *key, size_t key_size, size_t value_size,
		bool *added)
{
	void *value = table_find(table, key, key_size);
	size_t key_at = (value_size + 7) & ~(size_t)7;
	struct table_entry *entry;

	if (added)
		*added = !value;
	if (value)
		return value;
	entry = xcalloc(1, sizeof(*entry) + key_at + key_size + 1);
	memcpy(entry->data + key_at, key, key_size);
	HASH_ADD_KEYPTR(hh, table->entries, entry->data + key_at, key_size, entry);
	return entry->data;
}

void table_remove(struct table *table, void *value)
{
	struct table_entry *entry = entry_of(value);

	HASH_DEL(table->entries, entry);
	free(entry);
}

void table_clear(struct table *table, void (*release)(void *value))
{
	struct table_entry *entry = table->entries, *next;

	HASH_CLEAR(hh, table->entries);
	for (; entry; entry = next) {
		next = entry->hh.next;
		if (release)
			release(entry->data);
		free(entry);
	}
}

size_t table_count(const struct table *table)
{
	return HASH_COUNT(table->entries);
}

const void *table_key(const void *value, size_t *size)
{
	const struct table_entry *entry = entry_of(value);

	if (size)
		*size = entry->hh.keylen;
	return entry->hh.key;
}

const char *table_intern(struct table *table, const char *text)
{
	return table_key(table_get(table, text, strlen(text), 0, NULL), NULL);
}

const char *intern(const char *text)
{
	static struct table texts;

	return text ? table_intern(&texts, text) : NULL;
}

void *table_first(const struct table *table)
{
	return value_of(table->entries);
}

void *table_next(const void *value)
{
	return value_of(entry_of(value)->hh.next);
}

const char *intern_and_free(char *text)
{
	const char *copy = intern(text);

	free(text);
	return copy;
}
