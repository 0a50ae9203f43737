/* One self-contained HTML page: the report as data, the shared widgets, and a tool's script. */
#pragma once

#include "lib/output/output.h"

/* Defines `name` as the text of a file, given from the project's root. */
#define EMBED_FILE(name, path)                                                                     \
	__asm__(".pushsection .rodata\n" #name ": .incbin \"" path "\"\n.byte 0\n.popsection");    \
	extern const char(name)[] __attribute__((visibility("hidden")))

/* `script` draws the page from the global `report`, with the functions of output/page.js. */
void render_page(const struct report *report, const char *script, FILE *out);
