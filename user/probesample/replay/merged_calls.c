/* Adds each sample's calls to those with the same path, and reports the sums. */
#include "probesample/replay/merged_calls.h"

#include "probesample/expr/errnos.h"
#include "probesample/replay/calls.h"

struct error_key {
	const char *origin;
	uint64_t number;
};

struct error_row {
	uint64_t count, may_be_deeper;
	struct report *candidates;
};

static size_t find_or_add(struct merged_calls *merged, size_t parent,
			  const struct recorded_function *function, unsigned int depth)
{
	const uintptr_t key[] = { parent, (uintptr_t)function->name };
	bool is_new;
	size_t *index = table_get(&merged->by_path, key, sizeof(key), sizeof(*index), &is_new);

	if (is_new) {
		*index = merged->all.count;
		*vector_push(&merged->all) = (struct merged_call){ function, parent, depth };
	}
	return *index;
}

/* From the last call back. One without a duration counts as long as the calls beneath it. */
static void add_times(struct merged_calls *merged, const struct sample *sample,
		      const size_t *indexes)
{
	uint64_t beneath[RECORDING_MAX_CALL_DEPTH + 2] = { 0 };

	for (size_t i = sample->call_count; i--;) {
		const struct recorded_call *call = &sample->calls[i];
		struct merged_call *sum = &merged->all.items[indexes[i]];
		uint64_t in_callees = beneath[call->depth + 1];
		uint64_t total = recorded_call_has_duration(call) && call->duration_ns > in_callees
					 ? call->duration_ns
					 : in_callees;

		sum->total_ns += total;
		sum->own_ns += total - in_callees;
		beneath[call->depth + 1] = 0;
		beneath[call->depth] += total;
	}
}

static void add_error(struct merged_calls *merged, const struct contents *contents,
		      const struct sample *sample, const struct recorded_call *origin)
{
	const struct error_key key = { recorded_call_name(contents, origin), origin->error };
	struct error_row *row = table_get(&merged->errors, &key, sizeof(key), sizeof(*row), NULL);

	row->count++;
	row->may_be_deeper += error_may_be_deeper(contents, sample, origin);
	row->candidates = row->candidates ?: report_add(NULL, REPORT_ARRAY, "candidates", NULL);
	report_error_candidates(row->candidates, contents, sample);
}

void merged_calls_add(struct merged_calls *merged, const struct contents *contents,
		      const struct sample *sample)
{
	const struct recorded_call *origin = error_origin_of(sample);
	size_t open[RECORDING_MAX_CALL_DEPTH + 1],
		*indexes = xcalloc(sample->call_count + 1, sizeof(*indexes));

	merged->in_kernel = !contents->description.object;
	merged->missing_trees += !sample->call_count;
	for (size_t i = 0; i < sample->call_count; i++) {
		const struct recorded_call *call = &sample->calls[i];
		struct merged_call *sum;

		open[call->depth] = indexes[i] =
			find_or_add(merged, call->depth ? open[call->depth - 1] : SIZE_MAX,
				    &contents->functions.items[call->function], call->depth);
		sum = &merged->all.items[indexes[i]];
		sum->calls += recorded_call_count(call);
		sum->without_duration += !recorded_call_has_duration(call);
		sum->errors += (call->flags & CALL_ON_ERROR_PATH) != 0;
	}
	add_times(merged, sample, indexes);
	free(indexes);
	if (origin)
		add_error(merged, contents, sample, origin);
}

static int by_parent_then_time(const void *left, const void *right)
{
	const struct merged_call *a = *(const struct merged_call *const *)left,
				 *b = *(const struct merged_call *const *)right;

	return COMPARE(a->parent, b->parent) ?: COMPARE(b->total_ns, a->total_ns) ?: COMPARE(a, b);
}

struct listing {
	const struct merged_calls *merged;
	/* Siblings are together. `first` is, for each call, where its children start. */
	VECTOR(const struct merged_call *) sorted;
	size_t *first;
	struct report *all, *shown;
	uint64_t total_ns;
};

static void add_row(struct report *table, const struct merged_call *call)
{
	struct report *row = report_row(table);
	bool has_time = call->without_duration < call->calls || call->total_ns;

	report_count(row, "depth", NULL, call->depth);
	report_text(row, "function", NULL, call->function->name);
	report_number_if(has_time, row, REPORT_DURATION, "total_ns", "TOTAL", call->total_ns);
	report_number_if(call->without_duration < call->calls, row, REPORT_DURATION, "own_ns",
			 "OWN", call->own_ns);
	report_count(row, "calls", "CALLS", call->calls);
	report_count(row, "errors", "ERRORS", call->errors);
	report_count(row, "without_duration", "UNTIMED", call->without_duration);
	report_add(row, REPORT_TEXT, NULL, "FUNCTION, AND ITS CALLEES BELOW")->text =
		xasprintf("%*s%s", 2 * (int)call->depth, "", call->function->name);
}

