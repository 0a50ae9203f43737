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

int probe_kind_prepare_returns(const struct probe_kind *kind, struct sites *sites,
			       const struct return_request *request)
{
	size_t entries = 0;

	vector_for_each(site, &sites->all) {
		if (site->kind != SITE_ENTRY)
			site->skipped = "--return works only at the entry of an out-of-line copy";
		entries += site->kind == SITE_ENTRY;
	}
	if (!entries)
		return error_usage("--return: %s has no out-of-line entry", sites->function);
	return kind->prepare_returns ? kind->prepare_returns(sites, request) : 0;
}
