// Keyboard shortcuts, and the blocking of keys that are typed before an answer is visible.

// On a Mac, Option with a letter types a character, so the modifier there is Control.
const IS_MAC = /Mac|iPad|iPhone/.test(navigator.platform);
const REACTION_TIME_MS = 300; // A key pressed sooner after an answer appears was typed ahead.
const TYPING_PAUSE_MS = 700; // A shorter gap between two keys continues the same input.

export const ENTER_SYMBOL = "⏎";

// Return the shortcut letter of the keydown `event`, or null if it is not a shortcut.
export function getShortcut(event) {
  const hasModifier = IS_MAC ? event.ctrlKey && !event.altKey : event.altKey && !event.ctrlKey;
  if (!hasModifier || event.metaKey || event.getModifierState("AltGraph")) return null;
  if (/^[a-z]$/i.test(event.key)) return event.key.toLowerCase();
  return event.code.match(/^Key([A-Z])$/)?.[1].toLowerCase() ?? null; // A non-Latin layout.
}

export function formatShortcut(letter) {
  return `${IS_MAC ? "Ctrl" : "Alt"}+${letter.toUpperCase()}`;
}

export function createShortcutLabel(letter) {
  return Object.assign(document.createElement("kbd"), { textContent: formatShortcut(letter) });
}

// Return true if the keydown `event` types a character. Windows reports AltGr as Control and Alt.
export function isTextKey(event) {
  const hasCommandModifier = IS_MAC ? event.ctrlKey : event.ctrlKey !== event.altKey;
  return !event.metaKey && !hasCommandModifier && [...event.key].length === 1;
}

// Blocks input while an answer loads, and then until the marker stops typing.
// Otherwise the 0 of a 10 that was typed ahead would become the next answer's points.
export class TypeAheadGuard {
  #isLoading = true;
  #unblockTimer = null;
  #lastKeyTime = -Infinity;
  #onChange;
  isBlocking = true;
  blockedText = "";
  isInputSplit = false; // Whether the next keys may continue a mark whose start was blocked.

  constructor(onChange) {
    this.#onChange = onChange;
  }

  startLoading() {
    clearTimeout(this.#unblockTimer);
    this.#isLoading = true;
    this.isBlocking = true;
    this.isInputSplit = false;
    this.#onChange();
  }

  finishLoading(needsReactionTime) {
    this.#isLoading = false;
    this.#scheduleUnblock(needsReactionTime ? REACTION_TIME_MS : 0);
  }

  get hasBlockedText() {
    return this.blockedText.replaceAll(ENTER_SYMBOL, "").trim() !== "";
  }

  recordBlockedInput(text) {
    this.blockedText += text;
    this.isInputSplit = text !== ENTER_SYMBOL;
    this.#lastKeyTime = performance.now();
    if (!this.#isLoading) this.#scheduleUnblock(0);
    this.#onChange();
  }

  #scheduleUnblock(minDelayMs) {
    const remainingPauseMs = this.#lastKeyTime + TYPING_PAUSE_MS - performance.now();
    const delayMs = Math.max(minDelayMs, remainingPauseMs);
    const unblockInput = () => {
      this.isBlocking = false;
      if (this.blockedText) this.blockedText = `${this.blockedText.trimEnd()} `;
      this.#onChange();
    };
    clearTimeout(this.#unblockTimer);
    if (delayMs > 0) this.#unblockTimer = setTimeout(unblockInput, delayMs);
    else unblockInput();
  }
}
