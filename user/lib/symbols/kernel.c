/* Builds a timeline of kernel code from kallsyms, /proc/modules and KSYMBOL records. */
#include "lib/symbols/kernel.h"

#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/notes.h"
#include "lib/base/table.h"
#include "lib/base/text.h"
#include "lib/host/modules.h"
#include "lib/symbols/bpf_programs.h"
#include "lib/symbols/kallsyms.h"
#include "lib/symbols/symtab.h"

/* Where the timer's interrupt enters the kernel. */
#ifdef __x86_64__
#define TIMER_ENTRY "asm_sysvec_apic_timer_interrupt"
#else
#define TIMER_ENTRY "el1h_64_irq"
#endif

#define STILL_LOADED UINT64_MAX
/* A program can still be running just after its unregister record. */
#define UNLOAD_GRACE_NS NS_PER_SECOND
/* How long unloaded code is remembered: longer than any stack waits to be symbolized. */
#define FORGET_AFTER_NS (30 * NS_PER_SECOND)

/* A module, or one function generated at run time: a BPF program or a trampoline. */
struct region {
	uint64_t start, end;
	uint64_t loaded_at, unloaded_at;
	enum code_kind kind;
	char *name;
	struct symtab functions;
};

struct kernel_symbols {
	const char *kallsyms_path, *modules_path;
	struct kernel_variable *variables;
	struct symtab core;
	uint64_t text_start, text_end, names_hash;
	VECTOR(struct region) regions;
	/* When /proc/modules was last read, and whether a new module's symbols are still unread. */
	uint64_t modules_seen_at;
	bool has_timer_entry;
	bool modules_are_stale;
	/* Interned names that frames point to, so that the names outlive their regions. */
	struct table names;
};

static struct region *add_region(struct kernel_symbols *symbols, enum code_kind kind,
				 const char *name, uint64_t start, uint64_t size, uint64_t time)
{
	struct region *region = vector_push(&symbols->regions);

	*region = (struct region){ start, start + size, time, STILL_LOADED, kind, xstrdup(name) };
	return region;
}

static struct region *find_loaded(struct kernel_symbols *symbols, enum code_kind kind,
				  uint64_t start)
{
	vector_for_each(region, &symbols->regions)
		if (region->kind == kind && region->start == start &&
		    region->unloaded_at == STILL_LOADED)
			return region;
	return NULL;
}

static void take_module(struct kernel_symbols *symbols, const struct loaded_module *loaded,
			struct table *present)
{
	struct region *module = find_loaded(symbols, CODE_MODULE, loaded->start);

	if (module && strcmp(module->name, loaded->name) != 0) {
		module->unloaded_at = symbols->modules_seen_at;
		module = NULL;
	}
	if (loaded->start && !module) {
		add_region(symbols, CODE_MODULE, loaded->name, loaded->start, loaded->size,
			   symbols->modules_seen_at);
		symbols->modules_are_stale = true;
	}
	table_get(present, &loaded->start, sizeof(loaded->start), 0, NULL);
}

static void read_modules(struct kernel_symbols *symbols, uint64_t now)
{
	module_list modules = modules_read(symbols->modules_path);
	struct table present = { 0 };

	vector_for_each(loaded, &modules)
		take_module(symbols, loaded, &present);
	vector_for_each(region, &symbols->regions)
		if (region->kind == CODE_MODULE && region->unloaded_at == STILL_LOADED &&
		    !table_find(&present, &region->start, sizeof(region->start)))
			region->unloaded_at = now;
	symbols->modules_seen_at = now;
	table_clear(&present, NULL);
	vector_free(&modules);
}

struct listing {
	struct kernel_symbols *symbols;
	bool is_first;
	/* The modules whose symbols are wanted, by name. */
	struct table modules;
	struct symtab generated;
};

