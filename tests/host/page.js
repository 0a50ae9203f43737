// Appended to preemptlat's page: uses it as a person would, and writes down what it sees.
const all = selector => [...document.querySelectorAll(selector)];
const taskFrame = () => all(".frame").find(frame => frame.textContent === "<img src=x>");

// In the page's coordinates, or undefined.
function firstRedPixel(canvas) {
	const {data} = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
	const box = canvas.getBoundingClientRect(), scale = box.width / canvas.width;
	for (let i = data.length / 4 - 1; i >= 0; i--)
		if (data[4 * i + 3] === 255 && data[4 * i] > data[4 * i + 2] + 80)
			return {
				clientX: box.left + (i % canvas.width - 4) * scale,
				clientY: box.top + (Math.floor(i / canvas.width) - 4) * scale,
			};
}

const found = {
	images: all("img").length,
	captions: all("figcaption").map(caption => caption.textContent),
	maps_with_red_cells: all("canvas").filter(firstRedPixel).length,
	verdict_lines: all(".verdict p").length,
	first_cells: all("table").map(table => table.querySelector("td").textContent),
	task_width: parseFloat(taskFrame().style.width),
};
taskFrame().click();
found.task_width_zoomed = parseFloat(taskFrame().style.width);
Object.assign(all("input")[0], {value: "inject_preempt"}).dispatchEvent(new Event("input"));
found.matches = all(".readout")[0].textContent;
all("canvas")[0].dispatchEvent(new MouseEvent("mousemove", firstRedPixel(all("canvas")[0])));
found.hover = all(".readout")[1].textContent;
add(document.body, "pre", JSON.stringify(found)).id = "found";
