// epollcount's page: the findings, a timeline of each loop's stalls, and their flame graph.

const CAUSE_COLOURS = {
	on_cpu: "#d9541e", run_queue: "#e0a800", throttled: "#8e44ad", sleeping: "#2f74c0", stopped: "#3d4654",
};
const MAX_LANES = 50;

const colourOf = cause => CAUSE_COLOURS[cause] ?? "#9aa4b2";
const loopName = ({comm, pid, epfd}) => `${comm} (pid ${pid ?? "?"}), epoll fd ${epfd}`;
const wallTime = ns => new Date(Date.parse(report.began) + ns / 1e6).toISOString();

// The loops with the most stall time come first.
function lanesOf(stalls) {
	const lanes = new Map();
	for (const stall of stalls) {
		const name = loopName(stall);
		if (!lanes.has(name))
			lanes.set(name, {name, ns: 0, stalls: []});
		lanes.get(name).ns += stall.ns;
		lanes.get(name).stalls.push(stall);
	}
	return [...lanes.values()].sort((a, b) => b.ns - a.ns);
}

function addStall(lane, stall, readout) {
	const bar = add(lane, "div", "", "stall"), percent = ns => `${100 * ns / report.duration_ns}%`;
	Object.assign(bar.style, {left: percent(stall.start_ns), width: percent(stall.ns), background: colourOf(stall.cause)});
	bar.title = `${wallTime(stall.start_ns)}: ${duration(stall.ns)}, ${stall.cause ?? "cause unknown"}` +
		(stall.where ? `, ${stall.where}` : "");
	bar.onmouseenter = () => readout.textContent = bar.title;
}

function addTimeline(parent) {
	const lanes = lanesOf(report.timeline), legend = add(parent, "p", "", "quiet");
	for (const cause of Object.keys(CAUSE_COLOURS)) {
		add(legend, "span", "\u25a0").style.color = colourOf(cause);
		add(legend, "span", ` ${cause}\u2003`);
	}
	const readout = add(parent, "p", "", "readout");
	for (const {name, stalls} of lanes.slice(0, MAX_LANES)) {
		add(parent, "div", name, "quiet");
		const lane = add(parent, "div", "", "lane");
		stalls.forEach(stall => addStall(lane, stall, readout));
	}
	const axis = add(parent, "div", "", "axis quiet");
	[0, 0.5, 1].forEach(share => add(axis, "span", wallTime(share * report.duration_ns)));
	if (lanes.length > MAX_LANES)
		add(parent, "p", `${lanes.length - MAX_LANES} more loops are not shown.`, "quiet");
	if (report.omitted_up_to_ns)
		add(parent, "p", `Stalls of up to ${duration(report.omitted_up_to_ns)} are not shown.`, "quiet");
}

function drawPage(body) {
	document.title = `epollcount on ${report.host}`;
	add(body, "h1", document.title);
	add(body, "p", `${report.began}, for ${duration(report.duration_ns)}. Linux ${report.kernel}, ${report.lost} lost.`, "quiet");
	const verdict = add(body, "div", "", "verdict");
	report.findings.forEach(finding => add(verdict, "p", `${finding.kind}: ${finding.message}`));
	if (!report.stalls.length)
		add(verdict, "p", `No loop was seen to stay away from its wait for over ${duration(report.blocked_ns)}.`);
	addNotes(body);
	if (!report.stalls.length)
		return;
	add(body, "h2", `Stalls over ${duration(report.blocked_ns)}`);
	addTimeline(body);
	add(body, "h2", "Stall time");
	addFlameGraph(body, report.stacks, duration);
	add(body, "h2", "By loop, cause and stack");
	addTable(body, ["Loop", "Cause", "Total", "Longest", "Count", "Innermost functions"],
		report.stalls.slice(0, 20).map(group => [
			loopName(group), [group.cause, group.activity ?? group.wait_reason].filter(Boolean).join(": "),
			duration(group.total_ns), duration(group.max_ns), group.count, group.stack?.slice(0, 4).join(" < "),
		]));
}

drawPage(document.body);
