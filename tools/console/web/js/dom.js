// Builds elements and brings the page in line with them. A string only ever becomes a text node or an attribute.

const svgTags = new Set(['svg', 'path', 'rect', 'line', 'title']);
const handlers = ['onclick', 'oninput', 'onchange', 'onsubmit', 'onkeydown', 'onpointermove', 'onpointerleave', 'onblur'];

// Characters that would hide, or reorder the text around them.
const controls = /(?![\t\n])[\p{Cc}\p{Bidi_Control}\p{Zl}\p{Zp}]/gu;

export function visible(text) {
  return String(text).replace(controls, (c) => '\\u' + c.charCodeAt(0).toString(16).padStart(4, '0'));
}

const present = (value) => value !== null && value !== undefined && value !== false && value !== '';

function nodes(children) {
  return children.flat(Infinity).filter(present).map((child) => (child instanceof Node ? child : new Text(visible(child))));
}

// h('a.quiet', { href }, 'text') makes an element. The attributes may be left out.
export function h(name, ...children) {
  const [tag, ...classes] = name.split('.');
  const element = svgTags.has(tag) ? document.createElementNS('http://www.w3.org/2000/svg', tag) : document.createElement(tag);
  const { class: more, ...attributes } = children[0]?.constructor === Object ? children.shift() : {};
  attributes.class = [...classes, more].filter(Boolean).join(' ');
  for (const [key, value] of Object.entries(attributes)) {
    if (handlers.includes(key)) element[key] = value;
    else if (present(value)) element.setAttribute(key, value === true ? '' : value);
  }
  element.append(...nodes(children));
  return element;
}

const keyOf = (node) => node.dataset?.key;

// patch makes parent's children like these, in place, so that focus, selection and scrolling last.
// A child with a data-key stays the same element while others come and go around it.
export function patch(parent, ...children) {
  const wanted = nodes(children);
  const old = [...parent.childNodes];
  const unkeyed = old.filter((node) => !keyOf(node));
  const keyed = new Map(old.map((node) => [keyOf(node), node]));
  const result = wanted.map((fresh) => {
    const match = keyOf(fresh) ? keyed.get(keyOf(fresh)) : unkeyed.shift();
    return match?.nodeName === fresh.nodeName ? update(match, fresh) : fresh;
  });
  const kept = new Set(result);
  old.filter((node) => !kept.has(node)).forEach((node) => node.remove());
  result.forEach((node, i) => parent.childNodes[i] === node || parent.insertBefore(node, parent.childNodes[i] ?? null));
}

function update(node, fresh) {
  if (node instanceof Text) {
    if (node.data !== fresh.data) node.data = fresh.data;
    return node;
  }
  for (const name of node.getAttributeNames()) {
    if (!fresh.hasAttribute(name)) node.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (node.getAttribute(name) !== value) node.setAttribute(name, value);
  }
  for (const name of handlers) node[name] = fresh[name];
  // A field keeps what is being typed in it, and an element marked data-own fills itself.
  if (node.tagName === 'INPUT' && node !== document.activeElement) node.value = fresh.value;
  if (!node.hasAttribute('data-own')) patch(node, [...fresh.childNodes]);
  return node;
}

export const $ = (selector) => document.querySelector(selector);
