/* The functions that never get a hook, and those that get one only if --also names them. */
#include "lib/base/text.h"
#include "lib/symbols/demangle.h"
#include "probesample/calls/graph.h"

/* What runs around a BPF program, or inside the helpers that ours call. */
static const char *const run_in_bpf[] = {
	"bpf_*",
	"__bpf_*",
	"*htab_*_elem*",
	"*htab_elem*",
	"*htab_*lock_bucket",
	"htab_map_hash",
	"htab_lru_push_free",
	"htab_lru_map_delete_node",
	"lookup_nulls_elem_raw",
	"*pcpu_freelist_*",
	"queue_stack_map_*",
	"*_nofault*",
	"ktime_get_mono_fast_ns",
	"migrate_disable",
	"migrate_enable",
	"preempt_count_*",
	"preempt_schedule*",
	"rcu_*",
	"__rcu_*",
	"*srcu_read_*",
	NULL,
};

static const char *const forbidden_in_kernel[] = {
	/* The probes' own machinery, and other tracers'. */
	"*kprobe*",
	"*kretprobe*",
	"*fprobe*",
	"*rethook*",
	"*ftrace*",
	"function_graph_*",
	"trace_*",
	"__trace*",
	"perf_*",
	"__perf_*",
	"__SCT__*",
	"__x86_*",
	"*_thunk",
	"__fentry__",
	/* Return probes on these have locked hosts up. */
	"_raw_*",
	"do_raw_*",
	"*queued_spin_*",
	"*queued_read_*",
	"*queued_write_*",
	"rt_spin_*",
	"*_res_spin_*",
	"lock_acquire",
	"lock_release",
	/* They change stacks or run without RCU. */
	"__switch_to*",
	"cpu_switch_to",
	"call_on_irq_stack",
	"do_idle",
	"play_idle*",
	"arch_cpu_idle*",
	"cpu_idle_*",
	"*cpu_do_idle",
	"default_idle*",
	"*_idle_enter*",
	"*_idle_exit*",
	"*enter*_idle*",
	"tick_nohz_idle_*",
	"intel_idle*",
	"acpi_idle_*",
	"mwait_idle*",
	"poll_idle",
	"amd_e400_idle",
	"*safe_halt",
	"*cpuidle_*",
	"ct_idle_*",
	"ct_irq_*",
	"ct_nmi_*",
	"ct_kernel_*",
	"*ct_user_*",
	"irqentry_*",
	"asm_*",
	"exc_*",
	/* Instrumentation that the compiler adds. */
	"__stack_chk_fail",
	"__asan_*",
	"__ubsan_*",
	"__kasan_*",
	"__sanitizer_*",
	NULL,
};

static const char *const hot_in_kernel[] = {
	"mem[cms]*",
	"__mem[cms]*",
	"str[cln]*",
	"sized_strscpy",
	"kfree",
	"kvfree",
	"*kmalloc*",
	"kmem_cache_alloc*",
	"kmem_cache_free*",
	"*_cond_resched",
	"__might_*",
	"__check_object_size*",
	"__list_*_valid*",
	"*_find_*_bit",
	"ktime_get*",
	"sched_clock*",
	"__local_bh_enable_ip",
	NULL,
};

