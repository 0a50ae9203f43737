/* Turns a value's raw word into a number, address, enumerator name or string. */
#include "probesample/replay/values.h"

#include <stdlib.h>

#include "lib/base/alloc.h"
#include "lib/output/output.h"
#include "probesample/recording/strings.h"

static bool report_string(struct report *parent, const char *key, const char *label,
			  const struct shown_value *value)
{
	struct report *shown =
		string_report(parent, value->words, value->size, value->word, value->string_size);

	shown->key = key;
	shown->label = label;
	if (shown->number && shown->text)
		xappendf(&shown->text, "", "...");
	return shown->number;
}

bool value_report(struct report *parent, const char *key, const char *label,
		  const struct shown_value *value)
{
	static const enum report_kind kinds[VALUE_KINDS] = {
		[VALUE_SIGNED] = REPORT_SIGNED,
		[VALUE_UNSIGNED] = REPORT_UNSIGNED,
		[VALUE_POINTER] = REPORT_ADDRESS,
	};

	if (value->is_unknown)
		report_add(parent, REPORT_UNKNOWN, key, label);
	else if (value->kind == VALUE_STRING)
		return report_string(parent, key, label, value);
	else if (value->enumerator)
		report_text(parent, key, label, value->enumerator);
	else
		report_number(parent, kinds[value->kind], key, label, value->word);
	return false;
}

char *value_text(const struct shown_value *value)
{
	struct report *holder = report_add(NULL, REPORT_OBJECT, NULL, NULL);
	char *text;

	value_report(holder, NULL, NULL, value);
	text = holder->first->kind == REPORT_UNKNOWN ? NULL : report_format_value(holder->first);
	report_free(holder);
	return text;
}
