// Appended to probesample's page: uses it as a person would, and writes down what it sees.
const all = selector => [...document.querySelectorAll(selector)];
const outerFrame = () => all(".frame").find(frame => frame.textContent === "outer");

const found = {
	images: all("img").length,
	markup_frames: all(".frame").filter(frame => frame.textContent.includes("img")).length,
	outer_width: parseFloat(outerFrame().style.width),
};
outerFrame().click();
found.outer_width_zoomed = parseFloat(outerFrame().style.width);
Object.assign(all("input")[0], {value: "<img"}).dispatchEvent(new Event("input"));
found.matches = all(".readout")[0].textContent;
add(document.body, "pre", JSON.stringify(found)).id = "found";
