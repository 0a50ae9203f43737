/* Queues frames while recording, then looks each up in its file's DWARF, pclntab or JIT map. */
#include "probesample/recorder/sources.h"

#include "lib/symbols/debug_file.h"
#include "lib/symbols/debuginfod.h"
#include "probesample/dwarf/inline_frames.h"
#include "probesample/progress.h"

#define MAX_PENDING_FRAMES 1000000

static bool may_have_source(const struct sources *sources, const struct frame *frame)
{
	if (frame->elf)
		return frame->elf->has_dwarf || frame->elf->go || debuginfod_is_enabled;
	if (frame->jit)
		return !frame->function;
	return frame->kind == CODE_MODULE ? frame->function != NULL
					  : frame->kind == CODE_KERNEL && sources->kernel_info;
}

void sources_note_frame(void *context, uint32_t id, const struct frame *frame)
{
	struct pending_frame pending = { id, frame->kind, frame->code_address };
	struct sources *sources = context;

	if (frame->is_virtual || frame->file || !may_have_source(sources, frame))
		return;
	if (sources->frames.count == MAX_PENDING_FRAMES ||
	    (frame->elf && frame->elf->has_dwarf && !frame->elf->dwarf_fd)) {
		sources->left_out++;
		return;
	}
	if (frame->elf) {
		pending.elf = frame->elf;
		pending.elf->extra_references++;
	} else if (frame->jit) {
		pending.jit = jit_map_hold(frame->jit);
	} else if (frame->kind == CODE_MODULE) {
		pending.module = frame->object;
		pending.function = frame->function;
	}
	*vector_push(&sources->frames) = pending;
}

static struct debug_info *open_module(const char *module)
{
	char *path = debug_file_find_for_kernel(module);
	struct elf_file *file =
		path ? elf_file_open(&(struct elf_source){ path, .loaded_module = module }) : NULL;
	struct debug_info *info = file ? debug_info_open(file) : NULL;

	free(path);
	if (info)
		info->is_kernel = true;
	else
		elf_file_free(file);
	return info;
}

/* Only now, and only for files that samples touch: a download can take minutes. */
static struct debug_info *open_user_file(struct elf_file *file)
{
	if (!file->has_dwarf && file->path && !file->debug_path)
		file->debug_path = debug_file_fetch(&file->build_id, file->path);
	return file->has_dwarf || file->debug_path ? debug_info_open(file) : NULL;
}

static struct debug_info *info_for(const struct sources *sources, struct table *opened,
				   const struct pending_frame *frame)
{
	const void *owner = frame->elf ? (const void *)frame->elf : frame->module;
	struct debug_info **info;
	bool is_new;

	if (!owner)
		return sources->kernel_info;
	info = table_get(opened, &owner, sizeof(owner), sizeof(void *), &is_new);
	if (is_new)
		*info = frame->elf ? open_user_file(frame->elf) : open_module(frame->module);
	return *info;
}

/* The module may have been loaded again, elsewhere, since the sample. */
static bool is_still_there(const struct debug_info *info, const struct pending_frame *frame)
{
	const struct symtab *functions = &info->file->functions;
	const struct symbol *symbol = symtab_find(functions, frame->address);

	return symbol && !strcmp(symtab_name(functions, symbol), frame->function);
}

size_t sources_look_up(const struct sources *sources, struct table *opened,
		       const struct pending_frame *frame, struct inline_frame *inline_frames)
{
	struct debug_info *info;
	struct go_function go;

	if (frame->jit) {
		inline_frames[0] =
			(struct inline_frame){ jit_map_find(frame->jit, frame->address) };
		return inline_frames[0].function != NULL;
	}
	if (frame->elf && go_function_at(frame->elf->go, frame->address, &go) &&
	    (frame->elf->go->funcdata.size || !frame->elf->has_dwarf))
		return go_inline_frames(&go, frame->address, inline_frames);
	info = info_for(sources, opened, frame);
	if (!info || (frame->module && !is_still_there(info, frame)))
		return 0;
	return inline_frames_at_address(info, frame->address, inline_frames);
}

int sources_write(struct sources *sources, struct writer *writer)
{
	struct inline_frame inline_frames[MAX_INLINE_FRAMES];
	struct table opened = { 0 };
	int err = 0;

	jit_maps_expire();
	for (size_t i = 0; !err && !writer->file.is_full && i < sources->frames.count; i++) {
		const struct pending_frame *frame = &sources->frames.items[i];
		size_t count = sources_look_up(sources, &opened, frame, inline_frames);

		progress_show("adding source lines", i, sources->frames.count);
		if (count)
			err = writer_add_source(writer, frame->id, inline_frames, count);
	}
	progress_end();
	table_clear(&opened, NULL);
	if (writer->file.is_full)
		log_note("some source lines and inlined frames did not fit in --max-size");
	return err;
}

void sources_free(struct sources *sources)
{
	vector_for_each(frame, &sources->frames) {
		elf_file_free(frame->elf);
		jit_map_free(frame->jit);
	}
	vector_free(&sources->frames);
	if (sources->early_answers)
		fclose(sources->early_answers);
}
