// preemptlat's page: the verdict, the victims, the culprits, and each CPU's heat maps.

const PLOT = {left: 52, top: 6, width: 500, height: 132, right: 8, bottom: 22};
const OVERFLOW_ROW = 37, MAX_ROWS = 10;

function cellsOf(map) {
	const cells = [];
	for (let i = 0; i < map.cells.length; i += 3)
		cells.push({column: map.cells[i], row: map.cells[i + 1], count: map.cells[i + 2]});
	return cells;
}

// One scale for all maps, so that CPUs compare at a glance. It always shows the threshold.
function commonScale(maps) {
	const threshold = Math.log2(Math.max(report.threshold_ns, 1));
	const scale = {low: Math.floor(threshold), high: Math.ceil(threshold) + 1, most: 2};
	for (const {row, count} of maps.flatMap(cellsOf)) {
		scale.low = Math.min(scale.low, row);
		scale.high = Math.max(scale.high, row);
		scale.most = Math.max(scale.most, count);
	}
	const rowHeight = PLOT.height / (scale.high - scale.low + 1);
	// Row r holds lengths up to 2^r ns, so its top edge is at that length.
	const y = exponent => PLOT.top + (scale.high - exponent) * rowHeight;
	return {...scale, rowHeight, columnWidth: PLOT.width / report.columns, y, threshold};
}

function drawAxes(pen, scale) {
	pen.fillStyle = "#f6f7fa";
	pen.fillRect(PLOT.left, PLOT.top, PLOT.width, PLOT.height);
	Object.assign(pen, {fillStyle: "#5b6575", font: "11px system-ui, sans-serif", textAlign: "right"});
	for (let ns = 1; Math.log2(ns) <= scale.high; ns *= 10)
		if (Math.log2(ns) >= scale.low - 1)
			pen.fillText(duration(ns), PLOT.left - 6, scale.y(Math.log2(ns)) + 4);
	[["left", 0], ["center", 0.5], ["right", 1]].forEach(([textAlign, share]) => {
		pen.textAlign = textAlign;
		pen.fillText(share ? duration(share * report.columns * report.column_ns) : "0s",
			PLOT.left + share * PLOT.width, PLOT.top + PLOT.height + 15);
	});
}

// Rare long events matter most, so a count of one already has a clear colour.
function drawCells(pen, scale, cells) {
	for (const {column, row, count} of cells) {
		const heat = Math.log(count) / Math.log(scale.most), isOver = row - 1 >= scale.threshold;
		pen.fillStyle = isOver ? `hsl(8 80% ${58 - 30 * heat}%)` : `hsl(215 55% ${80 - 55 * heat}%)`;
		pen.fillRect(PLOT.left + column * scale.columnWidth, scale.y(row), scale.columnWidth + 0.3, scale.rowHeight + 0.3);
	}
	pen.strokeStyle = "#1c2330";
	pen.setLineDash([4, 4]);
	pen.moveTo(PLOT.left, scale.y(scale.threshold));
	pen.lineTo(PLOT.left + PLOT.width, scale.y(scale.threshold));
	pen.stroke();
}

function describeCell({column, row, count}) {
	const from = duration(2 ** (row - 1));
	const length = row === OVERFLOW_ROW ? `over ${from}` : `${from} to ${duration(2 ** row)}`;
	return `${count} of ${length}, at ${duration(column * report.column_ns)}`;
}

function addHeatMap(parent, map, scale) {
	const width = PLOT.left + PLOT.width + PLOT.right, height = PLOT.top + PLOT.height + PLOT.bottom;
	const figure = add(parent, "figure"), cells = cellsOf(map);
	add(figure, "figcaption", `CPU ${map.cpu}, ${map.kind === "wait" ? "victims' waits" : map.kind}`);
	const canvas = Object.assign(add(figure, "canvas"), {width: 2 * width, height: 2 * height});
	const readout = add(figure, "p", "", "readout"), pen = canvas.getContext("2d");
	pen.scale(2, 2);
	drawAxes(pen, scale);
	drawCells(pen, scale, cells);
	canvas.onmousemove = event => {
		const box = canvas.getBoundingClientRect(), zoom = width / box.width;
		const column = Math.floor(((event.clientX - box.left) * zoom - PLOT.left) / scale.columnWidth);
		const row = scale.high - Math.floor(((event.clientY - box.top) * zoom - PLOT.top) / scale.rowHeight);
		const cell = cells.find(c => c.column === column && c.row === row);
		readout.textContent = cell ? describeCell(cell) : "";
	};
}

