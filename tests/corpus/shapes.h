/* Every function that the tests probe starts with t_. */
#pragma once

struct pair {
	int low;
	long high;
};

struct mixed {
	double weight;
	short count;
};

struct large {
	long words[4];
};

enum colour {
	RED,
	GREEN = 5,
	BLUE = -2
};

struct item {
	struct item *next;
	const char *name;
	enum colour colour;
	unsigned int flag : 1;
	int level : 5;
	unsigned long wide : 40;
	union {
		short grid[2][3];
		char label[12];
	};
};

extern volatile long sink;

#define APART __attribute__((noinline))

static inline void t_shared(int amount, const struct item *item)
{
	sink = amount;
	sink = item->level;
}

void from_other_file(int seed, const struct item *item);
long t_across(long amount, unsigned char tiny);
