/* Names each call's function, checks who made it, and drops those of interrupts. */
#include "probesample/calls/trees.h"

#include "lib/base/text.h"
#include "probesample/calls/descriptions.h"
#include "probesample/returns/kernel_code.h"

struct code_place {
	/* NULL if the code is in no file or symbol that can have a hook. */
	struct code_unit *unit;
	uint64_t address, function_start;
	const char *name;
};

static struct code_unit *unit_of_mapped(struct call_graph *graph, const struct elf_file *mapped)
{
	vector_for_each(file, &graph->sites->files)
		if (mapped && (*file)->status.st_ino == mapped->status.st_ino &&
		    (*file)->status.st_size == mapped->status.st_size &&
		    (!mapped->build_id.size ||
		     build_id_equals(&(*file)->build_id, &mapped->build_id)))
			return resolver_unit(&graph->resolver, *file);
	return NULL;
}

static struct code_place locate(struct tree_writer *trees, const struct perf_sample_id *origin,
				uint64_t address)
{
	struct frame frames[1];
	struct stack stack = STACK_IN(frames);
	struct code_place place = { .address = address };
	struct function function;

	if (trees->graph->sites->path) {
		frames[0] = process_frame_at(
			processes_find(&trees->service->processes, origin->pid), address);
		place.unit = unit_of_mapped(trees->graph, frames[0].elf);
		place.address = frames[0].code_address;
	} else {
		stack_add_kernel_frames(&stack, trees->service, &address, 1, origin->time);
		place.unit = frames[0].kind == CODE_KERNEL || frames[0].kind == CODE_MODULE
				     ? kernel_code()
				     : NULL;
	}
	place.name = frame_goes_by_offset(frames) ? intern_and_free(unknown_function_label(
							    frames[0].object, frame_offset(frames)))
						  : intern(frame_name(frames));
	/* A module may have been loaded since the symbols were read. */
	if (place.unit && code_find_function(&place.unit->code, place.address, &function) &&
	    (place.unit->code.file || function.name == place.name))
		place.function_start = function.start;
	else
		place.unit = NULL;
	return place;
}

static struct callee *callee_of(struct tree_writer *trees, const struct perf_sample_id *origin,
				const struct traced_call *call)
{
	struct call_graph *graph = trees->graph;
	struct code_place target;

	if (!(call->flags & TRACED_IS_TARGET))
		return call->function < graph->hooked.count ? graph->hooked.items[call->function]
							    : NULL;
	target = locate(trees, origin, call->value);
	if (target.unit && target.address == target.function_start)
		return call_graph_at(graph, target.unit, target.address, NULL);
	return call_graph_named(graph, target.name,
				target.unit || !graph->sites->path ? EXCLUDED_AS_UNTRACEABLE
								   : EXCLUDED_BY_FILE);
}

/*
 * False for what an interrupt calls before it has switched stacks, or after it has switched back.
 */
static bool check_caller(struct tree_writer *trees, const struct perf_sample_id *origin,
			 struct tree_call *call, const struct callee *parent)
{
	static const char *const interrupt_code[] = { "irq_enter*",
						      "*irq_exit*",
						      "tick_irq_*",
						      "tick_nohz_irq_*",
						      "irqtime_*",
						      "sysvec_*",
						      "el1_interrupt",
						      "irqentry_*",
						      "*hrtimer_rearm_deferred*",
						      NULL };
	const struct traced_call *traced = call->traced;
	struct code_place place;

	if (traced->flags & TRACED_IS_TAIL_CALL)
		return true;
	/* A return address can lie past the end of a function whose last call never returns. */
	place = locate(trees, origin, traced->caller - !(traced->flags & TRACED_IS_TARGET));
	if (place.unit != parent->unit || !callee_holds(parent, place.address)) {
		call->via = place.name;
		return trees->graph->sites->path || !text_matches_any(place.name, interrupt_code);
	}
	call->site = place.address;
	return true;
}

static void collect(struct tree_writer *trees, const struct perf_sample_id *origin,
		    const struct traced_call *traced, size_t count, tree_calls *calls)
{
	size_t open[TREE_MAX_DEPTH + 1], levels = 0;

	for (size_t i = 0; i < count; i++) {
		size_t depth = (size_t)(traced[i].level - traced[0].level);
		struct tree_call call = { &traced[i], .recorded.depth = (uint16_t)depth };

		if (depth > levels || depth > trees->graph->request.depth || (i && !depth) ||
		    (depth && !calls->items))
			continue;
		levels = depth;
		call.callee = callee_of(trees, origin, &traced[i]);
		call.parent = depth ? open[depth - 1] : 0;
		if (!call.callee || (depth && !check_caller(trees, origin, &call,
							    calls->items[call.parent].callee)))
			continue;
		open[levels++] = calls->count;
		*vector_push(calls) = call;
		for (size_t level = 0; level < levels; level++)
			calls->items[open[level]].end = calls->count;
	}
}

static uint64_t result_of(const struct type *type, uint64_t word)
{
	unsigned int unused_bits =
		type && type_is_scalar(type) ? 64 - 8 * (unsigned int)type->size : 0;

	return type && type->is_signed ? (uint64_t)((int64_t)(word << unused_bits) >> unused_bits)
				       : word << unused_bits >> unused_bits;
}

