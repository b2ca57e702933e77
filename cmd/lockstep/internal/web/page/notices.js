import {count, element, moment, prose} from './text.js';

// notice returns the box for one cause. Its commands are for the configuration in file.
export function notice({tone, title, text, reason, since, others}, file) {
  const note = [reason, since && `since ${moment(since)}`].filter(Boolean).join(', ');
  const paragraph = message => element('p', '', ...prose(message, file));
  const node = element('section', `notice ${tone}`, element('h2', '', title, ' ', element('small', '', note)), paragraph(text));
  if (others) {
    const summary = element('summary', '', `The same for ${count(others.length, 'more partition')}`);
    node.append(element('details', '', summary, ...others.map(paragraph)));
  }
  return node;
}
