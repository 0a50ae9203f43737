/* Looks a name up among a site's variables, the built-ins and the globals. */
#include "probesample/expr/lookup.h"

#include "lib/base/notes.h"
#include "lib/host/registers.h"
#include "probesample/expr/errnos.h"
#include "probesample/expr/suggest.h"
#include "probesample/expr/terms.h"

#define MOST_ARGUMENTS 32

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

static struct operand result_of(const struct binding *binding)
{
	const struct scope *scope = binding->scope;
	struct operand result = { scope->result, scope->result_place };

	if (!result.place.count && type_is_scalar(result.type))
		result.place = place_of_value(node_leaf(OP_RESULT, REGISTER_RESULT));
	if (scope->may_lack_result)
		result.place = place_of_value(node_unknown());
	if (scope->may_lack_result && !binding->is_quiet)
		note_warn("dropped_result",
			  "retval is null in %s, since the compiler may have stopped setting a "
			  "result that no caller reads.",
			  binding->probe ?: "this function");
	if (scope->has_doubtful_result && !binding->is_quiet)
		note_warn("dropped_result",
			  "%s is a compiler's clone. If no caller reads its result, retval is "
			  "whatever was left in the register.",
			  binding->probe ?: "This function");
	result.untyped_name = scope->is_untyped ? "retval" : NULL;
	return result;
}

static bool find_builtin(const struct binding *binding, const char *name, struct operand *found)
{
	if (!strcmp(name, "pid") || !strcmp(name, "tid") || !strcmp(name, "cpu"))
		*found = operand_of_arithmetic(node_leaf(*name == 'p'	? OP_PID
							 : *name == 't' ? OP_TID
									: OP_CPU,
							 0),
					       AS_INT);
	else if (!strcmp(name, "comm"))
		*found = operand_of_string(node_leaf(OP_COMM, 0));
	else if (!strcmp(name, "NULL") || !strcmp(name, "false") || !strcmp(name, "true"))
		*found = operand_of_arithmetic(node_constant(*name == 't'), AS_INT);
	else if (binding->at_return && !strcmp(name, "retval") && binding->scope->result)
		*found = result_of(binding);
	else if (binding->at_return && !strcmp(name, "duration"))
		*found = (struct operand){ type_shown_as(type_integer(8, true), DISPLAY_DURATION),
					   place_of_value(node_binary(
						   OP_SUBTRACT, node_leaf(OP_RETURN_TIME, 0),
						   node_leaf(OP_ENTRY_TIME, 0))) };
	else
		return false;
	return true;
}

/* Any variable that the source file knows hides these. */
static bool find_weak_builtin(struct binding *binding, const char *name, struct operand *found)
{
	const struct outer_scope *outer = binding->outer;
	struct variable builtin = { name, type_integer(8, true) };
	const struct node *node;

	if (errno_named(name)) {
		node = node_constant(errno_named(name));
	} else if (binding->probe && !strcmp(name, "probe")) {
		builtin.type = type_shown_as(builtin.type, DISPLAY_PROBE);
		binding->uses_probe = true;
		node = node_leaf(OP_SITE, 0);
	} else if (outer && !strcmp(name, "uid")) {
		builtin.type = type_integer(4, false);
		node = node_leaf(OP_UID, 0);
	} else if (outer && !strcmp(name, "cgroup")) {
		builtin.type = type_integer(8, false);
		node = node_leaf(OP_CGROUP, 0);
	} else if (outer && !strcmp(name, "current") && outer->task_type()) {
		builtin.type = outer->task_type();
		node = node_leaf(OP_TASK, 0);
	} else {
		return false;
	}
	builtin.place = place_of_value(node);
	*found = of_variable(binding, &builtin, false);
	found->is_int = errno_named(name) != 0;
	return true;
}

/* The N of argN, or SIZE_MAX. */
static size_t argument_index(const char *name)
{
	size_t index;
	char *end;

	if (strncmp(name, "arg", 3) != 0 || name[3] < '0' || name[3] > '9')
		return SIZE_MAX;
	index = strtoul(name + 3, &end, 10);
	return *end ? SIZE_MAX : index;
}

static const struct variable *find_local(const struct scope *scope, const char *name)
{
	const struct variable *variable = scope_find(scope, name);
	size_t index = argument_index(name);

	return !variable && !scope->lacks_parameters && index < scope->parameter_count
		       ? &scope->variables.items[index]
		       : variable;
}

static bool find_further_argument(const struct binding *binding, const char *name,
				  struct operand *found)
{
	size_t index = argument_index(name);

	if (!binding->scope->has_more_arguments || index >= MOST_ARGUMENTS)
		return false;
	*found = of_variable(
		binding,
		&(struct variable){ name, type_integer(8, true), abi_place_of_word(index) }, true);
	found->untyped_name = name;
	return true;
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

static struct operand of_local(const struct binding *binding, const struct variable *local)
{
	const struct scope *scope = binding->scope;
	struct operand operand = of_variable(
		binding, local, local < scope->variables.items + scope->parameter_count);

	operand.untyped_name = scope->is_untyped ? local->name : NULL;
	return operand;
}

static struct operand of_global(const struct binding *binding, const struct variable *global,
				const char *name, struct syntax *term)
{
	return global->type ? of_variable(binding, global, false)
			    : bind_failed(term, "'%s' is ambiguous: write %s", name, global->name);
}

bool name_find_global(const struct binding *binding, const char *name, struct syntax *term,
		      struct operand *found)
{
	const struct scope *scope = binding->scope;
	struct variable global;

	if (!scope->find_global || !scope->find_global(scope, name, &global))
		return false;
	if (global.type && binding->outer)
		binding->outer->relocate(binding->outer, &global);
	*found = of_global(binding, &global, name, term);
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
 * `this`; the source file's globals; variables that are out of scope; built-ins such as uid; and
 * the globals of other files. $pid is always the built-in.
 */
struct operand name_bind(struct binding *binding, struct syntax *term)
{
	const char *name = term->text, *builtin = name + (*name == '$');
	const struct variable *local = find_local(binding->scope, name);
	bool is_reserved = !strcmp(name, "retval") || !strcmp(name, "duration");
	bool is_in_scope = local && !local->is_out_of_scope;
	struct variable global;
	struct operand found;

	if (term->meaning == NAME_MEANS_VARIABLE)
		return local ? of_local(binding, local) : unknown_name(binding, term);
	if (term->meaning == NAME_MEANS_BUILTIN &&
	    (find_builtin(binding, builtin, &found) || find_weak_builtin(binding, builtin, &found)))
		return found;
	if ((!is_in_scope || is_reserved) && find_builtin(binding, builtin, &found))
		return found;
	if (!is_in_scope &&
	    (find_in_this(binding, term, &found) || name_find_global(binding, name, term, &found)))
		return found;
	if (local)
		return of_local(binding, local);
	if (find_weak_builtin(binding, builtin, &found) ||
	    find_further_argument(binding, name, &found))
		return found;
	if (!is_reserved && argument_index(name) == SIZE_MAX && binding->outer &&
	    binding->outer->find_variable(binding->outer, name, &global))
		return of_global(binding, &global, name, term);
	return unknown_name(binding, term);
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
