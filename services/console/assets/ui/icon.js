const SVG = "http://www.w3.org/2000/svg";

/** Strokes on a grid of 20. */
const PATHS = {
  home: "M3 9l7-6 7 6v8h-5v-5H8v5H3z",
  inbox: "M3 11l2-7h10l2 7v5H3zM3 11h4l1 2h4l1-2h4",
  arrows: "M3 7h13l-3-3M17 13H4l3 3",
  gauge: "M4.5 16a7.5 7.5 0 1 1 11 0M10 11l3-4",
  agent: "M4 7h12v9H4zM10 7V3.5M7.5 11v1M12.5 11v1",
  card: "M2.5 5h15v10.5h-15zM2.5 8.5h15M5.5 12.5h3",
  seal: "M10 17.5a7.5 7.5 0 1 0-.01 0M6.8 10.2l2.3 2.3 4.2-4.7",
  bank: "M3 8l7-5 7 5zM5 11v3M10 11v3M15 11v3M3 17h14",
  person: "M10 10a3.3 3.3 0 1 0-.01 0M3.5 17c1-5 12-5 13 0",
  bolt: "M11 2.5L4 11.5h5.5l-.5 6 7-9h-5.5z",
  book: "M4.5 3h11v14h-11zM7.5 7h5M7.5 10h5M7.5 13h2",
  menu: "M3 5h14M3 10h14M3 15h14",
  check: "M4 10.5l4 4 8-9",
  warning: "M10 3l8 14H2zM10 8.5v3.5M10 14.5v.01",
  info: "M10 17.5a7.5 7.5 0 1 0-.01 0M10 9.5v4M10 6.5v.01",
  next: "M8 5l5 5-5 5",
  back: "M12 5l-5 5 5 5",
};

/** @param {keyof typeof PATHS} name */
export function icon(name) {
  const svg = document.createElementNS(SVG, "svg");
  svg.setAttribute("viewBox", "0 0 20 20");
  svg.setAttribute("class", "icon");
  svg.setAttribute("aria-hidden", "true");
  svg.appendChild(document.createElementNS(SVG, "path")).setAttribute("d", PATHS[name]);
  return svg;
}
