import {element, moment, prose, shellWord, whole} from './text.js';

const mostCodes = 8;
const mostPlaces = 3;

const step = (purpose, command, file) => element('p', 'step', element('span', 'faint', purpose), ...prose(`\`lockstep ${command}\``, file));

function cause({place, id, topic, partition, offset, rejected_at: at}, file) {
  return element('div', 'cause',
    element('p', 'name', ...prose(place && `${place}, `, file),
      element('span', 'faint', `last on ${moment(at)}, at offset ${offset} of ${topic}/${partition}`)),
    step('See why', `dead-letters show ${id}`, file));
}

// letterEntries tells, for each code, where its latest records were refused, and what to type.
export function letterEntries({dead_letters: counts, dead_letter_causes: causes = []}, file) {
  const newest = code => causes.find(one => one.code === code)?.id ?? 0;
  const codes = Object.keys(counts).sort((a, b) => newest(b) - newest(a));
  const entries = codes.slice(0, mostCodes).map(code => element('li', 'letter',
    element('strong', 'name', code), element('span', 'number', whole(counts[code])),
    ...causes.filter(one => one.code === code).slice(0, mostPlaces).map(one => cause(one, file)),
    step('Once mended', `dead-letters retry --code ${shellWord(code)}`, file)));
  if (codes.length > mostCodes) entries.push(element('li', 'remark', ...prose('`lockstep dead-letters list` has the other codes.', file)));
  return entries;
}
