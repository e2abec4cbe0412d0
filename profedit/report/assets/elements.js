const byId = (id) => document.getElementById(id);

/** Strings among the children become text nodes, so text from a profile never becomes markup. */
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter(Boolean));
  return made;
}

const count = (number) => number.toLocaleString("en");
const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

function percent(part, whole) {
  const share = whole ? (100 * part) / whole : 0;
  return share > 0 && share < 0.05 ? "<0.1%" : `${share.toFixed(1)}%`;
}

/** A percentage over a bar of that length. */
function shareCell(tag, part, whole) {
  const cell = element(tag, { className: "share" }, percent(part, whole));
  cell.style.setProperty("--share", `${Math.min(100, Math.abs((100 * part) / whole) || 0)}%`);
  return cell;
}
