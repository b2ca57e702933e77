// Elements and wording. Every string enters the page as a text node.

export function element(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children);
  return node;
}

export const byId = id => document.getElementById(id);

// fill changes only what differs, so that a command stays selected, a link can be clicked, and what is unfolded stays so.
export function fill(parent, children) {
  const old = [...parent.childNodes];
  const shell = node => (node.nodeName === 'DETAILS' ? document.createElement('details') : node.cloneNode());
  children.forEach((child, i) => {
    if (i >= old.length) parent.append(child);
    else if (!shell(old[i]).isEqualNode(shell(child))) old[i].replaceWith(child);
    else if (!old[i].isEqualNode(child)) fill(old[i], [...child.childNodes]);
  });
  old.slice(children.length).forEach(child => child.remove());
}

// filterBy returns a function that takes a list, and hands show the items whose texts have each word of the filter.
// An alert can link to its own: /?filter=held
export function filterBy(textsOf, show) {
  const filter = byId('filter');
  let all = [];
  function apply() {
    const words = filter.value.toLowerCase().split(/\s+/);
    const matching = all.filter(item => words.every(word => textsOf(item).join(' ').toLowerCase().includes(word)));
    byId('shown').textContent = matching.length < all.length ? `${whole(matching.length)} of ${whole(all.length)}` : whole(all.length);
    show(matching);
  }
  filter.value = new URLSearchParams(location.search).get('filter') ?? '';
  filter.addEventListener('input', apply);
  return latest => {
    all = latest;
    apply();
  };
}

export const shellWord = text => (/^[\w./-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`);

// prose sets what a message has in backticks as code, and gives Lockstep's commands their configuration file.
export function prose(message, file) {
  const complete = code => (file && code.startsWith('lockstep ') ? `${code} -c ${shellWord(file)}` : code);
  return message.split('`').map((part, i) => (i % 2 ? element('code', '', complete(part)) : part));
}

export const whole = new Intl.NumberFormat('en', {maximumFractionDigits: 0}).format;
export const brief = new Intl.NumberFormat('en', {notation: 'compact', maximumSignificantDigits: 3}).format;
export const count = (n, noun) => `${whole(n)} ${noun}${n === 1 ? '' : 's'}`;
export const moment = time => new Date(time).toLocaleString(undefined, {dateStyle: 'medium', timeStyle: 'long'});

const units = [[86400, 'd'], [3600, 'h'], [60, 'min'], [1, 's']];

export function duration(seconds) {
  const [size, unit] = units.find(([size]) => seconds >= size) ?? [0.001, 'ms'];
  return `${Number((seconds / size).toPrecision(3))} ${unit}`;
}
