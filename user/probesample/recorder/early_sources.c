/* Each child appends its answers to one file in memory. */
#include "probesample/recorder/early_sources.h"

#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/table.h"
#include "probesample/attach/helper_process.h"

/* `count` inline frames follow, each as its line, and its function and file with their NULs. */
struct answer {
	uint32_t id, count;
};

static bool is_unmapped(const struct pending_frame *frame)
{
	return frame->elf && frame->elf->is_unmapped && frame->elf->dwarf_fd;
}

static _Noreturn void answer_frames(const struct sources *sources)
{
	struct inline_frame found[MAX_INLINE_FRAMES];
	struct table opened = { 0 };
	id_list needed = { 0 };
	FILE *out = sources->early_answers;

	*vector_push(&needed) = fileno(out);
	vector_for_each(frame, &sources->frames)
		if (is_unmapped(frame) && !id_list_has(&needed, frame->elf->dwarf_fd))
			*vector_push(&needed) = frame->elf->dwarf_fd;
	helper_process_close_others(&needed);
	vector_for_each(frame, &sources->frames) {
		struct answer answer = { frame->id };

		if (is_unmapped(frame))
			answer.count = (uint32_t)sources_look_up(sources, &opened, frame, found);
		if (answer.count)
			fwrite(&answer, sizeof(answer), 1, out);
		for (size_t i = 0; i < answer.count; i++) {
			fwrite(&found[i].line, sizeof(found[i].line), 1, out);
			fprintf(out, "%s%c%s%c", found[i].function ?: "", 0, found[i].file ?: "",
				0);
		}
	}
	_exit(fflush(out));
}

void early_sources_start(struct sources *sources)
{
	size_t kept = 0, unmapped = 0;
	pid_t child;

	if (sources->early_child && !waitpid(sources->early_child, NULL, WNOHANG))
		return;
	sources->early_child = 0;
	vector_for_each(frame, &sources->frames)
		unmapped += is_unmapped(frame);
	if (unmapped && !sources->early_answers)
		sources->early_answers = fdopen(memfd_create("sources", MFD_CLOEXEC), "w+");
	child = unmapped && sources->early_answers ? fork() : -1;
	if (!child)
		answer_frames(sources);
	if (child < 0)
		return;
	sources->early_child = child;
	vector_for_each(frame, &sources->frames) {
		if (is_unmapped(frame))
			elf_file_free(frame->elf);
		else
			sources->frames.items[kept++] = *frame;
	}
	sources->frames.count = kept;
}

static const char *read_text(FILE *in)
{
	char *text = NULL;

	if (getdelim(&text, &(size_t){ 0 }, 0, in) > 1)
		return intern_and_free(text);
	free(text);
	return NULL;
}

int early_sources_write(struct sources *sources, struct writer *writer)
{
	struct inline_frame found[MAX_INLINE_FRAMES];
	FILE *in = sources->early_answers;
	struct answer answer;
	int err = 0;

	if (sources->early_child)
		waitpid(sources->early_child, NULL, 0);
	sources->early_child = 0;
	if (!in || fseek(in, 0, SEEK_SET))
		return 0;
	while (!err && fread(&answer, sizeof(answer), 1, in) && answer.count <= MAX_INLINE_FRAMES) {
		for (size_t i = 0; i < answer.count; i++) {
			if (!fread(&found[i].line, sizeof(found[i].line), 1, in))
				return 0;
			found[i].function = read_text(in);
			found[i].file = read_text(in);
		}
		err = writer_add_source(writer, answer.id, found, answer.count);
	}
	return err;
}
