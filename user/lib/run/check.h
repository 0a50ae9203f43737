/* The --check mode, which tests whether the tool can run on this host. */
#pragma once

#include "lib/run/run.h"

/* Reports what the host offers, and fails as a run would if that is not enough. */
int check_host(struct run *run);
