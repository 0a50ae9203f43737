/* The kernel's live preemption model. */
#pragma once

#include <stdbool.h>

enum preemption_model {
	MODEL_UNKNOWN,
	MODEL_NONE,
	MODEL_VOLUNTARY,
	/* One of the two above, on a kernel that does not say which. */
	MODEL_NOT_PREEMPTIBLE,
	MODEL_FULL,
	MODEL_LAZY,
	MODEL_RT,
};

/* The sources from which the model is inferred. Each string may be NULL. */
struct model_evidence {
	const char *version;	  /* uname -v */
	const char *debugfs;	  /* sched/preempt */
	const char *command_line; /* /proc/cmdline */
	const char *config;	  /* the lines with CONFIG_PREEMPT, each after a newline */
	bool knows_lazy;	  /* BTF has the mode preempt_dynamic_lazy */
};

enum preemption_model model_from(const struct model_evidence *evidence);
enum preemption_model model_of_host(void);
/* NULL if unknown. */
const char *model_name(enum preemption_model model);

/* Whether only code that disables preemption can keep a real-time task waiting. */
static inline bool model_preempts_kernel(enum preemption_model model)
{
	return model >= MODEL_FULL;
}

static inline bool model_may_preempt_kernel(enum preemption_model model)
{
	return model == MODEL_UNKNOWN || model_preempts_kernel(model);
}
