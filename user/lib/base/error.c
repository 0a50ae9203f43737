/* Holds the process-wide current error, and writes log lines to stderr. */
#include "lib/base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/alloc.h"
#include "lib/base/text.h"

bool log_is_verbose;

static char *current_message;
static enum exit_status current_status = STATUS_FAILED;

static void error_set(enum exit_status status, char *message)
{
	free(current_message);
	current_message = message;
	current_status = status;
}

#define FORMAT_ARGUMENTS(text, format)                                                             \
	do {                                                                                       \
		va_list arguments;                                                                 \
		va_start(arguments, format);                                                       \
		(text) = xvasprintf(format, arguments);                                            \
		va_end(arguments);                                                                 \
	} while (0)

int error_usage(const char *format, ...)
{
	char *text;

	FORMAT_ARGUMENTS(text, format);
	error_set(STATUS_USAGE, text);
	return -EINVAL;
}

int error_host(const char *format, ...)
{
	char *text;

	FORMAT_ARGUMENTS(text, format);
	error_set(STATUS_UNSUPPORTED, text);
	return -EOPNOTSUPP;
}

int error_failed(const char *format, ...)
{
	char *text;

	FORMAT_ARGUMENTS(text, format);
	error_set(STATUS_FAILED, text);
	return -EIO;
}

const char *error_describe(int errnum)
{
	const int kernel_enotsupp = 524;

	return strerror(abs(errnum) == kernel_enotsupp ? EOPNOTSUPP : abs(errnum));
}

int error_system(int errnum, const char *format, ...)
{
	char *text;

	errnum = errnum ? abs(errnum) : EIO;
	FORMAT_ARGUMENTS(text, format);
	error_set(STATUS_FAILED, xasprintf("%s: %s", text, error_describe(errnum)));
	free(text);
	return -errnum;
}

const char *error_message(void)
{
	return current_message ? current_message : "unknown error";
}

enum exit_status error_status(void)
{
	return current_status;
}

int error_print(void)
{
	log_note("%s", error_message());
	return (int)current_status;
}

static void log_line(char *text)
{
	char *safe = text_for_terminal(text);

	fprintf(stderr, "%s: %s\n", program_invocation_short_name, safe);
	free(safe);
	free(text);
}

void log_note(const char *format, ...)
{
	char *text;

	FORMAT_ARGUMENTS(text, format);
	log_line(text);
}

void log_verbose(const char *format, ...)
{
	char *text;

	if (!log_is_verbose)
		return;
	FORMAT_ARGUMENTS(text, format);
	log_line(text);
}
