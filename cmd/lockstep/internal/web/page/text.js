// Elements and wording. Every string enters the page as a text node.

export function element(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children);
  return node;
}

// fill replaces only the children that differ, so that a command stays selected while it is being copied.
export function fill(parent, children) {
  const old = [...parent.children];
  children.forEach((child, i) => {
    if (i >= old.length) parent.append(child);
    else if (!old[i].isEqualNode(child)) old[i].replaceWith(child);
  });
  old.slice(children.length).forEach(child => child.remove());
}

// prose sets what a message has in backticks as code.
export const prose = message => message.split('`').map((part, i) => (i % 2 ? element('code', '', part) : part));

export const whole = new Intl.NumberFormat('en', {maximumFractionDigits: 0}).format;
export const brief = new Intl.NumberFormat('en', {notation: 'compact', maximumSignificantDigits: 3}).format;
export const count = (n, noun) => `${whole(n)} ${noun}${n === 1 ? '' : 's'}`;
export const moment = time => new Date(time).toLocaleString(undefined, {dateStyle: 'medium', timeStyle: 'long'});

const units = [[86400, 'd'], [3600, 'h'], [60, 'min'], [1, 's']];

export function duration(seconds) {
  const [size, unit] = units.find(([size]) => seconds >= size) ?? [0.001, 'ms'];
  return `${Number((seconds / size).toPrecision(3))} ${unit}`;
}
