// Elements are kept from one drawing to the next, and with them the keyboard's focus. Cells are only ever text.
function children(parent, tag, count) {
  while (parent.children.length > count) parent.lastChild.remove();
  while (parent.children.length < count) parent.append(document.createElement(tag));
  return [...parent.children];
}

function mark(element, name, value) {
  if (value) element.setAttribute(name, value);
  else element.removeAttribute(name);
}

export default function ({ data, parentElement, setTriggerValue }) {
  const { columns, rows, ids, picked, sort, first, step, count } = data;
  children(parentElement.querySelector("thead tr"), "th", columns.length).forEach((heading, at) => {
    const { name, label, help, number } = columns[at];
    const [button] = children(heading, "button", 1);
    Object.assign(heading, { className: number ? "number" : "", title: help, scope: "col" });
    mark(heading, "aria-sort", sort === name ? "ascending" : sort === `-${name}` ? "descending" : "");
    button.textContent = label;
    heading.onclick = () => setTriggerValue("sorted", sort === name ? `-${name}` : name);
  });
  children(parentElement.querySelector("tbody"), "tr", rows.length).forEach((row, position) => {
    row.className = ids ? "pickable" : "";
    row.onclick = ids && (() => setTriggerValue("picked", ids[position]));
    mark(row, "aria-current", ids?.[position] === picked && "true");
    children(row, "td", columns.length).forEach((cell, at) => {
      cell.className = columns[at].number ? "number" : columns[at].long ? "long" : "";
      mark(cell, "title", columns[at].long && rows[position][at]);
      (ids && !at ? children(cell, "button", 1)[0] : cell).textContent = rows[position][at];
    });
  });
  const nav = parentElement.querySelector("nav");
  nav.hidden = count <= step;
  nav.querySelector("span").textContent = `${first + 1} to ${first + rows.length} of ${count.toLocaleString("en")}`;
  for (const button of nav.querySelectorAll("button")) {
    const next = first + step * button.dataset.step;
    button.disabled = next < 0 || next >= count;
    button.onclick = () => setTriggerValue("turned", next);
  }
}
