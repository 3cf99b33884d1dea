// The note form. It shows the server's draft, under whatever the server has not yet heard of.
const PAUSE = 700; // milliseconds without typing, after which the draft is sent

export default function ({ parentElement, data }) {
  const form = parentElement.querySelector("form");
  const { about, receipt } = data;
  const topic = JSON.stringify(about.topic);
  const isHere = (other) => JSON.stringify(other.topic) === topic;
  if (form.about && !isHere(form.about)) form.flush();
  // Its own list, since the outbox may hear of a receipt before this form's data follow.
  form.posted = (form.posted ?? outbox.unsent).filter((message) => message.number > receipt.number);
  form.about = about;

  const send = (kind, answers = {}) => {
    clearTimeout(form.timer);
    const edits = { ...form.typed, ...answers };
    form.posted.push(post({ ...about, kind, answers: edits }));
    outbox.drafts.set(topic, { ...about, kind: "draft", answers: { ...outbox.drafts.get(topic)?.answers, ...edits } });
    form.typed = null;
    show();
  };
  const show = () => {
    const waiting = form.posted.filter(isHere);
    write(form, Object.assign({}, data.answers, ...waiting.map((message) => message.answers), form.typed));
    const isSaving = !form.typed && waiting.at(-1)?.kind === "save";
    const refusal = !waiting.length && isHere(receipt.refusal) && receipt.refusal.reason;
    const isUnsaved = Boolean(form.typed || waiting.length || data.unsaved);
    form.status.value = refusal || (isSaving ? "Saving…" : isUnsaved ? "Not saved yet." : data.saved);
    form.status.className = refusal ? "refusal" : "";
    form.withdraw.hidden = !data.saved;
    form.discard.hidden = !isUnsaved;
    // Not on the word of a restarted server that has yet to be told of the draft.
    if (!isUnsaved && receipt.number) outbox.drafts.delete(topic);
  };
  form.flush = () => form.typed && send("draft");
  form.text.oninput = () => {
    form.typed = { ...form.typed, text: form.text.value };
    clearTimeout(form.timer);
    form.timer = setTimeout(() => form.flush(), PAUSE);
    show();
  };
  form.text.onblur = window.onbeforeunload = () => void form.flush();
  form.onchange = ({ target }) => {
    if (target.type !== "checkbox") return;
    // Checkboxes even for one answer of three, since an answer can be taken back.
    const answer = target.name === "tags" ? read(form).tags : target.checked ? target.value : "";
    send("draft", { [target.name]: answer });
  };
  form.onsubmit = (event) => {
    event.preventDefault();
    send(event.submitter.name);
  };
  form.onkeydown = (event) => event.stopPropagation(); // or letters would be Streamlit's shortcuts
  show();
}

function read(form) {
  const fields = new FormData(form);
  const [verdict, plausibility] = ["verdict", "plausibility"].map((name) => fields.get(name) ?? "");
  return { verdict, plausibility, tags: fields.getAll("tags"), text: form.text.value };
}

function write(form, answers) {
  for (const box of form.querySelectorAll("input")) box.checked = [answers[box.name]].flat().includes(box.value);
  if (form.text.value !== answers.text) form.text.value = answers.text;
}
