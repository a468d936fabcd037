// The job list: one page of the newest jobs that match, however many there are.
import { get } from './api.js';
import { $, h } from './dom.js';
import { count, dateTime, duration, ms, relative, states } from './format.js';
import { badge, cancelRequest, clipped, empty, filterLink, jobLink, progress, segments, table } from './parts.js';
import { problem } from './problem.js';
import { adjust, here, href } from './route.js';

const fields = ['queue', 'label', 'kind', 'group', 'owner'];

// Rows stay where they are while the keyboard is among them.
const heldAt = () => $('table.jobs:has(:focus-visible) tbody tr')?.dataset.key;
let loadedAddress;

function load({ params }) {
  const same = loadedAddress === location.hash;
  loadedAddress = location.hash;
  return get('jobs', { ...params, from: params.from ?? (same && heldAt()) });
}

export const jobs = {
  tab: 'Jobs',
  title: () => 'Jobs',
  load,
  failed: (failure, shown) => [shown.frame && !shown.frame.problem && filters(shown), problem(failure, shown)],
  draw(shown) {
    const { data, frame, params } = shown;
    const headings = [['Job', 'small'], ['State', 'medium'], ['Queue', 'medium wide'], 'Command or kind', ['Detail', 'large wide'],
      ['Attempt', 'small num wide'], ['Submitted', 'medium num wide'], ['Ran', 'small num wide']];
    return [
      filters(shown),
      h('section.panel', { 'data-key': 'list' }, data.jobs.length ? [table('jobs', headings, data.jobs.map((job) => row(job, frame.time))), pager(shown)] : nothing(params)),
    ];
  },
};

const narrowed = (params) => fields.some((name) => params[name]);

function filters({ params }) {
  const option = (state) => ({
    text: state ? badge(state) : 'All',
    to: here({ state, from: '' }), current: (params.state ?? '') === state,
  });
  const field = (name, i) => h('label', name, h('input', {
    name, value: params[name], autocomplete: 'off', spellcheck: 'false', 'data-shortcut': i === 0 && '/',
    oninput: ({ target }) => adjust({ [name]: target.value, from: '' }),
  }));
  return h('div.heading', { 'data-key': 'filters', role: 'search' }, h('h1.unseen', 'Jobs'), segments('State', ['', ...states].map(option)), h('div.fields', fields.map(field)));
}

function nothing(params) {
  if (!narrowed(params) && !params.state && !params.from) return empty('No jobs', 'Submit one with `stint submit`, and it appears here.');
  return empty('No job matches', 'A filter matches a whole name, with its capitals.', h('a.button', { href: href('jobs') }, 'Clear the filters'));
}

function ran(job, now) {
  const end = job.state === 'running' ? now : job.finished_at;
  return job.started_at && end ? duration(ms(end) - ms(job.started_at)) : '';
}

function row(job, now) {
  const tags = [
    job.group && h('a.tag', { href: href('jobs', { group: job.group }), class: job.state === 'unknown' && 'request' }, `${job.state === 'unknown' ? 'holds ' : ''}group ${job.group}`),
    job.label && h('a.tag', { href: href('jobs', { label: job.label }) }, job.label),
    job.after && h('span.tag', 'after ', job.after.slice(0, 2).map((id) => [jobLink(id), ' ']), job.parents > 2 && `and ${count(job.parents - 2)} more`),
    job.schedule && h('a.tag', { href: href('schedules') }, `schedule ${job.schedule}`),
  ];
  return h('tr', { 'data-key': job.id, class: job.state },
    h('td', jobLink(job.id, { class: 'lead' })),
    h('td', badge(job.state)),
    h('td.clip.name.wide', filterLink({ queue: job.queue }, job.queue)),
    clipped('.mono', job.command || job.kind, cancelRequest(job)),
    job.progress ? h('td.clip.wide', tags, progress(job.progress)) : clipped('.dim.wide', job.reason, tags),
    h('td.num.dim.wide', job.attempt ? count(job.attempt) : ''),
    h('td.num.dim.wide', { title: dateTime(job.submitted_at) }, relative(job.submitted_at, now)),
    h('td.num.dim.wide', ran(job, now)));
}

function pager({ data, params }) {
  const held = params.from || heldAt();
  return h('footer.pager',
    h('span.dim', held ? 'These rows are held in place, and still update.' : 'Newest first.'),
    h('a.button', { href: here({ from: params.from ? '' : data.jobs[0].id }) }, params.from ? 'Newest' : 'Hold these rows'),
    data.next && h('a.button', { href: here({ from: data.next }), onclick: () => scrollTo(0, 0) }, 'Older'));
}
