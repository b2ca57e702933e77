import {count, element, moment, prose, whole} from './text.js';

// One fault can hold every partition, each with its own offset in the message.
const mostCauses = 3;
const mostNames = 6;

export function notice(tone, title, message, note = '') {
  return element('section', `notice ${tone}`, element('h2', '', title, ' ', element('small', '', note)), element('p', '', ...prose(message)));
}

function holdNotice(partitions) {
  const [{name, state, offset, hold}] = partitions;
  const tone = state === 'held' ? 'bad' : 'warn';
  const note = `${hold.reason}, since ${moment(hold.since)}`;
  if (partitions.length === 1) {
    return notice(tone, `${name} is ${state}${typeof offset === 'number' ? ` at offset ${offset}` : ''}`, hold.detail, note);
  }
  const names = partitions.slice(0, mostNames).map(partition => partition.name).join(', ');
  const node = notice(tone, `${whole(partitions.length)} partitions are ${state}`, hold.detail, note);
  node.append(element('p', 'faint', partitions.length > mostNames ? `${names}, …` : names));
  return node;
}

// holdNotices tells each cause once, those that need a person first.
function holdNotices(partitions) {
  const byCause = new Map();
  for (const partition of ['held', 'waiting'].flatMap(state => partitions.filter(p => p.state === state))) {
    if (!byCause.has(partition.hold.detail)) byCause.set(partition.hold.detail, []);
    byCause.get(partition.hold.detail).push(partition);
  }
  const causes = [...byCause.values()];
  const notices = causes.slice(0, mostCauses).map(holdNotice);
  const rest = causes.slice(mostCauses).flat().length;
  if (rest > 0) notices.push(notice('warn', count(rest, 'more partition'), '`lockstep status` gives the cause and the remedy for each.'));
  return notices;
}

export function noticesOf({instance, stored}, partitions) {
  const notices = holdNotices(partitions);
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
