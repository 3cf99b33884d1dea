// The box for the reviewer's name. Being on every page, it also carries the outbox.
export default function ({ parentElement, data: { name, receipt }, setStateValue }) {
  const box = parentElement.querySelector("input");
  const isNewSession = outbox.session !== receipt.session;
  outbox.unsent = outbox.unsent.filter((message) => message.number > receipt.number);
  outbox.session = receipt.session;
  outbox.send = () => setStateValue("outbox", { session: receipt.session, messages: [...outbox.unsent] });
  if (isNewSession && box.value && !name) post({ kind: "name", name: box.value }); // the server restarted
  else if (isNewSession && outbox.unsent.length) outbox.send();

  const naming = outbox.unsent.findLast((message) => message.kind === "name");
  if (!box.isEdited) box.value = naming?.name ?? name;
  box.oninput = () => (box.isEdited = true);
  box.onchange = () => {
    box.isEdited = false;
    post({ kind: "name", name: box.value });
  };
  box.onkeydown = (event) => event.stopPropagation(); // or letters would be Streamlit's shortcuts
}
