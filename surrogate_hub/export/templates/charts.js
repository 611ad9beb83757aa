// Drawing on a canvas. A series is [medians, lower ends, upper ends], or the medians alone.
const BLUE = "#1f5f9e", GREY = "#555b62", LEFT = 56, EDGE = 8;

function rounded(value, digits = 4) {
  const size = Math.abs(value), isPlain = size === 0 || (size >= 1e-3 && size < 1e6);
  const near = Number(value.toPrecision(digits));
  return isPlain ? String(near) : near.toExponential();
}

// Enough digits to tell apart two numbers that differ by `gap`.
function digitsFor(value, gap, least) {
  const more = Math.ceil(Math.log10(Math.abs(value) / gap)) + 1;
  return Number.isFinite(more) ? Math.min(Math.max(more, least), 9) : least;
}

function range(values) {
  const finite = values.filter(Number.isFinite);
  return finite.length ? [Math.min, Math.max].map(end => finite.reduce((a, b) => end(a, b))) : [0, 1];
}

function extent(values) {
  const [low, high] = range(values), pad = (high - low) * 0.05 || Math.abs(high) * 0.05 || 1;
  return [low - pad, high + pad];
}

function cleared(canvas) {
  const { width, height } = canvas.getBoundingClientRect(), pen = canvas.getContext("2d");
  canvas.width = width * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = "11px system-ui, sans-serif";
  return { pen, width, height };
}

// The points are evenly spaced. `ticks` are [share of the width, label]; `dot` is [share, value].
function drawCurve(canvas, series, [low, high], { ticks, marks = [], dot, isDiscrete }) {
  const { pen, width, height } = cleared(canvas), [medians, lower, upper] = series;
  const bottom = height - 20, span = width - LEFT - EDGE, last = Math.max(medians.length - 1, 1);
  const across = share => LEFT + share * span, step = span / last;
  const up = value => bottom - (bottom - EDGE) * Math.min(Math.max((value - low) / (high - low), -1), 2);
  const points = values => values.map((value, i) => [across(i / last), up(value)]);
  const path = list => { pen.beginPath(); list.forEach(point => pen.lineTo(...point)); };

  pen.fillStyle = GREY;
  pen.textAlign = "right";
  const unit = 10 ** Math.floor(Math.log10((high - low) / 4));
  const gap = unit * [1, 2, 5, 10].find(times => times * unit >= (high - low) / 4);
  for (let k = Math.ceil(low / gap), n = 0; k * gap <= high && n < 6; k++, n++) {
    pen.fillText(rounded(k * gap, digitsFor(k * gap, gap, 3)), LEFT - 6, up(k * gap) + 4, LEFT - 6);
    pen.fillRect(LEFT, up(k * gap), span, 0.25);
  }
  for (const [share, label] of ticks) {
    pen.textAlign = share === 0 ? "left" : share === 1 ? "right" : "center";
    pen.fillRect(across(share) - 0.5, bottom, 1, 4);
    pen.fillText(label, across(share), height - 4, span / Math.max(ticks.length, 2));
  }
  pen.beginPath();
  pen.rect(LEFT - 5, 0, span + 10, bottom);
  pen.clip();
  pen.fillStyle = "#f0a04040";
  pen.beginPath();
  marks.forEach((isMarked, i) => isMarked && pen.rect(across(i / last) - step / 2, 0, step, bottom));
  pen.fill();
  pen.fillStyle = BLUE + "38";
  pen.strokeStyle = BLUE;
  pen.lineWidth = 2;
  if (isDiscrete) {
    points(medians).forEach(([x, y], i) => {
      if (lower) pen.fillRect(x - 5, up(upper[i]), 10, up(lower[i]) - up(upper[i]));
      path([[x - 5, y], [x + 5, y]]);
      pen.stroke();
    });
  } else {
    if (lower) { path([...points(lower), ...points(upper).reverse()]); pen.fill(); }
    path(points(medians));
    pen.stroke();
  }
  if (dot) {
    pen.fillStyle = "#1c1f23";
    pen.beginPath();
    pen.arc(across(dot[0]), up(dot[1]), 4, 0, 7);
    pen.fill();
  }
}

// Draws the medians of a map, and beside them the widths of their intervals.
function drawMap(canvas, [medians, lower, upper], columns) {
  const { pen, width, height } = cleared(canvas), panels = [["Median", medians]];
  if (lower) panels.push(["95% width", upper.map((value, i) => value - lower[i])]);
  const image = new ImageData(columns, medians.length / columns), own = width / panels.length;
  const cells = Object.assign(document.createElement("canvas"), { width: columns, height: image.height });
  panels.forEach(([title, values], panel) => {
    const [low, high] = range(values);
    values.forEach((value, i) => {
      const share = (value - low) / (high - low || 1);
      image.data.set([240 - 232 * share, 246 - 198 * share, 252 - 145 * share, Number.isFinite(value) ? 255 : 0], 4 * i);
    });
    cells.getContext("2d").putImageData(image, 0, 0);
    pen.imageSmoothingEnabled = false;
    pen.drawImage(cells, panel * own, 0, own - EDGE, height - 18);
    pen.fillStyle = GREY;
    pen.fillText(`${title}: ${rounded(low, 3)} (light) to ${rounded(high, 3)}`, panel * own, height - 4, own - EDGE);
  });
}
