/* Calls the helper bpf_kallsyms_lookup_name() from a program of the one type that may. */
#include "lib/symbols/kernel_addresses.h"

#include <bpf/bpf.h>
#include <unistd.h>

#include "lib/base/assemble.h"

/* The program's context, which the kernel copies in and out. */
struct lookup {
	uint64_t address;
	char name[64];
};

/* Helpers take no pointer into the context, so the program works on a copy on its stack. */
static int load_program(void)
{
	LIBBPF_OPTS(bpf_prog_load_opts, options, .prog_flags = BPF_F_SLEEPABLE);
	const int size = sizeof(struct lookup), name = offsetof(struct lookup, name);
	bpf_code code = { 0 };
	int program;

	alu(&code, BPF_MOV, R6, R1);
	for (int at = 0; at < size; at += 8) {
		load(&code, BPF_DW, R1, R6, at);
		store(&code, BPF_DW, FRAME, at - size, R1);
	}
	set_sum(&code, R1, FRAME, name - size);
	set(&code, R2, (uint64_t)(size - name));
	set(&code, R3, 0);
	set_sum(&code, R4, FRAME, -size);
	call(&code, BPF_FUNC_kallsyms_lookup_name);
	load(&code, BPF_DW, R1, FRAME, -size);
	store(&code, BPF_DW, R6, 0, R1);
	put_exit(&code);
	program = bpf_prog_load(BPF_PROG_TYPE_SYSCALL, "find_symbol", "Dual BSD/GPL", code.items,
				code.count, &options);
	vector_free(&code);
	return program;
}

static unsigned long find_address(int program, const char *name)
{
	struct lookup lookup = { 0 };
	LIBBPF_OPTS(bpf_test_run_opts, options, .ctx_in = &lookup, .ctx_size_in = sizeof(lookup));

	if (strlen(name) >= sizeof(lookup.name))
		return 0;
	memcpy(lookup.name, name, strlen(name));
	return bpf_prog_test_run_opts(program, &options) || options.retval ? 0 : lookup.address;
}

bool kernel_addresses_find(const char *const *names, unsigned long *addresses, size_t count)
{
	int program = load_program();
	size_t found = 0;

	if (program < 0)
		return false;
	while (found < count && (addresses[found] = find_address(program, names[found])))
		found++;
	close(program);
	return found == count;
}
