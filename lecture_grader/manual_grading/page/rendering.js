// Renders the answer, the progress and the alerts into the DOM. It holds no application state.
//
// `view` is the open answer as session.py serializes it, or {} if there is none.

import { createShortcutLabel } from "./keyboard.js";

export const COMMENT_SHORTCUTS = [..."abcdefgh"];

export function findElement(selector) {
  return document.querySelector(selector);
}

function setText(selector, text) {
  findElement(selector).textContent = text ?? "";
}

export function renderAnswer(view) {
  const title = view.title ?? "There is nothing to mark. Student opens any automatic score.";
  setText(".answer-panel h1", title);
  const labels = view.isLate ? `${view.studentLabels} (late)` : view.studentLabels;
  setText(".student-labels", labels);
  setText(".review-reason", view.reviewReason);
  setText(".verdict", formatVerdict(view));
  setText(".source", view.answerText);
  setText(".points span", view.key && `of ${view.maxPoints}`);
  setText("[data-shortcut=u] span", view.isBrowsing ? "Back to the queue" : "Unmarked");
  setText("[data-shortcut=r] span", view.isAutomatic ? "Undo overrule" : "Remove mark");
  // The server has sanitized the three HTML fields. Every other field must be set as text.
  const emptyAnswerHtml = view.key ? "<p><em>Nothing stands under this question.</em></p>" : "";
  findElement(".typeset").innerHTML = view.answerHtml || emptyAnswerHtml;
  findElement(".prompt").innerHTML = view.promptHtml ?? "";
  findElement(".model-answer").innerHTML = view.modelAnswerHtml ?? "";
  findElement(".model-answer-title").hidden = !view.modelAnswerHtml;
  findElement("textarea").placeholder = view.isAutomatic ? "Reason for overruling" : "Comment";
}

function formatVerdict({ automaticPoints, maxPoints, verdict, isOverruled, points }) {
  if (!automaticPoints) return "";
  const overruleText = isOverruled ? `\nOverruled: ${points} of ${maxPoints} counts.` : "";
  return `The grader gave ${automaticPoints} of ${maxPoints}. ${verdict}${overruleText}`;
}

// Render the question selector and the progress bar. `queues` is the status's `progress`.
export function renderProgress(view, queues) {
  const select = findElement("select");
  const progressBar = findElement("progress");
  // The options are updated in place: replacing them would close an open dropdown.
  select.length = queues.length;
  queues.forEach(({ questionId, title, markedCount, answerCount }, index) => {
    const text = `${title} (${answerCount - markedCount} left)`;
    if (select[index].text !== text) Object.assign(select[index], { text, value: questionId });
  });
  const currentQueue = queues.find((queue) => queue.questionId === view.queueQuestionId);
  if (select.value !== currentQueue?.questionId) select.value = currentQueue?.questionId;
  select.hidden = progressBar.hidden = !currentQueue || view.isBrowsing;
  setText(".position", formatPosition(view, currentQueue));
  if (currentQueue) {
    progressBar.max = currentQueue.answerCount;
    progressBar.value = currentQueue.markedCount;
  }
}

function formatPosition(view, queue) {
  const answerNumber = view.answerIndex + 1;
  if (view.isBrowsing) return `One student's answers: ${answerNumber} of ${view.answerCount}`;
  if (!queue) return "";
  return `${queue.markedCount} of ${queue.answerCount} marked. Answer ${answerNumber}`;
}

// Render a button for each reusable comment. A click calls `onSelect` with the comment's index.
export function renderComments(comments, onSelect) {
  const buttons = comments.map((text, index) => {
    const button = document.createElement("button");
    if (COMMENT_SHORTCUTS[index]) button.append(createShortcutLabel(COMMENT_SHORTCUTS[index]), " ");
    button.append(text);
    button.onclick = () => onSelect(index);
    return button;
  });
  findElement(".comments").replaceChildren(...buttons);
}

// Render alerts of the form { type, key, text, actions: [{ label, shortcut, onClick }] }.
// `type` is the row's CSS class, and `key` distinguishes equal texts about different answers.
export function renderAlerts(alerts) {
  const container = findElement(".alerts");
  const oldRows = [...container.children];
  const oldRowsByJson = new Map(oldRows.map((row) => [row.dataset.json, row]));
  // An unchanged row is reused, so that a screen reader announces it only once.
  const rows = alerts.map(
    (alert) => oldRowsByJson.get(JSON.stringify(alert)) ?? createAlertRow(alert),
  );
  for (const row of oldRows) {
    if (!rows.includes(row)) row.remove();
  }
  rows.forEach((row, index) => {
    if (container.children[index] !== row) container.insertBefore(row, container.children[index]);
  });
}

function createAlertRow(alert) {
  const row = Object.assign(document.createElement("div"), { className: alert.type });
  row.dataset.json = JSON.stringify(alert);
  row.append(Object.assign(document.createElement("p"), { textContent: alert.text }));
  for (const { label, shortcut, onClick } of alert.actions ?? []) {
    const button = Object.assign(document.createElement("button"), { onclick: onClick });
    button.append(label);
    if (shortcut) button.append(" ", createShortcutLabel(shortcut));
    // Tab followed by Enter must not overwrite another marker's mark.
    if (alert.type === "conflict") button.tabIndex = -1;
    row.append(button);
  }
  return row;
}

export function showMessage(text, { isError = false } = {}) {
  const statusLine = findElement("[role=status]");
  statusLine.textContent = text;
  statusLine.classList.toggle("error", isError);
}

export function showError(text) {
  showMessage(text, { isError: true });
}
