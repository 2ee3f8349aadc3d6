// Keep the keys of a presentation remote working beside an explorer, under jupyterlab-deck.

const isPresenting = () => document.body.dataset.jpDeckMode === "presenting";

// Return the focus to the cell after a control is used, so that the next key reaches the deck.
function restoreDeckFocus(explorer) {
  const focusCell = () => explorer.closest(".jp-Cell")?.focus({ preventScroll: true });
  function onPointerDown({ target }) {
    if (!isPresenting() || target.matches("select, .lu-readout")) return;
    window.addEventListener("pointerup", () => setTimeout(focusCell), { once: true });
  }
  function onKeyDown(event) {
    if (!isPresenting()) return;
    if (event.target.matches(".lu-readout") && event.key === "Enter") setTimeout(focusCell);
    if (!event.key.startsWith("Page")) return;
    event.preventDefault();
    event.stopPropagation();
    focusCell();
    document.activeElement.dispatchEvent(new KeyboardEvent("keydown", event));
  }
  function onChange({ target }) {
    if (isPresenting() && target.matches("select, [type=checkbox]")) focusCell();
  }
  explorer.addEventListener("pointerdown", onPointerDown, true);
  explorer.addEventListener("keydown", onKeyDown, true);
  explorer.addEventListener("change", onChange);
}

// An explorer and its "Try this" cell are shown together, but the deck stops at each. Focusing the
// farther cell before the deck handles a key saves a key press that would change nothing on screen.
// Return a cleanup function.
function skipRedundantSlideStep(explorer) {
  function onKeyDown({ key, target }) {
    const cell = explorer.closest(".jp-deck-mod-onscreen");
    const nextCell = cell?.nextElementSibling;
    if (!isPresenting() || !nextCell?.matches(".jp-deck-mod-onscreen.jp-deck-mod-visible")) return;
    if (explorer.contains(target)) return; // A control has the focus.
    const [source, destination] = /Down|Right/.test(key) ? [cell, nextCell] : [nextCell, cell];
    if (!/^(Page|Arrow)/.test(key) || !source.matches(".jp-mod-active")) return;
    destination.focus({ preventScroll: true });
    // The deck handles a key that was sent to the body only if no element has the focus.
    if (target === document.body) destination.blur();
  }
  window.addEventListener("keydown", onKeyDown, true);
  return () => window.removeEventListener("keydown", onKeyDown, true);
}
