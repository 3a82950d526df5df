// Logging in to the console in a headless browser, by password and through another project's OpenID Connect provider.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { it } from 'node:test';
import Provider from 'oidc-provider';
import { BROWSER_TIMEOUT, Broker, HOST, PASSWORD, PATIENCE, differs, launchBrowser } from './harness.js';

/** @param {string} issuer */
const plugins = (issuer) => `<plugins>
  <oidcAuthenticationPlugin issuer="${issuer}" audience="godwit" clientId="console" clientSecret="secret"/>
  <authorizationPlugin><map><authorizationMap><authorizationEntries>
    <authorizationEntry queue="billing.>" read="billing" write="billing" admin="billing"/>
  </authorizationEntries></authorizationMap></map></authorizationPlugin>
</plugins>`;

it('logs in to the console', { skip: differs(false, true) && "the console is Godwit's own", timeout: BROWSER_TIMEOUT }, async (t) => {
  const server = createServer().listen(0, HOST);
  await once(server, 'listening');
  t.after(() => server.close().closeAllConnections());
  // To the browser this is another site than the console's, as a real issuer is.
  const issuer = `http://localhost:${/** @type {import('node:net').AddressInfo} */ (server.address()).port}`;
  const broker = await Broker.launch({ amqp: 'amqp' }, plugins(issuer), { http: true });
  t.after(() => broker.discard());
  const site = `http://${HOST}:${broker.ports.http}`;
  const provider = new Provider(issuer, {
    clients: [{ client_id: 'console', client_secret: 'secret', redirect_uris: [`${site}/admin/callback`] }],
    pkce: { required: () => true },
    claims: { openid: ['sub', 'groups'] },
    conformIdTokenClaims: false,
    findAccount: (_, sub) => ({ accountId: sub, claims: () => ({ sub, groups: ['billing'] }) }),
  });
  server.on('request', provider.callback());

  for (const destination of ['billing.invoices', 'payroll']) {
    const headers = { Authorization: `Basic ${btoa(`admin:${PASSWORD}`)}` };
    const answer = await fetch(`${site}/api/v1/destinations/create`, { method: 'POST', headers, body: JSON.stringify({ destination }) });
    assert.equal(answer.status, 200);
  }
  const browser = await launchBrowser();
  t.after(() => browser.close());
  const context = await browser.newContext();
  context.setDefaultTimeout(PATIENCE);
  const page = await context.newPage();
  /** @param {string} text */
  const shows = (text) => page.getByText(text).first().waitFor();
  /** @param {string} password */
  async function submit(password) {
    await page.getByLabel('Password').fill(password);
    await page.getByRole('button', { name: 'Log in' }).click();
  }

  await t.test('says that a password is wrong, and leads on to the page after a right one', async () => {
    await page.goto(`${site}/admin/destinations?filter=pay`);
    await page.getByLabel('User name').fill('viewer');
    await submit('wrong');
    await shows('The user name or password is wrong');
    await submit(PASSWORD);
    await shows('Logged in as viewer');
    assert.deepEqual(await page.locator('tbody a').allTextContents(), ['payroll']);
  });

  await t.test('takes a live page to the form when another has logged out', async () => {
    const other = await context.newPage();
    await other.goto(site);
    await other.getByRole('button', { name: 'Log out' }).click();
    await other.getByText('You have logged out').waitFor();
    await other.close();
    await shows('Log in to Godwit');
  });

  await t.test('signs on at the issuer, and shows what the groups allow', async () => {
    await page.goto(`${site}/admin/destinations`);
    await page.getByRole('link', { name: 'single sign-on' }).click();
    await page.locator('[name=login]').fill('ann');
    await page.locator('[name=password]').fill('any');
    await page.getByRole('button', { name: 'Sign-in' }).click();
    await page.getByRole('button', { name: 'Continue' }).click();
    await shows('Logged in as ann');
    assert.deepEqual(await page.locator('tbody a').allTextContents(), ['billing.invoices']);
  });

  await t.test('goes on while the issuer is down', async () => {
    server.close().closeAllConnections();
    await page.getByRole('link', { name: 'billing.invoices' }).click();
    await page.getByRole('button', { name: 'Pause' }).click();
    await page.getByRole('button', { name: 'Resume' }).waitFor();
    assert.equal((await page.goto(`${site}/admin/messages?name=payroll`))?.status(), 403);
  });
});
