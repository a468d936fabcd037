// The first page: counts, charts, queues, and the jobs that are running or unknown.
import { get } from './api.js';
import { area, charts, meanWait, plot, rate } from './chart.js';
import { h } from './dom.js';
import { count, duration, ms, plural, setting, states, sum } from './format.js';
import { badge, cancelRequest, empty, filterLink, jobLink, number, panel, progress, segments, table } from './parts.js';
import { here, href } from './route.js';

const spans = [['5m', 300], ['1h', 3600], ['24h', 86400], ['All', 2 ** 31 - 1]];
const periods = { '1s': 'second', '1m0s': 'minute', '1h0m0s': 'hour' };

export const overview = {
  tab: 'Queues',
  title: ({ params }) => params.queue ?? 'Queues',
  load: ({ params: { at, queue, span } }) => get('overview', { at, queue, span }),
  draw({ data, frame, params }) {
    if (!data.queues.length) {
      return h('section.panel', empty('No jobs yet', frame.past ? 'There were none at this moment.' : 'Submit one, and it appears here with its queue.',
        !frame.past && h('pre.command', 'stint submit -- sh -c "echo hello; sleep 10"')));
    }
    const { queue, span = 3600 } = params;
    return [
      h('div.heading', { 'data-key': 'heading' },
        h('h1', queue ? [h('a.quiet', { href: here({ queue: '' }) }, 'All queues'), h('span.slash', '/'), queue] : 'All queues'),
        segments('Time that the charts cover', spans.map(([text, seconds]) => ({ text, to: here({ span: seconds }), current: seconds === +span })))),
      h('div.panel.counts', { 'data-key': 'counts' }, states.map((state) => h('a', { class: data.jobs[state] ? state : `${state} zero`, href: href('jobs', { state, queue }) },
        badge(state), h('strong', count(data.jobs[state]))))),
      charts(data, frame),
      queues(data, frame, queue),
      h('div.pair', { 'data-key': 'pair' }, unknown(data, frame, queue), running(data, frame, queue)),
    ];
  },
};

function limits(queue) {
  const depth = queue.jobs.accepted + queue.jobs.running + queue.jobs.unknown;
  return [
    queue.paused && h('span.tag.request', 'paused'),
    queue.capacity > 0 && depth >= queue.capacity && h('span.tag.request', 'full'),
    queue.rate && h('span.tag', `${count(queue.rate)} per ${periods[queue.rate_per] ?? setting(queue.rate_per)}`),
    queue.concurrency > 0 && h('span.tag', `${count(queue.concurrency)} at a time`),
    queue.no_runner && h('span.tag', 'workers only'),
  ];
}

function queues({ queues: list, more_queues: more, window }, frame, chosen) {
  const read = frame.read === 1;
  const live = frame.service && !frame.past; // only a service knows which job is next in line
  const row = ({ chart, ...queue }) => h('tr', { 'data-key': queue.name, class: queue.name === chosen && 'chosen' },
    h('th', { scope: 'row' }, h('a.lead', { href: here({ queue: queue.name === chosen ? '' : queue.name }) }, queue.name)),
    h('td.tags', limits(queue)),
    h('td.wide', read && plot('spark', window.columns, area(chart.depth, Math.max(...chart.depth, 1)))),
    ['accepted', 'running', 'unknown', 'succeeded', 'failed'].map((state) => number(queue.jobs[state], { state, queue: queue.name })),
    h('td.num.wide', read && rate(sum(chart.succeeded) + sum(chart.unsuccessful), window.columns * window.step)),
    h('td.num.wide', read && meanWait(sum(chart.wait_sum), sum(chart.started))),
    live && h('td.num.wide', queue.oldest_ready_at ? duration(ms(frame.time) - ms(queue.oldest_ready_at)) : '–'));
  const headings = ['Queue', 'Limits', ['Depth', 'wide'], ...['Accepted', 'Running', 'Unknown', 'Succeeded', 'Failed'].map((text) => [text, 'num']),
    ...['Throughput', 'Mean wait', live && 'Oldest ready'].filter(Boolean).map((text) => [text, 'num wide'])];
  return h('section.panel', { 'data-key': 'queues', 'aria-label': 'Queues' }, table('queues', headings, list.map(row)),
    more > 0 && h('p.note', `And ${plural(more, 'shallower queue')}. The job list can filter by any of them.`));
}

function some(title, state, data, queue, cells) {
  const total = data.jobs[state];
  const jobs = data[state] ?? [];
  return panel(title, total > 0 && filterLink({ state, queue }, total > jobs.length ? `All ${count(total)}` : 'As a list'),
    total ? h('table.brief', h('tbody', jobs.map((job) => h('tr', { 'data-key': job.id },
      h('td.ids', jobLink(job.id, { class: 'lead' })), h('td.clip.what', h('span.mono', job.command || job.kind), job.label && h('span.dim', job.label)), cells(job)))))
      : h('p.note', `No job is ${state}.`));
}

const unknown = (data, frame, queue) => data.jobs.unknown > 0 && some('Unknown', 'unknown', data, queue, (job) => [
  h('td.clip.end', job.group && h('a.tag.request', { href: href('jobs', { group: job.group }) }, `holds group ${job.group}`)),
  h('td.num.age', job.started_at ? duration(ms(frame.time) - ms(job.started_at)) : ''),
]);

const running = (data, frame, queue) => some('Running', 'running', data, queue, (job) => [
  h('td.clip', cancelRequest(job), job.progress ? progress(job.progress) : h('span.dim', job.queue)),
  h('td.num.age', duration(ms(frame.time) - ms(job.started_at))),
]);
