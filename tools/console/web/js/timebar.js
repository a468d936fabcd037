// The time slider, over a strip of the log's activity.
import { $, h } from './dom.js';
import { bars } from './chart.js';
import { clock, count, ms, sentence, stamp, words } from './format.js';
import { adjust, here, route, travel } from './route.js';

const positions = 1000;
const zone = new Intl.DateTimeFormat('en', { timeZoneName: 'short' });
let dragging = false;
let slidTo = null; // the moment that the slider last asked for, which must not move it again
addEventListener('pointerdown', (event) => { dragging = event.target.id === 'slider'; });
addEventListener('pointerup', () => { dragging = false; });

export function timebar(frame) {
  if (!frame.timeline) return h('p.no-past', h('strong', 'The past cannot be shown.'), ' ', sentence(frame.no_past ?? 'no event can be read'));
  if (frame.read < 1) return h('p.no-past', h('strong', 'Reading the log'), h('progress', { value: frame.read, 'aria-label': 'How much of the log has been read' }));
  const { first, last } = frame.timeline;
  const step = (by, key, label, text) => h('button.icon', {
    title: `${label} (${key})`, 'aria-label': label, 'data-shortcut': key,
    disabled: by < 0 ? frame.seq <= first.seq : !frame.past || frame.seq >= last.seq, onclick: () => stepBy(frame, by),
  }, text);
  return [
    h('div.when', { 'data-key': 'when' },
      step(-1, '[', 'One event back', '‹'),
      h('input.moment', {
        value: frame.past ? stamp(frame.time) : stamp(frame.time).slice(0, 19), 'aria-label': 'The moment: a local time, or an event’s number',
        title: 'Type a local time, or an event’s number', spellcheck: 'false', oninput: (event) => event.target.setCustomValidity(''), onkeydown: (event) => typed(event, frame),
      }),
      step(1, ']', 'One event forward', '›')),
    track(frame),
    h('a.button', { 'data-key': 'now', class: frame.past ? 'primary' : 'idle', href: here({ at: '' }), 'data-shortcut': 'n' }, frame.service ? 'Now' : 'Latest'),
  ];
}

// Steps count from the address, so that quick presses add up before the first is answered.
function stepBy(frame, by) {
  const { at } = route().params;
  const { first, last } = frame.timeline;
  adjust({ at: Math.max(first.seq, Math.min((/^\d+$/.test(at) ? +at : frame.seq) + by, Math.max(last.seq, frame.seq))) });
}

function typed({ key, target }, frame) {
  if (key !== 'Enter') return;
  const text = target.value.trim().replace(/^#|,/g, '');
  const dated = /^\d\d?:\d\d/.test(text) ? `${stamp(frame.time).slice(0, 10)} ${text}` : text;
  // A date alone would be read as UTC, and other spellings in the American order.
  const time = new Date(/^\d{4}-\d\d-\d\d$/.test(dated) ? `${dated} 00:00` : /^\d{4}\D/.test(dated) ? dated : NaN);
  if (/^\d*$/.test(text)) travel(text);
  else if (!isNaN(time)) travel(time.toISOString());
  else {
    target.setCustomValidity('Type a time such as 03:15 or 2030-01-31 03:15:00, or an event’s number.');
    target.reportValidity();
    return;
  }
  target.blur();
}

function track(frame) {
  const { first, last, marks, activity } = frame.timeline;
  const from = ms(first.time);
  const length = Math.max(ms(last.time) - from, 1);
  const place = (time) => Math.max(0, Math.min((ms(time) - from) / length, 1));
  const value = frame.past ? Math.round(place(frame.time) * positions) : positions;
  const slider = $('#slider');
  if (slider && !dragging && frame.at === route().params.at && frame.at !== slidTo) {
    slider.value = value;
    slidTo = null;
  }

  function oninput({ target }) {
    const fraction = target.value / positions;
    // Times here are cut to milliseconds, which could fall before the first event.
    slidTo = fraction === 1 ? '' : fraction === 0 ? String(first.seq) : new Date(from + Math.ceil(fraction * length)).toISOString();
    adjust({ at: slidTo });
  }
  const pin = (mark) => {
    const x = `${place(mark.time) * 100}%`;
    const what = mark.kind === 'crash' ? 'The service started after a crash' : `Job ${mark.job} became unknown`;
    return h('rect.pin', { class: mark.kind, x, y: 0, width: 7, height: 7, rx: mark.kind === 'crash' ? 0 : 4, onclick: () => travel(mark.seq) },
      h('title', `${what}, ${clock(mark.time, last.time)}`));
  };
  return h('div.track', { 'data-key': 'track' },
    h('svg.pins', (marks ?? []).map(pin)),
    h('svg.activity', { viewBox: `0 0 ${activity.length} 100`, preserveAspectRatio: 'none', 'aria-hidden': 'true' },
      h('path', { d: bars(activity, Math.max(...activity, 1), { gap: 0 }) })),
    h('input', { id: 'slider', type: 'range', min: 0, max: positions, value, oninput, 'data-shortcut': 't', 'aria-label': 'Time', 'aria-valuetext': frame.past ? stamp(frame.time) : 'now' }),
    h('div.ends', h('span', clock(first.time, last.time), ' ', zone.formatToParts(from).at(-1).value), h('span.event', eventText(frame)), h('span', frame.service ? 'now' : clock(last.time, last.time))));
}

function eventText({ seq, event }) {
  return `event ${count(seq)}${event ? `: ${event.job ? `job ${event.job} ` : ''}${words(event.type)}${event.outcome ? `, ${words(event.outcome)}` : ''}` : ''}`;
}