/* These only look like the names above. No BPF program or probe runs them, but system calls do. */
static const char *const ordinary_in_kernel[] = {
	"memcg_*",
	"__memcg_*",
	"mem_*",
	"str*_user",
	/* bpf() */
	"bpf_*_alloc_check",
	"bpf_*_map_alloc",
	"bpf_*_map_free",
	"bpf_*_new_fd",
	"bpf_prog_by_id",
	"bpf_*_get_fd_by_id",
	"bpf_*_get_info_by_fd",
	"bpf_*_attach",
	"bpf_*_detach",
	"bpf_*_query",
	"bpf_*_is_valid_access",
	"bpf_*_func_proto",
	"bpf_btf_*",
	"bpf_check*",
	"bpf_core_*",
	"bpf_link_*",
	"bpf_obj_get*",
	"bpf_obj_name_cpy",
	"bpf_obj_pin*",
	"bpf_token_*",
	"bpf_log*",
	"bpf_vlog_*",
	"bpf_verifier_*",
	"bpf_struct_ops_*",
	"bpf_*_offload_*",
	"bpf_*_dev_bound_*",
	"bpf_task_fd_query*",
	"bpf_get_perf_event_info",
	"bpf_map_value_size",
	"bpf_prog_assoc_*",
	"bpf_prog_stream_read",
	"bpf_map_alloc_id",
	"bpf_map_area_*",
	"bpf_map_get",
	"bpf_map_get_with_uref",
	"bpf_map_init_from_attr",
	"bpf_map_copy_value",
	"bpf_map_update_value",
	"bpf_map_do_batch",
	"bpf_map_mmap",
	"bpf_prog_alloc*",
	"bpf_prog_attach_*",
	"bpf_prog_calc_tag",
	"bpf_prog_create*",
	"bpf_prog_get*",
	"bpf_prog_load*",
	"bpf_prog_select_runtime",
	"bpf_prepare_filter",
	"bpf_int_jit_compile",
	"bpf_jit_*",
	"bpf_raw_tracepoint_open",
	"__bpf_prog_get",
	"__bpf_map_area_alloc",
	/* perf_event_open(), and the calls on its descriptor */
	"perf_allow_*",
	"perf_copy_attr",
	"perf_event_alloc",
	"perf_get_event",
	"perf_init_event",
	"perf_try_init_event",
	"perf_swevent_init",
	"perf_tp_event_init",
	"perf_trace_init",
	"perf_trace_event_init",
	"perf_event_set_*",
	"perf_ioctl",
	"perf_mmap",
	"perf_read",
	NULL,
};

static const char *const hot_in_programs[] = {
	"memcpy",
	"mempcpy",
	"memmove",
	"memset",
	"memcmp",
	"bcmp",
	"memchr",
	"memrchr",
	"rawmemchr",
	"str[cnlrs][a-z][a-z]",
	"strn[a-z][a-z][a-z]",
	"str[a-z]chr",
	"strchrnul",
	"str*casecmp",
	"stpcpy",
	"__mem*",
	"__str[clnrs]*",
	"__stp*",
	"malloc",
	"calloc",
	"realloc",
	"free",
	"cfree",
	"malloc_usable_size",
	"operator new*",
	"operator delete*",
	"__rust_*alloc*",
	"__errno_location",
	"__tls_get_addr",
	"__ctype_*_loc",
	"__stack_chk_fail",
	"_dl_*",
	NULL,
};

/* The runtime changes goroutines and stacks as it pleases, and assembly keeps no convention. */
static enum exclusion exclusion_in_go(const struct callee *callee, const struct go_function *go)
{
	if ((go->flags & GO_IS_ASSEMBLY) || text_starts_with(callee->name, "runtime.morestack"))
		return EXCLUDED_AS_FORBIDDEN;
	return !callee->is_wanted && (text_starts_with(callee->name, "runtime.") ||
				      text_starts_with(callee->name, "internal/runtime/"))
		       ? EXCLUDED_AS_HOT
		       : EXCLUDED_NOT;
}

/* A clone, such as NAME.isra.0, is as NAME is. */
static bool is_ordinary_in_kernel(const char *name)
{
	char *stem = xstrndup(name, strcspn(name, "."));
	bool is_ordinary = text_matches_any(stem, ordinary_in_kernel);

	free(stem);
	return is_ordinary;
}

bool kernel_function_runs_in_bpf(const char *name)
{
	static const char *const map_operations[] = { "*_map_*_elem*", "trie_*_elem", NULL };

	return !is_ordinary_in_kernel(name) &&
	       (text_matches_any(name, run_in_bpf) || text_matches_any(name, map_operations));
}

enum exclusion exclusion_of(const struct callee *callee, bool in_kernel)
{
	struct go_function go;

	if (in_kernel && is_ordinary_in_kernel(callee->name))
		return EXCLUDED_NOT;
	if (in_kernel && (text_matches_any(callee->name, run_in_bpf) ||
			  text_matches_any(callee->name, forbidden_in_kernel)))
		return EXCLUDED_AS_FORBIDDEN;
	if (!in_kernel && callee->unit &&
	    go_function_at(callee->unit->code.file->go, callee->address, &go))
		return exclusion_in_go(callee, &go);
	return !callee->is_wanted && text_matches_any(demangled(callee->name),
						      in_kernel ? hot_in_kernel : hot_in_programs)
		       ? EXCLUDED_AS_HOT
		       : EXCLUDED_NOT;
}
