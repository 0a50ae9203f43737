/* Binds an expression to the recorded arguments, and interprets its nodes for each sample. */
#include "probesample/replay/expression.h"

#include "probesample/expr/glob.h"
#include "probesample/replay/values.h"

/* Recorded argument i is represented as a load from this fake address plus i. */
#define ARGUMENT_BASE UINT64_C(0xa26a26a26a260000)

static bool is_same_term(const struct syntax *a, const struct syntax *b)
{
	if (!a || !b)
		return a == b;
	return a->kind == b->kind && a->number == b->number &&
	       !strcmp(a->text ?: "", b->text ?: "") && is_same_term(a->a, b->a) &&
	       is_same_term(a->b, b->b);
}

/*
 * Replaces each subtree that was recorded as an argument, such as file->f_flags, with a plain name.
 * The outermost match wins.
 */
static void name_recorded_terms(struct syntax *term, struct syntax *const *recorded,
				const struct recording_description *description)
{
	size_t i = 0;

	if (!term)
		return;
	/* A label wins over an expression that is written alike. */
	for (size_t other = 0; term->kind == SYNTAX_NAME && other < description->argument_count;
	     other++)
		if (!strcmp(term->text, description->arguments[other].name))
			return;
	while (i < description->argument_count &&
	       (term->kind == SYNTAX_NUMBER || !is_same_term(term, recorded[i])))
		i++;
	if (i == description->argument_count) {
		name_recorded_terms(term->a, recorded, description);
		name_recorded_terms(term->b, recorded, description);
		return;
	}
	syntax_free(xmemdup(term, sizeof(*term)));
	term->kind = SYNTAX_NAME;
	term->text = xstrdup(description->arguments[i].name);
	term->a = term->b = NULL;
	term->at = term->start;
}

/* An address, a struct or some bytes are the text that they are shown as. */
static const struct type *type_of(struct value_format format)
{
	if (format.kind == VALUE_STRING)
		return type_pointer_to(type_char());
	if (format.display == DISPLAY_FLOAT)
		return type_builtin(format.size == 4 ? "float" : "double");
	return type_shown_as(format.kind == VALUE_POINTER
				     ? type_pointer_to(&type_other)
				     : type_integer(format.size, format.kind == VALUE_SIGNED),
			     format.display);
}

static struct scope scope_of(const struct contents *contents, const struct recorded_site *site)
{
	struct scope scope = { 0 };

	for (size_t i = 0; i < contents->description.argument_count; i++)
		*vector_push(&scope.variables) = (struct variable){
			contents->description.arguments[i].name,
			type_of(recorded_site_format(site, i)),
			place_of_value(node_unary(OP_LOAD, node_constant(ARGUMENT_BASE + i), 8)),
		};
	table_for_each(const char *, name, &contents->enumerators) {
		const struct enumerator_key *key = table_key(name, NULL);

		*vector_push(&scope.variables) = variable_of_enumerator(
			type_integer(8, true), &(struct enumerator){ *name, key->value });
	}
	return scope;
}

/* The index of the recorded argument that `node` loads, or RECORDING_MAX_VALUES if none. */
static size_t argument_of(const struct node *node)
{
	if (node->op != OP_LOAD || node->number != 8 || node->a->op != OP_CONSTANT ||
	    node->a->number - ARGUMENT_BASE >= RECORDING_MAX_VALUES)
		return RECORDING_MAX_VALUES;
	return node->a->number - ARGUMENT_BASE;
}

/* Whether `node` needs only recorded data. A string's characters are recorded, not its pointer. */
static bool is_recorded(const struct contents *contents, const struct recorded_site *site,
			const struct node *node, enum opcode parent)
{
	size_t index = node ? argument_of(node) : 0;

	if (!node)
		return true;
	if (node->op == OP_STRING && node->b)
		return false;
	if (node->op != OP_LOAD)
		return parent != OP_STRING && is_recorded(contents, site, node->a, node->op) &&
		       is_recorded(contents, site, node->b, node->op);
	return index < contents->description.argument_count &&
	       (parent == OP_DEFINED ||
		(parent == OP_STRING) == (site->kinds[index] == VALUE_STRING));
}

