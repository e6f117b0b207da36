// Each person as a strip of crops. Only one page of them is ever in the document.
const PAGE = 20, STRETCHES = 40;
let found = [], page = 0, picked = [];

for (const person of data.people) {
  const times = (person.times = person.stretches.map((one) => timesOf(sideOf(one))));
  person.start = times[0][0];
  person.end = times.reduce((last, [, end]) => Math.max(last, end), -Infinity);
  person.seconds = times.reduce((sum, [start, end]) => sum + end - start, 0);
  person.weakest = person.stretches.slice(1).reduce((least, one) => Math.min(least, oddsOf(one.parts[0][3])), 1e9);
}
const counted = data.people.filter((person) => person.id).sort((a, b) => a.id - b.id);

function explained(element, evidence) {
  const show = () => {
    const { left, bottom } = element.getBoundingClientRect();
    tip({ clientX: left, clientY: bottom }, make("b", {}, "Joined to what comes before"), terms(evidence));
  };
  for (const name of ["pointerenter", "focus"]) element.addEventListener(name, show);
  for (const name of ["pointerleave", "blur"]) element.addEventListener(name, () => tip());
  return element;
}

function pickable(tag, stretch, ...children) {
  const side = sideOf(stretch), same = (other) => String(sideOf(other)) === String(side);
  const apart = () => picked.filter((other) => !overlap(sideOf(other), side)).slice(-1);
  const click = () => pick(picked.some(same) ? picked.filter((other) => !same(other)) : [...apart(), stretch]);
  const button = make(tag, { click }, ...children);
  button.show = () => {
    button.classList.toggle("picked", picked.some(same));
    button.classList.toggle("nobody", isNobody(side));
  };
  button.show();
  return button;
}

function pick(stretches) {
  picked = stretches;
  const sides = picked.map(sideOf), verdicts = picked.length > 1 ? [SAME, DIFFERENT] : [NOT_A_PERSON];
  $("tray").hidden = !picked.length;
  $("tray").replaceChildren(...(picked.length ? [
    ...picked.map((one, i) => make("div.row", {}, crops(one.parts.slice(0, 3)),
      make("div", {}, make("div.name", {}, trackName(sides[i])), make("small", {}, span(sides[i]))))),
    make("small", {}, picked.length < 2 && "Select another to compare, or"),
    ...verdicts.map((verdict) => answer(verdict, [sides], () => pick([]))),
    make("button.plain", { click: () => pick([]) }, "Cancel"),
  ] : []));
  changed();
}

function step(stretch) {
  const side = sideOf(stretch), joined = stretch.parts[0][3];
  const part = (one, i) => {
    const tone = i && oddsOf(one[3]) < 5 ? toneOf(oddsOf(one[3])) : "";
    const button = pickable(`button.plain.${tone}`, { ...stretch, parts: [one] }, crop(one));
    return i ? explained(button, one[3]) : button;
  };
  const badge = () => make(`span.badge.${toneOf(oddsOf(joined))}`, { tabindex: 0 }, joined === "told" ? "told" : signed(joined[0]));
  return make("div.step", {}, joined && explained(badge(), joined), make("div.stretch", {},
    pickable("button.plain.name", stretch, trackName(side), make("small", {}, span(side))),
    make("div.crops", {}, stretch.parts.map(part))));
}

function personCard(person) {
  const { stretches } = person, strip = make("div.strip"), more = make("button.slight", { click: extend });
  function extend() {
    strip.append(...stretches.slice(strip.children.length, strip.children.length + STRETCHES).map(step));
    more.hidden = strip.children.length === stretches.length;
    more.textContent = `Show more (${number(stretches.length - strip.children.length)} left)`;
  }
  extend();
  const distinct = (key) => new Set(stretches.map(key)).size;
  const summary = [many(distinct((one) => `${one.camera} ${one.track}`), "track"), many(distinct((one) => one.camera), "camera"), `${duration(person.seconds)} in view`];
  const nobody = answer(NOT_A_PERSON, stretches.map((one) => [sideOf(one)]));
  return make("article.card", {},
    make("div.row.wrap", {}, make("b", {}, personName(person)), make("small", {}, summary.join(" · ")), nobody),
    strip, more);
}

function turn(to) {
  page = to;
  const first = page * PAGE, some = found.slice(first, first + PAGE);
  $("people").replaceChildren(...some.map(personCard));
  $("shown").textContent = some.length ? `${number(first + 1)}–${number(first + some.length)} of ${number(found.length)}` : "Nobody";
  $("previous").disabled = !page;
  $("next").disabled = first + PAGE >= found.length;
}

// Those that the search names, in the chosen order.
function search() {
  const text = $("search").value.trim().toLowerCase(), order = $("order").value;
  const id = text.match(/^(?:person\s*)?(\d+)$/)?.[1];
  const names = data.cameras.map(({ name }) => name.toLowerCase());
  const [, camera, track] = text.match(/^(.*?)[\s,·]*(?:track)?\s*(\d+)$/) ?? [];
  const has = (one) => names[one.camera].includes(text) || (one.track.replace("'", "") === track && names[one.camera].includes(camera));
  const key = { doubt: (one) => one.weakest, id: (one) => one.id }[order] ?? ((one) => -one.seconds);
  found = (order === "out" ? data.people.filter((one) => !one.id) : counted)
    .filter((one) => (id && one.id ? one.id === +id : one.stretches.some(has)))
    .sort((a, b) => key(a) - key(b));
  turn(0);
}

function showPerson(person) {
  $("order").value = person.id ? "id" : "out";
  $("search").value = person.id ? `Person ${person.id}` : "";
  found = [person];
  turn(0);
  $("who").scrollIntoView();
}

$("search").addEventListener("input", search);
$("order").addEventListener("change", search);
$("previous").addEventListener("click", () => turn(page - 1));
$("next").addEventListener("click", () => turn(page + 1));
addEventListener("keydown", (event) => event.key === "Escape" && pick([]));
search();
