/* Reads the running kernel's code and data, through a BPF program that is loaded on first use. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* False unless it has read every byte. It needs the privileges that tracing does. */
bool kernel_memory_read(uint64_t address, void *into, size_t size);
