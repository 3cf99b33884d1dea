// The one way by which the visitor's work reaches the server; see inbox.py. It outlives any component.
// `name` and `drafts` are copies, to be sent again if the server restarts.
const outbox = (window.lesionlensOutbox ??= { unsent: [], count: 0, send: () => {}, name: "", drafts: new Map() });

function post(message) {
  outbox.unsent.push({ ...message, number: ++outbox.count });
  outbox.send();
  return outbox.unsent.at(-1);
}

