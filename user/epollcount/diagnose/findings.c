/* The table of finding kinds, and how findings are created, deduplicated and reported. */
#include "epollcount/diagnose/findings.h"

#define MAX_FINDINGS 1000

extern const struct finding_kind spin_finding, stale_fd_finding, busy_poll_finding, blocked_finding,
	slow_finding, delayed_finding, stranded_finding, backlog_finding, saturated_finding,
	herd_finding, imbalance_finding, idle_wakeups_finding, eintr_storm_finding;

const struct finding_kind *const finding_kinds[] = {
	&spin_finding,	      &stale_fd_finding,
	&busy_poll_finding,   &blocked_finding,
	&slow_finding,	      &delayed_finding,
	&stranded_finding,    &backlog_finding,
	&saturated_finding,   &herd_finding,
	&imbalance_finding,   &idle_wakeups_finding,
	&eintr_storm_finding, NULL,
};

struct key {
	uint64_t serial;
	const struct finding_kind *kind;
};

const struct finding_kind *finding_kind_named(const char *name)
{
	const struct finding_kind *const *kind = finding_kinds;

	while (*kind && strcmp((*kind)->name, name) != 0)
		kind++;
	return *kind;
}

struct finding *finding_new(const struct finding_kind *kind, const struct row_tracker *loop)
{
	struct finding *finding = xcalloc(1, sizeof(*finding));

	finding->kind = kind;
	finding->pid = row_pid(loop);
	memcpy(finding->comm, (const char *)loop->process->row->comm, COMM_SIZE);
	finding->epfd = loop->key.detail;
	finding->details = report_add(NULL, REPORT_OBJECT, NULL, NULL);
	return finding;
}

void finding_say(struct finding *finding, const char *format, ...)
{
	va_list arguments;
	char *rest;

	va_start(arguments, format);
	rest = xvasprintf(format, arguments);
	va_end(arguments);
	finding->message = finding->pid
				   ? xasprintf("%s (pid %u) %s", finding->comm, finding->pid, rest)
				   : xasprintf("%s %s", finding->comm, rest);
	free(rest);
}

struct finding *finding_copy(const struct finding *finding)
{
	struct finding *copy = xmemdup(finding, sizeof(*finding));

	copy->message = xstrdup(finding->message);
	copy->details = report_copy(NULL, finding->details);
	return copy;
}

void finding_free(struct finding *finding)
{
	if (!finding)
		return;
	free(finding->message);
	report_free(finding->details);
	free(finding);
}

void findings_add(struct findings *findings, uint64_t serial, struct finding *finding)
{
	struct key key = { serial, finding ? finding->kind : NULL };
	struct finding **kept;

	if (!finding)
		return;
	kept = table_count(&findings->all) < MAX_FINDINGS
		       ? table_get(&findings->all, &key, sizeof(key), sizeof(void *), NULL)
		       : table_find(&findings->all, &key, sizeof(key));
	findings->dropped += !kept;
	if (kept && (!*kept || finding->weight >= (*kept)->weight)) {
		finding_free(*kept);
		*kept = finding;
	} else {
		finding_free(finding);
	}
}

struct finding *findings_find(const struct findings *findings, uint64_t serial,
			      const struct finding_kind *kind)
{
	struct finding **kept =
		table_find(&findings->all, &(struct key){ serial, kind }, sizeof(struct key));

	return kept ? *kept : NULL;
}

void findings_merge(struct findings *into, const struct findings *from)
{
	table_for_each(struct finding *, finding, &from->all) {
		const struct key *key = table_key(finding, NULL);
		struct finding *kept = findings_find(into, key->serial, key->kind);
		uint64_t count = (*finding)->count + (kept ? kept->count : 0);

		findings_add(into, key->serial, finding_copy(*finding));
		kept = findings_find(into, key->serial, key->kind);
		if (kept && key->kind == &blocked_finding)
			kept->count = count;
	}
}

void findings_remove(struct findings *findings, uint64_t serial, const struct finding_kind *kind)
{
	struct finding **kept =
		table_find(&findings->all, &(struct key){ serial, kind }, sizeof(struct key));

	if (kept) {
		finding_free(*kept);
		table_remove(&findings->all, kept);
	}
}

static void report_finding(struct report *row, const struct finding *finding)
{
	report_text(row, "kind", NULL, finding->kind->name);
	report_id(row, "pid", NULL, finding->pid);
	report_text(row, "comm", NULL, finding->comm);
	report_count(row, "epfd", NULL, finding->epfd);
	report_text(row, "message", NULL, finding->message);
	report_number(row, REPORT_BOOL, "advisory", NULL, finding->kind->is_advisory);
	report_note(row, NULL, "%s: %s", finding->kind->name, finding->message);
	if (finding->count)
		report_count(row, "count", NULL, finding->count);
	report_for_each(detail, finding->details)
		report_copy(row, detail);
}

void findings_report(const struct findings *findings, struct report *report)
{
	struct report *list = report_add(report, REPORT_LIST, "findings", "");

	table_for_each(struct finding *, finding, &findings->all)
		report_finding(report_row(list), *finding);
}

static void free_entry(void *finding)
{
	finding_free(*(struct finding **)finding);
}

void findings_clear(struct findings *findings)
{
	table_clear(&findings->all, free_entry);
	findings->dropped = 0;
}
