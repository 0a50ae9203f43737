/* Groups sites by their generated code, and patches the template's placeholders to call it. */
#include "probesample/attach/programs.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <unistd.h>

#include "lib/host/btf.h"
#include "probesample.h"
#include "probesample/attach/kind.h"
#include "probesample/expr/glob.h"

#define LOG_SIZE ((size_t)16 << 20)

static int glob_map(const char *pattern)
{
	static struct table maps;
	const __u32 first = 0;
	struct glob glob;
	bool is_new;
	int *fd = table_get(&maps, pattern, strlen(pattern), sizeof(*fd), &is_new);

	if (!is_new)
		return *fd;
	glob_compile(&glob, pattern);
	*fd = bpf_map_create(BPF_MAP_TYPE_ARRAY, "glob", sizeof(first), sizeof(glob.advances), 1,
			     NULL);
	if (*fd < 0 || bpf_map_update_elem(*fd, &first, glob.advances, BPF_ANY))
		*fd = error_system(errno, "cannot create a map for the pattern %s", pattern);
	return *fd;
}

struct generator {
	struct programs *programs;
	const struct plan *plan;
	enum stage stage;
	bool has_cookies;
};

/*
 * The first instruction of site code has no effect. It keeps apart what must not share a program.
 */
static bpf_code begin_code(const struct programs *programs, enum stage stage, bool is_linked)
{
	bpf_code code = { 0 };

	set(&code, R0, (uint64_t)programs->batch << 8 | stage << 1 | is_linked);
	return code;
}

static struct program *program_of(struct programs *programs, const bpf_code *code, enum stage stage,
				  bool is_linked)
{
	struct program *program =
		table_get(&programs->all, code->items, code->count * sizeof(code->items[0]),
			  sizeof(*program), NULL);

	program->stage = stage;
	program->is_linked = is_linked;
	program->fd = -1;
	return program;
}

/* The kfunc takes the context from Linux 7.0, and nothing before. */
static void emit_session_cookie(bpf_code *code)
{
	static __s32 kfunc;

	kfunc = kfunc ?: btf__find_by_name_kind(host_btf(), SESSION_KFUNC, BTF_KIND_FUNC);
	alu(code, BPF_MOV, R6, R1);
	put(code, BPF_JMP | BPF_CALL, 0, BPF_PSEUDO_KFUNC_CALL, 0, kfunc);
	alu(code, BPF_MOV, R7, R0);
	alu_number(code, BPF_AND, R7, 1);
	alu_number(code, BPF_LSH, R7, HOOK_AT_RETURN_SHIFT);
	alu(code, BPF_MOV, R1, R6);
	call(code, BPF_FUNC_get_attach_cookie);
	alu(code, BPF_OR, R0, R7);
}

void programs_add_callee_hook(struct programs *programs, enum stage stage, struct hook hook,
			      bool has_cookies, bool may_link)
{
	bool is_linked = may_link && stage != STAGE_CALLEE_INDIRECT;
	bpf_code code = begin_code(programs, stage, is_linked);

	if (stage == STAGE_CALLEE_SESSION)
		emit_session_cookie(&code);
	else if (has_cookies)
		call(&code, BPF_FUNC_get_attach_cookie);
	else
		set(&code, R0, hook.site);
	put_exit(&code);
	*vector_push(&program_of(programs, &code, stage, is_linked)->hooks) = hook;
	vector_free(&code);
}

static int add_hook(const struct generator *generator, struct hook hook, uint64_t role)
{
	const struct plan *plan = generator->plan;
	bool is_tracepoint = generator->stage == STAGE_TRACEPOINT;
	struct emit_request request = {
		.layout = &plan->by_site[hook.site].layout,
		.stage = generator->stage,
		.site = generator->has_cookies && !is_tracepoint && plan->sites->all.count > 1
				? SITE_FROM_COOKIE
				: (int)hook.site,
		.in_kernel = generator->programs->kind->in_kernel || is_tracepoint,
		.glob_map = glob_map,
		.role = role,
		.leaves_rest = generator->programs->leaves_rest,
	};
	struct program *program;
	bool is_linked = plan->sites->all.items[hook.site].is_linked;
	bpf_code code = begin_code(generator->programs, generator->stage, is_linked);
	int err = emit_site_code(&code, &request);

	if (!err) {
		program = program_of(generator->programs, &code, generator->stage, is_linked);
		program->role = role;
		*vector_push(&program->hooks) = hook;
	}
	vector_free(&code);
	return err;
}

