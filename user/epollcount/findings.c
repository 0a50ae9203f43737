#include "epollcount/findings.h"

#define MAX_FINDINGS 1000

struct entry {
	struct report *finding;
	uint64_t weight;
};

struct key {
	uint64_t serial;
	const char *kind;
};

static struct table entries;
static uint64_t dropped_count;

struct report *finding_new(const char *kind, const struct account *loop)
{
	struct report *finding = report_add(NULL, REPORT_OBJECT, NULL, NULL);

	report_text(finding, "kind", NULL, kind);
	report_id(finding, "pid", NULL, account_pid(loop));
	report_comm(finding, "comm", NULL, (const char *)loop->process->row->comm);
	report_count(finding, "epfd", NULL, loop->key.detail);
	return finding;
}

void finding_say(struct report *finding, const char *format, ...)
{
	uint64_t pid = report_find(finding, "pid")->number;
	char *sentence = xstrdup(report_find(finding, "comm")->text), *rest;
	va_list arguments;

	va_start(arguments, format);
	rest = xvasprintf(format, arguments);
	va_end(arguments);
	if (pid)
		xappendf(&sentence, " ", "(pid %u)", (unsigned int)pid);
	xappendf(&sentence, " ", "%s", rest);
	report_text(finding, "message", NULL, sentence);
	report_note(finding, NULL, "%s: %s", finding->first->text, sentence);
	free(sentence);
	free(rest);
}

struct report *findings_find(const struct account *loop, const char *kind)
{
	const struct entry *entry = table_find(
		&entries, &(struct key){ loop->serial, intern(kind) }, sizeof(struct key));

	return entry ? entry->finding : NULL;
}

void findings_add(uint64_t serial, struct report *finding, uint64_t weight)
{
	struct key key = { serial, intern(finding->first->text) };
	struct entry *entry = table_count(&entries) < MAX_FINDINGS
				      ? table_get(&entries, &key, sizeof(key), sizeof(*entry), NULL)
				      : table_find(&entries, &key, sizeof(key));

	dropped_count += !entry;
	if (entry && weight >= entry->weight) {
		report_free(entry->finding);
		*entry = (struct entry){ finding, weight };
	} else {
		report_free(finding);
	}
}

size_t findings_report(struct report *report, uint64_t *dropped)
{
	struct report *list = report_add(report, REPORT_LIST, "findings", "");
	size_t count = table_count(&entries);

	table_for_each(struct entry, entry, &entries) {
		report_take_members(report_row(list), entry->finding);
		report_free(entry->finding);
	}
	table_clear(&entries, NULL);
	*dropped = dropped_count;
	dropped_count = 0;
	return count;
}
