// The corrections: those that link was given, and those marked since.
const [SAME, DIFFERENT, NOT_A_PERSON] = data.verdicts;
const TONES = new Map([[SAME, "good"], [DIFFERENT, "bad"], [NOT_A_PERSON, "doubt"]]);
let marks = data.marks, saved = csv();

const keyOf = (sides) => sides.map(String).sort().join("|");
const isSaid = (verdict, rows) => rows.every((sides) => marks.some((one) => one.verdict === verdict && keyOf(one.sides) === keyOf(sides)));
const capital = (text) => text[0].toUpperCase() + text.slice(1);

function csv() {
  const cells = ([camera, track, start, end]) => [data.cameras[camera].cell, track, start, end];
  const row = ({ verdict, sides: [a, b] }) => [verdict, ...cells(a), ...(b ? cells(b) : Array(4))];
  return [data.columns, ...marks.map(row)].map((one) => one.join(",") + "\r\n").join("");
}

// Whether link would refuse these. Each side is one person, so sides that share a box are one.
function contradictory(all) {
  const pairs = all.filter((one) => one.verdict !== NOT_A_PERSON), people = pairs.flatMap((one) => one.sides);
  const leader = people.map((_, i) => i), find = (i) => (leader[i] === i ? i : (leader[i] = find(leader[i])));
  const byTrack = new Map();
  people.forEach((side, i) => {
    const track = String(side.slice(0, 2)), earlier = byTrack.get(track) ?? [];
    for (const j of earlier) if (overlap(side, people[j])) leader[find(j)] = find(i);
    byTrack.set(track, [...earlier, i]);
  });
  pairs.forEach((one, i) => { if (one.verdict === SAME) leader[find(2 * i)] = find(2 * i + 1); });
  return pairs.some((one, i) => (one.verdict === SAME ? one.sides.some((side) => isNobody(side, all)) : find(2 * i) === find(2 * i + 1)));
}

const isNobody = (side, all = marks) => all.some((one) => one.verdict === NOT_A_PERSON && overlap(one.sides[0], side));

// Each row has a correction's sides. Saying the same again takes it back. Returns whether the mark was accepted.
function mark(verdict, ...rows) {
  const keys = new Set(rows.map(keyOf)), others = marks.filter((one) => !keys.has(keyOf(one.sides)));
  const all = isSaid(verdict, rows) ? others : [...others, ...rows.map((sides) => ({ verdict, sides }))];
  if (contradictory(all)) {
    const cause = others.find((one) => !contradictory(all.filter((kept) => kept !== one)));
    $("notice").textContent = cause
      ? `That contradicts “${cause.verdict}” for ${cause.sides.map(described).join(" and ")}. Remove it first, under Corrections.`
      : "That would contradict itself, or earlier corrections.";
    $("notice").hidden = false;
    return false;
  }
  marks = all;
  changed();
  return true;
}

function answer(verdict, rows, then = () => {}) {
  const slight = verdict === NOT_A_PERSON ? "slight" : "", click = () => mark(verdict, ...rows) && then();
  const button = make(`button.answer.${TONES.get(verdict)}.${slight}`, { click }, capital(verdict));
  button.show = () => button.setAttribute("aria-pressed", isSaid(verdict, rows));
  button.show();
  return button;
}

function changed() {
  const row = ({ verdict, sides }) => make("tr", {},
    make("td", {}, make(`span.badge.${TONES.get(verdict)}`, {}, verdict)),
    [0, 1].map((i) => make("td", {}, sides[i] && [...trackName(sides[i]), " ", make("small", {}, span(sides[i]))])),
    make("td.n", {}, make("button.slight", { click: () => mark(verdict, sides) }, "Remove")));
  $("marks").replaceChildren(...(marks.length ? marks.map(row) : [make("tr", {}, make("td.soft", {}, "None yet."))]));
  $("save").textContent = marks.length ? `Save ${many(marks.length, "correction")}` : "Save corrections";
  $("save").disabled = !marks.length && csv() === saved;
  for (const element of document.querySelectorAll(".answer, #doubts > .card, .stretch button")) element.show();
}

$("save").addEventListener("click", () => {
  // The byte-order mark tells a spreadsheet that this is UTF-8.
  const href = URL.createObjectURL(new Blob(["\ufeff", (saved = csv())], { type: "text/csv" }));
  make("a", { href, download: "corrections.csv" }).click();
});
addEventListener("pointerdown", () => ($("notice").hidden = true));
addEventListener("beforeunload", (event) => csv() !== saved && event.preventDefault());
