/* Knows each container by its name. Only C++'s layouts are fixed; the rest come from the DWARF. */
#include "probesample/dwarf/containers.h"

#include <fnmatch.h>

#include "lib/base/text.h"
#include "probesample/dwarf/qualified_names.h"
#include "probesample/dwarf/types.h"

#define DW_AT_GO_KIND 0x2900
/* The values of Go's reflect.Kind. */
#define GO_SLICE 23
#define GO_STRING 24
#define DEEPEST_WRAPPER 8

/* A program's DWARF often only declares std::string, so this cannot go by the members. */
static const struct {
	const char *name;
	/* Another size means another layout, as with an allocator or a deleter that has state. */
	uint64_t size;
	struct container container;
} cpp_containers[] = {
	{ "std::__cxx11::basic_string<char, *", 32, { CONTAINER_COUNTED, true, 0, 8 } },
	{ "std::basic_string<char, *", 8, { CONTAINER_COPY_ON_WRITE, true } },
	{ "std::__1::basic_string<char, *", 24, { CONTAINER_SHORT_OR_LONG, true, 16, 8 } },
	{ "std::basic_string_view<char, *", 16, { CONTAINER_COUNTED, true, 8, 0 } },
	{ "std::__1::basic_string_view<char, *", 16, { CONTAINER_COUNTED, true, 0, 8 } },
	{ "std::vector<*", 24, { CONTAINER_BOUNDED, false, 0, 8 } },
	{ "std::__1::vector<*", 24, { CONTAINER_BOUNDED, false, 0, 8 } },
	{ "std::unique_ptr<*", 8, { CONTAINER_OWNER } },
	{ "std::__1::unique_ptr<*", 8, { CONTAINER_OWNER } },
	{ "std::shared_ptr<*", 16, { CONTAINER_OWNER } },
	{ "std::__1::shared_ptr<*", 16, { CONTAINER_OWNER } },
};

static const struct type *first_template_argument(Dwarf_Die *die)
{
	die_for_each_child(child, die)
		if (dwarf_tag(child) == DW_TAG_template_type_parameter)
			return type_of_die(child);
	return NULL;
}

static struct container in_cpp(const struct type *type, Dwarf_Die *die)
{
	const char *name = die_qualified_name(die);

	for (size_t i = 0; i < ARRAY_SIZE(cpp_containers); i++) {
		struct container container = cpp_containers[i].container;

		if (fnmatch(cpp_containers[i].name, name, 0) ||
		    (type->size ? type->size != cpp_containers[i].size
				: !strstr(name, ", std::")) ||
		    text_starts_with(type->name, "vector<bool,") || name[strlen(name) - 1] != '>')
			continue;
		container.element = container.is_text ? type_char() : first_template_argument(die);
		if (container.kind == CONTAINER_OWNER && container.element &&
		    container.element->kind == TYPE_ARRAY)
			container.element = type_expanded(container.element)->target;
		return container;
	}
	return (struct container){ 0 };
}

static struct container of_members(const struct type *type, const char *data_name,
				   const char *length_name, bool is_text)
{
	const struct member *data = type_own_member(type, data_name),
			    *length = type_own_member(type, length_name);

	if (!data || !length || data->type->kind != TYPE_POINTER)
		return (struct container){ 0 };
	return (struct container){ CONTAINER_COUNTED, is_text, data->bit_offset / 8,
				   length->bit_offset / 8,
				   is_text ? type_integer(1, false)
					   : type_expanded(data->type)->target };
}

/* Rust wraps a Vec's pointer in several structs, which change from release to release. */
static bool find_pointer(const struct type *type, uint64_t *offset, int depth)
{
	static const char *const names[] = { "buf", "inner", "ptr", "pointer" };

	for (size_t i = 0; i < ARRAY_SIZE(names) && depth < DEEPEST_WRAPPER; i++) {
		const struct member *member = type_own_member(type, names[i]);

		if (member) {
			*offset += member->bit_offset / 8;
			return find_pointer(member->type, offset, depth + 1);
		}
	}
	return type->kind == TYPE_POINTER;
}

static struct container in_rust(const struct type *type, Dwarf_Die *die)
{
	static const char *const text_wrappers[] = { "alloc::string::String", "std::path::PathBuf",
						     "std::ffi::os_str::OsString",
						     "std::sys::os_str::bytes::Buf", NULL };
	static const char *const texts[] = { "[&*]*str", "alloc::boxed::Box<str,*",
					     "&*std::path::Path", "&*std::ffi::os_str::OsStr",
					     NULL };
	static const char *const slices[] = {
		"&\\[*", "&mut \\[*", "\\*const \\[*", "\\*mut \\[*", "alloc::boxed::Box<\\[*", NULL
	};
	const struct member *length = type_own_member(type, "len");
	const char *name = die_qualified_name(die);
	struct container container = { 0 };

	if (text_matches_any(name, slices) || text_matches_any(name, texts))
		return of_members(type, "data_ptr", "length", !text_matches_any(name, slices));
	if (text_matches_any(name, text_wrappers) && type->members.count == 1) {
		container = type_expanded(type->members.items[0].type)->container;
		container.is_text = true;
	} else if (text_starts_with(name, "alloc::vec::Vec<") && length &&
		   find_pointer(type, &container.data_offset, 0)) {
		container.kind = CONTAINER_COUNTED;
		container.length_offset = length->bit_offset / 8;
		container.element = first_template_argument(die);
	}
	return container;
}

void container_recognise(struct type *type, Dwarf_Die *die)
{
	uint64_t go_kind = die_number(die, DW_AT_GO_KIND, 0);
	enum language language = die_language(die);
	struct container container = { 0 };

	if (!type->name || language == LANGUAGE_C)
		return;
	if (language == LANGUAGE_GO && (go_kind == GO_STRING || go_kind == GO_SLICE))
		container = of_members(type, go_kind == GO_STRING ? "str" : "array", "len",
				       go_kind == GO_STRING);
	else if (language != LANGUAGE_GO)
		/* The units that dwz makes have no language. */
		container = in_cpp(type, die);
	if (!container.kind && language != LANGUAGE_GO && language != LANGUAGE_CPP)
		container = in_rust(type, die);
	if (container.element)
		type->container = container;
}
