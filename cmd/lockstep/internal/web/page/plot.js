import {duration} from './text.js';

// roundUp returns the first of 1, 2, 5, 10, 20... that is at least value.
function roundUp(value) {
  const power = 10 ** Math.floor(Math.log10(value));
  return power * [1, 2, 5, 10].find(step => step * power >= value);
}

// runs splits the samples where a value is unknown, so that a gap shows as one.
function runs(samples, field) {
  const found = [[]];
  for (const sample of samples) {
    if (sample[field] === null) found.push([]);
    else found.at(-1).push(sample);
  }
  return found.filter(run => run.length > 0);
}

// plot fills a card with the graph of one field, and returns the function that takes new samples.
// Its figure is the latest value, or the one under the pointer. floor is the lowest top of the scale.
export function plot(card, {field, unit = '', floor, exact, rough = exact}) {
  card.append(document.getElementById('plot').content.cloneNode(true));
  const part = selector => card.querySelector(selector);
  let samples = [];
  let pointer = null;

  function draw() {
    if (samples.length === 0) return;
    const end = samples.at(-1).unix_milliseconds;
    const span = 60_000 * Math.max(1, Math.round((end - samples[0].unix_milliseconds) / 60_000));
    const visible = samples.filter(sample => end - sample.unix_milliseconds <= span);
    const top = roundUp(Math.max(floor, ...visible.map(sample => sample[field])));
    const x = sample => 100 - (100 * (end - sample.unix_milliseconds)) / span;
    const point = sample => `${x(sample).toFixed(2)} ${(100 - (100 * sample[field]) / top).toFixed(2)}`;
    const line = run => `M${run.map(point).join('L')}`;
    const trace = (selector, path) => part(selector).setAttribute('d', runs(visible, field).map(path).join(''));
    trace('.line', line);
    trace('.area', run => `${line(run)}V100H${x(run[0])}Z`);
    trace('.dots', run => (run.length === 1 ? `${line(run)}h0` : ''));
    part('.ceiling').textContent = rough(top);
    part('.since').textContent = `${duration(span / 1000)} ago`;

    const pointed = pointer !== null && visible.find(sample => x(sample) >= pointer);
    const value = (pointed || visible.at(-1))[field];
    part('.cursor').setAttribute('d', pointed ? `M${x(pointed)} 0V100` : '');
    part('strong').textContent = value === null ? '–' : exact(value);
    part('.figure span').textContent = pointed ? `${unit} at ${new Date(pointed.unix_milliseconds).toLocaleTimeString()}` : unit;
  }

  const frame = part('.frame');
  frame.addEventListener('pointermove', event => {
    const box = frame.getBoundingClientRect();
    pointer = (100 * (event.clientX - box.left)) / box.width;
    draw();
  });
  frame.addEventListener('pointerleave', () => {
    pointer = null;
    draw();
  });
  return latest => {
    samples = latest;
    draw();
  };
}
