/* Finds the file behind a reported address, has the place checked, and attaches its probes. */
#include "probesample/returns/new_places.h"

#include <errno.h>
#include <unistd.h>

#include "lib/run/maps.h"
#include "lib/run/run.h"
#include "lib/symbols/processes.h"
#include "probesample.skel.h"
#include "probesample/returns/return_places.h"
#include "probesample/returns/user_returns.h"

#define RING_SIZE 65536
#define MOST_PLACES 65536
#define MOST_REPORTED 4096
#define MOST_FILES 512

static bool has_unknown_exits(const struct sites *sites)
{
	vector_for_each(site, &sites->all)
		if (sites->path && !site->skipped && site->returns.may_be_missed)
			return true;
	return false;
}

void new_places_configure(struct probesample_bpf *skel, const struct sites *sites)
{
	bool is_needed = has_unknown_exits(sites);

	((struct sample_settings *)&skel->rodata->settings)->has_return_places = is_needed;
	if (!is_needed)
		return;
	bpf_map__set_max_entries(skel->maps.return_places, MOST_PLACES);
	bpf_map__set_max_entries(skel->maps.reported_places, MOST_REPORTED);
	bpf_map__set_max_entries(skel->maps.unprobed_places, RING_SIZE);
	bpf_program__set_autoload(skel->progs.access_return_places, true);
}

static void tell_bpf(const struct new_places *places, size_t site, const struct exit_point *point)
{
	__u32 distance = point->distance, key = RETURN_PLACE_KEY(site, point->place - distance);

	if (point->kind == EXIT_IN_CALLER)
		map_insert(HASH_MAP_OF(places->probes->skel, return_places), &key, &distance);
}

/* NULL for code that no file holds, such as a JIT's. */
static struct elf_file *open_mapped(struct sites *sites, uint32_t pid,
				    const struct mapping *mapping)
{
	char *path = mapping_path(pid, mapping);
	struct elf_file *file = NULL;
	struct stat status;

	if (!path || stat(path, &status)) {
		free(path);
		return NULL;
	}
	vector_for_each(known, &sites->files)
		if ((*known)->status.st_ino == status.st_ino &&
		    (*known)->status.st_dev == status.st_dev)
			file = *known;
	if (!file && sites->files.count < MOST_FILES) {
		file = elf_file_open(&(struct elf_source){
			path, .path_in_root = intern(mapping->image->path), .stays_open = true });
		if (file)
			sites_index_of_file(sites, file);
		elf_file_free(file);
	}
	free(path);
	return file;
}

static int take_place(void *context, void *data, size_t size)
{
	const struct unprobed_place *place = data;
	struct new_places *places = context;
	struct sites *sites = places->probes->sites;
	struct site *site = &sites->all.items[place->site % sites->all.count];
	struct processes processes = { 0 };
	const struct mapping *mapping;
	struct elf_file *file;
	uint64_t address;

	(void)size;
	if (site->returns.exits.count >= MOST_USER_EXITS || !place->pid)
		return 0;
	processes_scan(&processes, place->pid);
	mapping = process_mapping_at(processes_find(&processes, place->pid), place->address);
	file = mapping ? open_mapped(sites, place->pid, mapping) : NULL;
	if (file && elf_file_is_native(file) &&
	    elf_file_address_of(file, place->address - mapping->start + mapping->offset, &address))
		return_place_add(sites, site, resolver_unit(&places->resolver, file), address,
				 true);
	processes_free(&processes);
	return 0;
}

int new_places_open(struct new_places *places, struct probes *probes, const struct plan *plan)
{
	int fd = bpf_map__fd(probes->skel->maps.unprobed_places);
	struct sites *sites = probes->sites;

	*places = (struct new_places){ probes, plan, { sites } };
	if (!has_unknown_exits(sites))
		return 0;
	vector_for_each(site, &sites->all)
		vector_for_each(point, &site->returns.exits)
			tell_bpf(places, (size_t)(site - sites->all.items), point);
	places->ring = ring_buffer__new(fd, take_place, places, NULL);
	if (!places->ring)
		return error_system(errno, "cannot map the ring buffer for return addresses");
	run_poll_fd(probes->run, fd);
	return 0;
}

int new_places_poll(struct new_places *places)
{
	const struct sites *sites;
	size_t *known;
	int err = 0;

	if (!places->ring)
		return 0;
	sites = places->probes->sites;
	known = xcalloc(sites->all.count, sizeof(*known));
	for (size_t i = 0; i < sites->all.count; i++)
		known[i] = sites->all.items[i].returns.exits.count;
	if (ring_buffer__consume(places->ring) > 0)
		err = probes_attach_exits(places->probes, places->plan, known);
	for (size_t i = 0; !err && i < sites->all.count; i++)
		for (size_t n = known[i]; n < sites->all.items[i].returns.exits.count; n++)
			tell_bpf(places, i, &sites->all.items[i].returns.exits.items[n]);
	free(known);
	return err;
}

void new_places_close(struct new_places *places)
{
	ring_buffer__free(places->ring);
	resolver_close(&places->resolver);
}
