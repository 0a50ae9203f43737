#include "run/maps.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "base/alloc.h"

#define BATCH_SIZE 512

/* In batches: get_next_key starts over when its key has been deleted. */
int map_for_each(int map, map_visitor *visit, void *context)
{
	struct bpf_map_info info = { 0 };
	__u32 size = sizeof(info), position, *from = NULL;
	char *keys, *values;
	int err = bpf_obj_get_info_by_fd(map, &info, &size);

	keys = xcalloc(BATCH_SIZE, info.key_size);
	values = xcalloc(BATCH_SIZE, info.value_size);
	for (; !err; from = &position) {
		__u32 count = BATCH_SIZE;

		err = bpf_map_lookup_batch(map, from, &position, keys, values, &count, NULL);
		for (size_t i = 0; (!err || err == -ENOENT) && i < count; i++)
			visit(context, map, keys + i * info.key_size, values + i * info.value_size);
	}
	free(keys);
	free(values);
	return err == -ENOENT ? 0 : error_system(err, "cannot read the BPF map %s", info.name);
}

static size_t shared_size(const struct bpf_map *map)
{
	return (size_t)bpf_map__max_entries(map) * bpf_map__value_size(map);
}

void *map_share(const struct bpf_map *map)
{
	void *values = mmap(NULL, shared_size(map), PROT_READ | PROT_WRITE, MAP_SHARED,
			    bpf_map__fd(map), 0);

	if (values != MAP_FAILED)
		return values;
	error_system(errno, "cannot map the BPF array %s", bpf_map__name(map));
	return NULL;
}

void map_unshare(const struct bpf_map *map, const volatile void *values)
{
	if (values)
		munmap((void *)values, shared_size(map));
}
