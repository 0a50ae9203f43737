// Appended to epollcount's page: uses it as a person would, and writes down what it sees.
const all = selector => [...document.querySelectorAll(selector)];
const widthOf = name => parseFloat(all(".frame").find(frame => frame.textContent === name).style.width);

all(".stall")[2].dispatchEvent(new MouseEvent("mouseenter"));
const found = {
	images: all("img").length,
	findings: all(".verdict p").map(line => line.textContent),
	lanes: all(".lane").length,
	bars: all(".stall").map(bar => parseFloat(bar.style.left)),
	hover: all(".readout")[0].textContent,
	on_cpu_width: widthOf("[on_cpu]"),
	causes: all("td:nth-child(2)").map(cell => cell.textContent),
};
add(document.body, "pre", JSON.stringify(found)).id = "found";
