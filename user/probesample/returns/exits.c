/* Walks from a function through everything that it can jump to, and collects the returns. */
#include "probesample/returns/exits.h"

#include "probesample/returns/parts.h"
#include "probesample/sites/placement.h"

struct walk {
	const struct exit_finder *finder;
	struct site *site;
	struct code_unit *home;
	/* The parts that have been reached, in order; and the arrivals that have a probe. */
	struct table reached, arrivals;
};

struct reached_part {
	struct code_unit *unit;
	const struct part *part;
};

static void give_up(struct walk *walk, const char *reason)
{
	walk->site->returns.unfollowed = walk->site->returns.unfollowed ?: reason;
}

static void give_up_in(struct walk *walk, const char *name, const char *reason)
{
	give_up(walk, intern_and_free(xasprintf("%s %s", name, reason)));
}

/* The point's `place` is an address. */
static void add_exit(struct walk *walk, const struct code_unit *unit, struct exit_point point)
{
	if (unit->code.file) {
		point.file = sites_index_of_file(walk->finder->sites, unit->code.file);
		elf_file_offset_of(unit->code.file, point.place, &point.place);
	}
	*vector_push(&walk->site->returns.exits) = point;
}

static void add_point(struct walk *walk, enum exit_kind kind, const struct code_unit *unit,
		      uint64_t address)
{
	add_exit(walk, unit, (struct exit_point){ kind, .place = address });
}

static bool reach(struct walk *walk, struct code_unit *unit, uint64_t address)
{
	struct reached_part reached = { unit, part_at(unit, address) };

	if (reached.part)
		*(struct reached_part *)table_get(&walk->reached, &reached, sizeof(reached),
						  sizeof(reached), NULL) = reached;
	return reached.part != NULL;
}

static void add_arrival(struct walk *walk, const struct destination *destination)
{
	const uint64_t key[] = { (uintptr_t)destination->unit, destination->address };
	struct site entry = { SITE_ENTRY, destination->address };
	struct code *code = &destination->unit->code;
	const struct probe_position *position;
	struct function function;
	bool is_new;

	table_get(&walk->arrivals, key, sizeof(key), 0, &is_new);
	if (!is_new)
		return;
	code_decode_function(code, entry.address, &function);
	site_place(&entry, code, &function);
	function_free(&function);
	vector_free(&entry.faulting_offsets);
	position =
		entry.emulated.stack_change || (entry.emulated.changed_registers & CALL_REGISTERS)
			? &entry.nearest
			: &entry.emulated;
	/* Without this probe, a call that is unwound from there counts as lost. */
	if (!entry.skipped)
		add_point(walk, EXIT_ARRIVAL, destination->unit,
			  entry.address + (uint64_t)position->distance);
}

static void follow_got_jump(struct walk *walk, const struct reached_part *from,
			    const struct got_jump *jump)
{
	destination_list destinations = { 0 };
	const char *problem = walk->finder->resolve_slot(walk->finder->context, from->unit,
							 jump->slot, &destinations);
	bool may_be_interposed = false;

	vector_for_each(destination, &destinations) {
		if (!reach(walk, destination->unit, destination->address))
			problem = "makes a tail call to code of unknown extent";
		else if (destination->may_be_interposed)
			add_arrival(walk, destination);
		may_be_interposed |= destination->may_be_interposed;
		if (jump->can_be_probed && destination->unit == walk->home &&
		    destination->address == walk->site->address)
			add_point(walk, EXIT_REENTRY, from->unit, jump->address);
	}
	if (may_be_interposed && !jump->can_be_probed)
		problem = "makes a tail call by an instruction that cannot be probed";
	else if (may_be_interposed)
		add_point(walk, EXIT_DEPARTURE, from->unit, jump->address);
	if (problem)
		give_up_in(walk, from->part->name, problem);
	vector_free(&destinations);
}

static void take_part(struct walk *walk, const struct reached_part *reached)
{
	const struct part *part = reached->part;
	struct site *site = walk->site;
	bool is_home = reached->unit == walk->home;
	bool is_own = is_home && site->address >= part->start && site->address < part->end;

	if (part->problem)
		give_up(walk, part->problem);
	vector_for_each(known, &part->returns) {
		struct exit_point point = *known;

		point.kind = is_own ? EXIT_OWN : EXIT_OF_CALLEE;
		add_exit(walk, reached->unit, point);
	}
	/* Go's jump back to the entry is its stack check's, which the probe comes after. */
	site->returns.may_reenter |=
		is_own && !reached->unit->code.is_go && part->first_target &&
		part->first_target <= site->address + (uint64_t)site->nearest.distance;
	site->returns.reads_return_address |= part->reads_return_address;
	vector_for_each(jump, &part->direct_jumps)
		if (is_home && jump->target == site->address && jump->can_be_probed)
			add_point(walk, EXIT_REENTRY, reached->unit, jump->address);
	vector_for_each(address, &part->successors)
		if (!reach(walk, reached->unit, *address))
			give_up_in(walk, part->name, "jumps to code of unknown extent");
	vector_for_each(jump, &part->got_jumps)
		follow_got_jump(walk, reached, jump);
}

void exits_find(const struct exit_finder *finder, struct code_unit *unit, struct site *site)
{
	struct walk walk = { finder, site, unit };

	if (!reach(&walk, unit, site->address))
		give_up_in(&walk, site->function, "has no symbol or FDE that gives its size");
	/* The table grows at its end as this goes. */
	for (const struct reached_part *next = table_first(&walk.reached); next;
	     next = table_next(next)) {
		size_t before = site->returns.exits.count;

		take_part(&walk, next);
		if (site->returns.exits.count > finder->most_exits) {
			site->returns.exits.count = before;
			give_up_in(&walk, site->function,
				   "and what it tail-calls have too many exits");
			break;
		}
	}
	table_clear(&walk.reached, NULL);
	table_clear(&walk.arrivals, NULL);
}
