/* Checks a kallsyms copy or vmlinux against the recording, undoes KASLR, and names frames. */
#include "probesample/recording/kernel_names.h"

#include <errno.h>

#include "lib/base/paths.h"
#include "lib/symbols/kallsyms.h"
#include "probesample/dwarf/inline_frames.h"

/* KASLR moves the kernel by a multiple of this. */
#define KASLR_STEP UINT64_C(0x10000)

struct namesake {
	size_t landmark;
	uint64_t address;
};

/*
 * The probed function's frame, which has a name even if addresses were hidden, and its namesakes.
 */
struct anchor {
	const struct recorded_frame *frame;
	VECTOR(uint64_t) addresses;
};

struct kallsyms {
	struct anchor anchor;
	struct symtab functions;
	uint64_t text_start, text_end, names_hash;
	size_t lines;
	const struct kernel_identity *recorded;
	/* The lines that have a landmark's name, which may be any of its function's aliases. */
	VECTOR(struct namesake) namesakes;
};

static struct anchor anchor_of(const struct contents *contents)
{
	vector_for_each(frame, &contents->frames)
		if (frame->kind == CODE_UNKNOWN && frame->name && frame->address)
			return (struct anchor){ frame };
	return (struct anchor){ 0 };
}

/* A table of symbols keeps only one of a function's aliases, which need not be the probed one. */
static void offer_to_anchor(struct anchor *anchor, const char *name, uint64_t address)
{
	if (anchor->frame && !strcmp(name, anchor->frame->name))
		*vector_push(&anchor->addresses) = address;
}

static void take_symbol(void *anchor, const char *name, const GElf_Sym *symbol)
{
	offer_to_anchor(anchor, name, symbol->st_value);
}

static bool take_line(void *context, const struct kallsyms_line *line)
{
	struct kallsyms *kallsyms = context;

	kallsyms->lines++;
	kallsyms->names_hash += kallsyms_hash_name(line);
	if (line->module || !line->address || !line->is_code)
		return true;
	if (!strcmp(line->name, "_stext"))
		kallsyms->text_start = line->address;
	if (!strcmp(line->name, "_etext"))
		kallsyms->text_end = line->address;
	kallsyms_add_to(&kallsyms->functions, line);
	offer_to_anchor(&kallsyms->anchor, line->name, line->address);
	for (size_t i = 0; i < kallsyms->recorded->landmark_count; i++)
		if (!strcmp(line->name, kallsyms->recorded->landmarks[i].function))
			*vector_push(&kallsyms->namesakes) = (struct namesake){ i, line->address };
	return true;
}

static bool has_landmark(const struct kallsyms *kallsyms, size_t index)
{
	uint64_t address = kallsyms->text_start + kallsyms->recorded->landmarks[index].offset;

	vector_for_each(namesake, &kallsyms->namesakes)
		if (namesake->landmark == index && namesake->address == address)
			return true;
	return false;
}

static int check_identity(const struct contents *contents, const struct kallsyms *kallsyms,
			  const char *path)
{
	const struct kernel_identity *kernel = &contents->kernel;
	bool is_same = kernel->landmark_count || kernel->names_hash == kallsyms->names_hash;

	for (size_t i = 0; is_same && i < kernel->landmark_count; i++)
		is_same = has_landmark(kallsyms, i);
	return is_same ? 0
		       : error_usage(
				 "%s is not the whole list of the kernel that was recorded (%s): "
				 "use a complete copy of that kernel's /proc/kallsyms",
				 path, contents->description.kernel ?: "unknown");
}

/* Finds the KASLR offset: from the anchor, if kptr_restrict hid _stext from the recorder. */
static int find_bias(const struct contents *contents, const struct symtab *functions,
		     const struct anchor *anchor, uint64_t text_start, uint64_t *bias)
{
	*bias = contents->kernel.text_start - text_start;
	if (contents->kernel.text_start)
		return 0;
	vector_for_each(address, &anchor->addresses) {
		const struct symbol *symbol = symtab_find(functions, *address);
		uint64_t distance = anchor->frame->address - *address;

		if (symbol && distance % KASLR_STEP < symbol->size) {
			*bias = distance - distance % KASLR_STEP;
			return 0;
		}
	}
	return error_usage("kernel addresses were hidden from the recorder, and no sample shows "
			   "where KASLR had put the kernel");
}

