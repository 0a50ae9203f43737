/*
 * What is known of the registers, the flags and the stack frame at one point of a function that
 * returns an error, and where each of them may have got that error from.
 */
#pragma once

#include "probesample/code/lift.h"

#define MOST_STACK_SLOTS 24

/* A set of sources. Each of the low 32 bits is that register, as it was at the function's entry. */
#define SOURCE_ARGUMENTS UINT64_C(0xffffffff)
/* A constant, or the result of arithmetic. */
#define SOURCE_OWN (UINT64_C(1) << 32)
/* The result of a call that has no hook. */
#define SOURCE_UNSEEN_CALL (UINT64_C(1) << 33)
/* Memory, or an instruction that is not lifted. So it may be any of the others. */
#define SOURCE_UNKNOWN (UINT64_C(1) << 34)
/* A callee may have stored it in the frame, through a pointer. */
#define SOURCE_STORED (UINT64_C(1) << 35)
/* The remaining bits are for calls that were seen. */
#define FIRST_SOURCE_CALL 36
#define SOURCE_CALLS (UINT64_MAX << FIRST_SOURCE_CALL)

struct flow_value {
	/* Empty if the value cannot be the error. */
	uint64_t sources;
	uint64_t number;
	/* How many of the low bytes of `number` are known. */
	uint8_t known_bytes;
	/* `number` is then an offset from the stack pointer at the entry. */
	bool is_stack_address;
};

struct stack_slot {
	int64_t offset;
	/* 0 for a free slot. */
	unsigned int size;
	struct flow_value value;
};

struct flow_state {
	int32_t error;
	struct flow_value registers[LIFTED_REGISTERS];
	struct flags flags;
	/* The rest of the frame is not known. */
	struct stack_slot slots[MOST_STACK_SLOTS];
	/*
	 * The lowest offset whose address has been taken, so that a callee may write from there up.
	 */
	int64_t escaped_from;
};

enum truth {
	TRUTH_NO,
	TRUTH_YES,
	TRUTH_UNKNOWN,
};

struct flow_state flow_state_at_entry(int32_t error);
/* Returns whether the instruction's condition holds, which matters for a branch. */
enum truth flow_state_run(struct flow_state *state, const struct lifted *lifted);
void flow_state_return_from_call(struct flow_state *state, struct flow_value result, bool is_go);
bool flow_state_passes_frame(const struct flow_state *state);
/* Keeps what holds on both paths. Returns whether `state` has changed. */
bool flow_state_join(struct flow_state *state, const struct flow_state *other);

static inline bool flow_value_is_error(const struct flow_value *value, int32_t error)
{
	return value->known_bytes >= sizeof(error) && (int32_t)value->number == error;
}
