// What `stint explain` prints. Each time leads to the whole system at that moment.
import { h } from './dom.js';
import { clock, stamp } from './format.js';
import { panel, prose } from './parts.js';
import { here } from './route.js';

export function story({ story: { entries, notes }, job }, frame) {
  const dated = entries.some(({ time }) => clock(time, frame.time) !== stamp(time).slice(11, 19));
  function entry({ time, seq, text, alarming, attempt, stdout, stderr }) {
    const lastLines = attempt !== job.attempt && (stderr ?? stdout)?.slice(-2); // the latest attempt's output has its own panel
    const when = stamp(time).slice(dated ? 0 : 11, 19);
    return h('li', { class: alarming && 'alarming' },
      h('time', { datetime: time }, frame.timeline ? h('a', { href: here({ at: seq ?? time }), title: 'Show this moment' }, when) : when),
      h('span.rail'),
      h('div', h('p', text), lastLines && h('pre', lastLines.join('\n'))));
  }
  return panel('Story', null, h('ol.story', entries.map(entry)), notes?.map((note) => h('p.note', prose(note))));
}

export const advice = ({ next }) => next?.length > 0
  && panel('What to do next', null, next.map(({ text, command }) => h('div.advice', h('p', text), command && h('pre.command', command))));
