// Handle content that is wider than its column: wrap formulas, and let the keyboard scroll the rest.
(async () => {
  const MIN_WRAPPED_TOKEN_COUNT = 12;

  /** Let a formula wrap at each \qquad, or else before an operator. MathJax 3 never breaks lines. */
  function addLineBreaks(math) {
    const createSpan = (className) => Object.assign(document.createElement("span"), { className });
    const clauses = [createSpan("math-clause")];
    let term = clauses[0].appendChild(createSpan("math-term"));
    let bracketDepth = 0;
    for (const token of [...math.children]) {
      const isOperator = token.matches('mjx-mo:is([space="3"], [space="4"])');
      if (isOperator && bracketDepth === 0) term = clauses.at(-1).appendChild(createSpan("math-term"));
      term.append(token);
      if (token.matches("mjx-mo:has(> .mjx-c28, > .mjx-c5B, > .mjx-c27E8)")) bracketDepth++;
      if (token.matches("mjx-mo:has(> .mjx-c29, > .mjx-c5D, > .mjx-c27E9)")) bracketDepth--;
      if (token.matches('mjx-mstyle:has(> mjx-mspace[style*="width: 2em"])')) {
        clauses.push(createSpan("math-clause"));
        term = clauses.at(-1).appendChild(createSpan("math-term"));
      }
    }
    math.append(...clauses);
  }

  /** Make `container` a tab stop only while it scrolls. */
  function updateTabStop(container) {
    const isScrollable = container.scrollWidth > container.clientWidth + 1;
    const attributes = { tabindex: "0", role: "group", "aria-label": "Scrolls sideways" };
    for (const [name, value] of Object.entries(attributes)) {
      if (isScrollable) container.setAttribute(name, value);
      else container.removeAttribute(name);
    }
  }

  await window.MathJax?.startup?.promise;
  for (const math of document.querySelectorAll("article mjx-math")) {
    if (math.childElementCount >= MIN_WRAPPED_TOKEN_COUNT) addLineBreaks(math);
  }
  const containers = [...document.querySelectorAll(".table-wrapper, .math-wrapper, .highlight pre")];
  const updateTabStops = () => containers.forEach(updateTabStop);
  const observer = new ResizeObserver(updateTabStops);
  for (const container of containers) observer.observe(container);
  document.fonts.addEventListener("loadingdone", updateTabStops);
  updateTabStops();
})();