static uint64_t stack_role(int32_t change)
{
	return (uint64_t)(uint32_t)change << ROLE_STACK_SHIFT;
}

static uint64_t site_role(const struct site_returns *returns)
{
	return returns->may_be_missed ? ROLE_MAY_BE_MISSED : 0;
}

static int add_exits(const struct generator *generator, size_t index, size_t first)
{
	static const struct {
		enum stage stage;
		uint64_t role;
	} kinds[] = {
		[EXIT_OWN] = { STAGE_EXIT, 0 },
		[EXIT_OF_CALLEE] = { STAGE_EXIT, ROLE_IN_CALLEE },
		[EXIT_IN_CALLER] = { STAGE_EXIT, ROLE_IN_CALLER | (uint64_t)ENTRY_CFA_OFFSET
									  << ROLE_STACK_SHIFT },
		[EXIT_NEXT_CALL] = { STAGE_FOLLOW, ROLE_CALLS_AGAIN | (uint64_t)ENTRY_CFA_OFFSET
									      << ROLE_STACK_SHIFT },
		[EXIT_DEPARTURE] = { STAGE_FOLLOW, ROLE_IN_CALLEE | ROLE_DEPARTS },
		[EXIT_ARRIVAL] = { STAGE_FOLLOW, ROLE_IN_CALLEE | ROLE_ARRIVES },
		[EXIT_REENTRY] = { STAGE_FOLLOW, ROLE_IN_CALLEE | ROLE_REENTERS },
		[EXIT_RECOVERY] = { STAGE_RECOVERY, 0 },
	};
	const struct site_returns *returns = &generator->plan->sites->all.items[index].returns;
	int err = 0;

	for (size_t i = first; !err && i < returns->exits.count; i++) {
		const struct exit_point *point = &returns->exits.items[i];
		/* ROLE_IN_CALLEE would compare a return address that has yet to be loaded. */
		uint64_t role =
			point->is_early ? stack_role(point->stack_change) : kinds[point->kind].role;

		if (kinds[point->kind].stage == generator->stage)
			err = add_hook(generator, (struct hook){ index, point->file, point->place },
				       role | site_role(returns));
	}
	return err;
}

static int add_site(const struct generator *generator, size_t index)
{
	const struct site *site = &generator->plan->sites->all.items[index];
	struct hook own = { index, 0,
			    generator->programs->kind->in_kernel ? site->address
								 : site_probe_offset(site) };
	uint64_t role = site->returns.replaces_address ? ROLE_REPLACES_ADDRESS : 0;

	if (generator->plan->at_return == stage_is_alone(generator->stage) ||
	    (site->kind == SITE_TRACEPOINT) != (generator->stage == STAGE_TRACEPOINT))
		return 0;
	switch (generator->stage) {
	case STAGE_ONLY:
	case STAGE_TRACEPOINT:
		return add_hook(generator, own, 0);
	case STAGE_ENTRY:
		return add_hook(generator, own,
				role | site_role(&site->returns) |
					(site->returns.may_reenter ? ROLE_MAY_REENTER : 0) |
					stack_role(site->probe.stack_change -
						   site->returns.pushed_before_entry));
	case STAGE_RETURN:
		/* By then, x86 has popped the return address. */
		return role ? add_hook(generator, own,
				       role | stack_role(ENTRY_CFA_OFFSET) |
					       (site->is_linked ? ROLE_IS_LINKED : 0))
			    : 0;
	default:
		return add_exits(generator, index, 0);
	}
}

int programs_generate(struct programs *programs, const struct plan *plan, enum stage stage,
		      bool has_cookies)
{
	struct generator generator = { programs, plan, stage, has_cookies };
	int err = 0;

	for (size_t site = 0; !err && site < plan->sites->all.count; site++)
		if (!plan->sites->all.items[site].skipped)
			err = add_site(&generator, site);
	return err;
}

