// Requests to Google's JSON APIs, against servers that answer as a service, or something on the way to it, might.
import { createServer, type IncomingHttpHeaders, type RequestListener } from 'node:http';
import { inspect } from 'node:util';
import { gzipSync } from 'node:zlib';
import { GoogleAuth, OAuth2Client, PassThroughClient } from 'google-auth-library';
import { expect, onTestFinished, test, vi } from 'vitest';
import { REQUEST_TIMEOUT_MS } from '../../lib/google/connect/failures.ts';
import { connect } from '../../lib/google/connect/rest.ts';
import { isTransient } from '../../lib/google/retries.ts';
import { loopback } from '../stand-ins/loopback.ts';

function serve(answer: RequestListener) {
  const server = loopback(() => createServer(answer));
  onTestFinished(server.close);
  return server.listen();
}

const get = (storage: string, headers = {}) => connect('p', { storage }).json('storage', { path: 'x', headers });

test("only BigQuery's token may read Drive, and missing credentials say how to sign in", async () => {
  // No client is given out, so nothing is sent.
  const missing = new Error('Could not load the default credentials.');
  const getClient = vi.spyOn(GoogleAuth.prototype, 'getClient').mockRejectedValue(missing);
  onTestFinished(() => getClient.mockRestore());
  for (const service of ['bigquery', 'storage'] as const)
    await expect(connect('p', {}).json(service, { path: 'x' })).rejects.toThrow('gcloud auth application-default');
  expect(getClient.mock.contexts).toMatchObject([
    { scopes: ['https://www.googleapis.com/auth/bigquery', 'https://www.googleapis.com/auth/drive.readonly'] },
    { scopes: 'https://www.googleapis.com/auth/cloud-platform' },
  ]);
});

test('the token and the quota project are sent, and an error holds neither the token nor the body', async () => {
  const signedIn = new OAuth2Client({ credentials: { access_token: 's3cret' }, quotaProjectId: 'payer' });
  const request = vi.spyOn(PassThroughClient.prototype, 'request');
  request.mockImplementation((options) => signedIn.request(options));
  onTestFinished(() => request.mockRestore());
  let seen: IncomingHttpHeaders | undefined;
  const storage = await serve(({ headers, socket }) => ((seen = headers), socket.destroy()));
  const sent = connect('p', { storage }).json('storage', { method: 'POST', path: 'x', body: 's3cret rows' });
  const error = await sent.catch((thrown: unknown) => thrown);
  expect(seen).toMatchObject({ authorization: 'Bearer s3cret', 'x-goog-user-project': 'payer' });
  expect(error).toMatchObject({ code: 'ECONNRESET' });
  expect(inspect(error, { depth: Infinity })).not.toContain('s3cret');
});

test('a compressed reply is read', async () => {
  const at = await serve((_, reply) => reply.setHeader('content-encoding', 'gzip').end(gzipSync('{"a":"売上"}')));
  expect(await get(at)).toEqual({ a: '売上' });
});

test('a redirect is followed, and the token stays with its host', async () => {
  const seen: IncomingHttpHeaders[] = [];
  const other = await serve(({ headers }, reply) => (seen.push(headers), reply.end('{"a":1}')));
  const at = await serve(({ url, headers }, reply) => {
    seen.push(headers);
    if (url === '/x') reply.writeHead(303, { location: '/download/x' }).end();
    else reply.writeHead(307, { location: `http://${other}/x` }).end();
  });
  expect(await get(at, { Authorization: 'Bearer t' })).toEqual({ a: 1 });
  expect(seen.map(({ authorization }) => authorization)).toEqual(['Bearer t', 'Bearer t', undefined]);
});

const ERRORS = [{ message: 'One.', reason: 'invalid' }, { message: 'Two.' }];

test.each([
  [400, JSON.stringify({ error: { message: 'One.', errors: ERRORS } }), { message: 'One.\nTwo.', reason: 'invalid' }],
  [404, 'No such object: b/x', { message: 'No such object: b/x' }],
  [503, '', { message: 'HTTP status 503' }],
  [302, '', { message: 'HTTP status 302' }],
  [200, '<p>a secret</p>', { message: "The reply of Google's storage API is not JSON.", code: 502 }],
])('the reply %i %j is an error', async (status, body, error) => {
  const at = await serve((_, reply) => reply.writeHead(status, { location: '/x' }).end(body));
  await expect(get(at)).rejects.toMatchObject({ code: status, ...error });
});

test('a connection that is cut, closed or silent may be tried again', async () => {
  const cut = await serve((_, reply) =>
    reply.writeHead(200, { 'content-length': 9 }).write('{', () => reply.destroy()),
  );
  await expect(get(cut)).rejects.toSatisfy(isTransient);
  await expect(get(await serve(({ socket }) => socket.destroy()))).rejects.toSatisfy(isTransient);

  const silent = await serve(() => vi.advanceTimersByTime(REQUEST_TIMEOUT_MS));
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] });
  onTestFinished(() => void vi.useRealTimers());
  await expect(get(silent)).rejects.toMatchObject({ code: 'ETIMEDOUT' });
});

test("a request goes through the machine's proxy", async () => {
  const tunnels: unknown[] = [];
  const proxy = loopback(() =>
    createServer().on('connect', ({ url }, socket) => {
      tunnels.push(url);
      socket.end('HTTP/1.1 407 Proxy Authentication Required\r\nContent-Length: 0\r\n\r\n');
    }),
  );
  onTestFinished(proxy.close);
  onTestFinished(() => void vi.unstubAllEnvs());
  vi.stubEnv('HTTPS_PROXY', `http://${await proxy.listen()}`).stubEnv('NO_PROXY', '');
  const at = await serve((_, reply) => reply.end());
  await expect(get(at)).rejects.toMatchObject({ code: 407 });
  expect(tunnels).toEqual([at]);
});
