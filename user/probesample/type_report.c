/* Lists a scope's variables, and the members of a type with those of its anonymous parts. */
#include "probesample/type_report.h"

#include "probesample/sites/outer_scope.h"

#define DEEPEST_ANONYMOUS 8

/* As "char *name" or "u8 address[6]". */
static void add_declaration(char **text, const struct variable *variable)
{
	const char *type = type_text(variable->type);
	int before = (int)(variable->type->kind == TYPE_ARRAY ? strcspn(type, "[") : strlen(type));

	xappendf(text, ", ", "%.*s%s%s%s", before, type,
		 before && strchr("*& ", type[before - 1]) ? "" : " ", variable->name,
		 type + before);
}

void report_variables(struct report *row, const struct site *site)
{
	struct report *list = report_add(row, REPORT_LIST, "variables", NULL);
	const struct scope *scope = &site->scope;
	char *text = NULL;

	vector_for_each(variable, &scope->variables) {
		struct report *entry;

		if (!variable->name || scope_find(scope, variable->name) != variable)
			continue;
		entry = report_row(list);
		report_text(entry, "name", NULL, variable->name);
		report_text(entry, "type", NULL,
			    scope->is_untyped ? NULL : type_text(variable->type));
		report_number(entry, REPORT_BOOL, "parameter", NULL,
			      variable < scope->variables.items + scope->parameter_count);
		if (!scope->is_untyped)
			add_declaration(&text, variable);
	}
	if (!scope->is_untyped && scope->result && !site_is_static(site) &&
	    site->kind == SITE_ENTRY) {
		report_text(row, "return_type", NULL, type_text(scope->result));
		if (scope->result->kind != TYPE_OTHER)
			add_declaration(&text, &(struct variable){ "retval", scope->result });
	}
	if (text)
		report_note(report_add(row, REPORT_INDENTED, NULL, ""), NULL, "%s", text);
	free(text);
}

static void add_members(struct report *table, const struct type *type, uint64_t start, int depth)
{
	vector_for_each(member, &type_expanded(type)->members) {
		uint64_t bit = start + member->bit_offset;
		bool has_offset = !member->global_name && !member->vtable_distance;
		struct report *row;

		if (!member->name && has_offset && depth < DEEPEST_ANONYMOUS) {
			add_members(table, member->type, bit, depth + 1);
			continue;
		}
		row = report_row(table);
		report_number_if(has_offset, row, REPORT_COUNT, "offset", "OFFSET", bit / 8);
		report_count(row, "size", "SIZE", type_expanded(member->type)->size);
		report_number_if(member->bit_size, row, REPORT_COUNT, "bits", NULL,
				 member->bit_size);
		report_text(row, "type", "TYPE", type_text(member->type));
		report_text(row, "name", NULL, member->name);
		report_add(row, REPORT_TEXT, NULL, "NAME")->text =
			xasprintf("%s%s%.0u", member->name ?: "", member->bit_size ? ":" : "",
				  (unsigned int)member->bit_size);
	}
}

static const struct type *find_type(const struct outer_scope *outer, const char *name)
{
	static const char *const keywords[] = { "", "struct ", "union ", "enum " };
	const struct type *type = NULL;

	for (size_t i = 0; !type && i < (strchr(name, ' ') ? 1 : ARRAY_SIZE(keywords)); i++)
		type = outer->find_type(outer,
					intern_and_free(xasprintf("%s%s", keywords[i], name)));
	return type;
}

int report_type(struct report *report, const struct sites *sites, const struct site *site,
		const char *name)
{
	struct site_outer_scope outer = outer_scope_of(sites, site);
	const struct type *type =
		site->scope.find_type ? site->scope.find_type(&site->scope, name) : NULL;
	struct report *object, *enumerators;

	type = type ?: find_type(&outer.scope, name);
	if (!type)
		return error_usage("no type %s in %s", name, sites->path ?: "the kernel");
	if (type == &type_ambiguous)
		return error_usage(
			"source files define %s in different ways: name a function of the "
			"one that you mean",
			name);
	object = report_add(report, REPORT_OBJECT, "described_type", "");
	report_text(object, "name", "", type_text(type));
	report_count(object, "size", "size", type_expanded(type)->size);
	add_members(report_add(object, REPORT_TABLE, "members", ""), type, 0, 0);
	enumerators = report_add(object, REPORT_TABLE, "enumerators", "");
	vector_for_each(enumerator, &type->enumerators) {
		struct report *row = report_row(enumerators);

		report_number(row, type->is_signed ? REPORT_SIGNED : REPORT_UNSIGNED, "value",
			      "VALUE", enumerator->value);
		report_text(row, "name", "NAME", enumerator->name);
	}
	return 0;
}
