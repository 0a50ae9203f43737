/* Parses the lists of values with their labels, and derives the default ones from the filter. */
#include "probesample/plan_values.h"

#include "lib/base/table.h"
#include "probesample/sites/outer_scope.h"

/* So many fit, even if most are strings. */
#define MOST_DEFAULT_ARGUMENTS 12

/* A variable of the probed code hides the word, as it does the other built-ins. */
static enum stack_key stack_key_of(const struct plan *plan, const struct syntax *syntax)
{
	static const char *const words[] = { "", "stack", "kstack", "ustack" };
	enum stack_key key = KEY_IS_USER_STACK;

	if (syntax->kind != SYNTAX_NAME)
		return KEY_IS_VALUE;
	vector_for_each(site, &plan->sites->all)
		if (scope_find(&site->scope, syntax->text))
			return KEY_IS_VALUE;
	while (key && strcmp(words[key], syntax->text + (*syntax->text == '$')) != 0)
		key--;
	return key;
}

static int add_value(struct plan *plan, const struct value_request *request, const char *label,
		     struct syntax *syntax)
{
	const char *expression = syntax_text(syntax), *name = label ?: expression;
	enum stack_key key = request->has_keys ? stack_key_of(plan, syntax) : KEY_IS_VALUE;

	vector_for_each(value, &plan->values)
		if (value->name == name && !strcmp(value->option, request->option))
			return value->expression == expression
				       ? 0
				       : error_usage("two values are called %s", name);
	if (plan->values.count == LAYOUT_MAX_VALUES)
		return error_usage("more than %d values", LAYOUT_MAX_VALUES);
	*vector_push(&plan->values) =
		(struct plan_value){ name, expression, request->option, syntax, key };
	plan->with_stacks |= key != KEY_IS_VALUE;
	plan->with_user_stacks |= key == KEY_IS_STACK || key == KEY_IS_USER_STACK;
	return 0;
}

static int add_values(struct plan *plan, const struct value_request *request)
{
	size_t position = 0;
	int err = 0;

	while (!err && request->text[position]) {
		const char *label = syntax_parse_label(request->text, &position);
		struct syntax *syntax = syntax_parse(request->text, &position, request->is_list);

		err = syntax ? add_value(plan, request, label, syntax) : -1;
	}
	return err;
}

static void add_default(struct plan *plan, const char *text)
{
	if (plan->values.count < LAYOUT_MAX_VALUES)
		add_values(plan, &(struct value_request){ "-a", text });
}

/* Its type at the first site where it is worth recording, or NULL. */
static const struct type *type_if_variable(const struct plan *plan, struct syntax *term,
					   bool takes_constants)
{
	vector_for_each(site, &plan->sites->all) {
		struct site_outer_scope outer = outer_scope_of(plan->sites, site);
		struct binding binding = { &site->scope, plan->at_return, .outer = &outer.scope,
					   .is_quiet = true };
		struct value value = bind_value(&binding, term);

		if (!value.type || (value.node->op == OP_CONSTANT && !takes_constants) ||
		    (value.node->reads_task_fields && !value.node->reads_memory))
			continue;
		if (value.node->op != OP_UNKNOWN ||
		    (value.type->kind != TYPE_STRUCT && value.type->kind != TYPE_FLOAT))
			return value.type;
	}
	return NULL;
}

static void add_if_variable(struct plan *plan, struct syntax *term, bool takes_constants)
{
	const struct type *type = type_if_variable(plan, term, takes_constants);

	if (type && type->is_big_endian)
		add_default(plan, intern_and_free(xasprintf("ntoh%s(%s)",
							    type->size == 2   ? "s"
							    : type->size == 4 ? "l"
									      : "ll",
							    syntax_text(term))));
	else if (type)
		add_default(plan, syntax_text(term));
}

/* Without -a, the default is to record the probed code's variables that the filter reads. */
static void add_values_of_filter(struct plan *plan, struct syntax *term)
{
	if (!term || term->kind == SYNTAX_SIZEOF)
		return;
	if (term->kind == SYNTAX_NAME || term->kind == SYNTAX_MEMBER ||
	    term->kind == SYNTAX_INDEX || (term->kind == SYNTAX_PREFIX && *term->text == '&') ||
	    (term->kind == SYNTAX_CALL && strcmp(term->text, "defined") != 0 &&
	     strcmp(term->text, "is_err") != 0)) {
		add_if_variable(plan, term, false);
		return;
	}
	add_values_of_filter(plan, term->a);
	add_values_of_filter(plan, term->b);
}

static void add_values_in(struct plan *plan, const char *source)
{
	struct syntax *syntax = syntax_parse(source, &(size_t){ 0 }, false);

	add_values_of_filter(plan, syntax);
	syntax_free(syntax);
}

/* The arguments of a tracepoint or a USDT probe are what its author thought worth seeing. */
static void add_static_arguments(struct plan *plan)
{
	struct table names = { 0 };

	vector_for_each(site, &plan->sites->all)
		for (size_t i = 0; site_is_static(site) && i < site->scope.parameter_count; i++)
			table_intern(&names, site->scope.variables.items[i].name);
	table_for_each(char, name, &names) {
		struct syntax *term = syntax_parse(table_key(name, NULL), &(size_t){ 0 }, false);

		if (term && table_count(&names) <= MOST_DEFAULT_ARGUMENTS)
			add_if_variable(plan, term, true);
		syntax_free(term);
	}
	table_clear(&names, NULL);
	vector_for_each(value, &plan->values)
		(value->syntax->a ?: value->syntax)->meaning = NAME_MEANS_VARIABLE;
}

int plan_choose_values(struct plan *plan, const struct plan_request *request)
{
	for (size_t i = 0; i < ARRAY_SIZE(request->values) && request->values[i].text; i++)
		if (add_values(plan, &request->values[i]))
			return error_usage("%s: %s", request->values[i].option, error_message());
	if (request->values[0].text || request->has_no_default)
		return 0;
	if (plan->at_return) {
		add_values_in(plan, "retval");
		add_values_in(plan, "duration");
	}
	if (request->filter)
		add_values_in(plan, request->filter);
	else if (!plan->at_return)
		add_static_arguments(plan);
	return 0;
}