function longestWait(victim) {
	return (victim.still_waiting || victim.is_lower_bound ? "at least " : "") + duration(victim.max_ns);
}

function addVictims(body) {
	add(body, "h2", "Victims, each with its longest wait for a CPU");
	addTable(body, ["Thread", "TID", "Longest", "Total", "Waits", "Cause", "Held by", "Operation"],
		report.victims.slice(0, MAX_ROWS).map(v => [v.comm, v.tid, longestWait(v), duration(v.total_ns), v.count,
			v.cause, v.main_holder ?? "", v.operation ?? ""]));
}

function addOperations(body) {
	add(body, "h2", `Kernel code in latency events over ${duration(report.threshold_ns)}`);
	addTable(body, ["Operation", "Function", "Task", "Caller", "Worst", "Total", "Count"],
		report.operations.slice(0, MAX_ROWS).map(o => [o.operation, o.function, o.comm ?? "", o.caller ?? "",
			duration(o.max_ns), duration(o.total_ns), o.count]));
	add(body, "p");
	addFlameGraph(body, report.stacks, duration);
}

// These have no stack, and can be so long that the code would vanish beside them in the flame graph.
function addOtherCauses(body) {
	const causes = report.causes.filter(c => !["kernel_code", "softirq", "hardirq"].includes(c.cause));
	if (!causes.length)
		return;
	add(body, "h2", "Causes that are no code");
	addTable(body, ["Cause", "Worst", "Total", "Count"],
		causes.map(c => [c.cause, duration(c.max_ns), duration(c.total_ns), c.count]));
}

function addCoverage(body) {
	const share = ns => `${(100 * ns / report.duration_ns).toFixed(1)}%`;
	add(body, "h2", "How much of the time a section could be seen");
	addTable(body, ["CPU", "Idle", "Preempt", "Irq"],
		report.cpus.map(c => [c.cpu, share(c.idle_ns), share(c.preempt_observed_ns), share(c.irq_observed_ns)]));
}

function drawPage(body) {
	const unwatched = report.cpus_not_watched.join(", ");
	document.title = `preemptlat on ${report.host}`;
	add(body, "h1", document.title);
	add(body, "p", `${report.time}, for ${duration(report.duration_ns)}. Linux ${report.kernel}, ` +
		`preemption ${report.preemption_model ?? "unknown"}, ${report.engine} engine, ${report.lost} lost.` +
		(unwatched ? ` CPUs not watched: ${unwatched}.` : ""), "quiet");
	add(body, "p", report.meaning, "quiet");
	const verdict = add(body, "div", "", "verdict");
	report.verdict.forEach(line => add(verdict, "p", line));

	addNotes(body);
	if (report.victims?.length)
		addVictims(body);
	if (report.operations.length)
		addOperations(body);
	addOtherCauses(body);
	if (report.sites.length) {
		add(body, "h2", "Sites");
		addTable(body, ["Function", "Kind", "Cause", "Task", "Worst", "Total", "Count"],
			report.sites.slice(0, MAX_ROWS).map(s =>
				[s.function, s.kind, s.cause, s.comm, duration(s.max_ns), duration(s.total_ns), s.count]));
	}
	if (report.engine === "passive")
		addCoverage(body);
	add(body, "h2", "Latency over time");
	add(body, "p", "Darker is more frequent. The dashed line is the threshold.", "quiet");
	const grid = add(body, "div", "", "grid"), scale = commonScale(report.heatmaps);
	report.heatmaps.forEach(map => addHeatMap(grid, map, scale));
}

drawPage(document.body);
