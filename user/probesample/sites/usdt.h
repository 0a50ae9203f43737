/* Finds the USDT probes of a program or library, in its .note.stapsdt section. */
#pragma once

#include "probesample/sites/file.h"

#define USDT_PREFIX "usdt:"

/* Adds a site for each note that the query's usdt:PROVIDER:NAME matches. Fails if none does. */
int usdt_find(struct search *search);
