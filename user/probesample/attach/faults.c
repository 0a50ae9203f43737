/* Tells BPF which instructions can fault between a site and its probe. */
#include "probesample/attach/faults.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <unistd.h>

#include "probesample.h"
#include "probesample.skel.h"

void faults_configure(struct probesample_bpf *skel, const struct sites *sites)
{
	size_t count = 0;

	vector_for_each(site, &sites->all)
		count += site->probe.may_fault ? site->faulting_offsets.count : 0;
	bpf_program__set_autoload(skel->progs.count_fault, count > 0);
	bpf_map__set_max_entries(skel->maps.faulting_instructions, (__u32)count ?: 1);
}

int faults_fill_map(const struct probesample_bpf *skel, const struct sites *sites)
{
	const struct elf_file *file = sites->files.items[0];

	vector_for_each(site, &sites->all) {
		for (size_t i = 0; site->probe.may_fault && i < site->faulting_offsets.count; i++) {
			uint64_t offset = site->faulting_offsets.items[i];
			__u16 bytes;

			if (pread(file->fd, &bytes, sizeof(bytes), (off_t)offset) !=
				    sizeof(bytes) ||
			    bpf_map_update_elem(bpf_map__fd(skel->maps.faulting_instructions),
						&(__u32){ FAULT_KEY(offset, bytes) }, "", BPF_ANY))
				return error_system(errno, "cannot watch %s for faults",
						    site->function);
		}
	}
	return 0;
}
