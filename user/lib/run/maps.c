/* Accesses hash maps through BPF_PROG_TEST_RUN, and arrays through mmap(). */
#include "lib/run/maps.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "lib/base/table.h"
#include "lib/base/vector.h"

int program_run(int program)
{
	LIBBPF_OPTS(bpf_test_run_opts, options);

	return bpf_prog_test_run_opts(program, &options) ?: (int)options.retval;
}

uint64_t program_misses(int program)
{
	struct bpf_prog_info info = { 0 };
	__u32 size = sizeof(info);

	return program < 0 || bpf_obj_get_info_by_fd(program, &info, &size) ? 0
									    : info.recursion_misses;
}

static int request(const struct hash_map *map, enum map_operation operation, const void *key)
{
	map->request->operation = operation;
	memcpy(map->request->key, key, bpf_map__key_size(map->map));
	return program_run(map->program);
}

bool map_lookup(const struct hash_map *map, const void *key, void *value)
{
	if (request(map, MAP_LOOKUP, key))
		return false;
	memcpy(value, map->request->value, bpf_map__value_size(map->map));
	return true;
}

bool map_insert(const struct hash_map *map, const void *key, const void *value)
{
	memcpy(map->request->value, value, bpf_map__value_size(map->map));
	return !request(map, MAP_INSERT, key);
}

bool map_delete(const struct hash_map *map, const void *key)
{
	return !request(map, MAP_DELETE, key);
}

/*
 * Collects the keys first: htab_map_get_next_key() restarts from the beginning if the previous key
 * has been deleted.
 */
int map_for_each(const struct hash_map *map, map_visitor *visit, void *context)
{
	struct map_request entry;
	struct table keys = { 0 };
	int err;

	for (const void *last = NULL;
	     !(err = bpf_map_get_next_key(bpf_map__fd(map->map), last, entry.key));
	     last = entry.key)
		table_get(&keys, entry.key, bpf_map__key_size(map->map), 0, NULL);
	err = err == -ENOENT ? 0 : err;
	table_for_each(char, listed, &keys) {
		int result;

		memcpy(entry.key, table_key(listed, NULL), bpf_map__key_size(map->map));
		result = request(map, MAP_LOOKUP, entry.key);
		if (result < 0)
			err = result;
		if (result)
			continue;
		memcpy(entry.value, map->request->value, bpf_map__value_size(map->map));
		visit(context, entry.key, entry.value);
	}
	table_clear(&keys, NULL);
	return err ? error_system(err, "cannot read the BPF map %s", bpf_map__name(map->map)) : 0;
}

static size_t shared_size(const struct bpf_map *map)
{
	return (size_t)bpf_map__max_entries(map) * bpf_map__value_size(map);
}

static void *share(const struct bpf_map *map, int protection)
{
	void *values = mmap(NULL, shared_size(map), protection, MAP_SHARED, bpf_map__fd(map), 0);

	if (values != MAP_FAILED)
		return values;
	error_system(errno, "cannot map the BPF array %s", bpf_map__name(map));
	return NULL;
}

void *map_mmap(const struct bpf_map *map)
{
	return share(map, PROT_READ | PROT_WRITE);
}

const volatile void *map_mmap_readonly(const struct bpf_map *map)
{
	return share(map, PROT_READ);
}

void map_munmap(const struct bpf_map *map, const volatile void *values)
{
	if (values)
		munmap((void *)values, shared_size(map));
}
