/*
 * --calls: the functions that the roots can reach, and which of them have hooks. It starts from
 * what decoding finds, and grows as samples show indirect calls and paths that lead further.
 */
#pragma once

#include "probesample/attach/programs.h"
#include "probesample/returns/resolver.h"

/* Why a function has no hook. */
enum exclusion {
	EXCLUDED_NOT,
	/* It is further from the roots than the depth, as far as is known. */
	EXCLUDED_BY_DEPTH,
	EXCLUDED_BY_LIMIT,
	EXCLUDED_AS_HOT,
	EXCLUDED_AS_FORBIDDEN,
	/* The kernel refuses it, or its code gives no safe place. */
	EXCLUDED_AS_UNTRACEABLE,
	/* Its file is not probed. */
	EXCLUDED_BY_FILE,
	EXCLUSIONS,
};

extern const char *const exclusion_names[EXCLUSIONS];

struct indirect_call {
	uint64_t address;
	struct target_operand operand;
	bool can_be_probed;
	uint16_t number;
	/* When it got its probe, or 0. */
	uint64_t hooked_ns;
};

enum transfer_kind {
	TRANSFER_CALLS,
	/* A jump to a return thunk. */
	TRANSFER_RETURNS,
	TRANSFER_NEVER_RETURNS,
	/* A call from inline assembly, of a thunk that saves every register. */
	TRANSFER_KEEPS_REGISTERS,
};

/* A call, or a jump that leaves its function. */
struct transfer {
	uint64_t address;
	enum transfer_kind kind;
	/* NULL unless it always leads to one function. */
	const struct callee *callee;
};

/* A return instruction of user code that has a probe. Functions share one through tail calls. */
struct hooked_exit {
	uint16_t number;
	size_t users;
};

struct callee {
	/* NULL if it is known by name alone. */
	struct code_unit *unit;
	uint64_t address;
	/* Mangled. `module` is NULL but in a kernel module. */
	const char *name, *module;
	/* The least depth at which it is known to be called. */
	unsigned int depth;
	enum exclusion exclusion;
	/* --also names it. */
	bool is_wanted;
	/* Valid if it has a hook: its number in BPF, and since when; a root has its site's. */
	uint16_t index;
	uint64_t hooked_ns;
	VECTOR(struct hooked_exit *) exits;

	/* These are filled once `is_decoded`. */
	bool is_decoded, does_not_decode;
	VECTOR(struct callee *) callees;
	VECTOR(struct indirect_call) indirect_calls;
	/* Its own code, and that of its .cold parts. */
	VECTOR(struct address_range) ranges;
	/* The code of each range before it had probes, or NULL. */
	VECTOR(uint8_t *) bytes;
	VECTOR(struct transfer) transfers;
};

/* A probe that has been decided on, and is yet to be attached. */
struct planned_hook {
	enum stage stage;
	struct hook hook;
};

struct call_request {
	unsigned int depth;
	/* The globs of --also, with commas between them; or NULL. */
	const char *also;
	/* 0 for the default. */
	size_t most_functions;
	const struct target_options *target;
	char *const *command;
	/* Only some processes are watched. */
	bool has_target;
	/* One link attaches many probes, and detaches them at once. */
	bool has_links, has_sessions;
};

struct call_graph {
	struct call_request request;
	struct sites *sites;
	/* For user code. */
	struct resolver resolver;
	/* Of struct callee, by unit and address, or else by name. */
	struct table all;
	/* By index. */
	VECTOR(struct callee *) hooked;
	VECTOR(struct planned_hook) planned;
	/* Of struct hooked_exit, by file and place. */
	struct table exits;
	/* How many exits and indirect calls have been given a number. */
	uint32_t numbered_places;
	size_t indirect_probes;
	/* When hooks were added. */
	VECTOR(uint64_t) changes_ns;
};

/* Plans the first hooks. The sites of --return are the roots. */
int call_graph_make(struct call_graph *graph, struct sites *sites,
		    const struct call_request *request);
/*
 * The function that starts at the address. `name` is for one that has no symbol, and may be NULL.
 */
struct callee *call_graph_at(struct call_graph *graph, struct code_unit *unit, uint64_t address,
			     const char *name);
struct callee *call_graph_named(struct call_graph *graph, const char *name,
				enum exclusion exclusion);
/* A sample shows it at this depth: plans hooks for it, its indirect calls and some callees. */
void call_graph_extend(struct call_graph *graph, struct callee *callee, unsigned int depth);
/* The hooks are off for a moment, so a sample from before their return may lack any callee. */
void call_graph_forget_hook_times(struct call_graph *graph);
void call_graph_note_limit(const struct call_graph *graph);

/* transfers.c: fills in what decoding shows. */
void callee_decode(struct call_graph *graph, struct callee *callee);
bool callee_holds(const struct callee *callee, uint64_t address);
/* NULL if the instruction at the address is none. */
const struct transfer *callee_transfer_at(const struct callee *callee, uint64_t address);

/* exclusions.c: by its name alone. */
enum exclusion exclusion_of(const struct callee *callee, bool in_kernel);
bool kernel_function_runs_in_bpf(const char *name);

/* hook_places.c: each adds to `planned`. The first is false if there is no safe place. */
bool plan_function_hooks(struct call_graph *graph, struct callee *callee);
void plan_indirect_hook(struct call_graph *graph, const struct callee *callee,
			struct indirect_call *call);
