/* Keeps the run's stalls for the HTML page, and writes it. page.js draws it. */
#include "epollcount/stalls/page.h"

#include "epollcount/options.h"
#include "epollcount/stalls/event.h"
#include "epollcount/stalls/explain.h"
#include "epollcount/stalls/flame.h"
#include "lib/base/clock.h"
#include "lib/host/host.h"
#include "lib/output/page.h"
#include "lib/output/wall_time.h"

#define MAX_TIMELINE_ENTRIES 10000

EMBED_FILE(stall_page_script, "user/epollcount/stalls/page.js");

struct timeline_entry {
	uint64_t start_ns, ns, epfd;
	uint32_t pid;
	char comm[COMM_SIZE];
	const char *cause;
	char *where;
};

static void render(const struct report *report, FILE *out)
{
	render_page(report, stall_page_script, out);
}

int stall_page_open(struct stall_page *page, const char *path)
{
	return output_open(&page->output, path, render);
}

static int longest_first(const void *left, const void *right)
{
	return COMPARE(((const struct timeline_entry *)right)->ns,
		       ((const struct timeline_entry *)left)->ns);
}

static void keep_longer_half(struct stall_page *page)
{
	vector_sort(&page->timeline, longest_first);
	while (page->timeline.count > MAX_TIMELINE_ENTRIES / 2) {
		struct timeline_entry *shortest = &page->timeline.items[--page->timeline.count];

		page->omitted_up_to_ns = shortest->ns;
		free(shortest->where);
	}
}

/* A stall that spans reports comes once for each. */
static struct timeline_entry *find_entry(const struct stall_page *page, const struct stall *stall)
{
	vector_for_each(entry, &page->timeline)
		if (entry->start_ns == stall->start_ns && entry->pid == stall->thread.pid &&
		    entry->epfd == stall->loop->key.detail)
			return entry;
	return NULL;
}

void stall_page_add(struct stall_page *page, const struct stall *stall)
{
	struct timeline_entry *entry;

	flame_add(&page->flame, stall);
	stall_groups_add(&page->groups, stall, stall->is_new);
	if (page->timeline.count == MAX_TIMELINE_ENTRIES)
		keep_longer_half(page);
	if (stall->ns <= page->omitted_up_to_ns)
		return;
	entry = stall->is_new ? NULL : find_entry(page, stall);
	entry = entry ?: vector_push(&page->timeline);
	free(entry->where);
	*entry = (struct timeline_entry){
		stall->start_ns,
		stall->ns,
		stall->loop->key.detail,
		stall->thread.pid,
		.cause = stall->has_time ? time_part_names[time_split_cause(&stall->profile.time)]
					 : NULL,
		.where = explain_briefly(&stall->profile),
	};
	memcpy(entry->comm, (const char *)stall->loop->process->row->comm, COMM_SIZE);
}

static void add_timeline(struct report *report, const struct stall_page *page)
{
	struct report *list = report_add(report, REPORT_LIST, "timeline", NULL);

	vector_for_each(entry, &page->timeline) {
		struct report *row = report_row(list);

		report_duration(row, "start_ns", NULL,
				entry->start_ns > page->start_ns ? entry->start_ns - page->start_ns
								 : 0);
		report_duration(row, "ns", NULL, entry->ns);
		report_id(row, "pid", NULL, entry->pid);
		report_comm(row, "comm", NULL, entry->comm);
		report_count(row, "epfd", NULL, entry->epfd);
		report_text(row, "cause", NULL, entry->cause);
		report_text(row, "where", NULL, entry->where);
	}
	report_duration(report, "omitted_up_to_ns", NULL, page->omitted_up_to_ns);
}

int stall_page_write(struct stall_page *page)
{
	struct report *report = report_begin("epollcount", host_name(), false);

	report_text(report, "kernel", NULL, host_release());
	report_wall_time(report, "began", NULL, page->start_ns);
	report_duration(report, "duration_ns", NULL, clock_kernel_ns() - page->start_ns);
	report_duration(report, "blocked_ns", NULL, epollcount_options->stall_ns);
	report_count(report, "lost", NULL, page->lost + page->groups.dropped);
	findings_report(&page->findings, report);
	stall_groups_report(&page->groups, report, false);
	flame_report(&page->flame, report);
	add_timeline(report, page);
	report_notes(report, 0);

	vector_for_each(entry, &page->timeline)
		free(entry->where);
	vector_free(&page->timeline);
	call_tree_free(&page->flame);
	stall_groups_clear(&page->groups);
	findings_clear(&page->findings);
	return output_write(&page->output, report) ?: output_finish(&page->output);
}
