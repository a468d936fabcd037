// A job's attempts as bars on one time axis, from its submission to its end or the moment shown.
import { h } from './dom.js';
import { clock, duration, ms, words } from './format.js';
import { clipped } from './parts.js';

const colors = {
  succeeded: 'succeeded', resolved_succeeded: 'succeeded', temporary_failure: 'failed', permanent_failure: 'failed', resolved_failed: 'failed',
  lost: 'unknown', resolved_not_applied: 'unknown', stopped: 'canceled', released: 'canceled',
};

export function attempts(job, now) {
  const from = ms(job.submitted_at);
  const until = Math.max(ms(job.finished_at ?? now), from + 1);
  const percent = (milliseconds) => (100 * milliseconds) / (until - from);
  function bar(name, start, end, thin) {
    const width = Math.max(percent(end - start), 0.5);
    return h('rect', { class: name, x: `${Math.min(percent(start - from), 100 - width)}%`, width: `${width}%`, y: thin ? 5 : 0, height: thin ? 2 : 12, rx: 2 });
  }
  const rows = job.history.map((attempt, i) => {
    const waitFrom = ms(job.history[i - 1]?.ended_at ?? job.submitted_at);
    const start = ms(attempt.started_at ?? attempt.ended_at ?? now);
    const end = ms(attempt.ended_at ?? now);
    const color = colors[attempt.outcome] ?? 'running';
    return h('tr',
      h('td.dim', attempt.attempt),
      h('td', h('span.state', { class: color }, words(attempt.outcome ?? 'running')), attempt.exit_code > 0 && h('span.dim', ` exit ${attempt.exit_code}`)),
      clipped('.name.dim.wide', attempt.worker),
      h('td.lane', { title: `Waited ${duration(start - waitFrom)}, and started at ${clock(start, now)}` }, h('svg',
        bar('', waitFrom, start, true), bar(color, start, end), job.state === 'unknown' && attempt.attempt === job.attempt && bar(color, end, until, true))),
      h('td.num', duration(end - start)));
  });
  return h('table.attempts', h('tbody', rows),
    h('tfoot', h('tr', h('td', { colspan: 2 }), h('td.wide'), h('td', h('div.times', h('span', clock(from, now)), h('span', clock(until, now)))), h('td'))));
}
