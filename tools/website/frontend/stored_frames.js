// The site's backend for ExplorerView. Python recorded every frame; this only looks one up.
//
// A grid lists the stops of each control. Its settings are numbered like the digits of a number,
// after those of the earlier grids. figures.py describes an explorer, and store.py its files.

const LOAD_MARGIN = "600px"; // An explorer's files are loaded when it is this near the screen.
const LOAD_ERROR = "The figure's data could not be loaded. Move a control to try again.";
const FIXED_NOTE = "A value without a control is fixed on this page. The notebook can change it.";

// Return a function from a setting's index to its values.
async function loadStore(src) {
  const script = await new Promise((resolve, onerror) => {
    appendElement(document.head, "script", "", { src, onerror, onload: ({ target }) => resolve(target) });
  });
  script.remove();
  const bytes = Uint8Array.from(atob(script.content), (character) => character.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  const lines = (await new Response(stream).text()).split("\n");
  const entries = JSON.parse(lines.pop());
  let recent = new Map(); // The last setting's values, most of which the next one shares.
  return (settingIndex) => {
    const numbers = entries[settingIndex];
    recent = new Map(numbers.map((i) => [i, recent.get(i) ?? JSON.parse(lines[i])]));
    return numbers.map((i) => recent.get(i));
  };
}

// Move a shape from one rectangle to another. Its line width and its marker keep their size.
function stretchShape(shape, from, to) {
  const scale = (length, i) => (length * to[2 + (i % 2)]) / from[2 + (i % 2)];
  const move = (length, i) => (i < 2 ? to[i] + scale(length - from[i], i) : scale(length, i));
  return { ...shape, points: shape.points.map(move), clip: shape.clip?.map(move) };
}

const countSettings = (grid) => grid.reduce((count, [, texts]) => count * texts.length, 1);

class StoredFrames {
  busyText = "Loading…";

  constructor(figure) {
    Object.assign(this, JSON.parse(figure.dataset.explorer));
    this.directory = figure.dataset.directory;
    this.layout = figure.clientWidth < NARROW_BREAKPOINT_PX ? "narrow" : "wide";
    this.stores = {};
    this.loads = {};
    this.waitingRequests = [];
    this.moveTo(this.start);

    const container = document.createElement("div");
    figure.querySelector("picture").replaceWith(container);
    this.view = new ExplorerView(container, this.definition, this);
    this.fixedNote = appendElement(this.view.notes, "p", "lu-fixed-note", { textContent: FIXED_NOTE });
    this.caption = appendElement(figure, "figcaption");
    this.show();
    const onApproach = (entries) => entries.some((entry) => entry.isIntersecting) && this.load();
    new IntersectionObserver(onApproach, { rootMargin: LOAD_MARGIN }).observe(figure);
  }

  get storeNames() {
    return ["text", this.layout, this.sharesShapes ? "wide" : this.layout];
  }

  get isLoaded() {
    return this.storeNames.every((name) => name in this.stores);
  }

  isBusy() {
    return this.waitingRequests.length > 0;
  }

  async load() {
    if (this.isLoaded) return;
    const loadOnce = async (name) => {
      this.stores[name] = await (this.loads[name] ??= loadStore(`${this.directory}/${name}.js`));
    };
    try {
      await Promise.all(this.storeNames.map(loadOnce));
    } catch {
      this.loads = {};
      this.waitingRequests = [];
      this.view.showBusy(false);
      if (this.view.hasBeenUsed) this.show(LOAD_ERROR);
      return;
    }
    if (!this.isLoaded) return this.load(); // The layout has changed meanwhile.
    this.view.showBusy(false);
    for (const request of this.waitingRequests.splice(0)) this.apply(request);
    this.show();
  }

  send(request) {
    if ("isNarrow" in request) {
      if (matchMedia("print").matches) return;
      this.layout = request.isNarrow ? "narrow" : "wide";
      if (this.isLoaded || !this.view.hasBeenUsed) this.show();
      if (this.loads.text) this.load();
    } else if (this.isLoaded) {
      this.apply(request);
      this.show();
    } else {
      this.waitingRequests.push(request);
      this.view.showBusy(true);
      this.load();
    }
  }

  apply({ control, index, text, preset, area, point }) {
    const [{ targets }, drags] = this.stores.text(this.settingIndex);
    if (preset !== undefined) {
      if (targets[preset].settingIndex !== null) this.moveTo(targets[preset]);
    } else if (point) {
      const size = Math.sqrt(drags[area].length);
      const [column, row] = point.map((x) => Math.max(0, Math.min(size - 1, Math.floor(x * size))));
      Object.assign(this.indices, drags[area][row * size + column]);
    } else if (control === this.timeline?.name) {
      this.position = index ?? this.timeline.texts.indexOf(Number(text).toLocaleString("en"));
    } else {
      this.indices[control] = index;
    }
  }

  get settingIndex() {
    const addDigit = (index, [name, texts]) => index * texts.length + this.indices[name];
    return this.gridOffset + this.grid.reduce(addDigit, 0);
  }

  moveTo({ settingIndex, position = this.position }) {
    this.position = position;
    this.gridOffset = 0;
    for (this.grid of this.grids) {
      if (settingIndex < this.gridOffset + countSettings(this.grid)) break;
      this.gridOffset += countSettings(this.grid);
    }
    this.indices = {};
    let remainder = settingIndex - this.gridOffset;
    for (const [name, texts] of this.grid.toReversed()) {
      this.indices[name] = remainder % texts.length;
      remainder = Math.floor(remainder / texts.length);
    }
  }

  // Return the present frame, the inactive controls and each preset's target.
  lookUp() {
    const firstFrame = this.firstFrames[this.layout];
    if (!this.isLoaded) {
      const background = `${this.directory}/${this.layout}.webp`;
      const frame = this.settingIndex === this.start.settingIndex ? { ...firstFrame, background } : null;
      return { ...this.firstControls, frame };
    }
    const [controls, drags, table, texts] = this.stores.text(this.settingIndex);
    if (controls.error) return controls;
    let [{ url: background, boxes }, readouts, ...shapes] = this.stores[this.layout](this.settingIndex);
    if (this.sharesShapes && this.layout === "narrow") {
      const [wide, , ...wideShapes] = this.stores.wide(this.settingIndex);
      shapes = wideShapes.map((shape) => stretchShape(shape, wide.boxes[shape.axes], boxes[shape.axes]));
    }
    const canDrag = drags.some(([changes]) => Object.keys(changes).length);
    const layout = canDrag ? firstFrame.layout : { ...firstFrame.layout, areas: [] };
    const text = texts[this.position] ?? texts[0];
    return { ...controls, frame: { layout, background, readouts, shapes, table, text, position: this.position } };
  }

  describeControls() {
    const controls = {};
    const add = (name, texts, index) => {
      const isFixed = texts.length === 1 && !this.hidden.includes(name);
      controls[name] = { index, count: texts.length, text: texts[index], texts, isFixed };
    };
    for (const [name, texts] of this.grid) add(name, texts, this.indices[name]);
    if (this.timeline) add(this.timeline.name, this.timeline.texts, this.position);
    return controls;
  }

  show(loadError = "") {
    const { inactive, targets, frame, error = loadError } = this.lookUp();
    const controls = this.describeControls();
    const isCurrent = ({ settingIndex, position = this.position }) =>
      settingIndex === this.settingIndex && (position === this.position || !this.timeline?.isValue);
    const currentPresets = Object.keys(targets).filter((preset) => isCurrent(targets[preset]));
    this.view.show({ controls, inactive, currentPresets, error, frame });
    for (const button of this.view.presetButtons) {
      button.disabled = targets[button.textContent].settingIndex === null;
    }

    // In print, the caption takes the place of the controls.
    const shown = this.definition.controls.filter(({ name }) => !(name in inactive));
    setText(this.caption, shown.map(({ name, label }) => `${label}: ${controls[name].text}`).join("; "));
    this.fixedNote.hidden = !shown.some(({ name, isCoordinate }) => controls[name].isFixed && !isCoordinate);
  }
}

for (const figure of document.querySelectorAll("[data-explorer]")) new StoredFrames(figure);
