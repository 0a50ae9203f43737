/*
 * Values for casts, globals of other files, and the functions that display. Built once with SECOND.
 */
#include <arpa/inet.h>
#include <errno.h>
#include <linux/types.h>

#ifdef SECOND
typedef struct {
	int limit;
	char name[8];
} settings_t;

settings_t settings = { 64, "fast" };
static volatile int level = 2, only_here = 22;

int second(void)
{
	return level + only_here;
}
#elif defined(THIRD)
static volatile int level = 3;

int third(void)
{
	return level;
}
#else
#define PROBED __attribute__((weak))

enum colour {
	RED,
	GREEN
};

struct point {
	short x;
	long y;
};

struct shape {
	struct point corner;
	enum colour colour;
	unsigned int flag : 1;
	int depth : 5;
	char label[6];
	float ratio;
	double area;
	unsigned char bytes[3];
	struct shape *next;
};

struct header {
	__be16 port;
	__be32 address;
	struct in6_addr address6;
};

int second(void);
int third(void);
int draw(struct shape *shape, void *opaque, struct point at, int *numbers);
int route(struct header *header, struct sockaddr *peer, int (*callback)(void));
void *find(unsigned int key);
long many(long a, long b, long c, long d, long e, long f, long g, long h, long i, long j);

PROBED int draw(struct shape *shape, void *opaque, struct point at, int *numbers)
{
	return shape && opaque && numbers ? at.x + (int)at.y : 0;
}

PROBED int route(struct header *header, struct sockaddr *peer, int (*callback)(void))
{
	return header->port && peer ? callback() : 0;
}

PROBED void *find(unsigned int key)
{
	return key ? (void *)-ENOENT : &errno;
}

PROBED long many(long a, long b, long c, long d, long e, long f, long g, long h, long i, long j)
{
	return a + b + c + d + e + f + g + h + i + j;
}

int main(void)
{
	struct shape last = { { 5, 6 }, RED }, first = { { -1, 2 }, GREEN,	   1,
							 -3,	    "box",	   0.1f,
							 0.1 + 0.2, { 1, 0, 255 }, &last };
	struct header header = { htons(8080), inet_addr("10.1.2.3") };
	struct sockaddr_in peer = { AF_INET, htons(53), { inet_addr("192.0.2.7") } };
	struct sockaddr_in6 peer6 = { AF_INET6, htons(53), 0, in6addr_loopback };
	int numbers[] = { 10, 20, 30 };

	inet_pton(AF_INET6, "2001:db8::5", &header.address6);
	draw(&first, &last, (struct point){ -7, 8 }, numbers);
	draw(&last, &first, (struct point){ 1, 2 }, numbers);
	route(&header, (struct sockaddr *)&peer, second);
	route(&header, (struct sockaddr *)&peer6, third);
	find(0);
	find(1);
	return many(1, 2, 3, 4, 5, 6, 7, 8, 9, 10) != 55;
}
#endif
