// Draws `probesample report --format html`: a summary of the recording, and a flame graph.

function namesOf(entry) {
	const place = frame => frame.line ? ` at ${frame.file?.split("/").pop()}:${frame.line}` : "";
	const names = entry.stack.map((name, i) =>
		(entry.labels[i] ?? name) + (entry.frames ? place(entry.frames[i]) : ""));
	return entry.stack_cut_short ? [...names, "[cut short]"] : names;
}

function weightedStacks(stacks, outermost) {
	return stacks.map(entry => ({stack: [...namesOf(entry), ...outermost], weight: entry.count}));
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
	if (shown < report.samples)
		add(body, "p", `Only the most common stacks are drawn (${shown} samples).`);
	add(body, "h2", "Callers");
	if (stacks.length)
		addFlameGraph(body, stacks, count => `${count} sample${count === 1 ? "" : "s"}`);
	else
		add(body, "p", "There are no samples.");
}

drawPage(document.body);
