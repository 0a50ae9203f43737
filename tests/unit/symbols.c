/* Tests kernel symbols and process mappings as they change over time. */
#include <sys/stat.h>

#include "lib/base/clock.h"
#include "lib/symbols/kallsyms.h"
#include "lib/symbols/kernel.h"
#include "lib/symbols/processes.h"
#include "unit.h"

#define CORE                                                                                       \
	"1000 T _stext\r\n1000 T first\r\n\n1100 t __pfx_second\n1110 t second\n"                  \
	"1200 T asm_sysvec_timer\n2000 T _etext\n3000 D runqueues\n"

static struct kernel_symbols *symbols;

static const char *name_at(uint64_t address, uint64_t seconds)
{
	return kernel_symbols_find(symbols, address, seconds * NS_PER_SECOND).function ?: "?";
}

static void apply_ksymbol(const char *name, uint64_t start, uint64_t seconds, uint16_t flags)
{
	struct perf_ksymbol *record = xcalloc(1, sizeof(*record) + strlen(name) + 1);

	*record = (struct perf_ksymbol){ .start = start, .size = 0x40, .flags = flags };
	memcpy(record->name, name, strlen(name) + 1);
	kernel_symbols_apply(symbols, record, seconds * NS_PER_SECOND);
	free(record);
}

Test(kernel_symbols, nothing_is_named_after_its_neighbour)
{
	struct kernel_variable variables[] = { { "runqueues" }, { "absent" }, { 0 } };
	const uint64_t stack[] = { 0x1000, 0x1100, 0x1204, 0x1110 };
	struct frame frames[ARRAY_SIZE(stack)];

	symbols = kernel_symbols_new(file_holding(CORE), file_holding(""), variables);
	cr_assert_str_eq(name_at(0x1000, 0), "first");
	cr_assert_str_eq(name_at(0x1108, 0), "?");
	cr_assert_str_eq(name_at(0x2000, 0), "?");
	cr_assert(variables[0].address == 0x3000 && !variables[1].address);
	kernel_symbols_name_stack(symbols, stack, ARRAY_SIZE(stack), 0, frames);
	cr_assert_str_eq(frames[1].function, "first", "a call that ends its function");
	cr_assert_str_eq(frames[3].function, "second", "an interrupt at a first instruction");
}

Test(kernel_symbols, programs_are_named_by_address_and_time)
{
	symbols = kernel_symbols_new(file_holding(CORE "9000 t bpf_prog_old\t[bpf]\n"),
				     file_holding(""), NULL);
	apply_ksymbol("bpf_prog_old", 0x9000, 10, PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER);
	apply_ksymbol("bpf_prog_new", 0x9000, 20, 0);
	apply_ksymbol("bpf_prog_new", 0x9000, 30, PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER);
	cr_assert_str_eq(name_at(0x9010, 5), "bpf_prog_old");
	cr_assert_str_eq(name_at(0x9010, 15), "?");
	cr_assert_str_eq(name_at(0x9010, 25), "bpf_prog_new");
	cr_assert_str_eq(name_at(0x9040, 25), "?");
	cr_assert_str_eq(kernel_symbols_find(symbols, 0x9010, 30 * NS_PER_SECOND + 1000).function,
			 "bpf_prog_new");
}

Test(kernel_symbols, modules_come_and_go)
{
	const char *later = CORE "5000 t two_run\t[two]\n", *two = "two 4096 0 - Live 0x5000";
	char *kallsyms = file_holding(CORE "5000 t one_run\t[one]\n5100 d one_data\t[one]\n");
	char *modules = file_holding("one 4096 0 - Live 0x5000 (O)\n");

	symbols = kernel_symbols_new(kallsyms, modules, NULL);
	kernel_symbols_refresh(symbols, 5 * NS_PER_SECOND);
	write_file(kallsyms, later, strlen(later));
	write_file(modules, two, strlen(two));
	kernel_symbols_refresh(symbols, 5 * NS_PER_SECOND + 1000);
	cr_assert_str_eq(name_at(0x5010, 4), "one_run");
	cr_assert_str_eq(name_at(0x5110, 4), "?");
	cr_assert_str_eq(name_at(0x5010, 7), "two_run");
}

Test(kernel_symbols, hidden_addresses_name_nothing)
{
	symbols = kernel_symbols_new(file_holding("0 T _stext\n0 T first\n0 T _etext\n"),
				     file_holding("one 4096 0 - Live 0x0\n"), NULL);
	cr_assert_str_eq(name_at(0, 0), "?");
	cr_assert_str_eq(name_at(0xffffffff81000000, 0), "?");
}

static void map_pages(struct processes *processes, uint64_t first, uint64_t count, uint64_t offset)
{
	struct perf_mmap2 *record = xcalloc(1, sizeof(*record) + 8);

	*record = (struct perf_mmap2){ .header.type = PERF_RECORD_MMAP2,
				       .pid = 5,
				       .start = first,
				       .size = count,
				       .offset = offset };
	processes_apply(processes, &record->header);
	free(record);
}

Test(processes, a_build_id_flag_left_by_another_session_loses_no_file)
{
	char *program = realpath("/proc/self/exe", NULL);
	struct perf_mmap2 *record = xcalloc(1, sizeof(*record) + strlen(program) + 1);
	struct processes processes = { 0 };
	struct stat status;
	char *found;

	cr_assert(!stat(program, &status));
	*record = (struct perf_mmap2){ .header = { PERF_RECORD_MMAP2,
						   PERF_RECORD_MISC_MMAP_BUILD_ID },
				       .pid = INT32_MAX,
				       .size = 1,
				       .inode = status.st_ino };
	memcpy(record->path, program, strlen(program) + 1);
	processes_apply(&processes, &record->header);
	found = mapping_path(INT32_MAX,
			     process_mapping_at(processes_find(&processes, INT32_MAX), 0));
	cr_assert_str_eq(found ?: "", program);
	processes_free(&processes);
	free(found);
	free(record);
	free(program);
}

Test(processes, later_mappings_replace_earlier_ones_and_fork_copies_them)
{
	struct perf_task fork = { .header.type = PERF_RECORD_FORK, .pid = 6, .parent_pid = 5 };
	struct processes processes = { 0 };
	uint64_t offsets[64] = { 0 };

	for (uint64_t round = 1; round < 300; round++) {
		uint64_t first = random_below(48), count = 1 + random_below(16);

		map_pages(&processes, first, count, round * 100);
		for (uint64_t i = 0; i < count; i++)
			offsets[first + i] = round * 100 + i;
		processes_apply(&processes, &fork.header);
		for (uint64_t at = 0; at < ARRAY_SIZE(offsets); at++) {
			const struct mapping *mapping =
				process_mapping_at(processes_find(&processes, 6), at);

			cr_assert_eq(mapping ? mapping->offset + at - mapping->start : 0,
				     offsets[at]);
		}
	}
	processes_free(&processes);
}
