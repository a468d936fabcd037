// Pieces that several pages use.
import { h, visible } from './dom.js';
import { count, isFinal } from './format.js';
import { href } from './route.js';

export const badge = (state) => h('span.state', { class: state }, state);

// A cancel is only a request until the job is final.
export const cancelRequest = (job) => job.cancel_requested && !isFinal(job.state) && h('span.tag.request', 'cancel requested');

export const jobLink = (id, more = {}) => h('a.id', { href: href(`jobs/${id}`), ...more }, `#${id}`);

export const filterLink = (filter, text) => h('a.quiet', { href: href('jobs', filter) }, text);

// prose shows a message of Stint's own, in which `this` is something to type.
export const prose = (text) => text.split('`').map((part, i) => (i % 2 ? h('code', part) : part));

// clipped is a cell of one line, with the whole text as its tooltip.
export const clipped = (name, text, ...before) => h(`td.clip${name}`, { title: visible(text ?? '') }, before, text);

export function progress({ fraction, text }) {
  return h('span.progress', fraction !== undefined && [h('progress', { value: fraction, 'aria-label': 'Progress' }), h('b', `${Math.floor(fraction * 100)}%`)], text);
}

export const number = (n, filter) => h('td.num', { class: n ? filter.state : 'zero' }, n ? filterLink(filter, count(n)) : '0');

// Each heading is its text, or [text, classes].
export function table(name, headings, rows) {
  const heading = ([text, classes]) => h('th', { scope: 'col', class: classes }, text);
  return h('div.scroll', h(`table.${name}`, h('thead', h('tr', headings.map((each) => heading([each].flat())))), h('tbody', rows)));
}

export const panel = (title, aside, ...content) => h('section.panel', { 'data-key': title }, h('header', h('h2', title), aside), content);

export const empty = (headline, text, ...more) => h('div.empty', h('h2', headline), h('p', prose(text)), more);

export const segments = (label, options) => h('nav.segments', { 'aria-label': label },
  options.map(({ text, to, current }) => h('a', { href: to, 'aria-current': current && 'true' }, text)));
