// The address after # is the whole of what is shown, so links, reload and Back all work.

export function route() {
  const [, path, search] = location.hash.match(/^#?\/?([^?]*)\??(.*)$/);
  return { path, params: Object.fromEntries(new URLSearchParams(search)) };
}

export function search(params) {
  const text = String(new URLSearchParams(Object.entries(params).filter(([, value]) => value)));
  return text && `?${text}`;
}

// href leads to another page of the same moment.
export const href = (path, params = {}) => `#/${path}${search({ at: route().params.at, ...params })}`;

// here leads to this page with some parameters changed.
export const here = (changes) => href(route().path, { ...route().params, ...changes });

export function go(address) {
  location.hash = address;
}

// adjust changes parameters without a step for Back, as typing and dragging should.
export const adjust = (changes) => location.replace(here(changes));

// travel shows the moment after an event or at a time, or with nothing the present.
export const travel = (at) => go(here({ at }));
