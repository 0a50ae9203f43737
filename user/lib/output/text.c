/* Renders a report tree as text for a terminal. */
#include "lib/base/text.h"

#include <inttypes.h>

#include "lib/base/clock.h"
#include "lib/base/vector.h"
#include "lib/output/output.h"

#define LINE_WIDTH 110
#define BAR_WIDTH 40
#define MAX_COLUMNS 32

struct page {
	FILE *out;
	size_t column;
	bool wraps;
	bool has_lines;
};

static void put_object(struct page *page, const struct report *object);

static bool is_inline(const struct report *value)
{
	return value->kind == REPORT_FIELDS || value->kind == REPORT_TALLY ||
	       (value->kind >= REPORT_UNKNOWN && value->kind != REPORT_NOTE);
}

static char *format_fields(const struct report *fields)
{
	char *text = NULL;

	report_for_each(member, fields) {
		char *key, *value;

		if (fields->kind == REPORT_TALLY && !member->number)
			continue;
		key = text_for_terminal(member->key);
		value = report_format_value(member);
		xappendf(&text, " ", "%s=%s", key, value);
		free(key);
		free(value);
	}
	return text ? text : xstrdup("");
}

static char *format_array(const struct report *array)
{
	bool has_keys = array->kind == REPORT_STRUCT;
	char *text = xstrdup(has_keys ? "{" : "[");

	report_for_each(element, array) {
		char *own = report_format_value(element);
		char *key = text_for_terminal(has_keys ? element->key : "");

		xappendf(&text, "", "%s%s%s%s", key, has_keys ? "=" : "", own,
			 element->next || array->number ? ", " : "");
		free(key);
		free(own);
	}
	xappendf(&text, "", "%s%c", array->number ? "..." : "", has_keys ? '}' : ']');
	return text;
}

static char *format_string(const char *string)
{
	char *text = text_for_terminal(string), *quoted;

	if (text[strspn(text, " ")] && *text != '"' && strcmp(text, "?") != 0 &&
	    strcmp(text, "NULL") != 0)
		return text;
	quoted = xasprintf("\"%s\"", text);
	free(text);
	return quoted;
}

char *report_format_value(const struct report *value)
{
	switch (value->kind) {
	case REPORT_FIELDS:
	case REPORT_TALLY:
		return format_fields(value);
	case REPORT_ARRAY:
	case REPORT_STRUCT:
		return format_array(value);
	case REPORT_BOOL:
		return xstrdup(value->number ? "yes" : "no");
	case REPORT_COUNT:
	case REPORT_UNSIGNED:
		return xasprintf("%" PRIu64, value->number);
	case REPORT_RATIO:
		return xasprintf("%.1f", (double)value->number / 1000);
	case REPORT_SHARE:
		return xasprintf("%.1f%%", (double)value->number / 10);
	case REPORT_SIGNED:
		return xasprintf("%" PRId64, (int64_t)value->number);
	case REPORT_ADDRESS:
		return xasprintf("0x%" PRIx64, value->number);
	case REPORT_DURATION:
		return xstrdup(text_duration(value->number).text);
	case REPORT_TIMESTAMP:
		return xasprintf("%" PRIu64 ".%06" PRIu64, value->number / NS_PER_SECOND,
				 value->number % NS_PER_SECOND / NS_PER_US);
	case REPORT_NULL_POINTER:
		return xstrdup("NULL");
	case REPORT_STRING:
		return format_string(value->text);
	case REPORT_REAL:
	case REPORT_TEXT:
	case REPORT_NOTE:
		return text_for_terminal(value->text);
	default:
		return xstrdup("?");
	}
}

static void end_line(struct page *page)
{
	if (page->column)
		fputc('\n', page->out);
	page->column = 0;
}

static void begin_paragraph(struct page *page)
{
	end_line(page);
	if (page->has_lines)
		fputc('\n', page->out);
	page->has_lines = false;
}

