import { randomUUID } from 'node:crypto';
import type { RestRequest } from './connect/rest.ts';

type Post = Required<Pick<RestRequest, 'method' | 'headers' | 'body'>>;

export function postJson(body: object): Post {
  return { method: 'POST', headers: { 'Content-Type': 'application/json' }, body: JSON.stringify(body) };
}

/** An upload in one request: a resource, and then the file that goes with it. */
export function postWithFile(resource: object, contentType: string, file: Uint8Array[]): Post {
  const boundary = randomUUID();
  const opening = (type: string): string => `--${boundary}\r\nContent-Type: ${type}\r\n\r\n`;
  const head = `${opening('application/json; charset=UTF-8')}${JSON.stringify(resource)}\r\n${opening(contentType)}`;
  const body = Buffer.concat([Buffer.from(head), ...file, Buffer.from(`\r\n--${boundary}--`)]);
  return { method: 'POST', headers: { 'Content-Type': `multipart/related; boundary=${boundary}` }, body };
}
