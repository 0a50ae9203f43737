#include "probesample/probes.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/progress.h"
#include "probesample/hook.h"
#include "run/host.h"
#include "run/watch.h"

struct attempt {
	struct probes *probes;
	id_list pids;
	bool tries_many;
	size_t done;
};

static struct hook hook_for(const struct attempt *attempt, const struct program *program,
			    size_t index)
{
	const struct sites *sites = attempt->probes->sites;
	const struct site *site = &sites->all.items[index];

	return (struct hook){ attempt->probes->path, -1,
			      sites->path ? site->file_offset : site->address, site->function,
			      program->stage == STAGE_RETURN };
}

static const char *reason(int err, bool in_kernel)
{
	if (in_kernel && err == -EINVAL)
		return "the kernel forbids probes there, or has freed that code";
	if (err == -EILSEQ)
		return "no instruction starts there";
	return !in_kernel && !strcmp(error_describe(err), error_describe(EOPNOTSUPP))
		       ? "the kernel cannot step over that instruction"
		       : intern(error_describe(err));
}

static int attach_site(struct attempt *attempt, const struct program *program, uint64_t index)
{
	struct probes *probes = attempt->probes;
	struct site *site = &probes->sites->all.items[index];
	struct hook hook = hook_for(attempt, program, index);
	size_t first = probes->fds.count;

	progress_show("attaching", attempt->done++, probes->sites->all.count);
	for (size_t i = 0; i < attempt->pids.count && !site->skipped; i++) {
		int fd;

		hook.pid = attempt->pids.items[i];
		fd = hook_attach(&hook, program->fd, probes->has_cookies ? &index : NULL);
		if (fd == -EACCES || fd == -EPERM || fd == -EMFILE || fd == -ENOSYS)
			return host_explain_perf_error(-fd, "place a probe");
		if (fd >= 0)
			*vector_push(&probes->fds) = fd;
		else if (fd != -ESRCH)
			site->skipped = reason(fd, !hook.path);
	}
	while (site->skipped && probes->fds.count > first)
		close(probes->fds.items[--probes->fds.count]);
	return 0;
}

/* One link for many uprobes comes off at once; single ones each wait for the kernel's readers. */
static bool attach_together(struct attempt *attempt, struct program *program)
{
	struct hook hook = hook_for(attempt, program, program->sites.items[0]);
	VECTOR(uint64_t) offsets = { 0 }, cookies = { 0 };
	struct probes *probes = attempt->probes;
	int link = -1;

	vector_for_each(index, &program->sites) {
		if (!probes->sites->all.items[*index].skipped) {
			*vector_push(&offsets) = probes->sites->all.items[*index].file_offset;
			*vector_push(&cookies) = *index;
		}
	}
	if (!program_load(probes->programs, program, ATTACH_MANY_UPROBES))
		link = hook_attach_many(&hook, program->fd, offsets.items, cookies.items,
					offsets.count);
	if (link >= 0) {
		*vector_push(&probes->fds) = link;
		attempt->done += offsets.count;
		progress_show("attaching", attempt->done, probes->sites->all.count);
	}
	vector_free(&offsets);
	vector_free(&cookies);
	return link >= 0;
}

static int attach_program(struct attempt *attempt, struct program *program)
{
	int err;

	/* If the kernel refuses any one site, they are tried one by one. */
	if (attempt->tries_many && attach_together(attempt, program))
		return 0;
	err = program_load(attempt->probes->programs, program, 0);
	for (size_t i = 0; !err && i < program->sites.count; i++)
		err = attach_site(attempt, program, program->sites.items[i]);
	return err;
}

/*
 * The kernel looks at a uprobe's instruction when it first patches a mapping. With none yet, it
 * accepts a probe that it cannot serve, and that one then never fires.
 */
static void *map_for_patching(const char *path, size_t *size)
{
	int fd = path ? open(path, O_RDONLY | O_CLOEXEC) : -1;
	void *mapping = MAP_FAILED;
	struct stat status;

	if (fd >= 0 && !fstat(fd, &status)) {
		*size = (size_t)status.st_size;
		mapping = mmap(NULL, *size, PROT_READ, MAP_PRIVATE, fd, 0);
	}
	if (fd >= 0)
		close(fd);
	return mapping;
}

static int require_a_site(const struct sites *sites)
{
	vector_for_each(site, &sites->all)
		if (!site->skipped)
			return 0;
	if (!sites->all.count)
		return 0;
	return error_host("cannot probe %s (%s): try its caller", sites->function,
			  sites->all.items[0].skipped);
}

int probes_attach(struct probes *probes)
{
	const char *path = probes->path;
	/*
	 * A uprobe for one process leaves the code of all others untouched. A command's descendants
	 * cannot have that: an inherited uprobe event makes fork() fail.
	 */
	struct attempt attempt = { probes, path ? watch_processes() : (id_list){ 0 } };
	size_t size = 0;
	void *mapping = map_for_patching(path, &size);
	int err = 0;

	/* Before 6.10 such a link for one process missed all but its main thread. */
	attempt.tries_many = path && !attempt.pids.count &&
			     host_has_type("bpf_uprobe_multi_link", BTF_KIND_STRUCT);
	if (!attempt.pids.count)
		*vector_push(&attempt.pids) = -1;
	table_for_each(struct program, program, &probes->programs->all)
		err = err ? err : attach_program(&attempt, program);
	progress_end();
	if (mapping != MAP_FAILED)
		munmap(mapping, size);
	vector_free(&attempt.pids);
	return err ? err : require_a_site(probes->sites);
}

uint64_t probes_missed(struct probes *probes)
{
	if (!probes->sites->path && probes->fds.count) {
		probes->missed = 0;
		vector_for_each(fd, &probes->fds)
			probes->missed += hook_missed(*fd);
	}
	return probes->missed;
}

void probes_detach(struct probes *probes)
{
	for (size_t i = 0; i < probes->fds.count; i++) {
		progress_show("detaching", i, probes->fds.count);
		close(probes->fds.items[i]);
	}
	progress_end();
	vector_free(&probes->fds);
}
