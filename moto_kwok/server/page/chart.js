// A step chart of [seconds since the epoch, value] points, with a reading under the pointer.

import { clock } from "./dom.js";

const MARGIN = { left: 78, right: 8, top: 16, bottom: 20 };
const SHORTEST_SPAN = 60;

function shape(tag, attributes, text = "") {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.textContent = text;
  return made;
}

// A round step, of which at most four reach `largest`.
function stepFor(largest, finest) {
  const rough = Math.max(largest / 4, finest);
  const power = 10 ** Math.floor(Math.log10(rough));
  return [1, 2, 5, 10].map((factor) => factor * power).find((step) => step >= rough);
}

export function drawChart(holder, points, format, finestStep) {
  const { clientWidth: width, clientHeight: height } = holder;
  const [left, right, bottom] = [MARGIN.left, width - MARGIN.right, height - MARGIN.bottom];
  const end = points.at(-1)[0];
  const start = Math.min(points[0][0], end - SHORTEST_SPAN);
  const largest = Math.max(...points.map(([, value]) => value));
  const step = stepFor(largest, finestStep);
  const steps = Math.max(1, Math.ceil(largest / step));
  const x = (time) => left + ((time - start) / (end - start)) * (right - left);
  const y = (value) => bottom - (value / (steps * step)) * (bottom - MARGIN.top);
  const timeText = (time) => clock(new Date(time * 1000));

  const svg = shape("svg", { role: "img", "aria-label": `Now ${format(points.at(-1)[1])}` });
  for (let index = 0; index <= steps; index++) {
    const level = y(index * step);
    svg.append(
      shape("line", { class: "grid", x1: left, x2: right, y1: level, y2: level }),
      shape("text", { x: left - 8, y: level + 4, "text-anchor": "end" }, format(index * step)),
    );
  }
  for (const [time, anchor] of [[start, "start"], [(start + end) / 2, "middle"], [end, "end"]]) {
    svg.append(shape("text", { x: x(time), y: height - 3, "text-anchor": anchor }, timeText(time)));
  }
  const first = x(points[0][0]);
  const path = `M${first} ${y(points[0][1])}` + points.map(([time, value]) => `H${x(time)}V${y(value)}`).join("");
  const reading = shape("text", { class: "reading", x: right, y: 10, "text-anchor": "end" });
  svg.append(
    shape("path", { class: "area", d: `${path}V${bottom}H${first}Z` }),
    shape("path", { class: "line", d: path }),
    reading,
  );
  svg.addEventListener("pointermove", (event) => {
    const pointer = event.clientX - svg.getBoundingClientRect().left;
    const [time, value] = points.findLast(([time]) => x(time) <= pointer) ?? points[0];
    reading.textContent = `${format(value)} at ${timeText(time)}`;
  });
  svg.addEventListener("pointerleave", () => (reading.textContent = ""));
  holder.replaceChildren(svg);
}
