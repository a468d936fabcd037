import { $, h, patch } from './dom.js';
import { sentence } from './format.js';

// openDialog shows a form. submit gets its fields, and returns a failure to keep it open.
export function openDialog({ title, body, confirm, dismiss = 'Close', submit }) {
  const dialog = $('#dialog');
  const refusal = h('p.refusal', { role: 'alert' });
  let sending = false;
  async function onsubmit(event) {
    event.preventDefault();
    if (sending) return;
    sending = true;
    const failure = await submit(Object.fromEntries(new FormData(event.target)));
    sending = false;
    if (failure) patch(refusal, h('code', failure.error), ' ', sentence(failure.message));
    else dialog.close();
  }
  dialog.replaceChildren(h('form', { onsubmit },
    h('h2', { id: 'dialog-title' }, title), body, refusal,
    h('div.buttons', confirm && h('button.primary', confirm), h('button', { type: 'button', onclick: () => dialog.close() }, dismiss))));
  dialog.showModal();
}
