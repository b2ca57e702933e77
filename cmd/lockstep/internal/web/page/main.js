// The page of one pipeline.

import {follow} from './follow.js';
import {letterEntries} from './letters.js';
import {notice} from './notices.js';
import {partitionsOf, showPartitions} from './partitions.js';
import {plot} from './plot.js';
import {brief, byId, count, duration, element, fill, moment, whole} from './text.js';

// The database is read at least every 20 s, and a read takes 5 s at most.
const oldReading = 30_000;

const plots = [
  plot(byId('throughput'), {field: 'records_per_second', unit: 'records a second', floor: 10, exact: whole, rough: brief}),
  plot(byId('lag'), {field: 'lag_records', unit: 'records', floor: 10, exact: whole, rough: brief}),
  plot(byId('latency'), {field: 'latency_seconds', floor: 0.01, exact: duration}),
];

const entry = (name, value) => element('li', '', element('span', 'name', name), element('span', 'number', value));

function showStored({stored: {value, error, read_at: readAt}, time, file}) {
  const stale = Boolean(value && (error || Date.parse(time) - Date.parse(readAt) > oldReading));
  const list = (id, entries, none) => {
    const remarks = [entries.length === 0 && (value ? none : 'Not read yet.'), stale && `As of ${moment(readAt)}.`].filter(Boolean);
    fill(byId(id), [...entries, ...remarks.map(remark => element('li', 'remark faint', remark))]);
    byId(id).parentElement.classList.toggle('stale', stale);
  };
  const total = fate => value.partitions.reduce((sum, partition) => sum + partition[fate], 0);
  const instance = ({name, partitions}) => entry(name, partitions ? count(partitions, 'partition') : 'standby');
  list('fates', value ? ['applied', 'skipped', 'rejected'].map(fate => entry(fate, whole(total(fate)))) : []);
  list('letters', value ? letterEntries(value, file) : [], 'None.');
  list('instances', value?.instances.map(instance) ?? [], 'None is running.');
}

// A click selects a command, and copies it too where the browser allows that: on localhost, and under HTTPS.
document.addEventListener('click', async ({target}) => {
  if (!target.matches('code') || !navigator.clipboard) return;
  await navigator.clipboard.writeText(target.textContent);
  byId('copied').animate({opacity: [1, 1, 0]}, 1500);
});

follow(['status', 'history'], (status, samples) => {
  if (status.pipeline) byId('home').setAttribute('href', '../../');
  fill(byId('notices'), status.notices.map(one => notice(one, status.file)));
  const partitions = partitionsOf(status);
  // The newest sample is up to a second old, and would disagree with the table.
  const newest = samples.at(-1);
  if (newest && newest.lag_records !== null) newest.lag_records = partitions.reduce((sum, {lag}) => sum + (lag ?? 0), 0);
  plots.forEach(draw => draw(samples));
  showPartitions(partitions);
  showStored(status);
  return {...status, subject: status.pipeline ?? status.group};
});