/* Nearly half of all names start with "__pfx_", so three characters settle most comparisons. */
static bool is_named(const struct kallsyms_line *line, const char *name)
{
	for (size_t i = 0; i < 3 && name[i]; i++)
		if (line->name[i] != name[i])
			return false;
	return !strcmp(line->name, name);
}

static void take_core_symbol(struct kernel_symbols *symbols, const struct kallsyms_line *line)
{
	if (is_named(line, "_stext"))
		symbols->text_start = line->address;
	if (is_named(line, "_etext"))
		symbols->text_end = line->address;
	symbols->has_timer_entry |= is_named(line, TIMER_ENTRY);
#ifdef __aarch64__
	/* Its name before Linux 5.14. */
	symbols->has_timer_entry |= is_named(line, "el1_irq");
#endif
	if (line->is_code)
		kallsyms_add_to(&symbols->core, line);
	for (struct kernel_variable *wanted = symbols->variables; wanted && wanted->name; wanted++)
		if (is_named(line, wanted->name))
			wanted->address = line->address;
}

static bool take_symbol(void *context, const struct kallsyms_line *line)
{
	struct listing *listing = context;
	struct region **module;

	if (!line->address) {
		if (listing->is_first)
			listing->symbols->names_hash += kallsyms_hash_name(line);
		return true;
	}
	if (!line->module) {
		if (listing->is_first)
			take_core_symbol(listing->symbols, line);
		return true;
	}
	module = table_find(&listing->modules, line->module, strlen(line->module));
	if (module)
		kallsyms_add_to(&(*module)->functions, line);
	else if (!strcmp(line->module, "bpf") || text_starts_with(line->module, "__builtin__"))
		kallsyms_add_to(&listing->generated, line);
	return true;
}

/*
 * Adds BPF programs and trampolines. kallsyms gives no sizes; bpf_prog_info gives those of BPF
 * programs, with CAP_SYS_ADMIN.
 */
static void add_generated(struct kernel_symbols *symbols, struct symtab *generated)
{
	/* A trampoline never outgrows a page. */
	const uint32_t unmeasured_limit = 4096;
	struct table sizes = { 0 };

	symtab_finish(generated, UINT64_MAX);
	if (generated->symbols.count)
		sizes = jitted_functions_list();
	vector_for_each(symbol, &generated->symbols) {
		const struct jitted_function *measured =
			table_find(&sizes, &symbol->start, sizeof(symbol->start));
		uint32_t bound = symbol->size < unmeasured_limit ? symbol->size : unmeasured_limit;

		add_region(symbols, CODE_BPF, symtab_name(generated, symbol), symbol->start,
			   measured ? measured->length : bound, 0);
	}
	table_clear(&sizes, NULL);
}

/* A module's size includes its data, which may lie elsewhere, so end at its last function. */
static void finish_module(struct region *module)
{
	const uint64_t last_function_limit = 4096;
	uint64_t last = module->start;

	vector_for_each(symbol, &module->functions.symbols)
		if (symbol->start > last && symbol->start < module->end)
			last = symbol->start;
	if (module->end > last + last_function_limit)
		module->end = last + last_function_limit;
	symtab_finish(&module->functions, module->end);
}

static void read_kallsyms(struct kernel_symbols *symbols, bool is_first)
{
	struct listing listing = { .symbols = symbols, .is_first = is_first };

	vector_for_each(region, &symbols->regions)
		if (region->kind == CODE_MODULE && region->unloaded_at == STILL_LOADED &&
		    !region->functions.symbols.count)
			*(struct region **)table_get(&listing.modules, region->name,
						     strlen(region->name), sizeof(void *), NULL) =
				region;
	if (kallsyms_for_each(symbols->kallsyms_path, take_symbol, &listing))
		log_verbose("%s", error_message());
	table_for_each(struct region *, module, &listing.modules)
		finish_module(*module);
	if (is_first) {
		symtab_finish(&symbols->core, symbols->text_end);
		add_generated(symbols, &listing.generated);
	}
	symbols->modules_are_stale = false;
	symtab_free(&listing.generated);
	table_clear(&listing.modules, NULL);
}

