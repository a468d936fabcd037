import { search } from './route.js';

// Every failure has a name in error and a message. The name "closed" means that the console itself has gone.
async function request(path, options) {
  let response;
  try {
    response = await fetch(`api/${path}`, options);
    const body = await response.json();
    return response.ok ? { data: body } : { failure: body };
  } catch {
    return { failure: { error: 'closed', message: response ? 'this link is from an earlier run of the console' : 'the console does not answer' } };
  }
}

export const get = (path, params) => request(path + search(params));

// Under the page's no-referrer policy, the Fetch standard would blank the Origin that the console checks.
export const post = (path, fields = {}) => request(path, { method: 'POST', body: new URLSearchParams(fields), referrerPolicy: 'strict-origin' });

// refresh asks for the page's data again at once, and redraw draws it again as it is.
export const refresh = () => dispatchEvent(new Event('refresh'));
export const redraw = () => dispatchEvent(new Event('redraw'));
