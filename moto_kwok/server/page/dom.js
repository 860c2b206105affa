// Everything from the server reaches the document as text nodes. The page's policy forbids parsing markup.

export const byId = (id) => document.getElementById(id);

export function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

export const badge = (text, tone) => element("span", `badge ${tone}`, text);

export function button(text, onClick) {
  const made = element("button", "small", text);
  made.addEventListener("click", onClick);
  return made;
}

export function setText(id, text) {
  if (byId(id).textContent !== text) byId(id).textContent = text;
}

// Leaves equal children in place, so that a refresh takes no focus, selection or click from the user.
// Listeners are not compared: a child must show all that its listeners depend on.
export function update(parent, children) {
  children.forEach((child, index) => {
    const old = parent.children[index];
    if (!old) parent.append(child);
    else if (!old.isEqualNode(child)) old.replaceWith(child);
  });
  while (parent.children.length > children.length) parent.lastElementChild.remove();
}

// A column is [heading, class, the cell's content for a row].
export function fillTable(table, columns, rows, whenEmpty = "") {
  const headings = columns.map(([heading, style]) => element("th", style.replace("id", ""), heading));
  const lines = rows.map((row) =>
    element("tr", "", ...columns.map(([, style, content]) => element("td", style, content(row)))),
  );
  const hasHeadings = rows.length && columns.some(([heading]) => heading);
  update(table.tHead ?? table.createTHead(), hasHeadings ? [element("tr", "", ...headings)] : []);
  update(
    table.tBodies[0] ?? table.createTBody(),
    rows.length ? lines : [element("tr", "", element("td", "quiet", whenEmpty))],
  );
  return table;
}

const formatter = (options) => new Intl.NumberFormat("en-US", options).format;
const money = (digits) =>
  formatter({ style: "currency", currency: "USD", minimumFractionDigits: digits, maximumFractionDigits: digits });

export const count = formatter({});
export const dollars = money(2);
export const price = money(4);
export const clock = (date) => date.toLocaleTimeString("en-GB");
