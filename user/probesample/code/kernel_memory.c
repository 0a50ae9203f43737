/* The program copies one piece at a time into an array that is mapped here. */
#include "probesample/code/kernel_memory.h"

#include <bpf/bpf.h>
#include <sys/mman.h>

#include "lib/base/assemble.h"
#include "lib/run/maps.h"

#define PIECE_SIZE 8176

struct piece_request {
	uint64_t address, size;
	uint8_t bytes[PIECE_SIZE];
};

/* It returns whether it failed. */
static int load_reader(int map)
{
	bpf_code code = { 0 };
	size_t is_too_long;
	int program;

	set(&code, R0, 1);
	set_wide(&code, R1, BPF_PSEUDO_MAP_VALUE, (uint32_t)map);
	load(&code, BPF_DW, R3, R1, offsetof(struct piece_request, address));
	load(&code, BPF_DW, R2, R1, offsetof(struct piece_request, size));
	is_too_long = jump_if(&code, BPF_JGT, R2, PIECE_SIZE);
	alu_number(&code, BPF_ADD, R1, offsetof(struct piece_request, bytes));
	call(&code, BPF_FUNC_probe_read_kernel);
	patch_jump(&code, is_too_long);
	put_exit(&code);
	program = bpf_prog_load(BPF_PROG_TYPE_RAW_TRACEPOINT, "read_memory", "Dual BSD/GPL",
				code.items, code.count, NULL);
	vector_free(&code);
	return program;
}

bool kernel_memory_read(uint64_t address, void *into, size_t size)
{
	LIBBPF_OPTS(bpf_map_create_opts, options, .map_flags = BPF_F_MMAPABLE);
	static struct piece_request *request;
	static int program;

	if (!request) {
		int map = bpf_map_create(BPF_MAP_TYPE_ARRAY, "memory", sizeof(__u32),
					 sizeof(*request), 1, &options);

		request = map < 0 ? MAP_FAILED
				  : mmap(NULL, sizeof(*request), PROT_READ | PROT_WRITE, MAP_SHARED,
					 map, 0);
		program = request == MAP_FAILED ? -1 : load_reader(map);
	}
	for (size_t done = 0; program >= 0 && done < size; done += request->size) {
		request->address = address + done;
		request->size = size - done < PIECE_SIZE ? size - done : PIECE_SIZE;
		if (program_run(program))
			return false;
		memcpy((char *)into + done, request->bytes, request->size);
	}
	return program >= 0;
}
