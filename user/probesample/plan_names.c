/* Binds each built-in's name at every site, and compares what it finds with the built-in itself. */
#include "probesample/plan_names.h"

#include "lib/base/notes.h"
#include "lib/base/text.h"
#include "probesample/expr/lookup.h"
#include "probesample/sites/outer_scope.h"

static bool is_hidden_at(const struct plan *plan, const struct site *site, const char *name)
{
	struct site_outer_scope outer = outer_scope_of(plan->sites, site);
	struct binding binding = { &site->scope, plan->at_return, .outer = &outer.scope,
				   .probe = site->name, .is_quiet = true };
	struct syntax plain = { SYNTAX_NAME, (char *)name },
		      builtin = { SYNTAX_NAME, (char *)name, .meaning = NAME_MEANS_BUILTIN };
	struct operand found = name_bind(&binding, &plain), wanted = name_bind(&binding, &builtin);

	free(plain.problem);
	free(builtin.problem);
	return found.type != wanted.type || found.string != wanted.string ||
	       found.place.pieces[0].node != wanted.place.pieces[0].node;
}

static void unify(const struct plan *plan, struct syntax *term, bool is_dereferenced)
{
	static const char *const builtins[] = { "pid", "tid",	 "cpu",	  "comm",
						"uid", "cgroup", "probe", NULL };
	size_t hidden = 0;

	if (!term)
		return;
	unify(plan, term->a, term->kind == SYNTAX_MEMBER || term->kind == SYNTAX_INDEX);
	unify(plan, term->b, false);
	/* None of the built-ins has members or elements, so they fail to bind by themselves. */
	if (term->kind != SYNTAX_NAME || term->meaning || is_dereferenced ||
	    !text_matches_any(term->text, builtins))
		return;
	vector_for_each(site, &plan->sites->all)
		hidden += is_hidden_at(plan, site, term->text);
	if (!hidden || hidden == plan->sites->all.count)
		return;
	term->meaning = NAME_MEANS_BUILTIN;
	note_warn("ambiguous_name",
		  "%zu of the %zu sites have a variable called %s, but the others do not, so it is "
		  "the "
		  "built-in $%s at all of them. For the variable, probe those sites by themselves.",
		  hidden, plan->sites->all.count, term->text, term->text);
}

void plan_unify_names(const struct plan *plan, struct syntax *term)
{
	unify(plan, term, false);
}
