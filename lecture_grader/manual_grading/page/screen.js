// The marking screen's controller. Typing edits a draft of the open answer, and Enter saves it.
//
// protocol.py documents the requests and replies.

import { Connection, verifyServerUrl } from "./connection.js";
import {
  commentInput,
  focusPoints,
  pointsInput,
  readFields,
  routeCharacter,
  toggleCommentLine,
  writeFields,
} from "./fields.js";
import {
  ENTER_SYMBOL,
  TypeAheadGuard,
  createShortcutLabel,
  formatShortcut,
  getShortcut,
  isTextKey,
} from "./keyboard.js";
import {
  COMMENT_SHORTCUTS,
  findElement,
  renderAlerts,
  renderAnswer,
  renderComments,
  renderProgress,
  showError,
  showMessage,
} from "./rendering.js";
import { MarkerStorage } from "./storage.js";
import { StudentSearchDialog } from "./student_search.js";

const REPLY_TIMEOUT_MS = 5000;
const RECONNECT_DELAY_MS = 2000;
const SCROLL_FRACTIONS = { ArrowDown: 0.2, ArrowUp: -0.2, PageDown: 0.9, PageUp: -0.9 };
const REPEATABLE_SHORTCUTS = ["n", "p"];
const BLOCKED_KEY_SYMBOLS = { Enter: ENTER_SYMBOL, Tab: " " };

const answerPanel = findElement(".answer-panel");
const offlineForm = findElement(".offline");
const inputGuard = new TypeAheadGuard(renderControls);
const searchDialog = new StudentSearchDialog(findElement("dialog"), sendRequest, openAnswer);
const commentsByQuestionId = new Map();

let connection = null;
let storage = null; // It is created after the first connection, which supplies the directory id.
let view = {}; // The open answer. It changes only in reply to a request.
let status = { progress: [], replacements: [] }; // The state that other markers can change.
let conflict = null; // { message, version, isRemoval } after an edit conflict.
let showsNames = false;
let updateQueue = Promise.resolve();
let pendingUpdateCount = 0;

function readDrafts() {
  return storage?.readDrafts() ?? {};
}

function readCurrentDraft() {
  return readDrafts()[view.key];
}

function formatMark({ points, comment }) {
  const text = `${points} ${comment}`.trim();
  return `“${text}”`;
}

// Connection

async function maintainConnection() {
  while (true) {
    const newConnection = await Connection.open(new URL(location.href));
    if (newConnection) await runSession(newConnection);
    if (offlineForm.hidden) {
      offlineForm.hidden = false;
      if (!storage) offlineForm.querySelector("input").focus();
    }
    renderControls();
    await new Promise((resolve) => setTimeout(resolve, RECONNECT_DELAY_MS));
  }
}

// Send all requests through `newConnection`, and resolve when it closes.
async function runSession(newConnection) {
  storage ??= new MarkerStorage(newConnection.directoryId);
  await storage.acquireMarkerId(newConnection.closed);
  connection = newConnection;
  connection.onStatus = (newStatus) => {
    status = newStatus;
    renderControls();
  };
  offlineForm.hidden = true;
  updateView({ restorePosition: storage.readPosition() });
  await newConnection.closed;
  connection = null;
}

// Navigate to the server whose URL is in `text`, and transfer the drafts to the new page.
async function switchServer(text) {
  try {
    const url = await verifyServerUrl(text, storage?.directoryId);
    // If only the connection was down, `maintainConnection` restores it.
    if (url.origin === location.origin && url.search === location.search) return;
    url.hash = storage?.exportHandover() ?? "";
    location.replace(url);
  } catch (error) {
    offlineForm.querySelector(".error").textContent = error.message;
  }
}

// Requests

async function sendRequest(request) {
  const warning = "The marking server does not answer. Look at the terminal that runs it.";
  const timer = setTimeout(() => showError(warning), REPLY_TIMEOUT_MS);
  const reply = await connection?.sendRequest({
    ...request,
    showsNames,
    markerId: storage.markerId,
  });
  clearTimeout(timer);
  return reply ?? { error: "There is no connection to the marking server." };
}

// Send a `request` that may change the open answer, after every earlier one has had its reply.
function updateView(request, successMessage = "") {
  pendingUpdateCount++;
  inputGuard.startLoading();
  updateQueue = updateQueue.then(async () => {
    const previousKey = view.key;
    const reply = await sendRequest(request);
    handleReply(request, reply, successMessage);
    pendingUpdateCount--;
    if (pendingUpdateCount === 0) {
      inputGuard.finishLoading(reply.isSaved || view.key !== previousKey);
    }
  });
}