static int refuse_unrecorded(const struct contents *contents, const char *source,
			     const struct syntax *term)
{
	char *names = NULL;
	int err;

	for (size_t i = 0; i < contents->description.argument_count; i++)
		xappendf(&names, ", ", "%s", contents->description.arguments[i].name);
	err = error_usage("column %zu: the recording lacks what '%.*s' needs: it has %s%spid, tid, "
			  "cpu and comm",
			  term->start + 1, (int)(term->end - term->start), source + term->start,
			  names ?: "", names ? ", " : "");
	free(names);
	return err;
}

/* The outermost name, member access, subscript or after() that was not recorded; or NULL. */
static const struct syntax *find_unrecorded(const struct syntax *term)
{
	if (!term || term->kind == SYNTAX_MEMBER || term->kind == SYNTAX_SIZEOF ||
	    (term->kind == SYNTAX_PREFIX && *term->text == '&') || term->kind == SYNTAX_INDEX ||
	    (term->kind == SYNTAX_CALL && !strcmp(term->text, "after")))
		return term;
	if (term->kind == SYNTAX_NAME)
		return term->problem && strstr(term->problem, term->text) ? term : NULL;
	return find_unrecorded(term->a) ?: find_unrecorded(term->b);
}

static int bind_sites(struct recorded_expression *expression, const char *source,
		      struct syntax *syntax, bool is_condition)
{
	const struct contents *contents = expression->contents;
	struct binding binding = { 0 };
	bool has_all = true;

	for (size_t i = 0; i < contents->sites.count; i++) {
		const struct recorded_site *site = &contents->sites.items[i];
		struct value *value = &expression->by_site[i];
		struct scope scope;

		if (i && !binding.uses_probe && !site->address == !site[-1].address &&
		    !memcmp(site->kinds, site[-1].kinds, sizeof(site->kinds)) &&
		    !memcmp(site->displays, site[-1].displays, sizeof(site->displays)) &&
		    !memcmp(site->sizes, site[-1].sizes, sizeof(site->sizes))) {
			*value = value[-1];
			continue;
		}
		scope = scope_of(contents, site);
		binding = (struct binding){ &scope, .probe = site->name ?: "",
					    .is_in_user_code =
						    contents->description.object && site->address };
		*value = is_condition ? (struct value){ bind_condition(&binding, syntax) }
				      : bind_value(&binding, syntax);
		has_all &= is_recorded(contents, site, value->node, OP_CONSTANT);
		vector_free(&scope.variables);
	}
	if (find_unrecorded(syntax) || !has_all)
		return refuse_unrecorded(contents, source, find_unrecorded(syntax) ?: syntax);
	return bind_check(syntax, 1);
}

int expression_compile(struct recorded_expression *expression, const struct contents *contents,
		       const char *source, bool is_condition)
{
	const struct recording_description *description = &contents->description;
	struct syntax *syntax = syntax_parse(source, &(size_t){ 0 }, false);
	struct syntax *recorded[RECORDING_MAX_VALUES];
	int err;

	*expression =
		(struct recorded_expression){ contents, xcalloc(contents->sites.count,
								sizeof(*expression->by_site)) };
	if (!syntax)
		return -1;
	for (size_t i = 0; i < description->argument_count; i++)
		recorded[i] = syntax_parse(description->arguments[i].expression
						   ?: description->arguments[i].name,
					   &(size_t){ 0 }, false);
	name_recorded_terms(syntax, recorded, description);
	for (size_t i = 0; i < description->argument_count; i++)
		syntax_free(recorded[i]);
	err = bind_sites(expression, source, syntax, is_condition);
	syntax_free(syntax);
	return err;
}

static struct outcome known(uint64_t number)
{
	return (struct outcome){ .is_known = true, .number = number };
}

static struct outcome evaluate(struct recorded_expression *expression, const struct sample *sample,
			       const struct node *node);

