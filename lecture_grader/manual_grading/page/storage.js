// Browser storage for marker ids, drafts and the open answer, separate for each output directory.
//
// A draft is a mark that was typed and not saved. These keys and formats must stay compatible,
// since drafts outlast an upgrade. PREFIX is "lecture-utils/" followed by the directory id.
//
//   localStorage    PREFIX/markers           [markerId, ...]
//   localStorage    PREFIX/drafts/MARKER_ID  { [answerKey]: { points, comment, version, title } }
//   sessionStorage  PREFIX/tab               { markerId, position: { key, isBrowsing } }
//   URL fragment    #handover=               { directoryId, tab, drafts }

const HANDOVER_PREFIX = "#handover=";
const fallbackValues = new Map(); // Used when the browser's storage is blocked or full.

function readValue(storageArea, storageKey) {
  if (fallbackValues.has(storageKey)) return fallbackValues.get(storageKey);
  try {
    return JSON.parse(window[storageArea].getItem(storageKey));
  } catch {
    return null;
  }
}

function writeValue(storageArea, storageKey, value) {
  try {
    if (value === null) window[storageArea].removeItem(storageKey);
    else window[storageArea].setItem(storageKey, JSON.stringify(value));
    fallbackValues.delete(storageKey);
  } catch {
    fallbackValues.set(storageKey, value);
  }
}

function createMarkerId() {
  return crypto.getRandomValues(new Uint32Array(4)).join("-");
}

// Resolve to true if the lock `name` was free. It is held until `releaseSignal` settles.
function acquireLock(name, releaseSignal) {
  return new Promise((resolve) => {
    const onGranted = (lock) => {
      resolve(Boolean(lock));
      return lock && releaseSignal;
    };
    navigator.locks.request(name, { ifAvailable: true }, onGranted).catch(() => resolve(true));
  });
}

export class MarkerStorage {
  #prefix;

  constructor(directoryId) {
    this.directoryId = directoryId;
    this.#prefix = `lecture-utils/${directoryId}`;
    this.markerId = this.#readTabState().markerId;
  }

  // Lock an id that no connected tab has, until the promise `releaseSignal` settles.
  // Thus two tabs are two markers, and a new tab inherits the drafts of a closed or offline one.
  async acquireMarkerId(releaseSignal) {
    const handover = this.#importHandover();
    const knownIds = readValue("localStorage", `${this.#prefix}/markers`) ?? [];
    const candidateIds = [handover?.tab.markerId, this.markerId];
    if (navigator.locks) candidateIds.push(...knownIds);
    for (const markerId of [...candidateIds.filter(Boolean), createMarkerId()]) {
      this.markerId = markerId;
      if (!navigator.locks || (await acquireLock(this.#draftsStorageKey, releaseSignal))) break;
    }
    const ids = [...new Set([this.markerId, ...knownIds])];
    writeValue("localStorage", `${this.#prefix}/markers`, ids);
    this.#writeTabState({ ...handover?.tab, markerId: this.markerId });
    if (handover) this.#writeDrafts({ ...this.readDrafts(), ...handover.drafts });
  }

  readDrafts() {
    return readValue("localStorage", this.#draftsStorageKey) ?? {};
  }

  // Store the draft for the answer `key`, or delete it if `draft` is null.
  writeDraft(key, draft) {
    const drafts = { ...this.readDrafts(), [key]: draft };
    if (!draft) delete drafts[key];
    this.#writeDrafts(drafts);
  }

  // Return this tab's position or, in a new tab, that of the newest draft.
  readPosition() {
    const draftKey = Object.keys(this.readDrafts()).at(-1) ?? "";
    return this.#readTabState().position ?? { key: draftKey, isBrowsing: false };
  }

  writePosition(position) {
    this.#writeTabState({ position });
  }

  // Move the drafts into a URL fragment. A page on another port cannot read this page's storage.
  exportHandover() {
    const { directoryId } = this;
    const handover = { directoryId, tab: this.#readTabState(), drafts: this.readDrafts() };
    this.#writeDrafts({});
    return HANDOVER_PREFIX + encodeURIComponent(JSON.stringify(handover));
  }

  // Remove the fragment from the URL. Return its data if it is for this directory, or else null.
  #importHandover() {
    if (!location.hash.startsWith(HANDOVER_PREFIX)) return null;
    const text = location.hash.slice(HANDOVER_PREFIX.length);
    history.replaceState(null, "", location.pathname + location.search);
    try {
      const handover = JSON.parse(decodeURIComponent(text));
      return handover.directoryId === this.directoryId ? handover : null;
    } catch {
      return null;
    }
  }

  get #draftsStorageKey() {
    return `${this.#prefix}/drafts/${this.markerId}`;
  }

  #writeDrafts(drafts) {
    writeValue("localStorage", this.#draftsStorageKey, Object.keys(drafts).length ? drafts : null);
  }

  #readTabState() {
    return readValue("sessionStorage", `${this.#prefix}/tab`) ?? {};
  }

  #writeTabState(values) {
    writeValue("sessionStorage", `${this.#prefix}/tab`, { ...this.#readTabState(), ...values });
  }
}
