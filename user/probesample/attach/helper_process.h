/* What a process that the recorder has forked to work for it does first. */
#pragma once

#include <sys/types.h>

#include "lib/base/vector.h"

/* Makes the calling process end with the recorder, but not be stopped or signalled with it. */
void helper_process_begin(const char *name, pid_t recorder);
/* A probe stays attached, and a pipe open, for as long as any process has its descriptor. */
void helper_process_close_others(const id_list *needed);
