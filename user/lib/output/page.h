/* One self-contained HTML page: the report as data, the shared widgets, and a tool's script. */
#pragma once

#include "lib/output/output.h"

/* Defines `name` as a string with the file's contents. `path` is relative to the project root. */
#define EMBED_FILE(name, path)                                                                     \
	__asm__(".pushsection .rodata\n" #name ": .incbin \"" path "\"\n.byte 0\n.popsection");    \
	extern const char(name)[] __attribute__((visibility("hidden")))

/* `script` draws the page from the global `report`, with the functions of lib/output/page.js. */
void render_page(const struct report *report, const char *script, FILE *out);
