// The web console, in a headless browser.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { it } from 'node:test';
import rhea from 'rhea';
import { BROWSER_TIMEOUT, Broker, HOST, PASSWORD, PATIENCE, differs, launchBrowser, until } from './harness.js';

/* global document, getComputedStyle, MouseEvent */

const QUEUE = '../a b/<i>é😀';
const MARKUP = '<img src=x onerror="document.title = 1">';

it('runs a broker from the console', { skip: differs(false, true) && "the console is Godwit's own", timeout: BROWSER_TIMEOUT }, async (t) => {
  const broker = await Broker.launch({ amqp: 'amqp' }, '', { http: true });
  t.after(() => broker.discard());
  const browser = await launchBrowser();
  t.after(() => browser.close());
  const page = await browser.newPage({ colorScheme: 'dark' });
  page.setDefaultTimeout(PATIENCE);
  /** @type {string[]} */
  const complaints = [];
  page.on('pageerror', (error) => complaints.push(error.message));
  // Only Chromium logs a response's status, so that is taken from the response.
  page.on('console', (message) => message.type() === 'error' && !message.text().includes('status of') && complaints.push(message.text()));
  page.on('response', (response) => response.status() >= 400 && complaints.push(`status of ${response.status()}`));

  const connection = rhea.create_container().connect({ host: HOST, port: broker.ports.amqp, username: 'anonymous', reconnect: false });
  connection.on('disconnected', () => {});
  const sender = connection.open_sender({ target: {} });
  await once(sender, 'sendable');
  /** @type {(to: string, body: string, region?: string) => Promise<unknown>} */
  const send = (to, body, region = 'eu') => {
    sender.send({ to, body, durable: true, application_properties: { region } });
    return once(sender, 'accepted');
  };

  const { keyboard } = page;
  const focused = () => page.evaluate(() => document.activeElement?.textContent?.trim());
  /** @param {string} text */
  const shows = (text) => page.getByText(text).first().waitFor();
  const enter = () => Promise.all([page.waitForEvent('load'), keyboard.press('Enter')]);
  /**
   * Tabs to a link or a button of the page's content, and presses it.
   * @param {string} label
   */
  async function choose(label) {
    const wanted = page.locator('main :is(a, button):focus', { hasText: label });
    for (let tabs = 0; !(await wanted.count()); tabs++) {
      assert.ok(tabs < 60, `the keyboard does not reach ${label}`);
      await keyboard.press('Tab');
    }
    await enter();
  }

  await t.test('draws live charts', async () => {
    await send(QUEUE, MARKUP);
    await send(QUEUE, 'second', 'us');
    await page.goto(`http://${HOST}:${broker.ports.http}/`);
    await page.getByLabel('User name').fill('admin');
    await page.getByLabel('Password').fill(PASSWORD);
    await enter();
    await shows(QUEUE);
    await until('there are lines', async () => (await page.locator('.chart .line').count()) === 7);
  });

  await t.test('keeps the focus and what is typed while rows change places', async () => {
    await Promise.all([page.waitForEvent('load'), keyboard.press('/')]);
    await page.locator('input:focus').waitFor();
    await choose('Messages');
    await keyboard.press('/');
    await keyboard.type('half typ');
    await send('other', 'one');
    await shows('other');
    await keyboard.type('ed');
    assert.equal(await page.getByRole('searchbox').inputValue(), 'half typed');
    await keyboard.press('Tab');
    await keyboard.type('jj');
    assert.equal(await focused(), 'other');
    await send('other', 'two');
    await send('other', 'three');
    await until('the deeper queue is first', async () => (await page.locator('tbody a').allTextContents()).join() === `other,${QUEUE}`);
    assert.equal(await focused(), 'other');
  });

  await t.test('explains, searches and moves by keyboard', async () => {
    await keyboard.press('j');
    await enter();
    await shows('Why messages are not moving');
    await choose('Messages');
    await keyboard.press('/');
    await keyboard.type("region = 'eu'");
    await enter();
    assert.deepEqual(await page.locator('td.clip').allTextContents(), [MARKUP]);
    await page.getByLabel('Tick all').press('Space');
    await page.getByRole('button', { name: 'Move' }).focus();
    await enter();
    await page.locator('input:focus').waitFor();
    await keyboard.type('parked ');
    await enter();
    await shows('queue://parked does not exist');
    await page.locator('input:focus').waitFor();
    await enter();
    await shows('1 message moved');
    assert.match(complaints.pop() ?? '', /status of 409/, 'the question is a refusal');
    await choose('queue://parked');
    await choose('Messages');
    await keyboard.press('j');
    await enter();
    assert.equal(await page.locator('pre').textContent(), MARKUP);
  });

  await t.test('asks before it destroys', async () => {
    await choose('Delete');
    await until('the safe answer has the focus', async () => (await focused()) === 'Cancel');
    await keyboard.press('Shift+Tab');
    await enter();
    await shows('1 message deleted');
  });

  await t.test('acts once on a double click', async () => {
    await page.goto(new URL('send?name=other', page.url()).href);
    // Chromium may merge two quick clicks, so the first is made certain to reach the broker.
    await page.getByLabel('Body').fill('once');
    await page.locator('main form').evaluate(async (/** @type {HTMLFormElement} */ form) => {
      await fetch(form.action, { method: 'POST', body: new URLSearchParams([...new FormData(form)].map(([name, value]) => [name, String(value)])) });
    });
    await page.getByRole('button', { name: 'Send' }).dblclick();
    await shows('has acted once');
    await page.goto(new URL('messages?name=other', page.url()).href);
    assert.deepEqual(await page.locator('td.clip').allTextContents(), ['one', 'two', 'three', 'once']);
  });

  await t.test('does not resume on the second click of a slow double click on Pause', async () => {
    await page.goto(new URL('destination?name=other', page.url()).href);
    await page.getByRole('button', { name: 'Pause' }).click();
    const resume = page.getByRole('button', { name: 'Resume' });
    await resume.waitFor();
    const submitted = await resume.evaluate((button) => button.dispatchEvent(new MouseEvent('click', { detail: 2, bubbles: true, cancelable: true })));
    assert.equal(submitted, false);
    await resume.click();
    await page.getByRole('button', { name: 'Pause' }).waitFor();
  });

  await t.test('fits a narrow screen, in dark and in light', async () => {
    const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
    const dark = await background();
    await page.getByRole('button', { name: 'Theme' }).click();
    await page.setViewportSize({ width: 360, height: 640 });
    await page.goto(new URL('send?name=other', page.url()).href);
    await page.getByText('Headers and delivery').click();
    await page.getByLabel('Delay').fill('1h');
    await page.getByRole('button', { name: 'Send' }).click();
    await shows('The message is scheduled');
    for (const address of ['destinations', 'messages?name=other', 'destination?name=other', 'jobs', 'connections', 'disk', './']) {
      await page.goto(new URL(address, page.url()).href);
      assert.equal(await page.locator('html').evaluate((root) => root.scrollWidth - root.clientWidth), 0, address);
      const overflows = await page.locator('.scroll, nav').evaluateAll((parts) => parts.some((part) => part.scrollWidth > part.clientWidth));
      assert.ok(!overflows, `${address} needs a sideways scroll`);
      assert.notEqual(await background(), dark);
    }
    assert.match(await page.locator('tbody tr').first().innerText(), /other queue/);
  });

  await t.test('names no role while the broker stalls', async () => {
    const role = page.locator('h1 .badge');
    broker.signal('SIGSTOP');
    await shows('The broker does not answer');
    assert.ok(await role.isHidden());
    broker.signal('SIGCONT');
    await role.waitFor();
  });

  await t.test('breaks no rule of its content policy, and says when the broker is gone', async () => {
    assert.deepEqual(complaints, []);
    await broker.kill();
    await shows('This page is out of date');
  });
});
