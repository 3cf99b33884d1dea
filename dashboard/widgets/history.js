// One action makes one entry in the history. Streamlit makes one for every change of address, and
// on a change of page it first puts the new settings on the old page, which is where Back would land.
if (!history.oneEntryAnAction) {
  history.oneEntryAnAction = true;
  const push = history.pushState;
  let acted = false;
  for (const type of ["pointerdown", "keydown", "input", "drop"]) addEventListener(type, () => (acted = true), true);
  addEventListener("popstate", () => (acted = false));
  history.pushState = (...entry) => {
    (acted ? push : history.replaceState).apply(history, entry);
    acted = false;
  };
}

