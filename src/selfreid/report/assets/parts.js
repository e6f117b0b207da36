// What every section is made of. Users' text only ever becomes text nodes.
const $ = (id) => document.getElementById(id);
const data = JSON.parse($("data").textContent);
const CAMERA_COLOURS = ["#3b7dd8", "#e8882b", "#2fa36b", "#d1495b", "#8e6bc9", "#27a9b8", "#b59a1f", "#d96fb0"];

// A function among `given` is a listener, and anything else an attribute.
function make(tag, given = {}, ...children) {
  const [name, ...classes] = tag.split(".");
  const element = document.createElement(name);
  element.classList.add(...classes.filter(Boolean));
  for (const [key, value] of Object.entries(given)) {
    if (typeof value === "function") element.addEventListener(key, value);
    else element.setAttribute(key, value);
  }
  element.append(...children.flat().filter((child) => child || child === 0));
  return element;
}

const number = (value) => value.toLocaleString("en");
const many = (count, one, more = one + "s") => `${number(count)} ${count === 1 ? one : more}`;
const signed = (value) => (value < 0 ? "−" : "+") + Math.abs(value).toFixed(Math.abs(value) < 10 ? 1 : 0);
const two = (value) => String(value).padStart(2, "0");

function duration(seconds) {
  const size = Math.abs(seconds);
  if (size < 100) return `${+seconds.toFixed(1)} s`;
  return size < 6000 ? `${+(seconds / 60).toFixed(1)} min` : `${+(seconds / 3600).toFixed(1)} h`;
}

// A time on the site's clock: of day in the reader's zone, if the recordings have dates.
function clock(seconds) {
  if (data.dated) return new Date(seconds * 1000).toLocaleTimeString("en-GB");
  const whole = Math.floor(Math.abs(seconds)), hours = Math.floor(whole / 3600);
  const minutes = Math.floor(whole / 60) % 60;
  return `${seconds < 0 ? "−" : ""}${hours ? `${hours}:${two(minutes)}` : minutes}:${two(whole % 60)}`;
}
const day = (seconds, more) => new Date(seconds * 1000).toLocaleDateString("en-GB", { day: "numeric", month: "short", ...more });

// A side is [camera, track, start, end], as a correction names it. A time may be null, for no limit.
const sideOf = ({ camera, track, parts }) => [camera, track, parts[0][0], parts.at(-1)[1]];
const timesOf = ([camera, , start, end]) => [start ?? -Infinity, end ?? Infinity].map((time) => time + data.cameras[camera].zero);
const trackOf = (side) => side[1].replace("'", "");
const overlap = (a, b) => a[0] === b[0] && a[1] === b[1] && timesOf(a)[0] <= timesOf(b)[1] && timesOf(b)[0] <= timesOf(a)[1];

function span(side) {
  const [start, end] = timesOf(side);
  if (!isFinite(start) && !isFinite(end)) return "all of it";
  const ends = [isFinite(start) ? clock(start) : "its start", isFinite(end) ? clock(end) : "its end"];
  return (data.dated && isFinite(start) ? day(start) + " " : "") + [...new Set(ends)].join(" – ");
}

const cameraColour = (camera) => CAMERA_COLOURS[camera] ?? `hsl(${camera * 137.5} 50% 55%)`;
const cameraName = (camera) => [make("i.dot", { style: `--tone:${cameraColour(camera)}` }), data.cameras[camera].name];
const trackName = (side) => [...cameraName(side[0]), ` · track ${trackOf(side)}`];
const described = (side) => `${data.cameras[side[0]].name}, track ${trackOf(side)}, ${span(side)}`;
const personName = ({ id, rgb }) => [make("i.dot.round", rgb ? { style: `--tone:rgb(${rgb})` } : {}), id ? `Person ${id}` : "Left out"];

function crop([, , picture]) {
  if (picture === null) return make("span.crop", {}, "no picture");
  const src = `data:image/jpeg;base64,${data.pictures.head}${data.pictures.tails[picture]}`;
  return make("img.crop", { src, alt: "A crop of the track", draggable: false });
}
const crops = (parts, given) => make("div.crops", given, parts.map(crop));

// Evidence is "told", or log-odds and then their terms.
const oddsOf = (evidence) => (evidence === "told" ? Infinity : evidence[0]);
const toneOf = (odds) => (odds === Infinity ? "" : odds >= 5 ? "good" : odds >= 0 ? "doubt" : "bad");

function terms(evidence) {
  if (evidence === "told") return make("div.terms", {}, "A correction says that these are one person");
  const [odds, chance, appearance, transit, motion] = evidence;
  const named = { "Appearance": appearance, "Tracker and motion": motion, "Transit time": transit, "Prior": chance, "Log-odds": odds };
  const shown = Object.entries(named).filter(([name, value]) => value || name === "Log-odds");
  const term = ([name, value]) => make("span", {}, name + " ", make(value < 0 ? "b.bad" : "b.good", {}, signed(value)));
  return make("div.terms", {}, shown.map(term));
}

function tip(place, ...children) {
  const box = $("tip");
  box.replaceChildren(...children);
  box.hidden = !children.length;
  if (box.hidden) return;
  const above = place.clientY + box.offsetHeight + 24 > innerHeight;
  box.style.left = `${Math.max(0, Math.min(place.clientX + 14, innerWidth - 360))}px`;
  box.style.top = `${place.clientY + (above ? -box.offsetHeight - 14 : 14)}px`;
}
addEventListener("scroll", () => tip());