struct kernel_symbols *kernel_symbols_new(const char *kallsyms_path, const char *modules_path,
					  struct kernel_variable *variables)
{
	struct kernel_symbols *symbols = xcalloc(1, sizeof(*symbols));

	symbols->kallsyms_path = kallsyms_path;
	symbols->modules_path = modules_path;
	symbols->variables = variables;
	read_modules(symbols, 0);
	read_kallsyms(symbols, true);
	symbols->variables = NULL;
	return symbols;
}

struct kernel_symbols *kernel_symbols_of_host(struct kernel_variable *variables)
{
	if (kallsyms_require_addresses())
		note_warn("kernel_addresses_hidden", "%s", error_message());
	return kernel_symbols_new(KALLSYMS_PATH, MODULES_PATH, variables);
}

int kernel_symbols_require_entries(const struct kernel_symbols *symbols)
{
	/* With hidden addresses nothing is named, so nothing is blamed. */
	if (symbols->has_timer_entry || !symbols->core.symbols.count)
		return 0;
	return error_host("this kernel has no " TIMER_ENTRY ", so an interrupt cannot be told from "
			  "the code that it interrupts: boot Linux 5.10 or later");
}

int kernel_require_entries(void)
{
	struct kernel_symbols *symbols = kernel_symbols_new(KALLSYMS_PATH, MODULES_PATH, NULL);
	int err = kernel_symbols_require_entries(symbols);

	kernel_symbols_free(symbols);
	return err;
}

static void forget_unloaded(struct kernel_symbols *symbols, uint64_t up_to)
{
	size_t kept = 0;

	vector_for_each(region, &symbols->regions) {
		if (region->unloaded_at > up_to) {
			symbols->regions.items[kept++] = *region;
		} else {
			free(region->name);
			symtab_free(&region->functions);
		}
	}
	symbols->regions.count = kept;
	/* Otherwise a burst of BPF programs would keep its room for good. */
	if (kept < symbols->regions.capacity / 4) {
		symbols->regions.capacity = kept + 1;
		symbols->regions.items =
			xreallocarray(symbols->regions.items, kept + 1, sizeof(struct region));
	}
}

void kernel_symbols_free(struct kernel_symbols *symbols)
{
	if (!symbols)
		return;
	forget_unloaded(symbols, STILL_LOADED);
	vector_free(&symbols->regions);
	symtab_free(&symbols->core);
	table_clear(&symbols->names, NULL);
	free(symbols);
}

void kernel_symbols_apply(struct kernel_symbols *symbols, const struct perf_ksymbol *record,
			  uint64_t time)
{
	struct region *old = find_loaded(symbols, CODE_BPF, record->start);

	if (old)
		old->unloaded_at = time;
	if (!(record->flags & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER))
		add_region(symbols, CODE_BPF, record->name, record->start, record->size, time);
}

void kernel_symbols_refresh(struct kernel_symbols *symbols, uint64_t now)
{
	read_modules(symbols, now);
	if (symbols->modules_are_stale)
		read_kallsyms(symbols, false);
	if (now > FORGET_AFTER_NS)
		forget_unloaded(symbols, now - FORGET_AFTER_NS);
}

/*
 * Chooses between overlapping regions: first one still loaded at `time`, then a BPF region (whose
 * bounds are exact) over a module, then the one loaded later.
 */
static bool is_better(const struct region *region, const struct region *than, uint64_t time)
{
	if (!than)
		return true;
	if ((region->unloaded_at >= time) != (than->unloaded_at >= time))
		return region->unloaded_at >= time;
	return region->kind != than->kind ? region->kind == CODE_BPF
					  : region->loaded_at >= than->loaded_at;
}

