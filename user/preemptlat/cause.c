/* Classifies a latency event by its handler times, wait reasons and interrupted instruction. */
#include "preemptlat/cause.h"

#include <glob.h>

#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "preemptlat/engines/engine.h"
#include "preemptlat/frames.h"

#define IN_SOFTIRQ 0x100
/*
 * preempt_count's hardirq and NMI bits. Linux 7.3 moved them up from bits 16-23, which there count
 * the disabling of interrupts (see include/linux/preempt.h).
 */
#define IN_HARDIRQ_OR_NMI_LOW 0x00ff0000
#define IN_HARDIRQ_OR_NMI_HIGH 0xff000000
#define IN_HARDIRQ_HIGH 0x0f000000
/* A virtual CPU may list no idle states, and still takes a while to wake. */
#define MIN_IDLE_EXIT_LIMIT_NS (500 * NS_PER_US)

uint64_t idle_exit_limit_of_host(void)
{
	uint64_t limit = MIN_IDLE_EXIT_LIMIT_NS;
	glob_t found;

	if (glob("/sys/devices/system/cpu/cpu0/cpuidle/state*/latency", 0, NULL, &found))
		return limit;
	for (size_t i = 0; i < found.gl_pathc; i++) {
		uint64_t twice = 2 * NS_PER_US * (uint64_t)file_read_number(found.gl_pathv[i], 0);

		if (twice > limit)
			limit = twice;
	}
	globfree(&found);
	return limit;
}

const char *context_of(const struct latency_record *record, const struct classifier *classifier)
{
	int64_t in_hardirq = classifier->count_in_hardirq & IN_HARDIRQ_HIGH ? IN_HARDIRQ_OR_NMI_HIGH
									    : IN_HARDIRQ_OR_NMI_LOW;

	if (record->preempt_count < 0 || classifier->count_in_hardirq <= 0)
		return NULL;
	/* Only the interrupt that opened an irq section can have run inside it. */
	if ((record->preempt_count & in_hardirq) ||
	    (record->kind == KIND_IRQ && record->hardirq_ns))
		return "hardirq";
	return record->preempt_count & IN_SOFTIRQ ? "softirq" : "task";
}

/*
 * A pending interrupt is delivered right after the sti or popf that enables interrupts. If a late
 * timer interrupted any other instruction, this code did not delay it. True when in doubt.
 */
static bool just_enabled_interrupts(const struct latency_record *record,
				    const struct frame *innermost)
{
#ifdef __x86_64__
	const uint8_t sti = 0xfb, popf = 0x9d, *code = record->code;
	const size_t reach = 10;

	/* The instruction after sti still runs. If it is a call, we are at a function's start. */
	if (record->interrupted_mode == INTERRUPTED_UNKNOWN || !innermost || !innermost->function ||
	    innermost->address == innermost->function_start)
		return true;
	for (size_t i = LATENCY_CODE_BYTES - reach; i < LATENCY_CODE_BYTES; i++) {
		/* The same bytes are common as the ModRM byte after a mov or cmp opcode. */
		bool is_operand = code[i - 1] == 0x89 || code[i - 1] == 0x83 || code[i - 1] == 0x39;

		if ((code[i] == sti || code[i] == popf) && !is_operand)
			return true;
	}
	return false;
#else
	(void)record, (void)innermost;
	return true;
#endif
}

bool record_is_section(const struct latency_record *record, const struct classifier *classifier)
{
	return !classifier->engine->gives_lower_bounds && record->number;
}

/* For a late timer or task switch that no handler or other task explains. */
static enum cause cause_of_delay(const struct latency_record *record, const struct stack *end,
				 const struct classifier *classifier)
{
	if (record->task.is_idle && !record->inside_in_softirq)
		return record->ns <= classifier->idle_exit_limit_ns ? CAUSE_IDLE_EXIT
								    : CAUSE_HYPERVISOR_OR_FIRMWARE;
	/* User code can hold back neither interrupts nor the scheduler. */
	if (record->interrupted_mode == INTERRUPTED_USER)
		return CAUSE_HYPERVISOR_OR_FIRMWARE;
	if (record->kind == KIND_IRQ
		    ? !just_enabled_interrupts(record, end->count ? &end->frames[0] : NULL)
		    : !record->inside.count && stack_interrupted_user_code(end))
		return CAUSE_HYPERVISOR_OR_FIRMWARE;
	return CAUSE_KERNEL_CODE;
}

enum cause cause_of(const struct latency_record *record, const struct stack *end,
		    const struct classifier *classifier)
{
	uint64_t outranked = record->waited_ns[WAIT_OUTRANKED];
	uint64_t throttled = record->waited_ns[WAIT_THROTTLED], half = record->ns / 2;

	if (outranked + throttled > half)
		return outranked >= throttled ? CAUSE_HIGHER_PRIORITY_TASK : CAUSE_RT_THROTTLING;
	if (record->own_ns > half)
		return CAUSE_HARDIRQ;
	if (record->softirq_ns + record->hardirq_ns > (record->ns - record->own_ns) / 2)
		return record->softirq_ns >= record->hardirq_ns ? CAUSE_SOFTIRQ : CAUSE_HARDIRQ;
	return record_is_section(record, classifier) ? CAUSE_KERNEL_CODE
						     : cause_of_delay(record, end, classifier);
}
