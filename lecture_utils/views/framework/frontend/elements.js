// The files of this directory are concatenated into one script, in the order of widget.py.

// Append a new element to parent, and return it.
function appendElement(parent, tag, className = "", properties = {}) {
  const element = Object.assign(document.createElement(tag), properties);
  if (className) element.className = className;
  return parent.appendChild(element);
}

// Writing the same text again would clear the reader's selection.
function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

// Show a text of frames.py. Its colour is mixed with the page's, for contrast in either theme.
function showColoredText(element, { text, color }) {
  setText(element, text);
  const mix = (percentage) => `color-mix(in srgb, ${color} ${percentage}%, currentColor)`;
  element.style.color = color ? `light-dark(${mix(72)}, ${mix(50)})` : "";
}
