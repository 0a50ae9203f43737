/*
 * Looks frames up before the run's end, so that a file which nobody maps any more can be closed:
 * an open file keeps its disk space and its mount. A child process reads the DWARF, since that
 * is slow enough to lose samples, and since libdw's caches and mappings then go with the child.
 */
#pragma once

#include "probesample/recorder/sources.h"

/* Hands the frames of such files to a child, and lets go of the files. Cheap to call often. */
void early_sources_start(struct sources *sources);
/* Waits for the child, and adds what the children have found to the recording. */
int early_sources_write(struct sources *sources, struct writer *writer);
