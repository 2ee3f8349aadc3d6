// Rearrange a lecture's page for paper. handouts.py evaluates this function in the page.
async () => {
  await MathJax.startup.promise;
  const article = document.querySelector("article");
  const createElement = (tag, properties) => Object.assign(document.createElement(tag), properties);

  // Chromium writes absolute URLs, so a link to another page of the site would name a local file.
  for (const link of article.querySelectorAll("a[href]")) {
    if (link.protocol === "file:" && !link.getAttribute("href").startsWith("#")) {
      link.replaceWith(...link.childNodes);
    }
  }

  // Sphinx puts an empty anchor before some headings, which defeats their `break-after: avoid`.
  for (const anchor of article.querySelectorAll("section > span[id]:empty")) {
    anchor.parentElement.querySelector("h1, h2, h3, h4").prepend(anchor);
  }

  for (const details of article.querySelectorAll("details:not(figure *)")) {
    const summary = details.querySelector("summary");
    summary.replaceWith(createElement("p", { className: "unfolded-label", textContent: summary.textContent }));
    const block = createElement("div", { className: `unfolded ${details.className}` });
    block.append(...details.childNodes);
    details.replaceWith(block);
  }

  // Folded code moves to an appendix, and leaves a link in both directions.
  const appendix = createElement("section", { className: "appendix" });
  appendix.append(createElement("h2", { textContent: "Appendix: checks and other code" }));
  let reference;
  article.querySelectorAll(".listing").forEach((listing, index) => {
    const label = listing.firstElementChild;
    const [id, name] = [`listing-${index + 1}`, `listing ${index + 1}`];
    if (listing.previousElementSibling === reference) reference.append(" · ");
    else listing.before((reference = createElement("p", { className: "listing-reference" })));
    const link = createElement("a", { id: `${id}-reference`, href: `#${id}`, textContent: name });
    reference.append(`${label.textContent}: `, link);
    label.replaceChildren(createElement("a", { id, href: `#${link.id}`, textContent: `Listing ${index + 1}` }));
    appendix.append(listing);
  });
  if (reference) article.append(appendix);

  while (document.querySelector("[aria-busy=true]")) await new Promise((done) => setTimeout(done, 20));
  for (const image of document.images) image.loading = "eager";
  await Promise.all([...document.images].map((image) => image.decode()));
  await document.fonts.ready;
}
