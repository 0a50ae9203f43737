// Draws `probesample report --format html`: a summary of the recording, and a flame graph.

function namesOf(entry) {
	const place = frame => frame.line ? ` at ${frame.file?.split("/").pop()}:${frame.line}` : "";
	const names = entry.stack.map((name, i) =>
		(entry.labels[i] ?? name) + (entry.frames ? place(entry.frames[i]) : ""));
	return entry.stack_cut_short ? [...names, "[cut short]"] : names;
}

function weightedStacks(stacks, outermost) {
	return stacks.map(entry => ({stack: [...namesOf(entry), ...outermost], weight: Number(entry.weight ?? entry.count)}));
}

function describeWeight(weight) {
	if (report.weighted_by)
		return report.weight_is_time ? duration(weight) : `${report.weighted_by}: ${weight}`;
	return `${weight} sample${weight === 1 ? "" : "s"}`;
}

function drawPage(body) {
	const stacks = report.groups?.flatMap(group => weightedStacks(group.stacks, [group.label])) ??
		weightedStacks(report.stacks, []);
	const shown = stacks.reduce((sum, entry) => sum + entry.weight, 0);
	const filters = [report.filter, report.report_filter].filter(Boolean).join(", then ");
	document.title = `${report.function} on ${report.host}`;
	add(body, "h1", document.title);
	addTable(body, ["Filter", "Hits", "Matched", "Every", "Samples", "Lost", "Duration"], [[
		filters || "none", report.hits, report.matched, report.every, report.samples, report.lost,
		duration(report.duration_ns),
	]]);
	if (report.cut_short)
		add(body, "p", "The recording was cut short.");
	addNotes(body);
	if (shown < Number(report.weight ?? report.samples))
		add(body, "p", `Only the largest stacks are drawn (${describeWeight(shown)}).`);
	if (report.unweighted)
		add(body, "p", `${report.unweighted} samples have no weight, since theirs is unknown or negative.`);
	if (report.errors?.length) {
		add(body, "h2", "Errors, by origin");
		addTable(body, ["Errors", "Errno", "Origin"], report.errors.map(error => [error.count, error.errno ?? error.retval, error.origin]));
	}
	if (report.calls)
		add(body, "p", `The probes add at least ${duration(report.overhead_per_call_ns)} to each call.`);
	add(body, "h2", report.calls && report.weighted_by === "time" ? "Callees, by time" :
		report.weighted_by ? `Callers, by ${report.weighted_by}` : "Callers");
	if (shown)
		addFlameGraph(body, stacks, describeWeight);
	else
		add(body, "p", stacks.length ? "No sample has a weight." : "There are no samples.");
}

drawPage(document.body);
