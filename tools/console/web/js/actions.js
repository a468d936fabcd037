// Cancel, retry and resolve. Each asks first, and the page then shows what the service says, never what was hoped.
import { post, refresh } from './api.js';
import { openDialog } from './dialog.js';
import { h } from './dom.js';
import { isFinal } from './format.js';
import { go, href } from './route.js';

export function actions(job, { frame, closed }) {
  const blocked = frame.past ? 'The past cannot be changed' : (closed || !frame.service) && 'This needs a running service';
  const button = (name, text, key, ask) => h(name, { 'data-key': text, 'data-shortcut': key, title: blocked || `${text} (${key})`, disabled: Boolean(blocked), onclick: () => ask(job) }, text);
  return h('div.buttons',
    job.state === 'unknown' && button('button.primary', 'Resolve', 'v', resolve),
    !isFinal(job.state) && !job.cancel_requested && button('button', 'Cancel', 'c', cancel),
    isFinal(job.state) && !job.retried_as && button('button', 'Retry', 'r', retry),
    job.retried_as && h('a.button', { href: href(`jobs/${job.retried_as}`) }, `Retried as #${job.retried_as}`));
}

async function send(job, action, fields) {
  const { data, failure } = await post(`jobs/${job.id}/${action}`, fields);
  if (data && data.id !== job.id) go(href(`jobs/${data.id}`));
  refresh();
  return failure;
}

function cancel(job) {
  const effect = {
    accepted: 'It is canceled at once, unless it starts first. Jobs that wait for it are canceled too.',
    running: 'This is a request. The attempt is asked to stop, and the job stays running until its worker reports. It may still succeed.',
    unknown: 'This is a request. It waits until the job is resolved, and then keeps it from running again.',
  }[job.state];
  openDialog({ title: `Cancel job ${job.id}?`, body: h('p', effect), confirm: 'Request cancel', dismiss: 'Leave it', submit: () => send(job, 'cancel') });
}

function retry(job) {
  const effect = `${job.state === 'succeeded' ? 'It has already succeeded. ' : ''}A new job does the same work, and this one stays as it is.`;
  openDialog({ title: `Retry job ${job.id}?`, body: h('p', effect), confirm: 'Retry', dismiss: 'Leave it', submit: () => send(job, 'retry') });
}

// The attempt is the one that the user was looking at, so a later one cannot be resolved by mistake.
function resolve(job) {
  const choice = (value, name, effect) => h('label.choice', h('input', { type: 'radio', name: 'as', value, required: true }), h('strong', name), h('span.dim', effect));
  openDialog({
    title: `Resolve job ${job.id}`,
    body: [
      h('p', `Find out what attempt ${job.attempt} did before its worker was lost, and record it here.`),
      h('div.choices', { role: 'radiogroup', 'aria-label': 'What the attempt did' },
        choice('not-applied', 'Not applied', job.cancel_requested ? 'It had no effect. The job is then canceled, as was requested.' : 'It had no effect. The job may run again.'),
        choice('succeeded', 'Succeeded', 'It did its work. The job ends, and those that wait for it may start.'),
        choice('failed', 'Failed', 'It went wrong. The job ends, and those that wait for it are canceled.')),
      h('label.field', 'How you know, for the log', h('input', { name: 'note', required: true, autocomplete: 'off' })),
    ],
    confirm: 'Resolve', dismiss: 'Leave it',
    submit: (fields) => send(job, 'resolve', { ...fields, attempt: job.attempt }),
  });
}
