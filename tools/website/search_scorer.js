// Sphinx's default search weights, with the lectures ranked above the manual.
var Scorer = {
  score: ([documentName, , , , score]) => score + (documentName.startsWith("notebooks/") ? 100 : 0),
  objNameMatch: 11,
  objPartialMatch: 6,
  objPrio: { 0: 15, 1: 5, 2: -5 },
  objPrioDefault: 0,
  title: 15,
  partialTitle: 7,
  term: 5,
  partialTerm: 2,
};
