// The buttons that play a run and step through it, by moving one slider.

const PLAYBACK_DURATION_MS = 6000;
const [MIN_FRAME_INTERVAL_MS, MAX_FRAME_INTERVAL_MS] = [20, 300];
const MAX_PLAYBACK_FRAME_COUNT = 300; // A longer slider is played several values at a time.

class Player {
  // isBusy returns true while the last frame has not been shown.
  constructor(parent, clock, isBusy) {
    Object.assign(this, { clock, isBusy });
    const element = appendElement(parent, "div", "lu-player", { role: "group", ariaLabel: "Playback" });
    const addButton = (textContent, onclick, properties) =>
      appendElement(element, "button", "", { type: "button", textContent, onclick, ...properties });
    const addStepButton = (text, title, direction) => {
      const step = () => {
        this.pause();
        this.advance(direction);
      };
      addButton(text, step, { title, ariaLabel: `${text}: ${title}` });
    };
    this.playButton = addButton("Play", () => (this.timer ? this.pause() : this.play()));
    addStepButton("−1", "One step back", -1);
    addStepButton("+1", "One step on", 1);
  }

  get isAtEnd() {
    return this.clock.index === this.clock.count - 1;
  }

  // Forward from the end is the start.
  advance(offset) {
    this.clock.select(offset > 0 && this.isAtEnd ? 0 : this.clock.index + offset);
  }

  play() {
    const { count } = this.clock;
    const stride = Math.ceil(count / MAX_PLAYBACK_FRAME_COUNT);
    const interval = Math.max(PLAYBACK_DURATION_MS / count, MIN_FRAME_INTERVAL_MS);
    const showNextFrame = () => {
      if (this.isBusy()) return;
      this.advance(stride);
      if (this.isAtEnd) this.pause();
    };
    this.playButton.textContent = "Pause";
    this.timer = setInterval(showNextFrame, Math.min(interval, MAX_FRAME_INTERVAL_MS));
    showNextFrame();
  }

  pause() {
    this.timer = clearInterval(this.timer);
    this.playButton.textContent = "Play";
  }
}
