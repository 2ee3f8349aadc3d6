// An explorer's picture: a background, the shapes painted over it, and readouts as real text.

const ARROW_DIRECTIONS = {
  ArrowLeft: [0, -1], // The index of a coordinate, and its direction.
  ArrowRight: [0, 1],
  ArrowDown: [1, -1],
  ArrowUp: [1, 1],
};
const ALIGNMENT_OFFSETS = { left: "0", center: "-50%", right: "-100%" };

class PictureView {
  constructor(parent, alt) {
    this.element = appendElement(parent, "div", "lu-picture");
    this.layers = appendElement(this.element, "div", "lu-layers", { role: "img", ariaLabel: alt });
    this.background = appendElement(this.layers, "span");
    this.canvas = appendElement(this.layers, "canvas");
    this.readouts = appendElement(this.element, "div", "lu-readouts");
    this.images = new Map();
    this.resizeObserver = new ResizeObserver(() => this.paint());
    this.resizeObserver.observe(this.canvas);
  }

  // Return a promise if an image of frame must be decoded before it can be shown.
  loadImages(frame) {
    const urls = [frame.background, ...frame.shapes.flatMap((shape) => shape.image ?? [])];
    if (urls.every((url) => this.images.has(url))) return null;
    const load = async (src) => {
      const image = this.images.get(src) ?? Object.assign(new Image(), { src, alt: "" });
      await image.decode();
      return [src, image];
    };
    return Promise.all(urls.map(load));
  }

  // Show a frame. `images` is the result of loadImages.
  show(frame, images) {
    this.frame = frame;
    if (images) this.images = new Map(images);
    const background = this.images.get(frame.background);
    if (background !== this.background) this.background.replaceWith(background);
    this.background = background;
    this.paint();

    while (this.readouts.children.length > frame.readouts.length) this.readouts.lastChild.remove();
    frame.readouts.forEach((readout, index) => {
      const element = this.readouts.children[index] ?? appendElement(this.readouts, "div");
      showColoredText(element, readout);
      element.ariaHidden = !readout.isResult;
      element.style.left = `${100 * readout.position[0]}%`;
      element.style.bottom = `${100 * readout.position[1]}%`;
      element.style.fontSize = `${100 * readout.size}cqw`;
      element.style.fontWeight = readout.weight;
      element.style.translate = `${ALIGNMENT_OFFSETS[readout.align]} 0.15em`;
    });
  }

  paint() {
    if (!this.frame) return;
    const { layout, shapes, position } = this.frame;
    const width = Math.round(this.canvas.clientWidth * devicePixelRatio);
    const height = Math.round(this.canvas.clientHeight * devicePixelRatio);
    if (width !== this.canvas.width || height !== this.canvas.height) {
      Object.assign(this.canvas, { width, height });
    }
    paintShapes(this.canvas, layout.viewport, shapes, position, this.images);
  }

  // Call onDrag with the index of an area, and the pointer's position in it from 0 to 1.
  handleDrags(onDrag) {
    const getPoint = (event, [left, bottom, right, top]) => {
      const box = this.layers.getBoundingClientRect();
      const x = (event.clientX - box.left) / box.width;
      const y = (box.bottom - event.clientY) / box.height;
      return [(x - left) / (right - left), (y - bottom) / (top - bottom)];
    };
    const findArea = (event) => {
      const containsPointer = (area) => getPoint(event, area).every((x) => 0 <= x && x <= 1);
      return this.frame?.layout.areas.findIndex(containsPointer) ?? -1;
    };
    let area = -1;
    const drag = (event) => onDrag(area, getPoint(event, this.frame.layout.areas[area]));

    // A finger taps or drags sideways, so that a vertical swipe still scrolls the page.
    this.layers.onpointerdown = (event) => {
      area = event.button === 0 ? findArea(event) : -1;
      if (area < 0) return;
      this.layers.setPointerCapture(event.pointerId);
      if (event.pointerType !== "touch") drag(event);
    };
    this.layers.onpointermove = (event) => {
      this.layers.style.cursor = area >= 0 || findArea(event) >= 0 ? "crosshair" : "";
      const isSideways = Math.abs(event.movementX) > Math.abs(event.movementY);
      if (area >= 0 && (event.pointerType !== "touch" || isSideways)) drag(event);
    };
    this.layers.onpointerup = (event) => {
      if (area >= 0 && event.pointerType === "touch") drag(event);
      area = -1;
    };
    this.layers.onpointercancel = () => (area = -1);
    this.layers.ondragstart = () => false;
  }

  // Call onMove with the index of a coordinate and a direction.
  handleArrowKeys(onMove) {
    this.layers.tabIndex = 0;
    this.layers.ariaLabel += " The arrow keys move the marked point.";
    this.layers.onkeydown = (event) => {
      if (!ARROW_DIRECTIONS[event.key]) return;
      event.preventDefault();
      event.stopPropagation();
      onMove(...ARROW_DIRECTIONS[event.key]);
    };
  }
}
