// The sliders, and what follows them. Names only ever enter the page as text.
const POINTS = 41, MARGIN = 0.3;
const x = model.inputs.map(input => input.typical), find = id => document.getElementById(id);

function add(parent, tag, properties = {}) {
  return parent.appendChild(Object.assign(document.createElement(tag), properties));
}

const views = model.views.map(view => {
  const own = { ...view, predict: predictor([model.status, view.results[0]]) };
  if (view.shape.length) {
    const figure = add(find("fields"), "figure");
    add(figure, "figcaption", { textContent: view.name });
    return { ...own, canvas: add(figure, "canvas", { role: "img", ariaLabel: view.name }) };
  }
  const row = add(find("outputs"), "tr");
  add(row, "td", { textContent: view.name });
  add(find("shown"), "option", { textContent: view.name });
  return { ...own, cells: view.results.slice(0, 2).map(() => add(row, "td")) };
});
const scalars = views.filter(view => view.cells);
find("choice").hidden = scalars.length < 2;
find("outputs").parentNode.hidden = !scalars.length;

const controls = model.inputs.map(({ name, low, high, levels }, j) => {
  // The slider goes past the runs, but not through zero if they did not.
  const margin = levels ? 0 : MARGIN * (high - low || Math.abs(high) || 1);
  const min = low > 0 && !levels ? Math.max(low - margin, low / 4) : low === 0 ? 0 : low - margin;
  const max = high < 0 ? Math.min(high + margin, high / 4) : high + margin;
  const text = value => (levels ? levels[value] : rounded(value, digitsFor(value, (max - min) / 200, 3)));
  const figure = add(find("inputs"), "figure"), caption = add(figure, "figcaption");
  add(caption, "span", { textContent: name });
  const box = add(caption, levels ? "output" : "input", levels ? {} : { type: "number", step: "any" });
  const canvas = add(figure, "canvas", { hidden: !scalars.length, role: "img", ariaLabel: `Curve over ${name}` });
  const slider = add(figure, "input", { type: "range", min, max, step: levels ? 1 : "any", value: x[j] });
  if (!scalars.length && !levels) add(figure, "div", { className: "range", textContent: `Runs: ${text(low)} to ${text(high)}` });
  box.ariaLabel = slider.ariaLabel = name;
  // The model gets the very number that is shown.
  const set = value => { box.value = text(value); x[j] = levels ? value : +box.value; };
  set(x[j]);
  slider.oninput = () => { set(+slider.value); update(); };
  box.oninput = () => { if (box.value !== "") { slider.value = x[j] = +box.value; update(); } };
  const share = value => (value - min) / (max - min || 1), count = levels ? max - min + 1 : POINTS;
  const values = Array.from({ length: count }, (_, i) => (levels ? min + i : min + (max - min) * i / (count - 1)));
  const ticks = (levels && count <= 6 ? values : [low, high]).map(value => [share(value), text(value)]);
  return { canvas, values, share, ticks, isDiscrete: Boolean(levels) };
});

function showPoint() {
  let status = 0;
  for (const view of views) {
    const [[own], ...series] = view.predict(x), [median, lower, upper] = series.map(each => each[0]);
    status = own;
    view.median = median;
    if (view.cells) {
      const text = value => (status < 0 ? "–" : rounded(value, digitsFor(median, upper - lower, 4)));
      view.cells[0].textContent = text(median);
      if (view.cells[1]) view.cells[1].textContent = series.length < 3 ? "working…" : `${text(lower)} to ${text(upper)}`;
    } else if (view.shape.length > 1) {
      drawMap(view.canvas, series, view.shape.at(-1));
    } else {
      drawCurve(view.canvas, series, extent(series.flat()), { ticks: view.ends.map((end, i) => [i, end]) });
    }
  }
  find("warning").hidden = !status;
  find("warning").textContent = status < 0 ? "The model cannot take these inputs."
    : status ? "Extrapolating: no run was like this setting, so do not rely on the prediction." : "";
}

// Yields after each curve, so that a large model leaves the sliders free to move.
function* showCurves() {
  const { predict, median } = scalars[find("shown").selectedIndex], at = [...x], curves = [];
  for (const [j, { values }] of controls.entries()) {
    const rows = values.map(value => predict(at.map((own, i) => (i === j ? value : own))).flat());
    curves.push(rows[0].map((_, part) => rows.map(row => row[part])));
    yield;
  }
  const trusted = curves.flatMap(([marks, ...series]) => series.flatMap(own => own.filter((_, i) => !marks[i])));
  const limits = extent([median, ...(trusted.length ? trusted : curves.flatMap(curve => curve[1]))]);
  curves.forEach(([marks, ...series], j) => {
    drawCurve(controls[j].canvas, series, limits, { ...controls[j], marks, dot: [controls[j].share(at[j]), median] });
  });
}

// The medians show at once, and the intervals when their factors are ready.
function* prepare() {
  yield* factorise();
  for (const view of views) view.predict = predictor([model.status, ...view.results]);
  update();
}

// Long work is done a little at a time, the first of the list first.
const work = [prepare()];
let isWorking = false;

function workForAWhile() {
  isWorking = true;
  for (const end = performance.now() + 30; work.length && performance.now() < end;) {
    const job = work[0];
    if (job.next().done) work.splice(work.indexOf(job), 1);
  }
  if ((isWorking = work.length > 0)) setTimeout(workForAWhile);
}

// Curves that are begun get finished, or a slider that keeps moving would never show any.
let moves = 0, drawer = null;

function* keepDrawing() {
  for (let drawn = null; drawn !== moves;) {
    drawn = moves;
    yield* showCurves();
  }
}

function update() {
  showPoint();
  moves++;
  if (scalars.length && !work.includes(drawer)) work.unshift((drawer = keepDrawing()));
  if (!isWorking) workForAWhile();
}

find("shown").onchange = window.onresize = update;
update();