/* A tail call ends with its caller, and BPF notes that only in the first of a chain. */
static void end_tail_calls(struct traced_call *calls, size_t count)
{
	const struct traced_call *open[TREE_MAX_OPEN] = { 0 };

	for (struct traced_call *call = calls; call < calls + count; call++) {
		const struct traced_call *caller = open[(call->level - 1U) % TREE_MAX_OPEN];

		open[call->level % TREE_MAX_OPEN] = call;
		if ((call->flags & (TRACED_IS_TAIL_CALL | TRACED_HAS_RETURNED)) !=
			    TRACED_IS_TAIL_CALL ||
		    !caller || !(caller->flags & TRACED_HAS_RETURNED))
			continue;
		if (call->value && (uint32_t)call->value == (uint32_t)caller->value)
			call->flags |= TRACED_PASSES_ERROR;
		call->flags |= TRACED_HAS_RETURNED;
		call->value = caller->value;
		call->duration_ns = caller->start_ns + caller->duration_ns - call->start_ns;
	}
}

static void fill_in(struct tree_writer *trees, struct tree_call *call)
{
	const struct traced_call *traced = call->traced;
	struct recorded_call *recorded = &call->recorded;
	struct tree_counts *counts = &trees->counts;

	recorded->start_ns = traced->start_ns;
	recorded->duration_ns = traced->duration_ns;
	recorded->result = result_of(callee_result_type(trees->graph, call->callee), traced->value);
	recorded->count = traced->count;
	recorded->flags = (traced->flags & TRACED_IS_TAIL_CALL ? CALL_IS_TAIL_CALL : 0) |
			  (traced->flags & TRACED_LACKS_TARGETS ? CALL_LACKS_TARGETS : 0) |
			  (traced->flags & TRACED_IS_FOLDED	 ? CALL_IS_FOLDED
			   : traced->flags & TRACED_IS_TARGET	 ? CALL_HAS_NO_HOOK
			   : traced->flags & TRACED_HAS_RETURNED ? 0
								 : CALL_LOST_EXIT);
	counts->calls += recorded->flags & CALL_IS_FOLDED ? traced->count : 1;
	counts->lost_exits += (recorded->flags & CALL_LOST_EXIT) != 0;
	*(recorded->flags & CALL_IS_FOLDED ? &counts->folded : &counts->without_room) +=
		traced->count;
}

static int define_function(struct tree_writer *trees, const struct callee *callee, uint64_t time_ns,
			   uint32_t *id)
{
	bool is_new;
	uint32_t *known =
		table_get(&trees->function_ids, &callee, sizeof(void *), sizeof(*known), &is_new);
	int err = 0;

	if (is_new) {
		struct recorded_function function = callee_describe(trees->graph, callee, time_ns);

		err = writer_add_function(trees->writer, &function, known);
		vector_free(&function.unseen);
	}
	*id = *known;
	return err;
}

/* A description holds for the samples that began between the same two changes of the hooks. */
static void check_descriptions(struct tree_writer *trees, uint64_t time_ns)
{
	uint64_t since_ns = 0;

	vector_for_each(change, &trees->graph->changes_ns)
		since_ns = *change <= time_ns ? *change : since_ns;
	if (since_ns != trees->function_ids_since_ns ||
	    trees->graph->changes_ns.count != trees->function_ids_changes)
		table_clear(&trees->function_ids, NULL);
	trees->function_ids_since_ns = since_ns;
	trees->function_ids_changes = trees->graph->changes_ns.count;
}

static int write_calls(struct tree_writer *trees, tree_calls *calls)
{
	struct recorded_call *recorded = xcalloc(calls->count, sizeof(*recorded));
	uint64_t time_ns = calls->items[0].recorded.start_ns;
	int err = 0;

	check_descriptions(trees, time_ns);
	for (size_t i = 0; !err && i < calls->count; i++) {
		const struct tree_call *call = &calls->items[i];

		recorded[i] = call->recorded;
		recorded[i].via = CALL_NO_FUNCTION;
		err = define_function(trees, call->callee, time_ns, &recorded[i].function);
		if (!err && call->via)
			err = define_function(
				trees, call_graph_named(trees->graph, call->via, EXCLUDED_BY_FILE),
				time_ns, &recorded[i].via);
	}
	err = err ?: writer_add_calls(trees->writer, recorded, calls->count);
	free(recorded);
	return err;
}

/* Where probes are dear, they go only to the marked path, and to the targets beside it. */
static void learn(struct call_graph *graph, const tree_calls *calls)
{
	const uint16_t marks = CALL_ON_ERROR_PATH | CALL_ON_SLOWEST_PATH | CALL_MAY_BE_ORIGIN;

	for (size_t i = calls->count; i--;) {
		const struct tree_call *call = &calls->items[i];
		bool is_target = call->recorded.flags & CALL_HAS_NO_HOOK;

		if ((call->recorded.flags & marks) ||
		    (is_target && (graph->request.has_links ||
				   (calls->items[call->parent].recorded.flags & marks))))
			call_graph_extend(graph, call->callee, call->recorded.depth);
	}
}

int tree_write(struct tree_writer *trees, struct traced_call *traced, size_t count,
	       const struct perf_sample_id *origin, uint64_t duration_ns)
{
	tree_calls calls = { 0 };
	struct recorded_call *root;
	int err;

	count -= count > 0;
	end_tail_calls(traced, count);
	collect(trees, origin, traced, count, &calls);
	trees->counts.missing_trees += !calls.count;
	if (!calls.count)
		return 0;
	vector_for_each(call, &calls)
		fill_in(trees, call);
	root = &calls.items[0].recorded;
	/* See overhead_of_call(). */
	root->hooked_calls = traced[count].count / (trees->graph->sites->path ? 1 : 2);
	root->flags |= traced->level ? CALL_IS_INNER_ROOT : 0;
	root->duration_ns = duration_ns > root->duration_ns ? duration_ns : root->duration_ns;
	tree_mark_path(trees, &calls);
	err = write_calls(trees, &calls);
	if (!trees->graph->sites->may_have_changed)
		learn(trees->graph, &calls);
	vector_free(&calls);
	return err;
}
