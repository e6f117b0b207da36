// Doubtful joins and near misses, as questions.
function enlarge(stretches) {
  const shown = (one) => [make("div.name", {}, trackName(sideOf(one))), crops(one.parts)];
  $("closer").replaceChildren(...stretches.flatMap(shown));
  $("closer").showModal();
}

function doubtCard(doubt, rank) {
  const sides = doubt.sides.map(sideOf), [first, second] = sides.map(timesOf);
  const who = [...new Set(doubt.people)].map((place) => data.people[place]);
  const link = (person) => make("button.plain", { click: () => showPerson(person) }, personName(person));
  const shown = (stretch, i) => make("div", {},
    make("div.name", {}, trackName(sides[i])),
    crops(stretch.parts, { click: () => enlarge(doubt.sides) }),
    make("div.row.wrap", {}, make("small", {}, span(sides[i])), answer(NOT_A_PERSON, [[sides[i]]])));
  const gap = second[0] > first[1] ? `${duration(second[0] - first[1])} apart` : "in view at once";
  const card = make("article.card", {},
    make("div.row.wrap", {},
      make("b.soft", {}, rank + 1),
      doubt.joined ? make("span.badge.doubt", {}, "Doubtful join") : make("span.badge", {}, "Near miss"),
      who.map(link), make("small.push", {}, gap)),
    make("div.sides", {}, doubt.sides.map(shown)),
    terms(doubt.evidence),
    make("div.row.wrap", {}, answer(SAME, [sides]), answer(DIFFERENT, [sides]),
      doubt.met && make("small.push", {}, "Kept apart: briefly seen at once")));
  card.show = () => card.classList.toggle("answered", !!card.querySelector('[aria-pressed="true"]'));
  return card;
}

function moreDoubts(count) {
  const before = $("doubts").children.length, left = data.doubts.length - before - count;
  $("doubts").append(...data.doubts.slice(before, before + count).map((one, i) => doubtCard(one, before + i)));
  $("more-doubts").hidden = left <= 0;
  $("more-doubts").textContent = `Show more (${left} left)`;
}

moreDoubts(10);
if (!data.doubts.length) $("doubts").append(make("p.soft", {}, "Nothing was a close call."));
$("more-doubts").addEventListener("click", () => moreDoubts(10));
$("closer").addEventListener("click", () => $("closer").close());
