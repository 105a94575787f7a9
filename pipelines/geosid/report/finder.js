// Finding places. The text box, the picker, the list and the map all show one state, {text, item},
// which is kept in the browser's history. Names and ids only ever enter the page as text.

const ROWS_AT_A_TIME = 50;
const TOKEN = /([abgd])_?(\d{1,9})/gi;

const element = (id) => document.getElementById(id);
const release = JSON.parse(element("embedded").textContent);
const places = release.rows.map(([item, id, name, sid, groupSize, lat, lon]) => {
  const tokens = sid.match(/<.*?>/g);
  const g = Number(tokens[release.letters.indexOf("g")].slice(3, -1));
  return { item, id, name, sid, groupSize, lat, lon, tokens, g, words: folded(`${name} ${id}`) };
});
const byItem = new Map(places.map((place) => [place.item, place]));
const isSample = places.length < release.pois;
const map = new PointMap(element("canvas"), element("scale"), places, release.frame, {
  onTap: choosePlace,
  onHover: (place) => (element("canvas").title = place ? `${place.name}\n${place.sid}` : ""),
});
let state = { text: "", item: null };
let listed = [];
let isTyping = false;

function folded(text) {
  return text.normalize("NFKD").replace(/[\u0300-\u036f]/g, "").toLowerCase();
}

// `<a_2><b_11>`, `a2 b11` and `g5` are all tokens. Any other text has none.
function tokensOf(text) {
  if (/[^<>,\s]/.test(text.replace(TOKEN, ""))) return [];
  return [...text.matchAll(TOKEN)].map(([, letter, code]) => `<${letter.toLowerCase()}_${Number(code)}>`);
}

function isPrefix(tokens) {
  return tokens.length > 0 && tokens.every((token, level) => token[1] === release.letters[level]);
}

function find(text) {
  const [tokens, words] = [tokensOf(text), folded(text).split(/\s+/)];
  const matches = (place) =>
    tokens.length
      ? tokens.every((token) => place.tokens.includes(token))
      : words.every((word) => place.words.includes(word));
  const exact = places.filter((place) => place.id === text);
  const others = places.filter((place) => place.id !== text && matches(place));
  return [...exact, ...others.sort((one, other) => inOrder(one.name, other.name) || one.item - other.item)];
}

const inOrder = new Intl.Collator("en", { numeric: true }).compare;

function make(tag, text, onClick) {
  const made = Object.assign(document.createElement(tag), { textContent: text });
  if (onClick) Object.assign(made, { type: "button", className: "pick", onclick: onClick });
  return made;
}

function quoted(text) {
  return `'${text.replaceAll("'", "'\\''")}'`;
}

// The commands that see every place of the release.
function commandsFor(text) {
  const [tokens, where] = [tokensOf(text), `CONFIG --release ${release.id}`];
  if (isPrefix(tokens)) return [`geosid lookup ${where} --sid ${quoted(tokens.join(""))}`];
  if (tokens.length || !text) return [`geosid lookup ${where} --sid PREFIX`];
  return [`geosid lookup ${where} --poi=${quoted(text)}`, `geosid search ${where} -- ${quoted(text)}`];
}

function describe(text, matches) {
  const count = (number) => `${number.toLocaleString("en")} place${number === 1 ? "" : "s"}`;
  const tokens = tokensOf(text);
  const isGroup = isPrefix(tokens) && tokens.length >= 3 && matches.length > 0;
  const total = isGroup ? (tokens.length === 3 ? matches[0].groupSize : 1) : null;
  if (!isSample || matches.length >= (total ?? Infinity)) return [`${count(matches.length)}.`];
  const sentence = total
    ? `${matches.length.toLocaleString("en")} of this group's ${count(total)}.`
    : `${count(matches.length)} in this page's sample.`;
  if (!release.id) return [`${sentence} The rest are in the sids table, in this page's folder.`];
  return [`${sentence} For all of them, run:`, ...commandsFor(text).map((command) => make("samp", command))];
}

function showPlace(place) {
  const card = element("place");
  card.hidden = !place;
  if (!place) return;
  const prefixes = place.tokens.map((token, level) =>
    make("button", token, () => choose({ text: place.tokens.slice(0, level + 1).join(""), item: place.item })),
  );
  const [name, id] = [make("bdi", place.name), make("bdi", place.id)];
  const lon = ((place.lon + 180) % 360) - 180;
  element("place-name").replaceChildren(name);
  element("place-facts").replaceChildren("id ", id, `, at ${place.lat}, ${Number(lon.toFixed(5))}`);
  element("place-tokens").replaceChildren(...prefixes);
}

function listMore() {
  const rows = element("members");
  for (const place of listed.slice(rows.children.length, rows.children.length + ROWS_AT_A_TIME)) {
    const row = document.createElement("li");
    row.ariaCurrent = place.item === state.item;
    row.append(make("button", place.name, () => choosePlace(place)), make("bdi", place.id), make("code", place.sid));
    rows.append(row);
  }
  element("more").hidden = rows.children.length === listed.length;
}

function render() {
  const [text, place] = [state.text.trim(), byItem.get(state.item)];
  const tokens = tokensOf(text);
  listed = find(text).sort((one, other) => (other === place) - (one === place));
  if (element("find").value !== state.text) element("find").value = state.text;
  element("token").value = tokens.length === 1 && tokens[0][1] === "g" ? tokens[0] : "";
  element("found").replaceChildren(...describe(text, listed));
  element("members").replaceChildren();
  listMore();
  showPlace(place);
  map.show(text ? listed : null, place);
}

// Back undoes one choice. A run of keystrokes is one.
function choose(next, { typed = false } = {}) {
  state = { item: null, ...next };
  history[typed && isTyping ? "replaceState" : "pushState"](state, "");
  isTyping = typed;
  render();
}

function choosePlace(place) {
  choose({ text: place.tokens.slice(0, 3).join(""), item: place.item });
}

// A link to a section makes an entry with no state, and leaves the choice as it is.
function restore() {
  state = history.state ?? state;
  history.replaceState(state, "");
  isTyping = false;
  render();
}

element("find").addEventListener("input", ({ target }) => choose({ text: target.value }, { typed: true }));
element("token").addEventListener("change", ({ target }) => choose({ text: target.value }));
element("more").addEventListener("click", listMore);
element("zoom-in").addEventListener("click", () => map.zoom(ZOOM_STEP));
element("zoom-out").addEventListener("click", () => map.zoom(1 / ZOOM_STEP));
element("reframe").addEventListener("click", () => map.reframe());
for (const button of document.querySelectorAll("[data-prefix], [data-item]")) {
  button.addEventListener("click", () => {
    const { prefix, item } = button.dataset;
    prefix ? choose({ text: prefix }) : choosePlace(byItem.get(Number(item)));
    element("map").scrollIntoView();
  });
}
addEventListener("popstate", restore);
restore();
