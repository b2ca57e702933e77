// The overview of a process that has several pipelines.

import {follow} from './follow.js';
import {byId, count, element, fill, filterBy, prose, whole} from './text.js';

const tones = ['bad', 'warn', 'note'];
const gravity = ({tone}) => (tones.includes(tone) ? tones.indexOf(tone) : tones.length);
const rateOf = pipeline => pipeline.records_per_second.at(-1) ?? 0;
const number = (value, title, tone = '') =>
  Object.assign(element('span', `number ${value ? tone : 'faint'}`, value === null ? '–' : whole(value)), {title});

function spark(rates) {
  const svg = byId('spark').content.firstElementChild.cloneNode(true);
  if (!rates.some(Boolean)) return svg;
  const top = Math.max(10, ...rates);
  const x = i => (100 - (100 * (rates.length - 1 - i)) / 59).toFixed(1);
  const line = `M${rates.map((rate, i) => `${x(i)} ${(100 - (100 * rate) / top).toFixed(1)}`).join('L')}`;
  svg.querySelector('.line').setAttribute('d', line);
  svg.querySelector('.area').setAttribute('d', `${line}V100H${x(0)}Z`);
  return svg;
}

function row(pipeline) {
  const {pipeline: name, tone, state, notices: [first, ...rest]} = pipeline;
  const link = element('a', 'pipeline',
    element('strong', 'name', name),
    element('span', '', element('span', `badge ${tone}`, state)),
    number(pipeline.lag_records, 'lag'), number(rateOf(pipeline), 'a second'), spark(pipeline.records_per_second),
    number(pipeline.rejected, 'rejected', 'warn'));
  link.setAttribute('href', `pipelines/${encodeURIComponent(name)}/`);
  if (first) {
    const title = first.title + (rest.length > 0 ? ` (and ${count(rest.length, 'more notice')})` : '');
    link.append(element('p', 'cause', element('b', tone, `${title}: `), ...prose(first.text.split(/[;.] |\n/)[0], pipeline.file)));
  }
  return link;
}

function totals(pipelines) {
  const sum = value => pipelines.reduce((total, pipeline) => total + value(pipeline), 0);
  const figure = (value, words) => element('p', 'figure', element('strong', '', value), element('span', '', words));
  // A sum that lacks a running pipeline's lag is only a floor.
  const floor = pipelines.some(pipeline => pipeline.lag_records === null && pipeline.partitions > 0) ? '≥ ' : '';
  return [
    figure(`${whole(sum(pipeline => pipeline.tone === 'good'))} of ${whole(pipelines.length)}`, 'healthy'),
    figure(whole(sum(rateOf)), 'records a second'),
    figure(floor + whole(sum(pipeline => pipeline.lag_records)), 'waiting in Kafka'),
    figure(whole(sum(pipeline => pipeline.rejected)), 'rejected since the start'),
  ];
}

function conditionOf(pipelines) {
  const troubled = pipelines.filter(({tone}) => tone === 'bad' || tone === 'warn').length;
  const [{tone, state}] = pipelines;
  if (troubled > 0) return {tone, state: `${whole(troubled)} ${troubled === 1 ? 'needs' : 'need'} attention`};
  if (tone === 'note') return {tone, state: `${whole(pipelines.filter(other => other.state === state).length)} ${state.toLowerCase()}`};
  return pipelines.some(other => other.tone === 'good') ? {tone: 'good', state: 'Healthy'} : {tone, state};
}

const showRows = filterBy(
  pipeline => [pipeline.pipeline, pipeline.group, pipeline.state, ...pipeline.notices.flatMap(n => [n.title, n.reason, n.text])],
  matching => fill(byId('rows'), matching.length > 0 ? matching.map(row) : [element('p', 'empty faint', 'No pipeline matches.')]));

const byName = new Intl.Collator('en', {numeric: true}).compare;

follow(['status'], pipelines => {
  pipelines.sort((a, b) => gravity(a) - gravity(b) || (b.rejected > 0) - (a.rejected > 0) || byName(a.pipeline, b.pipeline));
  fill(byId('totals'), totals(pipelines));
  showRows(pipelines);
  return {subject: count(pipelines.length, 'pipeline'), ...conditionOf(pipelines)};
});
