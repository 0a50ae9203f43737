/* Infers the preemption model from debugfs, uname, /proc/cmdline and the kernel config. */
#include "lib/host/preemption.h"

#include <linux/mount.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>
#include <zlib.h>

#include "lib/base/alloc.h"
#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/host/btf.h"

static const struct {
	enum preemption_model model;
	const char *name, *config;
} models[] = {
	{ MODEL_NONE, "none", "\nCONFIG_PREEMPT_NONE=y" },
	{ MODEL_VOLUNTARY, "voluntary", "\nCONFIG_PREEMPT_VOLUNTARY=y" },
	{ MODEL_FULL, "full", "\nCONFIG_PREEMPT=y" },
	{ MODEL_LAZY, "lazy", "\nCONFIG_PREEMPT_LAZY=y" },
};

const char *model_name(enum preemption_model model)
{
	for (size_t i = 0; i < ARRAY_SIZE(models); i++)
		if (models[i].model == model)
			return models[i].name;
	if (model == MODEL_NOT_PREEMPTIBLE)
		return "none or voluntary";
	return model == MODEL_RT ? "rt" : NULL;
}

/* The model whose name makes `word` equal to `before` + name + `after`. */
static enum preemption_model named_in(const char *word, const char *before, const char *after)
{
	if (!text_starts_with(word, before))
		return MODEL_UNKNOWN;
	word += strlen(before);
	for (size_t i = 0; i < ARRAY_SIZE(models); i++)
		if (text_starts_with(word, models[i].name) &&
		    !strcmp(word + strlen(models[i].name), after))
			return models[i].model;
	return MODEL_UNKNOWN;
}

static enum preemption_model live_model(const char *debugfs)
{
	char *copy = xstrdup(debugfs ?: ""), *rest = copy, *word;
	enum preemption_model model = MODEL_UNKNOWN;

	while (!model && (word = strsep(&rest, " ")))
		model = named_in(word, "(", ")");
	free(copy);
	return model;
}

static enum preemption_model configured(const char *config)
{
	for (size_t i = 0; config && i < ARRAY_SIZE(models); i++)
		if (strstr(config, models[i].config))
			return models[i].model;
	return MODEL_UNKNOWN;
}

static bool offers_voluntary(const char *config)
{
	return config && (strstr(config, "CONFIG_PREEMPT_VOLUNTARY ") ||
			  strstr(config, "CONFIG_PREEMPT_VOLUNTARY="));
}

/*
 * The kernel ignores a preempt= mode that it does not offer (see sched_dynamic_mode()): lazy before
 * Linux 6.13, and from 7.0 none and voluntary on architectures that have lazy. A kernel without
 * voluntary lacks even the "# CONFIG_PREEMPT_VOLUNTARY is not set" line in its config.
 */
static enum preemption_model booted_model(const struct model_evidence *evidence)
{
	char *copy = xstrdup(evidence->command_line ?: ""), *rest = copy, *word;
	enum preemption_model model = configured(evidence->config);

	/* What follows -- is for init. */
	while ((word = strsep(&rest, " ")) && strcmp(word, "--") != 0) {
		enum preemption_model asked = named_in(word, "preempt=", "");

		if (!asked || (asked == MODEL_LAZY && !evidence->knows_lazy))
			continue;
		if (model_preempts_kernel(asked) || !evidence->knows_lazy ||
		    offers_voluntary(evidence->config))
			model = asked;
		else if (!evidence->config)
			model = MODEL_UNKNOWN;
	}
	free(copy);
	return model;
}

enum preemption_model model_from(const struct model_evidence *evidence)
{
	const char *version = evidence->version ? evidence->version : "";
	enum preemption_model live = live_model(evidence->debugfs);

	if (strstr(version, " PREEMPT_RT"))
		return MODEL_RT;
	if (live)
		return live;
	if (strstr(version, " PREEMPT_DYNAMIC"))
		return booted_model(evidence);
	if (strstr(version, " PREEMPT"))
		return MODEL_FULL;
	return configured(evidence->config) ?: MODEL_NOT_PREEMPTIBLE;
}

/* Returns the kernel config's CONFIG_PREEMPT lines. gzopen() reads uncompressed files too. */
static char *read_config(const char *release)
{
	char *path = xasprintf("/boot/config-%s", release), *lines = NULL, line[256];
	gzFile file = gzopen("/proc/config.gz", "re") ?: gzopen(path, "re");

	while (file && gzgets(file, line, sizeof(line)))
		if (strstr(line, "CONFIG_PREEMPT"))
			xappendf(&lines, "", "\n%s", line);
	if (file)
		gzclose(file);
	free(path);
	return lines;
}

/*
 * Containers have no debugfs mounted. A detached mount from fsmount() is invisible to other
 * processes, and disappears when its descriptor is closed.
 */
static char *read_through_own_debugfs(void)
{
	int context = (int)syscall(SYS_fsopen, "debugfs", FSOPEN_CLOEXEC), root = -1;
	char *text = NULL;

	if (context < 0)
		return NULL;
	if (!syscall(SYS_fsconfig, context, FSCONFIG_CMD_CREATE, NULL, NULL, 0))
		root = (int)syscall(SYS_fsmount, context, FSMOUNT_CLOEXEC, MOUNT_ATTR_RDONLY);
	if (root >= 0) {
		text = file_read("/proc/self/fd/%d/sched/preempt", root);
		close(root);
	}
	close(context);
	return text;
}

enum preemption_model model_of_host(void)
{
	char *debugfs = file_read("/sys/kernel/debug/sched/preempt") ?: read_through_own_debugfs();
	char *command_line = file_read("/proc/cmdline"), *config;
	enum preemption_model model;
	struct utsname names;

	uname(&names);
	config = debugfs ? NULL : read_config(names.release);
	model = model_from(&(struct model_evidence){
		names.version, debugfs, command_line, config,
		!debugfs && host_has_enumerator("preempt_dynamic_lazy") });
	free(debugfs);
	free(command_line);
	free(config);
	return model;
}