static void put_word(struct page *page, const char *gap, const char *word)
{
	size_t width = text_width(word);

	if (page->wraps && page->column + strlen(gap) + width > LINE_WIDTH)
		end_line(page);
	if (!page->column)
		gap = "";
	fprintf(page->out, "%s%s", gap, word);
	page->column += strlen(gap) + width;
	page->has_lines = true;
}

static void put_inline(struct page *page, const struct report *value)
{
	char *text = report_format_value(value);
	char *label = text_for_terminal(value->label);
	char *pair = xasprintf("%s%s%s", label, *label ? ": " : "", text);

	if (*text)
		put_word(page, "  ", pair);
	free(pair);
	free(label);
	free(text);
}

static void put_note(struct page *page, const struct report *note)
{
	char *text = report_format_value(note), *rest = text, *word;

	end_line(page);
	while ((word = strsep(&rest, " ")))
		put_word(page, " ", word);
	end_line(page);
	free(text);
}

static void put_stack(struct page *page, const struct report *stack)
{
	end_line(page);
	if (*stack->label && stack->first)
		fprintf(page->out, "      %s:\n", stack->label);
	report_for_each(frame, stack) {
		char *name = frame->text ? report_format_value(frame) : xstrdup("[unknown]");

		fprintf(page->out, "        %s\n", name);
		free(name);
	}
}

static void put_bar(struct page *page, const char *range, uint64_t count, uint64_t largest)
{
	static const char stars[BAR_WIDTH + 1] = "****************************************";
	int length = (int)((double)count * BAR_WIDTH / (double)largest);

	/* Rare outliers matter most, so a nonzero count always gets at least one star. */
	fprintf(page->out, "%20s : %-10" PRIu64 " |%-*.*s|\n", range, count, BAR_WIDTH,
		count && !length ? 1 : length, stars);
}

static bool leaves_gap(const struct report *bucket)
{
	return bucket->next && bucket->next->first->number - bucket->first->next->number > 1;
}

/* The lowest bucket that gets a line. Outliers matter most, so lower ones are merged into it. */
static const struct report *first_shown_bucket(const struct report *buckets)
{
	const struct report *first = buckets->first;
	size_t lines = 0;

	report_for_each(bucket, buckets)
		lines += 1U + leaves_gap(bucket);
	for (; buckets->number && lines > buckets->number && first->next; first = first->next)
		lines -= 1U + leaves_gap(first);
	return first;
}

static void put_buckets(struct page *page, const struct report *buckets, uint64_t overflow)
{
	const struct report *first = first_shown_bucket(buckets);
	uint64_t merged = 0, largest = overflow ? overflow : 1;

	end_line(page);
	for (const struct report *bucket = buckets->first; bucket != first; bucket = bucket->next)
		merged += bucket->last->number;
	for (const struct report *bucket = first; bucket; bucket = bucket->next) {
		uint64_t count = bucket->last->number + (bucket == first ? merged : 0);

		largest = count > largest ? count : largest;
	}
	for (const struct report *bucket = first; bucket; bucket = bucket->next, merged = 0) {
		char *low = report_format_value((bucket == first ? buckets->first : bucket)->first);
		char *high = report_format_value(bucket->first->next);
		char *range = xasprintf("%s -> %-6s", low, high);

		put_bar(page, range, bucket->last->number + merged, largest);
		if (leaves_gap(bucket))
			fprintf(page->out, "%20s :\n", "...");
		free(range);
		free(high);
		free(low);
	}
	if (overflow)
		put_bar(page, "overflow", overflow, largest);
}

struct columns {
	size_t count;
	size_t width[MAX_COLUMNS];
	bool is_text[MAX_COLUMNS];
};

static bool is_cell(const struct report *member)
{
	return member->label && is_inline(member);
}

static char *format_cell(const struct report *member, bool heading)
{
	char *text = heading ? text_for_terminal(member->label) : report_format_value(member);

	if (!*text)
		xappendf(&text, "", "-");
	return text;
}

