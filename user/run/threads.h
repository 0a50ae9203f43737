/* Walks the threads that exist now. */
#pragma once

#include <stdint.h>

typedef void number_visitor(void *context, uint32_t number);
typedef void thread_visitor(void *context, uint32_t pid, uint32_t tid);

/* The entries of a folder in /proc that are numbers, up to `limit` of them. */
void for_each_number_in(const char *folder, uint64_t limit, number_visitor *visit, void *context);
/* Those that -p, -t, -c and --comm select. */
void for_each_watched_thread(thread_visitor *visit, void *context);
