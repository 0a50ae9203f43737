/* Adds to the C library's names those of include/linux/errno.h, and the aliases. */
#include "probesample/expr/errnos.h"

#include <errno.h>
#include <string.h>

#include "lib/base/alloc.h"

#define FIRST_INTERNAL 512

static const char *const internal[] = {
	"ERESTARTSYS",
	"ERESTARTNOINTR",
	"ERESTARTNOHAND",
	"ENOIOCTLCMD",
	"ERESTART_RESTARTBLOCK",
	"EPROBE_DEFER",
	"EOPENSTALE",
	"ENOPARAM",
	NULL,
	"EBADHANDLE",
	"ENOTSYNC",
	"EBADCOOKIE",
	"ENOTSUPP",
	"ETOOSMALL",
	"ESERVERFAULT",
	"EBADTYPE",
	"EJUKEBOX",
	"EIOCBQUEUED",
	"ERECALLCONFLICT",
	"ENOGRACE",
};

const char *errno_name(uint64_t number)
{
	if (number - FIRST_INTERNAL < ARRAY_SIZE(internal))
		return internal[number - FIRST_INTERNAL];
	return number && number < FIRST_INTERNAL ? strerrorname_np((int)number) : NULL;
}

unsigned int errno_named(const char *name)
{
	if (*name != 'E')
		return 0;
	for (unsigned int number = 1; number < FIRST_INTERNAL + ARRAY_SIZE(internal); number++)
		if (!strcmp(errno_name(number) ?: "", name))
			return number;
	return !strcmp(name, "EWOULDBLOCK") ? EWOULDBLOCK
	       : !strcmp(name, "ENOTSUP")   ? ENOTSUP
	       : !strcmp(name, "EDEADLOCK") ? EDEADLOCK
					    : 0;
}
