// The box for the reviewer's name. Being on every page, it also carries the outbox.
const RETRY = 4000; // milliseconds; Streamlit drops what is sent while the connection is down

export default function ({ parentElement, data: { name, desk, receipt }, setStateValue }) {
  outbox.unsent = outbox.unsent.filter((message) => message.number > receipt.number);
  if (outbox.desk && outbox.desk !== desk) {
    const restored = [{ kind: "name", name: outbox.name }, ...outbox.drafts.values(), ...outbox.unsent];
    outbox.unsent = restored.map((message) => ({ ...message, number: ++outbox.count }));
  }
  outbox.send = () => {
    clearTimeout(outbox.retry);
    if (!outbox.unsent.length) return;
    setStateValue("outbox", { session: receipt.session, desk, messages: [...outbox.unsent] });
    outbox.retry = setTimeout(() => outbox.send(), RETRY);
  };
  if (outbox.session !== receipt.session || outbox.desk !== desk) outbox.send();
  Object.assign(outbox, { session: receipt.session, desk });

  const box = parentElement.querySelector("input");
  outbox.name = outbox.unsent.findLast((message) => message.kind === "name")?.name ?? name;
  if (!box.isEdited) box.value = outbox.name;
  box.oninput = () => (box.isEdited = true);
  box.onchange = () => {
    box.isEdited = false;
    post({ kind: "name", name: box.value });
  };
  box.onkeydown = (event) => event.stopPropagation(); // or letters would be Streamlit's shortcuts
}
