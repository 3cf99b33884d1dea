// The one way by which the visitor's work reaches the server; see inbox.py. It outlives any component.
const outbox = (window.lesionlensOutbox ??= { unsent: [], count: 0, send: () => {} });

function post(message) {
  outbox.unsent.push({ ...message, number: ++outbox.count });
  outbox.send();
  return outbox.unsent.at(-1);
}

