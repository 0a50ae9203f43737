/* Builds COMM, MMAP2 and KSYMBOL records, and tracks which ones the file already has. */
#include "probesample/recording/synthesize.h"

#include <sys/mman.h>

struct known_function {
	uint64_t start;
	uint32_t size;
	/* Interned by the symbolizer, so equal names are equal pointers. */
	const char *name;
};

int synthesize_event_name(struct synthesizer *synthesizer, const char *name)
{
	const uint64_t what_and_id[] = { PERF_EVENT_UPDATE_NAME, 0 };

	perf_file_begin(synthesizer->file, PERF_RECORD_EVENT_UPDATE, 0);
	perf_file_put(synthesizer->file, what_and_id, sizeof(what_and_id));
	perf_file_put_text(synthesizer->file, name);
	return perf_file_end(synthesizer->file, NULL);
}

static int put_mapping(struct perf_file *file, uint16_t misc, struct perf_mmap2 *record,
		       const struct build_id *id, const char *path,
		       const struct perf_sample_id *origin)
{
	if (id && id->size && !id->is_go) {
		misc |= PERF_RECORD_MISC_MMAP_BUILD_ID;
		record->build_id_size = id->size;
		memcpy(record->build_id, id->bytes, sizeof(record->build_id));
	}
	record->protection = PROT_READ | PROT_EXEC;
	record->flags = MAP_PRIVATE;
	perf_file_begin(file, PERF_RECORD_MMAP2, misc);
	perf_file_put_body(file, record);
	perf_file_put_text(file, path);
	return perf_file_end(file, origin);
}

/* Without the build id, perf would silently use the kallsyms of the machine that it runs on. */
int synthesize_kernel(struct synthesizer *synthesizer, const struct kernel_identity *kernel)
{
	struct perf_mmap2 record = {
		.pid = UINT32_MAX,
		.start = kernel->text_start,
		.size = kernel->text_end - kernel->text_start,
		.offset = kernel->text_start,
	};

	if (!kernel->text_start)
		return 0;
	return put_mapping(synthesizer->file, PERF_RECORD_MISC_KERNEL, &record, &kernel->build_id,
			   "[kernel.kallsyms]_stext", &(struct perf_sample_id){ 0 });
}

int synthesize_task(struct synthesizer *synthesizer, const struct sample *sample)
{
	struct perf_comm record = { .pid = sample->origin.pid, .tid = sample->origin.tid };
	struct known_task *task = &synthesizer->tasks[record.tid % REMEMBERED_TASKS];

	if (task->is_used && task->tid == record.tid && task->pid == record.pid &&
	    !strncmp(task->comm, sample->comm, COMM_SIZE))
		return 0;
	*task = (struct known_task){ record.pid, record.tid, .is_used = true };
	strncpy(task->comm, sample->comm, COMM_SIZE);
	perf_file_begin(synthesizer->file, PERF_RECORD_COMM, 0);
	perf_file_put_body(synthesizer->file, &record);
	perf_file_put_text(synthesizer->file, task->comm);
	return perf_file_end(synthesizer->file, &sample->origin);
}

static void extend_over_read_only_data(struct perf_mmap2 *record, const struct elf_file *file)
{
	GElf_Phdr segment;

	for (int i = 0; gelf_getphdr(file->elf, i, &segment); i++)
		if (segment.p_type == PT_LOAD && !(segment.p_flags & PF_W) &&
		    segment.p_offset + segment.p_filesz > record->offset + record->size)
			record->size = segment.p_offset + segment.p_filesz - record->offset;
}

static int synthesize_mapping(struct synthesizer *synthesizer, const struct perf_sample_id *origin,
			      struct mapping *mapping)
{
	struct perf_mmap2 record = { .pid = origin->pid, .tid = origin->tid };
	const struct elf_file *file;

	if (!mapping || mapping->is_synthesized)
		return 0;
	mapping->is_synthesized = true;
	file = mapping->image->file;
	record.start = mapping->start;
	record.size = mapping->end - mapping->start;
	record.offset = mapping->offset;
	if (file && synthesizer->maps_read_only_data)
		extend_over_read_only_data(&record, file);
	return put_mapping(synthesizer->file, PERF_RECORD_MISC_USER, &record,
			   file ? &file->build_id : NULL, mapping->image->path, origin);
}

static int put_ksymbol(struct perf_file *file, const struct known_function *function,
		       uint16_t flags, const struct perf_sample_id *origin)
{
	struct perf_ksymbol record = {
		.start = function->start,
		.size = function->size,
		.type = PERF_RECORD_KSYMBOL_TYPE_BPF,
		.flags = flags,
	};

	perf_file_begin(file, PERF_RECORD_KSYMBOL, 0);
	perf_file_put_body(file, &record);
	perf_file_put_text(file, function->name);
	return perf_file_end(file, origin);
}

/* For module and BPF code. First unregisters any earlier symbols that overlap the function. */
static int synthesize_function(struct synthesizer *synthesizer, const struct perf_sample_id *origin,
			       const struct frame *frame)
{
	struct known_function added = { frame->function_start, frame->function_size,
					frame->function };
	struct known_function *known =
		table_find(&synthesizer->functions, &added.start, sizeof(added.start));
	int err = 0;

	if (known && known->name == added.name && known->size == added.size)
		return 0;
	table_for_each(struct known_function, old, &synthesizer->functions) {
		if (!err && old->start < added.start + added.size &&
		    added.start < old->start + old->size) {
			err = put_ksymbol(synthesizer->file, old,
					  PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER, origin);
			table_remove(&synthesizer->functions, old);
		}
	}
	known = table_get(&synthesizer->functions, &added.start, sizeof(added.start), sizeof(added),
			  NULL);
	*known = added;
	return err ? err : put_ksymbol(synthesizer->file, known, 0, origin);
}

int synthesize_frame(struct synthesizer *synthesizer, const struct perf_sample_id *origin,
		     const struct process *process, const struct frame *frame)
{
	if (frame->kind == CODE_USER)
		return synthesize_mapping(synthesizer, origin,
					  process_mapping_at(process, frame->address));
	if (frame->kind != CODE_KERNEL && frame->function)
		return synthesize_function(synthesizer, origin, frame);
	return 0;
}

void synthesizer_free(struct synthesizer *synthesizer)
{
	table_clear(&synthesizer->functions, NULL);
}
