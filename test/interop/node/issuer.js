// An OpenID Connect provider on loopback. It is oidc-provider, which shares no code with the broker.
import assert from 'node:assert/strict';
import { generateKeyPairSync, randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import Provider from 'oidc-provider';
import { HOST } from './harness.js';

export const AUDIENCE = 'urn:godwit';
const SECRET = 'for the tests';
/** The clients, each of which is in the group "apps", and how many seconds their tokens last. */
const LIFETIMES = { app: 3600, brief: 3 };

export class Issuer {
  url = '';
  /** @type {import('node:http').RequestListener | undefined} */
  #handle;
  #server = createServer((request, response) => this.#handle?.(request, response));

  /** Starts an issuer, which the caller stops. */
  static async start() {
    const issuer = new Issuer();
    await once(issuer.#server.listen(0, HOST), 'listening');
    issuer.url = `http://${HOST}:${/** @type {import('node:net').AddressInfo} */ (issuer.#server.address()).port}`;
    issuer.rotate();
    return issuer;
  }

  /** Replaces the key. */
  rotate() {
    const key = generateKeyPairSync('rsa', { modulusLength: 2048 }).privateKey.export({ format: 'jwk' });
    this.#handle = new Provider(this.url, {
      jwks: { keys: [{ ...key, kid: randomUUID() }] },
      clients: Object.keys(LIFETIMES).map((id) => (
        { client_id: id, client_secret: SECRET, grant_types: ['client_credentials'], redirect_uris: [], response_types: [] })),
      ttl: { ClientCredentials: (_context, _token, client) => Reflect.get(LIFETIMES, client.clientId) },
      extraTokenClaims: () => ({ groups: ['apps'] }),
      features: {
        devInteractions: { enabled: false },
        clientCredentials: { enabled: true },
        resourceIndicators: { getResourceServerInfo: (_context, audience) => ({ scope: '', audience, accessTokenFormat: 'jwt' }) },
      },
    }).callback();
  }

  /**
   * Fetches an access token with a client's own credentials.
   * @param {keyof LIFETIMES} client
   * @returns {Promise<string>}
   */
  async token(client, resource = AUDIENCE) {
    const body = new URLSearchParams({ grant_type: 'client_credentials', client_id: client, client_secret: SECRET, resource });
    const answer = await (await fetch(`${this.url}/token`, { method: 'POST', body })).json();
    assert.ok(answer.access_token, JSON.stringify(answer));
    return answer.access_token;
  }

  /** Closes the port, if it is open. */
  stop() {
    this.#server.close();
    this.#server.closeAllConnections();
  }
}
