// Delays the page's connection by `window.lag` milliseconds each way, and tells when it is quiet.
window.lag = 0;
window.underWay = 0;
window.WebSocket = class extends WebSocket {
  queues = { out: Promise.resolve(), in: Promise.resolve() };

  constructor(...options) {
    super(...options);
    window.connection = this;
    this.addEventListener("message", (event) => {
      if (!event.isTrusted) return;
      event.stopImmediatePropagation();
      window.unanswered = false;
      this.later("in", () => this.dispatchEvent(new MessageEvent("message", { data: event.data })));
    });
  }

  send(data) {
    const copy = data.slice();
    this.later("out", () => {
      window.unanswered = true;
      super.send(copy);
    });
  }

  later(direction, deliver) {
    const due = window.lag && new Promise((done) => setTimeout(done, window.lag));
    window.underWay++;
    this.queues[direction] = Promise.all([this.queues[direction], due]).then(() => {
      window.underWay--;
      deliver();
    });
  }
};