int programs_add_exits(struct programs *programs, const struct plan *plan, enum stage stage,
		       bool has_cookies, const size_t *known)
{
	struct generator generator = { programs, plan, stage, has_cookies };
	int err = 0;

	for (size_t site = 0; !err && site < plan->sites->all.count; site++)
		err = add_exits(&generator, site, known[site]);
	return err;
}

static void splice(bpf_code *code, size_t template_length, int placeholder,
		   const struct bpf_insn *function, size_t length)
{
	bool is_called = false;

	for (size_t i = 0; i < template_length; i++) {
		struct bpf_insn *insn = &code->items[i];

		if (insn->code == (BPF_ALU64 | BPF_MOV | BPF_K) && insn->imm == placeholder) {
			*insn = (struct bpf_insn){ BPF_JMP | BPF_CALL, 0, BPF_PSEUDO_CALL, 0,
						   (int)(code->count - i - 1) };
			is_called = true;
		}
	}
	if (is_called)
		append_code(code, function, length);
}

static int load_code(const struct programs *programs, const struct program *program,
		     const bpf_code *code, char *log)
{
	LIBBPF_OPTS(bpf_prog_load_opts, options,
		    .expected_attach_type = (enum bpf_attach_type)program->attach_type,
		    .log_buf = log, .log_size = log ? LOG_SIZE : 0, .log_level = log != NULL);

	return bpf_prog_load(bpf_program__type(programs->templates[program->stage]), "probesample",
			     "Dual BSD/GPL", code->items, code->count, &options);
}

static int explain_load_failure(const struct programs *programs, const struct program *program,
				const bpf_code *code)
{
	char *log = xcalloc(1, LOG_SIZE);
	int err = load_code(programs, program, code, log);

	if (log_is_verbose)
		fputs(log, stderr);
	if (!*log)
		err = error_system(err, "cannot load a site's program");
	else if (programs->user_filter)
		err = error_usage("--bpf: the verifier rejects the filter once it is linked into "
				  "the probe's program: %s (-v shows its log)",
				  verifier_error(log));
	else
		err = error_failed("the verifier rejects a site's program: %s (-v shows its log)",
				   verifier_error(log));
	free(log);
	return err;
}

int program_load(const struct programs *programs, struct program *program, int attach_type)
{
	const struct bpf_program *template = programs->templates[program->stage];
	size_t template_length = bpf_program__insn_cnt(template), size;
	const struct bpf_insn *own = table_key(program, &size);
	bpf_code code = { 0 };
	int err;

	if (program->fd >= 0)
		return 0;
	if (programs->kind->add_prologue && program->stage != STAGE_TRACEPOINT)
		programs->kind->add_prologue(&code);
	append_code(&code, bpf_program__insns(template), template_length);
	template_length = code.count;
	splice(&code, template_length, PLACEHOLDER_SITE_CODE, own, size / sizeof(*own));
	if (programs->user_filter)
		splice(&code, template_length, PLACEHOLDER_USER_FILTER, programs->user_filter->code,
		       programs->user_filter->length);
	program->attach_type = attach_type;
	program->fd = load_code(programs, program, &code, NULL);
	err = program->fd < 0 ? explain_load_failure(programs, program, &code) : 0;
	vector_free(&code);
	return err;
}

int program_load_for_events(const struct programs *programs, struct program *program)
{
	const int fd = program->fd, attach_type = program->attach_type;
	int err;

	if (!attach_type || program->event_fd)
		return 0;
	program->fd = -1;
	err = program_load(programs, program, 0);
	program->event_fd = err ? 0 : program->fd;
	program->fd = fd;
	program->attach_type = attach_type;
	return err;
}

static void release(void *value)
{
	struct program *program = value;

	if (program->fd >= 0)
		close(program->fd);
	if (program->event_fd)
		close(program->event_fd);
	vector_free(&program->hooks);
}

void programs_close(struct programs *programs)
{
	table_clear(&programs->all, release);
}
