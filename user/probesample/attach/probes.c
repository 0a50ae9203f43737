/* Attaches each stage through the probe kind, and records why the kernel refused a site. */
#include "probesample/attach/probes.h"

#include <errno.h>
#include <unistd.h>

#include "lib/perf/events.h"
#include "lib/run/maps.h"
#include "probesample/attach/kind.h"
#include "probesample/progress.h"

const char *probes_attach_way;

bool probes_may_attach_by(const char *way)
{
	return !probes_attach_way || !strcmp(probes_attach_way, "session") ||
	       !strcmp(probes_attach_way, way);
}

static const struct probe_kind *kind_of(const struct probes *probes, enum stage stage)
{
	return stage == STAGE_TRACEPOINT ? &tracepoint_kind : probes->kind;
}

static const char *explain_refusal(const struct probe_kind *kind, int err)
{
	const char *reason = kind->explain_refusal ? kind->explain_refusal(err) : NULL;

	return reason
		       ?: err == -EILSEQ ? "no instruction starts there"
					 : intern(error_describe(err));
}

int probes_add(struct probes *probes, const struct program *program, const struct hook *hook,
	       int result)
{
	struct site *sites = probes->sites->all.items;

	if (result == -EACCES || result == -EPERM || result == -EMFILE || result == -ENOSYS)
		return perf_explain_error(-result, "place a probe");
	if (result == -ESRCH)
		return 0;
	if (result >= 0)
		*vector_push(&probes->attached) =
			(struct attached){ result, program->stage, program, .hook = *hook };
	else if (stage_is_of_callee(program->stage))
		probes->take_refusal(probes->refusal_context, program->stage, hook);
	else if (program->stage == STAGE_EXIT && probes->kind->replace_exit)
		probes->kind->replace_exit(&sites[hook->site]);
	else
		sites[hook->site].skipped =
			explain_refusal(kind_of(probes, program->stage), result);
	return 0;
}

/* One refused place fails a whole link, so this halves the hooks until it has found that place. */
int probes_link(struct probes *probes, const struct program *program, const struct hook *hooks,
		size_t count, link_maker *make, const void *context)
{
	int link = make(context, program, hooks, count);

	if (link < 0 && link != -ESRCH && count > 1)
		return probes_link(probes, program, hooks, count / 2, make, context)
			       ?: probes_link(probes, program, hooks + count / 2, count - count / 2,
					      make, context);
	probes_show_progress(probes, count);
	if (link < 0)
		return probes_add(probes, program, hooks, link);
	*vector_push(&probes->attached) =
		(struct attached){ link, program->stage, program, true, *hooks };
	return 0;
}

uint64_t probes_semaphore(const struct probes *probes, const struct program *program,
			  const struct hook *hook)
{
	return program->stage == STAGE_ONLY ? probes->sites->all.items[hook->site].semaphore : 0;
}

int probes_attach_hook(struct probes *probes, const struct program *program,
		       const struct hook *hook, struct perf_probe probe)
{
	if (!stage_is_of_callee(program->stage) && probes->sites->all.items[hook->site].skipped)
		return 0;
	probe.at_return = program->stage == STAGE_RETURN ||
			  (program->stage == STAGE_CALLEE_EXIT && probes->kind->in_kernel);
	probe.semaphore = probes_semaphore(probes, program, hook);
	return probes_add(probes, program, hook,
			  perf_probe_attach(&probe, program->event_fd ?: program->fd,
					    probes->has_cookies ? &hook->site : NULL));
}

void probes_show_progress(struct probes *probes, size_t hooks_done)
{
	probes->tried += hooks_done;
	if (probes->tried < probes->to_try)
		progress_show("attaching", probes->tried, probes->to_try);
}

int probes_attach_new(struct probes *probes, enum stage stage)
{
	int err = 0;

	probes->tried = probes->to_try = 0;
	table_for_each(struct program, program, &probes->programs->all)
		probes->to_try +=
			program->stage == stage && !program->is_attached ? program->hooks.count : 0;
	table_for_each(struct program, program, &probes->programs->all) {
		if (!err && program->stage == stage && !program->is_attached) {
			err = kind_of(probes, stage)->attach(probes, program);
			program->is_attached = true;
		}
	}
	return err;
}

