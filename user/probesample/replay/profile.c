/* Groups samples by --by, counts their stacks, and merges stacks that print alike. */
#include "probesample/replay/profile.h"

#include "lib/output/output.h"
#include "probesample/replay/describe.h"
#include "probesample/replay/values.h"

enum grouping {
	BY_NOTHING,
	BY_SITE,
	BY_PROCESS,
	BY_THREAD,
	BY_VALUE,
};

struct counter {
	struct profile *profile;
	enum grouping grouping;
	struct recorded_expression expression, weight;
	/* The recorded argument that is the whole expression, or -1. */
	int argument;
	/*
	 * Map a group's key to its index, and a (group, stack) pair to the stack's index in the
	 * group.
	 */
	struct table groups, stacks;
};

static void describe_site(struct group *group, const struct contents *contents, uint32_t index)
{
	const struct recorded_site *site = &contents->sites.items[index];

	report_count(group->key, "site", "site", index);
	report_text(group->key, "name", "", site->name);
	report_text(group->key, "function", site->function ? "in" : NULL, site->function);
	report_text(group->key, "source", site->source ? "at" : NULL, site->source);
	group->label = xasprintf("site %u: %s", index,
				 site->source ? basename(site->source) : site->function ?: site->name ?: "?");
}

static void describe_task(struct group *group, const struct sample *sample, bool is_thread)
{
	uint32_t pid = recorded_id(sample->origin.pid), tid = recorded_id(sample->origin.tid);

	report_comm(group->key, "comm", "", sample->comm);
	report_id(group->key, "pid", "pid", pid);
	if (is_thread)
		report_id(group->key, "tid", "tid", tid);
	group->label = xasprintf("%.*s %u", COMM_SIZE, sample->comm, is_thread ? tid : pid);
}

static void describe_value(struct group *group, const struct counter *counter,
			   const struct sample *sample, const struct outcome *value)
{
	const struct type *type = counter->expression.by_site[sample->site].type;
	const struct contents *contents = counter->profile->contents;
	struct shown_value shown = { { VALUE_SIGNED }, !value->is_known, value->number };
	const char *by = counter->profile->by;
	char *text;

	if (type) {
		shown.format =
			(struct value_format){ type->is_signed ? VALUE_SIGNED : VALUE_UNSIGNED,
					       type->kind == TYPE_FLOAT ? DISPLAY_FLOAT
									: type->display,
					       (unsigned int)type->size };
		shown.name = type_enumerator_name(type, value->number);
	}
	if (counter->argument >= 0)
		describe_argument(group->key, "value", by, contents, sample,
				  (size_t)counter->argument);
	else if (value->text)
		report_text(group->key, "value", by, value->text);
	else
		value_report(group->key, "value", by, &shown);
	text = report_format_value(group->key->last);
	group->label = xasprintf("%s=%s", by, text);
	free(text);
}

static void add_group(struct counter *counter, const struct sample *sample,
		      const struct outcome *value)
{
	struct group *group = vector_push(&counter->profile->groups);

	if (counter->grouping == BY_NOTHING)
		return;
	group->key = report_add(NULL, REPORT_OBJECT, NULL, NULL);
	if (counter->grouping == BY_SITE)
		describe_site(group, counter->profile->contents, sample->site);
	else if (counter->grouping == BY_VALUE)
		describe_value(group, counter, sample, value);
	else
		describe_task(group, sample, counter->grouping == BY_THREAD);
}

static struct outcome grouping_value(struct counter *counter, const struct sample *sample)
{
	const uint64_t plain[] = {
		[BY_SITE] = sample->site,
		[BY_PROCESS] = sample->origin.pid,
		[BY_THREAD] = (uint64_t)sample->origin.pid << 32 | sample->origin.tid,
	};
	struct outcome value = { .is_known = true };
	const struct type *type;
	const char *name = NULL;

