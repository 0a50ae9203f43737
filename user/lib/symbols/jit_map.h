/* /tmp/perf-PID.map, in which a JIT runtime names the code that it generates. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct jit_map;

/*
 * `started_at` is the process's start in clock_kernel_ns() time, or 0 to read it from /proc. An
 * older map file is ignored: it was left by another process with the same pid. With `is_snapshot`,
 * the runtime writes the whole file anew each time, and does not append to it.
 */
struct jit_map *jit_map_new(uint32_t pid, uint64_t started_at, bool is_snapshot);
/* Takes a reference, which jit_map_free() drops. */
struct jit_map *jit_map_hold(struct jit_map *map);
void jit_map_free(struct jit_map *map);

/* Makes every map look for new lines at its next use. */
void jit_maps_expire(void);
/* The latest name for the address, or NULL. */
const char *jit_map_find(struct jit_map *map, uint64_t address);
const char *jit_map_find_with_start(struct jit_map *map, uint64_t address, uint64_t *start);
/* These accept NULL. A serial number is unique within the run. */
bool jit_map_has_names(struct jit_map *map);
uint32_t jit_map_serial(const struct jit_map *map);
