// The broker under test as a child process, on free loopback ports.
import assert from 'node:assert/strict';
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtemp, readFile, rm, writeFile } from 'node:fs/promises';
import { connect, createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';

export const HOST = '127.0.0.1';
/** How many milliseconds a test waits for what must happen. */
export const PATIENCE = 30_000;
/** Ends a browser's test that hangs. Each of its steps has its own PATIENCE, so this is no measure of speed. */
export const BROWSER_TIMEOUT = 40 * PATIENCE;
export const PASSWORD = 'for the tests';

/** @param {string} name */
const inInterop = (name) => fileURLToPath(new URL(`../${name}`, import.meta.url));

/**
 * Picks the expected result where Godwit differs from ActiveMQ on purpose.
 * @template T
 * @param {T} godwit
 * @param {T} activemq
 */
export const differs = (godwit, activemq) => (process.env.INTEROP_BROKER === 'activemq' ? activemq : godwit);

/**
 * Polls a condition, and fails the test if it does not come true.
 * @param {string} what
 * @param {() => unknown} condition
 */
export async function until(what, condition) {
  const deadline = Date.now() + PATIENCE;
  while (!(await condition())) {
    assert.ok(Date.now() < deadline, `gave up waiting until ${what}`);
    await sleep(10);
  }
}

/** @param {string} program */
const which = (program) => execFileSync('which', [program], { encoding: 'utf8' }).trim();

/**
 * Starts the installed Chromium, or the Firefox that FIREFOX names, headless. It can reach nothing but this machine.
 * @param {string} alias a further name for this machine
 */
export async function launchBrowser(alias = 'localhost') {
  const { chromium, firefox } = await import('playwright-core');
  if (process.env.FIREFOX) {
    return firefox.launch({
      channel: 'moz-firefox', // This drives a stock Firefox, over WebDriver BiDi.
      executablePath: which(process.env.FIREFOX),
      firefoxUserPrefs: { 'network.proxy.type': 0, 'network.dns.disabled': true, 'network.dns.localDomains': alias },
    });
  }
  return chromium.launch({
    executablePath: which(process.env.CHROMIUM ?? 'chromium'),
    args: ['--no-proxy-server', `--host-resolver-rules=MAP ${alias} ${HOST}, MAP * ~NOTFOUND, EXCLUDE ${HOST}`],
  });
}

/** @param {string[]} names */
async function freePorts(names) {
  const servers = names.map(() => createServer().listen(0, HOST));
  await Promise.all(servers.map((server) => once(server, 'listening')));
  const ports = servers.map((server) => /** @type {import('node:net').AddressInfo} */ (server.address()).port);
  await Promise.all(servers.map((server) => once(server.close(), 'close')));
  return Object.fromEntries(names.map((name, i) => [name, ports[i]]));
}

/** @param {number} port */
function accepts(port) {
  const probe = connect(port, HOST);
  return once(probe, 'connect').then(() => true, () => false).finally(() => probe.destroy());
}

/** A broker that keeps its ports and data through restarts. */
export class Broker {
  /** All that it has logged. */
  log = '';
  /** @type {import('node:child_process').ChildProcess | undefined} */
  #process;

  /**
   * @param {string} home
   * @param {Record<string, number>} ports by the connector's name
   */
  constructor(home, ports) {
    this.home = home;
    this.ports = ports;
  }

  /**
   * Starts a broker, which the caller discards.
   * @param {Record<string, string>} connectors names, and schemes with their options, such as "ws?maximumConnections=5"
   * @param {string} elements further children of the broker element, such as plugins
   * @param {{http?: boolean}} options whether to open Godwit's HTTP port, as ports.http, with PASSWORD for both users
   */
  static async launch(connectors, elements = '', { http = false } = {}) {
    const ports = await freePorts([...Object.keys(connectors), ...(http ? ['http'] : [])]);
    const broker = new Broker(await mkdtemp(join(tmpdir(), 'godwit-interop-')), ports);
    const xml = Object.entries(connectors).map(([name, connector]) => {
      const uri = connector.replace(/^[^?]*/, `$&://${HOST}:${broker.ports[name]}`).replaceAll('&', '&amp;');
      return `<transportConnector name="${name}" uri="${uri}"/>`;
    });
    const template = await readFile(inInterop('activemq.xml.in'), 'utf8');
    const config = template.replace('@connectors@', () => xml.join('')).replace('@elements@', () => elements);
    await writeFile(join(broker.home, 'activemq.xml'), config);
    await broker.start();
    return broker;
  }

  /** Starts the process and waits until every connector accepts. */
  async start() {
    const [config, data] = [join(this.home, 'activemq.xml'), join(this.home, 'data')];
    const child = this.ports.http
      ? spawn(`${process.env.INTEROP_PROGRAM}`, ['serve', '--config', config, '--data', data, '--http', `${HOST}:${this.ports.http}`], {
        env: { ...process.env, GODWIT_ADMIN_PASSWORD: PASSWORD, GODWIT_VIEWER_PASSWORD: PASSWORD },
      })
      : spawn(inInterop('serve'), [config, data]);
    this.#process = child;
    for (const output of [child.stdout, child.stderr]) {
      output.on('data', (text) => (this.log += text));
    }
    try {
      for (const port of Object.values(this.ports)) {
        await until('the broker accepts connections', () => {
          assert.equal(child.exitCode, null, `the broker has exited:\n${this.log}`);
          return accepts(port);
        });
      }
    } catch (error) {
      await this.discard();
      throw error;
    }
  }

  /** Sends SIGKILL and waits for the process to end. */
  async kill() {
    if (this.#process?.kill('SIGKILL')) {
      await once(this.#process, 'close');
    }
  }

  /** @param {'SIGSTOP' | 'SIGCONT'} name */
  signal(name) {
    this.#process?.kill(name);
  }

  /** Kills the broker and starts it again. */
  async crashAndRestart() {
    await this.kill();
    await this.start();
  }

  /** Ends the process and deletes its data. */
  async discard() {
    await this.kill();
    await rm(this.home, { recursive: true });
  }
}
