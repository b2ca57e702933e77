import {count, element, moment, prose} from './text.js';

const mostCauses = 3;
const mostNames = 6;

export function notice(tone, title, message, note = '') {
  return element('section', `notice ${tone}`, element('h2', '', title, ' ', element('small', '', note)), element('p', '', ...prose(message)));
}

function holdNotice(partitions) {
  const [{name, state, offset, hold}] = partitions;
  const at = typeof offset === 'number' ? ` at offset ${offset}` : '';
  const node = notice(state === 'held' ? 'bad' : 'warn', `${name} is ${state}${at}`, hold.detail, `${hold.reason}, since ${moment(hold.since)}`);
  const others = partitions.slice(1).map(partition => partition.name);
  if (others.length > 0) {
    const names = others.slice(0, mostNames).join(', ') + (others.length > mostNames ? ', …' : '');
    node.append(element('p', 'faint', ...prose(`The same cause stops ${count(others.length, 'more partition')} (${names}); \`lockstep status\` has each one.`)));
  }
  return node;
}

// causeOf leaves out of a message the numbers that differ from one partition to the next.
const causeOf = hold => hold.detail.replace(/(?<!SQLSTATE )\b\d+\b/g, '');

// holdNotices tells each cause once, those that need a person first.
function holdNotices(partitions) {
  const stopped = ['held', 'waiting'].flatMap(state => partitions.filter(partition => partition.state === state));
  const byCause = Map.groupBy(stopped, partition => causeOf(partition.hold));
  const causes = [...byCause.values()];
  const notices = causes.slice(0, mostCauses).map(holdNotice);
  const rest = causes.slice(mostCauses).flat().length;
  if (rest > 0) notices.push(notice('warn', count(rest, 'more partition'), '`lockstep status` gives the cause and the remedy for each.'));
  return notices;
}

export function noticesOf({instance, stored}, partitions) {
  const notices = holdNotices(partitions);
  for (const {table} of stored.value?.gaps ?? []) {
    notices.push(notice('warn', `${table} has a gap`, 'It has missed records that the group has read; `lockstep status` gives the remedy.'));
  }
  if (instance.trouble) notices.push(notice('warn', instance.running ? 'Retrying' : 'Waiting to start', instance.trouble));
  if (stored.error && stored.error !== instance.trouble) {
    notices.push(notice('warn', 'Owners and dead letters cannot be read', stored.error, stored.read_at ? `shown as of ${moment(stored.read_at)}` : ''));
  }
  return notices;
}

// summaryOf returns the tone and the words for the whole page.
export function summaryOf({instance}, partitions) {
  const held = partitions.filter(partition => partition.state === 'held').length;
  if (!instance.running) return ['warn', 'Starting'];
  if (held > 0) return ['bad', `${count(held, 'partition')} held`];
  if (instance.trouble) return ['warn', 'Retrying'];
  return instance.partitions.every(partition => partition.phase === 'standby') ? ['', 'Standing by'] : ['good', 'Healthy'];
}
