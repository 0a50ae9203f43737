/* Compares the name that the user typed with the names of functions in C++, Rust and Go. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define MAX_PATH_PARTS 32

/* From the worst to the best. A search keeps only the functions that match best. */
enum name_match {
	NAME_DIFFERS,
	/* It is no match, but worth showing when there is none. */
	NAME_HAS_OTHER_PARAMETERS,
	/* A function that Go's compiler made, to lead to another of that name. */
	NAME_IS_OF_WRAPPER,
	NAME_FITS_GLOB,
	/* After each of these two: the parameters also are spelt just as the demangler does. */
	NAME_IS_SUFFIX,
	NAME_IS_SUFFIX_EXACTLY,
	NAME_IS_WHOLE,
	NAME_IS_WHOLE_EXACTLY,
};

struct span {
	const char *start;
	size_t size;
};

/* A name, split at "::". */
struct name_path {
	struct path_part {
		struct span name, arguments;
	} parts[MAX_PATH_PARTS];
	size_t count;
};

struct parsed_name {
	/* Rust's <Type as Trait>::method gives Type::method and Trait::method. */
	struct name_path path, trait_path;
	/* Of the last part: "(int)", and what follows that, such as " const". */
	struct span parameters, qualifiers;
};

struct name_pattern {
	char *text;
	bool is_glob;
	struct parsed_name parsed;
	/* Text that each mangled name that matches contains, or NULL. */
	char *identifier;
	/* Whether that is in the last part, and so in an unqualified name too. */
	bool ends_with_identifier;
	/* The text as it is compared with Go's names: literally, and as a glob. */
	char *go_name, *go_glob;
};

void name_pattern_init(struct name_pattern *pattern, const char *text);
void name_pattern_free(struct name_pattern *pattern);

/* For a name without parts: one in C, or a mangled one as it stands. */
enum name_match name_match_plain(const struct name_pattern *pattern, const char *name);
/* For a demangled name in C++ or Rust. It needs its parameters only if the pattern has some. */
enum name_match name_match_path(const struct name_pattern *pattern, const char *name);
enum name_match name_match_go(const struct name_pattern *pattern, const char *name);
/* Go compiles generic code once for each shape of type. An instance for a type only calls that. */
bool name_is_of_go_instance(const char *name);
/* The end of `name` that has as many parts as the pattern, for suggestions. The caller frees it. */
char *name_suffix_like(const struct name_pattern *pattern, const char *name);
