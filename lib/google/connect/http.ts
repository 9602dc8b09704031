// One HTTP exchange on Node's own client. The `fetch` that Google's libraries use takes twice the CPU for a request.
import http from 'node:http';
import https from 'node:https';
import { ServiceError } from '../../service-error.ts';
import { REQUEST_TIMEOUT_MS } from './failures.ts';

const MOST_REDIRECTS = 5;
const POOL = { keepAlive: true, timeout: REQUEST_TIMEOUT_MS };
const AGENTS: Record<string, http.Agent> = { 'http:': new http.Agent(POOL), 'https:': new https.Agent(POOL) };

export interface HttpRequest {
  url: URL;
  method: string;
  headers: Record<string, string>;
  body: string | Buffer | undefined;
  /** A proxy's. */
  agent?: http.Agent;
  signal?: AbortSignal;
}

export interface HttpReply {
  status: number;
  headers: http.IncomingHttpHeaders;
  /** As it was sent, so not decompressed. */
  body: Buffer[];
}

/** Follows redirects, since Cloud Storage may answer with one. The token goes only to the host it was meant for. */
export async function exchange(request: HttpRequest, redirects = 0): Promise<HttpReply> {
  const reply = await send(request);
  const { status, headers } = reply;
  const isRedirect = status === 307 || status === 308 || (request.method === 'GET' && status >= 301 && status <= 303);
  if (!isRedirect || headers.location === undefined || redirects === MOST_REDIRECTS) return reply;
  const url = new URL(headers.location, request.url);
  const { authorization: _, ...anonymous } = request.headers;
  const onward = url.origin === request.url.origin ? request.headers : anonymous;
  return exchange({ ...request, url, headers: onward }, redirects + 1);
}

/** Follows no redirect. */
export function send({ url, body, agent = AGENTS[url.protocol], ...options }: HttpRequest): Promise<HttpReply> {
  return new Promise((resolve, reject) => {
    const outgoing = (url.protocol === 'http:' ? http : https).request(url, { ...options, agent }, (incoming) => {
      const pieces: Buffer[] = [];
      incoming
        .on('data', (piece: Buffer) => pieces.push(piece))
        .on('error', () => reject(new ServiceError(`The reply from ${url.host} broke off.`, 'ECONNRESET')))
        .on('end', () => resolve({ status: incoming.statusCode ?? 0, headers: incoming.headers, body: pieces }));
    });
    outgoing
      .on('timeout', () => outgoing.destroy(new ServiceError(`${url.host} stopped answering.`, 'ETIMEDOUT')))
      .on('error', reject)
      .end(body);
  });
}
