// An attempt's output, followed as it grows. Only the end of each stream is kept.
import { get, redraw } from './api.js';
import { $, h, visible } from './dom.js';
import { bytes } from './format.js';
import { panel, segments } from './parts.js';
import { here } from './route.js';

const names = ['stdout', 'stderr'];
const keptCharacters = 200_000;
const attemptsOffered = 8;
const colorCodes = /\x1b\[[0-9;]*[mK]/g;

let followed = null;

// current returns what has been read of the attempt that the page shows.
function current({ data: { job }, params }) {
  const attempt = Math.min(+params.attempt || job.attempt, job.attempt);
  const id = `${job.id} ${attempt}`;
  if (followed?.id !== id) {
    const stream = () => ({ offset: 0, text: '', cut: false, decoder: new TextDecoder() });
    followed = { id, attempt, stdout: stream(), stderr: stream() };
  }
  return followed;
}

function take(stream, { from, data }) {
  const piece = Uint8Array.from(atob(data ?? ''), (c) => c.charCodeAt(0));
  if (from !== stream.offset) Object.assign(stream, { text: '', cut: true, decoder: new TextDecoder() });
  stream.offset = from + piece.length;
  stream.text += stream.decoder.decode(piece, { stream: true });
  if (stream.text.length > keptCharacters) Object.assign(stream, { text: stream.text.slice(-keptCharacters / 2), cut: true });
}

function fill(element, stream) {
  const text = visible(stream.text.replace(colorCodes, '').replace(/\r\n?/g, '\n'));
  const before = element.textContent;
  if (text === before) return;
  const atEnd = element.scrollHeight - element.scrollTop - element.clientHeight < 24;
  // Appending keeps a selection.
  if (before && text.startsWith(before)) element.firstChild.appendData(text.slice(before.length));
  else element.textContent = text;
  if (atEnd) element.scrollTop = element.scrollHeight;
}

// followOutput runs after each drawing, and reads once for each load of the job.
export async function followOutput(shown) {
  const { job } = shown.data;
  if (!job.attempt) return;
  const read = current(shown);
  for (const name of names) {
    if (read[name].offset) fill($(`#${name}`), read[name]);
  }
  // A lost attempt can resume, so an end counts only until the state changes.
  if (read.busy || read.loaded === shown || read.endedAs === job.state) return;
  Object.assign(read, { busy: true, loaded: shown });
  const { data, failure } = await get(`jobs/${job.id}/output`, { at: shown.params.at, attempt: read.attempt, stdout: read.stdout.offset, stderr: read.stderr.offset });
  Object.assign(read, { busy: false, failure, answered: true, endedAs: data?.ended && job.state });
  if (data) names.forEach((name) => take(read[name], data[name]));
  redraw();
}

export function outputPanel(shown) {
  const { job } = shown.data;
  const read = current(shown);
  const offered = (job.history ?? []).slice(-attemptsOffered).map(({ attempt }) => ({
    text: `Attempt ${attempt}`, to: here({ attempt: attempt === job.attempt ? '' : attempt }), current: attempt === read.attempt,
  }));
  const stream = (name) => read[name].offset > 0 && h('div', { 'data-key': `${name} ${read.id}` },
    h('h3', name, h('span.dim', bytes(read[name].offset)),
      read[name].cut && h('span.dim', 'This is its end. ', h('code', `stint logs --attempt ${read.attempt} ${job.id}`), ' prints all of it.')),
    h('pre.stream', { id: name, 'data-own': true, tabindex: 0, 'aria-label': name }));
  const silent = read.answered && !read.failure && names.every((name) => !read[name].offset);
  return panel('Output', offered.length > 1 && segments('Attempt', offered), names.map(stream),
    silent && h('p.note', read.endedAs ? 'This attempt wrote nothing.' : 'Nothing yet. Output appears here as it is written.'),
    read.failure && h('p.note.refusal', read.failure.message),
    shown.frame.past && job.state === 'running' && !silent && h('p.note', 'Output has no times, so this includes what the attempt wrote after the moment shown.'));
}
