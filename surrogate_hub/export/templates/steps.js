// Carries out the description's steps on one row of inputs.
const model = JSON.parse(document.getElementById("model").textContent);

// Overwrites the first `count` values with L^-1 times them, and returns their sum of squares.
// The rows of the triangle L are packed one after another.
function whiten(lower, values, count) {
  let squares = 0;
  for (let j = 0, row = 0; j < count; row += ++j) {
    let a = 0, b = 0, c = 0, d = 0, i = 0;  // Four sums need not wait for each other.
    for (; i + 3 < j; i += 4) {
      a += lower[row + i] * values[i];
      b += lower[row + i + 1] * values[i + 1];
      c += lower[row + i + 2] * values[i + 2];
      d += lower[row + i + 3] * values[i + 3];
    }
    for (; i < j; i++) a += lower[row + i] * values[i];
    values[j] = (values[j] - (a + b + c + d)) / lower[row + j];
    squares += values[j] * values[j];
  }
  return squares;
}

const OTHERS = {
  form(out, [cross], data, x, { lower }) { out[0] = whiten(lower, cross.slice(), cross.length); },
  input(out, given, data, x) { out.set(x); },
  constant() {},
  take(out, [a], places) { for (let i = 0; i < out.length; i++) out[i] = a[places[i]]; },
  sum(out, [a]) { out[0] = a.reduce((total, value) => total + value, 0); },
  gather(out, [table, index]) {
    for (let i = 0; i < out.length; i++) out[i] = table[Math.min(Math.max(index[i] || 0, 0), table.length - 1)];
  },
  concatenate(out, parts) { parts.reduce((at, part) => (out.set(part, at), at + part.length), 0); },
  matmul(out, [a], matrix) {
    for (let j = 0, at = 0; j < out.length; j++) {
      let total = 0;
      for (let i = 0; i < a.length; i++) total += a[i] * matrix[at++];
      out[j] = total;
    }
  },
};

const steps = (() => {
  const text = atob(model.numbers), bytes = new Uint8Array(text.length), made = [];
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  let start = 0;
  for (const [operation, width, sources, size] of model.steps) {
    const data = new Float64Array(bytes.buffer, 8 * start, size);
    const out = operation === "constant" ? data : new Float64Array(width);
    const given = sources.map(source => made[source].out);
    const step = { operation, out, sources, data, run: x => OTHERS[operation](out, given, data, x, step) };
    if (operation in ELEMENTWISE) {
      const f = ELEMENTWISE[operation], [a, b = a, c = a] = given;
      const [p, q, r] = [a, b, c].map(each => +(each.length > 1));
      step.run = () => f(out, a, b, c, p, q, r);
    }
    made.push(step);
    start += size;
  }
  return made;
})();

// Returns a function from a row to the values of these steps, which runs only what they need.
// It takes the step `given` as it finds it.
function predictor(results, given) {
  const needed = new Set(results);
  for (const place of needed) if (place !== given) steps[place].sources.forEach(source => needed.add(source));
  const order = [...needed].filter(place => place !== given).sort((a, b) => a - b);
  return x => {
    for (const place of order) steps[place].run(x);
    return results.map(place => Array.from(steps[place].out));
  };
}

// Gives each "form" its Cholesky factor, a row at a time. Its data has each site, then its noise.
function* factorise() {
  for (const step of steps.filter(each => each.operation === "form")) {
    const [cross, at] = step.sources, count = steps[cross].out.length, width = steps[at].out.length;
    const covariances = predictor([cross], at);
    step.lower = new Float64Array(count * (count + 1) / 2);
    for (let i = 0; i < count; i++) {
      const site = step.data.subarray(i * (width + 1)), noise = site[width];
      steps[at].out.set(site.subarray(0, width));
      const row = Float64Array.from(covariances()[0]), left = row[i] - whiten(step.lower, row, i);
      row[i] = Math.sqrt(Math.max(left, 0) + noise);
      step.lower.set(row.subarray(0, i + 1), i * (i + 1) / 2);
      yield;
    }
  }
}
