// What stands in for a page that cannot be shown.
import { h } from './dom.js';
import { sentence } from './format.js';
import { empty } from './parts.js';
import { here, href } from './route.js';

export function problem({ error, message }, { frame, params }) {
  const cause = h('p.cause', sentence(message));
  const toNow = params.at && h('a.button', { href: here({ at: '' }) }, 'Back to now');
  return h('section.panel.problem', { class: error, 'data-key': 'problem', role: 'alert' }, describe());

  function describe() {
    if (error === 'closed') return empty('The console has closed', 'No job was changed. Run `stint ui` for a new link.');
    if (error === 'damaged') return empty('The log is damaged', 'The console changes nothing. `stint verify` checks the whole log, and `stint repair` says what can be saved.', cause, toNow);
    if (frame.problem && frame.past) return empty('That moment cannot be shown', 'Pick another on the slider, or go back.', cause, toNow);
    if (error === 'unavailable' && !frame.service) {
      return empty('No service answers', 'Start one with `stint serve --detach`, or just submit a job. This page will notice.', cause);
    }
    if (error === 'not_found') {
      const why = frame.past ? 'At this moment it had not been submitted yet, or had been forgotten.' : 'It never existed, has been forgotten, or belongs to another user.';
      return empty('There is no such job', why, toNow || h('a.button', { href: href('jobs') }, 'All jobs'));
    }
    return empty('This cannot be shown', `The answer was \`${error}\`.`, cause, toNow);
  }
}
