/* Opens the report file or stdout, truncates it at the first write, and checks for errors. */
#include "lib/output/output.h"

#include <errno.h>
#include <unistd.h>

#include "lib/base/paths.h"

int output_open(struct output *output, const char *path, renderer *render)
{
	int fd;

	*output = (struct output){ stdout, "standard output", render, false };
	if (!path)
		return path_check_output_fd(STDOUT_FILENO, output->name);
	fd = path_open_output(path);
	if (fd < 0)
		return fd;
	output->file = fdopen(fd, "w");
	output->name = path;
	output->holds_old_contents = true;
	return output->file ? 0 : error_system(errno, "cannot write %s", path);
}

static int write_error(struct output *output)
{
	output->errnum = output->errnum ?: errno;
	return error_system(output->errnum, "cannot write to %s", output->name);
}

int output_begin(struct output *output)
{
	/* ftruncate() gives EINVAL for a pipe or a device, which needs no truncating. */
	bool failed =
		output->holds_old_contents && ftruncate(fileno(output->file), 0) && errno != EINVAL;

	output->holds_old_contents = false;
	return failed ? write_error(output) : 0;
}

int output_write(struct output *output, struct report *report)
{
	int err = output_begin(output);

	if (!err)
		output->render(report, output->file);
	output->has_notes |= report_find(report, "notes") != NULL;
	report_free(report);
	return !err && ferror(output->file) ? write_error(output) : err;
}

int output_flush(struct output *output)
{
	return fflush(output->file) || ferror(output->file) ? write_error(output) : 0;
}

int output_finish(struct output *output)
{
	int err = output_begin(output) ?: output_flush(output);

	if (output->file != stdout && fclose(output->file) && !err)
		err = write_error(output);
	output->file = NULL;
	return err;
}
