/* The table of sinks. */
#include "probesample/sinks/sink.h"

extern const struct sink sampled_aggregate_sink, aggregate_sink, recording_sink;

/* The first that accepts the options is used. The last is the default, and is not asked. */
static const struct sink *const sinks[] = {
	&sampled_aggregate_sink,
	&aggregate_sink,
	&recording_sink,
};

const struct sink *sink_choose(const struct plan *plan)
{
	size_t i = 0;

	while (i + 1 < ARRAY_SIZE(sinks) && !sinks[i]->accepts(plan))
		i++;
	return sinks[i];
}
