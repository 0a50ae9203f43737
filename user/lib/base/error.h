/*
 * Error reporting, exit statuses and logging.
 *
 * The code that knows the cause of a failure sets the current error, and its callers pass the
 * negative errno up. Only the top level prints it, so a failure that has a fallback stays quiet.
 */
#pragma once

#include <stdbool.h>

#define PRINTF_LIKE(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))

enum exit_status {
	STATUS_DONE = 0,
	STATUS_FAILED = 1,
	STATUS_USAGE = 2,
	STATUS_UNSUPPORTED = 3,
	STATUS_LIMIT_EXCEEDED = 4,
	STATUS_COMMAND_FAILED = 5,
};

/*
 * Each sets the current error and its exit status, and returns a negative errno. It is safe to pass
 * error_message() as an argument.
 */
int error_usage(const char *format, ...) PRINTF_LIKE(1);
int error_host(const char *format, ...) PRINTF_LIKE(1);
int error_failed(const char *format, ...) PRINTF_LIKE(1);
/* Appends the description of `errnum`, of either sign. */
int error_system(int errnum, const char *format, ...) PRINTF_LIKE(2);

/* strerror() for an errno of either sign, including the kernel-internal ENOTSUPP. */
const char *error_describe(int errnum);
const char *error_message(void);
enum exit_status error_status(void);
/* Prints the current error and returns the status to exit with. */
int error_print(void);

extern bool log_is_verbose;

/* One line on stderr, after the program's name, with control characters escaped. */
void log_note(const char *format, ...) PRINTF_LIKE(1);
void log_verbose(const char *format, ...) PRINTF_LIKE(1);