static void name_frames(struct contents *contents, const struct symtab *functions, uint64_t bias,
			struct debug_info *info)
{
	struct inline_frame inline_frames[MAX_INLINE_FRAMES];

	vector_for_each(frame, &contents->frames) {
		const struct symbol *symbol = symtab_find(functions, frame->address - bias);
		size_t count;

		if (frame->kind > CODE_KERNEL || !symbol || !frame->address)
			continue;
		frame->kind = CODE_KERNEL;
		frame->object = table_intern(&contents->texts, "[kernel]");
		if (!frame->name)
			frame->name =
				table_intern(&contents->texts, symtab_name(functions, symbol));
		count = info && !frame->has_source
				? inline_frames_at_address(info, frame->address, inline_frames)
				: 0;
		if (count)
			contents_set_source(contents, frame, inline_frames, count);
	}
}

/* A recording of a user function has no kernel frames, so the file is ignored with a note. */
static bool has_kernel(const struct contents *contents)
{
	if (contents->description.object)
		log_note("the recording has no kernel frames to name");
	return !contents->description.object;
}

static int read_kallsyms(struct kallsyms *kallsyms, const char *path)
{
	int fd = path_open_input(path, LARGEST_KALLSYMS, true);
	FILE *file = fd < 0 ? NULL : fdopen(fd, "r");

	if (!file)
		return -EINVAL;
	if (!kallsyms_for_each_in(file, take_line, kallsyms) || kallsyms->lines < 2)
		return error_usage("%s is not a copy of /proc/kallsyms", path);
	if (!kallsyms->functions.symbols.count)
		return error_usage("every address in %s is 0: copy it as root, with sysctl "
				   "kernel.kptr_restrict below 2",
				   path);
	if (!kallsyms->text_start || !kallsyms->text_end)
		return error_usage("%s is incomplete: it lacks _stext or _etext", path);
	symtab_finish(&kallsyms->functions, kallsyms->text_end);
	return 0;
}

int name_frames_from_kallsyms(struct contents *contents, const char *path)
{
	struct kallsyms kallsyms = { anchor_of(contents), .recorded = &contents->kernel };
	int err = read_kallsyms(&kallsyms, path);
	uint64_t bias = 0;

	if (!err && has_kernel(contents)) {
		err = check_identity(contents, &kallsyms, path)
			      ?: find_bias(contents, &kallsyms.functions, &kallsyms.anchor,
					   kallsyms.text_start, &bias);
		if (!err)
			name_frames(contents, &kallsyms.functions, bias, NULL);
	}
	symtab_free(&kallsyms.functions);
	vector_free(&kallsyms.namesakes);
	vector_free(&kallsyms.anchor.addresses);
	return err;
}

int name_frames_from_vmlinux(struct contents *contents, const char *path)
{
	struct elf_file *file = elf_file_open(&(struct elf_source){ path });
	struct anchor anchor = anchor_of(contents);
	struct debug_info *info;
	uint64_t bias;
	int err;

	if (!file || !has_kernel(contents))
		return file ? 0 : -EINVAL;
	if (!build_id_equals(&file->build_id, &contents->kernel.build_id))
		return error_usage(
			"%s has the build id %s, and the kernel that was recorded has %s", path,
			build_id_text(&file->build_id), build_id_text(&contents->kernel.build_id));
	if (!file->text_start)
		return error_usage("%s has no symbols: use the vmlinux with debug information",
				   path);
	elf_file_for_each_function(file, take_symbol, &anchor);
	err = find_bias(contents, &file->functions, &anchor, file->text_start, &bias);
	vector_free(&anchor.addresses);
	if (err)
		return err;
	info = debug_info_open(file);
	if (info) {
		info->is_kernel = true;
		info->bias = bias;
	}
	name_frames(contents, &file->functions, bias, info);
	return 0;
}
