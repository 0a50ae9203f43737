#pragma once

#include "lib/run/run.h"

/* --check: reports what the host offers, and fails as a run would if that is not enough. */
int check_host(struct run *run);
