// STOMP with stomp.js, in a real browser over WebSocket.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { readFile } from 'node:fs/promises';
import { createServer } from 'node:http';
import { after, before, describe, it } from 'node:test';
import { Broker, HOST, PATIENCE, differs, launchBrowser } from './harness.js';

/* global window */

/** A site that is not this machine's, as far as the page and the broker can tell. The browser is told that it is. */
const FOREIGN = 'elsewhere.test';

/**
 * Runs in the page. It sends text and bytes in a transaction, acknowledges them, and waits for a heart-beat.
 * @param {{url: string, version: string}} options
 */
async function converse({ url, version }) {
  /** @type {typeof import('@stomp/stompjs')} */
  const { Client, Versions } = Reflect.get(window, 'StompJs');
  const client = new Client({
    brokerURL: url, stompVersions: new Versions([version]), reconnectDelay: 0, heartbeatIncoming: 200, heartbeatOutgoing: 0,
    heartbeatToleranceMultiplier: 100,
  });
  return new Promise((resolve) => {
    /** @type {unknown[]} */
    const received = [];
    const finish = () => resolve({ protocol: Reflect.get(client.webSocket ?? {}, 'protocol'), received });
    client.onWebSocketClose = () => resolve('closed');
    client.onStompError = (frame) => resolve(frame.headers.message);
    client.onConnect = () => {
      const destination = '/temp-queue/browser';
      client.subscribe(destination, (message) => {
        received.push(message.headers.note ? [message.body, message.headers.note] : [...message.binaryBody]);
        message.ack({ receipt: `ack-${received.length}` });
      }, { ack: 'client-individual' });
      // stomp.js watches heart-beats only from 1.1.
      client.watchForReceipt('ack-2', () => (version === '1.0' ? finish() : (client.onHeartbeatReceived = finish)));
      const transaction = client.begin();
      const headers = { transaction: transaction.id };
      client.publish({ destination, body: 'héllo 😀', headers: { ...headers, note: 'é' }, skipContentLengthHeader: true });
      client.publish({ destination, binaryBody: Uint8Array.of(0, 255, 128), headers });
      transaction.commit();
    };
    client.activate();
  });
}

describe('stomp.js in a browser', { skip: differs(false, true) && 'the ActiveMQ of this suite has no Jetty', timeout: 4 * PATIENCE }, () => {
  /** @type {Broker} */
  let broker;
  /** @type {import('playwright-core').Browser} */
  let browser;
  const site = createServer(async (_, response) => {
    const library = await readFile(new URL('node_modules/@stomp/stompjs/bundles/stomp.umd.min.js', import.meta.url));
    response.setHeader('Content-Type', 'text/html; charset=utf-8').end(`<!doctype html><script>${library}</script>`);
  });

  /** @param {string} host */
  const origin = (host) => `http://${host}:${/** @type {import('node:net').AddressInfo} */ (site.address()).port}`;

  /**
   * @param {string} host
   * @param {string} connector
   */
  async function visit(host, connector, version = '1.2') {
    const page = await browser.newPage();
    await page.goto(origin(host));
    return page.evaluate(converse, { url: `ws://${HOST}:${broker.ports[connector]}/any/path`, version }).finally(() => page.close());
  }

  before(async () => {
    await once(site.listen(0, HOST), 'listening');
    broker = await Broker.launch({ ws: 'ws', listed: `ws?websocket.allowedOrigins=${origin(FOREIGN)}` });
    browser = await launchBrowser(FOREIGN);
  });

  after(async () => {
    site.close();
    await browser?.close();
    await broker?.discard();
  });

  const received = [['héllo 😀', 'é'], [0, 255, 128]];

  for (const version of ['1.0', '1.1', '1.2']) {
    it(`exchanges text and bytes in ${version}`, async () => {
      assert.deepEqual(await visit(HOST, 'ws', version), { protocol: `v${version.replace('.', '')}.stomp`, received });
    });
  }

  it('keeps another site out of a broker without logins, unless that is listed', async () => {
    assert.equal(await visit(FOREIGN, 'ws'), 'closed');
    assert.deepEqual(await visit(FOREIGN, 'listed'), { protocol: 'v12.stomp', received });
  });
});