	if (counter->grouping != BY_VALUE) {
		value.number = plain[counter->grouping];
		return value;
	}
	value = expression_evaluate(&counter->expression, sample);
	type = counter->expression.by_site[sample->site].type;
	/* A function has several sites, and a symbol an address in each process. */
	if (type && type->display == DISPLAY_PROBE)
		name = counter->profile->contents->sites.items[sample->site].name;
	else if (counter->argument >= 0 && value.is_known && !value.text)
		name = contents_value_name(counter->profile->contents, sample,
					   (size_t)counter->argument);
	if (!value.is_known) {
		struct shown_value shown = { 0 };

		if (counter->argument >= 0)
			shown = value_in_sample(counter->profile->contents, sample,
						(size_t)counter->argument);
		value.number = value_is_null_string(&shown);
	}
	value.text = name ? xstrdup(name) : value.text;
	return value;
}

static size_t group_of(struct counter *counter, const struct sample *sample)
{
	struct outcome value = grouping_value(counter, sample);
	/* The leading zero word keeps a number's key from ever equalling a string's. */
	const uint64_t key[] = { 0, value.is_known, value.number };
	bool is_new;
	size_t *index =
		table_get(&counter->groups, value.text ?: (const void *)key,
			  value.text ? strlen(value.text) : sizeof(key), sizeof(*index), &is_new);

	if (is_new) {
		*index = counter->profile->groups.count;
		add_group(counter, sample, &value);
	}
	free(value.text);
	return *index;
}

static uint64_t weight_of(struct counter *counter, const struct sample *sample)
{
	struct outcome value;

	if (!counter->profile->weighted_by)
		return 1;
	value = expression_evaluate(&counter->weight, sample);
	if (value.is_known && value.number <= INT64_MAX)
		return value.number;
	counter->profile->unweighted++;
	return 0;
}

/* Saturates, so that a huge weight cannot wrap around to a small one. */
static void add_weight(uint64_t *total, uint64_t weight)
{
	*total = *total + weight > INT64_MAX ? INT64_MAX : *total + weight;
}

static void count(struct counter *counter, const struct sample *sample,
		  const struct recorded_stack *stack)
{
	const uintptr_t key[] = { group_of(counter, sample), (uintptr_t)stack };
	struct profile *profile = counter->profile;
	struct group *group = &profile->groups.items[key[0]];
	uint64_t weight = weight_of(counter, sample);
	bool is_new;
	size_t *index = table_get(&counter->stacks, key, sizeof(key), sizeof(*index), &is_new);

	if (is_new) {
		*index = group->stacks.count;
		vector_push(&group->stacks)->stack = stack;
	}
	group->stacks.items[*index].count++;
	group->samples++;
	if (profile->contents->description.call_depth) {
		merged_calls_add(&group->calls, profile->contents, sample);
		merged_calls_add(&profile->calls, profile->contents, sample);
	}
	add_weight(&group->stacks.items[*index].weight, weight);
	add_weight(&group->weight, weight);
	add_weight(&profile->weight, weight);
	if (!profile->samples++ || sample->origin.time < profile->first_time)
		profile->first_time = sample->origin.time;
	if (sample->origin.time > profile->last_time)
		profile->last_time = sample->origin.time;
}

static int choose_grouping(struct counter *counter, const char *by)
{
	static const char *const names[] = { "", "site", "process", "thread" };
	const struct contents *contents = counter->profile->contents;

	if (!by)
		return 0;
	for (counter->grouping = BY_SITE; counter->grouping < BY_VALUE; counter->grouping++)
		if (!strcmp(by, names[counter->grouping]))
			return 0;
	for (size_t i = 0; i < contents->description.argument_count; i++)
		if (!strcmp(by, contents->description.arguments[i].name) ||
		    (counter->argument < 0 &&
		     !strcmp(by, contents->description.arguments[i].expression ?: "")))
			counter->argument = (int)i;
	return expression_compile(&counter->expression, contents, by, false)
		       ? error_usage("--by: %s", error_message())
		       : 0;
}

static int choose_weight(struct counter *counter, const char *text)
{
	struct profile *profile = counter->profile;

	if (!text)
		return 0;
	if (expression_compile(&counter->weight, profile->contents, text, false))
		return error_usage("--weight: %s", error_message());
	for (size_t i = 0; i < profile->contents->sites.count; i++) {
		const struct value *value = &counter->weight.by_site[i];

		if (value->is_string || (value->type && value->type->kind == TYPE_FLOAT))
			return error_usage("--weight: %s is no integer", text);
		profile->weight_is_time |= value->type && value->type->display == DISPLAY_DURATION;
	}
	return 0;
}

