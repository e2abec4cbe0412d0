const layout = JSON.parse(document.documentElement.dataset.layout);
const fullWidth = layout.width - 2 * layout.margin;
const byId = (id) => document.getElementById(id);

// In depth-first order, so a box's subtree is the run of lower boxes that follows it.
const boxes = [...byId("boxes").children].map((element) => {
  const [name, details] = element.firstChild.textContent.split("\n");
  const [x, y, width] = ["x", "y", "width"].map((key) => Number(element.getAttribute(key)));
  return { element, name, details, x, y, width };
});

function place({ element, name }, x, width) {
  element.setAttribute("x", x);
  element.setAttribute("width", width);
  element.querySelector("text")?.remove();
  const room = Math.floor((width - 6) / layout.letter);
  if (room > 2 || name.length <= room) {
    const text = document.createElementNS(element.namespaceURI, "text");
    text.setAttribute("x", 4);
    text.setAttribute("y", 12);
    text.textContent = name.length > room ? `${name.slice(0, room - 1)}…` : name;
    element.append(text);
  }
}

function zoom(index) {
  const focus = boxes[index];
  const scale = fullWidth / focus.width;
  for (const box of boxes) box.role = "outside";
  for (let i = index - 1, y = focus.y; i >= 0; i--) {
    if (boxes[i].y >= y) continue;
    y = boxes[i].y;
    boxes[i].role = "above";
    place(boxes[i], 0, fullWidth);
  }
  for (let i = index; i === index || boxes[i]?.y > focus.y; i++) {
    boxes[i].role = "inside";
    place(boxes[i], (boxes[i].x - focus.x) * scale, boxes[i].width * scale);
  }
  for (const { element, role } of boxes) {
    for (const name of ["outside", "above"]) element.classList.toggle(name, role === name);
  }
}

function search(query) {
  const matches = query ? matcher(query) : null;
  let covered = 0;
  let matchedAt = Infinity;
  for (const box of boxes) {
    const isMatch = box.y > 0 && Boolean(matches?.(box.name));
    box.element.classList.toggle("match", isMatch);
    if (box.y > matchedAt) continue;
    matchedAt = isMatch ? box.y : Infinity;
    if (isMatch) covered += box.width;
  }
  const share = `${((100 * covered) / fullWidth).toFixed(1)}% in the boxes that match`;
  byId("matched").textContent = matches ? share : query && "Not a regular expression";
}

boxes.forEach(({ element, name, details }, index) => {
  element.onclick = () => zoom(index);
  element.onmouseenter = () => (byId("status").textContent = `${name.slice(0, 110)} · ${details}`);
});
byId("search").hidden = false;
byId("search").oninput = (event) => search(event.target.value);
addEventListener("keydown", (event) => event.key === "Escape" && boxes.length && zoom(0));
