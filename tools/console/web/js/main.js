// Asks for the route's data once a second, one round at a time, and draws it.
import { get } from './api.js';
import { $, patch } from './dom.js';
import { job } from './job.js';
import { jobs } from './jobs.js';
import { listenForKeys } from './keys.js';
import { overview } from './overview.js';
import { problem } from './problem.js';
import { route } from './route.js';
import { schedules } from './schedules.js';
import { banners, title, top } from './shell.js';
import { timebar } from './timebar.js';

const interval = 1000;

// A page has a title(shown), load(route) and draw(shown), and may have drawn(shown).
function pageFor(path) {
  if (/^jobs\/\d+$/.test(path)) return job;
  return new Map([['jobs', jobs], ['schedules', schedules]]).get(path) ?? overview;
}

let shown = null; // { page, path, params, frame, data, failure, closed }
let busy = false;
let again = false;
let timer;

function draw() {
  if (!shown) return;
  const { page, frame, data } = shown;
  const failure = frame?.problem ?? shown.failure;
  document.title = title(shown);
  document.body.classList.toggle('past', Boolean(frame?.past));
  document.body.classList.toggle('closed', Boolean(shown.closed));
  patch($('#top'), top(shown));
  patch($('#banners'), banners(shown));
  patch($('#view'), failure ? (page.failed ?? problem)(failure, shown) : page.draw(shown));
  patch($('#timebar'), frame && timebar({ ...frame, at: shown.params.at }));
  if (data && !failure) page.drawn?.(shown);
}

async function load() {
  const asked = route();
  const page = pageFor(asked.path);
  const [frame, content] = await Promise.all([get('frame', { at: asked.params.at }), page.load(asked)]);
  const arrived = shown && shown.path !== asked.path;
  if (frame.failure && shown?.data && !arrived) shown.closed = frame.failure; // what was last seen stays
  else shown = { page, ...asked, frame: frame.data, data: content.data, failure: frame.failure ?? content.failure };
  draw();
  if (arrived) {
    $('#view').focus({ preventScroll: true });
    scrollTo(0, 0);
  }
}

async function refresh() {
  clearTimeout(timer);
  if (busy) {
    again = true;
    return;
  }
  busy = true;
  const slow = setTimeout(() => document.body.classList.add('waiting'), 250);
  try {
    await load();
  } finally {
    clearTimeout(slow);
    const asked = again;
    busy = again = false;
    if (asked) refresh();
    else {
      document.body.classList.remove('waiting');
      if (!document.hidden) timer = setTimeout(refresh, interval);
    }
  }
}

addEventListener('hashchange', refresh);
addEventListener('refresh', refresh);
addEventListener('redraw', draw);
document.addEventListener('visibilitychange', refresh);
listenForKeys();
refresh();
