/* Finds the copies among a process's mappings, and mends them through /proc/PID/mem. */
#include "probesample/attach/copied_code.h"

#include <signal.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <unistd.h>

#include "lib/base/file.h"
#include "lib/base/notes.h"
#include "lib/symbols/processes.h"

/*
 * The kernel's UPROBE_SWBP_INSN, the si_code of its SIGTRAP, and how far it leaves the pc past it.
 * In a process that has uprobes, handle_swbp() sends that signal instead, with SI_KERNEL.
 */
#ifdef __x86_64__
typedef uint8_t opcode;
#define BREAKPOINT 0xcc
#define IS_BREAKPOINT_CODE(code) ((code) == SI_KERNEL)
#define TRAP_DISTANCE 1
#define PROGRAM_COUNTER rip
#else
typedef uint32_t opcode;
#define BREAKPOINT 0xd42000a0
#define IS_BREAKPOINT_CODE(code) ((code) == SI_KERNEL || (code) == TRAP_BRKPT)
#define TRAP_DISTANCE 0
#define PROGRAM_COUNTER pc
#endif

/* An overlay may add bits of its own to the top of the number that stat() gives. */
static bool is_of_file(const struct mapping *mapping, const struct elf_file *file)
{
	return (uint32_t)mapping->image->inode == (uint32_t)file->status.st_ino;
}

static bool covers(const struct mapping *mapping, const struct elf_file *file, uint64_t offset)
{
	return is_of_file(mapping, file) &&
	       offset - mapping->offset < mapping->end - mapping->start;
}

/* Returns false if the file has a breakpoint of its own there, or the copy cannot be mended. */
static bool restore(const struct holder *holder, uint32_t id, const struct mapping *copy,
		    const struct elf_file *file, uint64_t offset)
{
	struct code_patch patch = { id, sizeof(opcode), copy->start + offset - copy->offset };
	opcode original, copied = 0;

	if (pread(file->fd, &original, sizeof(original), (off_t)offset) <= 0 ||
	    original == BREAKPOINT)
		return false;
	memcpy(patch.bytes, &original, sizeof(original));
	if (file_read_memory(id, patch.address, &copied, sizeof(copied)) && copied == BREAKPOINT)
		holder_patch(holder, &patch);
	return file_read_memory(id, patch.address, &copied, sizeof(copied)) && copied == original;
}

struct check {
	const struct probes *probes;
	const struct holder *holder;
};

static bool runs_program(uint32_t id, const struct elf_file *file)
{
	struct stat program;
	char path[32];

	snprintf(path, sizeof(path), "/proc/%u/exe", id);
	return !stat(path, &program) && program.st_ino == file->status.st_ino &&
	       program.st_dev == file->status.st_dev;
}

/* libhugetlbfs replaces whole segments, which leaves nothing by which to know them as copies. */
static bool has_lost_place(const struct check *check, const struct process *process,
			   const struct elf_file *file, uint64_t offset, bool is_its_program)
{
	vector_for_each(mapping, &process->mappings) {
		if (!covers(mapping, file, offset))
			continue;
		if (mapping->is_copy)
			restore(check->holder, process->pid, mapping, file, offset);
		return mapping->is_copy;
	}
	return is_its_program;
}

static bool has_lost_any(const struct check *check, const struct process *process,
			 bool is_its_program)
{
	const struct probes *probes = check->probes;
	struct elf_file *const *files = probes->sites->files.items;
	bool has_copy = false, has_vdso = false, has_lost = false;

	vector_for_each(mapping, &process->mappings) {
		has_copy |= mapping->is_copy;
		has_vdso |= !strcmp(mapping->image->path, "[vdso]");
	}
	/*
	 * The vDSO is the last that an exec maps, and a list that an exit has cut short lacks it.
	 */
	is_its_program &= has_vdso;
	if (!has_copy && !is_its_program)
		return false;
	table_for_each(struct program, program, &probes->programs->all)
		vector_for_each(hook, &program->hooks)
			if (program->stage != STAGE_TRACEPOINT)
				has_lost |=
					has_lost_place(check, process, files[hook->file],
						       hook->place, is_its_program && !hook->file);
	return has_lost;
}

/* The program is looked at before and after the mappings, since an exec can come in between. */
static void check_process(void *context, uint32_t id)
{
	const struct check *check = context;
	const struct probes *probes = check->probes;
	const struct elf_file *file = probes->sites->files.items[0];
	bool ran_program = runs_program(id, file);
	struct processes processes = { 0 };
	const struct process *process;

	processes_scan(&processes, id);
	process = processes_find(&processes, id);
	if (process && has_lost_any(check, process, ran_program && runs_program(id, file)))
		note_warn("code_copied",
			  "process %ld runs a copy of the probed code, which is no longer mapped "
			  "from %s, so its calls there are not counted: start it without huge "
			  "pages for its code",
			  file_read_status((int)id, "Tgid"), probes->sites->path);
	processes_free(&processes);
}

void copied_code_check(const struct probes *probes, const struct holder *holder, uint32_t id)
{
	struct check check = { probes, holder };

	if (id)
		check_process(&check, id);
	else
		for_each_number_in("/proc", UINT64_MAX, check_process, &check);
}

bool copied_code_undo_trap(const struct sites *sites, pid_t tid)
{
	struct user_regs_struct registers;
	struct iovec all = { &registers, sizeof(registers) };
	struct processes processes = { 0 };
	const struct mapping *mapping;
	bool is_ours = false;
	uint64_t address;
	siginfo_t info;

	if (ptrace(PTRACE_GETSIGINFO, tid, NULL, &info) || !IS_BREAKPOINT_CODE(info.si_code) ||
	    ptrace(PTRACE_GETREGSET, tid, (long)NT_PRSTATUS, &all) ||
	    all.iov_len != sizeof(registers))
		return false;
	address = registers.PROGRAM_COUNTER -= TRAP_DISTANCE;
	processes_scan(&processes, (uint32_t)tid);
	mapping = process_mapping_at(processes_find(&processes, (uint32_t)tid), address);
	vector_for_each(file, &sites->files)
		is_ours |= mapping && mapping->is_copy && is_of_file(mapping, *file) &&
			   restore(NULL, (uint32_t)tid, mapping, *file,
				   address - mapping->start + mapping->offset);
	processes_free(&processes);
	return is_ours && !ptrace(PTRACE_SETREGSET, tid, (long)NT_PRSTATUS, &all);
}
