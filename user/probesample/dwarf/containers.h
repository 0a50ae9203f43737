/* The strings, slices, vectors and smart pointers of C++, Rust and Go. */
#pragma once

#include "probesample/dwarf/info.h"
#include "probesample/expr/type.h"

/* Sets `type->container` if it is one of those. Call it once the members have been read. */
void container_recognise(struct type *type, Dwarf_Die *die);
