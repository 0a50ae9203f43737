/* Finds sites in the program or library that -x names. */
#include "lib/base/text.h"
#include "probesample/sites/locate.h"
#include "probesample/sites/query.h"

static int search_user_file(struct query *query)
{
	struct elf_source source = { 0 };
	struct search_target target = { 0 };

	if (query->sites->files.count)
		return search_file(query, &(struct search_target){ query->sites->files.items[0] });
	if (!locate_elf(query->request->elf_name, query->request->target, query->request->command,
			&source)) {
		source.debug_path = query->request->debug_file;
		source.stays_open = source.may_fetch = true;
		target.file = elf_file_open(&source);
	}
	if (!target.file)
		return error_usage("-x: %s", error_message());
	if (!elf_file_is_native(target.file) || target.file->is_module)
		return error_usage("-x: %s is not a 64-bit program or library for this machine",
				   source.path);
	query->sites->path = source.path;
	*vector_push(&query->sites->files) = target.file;
	return search_file(query, &target);
}

static char *dwarf_remedy(const struct sites *sites)
{
	const char *name = basename(sites->path);

	if (text_starts_with(name, "libc.so") || text_starts_with(name, "libm.so"))
		return xstrdup("install the C library's debug package (Debian: libc6-dbg)");
	return xasprintf("build %s with -g, install its debug package (Debian: PACKAGE-dbgsym), or "
			 "give --debug-file or --debuginfod",
			 name);
}

const struct site_source user_sites = { search_user_file, dwarf_remedy };
