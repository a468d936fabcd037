// Shortcuts. A control names its own with data-shortcut; everything can be reached with Tab as well.
import { openDialog } from './dialog.js';
import { $, h } from './dom.js';
import { go, href } from './route.js';
import { switchTheme } from './theme.js';

const help = [
  [['1', '2', '3'], 'Queues, jobs, schedules'],
  [['u'], 'Unknown jobs'],
  [['g'], 'Go to a job by its id'],
  [['/'], 'Filter the jobs'],
  [['j', 'k'], 'Next or previous row; Enter opens it'],
  [['c', 'r', 'v'], 'Cancel, retry or resolve the open job'],
  [['t'], 'The time slider; arrows move it'],
  [['[', ']'], 'One event back or forward'],
  [['n'], 'Back to now'],
  [['d'], 'Light or dark'],
  [['Esc'], 'Leave a field, a list or a dialog'],
];

export function showKeys() {
  openDialog({ title: 'Keys', body: h('dl.keys', help.map(([keys, what]) => [h('dt', keys.map((key) => h('kbd', key))), h('dd', what)])) });
}

function askForJob() {
  openDialog({
    title: 'Go to a job',
    body: h('label.field', 'Its id', h('input', { name: 'id', required: true, pattern: '\\s*#?\\d+\\s*', inputmode: 'numeric', autocomplete: 'off' })),
    confirm: 'Open',
    submit: (fields) => go(href(`jobs/${fields.id.replace(/\D/g, '')}`)),
  });
}

function moveRow(by) {
  const links = [...document.querySelectorAll('main a.lead')];
  const at = links.findIndex((link) => link.closest('tr').contains(document.activeElement));
  links[at < 0 ? 0 : at + by]?.focus();
}

const actions = new Map(Object.entries({
  1: () => go(href('')),
  2: () => go(href('jobs')),
  3: () => go(href('schedules')),
  u: () => go(href('jobs', { state: 'unknown' })),
  '/': () => go(href('jobs')),
  g: askForJob,
  j: () => moveRow(1),
  k: () => moveRow(-1),
  d: switchTheme,
  '?': showKeys,
}));

export function listenForKeys() {
  addEventListener('keydown', (event) => {
    if (event.metaKey || event.ctrlKey !== event.altKey || $('#dialog').open) return; // both together are AltGr
    if (event.key === 'Escape') $('#view').focus({ preventScroll: true });
    if (event.target.matches('input:not([type=range])')) return;
    const control = $(`[data-shortcut="${CSS.escape(event.key)}"]`);
    const action = control ? () => (control.matches('input') ? control.focus() : control.click()) : actions.get(event.key);
    if (action) {
      event.preventDefault();
      action();
    }
  });
}
