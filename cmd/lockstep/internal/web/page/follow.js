// Keeps a page up to date, and says so all over it when that fails.

import {notice} from './notices.js';
import {byId, fill, moment} from './text.js';

const interval = 1000;
// A frozen process refuses nothing, so silence counts long before a request gives up.
const silence = 3000;
const timeout = 10_000;

async function get(path) {
  const response = await fetch(path, {signal: AbortSignal.timeout(timeout)});
  if (response.ok) return response.json();
  throw new Error(response.status === 404 ? 'It no longer has this pipeline' : `It answers ${response.status}`, {cause: response});
}

function showState({tone, state, subject = byId('subject').textContent}) {
  byId('state').className = `badge ${tone}`;
  for (const [id, text] of [['state', state], ['subject', subject]]) {
    if (byId(id).textContent !== text) byId(id).textContent = text;
  }
  document.title = `${state} · ${subject} · Lockstep`;
}

// follow hands show the answers at some paths, again and again. That returns the page's tone, state and subject.
export function follow(paths, show) {
  let shownAt = null;

  function lose(error) {
    const cause = error?.cause instanceof Response ? `${error.message}.` : 'See whether it is running, and can be reached.';
    const age = shownAt ? ` What follows is as of ${moment(shownAt)}.` : '';
    document.body.classList.add('stale');
    showState({tone: 'bad', state: 'No answer'});
    fill(byId('silence'), [notice({tone: 'bad', title: 'Lockstep does not answer', text: `${cause} This page keeps trying.${age}`})]);
  }

  async function poll() {
    const alarm = setTimeout(lose, silence);
    let answers;
    try {
      answers = await Promise.all(paths.map(get));
      showState(show(...answers));
      shownAt = Date.now();
      document.body.classList.remove('stale');
      fill(byId('silence'), []);
    } catch (error) {
      if (answers) reportError(error);
      lose(error);
    }
    clearTimeout(alarm);
    setTimeout(poll, interval);
  }

  poll();
}