static void take_call_times(struct profile *profile, struct contents *contents)
{
	profile->weighted_by = "time";
	profile->weight_is_time = true;
	profile->weight = 0;
	vector_for_each(group, &profile->groups) {
		group->stacks.count = group->weight = 0;
		for (size_t i = 0; i < group->calls.all.count; i++) {
			const struct merged_call *call = &group->calls.all.items[i];

			*vector_push(&group->stacks) =
				(struct stack_count){ merged_calls_stack(&group->calls, i,
									 contents),
						      call->calls, call->own_ns };
			add_weight(&group->weight, call->own_ns);
		}
		add_weight(&profile->weight, group->weight);
	}
}

static int largest_first(const void *left, const void *right)
{
	const struct group *a = left, *b = right;

	return COMPARE(b->weight, a->weight) ?: strcmp(a->label, b->label);
}

int profile_count(struct profile *profile, struct selection *selection)
{
	struct counter counter = { profile, .argument = -1 };
	const struct recorded_stack *stack;
	struct sample sample;
	int err;

	profile->contents = &selection->reader.contents;
	err = choose_grouping(&counter, profile->by)
		      ?: choose_weight(&counter, profile->weighted_by);
	while (!err && (stack = selection_next(selection, &sample)))
		count(&counter, &sample, stack);
	if (profile->shows_call_time)
		take_call_times(profile, &selection->reader.contents);
	vector_sort(&profile->groups, largest_first);
	table_clear(&counter.groups, NULL);
	table_clear(&counter.stacks, NULL);
	expression_free(&counter.expression);
	expression_free(&counter.weight);
	return err;
}

/* Ties are broken by depth and then by frame ids, to keep the order deterministic. */
static int heaviest_first(const void *left, const void *right)
{
	const struct stack_count *a = left, *b = right;

	return COMPARE(b->weight, a->weight)
		       ?: COMPARE(a->stack->count, b->stack->count)
		       ?: memcmp(a->stack->frames, b->stack->frames,
				 a->stack->count * sizeof(a->stack->frames[0]));
}

void profile_merge(const struct profile *profile, stack_counts *stacks)
{
	static uintptr_t key[3 * MAX_SHOWN_FRAMES + 1];
	static struct shown_stack shown;
	struct table firsts = { 0 };
	size_t kept = 0;

	vector_for_each(entry, stacks) {
		size_t length = 0, *first;
		bool is_new;

		contents_expand(profile->contents, entry->stack, &shown);
		key[length++] = shown.is_cut_short;
		for (size_t i = 0; i < shown.count; i++) {
			key[length++] = (uintptr_t)recorded_frame_label(&shown.frames[i]);
			if (profile->has_lines) {
				key[length++] =
					(uintptr_t)(shown.frames[i].file ?: shown.frames[i].object);
				key[length++] = shown.frames[i].line;
			}
		}
		first = table_get(&firsts, key, length * sizeof(key[0]), sizeof(*first), &is_new);
		if (is_new) {
			*first = kept++;
			stacks->items[*first] = *entry;
		} else {
			stacks->items[*first].count += entry->count;
			add_weight(&stacks->items[*first].weight, entry->weight);
		}
	}
	stacks->count = kept;
	vector_sort(stacks, heaviest_first);
	table_clear(&firsts, NULL);
}

stack_counts profile_all_stacks(const struct profile *profile)
{
	stack_counts all = { 0 };

	vector_for_each(group, &profile->groups)
		vector_for_each(entry, &group->stacks)
			*vector_push(&all) = *entry;
	profile_merge(profile, &all);
	return all;
}

void profile_report_weight(const struct profile *profile, struct report *parent, const char *label,
			   uint64_t weight)
{
	if (profile->weighted_by)
		report_number(parent, profile->weight_is_time ? REPORT_DURATION : REPORT_UNSIGNED,
			      "weight", label, weight);
}

void profile_free(struct profile *profile)
{
	vector_for_each(group, &profile->groups) {
		report_free(group->key);
		free(group->label);
		vector_free(&group->stacks);
		merged_calls_free(&group->calls);
	}
	merged_calls_free(&profile->calls);
	vector_free(&profile->groups);
}