function handleReply({ saveMark }, reply, successMessage) {
  if (reply.isSaved) storage.writeDraft(saveMark.key, null);
  conflict = reply.conflictVersion
    ? { message: reply.error, version: reply.conflictVersion, isRemoval: !saveMark.points }
    : null;
  if (reply.view) showView(reply.view);
  if (!reply.error) {
    showMessage(`${successMessage} ${formatHint()}`.trim());
    return;
  }
  let outcome = "";
  if (saveMark) outcome = reply.isSaved ? "Saved." : "Not saved.";
  const reason = conflict ? "" : reply.error; // A conflict has its own alert.
  showError(`${outcome} ${reason}`.trim());
  if (saveMark) focusPoints();
}

function openAnswer(key, student = "") {
  updateView({ openAnswer: { key, student } });
}

function openNextQuestion() {
  const queues = status.progress;
  const index = queues.findIndex((queue) => queue.questionId === view.queueQuestionId);
  const nextQueue = queues[(index + 1) % queues.length];
  updateView({ moveTo: nextQueue?.questionId ?? "current" });
}

function openFirstReplacement() {
  if (status.replacements.length) openAnswer(status.replacements[0].key);
}

async function downloadFile(link) {
  const fileName = link.getAttribute("href").split("/").pop();
  const { fileContent, error } = await sendRequest({ readFile: fileName });
  if (error) {
    showError(error);
    return;
  }
  const bytes = Uint8Array.from(atob(fileContent), (character) => character.charCodeAt(0));
  const href = URL.createObjectURL(new Blob([bytes]));
  Object.assign(document.createElement("a"), { href, download: fileName }).click();
}

// Rendering

function showView(newView) {
  const isSameAnswer = newView.key === view.key;
  if (!isSameAnswer) answerPanel.scrollTop = 0;
  view = newView;
  storage.writePosition({ key: view.key ?? "", isBrowsing: Boolean(view.isBrowsing) });
  renderAnswer(view);
  const draft = readCurrentDraft();
  const { points, comment } = readFields();
  // Rendering the same answer while the marker types must not move the caret.
  if (!isSameAnswer || draft?.points !== points || draft?.comment !== comment) {
    writeFields(draft ?? view);
    focusPoints();
  }
  if (draft) storeDraft(); // This deletes it if the server saved it but the reply was lost.
  updateReusableComments();
  renderControls();
}

// Keep the known comments in their order, and so on their shortcuts, and append the new ones.
function updateReusableComments() {
  const serverComments = view.reusableComments ?? [];
  const knownComments = commentsByQuestionId.get(view.questionId) ?? [];
  const retainedComments = knownComments.filter((comment) => serverComments.includes(comment));
  const comments = [...new Set([...retainedComments, ...serverComments])];
  commentsByQuestionId.set(view.questionId, comments);
  renderComments(comments, toggleComment);
}

// Return the status line's hint about the marker's next action, or "".
function formatHint() {
  if (readCurrentDraft()) return "What you typed here is not saved yet. Enter saves it.";
  if (view.isBrowsing || !view.key) return "";
  const unfinishedQueues = status.progress.filter((queue) => queue.markedCount < queue.answerCount);
  if (!unfinishedQueues.length) {
    return "All is marked. Run lecture-utils grade again for the totals.";
  }
  if (!unfinishedQueues.some((queue) => queue.questionId === view.queueQuestionId)) {
    return `This question is done. ${formatShortcut("q")} opens the next.`;
  }
  if (!status.areAllUnmarkedLeased) return "";
  return `Another marker has the rest open. ${formatShortcut("q")} opens the next question.`;
}

function renderControls() {
  pointsInput.readOnly = commentInput.readOnly = !canEdit();
  findElement("[data-shortcut=z]").disabled = !readCurrentDraft();
  findElement("[data-shortcut=r]").disabled = !hasMark();
  renderProgress(view, status.progress);
  renderAlerts([
    ...generateAnswerAlerts(),
    ...generateReplacementAlerts(),
    ...generateUnsavedInputAlerts(),
  ]);
  document.title = status.replacements.length ? "Mark replaced! Marking" : "Marking";
}

function* generateAnswerAlerts() {
  const isStatusCurrent = connection && view.key && status.key === view.key;
  if (conflict) {
    const actions = [
      { label: "Keep theirs", shortcut: "z", onClick: discardDraft },
      { label: "Overwrite", shortcut: "o", onClick: overwriteMark },
    ];
    yield { type: "conflict", text: conflict.message, actions };
  } else if (isStatusCurrent && status.version && status.version !== view.version) {
    // `view` keeps the old version, so that Enter cannot replace a mark that has just appeared.
    const text = `Another marker has just given this ${status.markText}`;
    if (!pendingUpdateCount) yield { type: "changed", text };
  } else if (isStatusCurrent && status.isLeasedElsewhere) {
    yield { type: "leased", text: "Another marker has this answer open." };
  }
}

