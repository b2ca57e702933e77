import {duration, element, fill, whole} from './text.js';

// Laying out thousands of rows is slow, so they are added as the table is scrolled.
const rowsAtOnce = 50;
const tones = {held: 'bad', waiting: 'warn', unowned: 'warn', reading: 'good'};

function stateOf({hold, phase, owner}) {
  if (hold) return ['foreign_key_wait', 'order_wait', 'table_locked'].includes(hold.reason) ? 'waiting' : 'held';
  return phase ?? (owner ? 'elsewhere' : 'unowned');
}

// partitionsOf joins the group's rows with this instance's own view, which is fresher and needs no database.
export function partitionsOf({instance, stored}) {
  const nameOf = partition => `${partition.topic}/${partition.partition}`;
  const all = new Map((stored.value?.partitions ?? []).map(row => [nameOf(row), row]));
  for (const own of instance.partitions) {
    const row = all.get(nameOf(own));
    all.set(nameOf(own), {
      ...row,
      phase: own.phase,
      offset: own.offset < 0 ? row?.offset : own.offset,
      lag: own.bounds && own.lag,
      behind: own.delay_nanoseconds / 1e9,
      hold: own.phase === 'standby' ? row?.hold : own.hold,
    });
  }
  return [...all].map(([name, partition]) => ({...partition, name, state: stateOf(partition)}));
}

function row({name, state, owner, offset, lag, behind, rejected}) {
  const number = (value, format = whole) => element('td', value ? 'number' : 'number faint', typeof value === 'number' ? format(value) : '–');
  return element('tr', '',
    element('td', 'name', name),
    element('td', '', element('span', `badge ${tones[state] ?? ''}`, state)),
    element('td', 'faint', owner || '–'),
    number(offset), number(lag), number(behind || null, duration), number(rejected));
}

const filter = document.getElementById('filter');
const byLag = document.getElementById('by-lag');
const scroller = document.querySelector('.scroll');
let partitions = [];
let rows = rowsAtOnce;

export function showPartitions(latest) {
  partitions = latest;
  const words = filter.value.toLowerCase().split(/\s+/);
  const matching = partitions
    .filter(p => words.every(word => `${p.name} ${p.owner ?? ''} ${p.state} ${p.hold?.reason ?? ''}`.toLowerCase().includes(word)))
    .sort((a, b) => Boolean(b.hold) - Boolean(a.hold) || (byLag.checked ? (b.lag ?? 0) - (a.lag ?? 0) : 0));
  const total = whole(partitions.length);
  document.getElementById('shown').textContent = matching.length < partitions.length ? `${whole(matching.length)} of ${total}` : total;
  fill(document.getElementById('rows'), matching.slice(0, rows).map(row));
}

// An alert can link to its partitions: /?filter=held
filter.value = new URLSearchParams(location.search).get('filter') ?? '';
for (const control of [filter, byLag]) control.addEventListener('input', () => showPartitions(partitions));
scroller.addEventListener('scroll', () => {
  if (rows >= partitions.length || scroller.scrollHeight - scroller.scrollTop > 2 * scroller.clientHeight) return;
  rows += rowsAtOnce;
  showPartitions(partitions);
});
