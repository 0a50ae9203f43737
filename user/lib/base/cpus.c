/* Iterates over CPU bitmaps, and converts them to and from CPU lists. */
#include "lib/base/cpus.h"

#include <ctype.h>
#include <stdlib.h>

#include "lib/base/alloc.h"
#include "lib/base/file.h"

unsigned int cpu_set_next(const struct cpu_set *set, unsigned int cpu)
{
	while (cpu < TARGET_MAX_CPUS) {
		uint64_t rest = set->bits[cpu / 64] >> (cpu % 64);

		if (rest)
			return cpu + (unsigned int)__builtin_ctzll(rest);
		cpu = (cpu / 64 + 1) * 64;
	}
	return TARGET_MAX_CPUS;
}

unsigned int cpu_set_count(const struct cpu_set *set)
{
	unsigned int count = 0;

	for (size_t i = 0; i < ARRAY_SIZE(set->bits); i++)
		count += (unsigned int)__builtin_popcountll(set->bits[i]);
	return count;
}

static bool parse_cpu(const char **text, unsigned int *cpu)
{
	unsigned long value;
	char *end;

	if (!isdigit((unsigned char)**text))
		return false;
	value = strtoul(*text, &end, 10);
	*text = end;
	*cpu = (unsigned int)value;
	return value < TARGET_MAX_CPUS;
}

bool cpu_set_parse(struct cpu_set *set, const char *text)
{
	*set = (struct cpu_set){ 0 };
	while (*text) {
		unsigned int first, last;

		if (!parse_cpu(&text, &first))
			return false;
		last = first;
		if (*text == '-') {
			text++;
			if (!parse_cpu(&text, &last) || last < first)
				return false;
		}
		while (first <= last)
			cpu_set_add(set, first++);
		if (*text && (*text++ != ',' || !*text))
			return false;
	}
	return true;
}

char *cpu_set_format(const struct cpu_set *set)
{
	char *text = NULL;

	cpu_set_for_each(cpu, set) {
		if (!cpu || !cpu_set_has(set, cpu - 1))
			xappendf(&text, ",", "%u", cpu);
		else if (!cpu_set_has(set, cpu + 1))
			xappendf(&text, "-", "%u", cpu);
	}
	return text ? text : xstrdup("");
}

bool cpu_set_read(struct cpu_set *set, const char *name)
{
	char *text = file_read("/sys/devices/system/cpu/%s", name);
	bool ok = text && cpu_set_parse(set, text);

	if (!ok)
		*set = (struct cpu_set){ 0 };
	free(text);
	return ok;
}
