/* Generates a function that calls malloc(4242), and names it as a JIT runtime does. x86-64 only. */
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "workload.h"

#define MARKUP "JS:<img src=x onerror=alert(1)></script>;\033[2J"

static void *volatile sink;

static OWN_FRAME void allocate(void)
{
	sink = malloc(4242);
	NO_TAIL_CALL();
}

static void write_text(const void *code, const char *name, const char *end)
{
	char path[64];
	FILE *map;

	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
	map = fopen(path, "a");
	require(map != NULL, path);
	fprintf(map, "%lx 8 %s%s", (unsigned long)code, name, end);
	fclose(map);
}

static void write_name(const void *code, const char *name)
{
	write_text(code, name, "\n");
}

static char *generate(void)
{
	/* push %rbp; mov %rsp, %rbp; call *%rdi; pop %rbp; ret */
	static const char function[8] = "\x55\x48\x89\xe5\xff\xd7\x5d\xc3";
	char *code = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	require(code != MAP_FAILED, "mmap");
	memcpy(code, function, sizeof(function));
	memcpy(code + 64, function, sizeof(function));
	return code;
}

/* The pause lets the recorder read the JIT's perf map file before it changes. */
static OWN_FRAME void call(char *code, long pause_us)
{
	((void (*)(void (*)(void)))code)(allocate);
	usleep((useconds_t)pause_us);
	NO_TAIL_CALL();
}

/* A named function, another at the same address, and one with no name just after them. */
static void run_named(long pause_us, long unused)
{
	char *code = generate();

	(void)unused;
	write_name(code, "first");
	call(code, pause_us);
	write_name(code, MARKUP);
	call(code, pause_us);
	call(code + 64, pause_us);
}

static void name_at_exit(long pause_us, long unused)
{
	char *code = generate();

	(void)unused;
	call(code, pause_us);
	write_name(code, "late");
}

static void name_without_newline(long pause_us, long unused)
{
	char *code = generate();

	(void)unused;
	write_text(code, "last", "");
	call(code, pause_us);
}

static void run_unnamed(long pause_us, long unused)
{
	(void)unused;
	call(generate(), pause_us);
}

int main(int argc, char **argv)
{
	static const struct mode modes[] = {
		{ "named", run_named },
		{ "late", name_at_exit },
		{ "no-newline", name_without_newline },
		{ "unnamed", run_unnamed },
		{ 0 },
	};

	return run_mode(modes, argc, argv);
}
