// A grid of pictures that can be clicked. All text goes in as text.
export default function ({ parentElement, data, setTriggerValue }) {
  const add = (parent, tag, properties) => parent.appendChild(Object.assign(document.createElement(tag), properties));
  const grid = parentElement.querySelector(".gallery") ?? add(parentElement, "div", { className: "gallery" });
  grid.style.setProperty("--tile", `${data.tile}px`);
  grid.replaceChildren();
  for (const item of data.items) {
    const tile = add(grid, "button", { className: "tile", onclick: () => setTriggerValue("chosen", item.value) });
    if (item.picture) add(tile, "img", { src: item.picture, alt: "" });
    add(tile, "b", { textContent: item.title });
    for (const line of item.lines ?? []) add(tile, "span", { textContent: line });
    for (const flag of item.flags ?? []) add(tile, "span", { textContent: flag, className: "flag" });
  }
}