static void measure_row(struct columns *columns, const struct report *row, bool heading)
{
	size_t i = 0;

	report_for_each(member, row) {
		char *text;

		if (!is_cell(member) || i == MAX_COLUMNS)
			continue;
		text = format_cell(member, heading);
		if (text_width(text) > columns->width[i])
			columns->width[i] = text_width(text);
		columns->is_text[i++] |= member->text || member->kind < REPORT_UNKNOWN;
		free(text);
	}
	columns->count = i;
}

static void put_row(struct page *page, const struct columns *columns, const struct report *row,
		    bool heading)
{
	size_t i = 0;

	report_for_each(member, row) {
		char *text;
		int padding;

		if (!is_cell(member) || i == columns->count)
			continue;
		text = format_cell(member, heading);
		padding = (int)(columns->width[i] - text_width(text));
		if (columns->is_text[i])
			fprintf(page->out, "  %s%*s", text, i + 1 < columns->count ? padding : 0,
				"");
		else
			fprintf(page->out, "  %*s%s", padding, "", text);
		free(text);
		i++;
	}
	fputc('\n', page->out);
	page->has_lines = true;
}

static void put_heading(struct page *page, const struct report *value)
{
	begin_paragraph(page);
	if (*value->label)
		put_word(page, "", value->label);
}

static void put_block(struct page *page, const struct report *parent, const struct report *value);

static void put_below_row(struct page *page, const struct report *row, const struct report *value)
{
	if (value->kind == REPORT_NOTE) {
		char *text = report_format_value(value);

		fprintf(page->out, "      %s\n", text);
		free(text);
	} else {
		put_block(page, row, value);
	}
}

static void put_table(struct page *page, const struct report *table)
{
	struct columns columns = { 0 };

	put_heading(page, table);
	end_line(page);
	measure_row(&columns, table->first, true);
	report_for_each(row, table)
		measure_row(&columns, row, false);
	put_row(page, &columns, table->first, true);
	report_for_each(row, table) {
		put_row(page, &columns, row, false);
		report_for_each(member, row)
			if (member->label && !is_inline(member))
				put_below_row(page, row, member);
	}
}

static void put_block(struct page *page, const struct report *parent, const struct report *value)
{
	if (value->kind == REPORT_NOTE) {
		put_note(page, value);
	} else if (value->kind == REPORT_STACK) {
		put_stack(page, value);
	} else if (value->kind == REPORT_INDENTED) {
		report_for_each(note, value)
			put_below_row(page, value, note);
	} else if (value->kind == REPORT_BUCKETS) {
		const struct report *overflow = report_find(parent, "overflow");

		put_buckets(page, value, overflow ? overflow->number : 0);
	} else if (!value->first) {
		return;
	} else if (value->kind == REPORT_TABLE) {
		put_table(page, value);
	} else if (value->kind == REPORT_OBJECT) {
		put_heading(page, value);
		put_object(page, value);
	} else {
		put_heading(page, value);
		report_for_each(member, value) {
			end_line(page);
			if (member->last && member->last->kind == REPORT_TABLE)
				begin_paragraph(page);
			if (member->kind == REPORT_NOTE)
				put_note(page, member);
			else
				put_object(page, member);
		}
	}
}

/* Plain values first, on one line, then what needs lines of its own. */
static void put_object(struct page *page, const struct report *object)
{
	report_for_each(member, object)
		if (is_cell(member))
			put_inline(page, member);
	end_line(page);
	report_for_each(member, object)
		if (member->label && !is_inline(member))
			put_block(page, object, member);
}

void render_text(const struct report *report, FILE *out)
{
	/* Events and samples stay on one line, for grep. */
	bool is_whole_report = report_find(report, "schema") != NULL;
	struct page page = { .out = out, .wraps = is_whole_report };

	put_object(&page, report);
	if (is_whole_report)
		begin_paragraph(&page);
}
