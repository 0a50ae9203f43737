/* The table of engines, and what they share. */
#include "preemptlat/engines/engine.h"

extern const struct engine trace_engine, canary_engine, passive_engine;

/* Best first. */
static const struct engine *const engines[] = {
	&trace_engine,
	&canary_engine,
	&passive_engine,
};

const struct engine *engine_at(size_t index)
{
	return index < ARRAY_SIZE(engines) ? engines[index] : NULL;
}

const char *engine_name_at(size_t index)
{
	return engine_at(index) ? engine_at(index)->name : NULL;
}

const char *meaning_of_delay(enum preemption_model model)
{
	if (model_preempts_kernel(model))
		return "This kernel is preemptible, so a delay means that preemption or interrupts "
		       "were off.";
	if (model == MODEL_UNKNOWN)
		return "The preemption model is unknown, so a delay may also be kernel code with "
		       "no scheduling point.";
	return "This kernel does not preempt its own code, so any stretch of it with no scheduling "
	       "point is a delay too.";
}
