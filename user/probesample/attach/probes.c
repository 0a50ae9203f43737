/* Attaches and detaches through the probe kind, and records why the kernel refused a site. */
#include "probesample/attach/probes.h"

#include <errno.h>
#include <unistd.h>

#include "lib/perf/events.h"
#include "probesample/attach/kind.h"
#include "probesample/progress.h"

static const char *explain_refusal(const struct probe_kind *kind, int err)
{
	const char *reason = kind->explain_refusal ? kind->explain_refusal(err) : NULL;

	return reason
		       ?: err == -EILSEQ ? "no instruction starts there"
					 : intern(error_describe(err));
}

int probes_attach_site(struct probes *probes, const struct program *program, uint64_t index,
		       struct perf_probe probe, const id_list *pids)
{
	struct site *site = &probes->sites->all.items[index];
	size_t first = probes->fds.count;

	progress_show("attaching", probes->tried++, probes->sites->all.count);
	probe.at_return = program->stage == STAGE_RETURN;
	for (size_t i = 0; i < (pids->count ?: 1) && !site->skipped; i++) {
		int fd;

		probe.pid = pids->count ? pids->items[i] : -1;
		fd = perf_probe_attach(&probe, program->fd, probes->has_cookies ? &index : NULL);
		if (fd == -EACCES || fd == -EPERM || fd == -EMFILE || fd == -ENOSYS)
			return perf_explain_error(-fd, "place a probe");
		if (fd >= 0)
			*vector_push(&probes->fds) = fd;
		else if (fd != -ESRCH)
			site->skipped = explain_refusal(probes->kind, fd);
	}
	while (site->skipped && probes->fds.count > first)
		close(probes->fds.items[--probes->fds.count]);
	return 0;
}

int probes_attach(struct probes *probes)
{
	const struct sites *sites = probes->sites;
	int err;

	/* --check needs no function. */
	if (!sites->all.count)
		return 0;
	probes->tried = 0;
	err = probes->kind->attach(probes);
	progress_end();
	if (err || sites_count_skipped(sites) < sites->all.count)
		return err;
	return error_host("cannot probe %s (%s): try its caller", sites->function,
			  sites->all.items[0].skipped);
}

uint64_t probes_missed(const struct probes *probes)
{
	uint64_t missed = programs_missed(probes->programs);

	for (size_t i = 0; probes->kind->count_missed && i < probes->fds.count; i++)
		missed += probes->kind->count_missed(probes->fds.items[i]);
	return missed;
}

void probes_close_all(struct probes *probes)
{
	for (size_t i = 0; i < probes->fds.count; i++) {
		progress_show("detaching", i, probes->fds.count);
		close(probes->fds.items[i]);
	}
	progress_end();
	vector_free(&probes->fds);
}

void probes_detach(struct probes *probes)
{
	if (probes->kind->detach)
		probes->kind->detach(probes);
	else
		probes_close_all(probes);
}
