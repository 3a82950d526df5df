// AMQP 1.0, with rhea.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { after, before, test } from 'node:test';
import rhea from 'rhea';
import { Broker, HOST, PATIENCE, until } from './harness.js';

/** @type {Broker} */
let broker;
before(async () => (broker = await Broker.launch({ amqp: 'amqp' })));
after(() => broker.discard());

/**
 * Waits for an event of rhea's, and returns its context.
 * @param {import('node:events').EventEmitter} emitter
 * @param {string} name
 * @returns {Promise<rhea.EventContext>}
 */
const event = async (emitter, name) => (await once(emitter, name, { signal: AbortSignal.timeout(PATIENCE) }))[0];

/**
 * Opens a connection that ends with the test.
 * @param {import('node:test').TestContext} t
 * @param {object} options
 */
async function connect(t, options = {}) {
  const address = { host: HOST, port: broker.ports.amqp };
  const connection = rhea.create_container().connect({ ...address, username: 'anonymous', reconnect: false, ...options });
  t.after(() => {
    connection.close();
    return event(connection, 'connection_close');
  });
  await event(connection, 'connection_open');
  return connection;
}

/**
 * Sends messages as credit allows, and waits until all are accepted.
 * @param {rhea.Connection} connection
 * @param {string | rhea.SenderOptions} target
 * @param {rhea.Message[]} messages
 */
async function send(connection, target, messages) {
  const sender = connection.open_sender(target);
  let [sent, accepted] = [0, 0];
  sender.on('accepted', () => accepted++);
  await until('all messages are accepted', () => {
    while (sent < messages.length && sender.sendable()) {
      sender.send(messages[sent++]);
    }
    return accepted === messages.length;
  });
}

/**
 * Returns a list that fills with the bodies that arrive.
 * @param {rhea.Receiver} receiver
 */
function collect(receiver) {
  /** @type {unknown[]} */
  const bodies = [];
  receiver.on('message', ({ message }) => bodies.push(message?.body));
  return bodies;
}

test('more messages than credit or the session window allow arrive in order', async (t) => {
  const connection = await connect(t, { session_buffer_size: 64 });
  const numbers = Array.from({ length: 1500 }, (_, i) => i);
  const bodies = collect(connection.open_receiver('many'));
  await send(await connect(t), 'many', numbers.map((body) => ({ body, durable: true })));
  await until('all have arrived', () => bodies.length === numbers.length);
  assert.deepEqual(bodies, numbers);
});

test('a large message crosses small frames', async (t) => {
  const connection = await connect(t, { max_frame_size: 1024 });
  const body = 'large'.repeat(60_000);
  await send(connection, 'large', [{ body }]);
  assert.equal((await event(connection.open_receiver('large'), 'message')).message?.body, body);
});

test('a drain brings what a selector matches, and returns the rest of the credit', async (t) => {
  const connection = await connect(t);
  await send(connection, 'drain', [1, 2, 3].map((n) => ({ body: n, application_properties: { n } })));
  const source = { address: 'drain', filter: rhea.filter.selector('n <> 2') };
  const receiver = connection.open_receiver({ source, credit_window: 0 });
  const bodies = collect(receiver);
  await event(receiver, 'receiver_open');
  receiver.add_credit(10);
  receiver.drain_credit();
  await event(receiver, 'receiver_drained');
  await until('both have arrived', () => bodies.length === 2);
  assert.deepEqual(bodies, [1, 3]);
  assert.equal(receiver.has_credit(), false);
});

test('the anonymous relay reaches a dynamic queue', async (t) => {
  const receiver = (await connect(t)).open_receiver({ source: { address: '', dynamic: true } });
  const bodies = collect(receiver);
  await event(receiver, 'receiver_open');
  await send(await connect(t), { target: {} }, [{ to: receiver.source.address, body: { answer: 42 } }]);
  await until('the reply has arrived', () => bodies.length === 1);
  assert.deepEqual(bodies, [{ answer: 42 }]);
});
