/* Looks a name up among a site's variables, the built-ins and the globals. */
#include "probesample/expr/lookup.h"

#include "lib/host/registers.h"
#include "probesample/expr/suggest.h"

/*
 * Within after(), a parameter keeps the value that it was passed, since the function may reuse its
 * register or stack slot. What is read through it, and any other variable, is read at the return.
 */
static struct operand of_variable(const struct binding *binding, const struct variable *variable,
				  bool is_parameter)
{
	struct operand operand = { variable->type, variable->place };

	if (!binding->is_after)
		return operand;
	if (is_parameter && type_is_scalar(operand.type))
		operand.place =
			place_of_value(place_read(&operand.place, operand.type->size * 8, false));
	for (size_t i = 0; i < operand.place.count; i++)
		operand.place.pieces[i].node =
			node_binary(OP_ADD, operand.place.pieces[i].node ?: node_unknown(),
				    node_leaf(OP_ZERO_AT_RETURN, 0));
	return operand;
}

static struct operand result_of(const struct scope *scope)
{
	struct operand result = { scope->result, scope->result_place };

	if (!result.place.count && type_is_scalar(result.type))
		result.place = place_of_value(node_leaf(OP_RESULT, REGISTER_RESULT));
	return result;
}

static bool find_builtin(const struct binding *binding, const char *name, struct operand *found)
{
	if (!strcmp(name, "pid") || !strcmp(name, "tid") || !strcmp(name, "cpu"))
		*found = operand_of_integer(node_leaf(*name == 'p'   ? OP_PID
						      : *name == 't' ? OP_TID
								     : OP_CPU,
						      0),
					    true);
	else if (!strcmp(name, "comm"))
		*found = operand_of_string(node_leaf(OP_COMM, 0));
	else if (!strcmp(name, "NULL") || !strcmp(name, "false") || !strcmp(name, "true"))
		*found = operand_of_integer(node_constant(*name == 't'), true);
	else if (binding->at_return && !strcmp(name, "retval") && binding->scope->result)
		*found = result_of(binding->scope);
	else if (binding->at_return && !strcmp(name, "duration"))
		*found = operand_of_integer(node_binary(OP_SUBTRACT, node_leaf(OP_RETURN_TIME, 0),
							node_leaf(OP_ENTRY_TIME, 0)),
					    true);
	else
		return false;
	found->is_duration = !strcmp(name, "duration");
	return true;
}

static const struct variable *find_local(const struct scope *scope, const char *name)
{
	const struct variable *variable = scope_find(scope, name);
	unsigned long index;
	char *end;

	if (variable || strncmp(name, "arg", 3) != 0 || name[3] < '0' || name[3] > '9')
		return variable;
	index = strtoul(name + 3, &end, 10);
	return !*end && !scope->lacks_parameters && index < scope->parameter_count
		       ? &scope->variables.items[index]
		       : NULL;
}

static struct operand unknown_name(const struct binding *binding, struct syntax *term)
{
	struct suggestions near = { term->text };
	const struct scope *scope = binding->scope;
	struct operand nothing;
	char *names = NULL;

	if (binding->at_return && !strcmp(term->text, "retval"))
		return bind_failed(term, "retval is unknown: this function is a compiler's clone, "
					 "or has a calling convention of its own");
	if (!strcmp(term->text, "retval") || !strcmp(term->text, "duration"))
		return bind_failed(term, "%s needs --return", term->text);
	if (scope->lacks_parameters && !strncmp(term->text, "arg", 3))
		return bind_failed(
			term,
			"the debug information omits a parameter, so the others go only by name");
	vector_for_each(variable, &scope->variables) {
		suggestions_offer(&near, variable->name);
		if (variable->name && variable < scope->variables.items + scope->parameter_count)
			xappendf(&names, ", ", "%s", variable->name);
	}
	nothing =
		bind_failed(term, "unknown name '%s'%s: %sthe arguments are %s", term->text,
			    suggestions_text(&near),
			    scope->is_untyped ? "without debug information " : "", names ?: "none");
	free(names);
	return nothing;
}

static struct operand of_local(struct binding *binding, const struct variable *local)
{
	const struct scope *scope = binding->scope;

	if (scope->is_untyped)
		binding->uncast_name = local->name;
	return of_variable(binding, local, local < scope->variables.items + scope->parameter_count);
}

bool name_find_global(const struct binding *binding, const char *name, struct syntax *term,
		      struct operand *found)
{
	const struct scope *scope = binding->scope;
	struct variable global;

	if (!scope->find_global || !scope->find_global(scope, name, &global))
		return false;
	*found = global.type ? of_variable(binding, &global, false)
			     : bind_failed(term, "'%s' is ambiguous: write %s", name, global.name);
	return true;
}

static bool find_in_this(struct binding *binding, struct syntax *term, struct operand *found)
{
	const struct variable *self = scope_find(binding->scope, "this");
	struct object object = { 0 };
	const char *global_name;

	/* A lambda that captures *this has the object itself. */
	if (self && !self->is_out_of_scope)
		object.type = type_expanded(self->type)->target ?: self->type;
	if (!object.type || object_member(&object, term->text, &global_name) == MEMBER_IS_MISSING)
		return false;
	*found = of_local(binding, self);
	*found = operand_member(binding, found, term);
	return true;
}

/*
 * The order is: retval and duration; locals and parameters; built-ins such as pid; members of
 * `this`; globals; and variables that are out of scope. $pid is always the built-in.
 */
struct operand name_bind(struct binding *binding, struct syntax *term)
{
	const struct variable *local = find_local(binding->scope, term->text);
	bool is_reserved = !strcmp(term->text, "retval") || !strcmp(term->text, "duration");
	bool is_in_scope = local && !local->is_out_of_scope;
	struct operand found;

	if ((!is_in_scope || is_reserved) &&
	    find_builtin(binding, term->text + (*term->text == '$'), &found))
		return found;
	if (!is_in_scope && (find_in_this(binding, term, &found) ||
			     name_find_global(binding, term->text, term, &found)))
		return found;
	return local ? of_local(binding, local) : unknown_name(binding, term);
}

bool name_find_in_package(const struct binding *binding, struct syntax *member,
			  struct operand *found)
{
	char *name;
	bool is_found;

	if (member->a->kind != SYNTAX_NAME || find_local(binding->scope, member->a->text))
		return false;
	name = xasprintf("%s.%s", member->a->text, member->text);
	is_found = name_find_global(binding, name, member, found);
	free(name);
	return is_found;
}
