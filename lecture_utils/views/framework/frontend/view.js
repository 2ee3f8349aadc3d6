// An explorer on a page: its figure, and then its controls. It computes nothing.
//
// It sends requests to a backend, which is the kernel or the site's stored frames:
//   {control, index}  a control was moved
//   {control, text}   a number was typed, or a failing step was selected
//   {preset}          a button was pressed
//   {area, point}     a press or a drag, with a position from 0 to 1 in that area
//   {isNarrow}        the page needs the other layout
// The backend answers by calling `show`.

const NARROW_BREAKPOINT_PX = 680; // Below this width the subplots are stacked.
const BUSY_DELAY_MS = 250;
const ANNOUNCEMENT_DELAY_MS = 500; // A screen reader is told the result once the controls rest.

class ExplorerView {
  // backend has send(request), isBusy() and busyText.
  constructor(parent, definition, backend) {
    this.backend = backend;
    this.element = appendElement(parent, "div", "lu-explorer");
    this.addFigure(definition);
    this.addControls(definition);
    this.notes = appendElement(this.element, "div", "lu-notes");
    this.description = appendElement(this.notes, "p", "lu-description");
    this.tableNotes = appendElement(this.notes, "div");
    this.liveRegion = appendElement(this.element, "p", "lu-live-region", { role: "status" });

    this.widthObserver = new ResizeObserver(() => this.onResize());
    this.widthObserver.observe(this.element);
  }

  addFigure({ alt, clock }) {
    this.figure = appendElement(this.element, "div", "lu-stage");
    this.headline = appendElement(this.figure, "p", "lu-headline");
    const panels = appendElement(this.figure, "div", "lu-panels");
    this.table = appendElement(panels, "div", "lu-table");
    this.table.onclick = ({ target }) => {
      const step = target.closest("[data-step]")?.dataset.step;
      if (!step) return;
      this.player?.pause();
      this.send({ control: clock, text: step });
    };
    this.picture = new PictureView(panels, alt);
    this.picture.handleDrags((area, point) => this.send({ area, point }));
    this.message = appendElement(this.figure, "p", "lu-message", { role: "alert" });
    this.busyMessage = appendElement(this.figure, "p", "lu-message lu-busy", { hidden: true });
    this.busyMessage.textContent = this.backend.busyText;
  }

  addControls({ controls, presets, clock, heavy, isEditable }) {
    this.panel = appendElement(this.element, "div", "lu-panel");
    const grid = appendElement(this.panel, "div", "lu-controls");
    const switches = document.createElement("div");
    Object.assign(switches, { className: "lu-switches", role: "group", ariaLabel: "Switches" });
    this.controls = controls.map((control) => {
      const options = { isHeavy: heavy.includes(control.name), isEditable };
      const parent = control.kind === "switch" ? switches : grid;
      return new ControlView(parent, control, options, (request) => this.send(request));
    });
    if (switches.children.length) grid.append(switches);
    const coordinates = this.controls.filter((control) => control.isCoordinate);
    if (coordinates.length) {
      this.picture.handleArrowKeys((i, direction) => {
        coordinates[i]?.select(coordinates[i].index + direction);
      });
    }

    const bar = appendElement(this.panel, "div", "lu-buttons");
    this.presetButtons = presets.map((preset) => {
      const onclick = () => {
        this.player?.pause();
        this.send({ preset });
      };
      return appendElement(bar, "button", "", { type: "button", textContent: preset, onclick });
    });
    const clockControl = this.controls.find(({ name }) => name === clock);
    if (clockControl) this.player = new Player(bar, clockControl, () => this.backend.isBusy());
  }

  send(request) {
    this.hasBeenUsed = true;
    this.backend.send(request);
  }

  onResize() {
    const width = this.element.clientWidth;
    if (!width || width === this.width) return; // Hidden, or only the height has changed.
    this.width = width;
    this.figure.style.minHeight = "";
    const isNarrow = width < NARROW_BREAKPOINT_PX;
    if (isNarrow !== this.isNarrow) this.backend.send({ isNarrow });
    this.isNarrow = isNarrow;
  }

  // Show the controls' state and a frame. The promise resolves when the frame is on the page.
  async show({ controls, inactive, currentPresets, error, frame }, isOutdated = false) {
    for (const control of this.controls) {
      control.show(controls[control.name], inactive[control.name], isOutdated);
    }
    for (const button of this.presetButtons) {
      button.ariaPressed = currentPresets.includes(button.textContent);
    }
    this.showError(error);
    if (!frame) return;
    this.latestFrame = frame;
    const loading = this.picture.loadImages(frame);
    if (loading) this.figure.ariaBusy = true;
    const images = loading && (await loading);
    if (frame !== this.latestFrame) return;
    this.figure.ariaBusy = null;
    this.showFrame(frame, images);
  }

  // The message is delayed, so that a quick answer shows none.
  showBusy(isBusy) {
    clearTimeout(this.busyTimer);
    this.panel.ariaBusy = isBusy || null;
    if (isBusy) this.busyTimer = setTimeout(() => (this.busyMessage.hidden = false), BUSY_DELAY_MS);
    else this.busyMessage.hidden = true;
  }

  showError(error) {
    setText(this.message, error);
    if (error) this.player?.pause();
  }

  showFrame(frame, images) {
    const { layout, table, text } = frame;
    // The figure never gets shorter, so that a slider below it stays under the pointer.
    const isSameLayout = layout.isNarrow === this.picture.frame?.layout.isNarrow;
    this.figure.style.minHeight = isSameLayout ? `${this.figure.getBoundingClientRect().height}px` : "";
    this.element.classList.toggle("lu-narrow", layout.isNarrow);
    this.figure.style.setProperty("--lu-aspect", layout.figureAspect);
    this.figure.style.setProperty("--lu-fraction", layout.widthFraction);
    this.picture.element.style.aspectRatio = layout.viewport[2] / layout.viewport[3];

    this.headline.hidden = !text.headline;
    if (text.headline) showColoredText(this.headline, text.headline);
    this.headline.style.setProperty("--lu-length", this.headline.textContent.length || 1);
    setText(this.description, text.description);
    this.table.hidden = !table;
    if (table) this.showTable(table, text.cells);
    this.picture.show(frame, images);

    clearTimeout(this.announcementTimer);
    const texts = [text.headline, ...frame.readouts.filter(({ isResult }) => isResult)].map((readout) => readout?.text);
    const announce = () => setText(this.liveRegion, [...texts, text.description].filter(Boolean).join(". "));
    if (this.hasBeenUsed) this.announcementTimer = setTimeout(announce, ANNOUNCEMENT_DELAY_MS);
    this.element.dispatchEvent(new Event("lu-frame"));
  }

  // Python has escaped all the text in this HTML.
  showTable({ html, notes }, cells) {
    if (html !== this.shownTable?.html) this.table.innerHTML = html;
    if (notes !== this.shownTable?.notes) this.tableNotes.innerHTML = notes;
    this.shownTable = { html, notes };
    this.table.querySelectorAll("[data-cell]").forEach((element, index) => {
      const [text, isFailure] = cells[index];
      setText(element, text);
      element.classList.toggle("lu-failure", isFailure);
    });
  }

  dispose() {
    this.player?.pause();
    this.widthObserver.disconnect();
    this.picture.resizeObserver.disconnect();
  }
}