static const struct region *find_region(const struct kernel_symbols *symbols, uint64_t address,
					uint64_t time)
{
	const struct region *best = NULL;

	vector_for_each(region, &symbols->regions)
		if (address >= region->start && address < region->end &&
		    time >= region->loaded_at &&
		    (time <= region->unloaded_at || time - region->unloaded_at < UNLOAD_GRACE_NS) &&
		    is_better(region, best, time))
			best = region;
	return best;
}

static void name_from(struct frame *frame, const struct symtab *symtab)
{
	const struct symbol *symbol = symtab_find(symtab, frame->address);

	if (symbol) {
		frame->function = symtab_name(symtab, symbol);
		frame->function_start = symbol->start;
		frame->function_size = symbol->size;
	}
}

static const char *object_of_generated(const char *name)
{
	if (text_starts_with(name, "bpf_prog_"))
		return "[bpf]";
	return text_starts_with(name, "bpf_") ? "[bpf trampoline]" : "[kernel trampoline]";
}

struct frame kernel_symbols_find(struct kernel_symbols *symbols, uint64_t address, uint64_t time)
{
	struct frame frame = { .address = address, .code_address = address };
	const struct region *region;

	if (address >= symbols->text_start && address < symbols->text_end) {
		frame.kind = CODE_KERNEL;
		frame.object = "[kernel]";
		name_from(&frame, &symbols->core);
		return frame;
	}
	region = find_region(symbols, address, time);
	if (!region)
		return frame;
	frame.kind = region->kind;
	if (region->kind == CODE_BPF) {
		frame.object = object_of_generated(region->name);
		frame.function = region->name;
		frame.function_start = region->start;
		frame.function_size = (uint32_t)(region->end - region->start);
	} else {
		frame.object = table_intern(&symbols->names, region->name);
		name_from(&frame, &region->functions);
	}
	if (frame.function)
		frame.function = table_intern(&symbols->names, frame.function);
	return frame;
}

bool frame_is_interrupt_entry(const struct frame *frame)
{
	static const char *const entries[] = {
		"asm_sysvec_*",		"asm_common_interrupt", "asm_fred_entrypoint_*",
		"el[01][ht]_64_[if]?q", "el[01]_irq",		NULL,
	};

	return frame->function && (frame->function[0] == 'a' || frame->function[0] == 'e') &&
	       text_matches_any(frame->function, entries);
}

bool function_is_exception_entry(const char *function)
{
	return function && (frame_is_interrupt_entry(&(struct frame){ .function = function }) ||
			    text_starts_with(function, "asm_exc_") ||
			    !strcmp(function, "el1h_64_sync") || !strcmp(function, "el1_sync"));
}

void kernel_symbols_name_stack(struct kernel_symbols *symbols, const uint64_t *addresses,
			       size_t count, uint64_t time, struct frame *frames)
{
	for (size_t i = 0; i < count; i++) {
		/* Look up a return address minus 1: it can be the start of the next function. */
		bool is_return_address =
			i && addresses[i] && !function_is_exception_entry(frames[i - 1].function);

		frames[i] = kernel_symbols_find(symbols, addresses[i] - is_return_address, time);
		frames[i].address = addresses[i];
	}
}

struct kernel_identity kernel_symbols_identity(const struct kernel_symbols *symbols)
{
	struct kernel_identity identity = { build_id_of_kernel(NULL), symbols->text_start,
					    symbols->text_end, symbols->names_hash };
	size_t count = symbols->core.symbols.count;

	for (size_t i = 0; count && i < KERNEL_LANDMARKS; i++) {
		const struct symbol *symbol =
			&symbols->core.symbols.items[(2 * i + 1) * count / KERNEL_LANDMARKS / 2];

		if (symbol->start >= symbols->text_start && symbol->start < symbols->text_end)
			identity.landmarks[identity.landmark_count++] = (struct kernel_landmark){
				symtab_name(&symbols->core, symbol),
				symbol->start - symbols->text_start,
			};
	}
	return identity;
}
