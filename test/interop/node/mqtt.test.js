// MQTT with MQTT.js, over TCP, WebSocket and a port that detects the protocol.
import assert from 'node:assert/strict';
import { after, before, describe, it } from 'node:test';
import mqtt from 'mqtt';
import { Broker, HOST, differs, until } from './harness.js';

const beyondActiveMQ = { skip: differs(false, true) };

describe('MQTT.js', () => {
  /** @type {Broker} */
  let broker;
  before(async () => {
    broker = await Broker.launch(differs({ mqtt: 'mqtt', auto: 'auto', ws: 'ws' }, /** @type {Record<string, string>} */ ({ mqtt: 'mqtt', auto: 'auto' })));
  });
  after(() => broker.discard());

  /**
   * Connects a client that ends with the test, and gathers what it is sent.
   * @param {import('node:test').TestContext} t
   * @param {import('mqtt').IClientOptions} options
   */
  async function connect(t, options, connector = 'mqtt') {
    const url = `${connector === 'ws' ? 'ws' : 'mqtt'}://${HOST}:${broker.ports[connector]}`;
    const client = await mqtt.connectAsync(url, { reconnectPeriod: 0, ...options });
    t.after(() => client.endAsync(true));
    /** @type {import('mqtt').IPublishPacket[]} */
    const received = [];
    client.on('message', (_topic, _payload, packet) => received.push(packet));
    return { client, received };
  }

  for (const connector of ['mqtt', 'auto', 'ws']) {
    for (const protocolVersion of /** @type {const} */ ([4, 5])) {
      const options = connector === 'ws' || protocolVersion === 5 ? beyondActiveMQ : {};
      it(`carries bytes at each QoS over ${connector} at level ${protocolVersion}`, options, async (t) => {
        const { client, received } = await connect(t, { protocolVersion }, connector);
        const [topic, payload] = [`${connector}/${protocolVersion}`, Buffer.alloc(200_000, '\x00\xff', 'latin1')];
        await client.subscribeAsync(topic, { qos: 2 });
        for (const qos of /** @type {const} */ ([0, 1, 2])) {
          await client.publishAsync(topic, payload, { qos });
          await until('the message arrives', () => received.length > qos);
          assert.deepEqual([received[qos].qos, received[qos].payload], [qos, payload]);
        }
      });
    }
  }

  it('divides a shared subscription between its members', beyondActiveMQ, async (t) => {
    const members = [await connect(t, { protocolVersion: 5 }), await connect(t, { protocolVersion: 4 })];
    for (const { client } of members) {
      await client.subscribeAsync('$share/workers/jobs/+', { qos: 1 });
    }
    for (const job of '0123') {
      await members[0].client.publishAsync(`jobs/${job}`, job, { qos: 1 });
    }
    await until('each has two jobs', () => members.every(({ received }) => received.length === 2));
    assert.deepEqual(members.flatMap(({ received }) => received.map(({ payload }) => String(payload))).sort(), [...'0123']);
  });

  it('uses topic aliases in both directions', beyondActiveMQ, async (t) => {
    const { client, received } = await connect(t, { protocolVersion: 5, autoAssignTopicAlias: true, properties: { topicAliasMaximum: 5 } });
    /** @type {string[]} */
    const topics = [];
    client.on('message', (topic) => topics.push(topic));
    await client.subscribeAsync('long/name');
    await client.publishAsync('long/name', 'first');
    await client.publishAsync('long/name', 'second');
    await until('both arrive', () => topics.length === 2);
    assert.deepEqual([topics, received[1].properties?.topicAlias], [['long/name', 'long/name'], 1]);
  });

  it('is told why a message is refused, and why it is disconnected', beyondActiveMQ, async (t) => {
    const { client } = await connect(t, { protocolVersion: 5, clientId: 'twin' });
    await assert.rejects(client.publishAsync('$SYS/x', 'x', { qos: 1 }), { code: 0x87 });
    const told = new Promise((resolve) => client.once('disconnect', ({ reasonCode }) => resolve(reasonCode)));
    await connect(t, { protocolVersion: 5, clientId: 'twin' });
    assert.equal(await told, 0x8e);
  });
});
