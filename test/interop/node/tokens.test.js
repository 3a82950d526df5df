// The tokens of an independent issuer as passwords.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { after, before, describe, it } from 'node:test';
import mqtt from 'mqtt';
import rhea from 'rhea';
import { Broker, HOST, PATIENCE, differs } from './harness.js';
import { AUDIENCE, Issuer } from './issuer.js';

describe('tokens', { skip: differs(false, true), timeout: PATIENCE }, () => {
  /** @type {Issuer} */
  let issuer;
  /** @type {Broker} */
  let broker;

  before(async () => {
    issuer = await Issuer.start();
    broker = await Broker.launch({ auto: 'auto' }, `<plugins>
      <oidcAuthenticationPlugin issuer="${issuer.url}" audience="${AUDIENCE}"/>
      <authorizationPlugin><map><authorizationMap><authorizationEntries>
        <authorizationEntry topic=">" read="apps" write="apps" admin="apps"/>
      </authorizationEntries></authorizationMap></map></authorizationPlugin>
    </plugins>`);
  });

  after(async () => {
    issuer.stop();
    await broker.discard();
  });

  /** @param {string} password */
  const logIn = (password) => mqtt.connectAsync({ host: HOST, port: broker.ports.auto, username: 'any', password, reconnectPeriod: 0 });

  it('refuses a token for another service', async () => {
    await assert.rejects(logIn(await issuer.token('app', 'urn:shop')), /Not authorized/);
  });

  it('ends a connection with its token', async () => {
    const password = await issuer.token('brief');
    const connection = rhea.create_container().connect({ host: HOST, port: broker.ports.auto, username: 'any', password, reconnect: false });
    connection.on('connection_error', () => {});
    await once(connection, 'disconnected');
    const { exp } = JSON.parse(Buffer.from(password.split('.')[1], 'base64url').toString());
    assert.ok(Date.now() >= exp * 1000, 'the connection ended before its token');
    await assert.rejects(logIn(password), /Not authorized/);
  });

  it('interrupts nobody when the key changes or the issuer stops', async () => {
    const early = await logIn(await issuer.token('app'));
    await early.subscribeAsync('news', { qos: 1 });
    issuer.rotate();
    const token = await issuer.token('app');
    await (await logIn(token)).endAsync();
    issuer.stop();

    const late = await logIn(token);
    const received = new Promise((resolve) => early.once('message', (_topic, body) => resolve(body.toString())));
    await late.publishAsync('news', 'still here', { qos: 1 });
    assert.equal(await received, 'still here');
    await Promise.all([early.endAsync(), late.endAsync()]);
  });
});
