/* Turns a hit's keys into values for a report, and finds their row by what they show. */
#include "probesample/sinks/tally.h"

#include "lib/output/output.h"
#include "lib/symbols/demangle.h"
#include "probesample/recorder/value_names.h"
#include "probesample/replay/values.h"

typedef VECTOR(char) identity;

static void add_bytes(identity *into, const void *bytes, size_t size)
{
	for (size_t i = 0; i < size; i++)
		memcpy(vector_push(into), (const char *)bytes + i, 1);
}

static void add_to_identity(identity *into, const struct report *value)
{
	const uint64_t header[] = { value->kind, value->number };

	add_bytes(into, header, sizeof(header));
	add_bytes(into, value->text ?: "", strlen(value->text ?: "") + 1);
	report_for_each(member, value)
		add_to_identity(into, member);
	add_bytes(into, "\xff", 1);
}

/* The names stay mangled until they are those of a new row. */
/* Returns whether the stack is cut short. */
static bool add_stack(struct report *keys, const struct stack *stack, enum stack_key part)
{
	struct report *names = report_add(keys, REPORT_STACK, NULL, NULL);
	size_t end = part == KEY_IS_KERNEL_STACK ? stack->kernel_count : stack->count;
	bool is_cut_short = stack->problem && end == stack->count;

	for (size_t i = part == KEY_IS_USER_STACK ? stack->kernel_count : 0; i < end; i++) {
		const struct frame *frame = &stack->frames[i];

		report_add(names, REPORT_TEXT, NULL, NULL)->text =
			frame_goes_by_offset(frame)
				? unknown_function_label(frame->object, frame_offset(frame))
				: xstrdup(frame_name(frame));
	}
	if (is_cut_short)
		report_text(names, NULL, NULL, CUT_SHORT_FRAME);
	return is_cut_short;
}

static void demangle_stacks(struct report *keys)
{
	for (struct report *key = keys->first; key; key = key->next) {
		for (struct report *frame = key->first; frame && key->kind == REPORT_STACK;
		     frame = frame->next) {
			char buffer[LONGEST_DEMANGLED], *mangled = frame->text;

			frame->text = xstrdup(demangle(mangled, buffer, sizeof(buffer)));
			free(mangled);
		}
	}
}

/* Returns whether it was cut short. */
static bool add_value(const struct tally *tally, struct report *keys, const struct sample *sample,
		      size_t index)
{
	const struct plan *plan = tally->plan;
	const struct type *type = plan->by_site[sample->site].types[index];
	struct shown_value value = {
		.format = plan_value_format(plan, sample->site, index),
		.is_unknown = sample->unknown_values >> index & 1,
		.word = sample->values[index],
		.words = sample->values,
		.size = plan->recorded_size,
		.string_size = plan->string_size,
	};
	char *own_name = NULL;
	bool is_cut;

	if (display_needs_host(value.format.display) && !value.is_unknown)
		value.name = own_name = value_name_on_host(tally->service, value.format.display,
							   value.word, &sample->origin);
	else if (value.format.display == DISPLAY_PROBE && value.word < plan->sites->all.count)
		value.name = demangled(plan->sites->all.items[value.word].name);
	else if (type && type->kind == TYPE_ENUM)
		value.name = type_enumerator_name(type, value.word);
	is_cut = value_report(keys, NULL, NULL, &value);
	/*
	 * The same number can come from a signed type at one site and an unsigned one at another.
	 */
	if (keys->last->kind == REPORT_UNSIGNED && keys->last->number <= INT64_MAX)
		keys->last->kind = REPORT_SIGNED;
	free(own_name);
	return is_cut;
}

struct tally_row *tally_find(struct tally *tally, const struct sample *sample,
			     const struct stack *stack, size_t limit)
{
	struct report *keys = report_add(NULL, REPORT_ARRAY, "keys", NULL);
	bool is_cut_short = false;
	struct tally_row *row;
	identity shown = { 0 };

	for (size_t i = tally_first_key(); i < tally->plan->values.count; i++) {
		if (tally->plan->values.items[i].stack_key)
			is_cut_short |=
				add_stack(keys, stack, tally->plan->values.items[i].stack_key);
		else
			is_cut_short |= add_value(tally, keys, sample, i);
	}
	add_to_identity(&shown, keys);
	row = table_find(&tally->rows, shown.items, shown.count);
	if (!row && table_count(&tally->rows) < limit) {
		row = table_get(&tally->rows, shown.items, shown.count, sizeof(*row), NULL);
		demangle_stacks(keys);
		*row = (struct tally_row){ keys, is_cut_short };
		keys = NULL;
	}
	report_free(keys);
	vector_free(&shown);
	return row;
}

static void free_row(void *row)
{
	report_free(((struct tally_row *)row)->keys);
}

void tally_clear(struct tally *tally)
{
	table_clear(&tally->rows, free_row);
}
