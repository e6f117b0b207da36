// The counts, the routes and the timeline.
const first = counted.reduce((least, one) => Math.min(least, one.start), Infinity);
const last = counted.reduce((most, one) => Math.max(most, one.end), first + 1);
const share = ({ left_out, boxes }) => `${+((100 * left_out) / (boxes || 1)).toFixed(1)}%`;

function showCounts() {
  const { people, tracks } = data.counts;
  const tile = (value, label) => make("div.card", {}, make("b", {}, value), make("span.soft", {}, label));
  const travelled = counted.filter(({ stretches }) => stretches.some((one) => one.camera !== stretches[0].camera));
  const since = () => (data.dated ? `${day(first, { year: "numeric", hour: "2-digit", minute: "2-digit", timeZoneName: "short" })}` : clock(first));
  $("counts").append(
    tile(number(people), people === 1 ? "person" : "different people"),
    tile(number(tracks), `tracks in ${many(data.cameras.length, "camera")}`),
    data.cameras.length > 1 ? tile(number(travelled.length), "seen by several cameras") : "",
    people ? tile(duration(last - first), `from ${since()}`) : "",
    tile(share(data.counts), "of boxes left out"));
  $("cameras").append(...data.cameras.map((one, camera) => make("tr", {},
    make("td", {}, cameraName(camera)),
    [number(one.people), number(one.tracks), share(one)].map((cell) => make("td.n", {}, cell)))));
  $("legend").append(...data.cameras.map((_, camera) => make("span", {}, cameraName(camera))));
}

function showRoutes() {
  // Seconds and hours share one scale, which is logarithmic away from zero.
  const scale = (seconds) => Math.asinh(seconds / 10), all = data.routes.flatMap((one) => one.seconds).map(scale);
  const least = Math.min(0, ...all), most = Math.max(1, ...all), at = (seconds) => (98 * (scale(seconds) - least)) / (most - least);
  const bar = (from, to) => make("i", { style: `left:${at(from)}%;width:${at(to) - at(from)}%` });
  const cell = (name) => make("td", {}, cameraName(data.cameras.findIndex((one) => one.name === name)));
  $("routes").append(...data.routes.map(({ from, to, passed, seconds: [low, middle, high] }) => make("tr", {},
    cell(from), cell(to), make("td.n", {}, number(passed)),
    make("td.n", {}, duration(middle), " ", passed > 1 && make("small", {}, `(${duration(low)} to ${duration(high)})`)),
    make("td", {}, make("div.range", {}, bar(low, high), bar(middle, middle))))));
  if (!data.routes.length) $("routes").append(make("tr", {}, make("td.soft", { colspan: 5 }, "Nobody was seen twice.")));
}

const canvas = $("timeline"), LEFT = 44, TOP = 22, TALLEST = 520;
const TICKS = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600, 43200, 86400, 604800];
let view = [first, last], rows = [], rowHeight = 0, dragged = null;
const xOf = (time) => LEFT + ((time - view[0]) / (view[1] - view[0])) * (canvas.clientWidth - LEFT);
const timeAt = (x) => view[0] + ((x - LEFT) / (canvas.clientWidth - LEFT)) * (view[1] - view[0]);
const personAt = (event) => rows[Math.floor((event.offsetY - TOP) / rowHeight)];

function drawTimeline(selection) {
  rows = counted.filter((one) => one.times.some(([start, end]) => end >= view[0] && start <= view[1]));
  rowHeight = Math.min(15, TALLEST / rows.length);
  const width = canvas.clientWidth, height = TOP + Math.max(rows.length * rowHeight, 20) + 2;
  canvas.style.height = `${height}px`;
  [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
  const pen = canvas.getContext("2d"), style = getComputedStyle(canvas);
  const [line, soft] = ["--line", "--soft"].map((name) => style.getPropertyValue(name));
  const fill = (colour, ...box) => { pen.fillStyle = colour; pen.fillRect(...box); };
  const label = (text, x, y, align) => { pen.fillStyle = soft; pen.textAlign = align; pen.fillText(text, x, y); };
  const bar = (colour, [start, end], y, thick) => {
    const from = Math.max(xOf(start), LEFT);
    if (end >= view[0]) fill(colour, from, y - thick / 2, Math.max(xOf(end) - from, 1.5), thick);
  };
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = "11px system-ui, sans-serif";
  pen.textBaseline = "middle";

  const least = ((view[1] - view[0]) * 90) / width, tick = TICKS.find((one) => one > least) ?? least;
  const shift = data.dated ? new Date(view[0] * 1000).getTimezoneOffset() * 60 : 0;
  for (let time = Math.ceil((view[0] - shift) / tick) * tick + shift; time < view[1]; time += tick) {
    fill(line, Math.round(xOf(time)), 0, 1, height);
    if (xOf(time) < width - 60) label(data.dated && (time - shift) % 86400 === 0 ? day(time) : clock(time), xOf(time) + 4, 7, "left");
  }
  rows.forEach((person, row) => {
    const y = TOP + (row + 0.5) * rowHeight;
    if (row % Math.ceil(13 / rowHeight) === 0) label(person.id, LEFT - 8, y, "right");
    bar(line, [person.start, person.end], y, Math.min(2, rowHeight));
  });
  rows.forEach(({ stretches, times }, row) => {
    const y = TOP + (row + 0.5) * rowHeight, thick = Math.max(rowHeight * 0.7, 1.5);
    stretches.forEach((one, i) => bar(cameraColour(one.camera), times[i], y, thick));
  });
  if (selection) fill("#4a80e833", selection[0], 0, selection[1] - selection[0], height);
  $("unzoom").hidden = view[0] === first && view[1] === last;
}

function zoom(times) {
  view = times;
  drawTimeline();
}

canvas.addEventListener("pointerdown", (event) => {
  dragged = event.offsetX;
  canvas.setPointerCapture(event.pointerId);
});
canvas.addEventListener("pointermove", (event) => {
  const person = personAt(event);
  if (dragged !== null) drawTimeline([dragged, event.offsetX]);
  if (dragged !== null || !person) return tip();
  const away = (one) => Math.min(...timesOf(sideOf(one)).map((time) => Math.abs(time - timeAt(event.offsetX))));
  const near = person.stretches.reduce((best, one) => (away(one) < away(best) ? one : best));
  tip(event, make("b", {}, personName(person)), make("div.soft.name", {}, described(sideOf(near))), crops(near.parts.slice(0, 6)));
});
canvas.addEventListener("pointerup", (event) => {
  const ends = [dragged ?? event.offsetX, event.offsetX].sort((a, b) => a - b), person = personAt(event);
  dragged = null;
  if (ends[1] - ends[0] > 5) return zoom([timeAt(ends[0]), Math.max(timeAt(ends[1]), timeAt(ends[0]) + 1)]);
  drawTimeline();
  if (person) showPerson(person);
});
canvas.addEventListener("pointercancel", () => (dragged = null));
canvas.addEventListener("pointerleave", () => tip());
$("unzoom").addEventListener("click", () => zoom([first, last]));

showCounts();
showRoutes();
$("when").hidden = !counted.length;
if (counted.length) {
  addEventListener("resize", () => drawTimeline());
  drawTimeline();
}