static void add_children(const struct listing *listing, size_t parent, size_t from, bool is_shown)
{
	for (size_t i = from;
	     i < listing->sorted.count && listing->sorted.items[i]->parent == parent; i++) {
		const struct merged_call *call = listing->sorted.items[i];
		size_t index = (size_t)(call - listing->merged->all.items);
		bool matters =
			is_shown && (call->errors || call->total_ns >= listing->total_ns / 100);

		add_row(listing->all, call);
		if (matters)
			add_row(listing->shown, call);
		add_children(listing, index, listing->first[index], matters);
	}
}

static int commonest_first(const void *left, const void *right)
{
	const struct error_row *a = *(struct error_row *const *)left,
			       *b = *(struct error_row *const *)right;
	const struct error_key *a_key = table_key(a, NULL), *b_key = table_key(b, NULL);

	return COMPARE(b->count, a->count) ?: strcmp(a_key->origin, b_key->origin) ?: COMPARE(a_key->number, b_key->number);
}

static void add_errors(struct report *parent, const struct merged_calls *merged)
{
	struct report *table = report_add(parent, REPORT_TABLE, "errors", "");
	VECTOR(struct error_row *) errors = { 0 };
	bool has_candidates = false;

	table_for_each(struct error_row, error, &merged->errors) {
		*vector_push(&errors) = error;
		has_candidates |= error->candidates->first != NULL;
	}
	vector_sort(&errors, commonest_first);
	vector_for_each(error, &errors) {
		const struct error_key *key = table_key(*error, NULL);
		struct report *row = report_row(table);

		report_count(row, "count", "ERRORS", (*error)->count);
		report_number(row, REPORT_SIGNED, "retval", "RETVAL", -key->number);
		report_text(row, "errno", merged->in_kernel ? "ERRNO" : NULL,
			    merged->in_kernel ? errno_name(key->number) : NULL);
		report_text(row, "origin", "ORIGIN", key->origin);
		report_count(row, "may_be_deeper", "MAY BE DEEPER", (*error)->may_be_deeper);
		report_copy(row, (*error)->candidates)->label =
			has_candidates ? "CANDIDATES" : NULL;
	}
	vector_free(&errors);
}

void merged_calls_report(struct report *parent, const struct merged_calls *merged)
{
	struct listing listing = { merged,
				   .first = xcalloc(merged->all.count + 1, sizeof(size_t)) };
	size_t roots = 0;

	report_count(parent, "missing_trees", merged->missing_trees ? "without a tree" : NULL,
		     merged->missing_trees);
	add_errors(parent, merged);
	listing.all = report_add(parent, REPORT_TABLE, "calls", NULL);
	listing.shown = report_add(parent, REPORT_TABLE, NULL, "");
	vector_for_each(call, &merged->all) {
		*vector_push(&listing.sorted) = call;
		listing.total_ns += call->depth ? 0 : call->total_ns;
	}
	vector_sort(&listing.sorted, by_parent_then_time);
	for (size_t i = listing.sorted.count; i--;)
		*(listing.sorted.items[i]->depth ? &listing.first[listing.sorted.items[i]->parent]
						 : &roots) = i;
	add_children(&listing, SIZE_MAX, roots, true);
	vector_free(&listing.sorted);
	free(listing.first);
}

const struct recorded_stack *merged_calls_stack(const struct merged_calls *merged, size_t index,
						struct contents *contents)
{
	struct recorded_frame frames[RECORDING_MAX_CALL_DEPTH + 1];
	size_t count = 0;

	for (; index != SIZE_MAX; index = merged->all.items[index].parent) {
		const struct recorded_function *function = merged->all.items[index].function;

		frames[count++] = (struct recorded_frame){ .name = function->name,
							   .object = function->object };
	}
	return contents_add_stack(contents, frames, count);
}

static void free_error(void *row)
{
	report_free(((struct error_row *)row)->candidates);
}

void merged_calls_free(struct merged_calls *merged)
{
	vector_free(&merged->all);
	table_clear(&merged->by_path, NULL);
	table_clear(&merged->errors, free_error);
}
