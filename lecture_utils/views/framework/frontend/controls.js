// One control, as control_views.py describes it. Its value is an index into a list.

class ControlView {
  // onRequest receives {control, index}, or {control, text} for a typed number.
  constructor(parent, { name, kind, label, isCoordinate }, { isHeavy, isEditable }, onRequest) {
    Object.assign(this, { name, kind, isCoordinate, onRequest });
    this.element = appendElement(parent, kind === "slider" ? "div" : "label", "lu-control");
    this.element.dataset.name = name;
    this.element.classList.toggle("lu-coordinate", isCoordinate);
    if (kind === "switch") this.input = appendElement(this.element, "input", "", { type: "checkbox" });
    appendElement(this.element, "span", "", { textContent: label });
    if (kind === "choice") this.input = appendElement(this.element, "select");
    if (kind === "slider") this.addSlider(label, isHeavy, isEditable);
    else this.input.onchange = () => this.select(this.index);
    this.input.ariaLabel = label;
    this.fixedValue = appendElement(this.element, "span", "lu-fixed-value");
  }

  addSlider(label, isHeavy, isEditable) {
    this.input = appendElement(this.element, "input", "", { type: "range" });
    this.input[isHeavy ? "onchange" : "oninput"] = () => this.select(this.index);
    if (isHeavy) this.input.oninput = () => this.showReadout(this.texts[this.index]);
    this.readout = appendElement(this.element, isEditable ? "input" : "span", "lu-readout");
    if (!isEditable) return;
    Object.assign(this.readout, { ariaLabel: `${label}, as a number`, spellcheck: false });
    this.readout.onfocus = () => this.readout.select();
    this.readout.oninput = () => (this.isBeingEdited = true);
    this.readout.addEventListener("keydown", ({ key }) => key === "Enter" && this.submitText());
    this.readout.onblur = () => this.submitText();
  }

  get index() {
    if (this.kind === "choice") return this.input.selectedIndex;
    return this.kind === "switch" ? Number(this.input.checked) : this.input.valueAsNumber;
  }

  set index(index) {
    if (this.kind === "choice") this.input.selectedIndex = index;
    else if (this.kind === "switch") this.input.checked = index === 1;
    else this.input.value = index;
  }

  select(index) {
    this.index = index;
    this.onRequest({ control: this.name, index: this.index });
  }

  submitText() {
    if (!this.isBeingEdited) return;
    this.isBeingEdited = false;
    this.onRequest({ control: this.name, text: this.readout.value });
  }

  showReadout(text) {
    this.input.ariaValueText = text;
    if (!(this.readout instanceof HTMLInputElement)) setText(this.readout, text);
    else if (!this.isBeingEdited && this.readout.value !== text) this.readout.value = text;
  }

  // Show a state. If isOutdated, the user has moved on since, so the input is left as it is.
  show({ index, count, text, texts, isFixed = false }, inactiveText, isOutdated) {
    if (this.kind === "choice" && JSON.stringify(texts) !== JSON.stringify(this.texts)) {
      this.input.replaceChildren(...texts.map((option) => new Option(option)));
    }
    Object.assign(this, { count, texts });
    if (this.kind === "slider") {
      this.input.max = count - 1;
      this.readout.disabled = inactiveText !== undefined;
      this.showReadout(inactiveText ?? text);
    }
    if (!isOutdated) this.index = index;
    this.input.disabled = inactiveText !== undefined;
    this.element.hidden = count === 1 && !isFixed && this.kind === "choice";
    this.element.classList.toggle("lu-fixed", isFixed);
    setText(this.fixedValue, isFixed ? (inactiveText ?? text) : "");
  }
}
