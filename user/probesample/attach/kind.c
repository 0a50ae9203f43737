/* The table of probe kinds. */
#include "probesample/attach/kind.h"

extern const struct probe_kind kprobe_kind, uprobe_kind;

/* The first that accepts a request is used, and the last takes whatever is left. */
static const struct probe_kind *const kinds[] = {
	&tracepoint_kind,
	&kprobe_kind,
	&uprobe_kind,
};

const struct probe_kind *probe_kind_at(size_t index)
{
	return index < ARRAY_SIZE(kinds) ? kinds[index] : NULL;
}

const struct probe_kind *probe_kind_for(const struct site_request *request)
{
	size_t i = 0;

	while (i + 1 < ARRAY_SIZE(kinds) && !kinds[i]->accepts(request))
		i++;
	return kinds[i];
}
