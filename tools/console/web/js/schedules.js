import { get } from './api.js';
import { h } from './dom.js';
import { clock, count, relative, setting } from './format.js';
import { clipped, empty, filterLink, jobLink, table } from './parts.js';

export const schedules = {
  tab: 'Schedules',
  title: () => 'Schedules',
  load: ({ params: { at } }) => get('schedules', { at }),
  draw({ data, frame }) {
    if (!data.length) {
      return h('section.panel', empty('No schedules', 'A schedule makes exactly one job at each tick, across crashes and clock changes.',
        h('pre.command', 'stint schedule add nightly --cron "0 3 * * *" -- ./backup.sh')));
    }
    const headings = ['Schedule', 'Ticks', 'Next', ['Then', 'wide'], ['Queue', 'wide'], ['Command or kind', 'wide'], ['Owner', 'wide'], ['Skipped', 'num wide'], ['Last job', 'num']];
    return [h('div.heading', h('h1', 'Schedules')), h('section.panel', table('schedules', headings, data.map((schedule) => row(schedule, frame.time))))];
  },
};

function row(schedule, now) {
  const tick = (time) => clock(time, now).replace(/:00$/, '');
  const [next, ...later] = schedule.next ?? [];
  return h('tr', { 'data-key': `${schedule.owner} ${schedule.name}` },
    h('th', { scope: 'row' }, schedule.name),
    h('td', schedule.cron ? [h('span.mono', schedule.cron), h('span.dim', schedule.tz || 'UTC')] : `every ${setting(schedule.every)}`),
    h('td', next ? [tick(next), h('span.dim', relative(next, now))] : h('span.tag.request', 'paused')),
    h('td.dim.wide', later.map(tick).join(', ')),
    h('td.wide', filterLink({ queue: schedule.queue }, schedule.queue)),
    clipped('.mono.wide', schedule.command || schedule.kind),
    h('td.dim.wide', schedule.user),
    h('td.num.wide', { class: !schedule.skipped && 'zero' }, count(schedule.skipped)),
    h('td.num', schedule.last_job ? jobLink(schedule.last_job, { class: 'lead' }) : '–'));
}
