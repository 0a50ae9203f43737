/* Takes return types from BTF or DWARF, and inlined callees from DWARF. */
#include "probesample/calls/descriptions.h"

#include "lib/base/text.h"
#include "probesample/dwarf/dropped_results.h"
#include "probesample/dwarf/qualified_names.h"
#include "probesample/dwarf/search.h"
#include "probesample/dwarf/types.h"
#include "probesample/returns/kernel_code.h"
#include "probesample/sites/kernel_lookup.h"
#include "probesample/sites/query.h"

#define DEEPEST_BLOCK 16

typedef VECTOR(const char *) name_list;

struct declaration {
	const struct type *result;
	name_list inlined;
};

static void add_inlined(name_list *names, Dwarf_Die parent, int depth)
{
	die_for_each_child(child, &parent) {
		const char *name = dwarf_tag(child) == DW_TAG_inlined_subroutine
					   ? die_symbol_name(child)
					   : NULL;

		vector_for_each(known, names)
			name = *known == name ? NULL : name;
		if (name)
			*vector_push(names) = name;
		else if (dwarf_tag(child) == DW_TAG_lexical_block && depth < DEEPEST_BLOCK)
			add_inlined(names, *child, depth + 1);
	}
}

static struct debug_info *dwarf_of(const struct call_graph *graph, const struct callee *callee)
{
	if (!callee->unit || callee->module || graph->sites->may_have_changed)
		return NULL;
	return callee->unit->code.file ? debug_info_shared(callee->unit->code.file)
				       : graph->sites->kernel_info;
}

/* A clone may have lost its result, but never gains one. */
static const struct type *result_in_btf(const struct callee *callee)
{
	char *stem = xstrndup(callee->name, strcspn(callee->name, "."));
	struct scope scope = { 0 };

	if (kernel_name_is_unique(callee->name))
		scope_from_btf(&scope, kernel_btf_of(callee->module), stem);
	free(stem);
	vector_free(&scope.variables);
	return scope.result == &type_other || !symbol_is_clone(callee->name) ? scope.result : NULL;
}

static const struct declaration *declaration_of(const struct call_graph *graph,
						const struct callee *callee)
{
	static struct table known;
	bool is_new;
	struct declaration *own = table_get(&known, &callee, sizeof(void *), sizeof(*own), &is_new);
	struct debug_info *info = is_new ? dwarf_of(graph, callee) : NULL;
	struct code_point point;

	if (info && search_address(info, callee->address - info->bias, &point)) {
		enum language language = die_language(&point.scopes[0]);

		add_inlined(&own->inlined, point.scopes[0], 0);
		if (language != LANGUAGE_GO && language != LANGUAGE_ASSEMBLY &&
		    die_number(&point.scopes[0], DW_AT_calling_convention, DW_CC_normal) ==
			    DW_CC_normal)
			own->result = type_of_die(&point.scopes[0]);
		if (own->result != &type_other &&
		    (symbol_is_clone(callee->name) ||
		     (callee->unit->code.file &&
		      result_may_be_dropped(&point, &callee->unit->code))))
			own->result = NULL;
	} else if (is_new && callee->unit && !callee->unit->code.file) {
		own->result = result_in_btf(callee);
	}
	return own;
}

const struct type *callee_result_type(const struct call_graph *graph, const struct callee *callee)
{
	return declaration_of(graph, callee)->result;
}

static void add_unseen(struct recorded_function *function, const char *name, const char *reason)
{
	vector_for_each(known, &function->unseen)
		if (known->name == name && known->reason == reason)
			return;
	*vector_push(&function->unseen) = (struct unseen_callee){ name, reason };
}

static void add_unseen_callees(struct recorded_function *function, const struct callee *caller,
			       uint64_t time_ns)
{
	static const char not_yet[] = "not_yet_hooked";
	/* Most functions have such calls, and hardly ever make them. */
	static const char *const instrumentation[] = {
		"__stack_chk_fail*", "__ubsan_*",   "__asan_*", "__traceiter_*",
		"__trace_*",	     "__SCT__tp_*", NULL
	};

	if (caller->does_not_decode)
		add_unseen(function, NULL, "does_not_decode");
	vector_for_each(call, &caller->indirect_calls)
		if (!call->can_be_probed || !call->hooked_ns || call->hooked_ns > time_ns)
			add_unseen(function, NULL, "indirect");
	vector_for_each(each, &caller->callees) {
		const struct callee *callee = *each;

		if (text_matches_any(callee->name, instrumentation))
			continue;
		if (callee->exclusion == EXCLUDED_BY_DEPTH ||
		    (!callee->exclusion && (!callee->hooked_ns || callee->hooked_ns > time_ns)))
			add_unseen(function, callee->name, not_yet);
		else if (callee->exclusion)
			add_unseen(function, callee->name, exclusion_names[callee->exclusion]);
	}
}

struct recorded_function callee_describe(const struct call_graph *graph,
					 const struct callee *callee, uint64_t time_ns)
{
	const struct declaration *declaration = declaration_of(graph, callee);
	const struct elf_file *file = callee->unit ? callee->unit->code.file : NULL;
	const struct type *result = declaration->result;
	struct recorded_function function = {
		.name = callee->name,
		.object = file ? file->path_in_root ?: file->path : callee->module,
		.result = !result || !type_is_scalar(result) ? VALUE_KINDS
			  : result->kind == TYPE_POINTER     ? VALUE_POINTER
			  : result->is_signed		     ? VALUE_SIGNED
							     : VALUE_UNSIGNED,
		.makes_calls = callee->callees.count || callee->indirect_calls.count ||
			       callee->does_not_decode,
	};

	add_unseen_callees(&function, callee, time_ns);
	vector_for_each(name, &declaration->inlined)
		add_unseen(&function, *name, "inlined");
	return function;
}
