import {notice, noticesOf, summaryOf} from './notices.js';
import {partitionsOf, showPartitions} from './partitions.js';
import {plot} from './plot.js';
import {brief, count, duration, element, fill, moment, prose, whole} from './text.js';

const interval = 1000;
const timeout = 10_000;
const byId = id => document.getElementById(id);

const plots = [
  plot(byId('throughput'), {field: 'records_per_second', unit: 'records a second', floor: 10, exact: whole, rough: brief}),
  plot(byId('lag'), {field: 'lag_records', unit: 'records', floor: 10, exact: whole, rough: brief}),
  plot(byId('latency'), {field: 'latency_seconds', floor: 0.01, exact: duration}),
];

const entry = (name, value, ...rest) => element('li', '', element('span', 'name', name), element('span', 'number', value), ...rest);
const remark = message => element('li', 'remark faint', ...prose(message));

function letterEntries(letters) {
  const counts = Object.entries(letters).sort(([, a], [, b]) => b - a);
  if (counts.length === 0) return [remark('None.')];
  const bar = value => Object.assign(element('progress'), {max: counts[0][1], value});
  return [...counts.map(([code, n]) => entry(code, whole(n), bar(n))), remark('`lockstep dead-letters list` shows them.')];
}

function showStored(stored) {
  if (!stored) {
    for (const id of ['fates', 'letters', 'instances']) fill(byId(id), [remark('Not read yet.')]);
    return;
  }
  const total = fate => stored.partitions.reduce((sum, partition) => sum + partition[fate], 0);
  const instances = stored.instances.map(({name, partitions}) => entry(name, partitions ? count(partitions, 'partition') : 'standby'));
  fill(byId('fates'), ['applied', 'skipped', 'rejected'].map(fate => entry(fate, whole(total(fate)))));
  fill(byId('letters'), letterEntries(stored.dead_letters));
  fill(byId('instances'), instances.length > 0 ? instances : [remark('None is running.')]);
}

function showState([tone, words], notices) {
  byId('state').className = `badge ${tone}`;
  if (byId('state').textContent !== words) byId('state').textContent = words;
  document.title = `${words} · ${byId('group').textContent} · Lockstep`;
  fill(byId('notices'), notices);
}

function show(status, samples) {
  const partitions = partitionsOf(status);
  byId('group').textContent = status.group;
  showState(summaryOf(status, partitions), noticesOf(status, partitions));
  plots.forEach(draw => draw(samples));
  showPartitions(partitions);
  showStored(status.stored.value);
}

async function get(path) {
  const response = await fetch(path, {signal: AbortSignal.timeout(timeout)});
  if (!response.ok) throw new Error(`${path} answered ${response.status}`);
  return response.json();
}

let shownAt = null;

async function poll() {
  try {
    show(...await Promise.all([get('status'), get('history')]));
    shownAt = Date.now();
  } catch (error) {
    const note = shownAt ? `shown as of ${moment(shownAt)}` : '';
    showState(['bad', 'No answer'], [notice('bad', 'Lockstep does not answer', `${error.message}. See whether it is running; this page keeps trying.`, note)]);
  }
  setTimeout(poll, interval);
}

poll();