function* generateReplacementAlerts() {
  for (const [index, { key, title, oldMarkText, newMarkText }] of status.replacements.entries()) {
    const comparison = `Yours: ${oldMarkText}\nNow: ${newMarkText}`;
    const text = `Another marker replaced your mark in ${title}.\n${comparison}`;
    const actions = [
      { label: "View", shortcut: index === 0 ? "v" : null, onClick: () => openAnswer(key) },
      { label: "Dismiss", onClick: () => sendRequest({ dismissReplacement: key }) },
    ];
    yield { type: "replaced", key, text, actions };
  }
}

function* generateUnsavedInputAlerts() {
  for (const [key, draft] of Object.entries(readDrafts())) {
    if (key === view.key) continue;
    const actions = [
      { label: "View", onClick: () => openAnswer(key) },
      { label: "Discard", onClick: () => deleteDraft(key) },
    ];
    const text = `Not saved: ${formatMark(draft)} in ${draft.title}`;
    yield { type: "draft", key, text, actions };
  }
  if (inputGuard.hasBlockedText) {
    const text = `Typed before the answer was shown, and not used: ${inputGuard.blockedText}`;
    yield { type: "type-ahead", text, actions: [{ label: "Dismiss", onClick: clearBlockedText }] };
  }
}

// Editing

function canEdit() {
  return !inputGuard.isBlocking && Boolean(view.key);
}

function hasMark() {
  return Boolean(view.points || view.comment);
}

// Store the fields as the open answer's draft, or delete the draft if there is nothing to save.
function storeDraft() {
  const { points, comment } = readFields();
  const { version } = readCurrentDraft() ?? view;
  const isChanged = points !== view.points || comment !== view.comment;
  const confirmsSuggestedMark = !view.isFinal && points !== ""; // The marker retyped its points.
  const draft = { points, comment, version, title: view.title };
  storage.writeDraft(view.key, isChanged || confirmsSuggestedMark ? draft : null);
}

function handleEdit() {
  storeDraft();
  showMessage(readCurrentDraft() ? "Not saved yet." : "");
  renderControls();
}

function deleteDraft(key) {
  storage.writeDraft(key, null);
  renderControls();
}

function discardDraft() {
  if (!canEdit()) return;
  const draft = readCurrentDraft();
  deleteDraft(view.key);
  writeFields(view);
  updateView({ moveTo: "current" }, draft ? `Discarded ${formatMark(draft)}.` : "");
}

function clearBlockedText() {
  inputGuard.blockedText = "";
  renderControls();
}

function toggleComment(index) {
  const text = commentsByQuestionId.get(view.questionId)?.[index];
  if (inputGuard.isBlocking || text === undefined) return;
  toggleCommentLine(text);
  pointsInput.focus();
  handleEdit();
}

// Saving. With `force`, a save replaces the mark that caused `conflict`.

function saveDraft({ force = false } = {}) {
  if (!canEdit()) return;
  const { points, comment } = readFields();
  const draft = readCurrentDraft();
  if (!draft && points && view.isFinal) {
    updateView({ moveTo: "available" }, "The mark is unchanged.");
  } else if (!draft || !points) {
    const hint = !points && view.points ? ` ${formatShortcut("r")} removes the mark.` : "";
    showError(`Not saved. Type the points, and then Enter.${hint}`);
    focusPoints();
  } else if (inputGuard.isInputSplit && inputGuard.hasBlockedText) {
    inputGuard.isInputSplit = false;
    showError("Not saved: your first keys were not used. Check the mark, and then Enter.");
    focusPoints();
  } else {
    const version = force ? conflict.version : draft.version;
    const saveMark = { key: view.key, points, comment, version, force };
    inputGuard.blockedText = "";
    updateView({ saveMark, moveTo: "available" }, "Saved.");
  }
}

function removeMark({ force = false } = {}) {
  if (inputGuard.isBlocking || !hasMark()) return;
  const version = force ? conflict.version : view.version;
  const saveMark = { key: view.key, points: "", comment: "", version, force };
  const draft = readCurrentDraft();
  let message = `Removed ${formatMark(view)}.`;
  if (draft?.points || draft?.comment) message += ` Discarded ${formatMark(draft)}.`;
  updateView({ saveMark, moveTo: "current" }, message);
}

function overwriteMark() {
  if (!conflict) return;
  if (conflict.isRemoval) removeMark({ force: true });
  else saveDraft({ force: true });
}

// Commands

// Toggle the button for `shortcut`, and return true if it is now pressed.
function toggleButton(shortcut) {
  const button = findElement(`[data-shortcut=${shortcut}]`);
  const isPressed = button.ariaPressed !== "true";
  button.ariaPressed = String(isPressed);
  return isPressed;
}

