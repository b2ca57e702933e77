import {byId, duration, element, fill, filterBy, whole} from './text.js';

// Laying out thousands of rows is slow, so they are added as the table is scrolled.
const rowsAtOnce = 50;
const tones = {
  held: 'bad', stopped: 'bad', retrying: 'warn', behind: 'warn', unowned: 'warn', waiting: 'note', paused: 'note', reading: 'good',
};

function stateOf({hold, phase, paused, trend, owner}, {running, trouble}) {
  if (hold) return ['foreign_key_wait', 'order_wait', 'table_locked'].includes(hold.reason) ? 'waiting' : 'held';
  if (!phase) return paused ? 'paused' : owner ? 'elsewhere' : 'unowned';
  if (!running && phase !== 'finished') return 'stopped';
  if (trouble && ['claiming', 'reading', 'throttled'].includes(phase)) return 'retrying';
  return trend === 'growing' ? 'behind' : phase;
}

// partitionsOf joins the group's rows with this instance's own view, which is fresher and needs no database.
export function partitionsOf({instance, stored}) {
  const nameOf = partition => `${partition.topic}/${partition.partition}`;
  const all = new Map((stored.value?.partitions ?? []).map(row => [nameOf(row), row]));
  for (const own of instance.partitions) {
    const row = all.get(nameOf(own));
    const measured = own.bounds && instance.running && !instance.lag_stale;
    all.set(nameOf(own), {
      ...row,
      phase: own.phase,
      trend: own.trend,
      offset: own.offset < 0 ? row?.offset : own.offset,
      lag: measured ? own.lag : null,
      behind: measured ? own.delay_nanoseconds / 1e9 : null,
      hold: own.phase === 'standby' ? row?.hold : own.hold,
    });
  }
  return [...all].map(([name, partition]) => ({...partition, name, state: stateOf(partition, instance)}));
}

function row({name, state, owner, offset, lag, behind, rejected}) {
  const number = (value, format = whole) =>
    element('td', value ? 'number' : 'number faint', typeof value === 'number' ? format(value) : '–');
  return element('tr', '',
    element('td', 'name', name),
    element('td', '', element('span', `badge ${tones[state] ?? ''}`, state)),
    number(lag), number(behind || null, duration), number(offset), number(rejected),
    element('td', 'faint', owner || '–'));
}

const byLag = byId('by-lag');
const scroller = document.querySelector('.scroll');
let listed = [];
let rows = rowsAtOnce;

function draw() {
  const gravity = ({state}) => ['note', 'warn', 'bad'].indexOf(tones[state]);
  const sorted = listed.toSorted((a, b) => gravity(b) - gravity(a) || (byLag.checked ? (b.lag ?? 0) - (a.lag ?? 0) : 0));
  fill(byId('rows'), sorted.slice(0, rows).map(row));
}

export const showPartitions = filterBy(p => [p.name, p.owner, p.state, p.hold?.reason], matching => {
  listed = matching;
  draw();
});

byLag.addEventListener('input', draw);
scroller.addEventListener('scroll', () => {
  if (rows >= listed.length || scroller.scrollHeight - scroller.scrollTop > 2 * scroller.clientHeight) return;
  rows += rowsAtOnce;
  draw();
});
