/* The table of engines. */
#include "preemptlat/engines/engine.h"

extern const struct engine trace_engine, canary_engine;

/* Best first. */
static const struct engine *const engines[] = {
	&trace_engine,
	&canary_engine,
};

const struct engine *engine_at(size_t index)
{
	return index < ARRAY_SIZE(engines) ? engines[index] : NULL;
}

const char *engine_name_at(size_t index)
{
	return engine_at(index) ? engine_at(index)->name : NULL;
}