function toggleNames() {
  showsNames = toggleButton("w");
  updateView({ moveTo: "current" });
}

function toggleSource() {
  const showsSource = toggleButton("s");
  findElement(".typeset").hidden = showsSource;
  findElement(".source").hidden = !showsSource;
}

// A button's `data-shortcut` in screen.html selects its command too.
const COMMANDS_BY_SHORTCUT = {
  ...Object.fromEntries(
    COMMENT_SHORTCUTS.map((shortcut, index) => [shortcut, () => toggleComment(index)]),
  ),
  n: () => updateView({ moveTo: "next" }),
  p: () => updateView({ moveTo: "previous" }),
  u: () => updateView({ moveTo: "unmarked" }),
  q: openNextQuestion,
  l: () => searchDialog.show(view.key),
  w: toggleNames,
  s: toggleSource,
  v: openFirstReplacement,
  o: overwriteMark,
  r: removeMark,
  z: discardDraft,
};

// Events

function handleKeyDown(event) {
  if (event.isComposing || event.target.closest("dialog, .offline")) return;
  const shortcut = getShortcut(event);
  if (COMMANDS_BY_SHORTCUT[shortcut]) {
    handleShortcut(shortcut, event.repeat);
    event.preventDefault();
  } else if (handleOrdinaryKey(event)) {
    event.preventDefault();
  }
}

function handleShortcut(shortcut, isRepeat) {
  const canRepeat = REPEATABLE_SHORTCUTS.includes(shortcut) && !pendingUpdateCount;
  if (inputGuard.isBlocking && COMMENT_SHORTCUTS.includes(shortcut)) {
    inputGuard.recordBlockedInput(`[${formatShortcut(shortcut)}]`);
  } else if (!isRepeat || canRepeat) {
    COMMANDS_BY_SHORTCUT[shortcut]();
  }
}

// Handle a key that is not a shortcut. Return true to prevent the browser's default action.
function handleOrdinaryKey(event) {
  const { key, target } = event;
  const isSaveKey = key === "Enter" && !event.shiftKey;
  if (isSaveKey && event.repeat) return true; // A held Enter saves only once.
  if (inputGuard.isBlocking && (BLOCKED_KEY_SYMBOLS[key] || isTextKey(event))) {
    inputGuard.recordBlockedInput(BLOCKED_KEY_SYMBOLS[key] ?? key);
    return true;
  }
  if (key === "Escape") {
    focusPoints();
    return true;
  }
  const isActivationKey = key === "Enter" || key === " ";
  if (isActivationKey && target.closest("button, a, summary, select")) return false;
  if (isSaveKey) {
    saveDraft();
    return true;
  }
  if (target === commentInput) return false;
  if (SCROLL_FRACTIONS[key] && !target.matches("select")) {
    answerPanel.scrollBy(0, SCROLL_FRACTIONS[key] * answerPanel.clientHeight);
    return true;
  }
  if (view.key && (isTextKey(event) || key === "Dead")) {
    const shouldInsert = routeCharacter(key);
    return !shouldInsert;
  }
  return false;
}

// Text that is pasted into the points goes to the comment, unless it is a number.
function handlePaste(event) {
  const text = event.clipboardData.getData("text");
  if (inputGuard.isBlocking) inputGuard.recordBlockedInput(text);
  else if (event.target === pointsInput && /[^\d\s.,]/.test(text)) routeCharacter(" ");
}

function handleClick(event) {
  const link = event.target.closest("a");
  if (link) {
    event.preventDefault();
    downloadFile(link);
    return;
  }
  const button = event.target.closest("button");
  if (!button || event.target.closest("dialog, .offline")) return;
  if (button.dataset.shortcut) COMMANDS_BY_SHORTCUT[button.dataset.shortcut]();
  // A button that kept the focus would be pressed again by the next Enter or space.
  if (!searchDialog.isOpen) pointsInput.focus();
}

// Initialization

for (const button of document.querySelectorAll("[data-shortcut]")) {
  button.append(" ", createShortcutLabel(button.dataset.shortcut));
}
pointsInput.oninput = commentInput.oninput = handleEdit;
pointsInput.onpaste = commentInput.onpaste = handlePaste;
findElement("select").onchange = ({ target }) => updateView({ moveTo: target.value });
findElement(".save").onclick = () => saveDraft();
offlineForm.onsubmit = (event) => {
  event.preventDefault();
  switchServer(offlineForm.querySelector("input").value);
};
document.addEventListener("keydown", handleKeyDown);
document.addEventListener("click", handleClick);
window.addEventListener("storage", renderControls);
window.addEventListener("beforeunload", (event) => {
  if (Object.keys(readDrafts()).length) event.preventDefault();
});
maintainConnection();
