/*
 * Reads tracefs if it is mounted, and otherwise each trace event's struct in the kernel's memory.
 */
#include "probesample/sites/subsystems.h"

#include "lib/base/file.h"
#include "lib/base/table.h"
#include "lib/base/text.h"
#include "lib/symbols/kallsyms.h"
#include "probesample/code/kernel_memory.h"
#include "probesample/sites/kernel_lookup.h"

#define EVENT_PREFIX "event_"

/* From a tracepoint's name to its subsystem's. */
static struct table subsystems;

static void add(const char *tracepoint, const char *subsystem)
{
	*(const char **)table_get(&subsystems, tracepoint, strlen(tracepoint), sizeof(char *),
				  NULL) = intern(subsystem);
}

static void read_tracefs(void)
{
	char *text = file_read("/sys/kernel/tracing/available_events")
			     ?: file_read("/sys/kernel/debug/tracing/available_events");
	char *rest = text, *line;

	while ((line = strsep(&rest, "\n"))) {
		const char *subsystem = strsep(&line, ":");

		/* A dynamic event can have any name, and the kernel's own come first. */
		if (line && !table_find(&subsystems, line, strlen(line)))
			add(line, subsystem);
	}
	free(text);
}

static bool read_member(uint64_t *pointer, const struct member *member)
{
	return member &&
	       kernel_memory_read(*pointer + member->bit_offset / 8, pointer, sizeof(*pointer));
}

/* TRACE_EVENT defines a struct trace_event_call event_NAME, whose class has the subsystem. */
static bool take_event(void *path, const struct kallsyms_line *line)
{
	const struct member **members = path;
	uint64_t pointer = line->address;
	char name[64] = "";

	if (pointer && text_starts_with(line->name, EVENT_PREFIX) && !line->is_code &&
	    read_member(&pointer, members[0]) && read_member(&pointer, members[1]) &&
	    kernel_memory_read(pointer, name, sizeof(name) - 1))
		add(line->name + strlen(EVENT_PREFIX), name);
	return true;
}

static void read_memory(void)
{
	const struct type *call = kernel_type_named(NULL, "struct trace_event_call"),
			  *class = kernel_type_named(NULL, "struct trace_event_class");

	if (call && class)
		kallsyms_for_each(KALLSYMS_PATH, take_event,
				  (const struct member *[]){ type_own_member(call, "class"),
							     type_own_member(class, "system") });
}

bool subsystems_are_known(void)
{
	static bool has_tried;

	if (!has_tried)
		read_tracefs();
	if (!has_tried && !table_count(&subsystems))
		read_memory();
	has_tried = true;
	return table_count(&subsystems) > 0;
}

const char *subsystem_of(const char *tracepoint)
{
	const char **subsystem = subsystems_are_known()
					 ? table_find(&subsystems, tracepoint, strlen(tracepoint))
					 : NULL;

	return subsystem ? *subsystem : NULL;
}
