// The depth, throughput and wait charts. They share one cursor, moved by the pointer or the arrow keys.
import { redraw } from './api.js';
import { h } from './dom.js';
import { clock, count, duration, short, sum } from './format.js';
import { travel } from './route.js';

// Paths are drawn one unit wide for each column, and 100 high.
const y = (value, top) => +(100 - (value / top) * 100).toFixed(2);

export function bars(values, top, { gap = 0.12, below = [] } = {}) {
  const bar = (value, i) => `M${i + gap} ${y(below[i] ?? 0, top)}V${y((below[i] ?? 0) + Math.max(value, top / 100), top)}h${1 - 2 * gap}V${y(below[i] ?? 0, top)}z`;
  return values.map((value, i) => (value > 0 ? bar(value, i) : '')).join('');
}

export function area(values, top) {
  const line = `M0 ${y(values[0], top)}${values.map((value, i) => `L${i + 0.5} ${y(value, top)}`).join('')}H${values.length}`;
  return [h('path.fill', { d: `${line}V100H0z` }), h('path.line', { d: line })];
}

export const plot = (name, columns, ...content) => h(`svg.${name}`, { viewBox: `0 0 ${columns} 100`, preserveAspectRatio: 'none', 'aria-hidden': 'true' }, content);

// ceiling is a round number, whose half is round too, at or above value.
function ceiling(value) {
  const power = 10 ** Math.floor(Math.log10(value));
  return [1, 2, 4, 6, 8, 10].find((n) => n * power >= value) * power;
}

function waitCeiling(seconds) {
  const unit = [86400, 3600, 60].find((size) => seconds > size) ?? 1;
  return ceiling(seconds / unit) * unit;
}

export function rate(jobs, seconds) {
  const [size, name] = rateUnit(jobs / seconds);
  return `${short(+((jobs / seconds) * size).toFixed(1))}/${name}`;
}

const rateUnit = (perSecond) => (perSecond >= 1 || perSecond === 0 ? [1, 's'] : perSecond >= 1 / 60 ? [60, 'min'] : [3600, 'h']);

export const meanWait = (waited, started) => (started ? duration((waited / started) * 1000) : '–');

let cursor = null; // a column, or null for the whole window

function point(column) {
  if (column === cursor) return;
  cursor = column;
  redraw();
}

export function charts({ chart, window, jobs }, frame) {
  const { columns, step } = window;
  const at = cursor === null ? null : Math.min(cursor, columns - 1);
  const part = (values) => (at === null ? values : [values[at]]);
  const seconds = at === null ? columns * step : step;
  const time = (column) => (window.from + column * step) * 1000;

  const depthTop = ceiling(Math.max(...chart.depth, 2));
  const ended = chart.succeeded.map((n, i) => n + chart.unsuccessful[i]);
  const [unit, unitName] = rateUnit(Math.max(...ended) / step);
  const rateTop = ceiling((Math.max(...ended, 1) / step) * unit);
  const endedTop = (rateTop * step) / unit;
  const waitTop = waitCeiling(Math.max(...chart.wait_max, 0.001));
  const means = chart.wait_sum.map((waited, i) => waited / (chart.started[i] || 1));
  const key = (name, text) => h('span.key', { class: name }, text);

  const travelTo = (column) => frame.timeline && travel(new Date(Math.min(time(column + 1) - 1, new Date(frame.time))).toISOString());
  const columnAt = ({ currentTarget, clientX }) => {
    const box = currentTarget.getBoundingClientRect();
    return Math.max(0, Math.min(Math.floor(((clientX - box.left) / box.width) * columns), columns - 1));
  };
  function onkeydown(event) {
    const by = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (by) point(Math.max(0, Math.min((at ?? columns) + by, columns - 1)));
    if (event.key === 'Enter' && at !== null) travelTo(at);
  }

  const figure = (name, value, notes, top, label, marks) => h('figure.panel.chart', { class: name.toLowerCase() },
    h('figcaption', h('h2', name), h('span.notes', notes), h('strong', value), h('span.at', frame.read < 1 ? 'reading the log…' : at !== null && clock(time(at), frame.time))),
    h('div.axis', [top, top / 2, 0].map((tick) => h('span', tick ? label(tick) : '0'))),
    h('div.area', {
      tabindex: 0, role: 'img', 'aria-label': `${name}: ${value}. Arrow keys read each column.`, onkeydown,
      onpointermove: (event) => point(columnAt(event)), onpointerleave: () => point(null), onblur: () => point(null), onclick: (event) => travelTo(columnAt(event)),
    }, plot('plot', columns, h('path.grid', { d: [0, 50, 100].map((level) => `M0 ${level}H${columns}`).join('') }), marks,
      at !== null && h('path.cursor', { d: `M${at + 0.5} 0V100` }))),
    h('div.times', h('span', clock(time(0), frame.time)), h('span', clock(frame.time, frame.time))));

  return h('div.charts', { 'data-key': 'charts', 'aria-busy': frame.read < 1 && 'true' },
    figure('Depth', count(at === null ? jobs.accepted + jobs.running + jobs.unknown : chart.depth[at]),
      key('first', 'unfinished jobs'), depthTop, short, area(chart.depth, depthTop)),
    figure('Throughput', rate(sum(part(ended)), seconds),
      [key('good', `${short(sum(part(chart.succeeded)))} succeeded`), key('bad', `${short(sum(part(chart.unsuccessful)))} did not`)], rateTop, (tick) => `${short(tick)}/${unitName}`,
      [h('path.good', { d: bars(chart.succeeded, endedTop) }), h('path.bad', { d: bars(chart.unsuccessful, endedTop, { below: chart.succeeded }) })]),
    figure('Wait', meanWait(sum(part(chart.wait_sum)), sum(part(chart.started))),
      [key('first', 'mean'), key('second', `longest ${duration(Math.max(...part(chart.wait_max)) * 1000)}`)], waitTop, (tick) => duration(tick * 1000),
      [h('path.second', { d: bars(chart.wait_max, waitTop) }), h('path.first', { d: bars(means, waitTop) })]));
}
