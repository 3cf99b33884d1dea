// Previous and next, by button or arrow key, and full screen. A new case opens at its top.
export default function ({ parentElement, data, setTriggerValue }) {
  const [previous, next, fullScreen] = parentElement.querySelectorAll("button");
  parentElement.querySelector("span").textContent = data.position;
  if (parentElement.shownCase !== data.case) document.querySelector("[data-testid=stMain]").scrollTo(0, 0);
  parentElement.shownCase = data.case;
  for (const [button, target] of [[previous, data.previous], [next, data.next]]) {
    button.disabled = !target;
    button.onclick = () => setTriggerValue("chosen", target);
  }
  fullScreen.onclick = () =>
    document.fullscreenElement ? document.exitFullscreen() : document.documentElement.requestFullscreen();
  document.onkeydown = (event) => {
    const typing = event.composedPath()[0].closest?.("input, textarea, [role=slider], [role=radiogroup]");
    if (typing || event.altKey || event.metaKey || !previous.isConnected) return;
    ({ ArrowLeft: previous, ArrowRight: next })[event.key]?.click();
  };
}
