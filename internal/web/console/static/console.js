// Keeps the page's live parts current, and adds the keyboard's shortcuts. Every page works without it.

const REFRESH_MILLIS = 2000;
const SLOWEST_REFRESH_MILLIS = 6000;
const OVERDUE_MILLIS = 3000;
const PATIENCE_MILLIS = 20_000;
const root = document.documentElement;

/**
 * Tells which node of the page is which of a newer page: by its data-key, or else by its place among its like.
 * @param {Node} parent
 */
function childrenByKey(parent) {
  /** @type {Map<string, number>} */
  const seen = new Map();
  return new Map([...parent.childNodes].map((node) => {
    const kind = `${node.nodeName} ${node instanceof HTMLElement ? (node.dataset.key ?? node.className) : ''}`;
    seen.set(kind, (seen.get(kind) ?? 0) + 1);
    return [`${seen.get(kind)} ${kind}`, node];
  }));
}

/**
 * Makes a node like a newer one in place, so that the focus, a selection, ticks and what was typed all stay.
 * @param {Node} node
 * @param {Node} newer
 */
function morph(node, newer) {
  if (node.isEqualNode(newer)) return;
  if (!(node instanceof Element && newer instanceof Element)) {
    node.nodeValue = newer.nodeValue;
    return;
  }
  for (const name of new Set([...node.getAttributeNames(), ...newer.getAttributeNames()])) {
    const value = newer.getAttribute(name);
    if (value === null) node.removeAttribute(name);
    else if (value !== node.getAttribute(name)) node.setAttribute(name, value);
  }
  const present = childrenByKey(node);
  const wanted = childrenByKey(newer);
  for (const [key, child] of present) {
    if (!wanted.has(key)) child.remove();
  }
  /** @type {ChildNode | null} */
  let previous = null;
  for (const [key, model] of wanted) {
    const child = present.get(key) ?? model;
    morph(child, model);
    // Moving a node would take the focus from it. Those that it has overtaken are moved behind it in their turn.
    /** @type {ChildNode | null} */
    const place = previous ? previous.nextSibling : node.firstChild;
    if (child !== place && !child.contains(document.activeElement)) node.insertBefore(child, place);
    previous = child;
  }
}

/**
 * Says why the page is out of date, or takes that back.
 * @param {string} problem
 */
function warn(problem) {
  const stale = /** @type {HTMLElement} */ (document.getElementById('stale'));
  const text = problem && `This page is out of date. ${problem}`;
  if (stale.textContent !== text) stale.textContent = text;
  stale.hidden = !problem;
}

/** Fetches the page again and updates its live parts. If that fails or is slow, the page says that it is out of date. */
async function refresh() {
  let problem = '';
  const overdue = setTimeout(warn, OVERDUE_MILLIS, 'The broker does not answer.');
  try {
    // The address may hold a login, with which fetch would refuse it.
    const address = location.origin + location.pathname + location.search;
    const response = await fetch(address, { signal: AbortSignal.timeout(PATIENCE_MILLIS) });
    if (response.redirected) location.reload(); // The session has ended, and this leads to the login form.
    const page = new DOMParser().parseFromString(await response.text(), 'text/html');
    for (const part of document.querySelectorAll('[data-live]')) {
      const newer = page.getElementById(part.id);
      if (newer && response.ok) morph(part, newer);
      else problem = page.querySelector('[role=alert]')?.textContent ?? 'Load the page again.';
    }
  } catch {
    problem = 'The broker does not answer.';
  }
  clearTimeout(overdue);
  warn(problem);
}

/** A page that is slow to make is asked for less often, but never so seldom that a change of role goes unseen for long. */
async function keepLive() {
  const start = performance.now();
  if (!document.hidden && !root.dataset.frozen && document.querySelector('[data-live]')) await refresh();
  setTimeout(keepLive, Math.min(Math.max(REFRESH_MILLIS, 4 * (performance.now() - start)), SLOWEST_REFRESH_MILLIS));
}

/** @type {Record<string, (control: HTMLElement) => void>} */
const controls = {
  theme() {
    const dark = root.dataset.theme ? root.dataset.theme === 'dark' : matchMedia('(prefers-color-scheme: dark)').matches;
    root.dataset.theme = dark ? 'light' : 'dark';
    localStorage.setItem('theme', root.dataset.theme);
  },
  freeze(button) {
    root.dataset.frozen = root.dataset.frozen ? '' : 'yes';
    button.textContent = root.dataset.frozen ? 'Go live' : 'Freeze';
  },
  all(tick) {
    const { form, checked } = /** @type {HTMLInputElement} */ (tick);
    for (const other of form?.querySelectorAll('input') ?? []) other.checked = checked;
  },
};

document.addEventListener('click', (event) => {
  const { target } = event;
  if (!(target instanceof HTMLElement)) return;
  if (target.dataset.control) controls[target.dataset.control](target);
  // The second click of two may land on the next page, where Resume has taken the place of Pause. That is another form.
  if (event.detail > 1 && target.matches('main button')) event.preventDefault();
});

document.addEventListener('keydown', (event) => {
  const typing = event.target instanceof Element && event.target.matches('input:not([type=checkbox]), textarea, select');
  if (typing || event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.key === '/') {
    event.preventDefault();
    const search = document.querySelector('[type=search]');
    if (search instanceof HTMLElement) search.focus();
    else location.assign('destinations#filter');
  } else if (event.key === 'j' || event.key === 'k') {
    const rows = [...document.querySelectorAll('tbody tr')].filter((row) => row.querySelector('a'));
    const current = rows.findIndex((row) => row.contains(document.activeElement));
    rows[current + (event.key === 'j' ? 1 : -1)]?.querySelector('a')?.focus();
  }
});

setTimeout(keepLive, REFRESH_MILLIS);
root.dataset.theme = localStorage.getItem('theme') ?? '';