/* The result is unknown if it depends on a part of the string that may have been truncated. */
static struct outcome compare(struct recorded_expression *expression, const struct node *node,
			      const struct outcome *string)
{
	const struct glob *glob;
	uint64_t state = 1;
	bool is_new;

	if (node->op == OP_EQUALS_TEXT && string->may_be_cut)
		return (struct outcome){ strncmp(node->text, string->text, strlen(string->text)) !=
					 0 };
	if (node->op == OP_EQUALS_TEXT)
		return known(!strcmp(node->text, string->text));
	glob = table_get(&expression->globs, &node->text, sizeof(node->text), sizeof(*glob),
			 &is_new);
	if (is_new)
		glob_compile((struct glob *)glob, node->text);
	for (const unsigned char *next = (const unsigned char *)string->text; *next; next++)
		state = (state << 1 & glob->advances[*next]) | (state & glob->stays);
	if (string->may_be_cut && state && !((state & glob->stays) >> glob->final_bit))
		return (struct outcome){ 0 };
	return known(state >> glob->final_bit);
}

static struct outcome evaluate_unary(struct recorded_expression *expression,
				     const struct sample *sample, const struct node *node)
{
	struct outcome operand = evaluate(expression, sample, node->a), result = { 0 };

	if (node->op == OP_DEFINED)
		result = known(operand.is_known);
	else if (operand.is_known && node->op == OP_NONZERO)
		result = known(operand.number != 0);
	else if (operand.is_known && node->op == OP_BYTE_SWAP)
		result = known(swap_bytes(operand.number, node->number));
	else if (operand.text)
		result = compare(expression, node, &operand);
	free(operand.text);
	return result;
}

static struct outcome evaluate_binary(struct recorded_expression *expression,
				      const struct sample *sample, const struct node *node)
{
	struct outcome a = evaluate(expression, sample, node->a),
		       b = evaluate(expression, sample, node->b), result = { 0 };
	uint64_t deciding = node->op == OP_LOGICAL_OR;

	free(a.text);
	free(b.text);
	if ((node->op == OP_LOGICAL_AND || node->op == OP_LOGICAL_OR) &&
	    ((a.is_known && a.number == deciding) || (b.is_known && b.number == deciding)))
		return known(deciding);
	if (node->op == OP_WHEN && b.is_known && !b.number)
		return known(0);
	result.is_known = a.is_known && b.is_known &&
			  node_compute(node->op, a.number, b.number, &result.number);
	return result;
}

static struct outcome evaluate(struct recorded_expression *expression, const struct sample *sample,
			       const struct node *node)
{
	struct outcome result = { 0 };
	struct shown_value string;

	switch (node->op) {
	case OP_CONSTANT:
		return known(node->number);
	case OP_PID:
		return known(recorded_id(sample->origin.pid));
	case OP_TID:
		return known(recorded_id(sample->origin.tid));
	case OP_CPU:
		return known(sample->origin.cpu);
	case OP_SITE:
		return known(sample->site);
	case OP_COMM:
		return (struct outcome){ true, .text = xstrndup(sample->comm, COMM_SIZE) };
	case OP_LOAD:
		return sample->unknown_values >> argument_of(node) & 1
			       ? result
			       : known(sample->values[argument_of(node)]);
	case OP_STRING:
		string = value_in_sample(expression->contents, sample, argument_of(node->a));
		result.text = value_string(&string, &result.may_be_cut);
		result.is_known = result.text != NULL;
		return result;
	default:
		if (!node->a)
			return result;
		return node->b ? evaluate_binary(expression, sample, node)
			       : evaluate_unary(expression, sample, node);
	}
}

struct outcome expression_evaluate(struct recorded_expression *expression,
				   const struct sample *sample)
{
	return evaluate(expression, sample, expression->by_site[sample->site].node);
}

void expression_free(struct recorded_expression *expression)
{
	table_clear(&expression->globs, NULL);
	free(expression->by_site);
}
