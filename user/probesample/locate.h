#pragma once

/*
 * The path of the file that -x names. A name with no slash is looked for among what the -p
 * processes have mapped, then in the current folder, the library folders and the PATH.
 * The caller frees it. NULL, with the error set, if there is none.
 */
char *locate_elf(const char *name);
