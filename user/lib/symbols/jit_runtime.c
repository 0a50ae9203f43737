/* Recognises V8 and HotSpot by what a process has mapped. */
#include "lib/symbols/jit_runtime.h"

#include <stdio.h>

#include "lib/base/notes.h"
#include "lib/base/text.h"
#include "lib/symbols/processes.h"

#define KEEPS_FRAME_POINTERS "-XX:+PreserveFramePointer"
/* Of V8 without pointer compression, as Node.js builds it. */
#define SMALL_INTEGER_SHIFT 32
#define LARGEST_BYTECODE_HEADER 80

enum advice {
	ADVICE_ON_MAP = 1,
	ADVICE_ON_INTERPRETER = 2,
	ADVICE_ON_FRAME_POINTERS = 4,
};

/* For a /proc file of NUL-terminated strings. One that is empty, as after an exit, may have it. */
static bool may_have_text(uint32_t pid, const char *name, const char *wanted)
{
	char *path = xasprintf("/proc/%u/%s", pid, name), *text = NULL;
	FILE *file = fopen(path, "re");
	bool is_found = false, is_empty = true;

	for (size_t size = 0; file && !is_found && getdelim(&text, &size, '\0', file) > 0;) {
		is_found = strstr(text, wanted) != NULL;
		is_empty = false;
	}
	if (file)
		fclose(file);
	free(text);
	free(path);
	return is_found || (is_empty && !strcmp(name, "cmdline"));
}

static bool was_started_with(const struct process *process, const char *flag)
{
	return may_have_text(process->pid, "cmdline", flag) ||
	       may_have_text(process->pid, "environ", flag);
}

static enum jit_runtime find_runtime(const struct process *process)
{
	const struct elf_file *program = NULL;
	uint64_t address;

	vector_for_each(mapping, &process->mappings) {
		const char *name = basename(mapping->image->path);

		if (text_starts_with(name, "libnode.so"))
			return JIT_V8;
		if (!strcmp(name, "libjvm.so"))
			return was_started_with(process, KEEPS_FRAME_POINTERS)
				       ? JIT_JVM
				       : JIT_JVM_WITHOUT_FRAME_POINTERS;
		/* V8 may put its code below a position-independent program. */
		if (!program && !image_is_anonymous(mapping->image))
			program = process_file_at(process, mapping->start, &address);
	}
	/* v8::Isolate::GetCurrent(), which add-ons need exported. */
	return program && elf_file_find_symbol(program, "_ZN2v87Isolate10GetCurrentEv") ? JIT_V8
											: JIT_OTHER;
}

enum jit_runtime jit_runtime_of(struct process *process)
{
	process->jit_runtime = process->jit_runtime ?: find_runtime(process);
	return process->jit_runtime;
}

bool jit_is_jvm_stub(const struct frame *frame)
{
	static const char *const names[] = { "Interpreter", "StubRoutines*", NULL };

	return frame->jit && text_matches_any(frame->function ?: "", names);
}

/* V8's builtins are generated too, but lie in the program's file. */
bool jit_keeps_frame_pointer(struct process *process, const struct frame *frame)
{
	switch (jit_runtime_of(process)) {
	case JIT_V8:
		return frame->jit || !frame->function ||
		       text_starts_with(frame->function, "Builtins_");
	case JIT_JVM:
		return frame->jit != NULL;
	case JIT_JVM_WITHOUT_FRAME_POINTERS:
		return jit_is_jvm_stub(frame);
	default:
		return jit_map_has_names(process->jit);
	}
}

bool jit_is_interpreting(struct process *process, const struct frame *frame)
{
	static const char *const names[] = { "Builtins_InterpreterEntryTrampoline",
					     "Builtins_InterpreterEnterAt*", "Builtins_*Handler",
					     NULL };

	return jit_runtime_of(process) == JIT_V8 && frame->function &&
	       text_matches_any(frame->function, names);
}

/*
 * The perf map lists each function's bytecode too. It does not tell when the collector moves that,
 * so an entry counts only if it starts right after this array's header.
 */
void jit_name_interpreted(struct process *process, struct frame *frame, uint64_t offset,
			  uint64_t array)
{
	struct frame named = { frame->address,
			       .object = frame->object,
			       .kind = CODE_USER,
			       .code_address = array + (offset >> SMALL_INTEGER_SHIFT),
			       .stack_pointer = frame->stack_pointer,
			       .jit = process_jit_map(process) };
	uint64_t start = 0;

	named.function = jit_map_find_with_start(named.jit, named.code_address, &start);
	if (named.function && !(uint32_t)offset && (array & 1) &&
	    start - array <= LARGEST_BYTECODE_HEADER)
		*frame = named;
}

char *jit_name_without_tier(const char *name, char *buffer, size_t size)
{
	static const char *const marked[] = { "JS:[~^+*]*", "LazyCompile:[~^+*]*",
					      "Function:[~^+*]*", "InterpretedFunction:*", NULL };
	const char *colon = text_matches_any(name, marked) ? strchr(name, ':') : NULL;

	if (colon)
		snprintf(buffer, size, "JS:%s", colon + 1 + strspn(colon + 1, "~^+*'"));
	else
		snprintf(buffer, size, "%s", name);
	return buffer;
}

static bool is_first(struct process *process, enum advice advice)
{
	bool is_new = !(process->jit_advice_given & advice);

	process->jit_advice_given |= advice;
	return is_new;
}

static void advise_on_v8(struct process *process, const struct frame *frame)
{
	if ((frame->jit || jit_is_interpreting(process, frame)) &&
	    !jit_map_has_names(process_jit_map(process)) && is_first(process, ADVICE_ON_MAP))
		note_add("jit_map",
			 "The JavaScript functions of pid %u have no names: start it with node "
			 "--perf-basic-prof --interpreted-frames-native-stack.",
			 process->pid);
}

static void advise_on_jvm(struct process *process, const struct frame *frame)
{
	if (!frame->function && is_first(process, ADVICE_ON_MAP))
		note_add("jit_map",
			 "Some Java methods of pid %u have no names: run jcmd %u Compiler.perfmap, "
			 "which names those that are compiled by then (JDK 16 or later).",
			 process->pid, process->pid);
	if (!strcmp(frame->function ?: "", "Interpreter") &&
	    is_first(process, ADVICE_ON_INTERPRETER))
		note_add("jit_map",
			 "In pid %u, a method that is not compiled yet shows as Interpreter: java "
			 "-Xcomp compiles every method.",
			 process->pid);
	if (!jit_keeps_frame_pointer(process, frame) && is_first(process, ADVICE_ON_FRAME_POINTERS))
		note_add("jit_frame_pointers",
			 "The stacks of pid %u end at their innermost Java method: start it with "
			 "java " KEEPS_FRAME_POINTERS ".",
			 process->pid);
}

void jit_advise(struct process *process, const struct frame *frame)
{
	if (jit_runtime_of(process) == JIT_V8)
		advise_on_v8(process, frame);
	else if (jit_runtime_of(process) >= JIT_JVM && frame->jit)
		advise_on_jvm(process, frame);
}
