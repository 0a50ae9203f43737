/* Gives a latency event the user stack and the cgroup of its task. */
#pragma once

#include "preemptlat/latency_event.h"

struct user_code {
	/* By CPU and number: the copies from the ring that events may still ask for. */
	struct table copies;
	uint64_t drains;
	/* By the id of a cgroup v2: its path, or NULL. */
	struct table cgroups;
	uint64_t cgroups_walked_at;
	/* Set by the owner. */
	bool has_v1_cpu_controller;
};

/* `size` is that of the record in the ring. */
void user_code_keep_copy(struct user_code *code, const struct user_stack_record *record,
			 size_t size);
/* Call after each drain of the ring. A copy outlasts one, as its event may come in the next. */
void user_code_expire(struct user_code *code);
/* For an event that is in a task. */
void user_code_describe(struct user_code *code, struct stack_service *stacks,
			struct latency_event *event, const struct latency_record *record);
/* The path of the cgroup that sets a thread's CPU quota, or NULL. `id` is its cgroup in v2. */
const char *user_code_cgroup(struct user_code *code, uint64_t id, uint32_t tid);
void user_code_free(struct user_code *code);
