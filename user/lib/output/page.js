// Widgets that all HTML reports share: notes, tables and the flame graph. Names from the traced
// system are untrusted, so they only ever become text nodes.
"use strict";

const report = JSON.parse(document.getElementById("report").textContent);

function add(parent, tag, text = "", className = "") {
	const element = parent.appendChild(document.createElement(tag));
	element.textContent = text;
	if (className)
		element.className = className;
	return element;
}

function duration(ns) {
	const [scale, unit] = [[1e9, "s"], [1e6, "ms"], [1e3, "us"]].find(([s]) => ns >= s) ?? [1, "ns"];
	return Number((ns / scale).toPrecision(3)) + unit;
}

function addNotes(parent) {
	report.notes.forEach(note => add(parent, "p", `Note: ${note.message}`));
}

function addTable(parent, headings, rows) {
	const table = add(parent, "table");
	[headings, ...rows].forEach((cells, index) => {
		const row = add(table, "tr");
		cells.forEach(cell => add(row, index ? "td" : "th", cell ?? "?"));
	});
}

function buildCallTree(stacks) {
	const newNode = (name, parent) => ({name, parent, weight: 0, children: new Map()});
	const root = newNode("all", null);
	for (const {stack, weight} of stacks) {
		let node = root;
		root.weight += weight;
		for (const name of [...stack].reverse()) {
			if (!node.children.has(name))
				node.children.set(name, newNode(name, node));
			node = node.children.get(name);
			node.weight += weight;
		}
	}
	return root;
}

function frameColour(name) {
	let hash = 0;
	for (const character of name)
		hash = (hash * 31 + character.codePointAt(0)) % 9973;
	return name.startsWith("[") ? "#c9d1dc" : `hsl(${14 + hash % 36} 88% ${66 + hash % 11}%)`;
}

// The weight of frames whose name contains `text`. A match inside another is not counted again.
function weightMatching(node, text) {
	if (node.parent && node.name.includes(text))
		return node.weight;
	return [...node.children.values()].reduce((sum, child) => sum + weightMatching(child, text), 0);
}

// Callers are on top. A click zooms to a frame, and one on a frame above it zooms out.
function addFlameGraph(parent, stacks, describeWeight) {
	const ROW_HEIGHT = 19, NARROWEST_SHARE = 0.001;
	const root = buildCallTree(stacks);
	const search = Object.assign(add(parent, "input"), {type: "search", placeholder: "Search"});
	const readout = add(parent, "p", "", "readout"), graph = add(parent, "div", "", "flame");
	const share = weight => `${describeWeight(weight)}, ${(100 * weight / root.weight).toFixed(1)}%`;
	let focus = root, rows = 0;

	function drawFrame(node, left, width, depth) {
		const frame = add(graph, "div", node.name, "frame");
		Object.assign(frame.style, {
			left: `${100 * left}%`, width: `${100 * width}%`, top: `${depth * ROW_HEIGHT}px`,
			background: frameColour(node.name),
		});
		frame.classList.toggle("found", Boolean(search.value && node.parent && node.name.includes(search.value)));
		frame.title = `${node.name}: ${share(node.weight)}`;
		frame.onmouseenter = () => readout.textContent = frame.title;
		frame.onclick = () => draw(node);
		rows = Math.max(rows, depth + 1);
	}

	function drawTree(node, left, depth) {
		if (node.weight / focus.weight < NARROWEST_SHARE)
			return;
		drawFrame(node, left, node.weight / focus.weight, depth);
		for (const child of [...node.children.values()].sort((a, b) => b.weight - a.weight)) {
			drawTree(child, left, depth + 1);
			left += child.weight / focus.weight;
		}
	}

	function draw(node) {
		const callers = [];
		focus = node;
		rows = 0;
		graph.replaceChildren();
		for (let caller = node.parent; caller; caller = caller.parent)
			callers.unshift(caller);
		callers.forEach((caller, depth) => drawFrame(caller, 0, 1, depth));
		drawTree(node, 0, callers.length);
		graph.style.height = `${rows * ROW_HEIGHT}px`;
	}

	search.oninput = () => {
		draw(focus);
		readout.textContent = search.value ? `Matches: ${share(weightMatching(root, search.value))}` : "";
	};
	draw(root);
}
