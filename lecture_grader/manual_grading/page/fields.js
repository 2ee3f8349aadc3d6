// The points and comment fields, and the routing of a typed character to one of them.

export const pointsInput = document.querySelector(".points input");
export const commentInput = document.querySelector("textarea");

export function readFields() {
  return { points: pointsInput.value.trim(), comment: commentInput.value.trim() };
}

export function writeFields({ points = "", comment = "" }) {
  pointsInput.value = points;
  commentInput.value = comment;
}

export function focusPoints() {
  if (document.querySelector("dialog").open) return;
  pointsInput.focus();
  pointsInput.select();
}

// Add `text` to the comment as a line of its own, or remove that line if it is present.
export function toggleCommentLine(text) {
  const lines = commentInput.value.split("\n").filter(Boolean);
  const newLines = lines.includes(text) ? lines.filter((line) => line !== text) : [...lines, text];
  commentInput.value = newLines.join("\n");
}

// Move the focus to the field that `character` belongs in, before the browser inserts it.
// Return false if the character only separates the points from the comment.
export function routeCharacter(character) {
  if (/[\d.,/+-]/.test(character)) {
    if (document.activeElement !== pointsInput) focusPoints();
    return true;
  }
  const isSpace = character === " ";
  const hasTrailingPunctuation = /^\d+([.,]\d+)?[.,]$/.test(pointsInput.value);
  if (isSpace && hasTrailingPunctuation) {
    pointsInput.value = pointsInput.value.slice(0, -1); // The comma in "2, needs proof".
    pointsInput.dispatchEvent(new Event("input"));
  }
  if (/\S$/.test(commentInput.value)) commentInput.value += "\n";
  commentInput.focus();
  commentInput.selectionStart = commentInput.value.length;
  return !isSpace;
}
