// What surrounds every page: the bar at the top, and the banners.
import { h } from './dom.js';
import { count, dateTime, plural, sentence } from './format.js';
import { showKeys } from './keys.js';
import { prose } from './parts.js';
import { href } from './route.js';
import { switchTheme } from './theme.js';

export function title(shown) {
  const unknown = shown.frame?.jobs.unknown;
  return `${unknown ? `(${count(unknown)} unknown) ` : ''}${shown.page.title(shown)} · Stint`;
}

function mode({ frame, closed }) {
  if (!frame || closed) return ['off', 'Console closed'];
  if (frame.past) return ['then', 'Past'];
  if (!frame.service) return ['off', 'No service'];
  return frame.service.stopping ? ['warn', 'Stopping'] : ['live', 'Live'];
}

export function top(shown) {
  const tab = (path, name) => h('a', { href: href(path), 'aria-current': shown.page.tab === name && 'page' }, name);
  const service = !shown.frame?.past && !shown.closed && shown.frame?.service;
  const [kind, word] = mode(shown);
  return [
    h('a.brand', { href: href('') }, h('img', { src: 'icon.svg', alt: '', width: 20, height: 20 }), h('span', 'Stint')),
    h('nav', { 'aria-label': 'Pages' }, tab('', 'Queues'), tab('jobs', 'Jobs'), tab('schedules', 'Schedules')),
    h('span.facts', service && [
      h('span', `${service.slots_busy} of ${plural(service.slots, 'slot')} busy`),
      h('span', plural(service.workers, 'worker')),
      h('span', service.admin ? service.user : `${service.user}’s jobs only`),
    ]),
    h('span.mode', { class: kind, role: 'status' }, word),
    h('button.icon', { onclick: switchTheme, title: 'Light or dark (d)', 'aria-label': 'Switch between light and dark' },
      h('svg', { viewBox: '0 0 16 16', width: 14, height: 14 }, h('path', { 'fill-rule': 'evenodd', d: 'M8 0a8 8 0 1 0 0 16A8 8 0 0 0 8 0v1.5a6.5 6.5 0 0 1 0 13z' }))),
    h('button.icon', { onclick: showKeys, title: 'Keys (?)', 'aria-label': 'Show the keys' }, '?'),
  ];
}

const banner = (kind, headline, text, action) => h('div.banner', { class: kind, 'data-key': kind }, h('p', h('strong', headline), ' ', prose(text)), action);

export function banners({ frame, closed, path, params }) {
  if (closed) return banner('off', 'The console has closed.', 'This is what it last showed, and no job was changed. Run `stint ui` for a new link.');
  if (!frame || frame.problem) return [];
  const { unknown } = frame.jobs;
  const reviewing = path === 'jobs' && params.state === 'unknown';
  return [
    frame.damage && banner('damage', 'This is only what could be read.', sentence(frame.damage.message)),
    frame.down && !frame.past && banner('off', 'No service answers.',
      `This is the directory as of ${dateTime(frame.time)}. Nothing can be changed until \`stint serve\` runs.`),
    unknown > 0 && banner('unknown', `${plural(unknown, 'job')} ${frame.past ? (unknown === 1 ? 'was' : 'were') : unknown === 1 ? 'is' : 'are'} unknown.`,
      'A worker was lost, and nobody knows whether its attempt took effect. An unknown job does not run again until it is resolved.',
      !reviewing && h('a.button', { href: href('jobs', { state: 'unknown' }) }, 'Review')),
  ];
}