int probes_attach(struct probes *probes, const struct plan *plan)
{
	const struct sites *sites = probes->sites;
	int err;

	/* --check needs no function. */
	if (!sites->all.count)
		return 0;
	err = probes->kind->begin ? probes->kind->begin(probes, plan) : 0;
	/*
	 * A stage's programs are made only now, since a refusal in an earlier stage changes them.
	 */
	for (enum stage stage = 0; !err && !stage_is_of_callee(stage); stage++)
		err = programs_generate(probes->programs, plan, stage, probes->has_cookies)
			      ?: probes_attach_new(probes, stage);
	progress_end();
	if (!err && probes->kind->finish)
		err = probes->kind->finish(probes);
	if (err || sites_count_skipped(sites) < sites->all.count)
		return err;
	return error_host("cannot probe %s (%s)%s", sites->function, sites->all.items[0].skipped,
			  site_is_static(sites->all.items) ? "" : ": try its caller");
}

int probes_attach_exits(struct probes *probes, const struct plan *plan, const size_t *known)
{
	int err = 0;

	probes->programs->batch++;
	for (enum stage stage = STAGE_FOLLOW; !err && stage <= STAGE_EXIT; stage++)
		err = programs_add_exits(probes->programs, plan, stage, probes->has_cookies, known)
			      ?: probes_attach_new(probes, stage);
	progress_end();
	return err;
}

/* Returns whether it had any. */
static bool remove_hooks(struct program *program,
			 bool (*is_dropped)(const void *context, const struct hook *hook),
			 const void *context)
{
	size_t before = program->hooks.count;

	program->hooks.count = 0;
	for (size_t i = 0; i < before; i++)
		if (!is_dropped(context, &program->hooks.items[i]))
			program->hooks.items[program->hooks.count++] = program->hooks.items[i];
	return program->hooks.count < before;
}

bool probes_drop_hooks(struct probes *probes,
		       bool (*is_dropped)(const void *context, const struct hook *hook),
		       const void *context)
{
	bool has_closed_link = false;

	table_for_each(struct program, program, &probes->programs->all) {
		size_t kept = 0;

		if (!stage_is_of_callee(program->stage) ||
		    !remove_hooks(program, is_dropped, context))
			continue;
		vector_for_each(attached, &probes->attached) {
			if (attached->program != program ||
			    (!attached->is_link && !is_dropped(context, &attached->hook))) {
				probes->attached.items[kept++] = *attached;
				continue;
			}
			close(attached->fd);
			program->is_attached &= !attached->is_link || !program->hooks.count;
		}
		probes->attached.count = kept;
		has_closed_link |= !program->is_attached;
	}
	return has_closed_link;
}

/* A skipped exit shows as a missed return, and only if its call was watched. */
static bool counts_misses(enum stage stage)
{
	return stage_is_alone(stage) || stage == STAGE_ENTRY;
}

static uint64_t count_missed(const struct probes *probes, bool (*counts)(enum stage stage))
{
	uint64_t missed = 0;

	table_for_each(struct program, program, &probes->programs->all)
		missed += counts(program->stage) ? program_misses(program->fd) : 0;
	for (size_t i = 0; probes->kind->count_missed && i < probes->attached.count; i++)
		if (counts(probes->attached.items[i].stage))
			missed += probes->kind->count_missed(probes->attached.items[i].fd);
	return missed;
}

uint64_t probes_missed(const struct probes *probes)
{
	return count_missed(probes, counts_misses) + probes->closed_misses;
}

uint64_t probes_missed_in_callees(const struct probes *probes)
{
	return count_missed(probes, stage_is_of_callee);
}

void probes_close_hook(struct probes *probes, const struct program *program,
		       const struct hook *hook)
{
	size_t kept = 0;

	vector_for_each(attached, &probes->attached) {
		if (attached->program != program || attached->hook.site != hook->site ||
		    attached->hook.place != hook->place) {
			probes->attached.items[kept++] = *attached;
			continue;
		}
		if (probes->kind->count_missed && counts_misses(program->stage))
			probes->closed_misses += probes->kind->count_missed(attached->fd);
		close(attached->fd);
	}
	probes->attached.count = kept;
}

/* Last first, so that the entries go before the exits. */
void probes_close_all(struct probes *probes)
{
	for (size_t i = 0, count = probes->attached.count; i < count; i++) {
		progress_show("detaching", i, count);
		close(probes->attached.items[count - 1 - i].fd);
	}
	progress_end();
	vector_free(&probes->attached);
}

void probes_detach(struct probes *probes)
{
	if (probes->kind->detach)
		probes->kind->detach(probes);
	else
		probes_close_all(probes);
}
