export default function ({ data, parentElement, setTriggerValue }) {
  const add = (parent, tag, text, hint) =>
    parent.appendChild(Object.assign(document.createElement(tag), { textContent: text ?? "", title: hint ?? "" }));
  parentElement.querySelector("table")?.remove();
  const table = add(parentElement, "table");
  const head = add(table, "tr");
  add(head, "th");
  for (const column of data.columns) {
    add(add(head, "th", column.title, column.hint), "small", column.better);
  }
  for (const row of data.rows) {
    const line = add(table, "tr");
    line.className = row.baseline ? "baseline" : "";
    add(line, "th", row.title);
    for (const cell of row.cells) {
      if (!cell.value) {
        add(line, "td", cell.text, cell.hint);
        continue;
      }
      const button = add(add(line, "td"), "button", cell.text, cell.hint);
      button.setAttribute("aria-label", cell.label);
      button.style.background = `rgb(15 140 150 / ${0.5 * cell.shade})`;
      button.onclick = () => setTriggerValue("chosen", cell.value);
    }
  }
}
