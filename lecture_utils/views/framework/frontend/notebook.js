// The front end of ExplorerWidget: an ExplorerView whose backend is the kernel (connection.py).

// One request is in flight at a time. While it is, a move replaces the previous move of the same
// control, so a fast drag builds no backlog and no control's last move is lost.
class KernelBackend {
  busyText = "Computing…";

  constructor(model, onBusyChange) {
    Object.assign(this, { model, onBusyChange, queue: [], requestId: null });
  }

  isBusy() {
    return this.requestId !== null;
  }

  send(request) {
    const last = this.queue.at(-1);
    const isSameMove = (key, value) => value in request && value in last && last[key] === request[key];
    if (last && (isSameMove("control", "index") || isSameMove("area", "point"))) this.queue.pop();
    this.queue.push(request);
    if (!this.isBusy()) this.sendNext();
  }

  sendNext() {
    this.requestId = Math.random().toString(36); // Another view may share the model.
    this.onBusyChange(true);
    this.model.send({ id: this.requestId, ...this.queue.shift() });
  }

  acknowledge(requestIds) {
    if (!requestIds.includes(this.requestId)) return;
    this.requestId = null;
    this.onBusyChange(false);
    if (this.queue.length) this.sendNext();
  }
}

// A notebook's single-key shortcuts, such as the arrows and Enter, would also act on these keys.
function keepKeysInControls(explorer) {
  explorer.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || (event.shiftKey && event.key === "Enter")) return;
    const isButtonKey = event.target.matches("button") && ["Enter", " "].includes(event.key);
    const isInputKey = event.target.matches("input, select") && event.key !== "Escape";
    if (isButtonKey || isInputKey) event.stopPropagation();
  });
}

// anywidget's entry point.
function render({ model, el }) {
  appendElement(el, "i", "lu-asleep", { textContent: model.get("static_notice") });
  const backend = new KernelBackend(model, (isBusy) => view.showBusy(isBusy));
  const view = new ExplorerView(el, JSON.parse(model.get("definition")), backend);

  function showState() {
    if (!model.get("state")) return; // The explorer was closed.
    const state = JSON.parse(model.get("state"));
    if (state.frame) state.frame.background = model.get("background");
    view.isNarrow ??= state.frame?.layout.isNarrow;
    backend.acknowledge(state.requestIds);
    view.show(state, backend.isBusy());
  }
  model.on("change:state", showState);
  showState();

  keepKeysInControls(view.element);
  restoreDeckFocus(view.element);
  const stopSkipping = skipRedundantSlideStep(view.element);
  return () => {
    model.off("change:state", showState);
    stopSkipping();
    view.dispose();
  };
}

export default { render };
