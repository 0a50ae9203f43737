/* Lists what /proc/kallsyms does, without having the kernel print it and us parse it. */
#pragma once

#include "lib/symbols/kallsyms.h"

struct symbol_iterator;

/* NULL before Linux 6.0, which added the iterator, or if this process may not load one. */
struct symbol_iterator *symbol_iterator_open(void);
/* Sets all of `line` but `is_code`. Its strings last until the next call. False at the end. */
bool symbol_iterator_next(struct symbol_iterator *iterator, struct kallsyms_line *line);
void symbol_iterator_close(struct symbol_iterator *iterator);
