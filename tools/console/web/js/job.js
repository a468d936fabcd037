// One job: its story, its attempts, its output and its facts.
import { actions } from './actions.js';
import { get } from './api.js';
import { attempts } from './attempts.js';
import { h } from './dom.js';
import { bytes, count, dateTime, setting } from './format.js';
import { followOutput, outputPanel } from './output.js';
import { badge, cancelRequest, filterLink, jobLink, panel, progress } from './parts.js';
import { href } from './route.js';
import { advice, story } from './story.js';

export const job = {
  tab: 'Jobs',
  title: ({ path }) => `Job ${path.split('/')[1]}`,
  load: ({ path, params: { at } }) => get(path, { at }),
  drawn: followOutput,
  draw(shown) {
    const { data, frame } = shown;
    const { job } = data;
    return h('article.job', { 'data-key': `job ${job.id}` },
      h('div.heading',
        h('h1', h('a.quiet', { href: href('jobs') }, 'Jobs'), h('span.slash', '/'), `#${job.id}`),
        h('span.standing', { role: 'status' }, badge(job.state), cancelRequest(job)), actions(job, shown)),
      h('div.panel.summary', { class: job.state },
        h('pre', job.command || job.kind),
        h('p', data.story.summary),
        job.progress && h('p', progress(job.progress))),
      h('div.columns',
        h('div.stack',
          job.history && panel('Attempts', null, attempts(job, frame.time)),
          job.state === 'running' && outputPanel(shown),
          story(data, frame),
          data.result !== undefined && panel('Result', h('span.dim', bytes(job.result_bytes)), h('pre.stream', { tabindex: 0 }, data.result)),
          job.state !== 'running' && job.attempt > 0 && outputPanel(shown)),
        h('div.stack', panel('Facts', null, h('dl.facts', facts(data).map(fact))), !frame.past && advice(data.story))));
  },
};

const fact = ([name, value]) => Boolean(value) && h('div', { 'data-key': name }, h('dt', name), h('dd', value));

function parents({ job, parents: states }) {
  return job.after && [
    job.after.map((id, i) => h('div.parent', jobLink(id), states[i] ? badge(states[i]) : h('span.dim', 'forgotten'))),
    job.parents > job.after.length && h('span.dim', `and ${count(job.parents - job.after.length)} more`),
  ];
}

function group({ job, held_by: heldBy = [] }) {
  return job.group && [
    filterLink({ group: job.group }, job.group), h('span.dim', `, ${count(job.group_limit)} at a time`),
    job.state === 'unknown' && h('div.held', 'This job keeps a place in it.'),
    heldBy.map((id) => h('div.held', 'Unknown job ', jobLink(id), ' keeps a place in it.')),
  ];
}

function facts(data) {
  const { job } = data;
  const time = (value) => value && dateTime(value);
  return [
    ['Queue', filterLink({ queue: job.queue }, job.queue)],
    ['Kind', filterLink({ kind: job.kind }, job.kind)],
    ['Owner', filterLink({ owner: job.owner }, job.user)],
    ['Label', job.label && filterLink({ label: job.label }, job.label)],
    ['Group', group(data)],
    ['After', parents(data)],
    ['Schedule', job.schedule && h('a.quiet', { href: href('schedules') }, job.schedule)],
    ['Retry of', job.retry_of && jobLink(job.retry_of)],
    ['Retried as', job.retried_as && jobLink(job.retried_as)],
    ['Submitted', time(job.submitted_at)],
    ['Ready', time(job.ready_at)],
    ['Finished', time(job.finished_at)],
    ['Deadline', time(job.deadline)],
    ['Exit code', job.exit_code?.toString()],
    ['Timeout', job.timeout && setting(job.timeout)],
    ['Priority', job.priority],
    ['Attempts', `at most ${count(job.attempts)}`],
    ['Idempotent', job.idempotent ? 'yes' : 'no'],
    ['Memory', job.max_memory && `at most ${bytes(job.max_memory)}`],
    ['Payload', !job.command && bytes(job.payload_bytes)],
    ['Directory', job.dir && h('span.mono', job.dir)],
    ['Key', job.key && h('span.mono', job.key)],
  ];
}
