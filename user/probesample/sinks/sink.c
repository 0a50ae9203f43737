/* The table of sinks. */
#include "probesample/sinks/sink.h"

extern const struct sink aggregate_sink, recording_sink;

/* The first that accepts the options is used. The last is the default, and is not asked. */
static const struct sink *const sinks[] = {
	&aggregate_sink,
	&recording_sink,
};

const struct sink *sink_choose(void)
{
	size_t i = 0;

	while (i + 1 < ARRAY_SIZE(sinks) && !sinks[i]->accepts())
		i++;
	return sinks[i];
}
