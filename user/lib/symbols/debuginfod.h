/* Debug files from debuginfod. Only its own client, debuginfod-find, uses the network. */
#pragma once

#include "lib/symbols/build_id.h"

/* --debuginfod: whether debuginfod_fetch() does anything. */
extern bool debuginfod_is_enabled;

/* Where the client keeps that file for us, or with `for_sudo_user` for that user. May be NULL. */
char *debuginfod_cache_path(const struct build_id *id, bool for_sudo_user);
/* Has the client fetch the debug file for `name`. Returns its path, or NULL after a warning. */
char *debuginfod_fetch(const struct build_id *id, const char *name);
