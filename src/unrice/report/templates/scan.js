const FLICKER_MS = 600;
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const showOnly = (elements, index) => elements.forEach((each, i) => { each.hidden = i !== index; });

for (const slider of all("input[type=range]")) {
  const plane = slider.closest(".plane");
  const slices = all(".slice", plane);
  slider.addEventListener("input", () => {
    showOnly(slices, slider.valueAsNumber);
    plane.querySelector("output").value = slices[slider.valueAsNumber].dataset.number;
  });
}

document.getElementById("volume")?.addEventListener("change", (event) => {
  showOnly(all(".volume"), event.target.selectedIndex);
});

for (const figure of all(".slice figure")) {
  figure.addEventListener("pointermove", ({ clientX, clientY }) => {
    const { left, top } = figure.getBoundingClientRect();
    figure.closest(".plane").style.setProperty("--focus", `${clientX - left}px ${clientY - top}px`);
  });
}

// A copy of each input lies over its output, so that the page holds each picture once.
for (const slice of all(".slice")) {
  const copy = slice.querySelector(".input").cloneNode();
  copy.className = "before";
  slice.querySelector(".output").after(copy);
}

const flicker = document.getElementById("flicker");
setInterval(() => {
  const classes = document.body.classList;
  classes.toggle("showing-before", flicker.checked && !classes.contains("showing-before"));
}, FLICKER_MS);
