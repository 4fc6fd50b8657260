const byId = (id) => document.getElementById(id);
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const stamp = JSON.parse(byId("study").dataset.stamp);
const cases = all(".case");

// Each answer is stored alone, so that two tabs cannot overwrite each other's work.
// What the browser refuses to store is held in memory.
const unstored = new Map();
const address = (path) => JSON.stringify([stamp.format, stamp.version, stamp.study, ...path]);
let unsaved = false;

function recall(...path) {
  try {
    return unstored.get(address(path)) ?? localStorage.getItem(address(path)) ?? "";
  } catch {
    return "";
  }
}

function remember(value, ...path) {
  try {
    localStorage.setItem(address(path), value);
    unstored.delete(address(path));
  } catch {
    unstored.set(address(path), value);
    byId("unstored").hidden = false;
  }
}

let reader = recall("reader");
let current = 0;
const placeOf = (picture, field) =>
  ["answer", reader.toLowerCase(), picture.dataset.case, picture.dataset.image, field];
const isRated = (picture) => all(":checked", picture).length === all(".scale", picture).length;
const isFinished = (each) => !each.querySelector("article:not(.rated)");

function showProgress() {
  const finished = cases.filter(isFinished).length;
  byId("progress").textContent = `${reader}: ${finished} of ${cases.length} finished`;
  byId("progress").className = finished === cases.length ? "good" : "muted";
  byId("unfinished").disabled = finished === cases.length;
}

function showAnswers() {
  for (const picture of all("article")) {
    for (const input of all("input", picture)) {
      const answer = recall(...placeOf(picture, input.dataset.field));
      if (input.type === "radio") input.checked = input.value === answer;
      else input.value = answer;
    }
    picture.classList.toggle("rated", isRated(picture));
  }
  showProgress();
}

function showCase(index) {
  current = index;
  cases.forEach((each, i) => { each.hidden = i !== index; });
  byId("number").textContent = index + 1;
  byId("previous").disabled = index === 0;
  byId("next").disabled = index === cases.length - 1;
  remember(String(index), "case", reader.toLowerCase());
  scrollTo(0, 0);
}

function showReader(name) {
  reader = name.trim().replace(/\s+/g, " ");
  remember(reader, "reader");
  byId("welcome").hidden = reader !== "";
  byId("reading").hidden = reader === "";
  byId("name").value = "";
  if (!reader) return byId("name").focus();
  showAnswers();
  showCase(Number(recall("case", reader.toLowerCase())));
}

function save() {
  showAnswers();
  const ratings = all("article").map((picture) => {
    const row = { case: Number(picture.dataset.case), image: picture.dataset.image };
    for (const input of all(":checked", picture)) row[input.dataset.field] = Number(input.value);
    const comment = picture.querySelector("[type=text]").value;
    return comment ? { ...row, comment } : row;
  });
  const link = document.createElement("a");
  const text = JSON.stringify({ ...stamp, reader, ratings }, null, 1);
  link.href = URL.createObjectURL(new Blob([text, "\n"], { type: "application/json" }));
  link.download = `ratings-${stamp.study}-${reader.replace(/[^\p{L}\p{N}]+/gu, "-")}.json`;
  link.click();
  unsaved = false;
}

for (const picture of all("article")) {
  picture.addEventListener("input", ({ target }) => {
    remember(target.value, ...placeOf(picture, target.dataset.field));
    unsaved = true;
    picture.classList.toggle("rated", isRated(picture));
    showProgress();
  });
  const figure = picture.querySelector("figure");
  figure.addEventListener("pointermove", ({ clientX, clientY }) => {
    const { left, top } = figure.getBoundingClientRect();
    cases[current].style.setProperty("--focus", `${clientX - left}px ${clientY - top}px`);
  });
}

for (const [id, unit] of [["brightness", ""], ["size", "px"]]) {
  byId(id).oninput = ({ target }) => document.body.style.setProperty(`--${id}`, target.value + unit);
}
byId("start").onclick = () => showReader(byId("name").value);
byId("name").onkeydown = ({ key, isComposing }) => {
  if (key === "Enter" && !isComposing) byId("start").click();
};
byId("leave").onclick = () => showReader("");
byId("previous").onclick = () => showCase(current - 1);
byId("next").onclick = () => showCase(current + 1);
byId("unfinished").onclick = () => {
  const onward = [...cases.slice(current + 1), ...cases];
  showCase(cases.indexOf(onward.find((each) => !isFinished(each))));
};
byId("save").onclick = save;
addEventListener("storage", showAnswers);
addEventListener("beforeunload", (event) => {
  if (unsaved && unstored.size) event.preventDefault();
});
showReader(reader);
