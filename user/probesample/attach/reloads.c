/* Tells which hooks are in which module, and moves them to the module's new address. */
#include "probesample/attach/reloads.h"

#include <sys/stat.h>

#include "lib/base/file.h"
#include "lib/base/notes.h"
#include "probesample/attach/kprobe.h"

/* No errno, and no other number that a user is likely to write, is this far below 0. */
#define HIGHEST_ADDRESS (-(INT64_C(1) << 20))

/* Loading a module ends with a uevent. */
static long read_uevent_number(void)
{
	return file_read_number("/sys/kernel/uevent_seqnum", -1);
}

static uint64_t inode_of(const char *module)
{
	char *path = xasprintf("/sys/module/%s", module);
	struct stat status = { 0 };

	stat(path, &status);
	free(path);
	return status.st_ino;
}

/* A module's size counts its data, which can lie elsewhere. So the nearest start decides. */
static struct watched_module *module_of(const struct reloads *reloads, const struct sites *sites,
					const struct hook *hook)
{
	struct watched_module *found = NULL;

	vector_for_each(module, &reloads->modules) {
		const struct loaded_module *loaded = &module->loaded;

		if (hook->place ? hook->place - loaded->start < loaded->size &&
					  (!found || loaded->start > found->loaded.start)
				: sites->all.items[hook->site].module == loaded->name)
			found = module;
	}
	return found;
}

static void add_hooks(struct reloads *reloads, const struct sites *sites, struct program *program)
{
	for (size_t i = 0; i < program->hooks.count; i++) {
		struct watched_module *module = module_of(reloads, sites, &program->hooks.items[i]);

		if (module && !module->hooks.count)
			module->build_id = build_id_of_kernel(module->loaded.name);
		if (module)
			*vector_push(&module->hooks) = (struct module_hook){ program, i };
	}
}

void reloads_open(struct reloads *reloads, struct probes *probes)
{
	module_list modules;

	reloads->last_uevent = read_uevent_number();
	modules = modules_read(MODULES_PATH);
	vector_for_each(loaded, &modules)
		*vector_push(&reloads->modules) =
			(struct watched_module){ *loaded, inode_of(loaded->name) };
	vector_free(&modules);
	for (enum stage stage = 0; !stage_is_of_callee(stage); stage++)
		table_for_each(struct program, program, &probes->programs->all)
			if (program->stage == stage && stage != STAGE_TRACEPOINT)
				add_hooks(reloads, probes->sites, program);
}

static bool has_callee_hook(const struct reloads *reloads, const struct probes *probes,
			    const struct watched_module *module)
{
	table_for_each(struct program, program, &probes->programs->all)
		for (size_t i = 0; stage_is_of_callee(program->stage) && i < program->hooks.count;
		     i++)
			if (module_of(reloads, probes->sites, &program->hooks.items[i]) == module)
				return true;
	return false;
}

/* A site's code has the addresses of the variables that it reads as constants. */
static bool has_kernel_address(const struct program *program)
{
	size_t size;
	const struct bpf_insn *code = table_key(program, &size);

	for (size_t i = 0; i < size / sizeof(*code); i++) {
		bool is_wide = code[i].code == (BPF_LD | BPF_DW);
		int64_t number =
			is_wide ? (int64_t)((uint64_t)code[i + 1].imm << 32 | (uint32_t)code[i].imm)
				: code[i].imm;

		if (number >> 48 == -1 && number < HIGHEST_ADDRESS)
			return true;
		i += is_wide;
	}
	return false;
}

/* Why the hooks would be wrong at the module's new address, as a clause; or NULL. */
static const char *obstacle_of(const struct watched_module *module)
{
	struct build_id now = build_id_of_kernel(module->loaded.name);

	if (!build_id_equals(&now, &module->build_id))
		return "it may be another build";
	vector_for_each(hook, &module->hooks) {
		if (hook->program->is_linked)
			return "its probes shared a link with others";
		if (has_kernel_address(hook->program))
			return "its variables may have moved";
	}
	return NULL;
}

static int follow(struct reloads *reloads, struct probes *probes, struct watched_module *module,
		  const struct loaded_module *now)
{
	bool has_callees = has_callee_hook(reloads, probes, module);
	const char *obstacle;
	int err = 0;

	if (!module->hooks.count && !has_callees)
		return 0;
	probes->module_reloads++;
	obstacle = has_callees ? "--calls has hooks in it" : obstacle_of(module);
	if (obstacle) {
		probes->has_detached = true;
		note_warn(
			"module_reloaded",
			"the module %s was loaded again, and cannot be probed anew since %s: later "
			"calls are not counted",
			now->name, obstacle);
		return 0;
	}
	vector_for_each(place, &module->hooks) {
		struct hook *hook = &place->program->hooks.items[place->index];

		probes_close_hook(probes, place->program, hook);
		hook->place += hook->place ? now->start - module->loaded.start : 0;
		err = err ?: kprobe_attach_hook(probes, place->program, hook);
	}
	note_warn("module_reloaded",
		  "the module %s was loaded again, and is probed anew: its first calls may be "
		  "missing",
		  now->name);
	return err;
}

int reloads_poll(struct reloads *reloads, struct probes *probes)
{
	long uevent = reloads->modules.count ? read_uevent_number() : reloads->last_uevent;
	module_list modules;
	int err = 0;

	if (uevent == reloads->last_uevent)
		return 0;
	reloads->last_uevent = uevent;
	modules = modules_read(MODULES_PATH);
	vector_for_each(now, &modules) {
		vector_for_each(module, &reloads->modules) {
			uint64_t inode = module->loaded.name == now->name ? inode_of(now->name) : 0;

			if (err || !inode || inode == module->inode || !now->is_live)
				continue;
			err = follow(reloads, probes, module, now);
			module->loaded = *now;
			module->inode = inode;
		}
	}
	vector_free(&modules);
	return err;
}

void reloads_close(struct reloads *reloads)
{
	vector_for_each(module, &reloads->modules)
		vector_free(&module->hooks);
	vector_free(&reloads->modules);
}
