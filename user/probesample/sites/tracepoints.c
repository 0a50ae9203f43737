/*
 * Each tracepoint has a function __traceiter_NAME, whose parameters after the first are the
 * tracepoint's, and a typedef btf_trace_NAME, which has their types without the names.
 */
#include "probesample/sites/tracepoints.h"

#include <fnmatch.h>

#include "lib/base/notes.h"
#include "lib/base/text.h"
#include "lib/host/btf.h"
#include "lib/symbols/kallsyms.h"
#include "probesample/sites/kernel_lookup.h"
#include "probesample/sites/subsystems.h"

#define ITERATOR_PREFIX "__traceiter_"
/* The kernel's MAX_BPF_FUNC_ARGS. */
#define MOST_ARGUMENTS 12

struct tracepoint_search {
	struct query *query;
	const char *subsystem, *name;
	/* A tracepoint of that name in another subsystem, or NULL. */
	const char *elsewhere;
	/* Every tracepoint of the kernel. */
	struct table taken;
};

bool operand_is_tracepoint(const char *operand)
{
	const char *colon = strchr(operand, ':');

	return colon && colon != operand && !strchr(colon + 1, ':') &&
	       !strpbrk(operand, "./(<@ ") && colon[1 + strspn(colon + 1, "0123456789")] &&
	       !text_starts_with(operand, "usdt:");
}

static bool is_glob(const char *pattern)
{
	return strpbrk(pattern, "*?[") != NULL;
}

/* 0 if BTF has none. */
static __u32 find_prototype(const struct btf *btf, const char *symbol, const char *name)
{
	char *type_name = xasprintf("btf_trace_%s", name);
	__u32 id = btf_find_own(btf, symbol, BTF_KIND_FUNC, 0);

	if (!id && (id = btf_find_own(btf, type_name, BTF_KIND_TYPEDEF, 0)))
		id = btf__type_by_id(btf, id)->type;
	free(type_name);
	return id ? btf__type_by_id(btf, id)->type : 0;
}

static struct scope scope_of(const struct kallsyms_line *line, const char *name)
{
	const struct btf *btf = kernel_btf_of(line->module);
	__u32 prototype = find_prototype(btf, line->name, name);
	struct scope scope =
		prototype ? scope_of_prototype(btf, prototype, 1) : scope_of_words(MOST_ARGUMENTS);

	for (size_t i = 0; i < scope.parameter_count; i++) {
		struct variable *parameter = &scope.variables.items[i];

		parameter->name = parameter->name ?: intern_and_free(xasprintf("arg%zu", i));
		parameter->place = place_of_value(node_leaf(OP_ARGUMENT, i));
	}
	scope.result = NULL;
	return scope;
}

/* The subsystem to show, or NULL if the tracepoint is not in the one that was asked for. */
static const char *match_subsystem(struct tracepoint_search *search, const char *name)
{
	const char *own = subsystem_of(name), *wanted = search->subsystem;

	if (own && fnmatch(wanted, own, 0))
		search->elsewhere = intern_and_free(xasprintf("%s:%s", own, name));
	if (own || !fnmatch(wanted, "", 0))
		return own && fnmatch(wanted, own, 0) ? NULL : own ?: "*";
	if (!is_glob(search->name))
		return wanted;
	if (subsystems_are_known())
		return NULL;
	note_warn("unknown_subsystems",
		  "Only tracefs, or root, can tell the subsystems, so %s: stands for the "
		  "tracepoints whose names start with %s_.",
		  wanted, wanted);
	return text_starts_with(name, wanted) && name[strlen(wanted)] == '_' ? wanted : NULL;
}

static bool consider(void *context, const struct kallsyms_line *line)
{
	struct tracepoint_search *search = context;
	const char *name, *subsystem;
	struct site *site;
	bool is_new;

	if (!text_starts_with(line->name, ITERATOR_PREFIX) || strchr(line->name, '.'))
		return true;
	name = line->name + strlen(ITERATOR_PREFIX);
	if (!is_glob(search->name))
		suggestions_offer(&search->query->near, name);
	table_get(&search->taken, name, strlen(name), 0, &is_new);
	if (!is_new || fnmatch(search->name, name, 0) ||
	    !(subsystem = match_subsystem(search, name)))
		return true;
	site = query_add_site(search->query, SITE_TRACEPOINT, NAME_IS_WHOLE,
			      intern_and_free(xasprintf("%s:%s", subsystem, name)), NULL, 0);
	site->module = intern(line->module);
	site->scope = scope_of(line, name);
	/* It fired before the flag was set, so leaving a program could fire it again. */
	if (!strcmp(name, "sched_set_need_resched_tp"))
		site->skipped = "a program on it can overflow the kernel's stack";
	return true;
}

static int explain_absence(const struct tracepoint_search *search)
{
	const char *typed = search->query->sites->function;

	if (!table_count(&search->taken))
		return error_host(
			"this kernel has no " ITERATOR_PREFIX
			" functions, by which tracepoints are found: boot Linux 5.10 or later");
	if (!strcmp(search->subsystem, "syscalls"))
		return error_usage("%s is made by tracefs alone: probe raw_syscalls:sys_enter or "
				   "sys_exit, or the system call's kernel function",
				   typed);
	if (search->elsewhere && !is_glob(search->name))
		return error_usage("no tracepoint %s (did you mean %s?)", typed, search->elsewhere);
	return error_usage("no tracepoint %s in the kernel or its loaded modules%s", typed,
			   suggestions_text(&search->query->near));
}

int tracepoints_find(struct query *query)
{
	const char *typed = query->sites->function, *colon = strchr(typed, ':');
	struct tracepoint_search search = {
		query, intern_and_free(xstrndup(typed, (size_t)(colon - typed))), colon + 1
	};
	int err;

	query->near.wanted = search.name;
	err = host_require_btf() ?: kallsyms_for_each(KALLSYMS_PATH, consider, &search);
	if (!err && !query->found)
		err = explain_absence(&search);
	table_clear(&search.taken, NULL);
	return err;
}
