// The dialog that lists one student's answers, and searches for another student by name.

const SELECTION_OFFSETS = { ArrowDown: 1, ArrowUp: -1, PageDown: 10, PageUp: -10 };

export class StudentSearchDialog {
  #dialog;
  #input;
  #list;
  #sendRequest;
  #openAnswer;
  #currentKey = "";
  #options = []; // Each is { title, scoreText, onSelect }.
  #selectedIndex = 0;
  #actionQueue = Promise.resolve();

  constructor(dialog, sendRequest, openAnswer) {
    this.#dialog = dialog;
    this.#input = dialog.querySelector("input");
    this.#list = dialog.querySelector("ul");
    this.#sendRequest = sendRequest;
    this.#openAnswer = openAnswer;
    this.#input.oninput = () => this.#enqueueAction(() => this.#runSearch());
    this.#input.onkeydown = (event) => this.#handleKey(event);
    this.#list.onmousedown = (event) => event.preventDefault(); // The search box keeps the focus.
    dialog.querySelector("button").onclick = () => dialog.close();
  }

  get isOpen() {
    return this.#dialog.open;
  }

  // Open the dialog with the answers of the student whose answer is `currentKey`.
  show(currentKey) {
    this.#currentKey = currentKey;
    this.#input.value = "";
    this.#showOptions("", []);
    this.#dialog.showModal();
    this.#enqueueAction(() => this.#runSearch());
  }

  // Run actions in order, so that Enter acts on the results of the keys before it.
  #enqueueAction(action) {
    this.#actionQueue = this.#actionQueue.then(() => this.isOpen && action());
  }

  async #runSearch() {
    const query = this.#input.value.trim();
    if (!query) {
      if (this.#currentKey) await this.#listAnswers("");
      else this.#showOptions("", []);
      return;
    }
    const { students = [], error } = await this.#sendRequest({ findStudents: query });
    const options = students.map((student) => ({
      title: student,
      onSelect: () => this.#listAnswers(student),
    }));
    const heading = options.length ? "Students" : "No student matches.";
    this.#showOptions(error ?? heading, options);
  }

  async #listAnswers(student) {
    const { answers = [], error } = await this.#sendRequest({ listAnswers: student });
    const options = answers.map((answer) => ({
      ...answer,
      onSelect: () => {
        this.#dialog.close();
        this.#openAnswer(answer.key, student);
      },
    }));
    let heading = student ? `Answers of ${student}` : "This student's answers";
    if (!answers.length) heading += ": none";
    const currentIndex = answers.findIndex((answer) => answer.key === this.#currentKey);
    this.#showOptions(error ?? heading, options, currentIndex);
  }

  #showOptions(heading, options, selectedIndex = 0) {
    this.#options = options;
    this.#dialog.querySelector("h2").textContent = heading;
    const rows = options.map(({ title, scoreText = "", onSelect }, index) => {
      const row = Object.assign(document.createElement("li"), { id: `option-${index}` });
      row.role = "option";
      const scoreLabel = document.createElement("small");
      scoreLabel.textContent = scoreText;
      row.append(title, scoreLabel);
      row.onclick = () => this.#enqueueAction(onSelect);
      return row;
    });
    this.#list.replaceChildren(...rows);
    this.#highlightOption(selectedIndex);
  }

  #highlightOption(index) {
    const rows = [...this.#list.children];
    this.#selectedIndex = Math.max(0, Math.min(index, rows.length - 1));
    const selectedRow = rows[this.#selectedIndex];
    for (const row of rows) row.ariaSelected = String(row === selectedRow);
    this.#input.setAttribute("aria-activedescendant", selectedRow?.id ?? "");
    selectedRow?.scrollIntoView({ block: "nearest" });
  }

  #handleKey(event) {
    const offset = SELECTION_OFFSETS[event.key];
    if (event.isComposing || !(offset || event.key === "Enter")) return;
    event.preventDefault();
    if (offset) {
      this.#enqueueAction(() => this.#highlightOption(this.#selectedIndex + offset));
    } else if (!event.repeat) {
      this.#enqueueAction(() => this.#options[this.#selectedIndex]?.onSelect());
    }
  }
}
