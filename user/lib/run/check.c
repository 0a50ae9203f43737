/* Tests privileges, BTF, each method and the tool's own needs, and tabulates the results. */
#include "lib/run/check.h"

#include "lib/host/btf.h"
#include "lib/host/host.h"
#include "lib/host/privileges.h"
#include "lib/run/load.h"

static int add_check(struct report *checks, const char *name, int err)
{
	struct report *row = report_row(checks);

	report_text(row, "name", "NEEDS", name);
	report_number(row, REPORT_BOOL, "ok", "OK", !err);
	report_text(row, "problem", "PROBLEM", err ? error_message() : "");
	return err;
}

/* Attaches each method without enabling counting. Returns the one that a run would use. */
static const char *try_methods(struct run *run, struct report *checks)
{
	const struct tool *tool = run->tool;
	const char *chosen = NULL;

	for (size_t method = 0; tool->method_name(method); method++) {
		char *name = xasprintf("%s %s", tool->method_key, tool->method_name(method));

		if (!add_check(checks, name, load_method(run, method))) {
			load_undo(run);
			if (!chosen && load_allows_method(run, method))
				chosen = tool->method_name(method);
		}
		free(name);
	}
	return chosen;
}

int check_host(struct run *run)
{
	const struct tool *tool = run->tool;
	struct report *report = report_begin(tool->name, host_name(), run->options->timestamps);
	struct report *checks = report_add(report, REPORT_TABLE, "checks", "");
	int no_privileges = add_check(checks, "privileges", host_require_privileges());
	int no_btf = add_check(checks, "BTF", host_require_btf());
	const char *chosen = no_privileges || no_btf ? NULL : try_methods(run, checks);
	int err;

	for (const struct requirement *need = tool->needs; need && need->name; need++)
		if (add_check(checks, need->name, need->check()) && need->is_essential)
			chosen = NULL;
	report_text(report, "kernel", "kernel", host_release());
	report_number(report, REPORT_BOOL, "usable", "usable", chosen != NULL);
	report_text(report, tool->method_key, chosen ? tool->method_key : NULL, chosen);
	report_duration(report, "duration_ns", NULL, 0);
	report_count(report, "lost", NULL, 0);
	report_notes(report, 0);
	err = output_write(&run->output, report) ?: output_flush(&run->output);
	return err || chosen ? err : error_host("cannot run on this host, for the reasons listed");
}
