// Numbers and times for people. Times are in the browser's zone.

export const states = ['accepted', 'running', 'unknown', 'succeeded', 'failed', 'canceled', 'expired'];

export const isFinal = (state) => states.indexOf(state) > states.indexOf('unknown');

export const ms = (time) => new Date(time).getTime();

const whole = new Intl.NumberFormat('en');
const compact = new Intl.NumberFormat('en', { notation: 'compact', maximumSignificantDigits: 3 });

export const count = (n) => whole.format(n);
export const short = (n) => compact.format(n);
export const plural = (n, noun) => `${count(n)} ${noun}${n === 1 ? '' : 's'}`;
export const sum = (values) => values.reduce((a, b) => a + b, 0);

export function bytes(n) {
  const power = Math.min(3, Math.floor(Math.log2(Math.max(n, 1)) / 10));
  return `${+(n / 1024 ** power).toFixed(1)} ${['B', 'KiB', 'MiB', 'GiB'][power]}`;
}

export function duration(milliseconds) {
  const seconds = Math.max(milliseconds, 0) / 1000;
  if (seconds < 0.9995) return `${+(seconds * 1000).toFixed(seconds < 0.01 ? 1 : 0)}ms`;
  if (seconds < 60) return `${+seconds.toFixed(seconds < 10 ? 1 : 0)}s`;
  const [size, name, partSize, partName] = seconds < 3600 ? [60, 'm', 1, 's'] : seconds < 86400 ? [3600, 'h', 60, 'm'] : [86400, 'd', 3600, 'h'];
  const part = Math.floor((seconds % size) / partSize);
  return `${Math.floor(seconds / size)}${name}${part ? ` ${part}${partName}` : ''}`;
}

// setting shortens a duration as Go writes it: 1h0m0s is 1h.
export const setting = (text) => text.replace(/(?<=[hm])0[ms]/g, '');

export function relative(time, now) {
  const gap = ms(time) - ms(now);
  return Math.abs(gap) < 1000 ? 'now' : gap > 0 ? `in ${duration(Math.round(gap / 1000) * 1000)}` : `${duration(Math.round(-gap / 1000) * 1000)} ago`;
}

// stamp is 2030-01-31 03:00:00.000, which the other forms are cut from.
export function stamp(time) {
  const date = new Date(time);
  return new Date(date - date.getTimezoneOffset() * 60000).toISOString().slice(0, 23).replace('T', ' ');
}

export const dateTime = (time) => stamp(time).slice(0, 19);

// clock leaves out the date if it is that of now.
export const clock = (time, now) => (stamp(time).slice(0, 10) === stamp(now).slice(0, 10) ? stamp(time).slice(11, 19) : dateTime(time));

export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1) + (/[.?!]$/.test(text) ? '' : '.');

export const words = (name) => name.replaceAll('_', ' ');
