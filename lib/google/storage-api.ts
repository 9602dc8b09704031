// Cloud Storage's JSON API, through the client's authenticated requests. Its `File` sets up a pipeline of streams for
// the smallest object, and when a download is left unfinished it closes every connection of the process.
import { createHash } from 'node:crypto';
import type { Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import type { FileMetadata, Storage } from '@google-cloud/storage';
import pLimit from 'p-limit';
import { ServiceError } from '../service-error.ts';
import type { Clients } from './clients.ts';
import { withoutRequest, withTimeout } from './retries.ts';

/** The most that one request carries of a streamed object. A multiple of 256 KiB, as resumable uploads need. */
export const BLOCK_BYTES = 8 << 20;
const REQUESTS_AT_ONCE = 32;

type Query = Record<string, string | undefined>;

export interface Download {
  /** 206 for a range. */
  status: number;
  headers: Record<string, string | undefined>;
  body: Buffer[];
}

export interface Upload {
  name: string;
  contentType: string;
  metadata: Record<string, string>;
  ifGenerationMatch: string | undefined;
}

/** Each method makes one try, and throws an error whose `code` is the HTTP status. */
export interface StorageApi {
  get(bucket: string, name: string): Promise<FileMetadata>;
  list(bucket: string, query: Query): Promise<{ items?: FileMetadata[]; nextPageToken?: string }>;
  delete(bucket: string, name: string, ifGenerationMatch: string | undefined): Promise<unknown>;
  download(bucket: string, name: string, part?: { generation: string; range: string }): Promise<Download>;
  upload(bucket: string, upload: Upload, body: Uint8Array[]): Promise<FileMetadata>;
  /** For a body too large to hold. The client retries each block. */
  uploadInBlocks(bucket: string, upload: Upload, body: AsyncIterable<Uint8Array>): Promise<FileMetadata>;
}

export function openStorageApi(clients: Pick<Clients, 'storage'>): StorageApi {
  const limit = pLimit(REQUESTS_AT_ONCE);

  async function send<T>(call: (storage: Storage) => Promise<T>): Promise<T> {
    const { single } = await clients.storage();
    return limit(() => withTimeout(call(single)));
  }

  return {
    get: (bucket, name) => send((storage) => request(storage, { uri: objectPath(bucket, name, {}) })),
    list: (bucket, query) => send((storage) => request(storage, { uri: withQuery(`b/${bucket}/o`, query) })),
    delete: (bucket, name, ifGenerationMatch) =>
      send((storage) => request(storage, { method: 'DELETE', uri: objectPath(bucket, name, { ifGenerationMatch }) })),
    download: (bucket, name, part) =>
      send((storage) => {
        const uri = objectPath(bucket, name, { alt: 'media', generation: part?.generation });
        // Without Accept-Encoding, an object stored as gzip would come decompressed and its range be ignored.
        return download(storage, uri, { 'Accept-Encoding': 'gzip', ...(part && { Range: part.range }) });
      }),
    upload: (bucket, { ifGenerationMatch, ...resource }, body) =>
      send((storage) => {
        const path = `${storage.apiEndpoint}/upload/storage/v1/b/${bucket}/o`;
        const uri = withQuery(path, { uploadType: 'multipart', ifGenerationMatch });
        return request(storage, { method: 'POST', uri, ...multipart(resource, body) });
      }),
    uploadInBlocks: async (bucket, upload, body) =>
      uploadInBlocks((await clients.storage()).retrying, bucket, upload, body),
  };
}

// The client would put the project in place of `{{projectId}}` in a query that it was left to encode.
function withQuery(path: string, query: Query): string {
  const pairs = Object.entries(query).flatMap(([key, value]) => (value ? `${key}=${encodeURIComponent(value)}` : []));
  return pairs.length > 0 ? `${path}?${pairs.join('&')}` : path;
}

function objectPath(bucket: string, name: string, query: Query): string {
  return withQuery(`b/${bucket}/o/${encodeURIComponent(name)}`, query);
}

function request<T>(storage: Storage, options: Parameters<Storage['request']>[0]): Promise<T> {
  return new Promise((resolve, reject) => {
    storage.request(options, (error, body) => (error ? reject(error) : resolve(body as T)));
  });
}

function download(storage: Storage, uri: string, headers: Record<string, string>): Promise<Download> {
  return new Promise((resolve, reject) => {
    const body: Buffer[] = [];
    let response: { statusCode: number; headers: Download['headers'] } = { statusCode: 0, headers: {} };
    (storage.requestStream({ uri, headers }) as unknown as Readable)
      .on('response', (head: typeof response) => (response = head))
      .on('data', (piece: Buffer) => body.push(piece))
      .on('error', reject)
      .on('end', () => {
        const { statusCode: status, headers } = response;
        const missing = Number(headers['content-length'] ?? 0) - body.reduce((sum, { length }) => sum + length, 0);
        if (status >= 300) reject(new ServiceError(Buffer.concat(body).toString(), status));
        else if (status === 0 || missing > 0)
          reject(new ServiceError(`The download of ${uri} broke off.`, 'ECONNRESET'));
        else resolve({ status, headers, body });
      });
  });
}

/** With `md5Hash`, the service refuses a body that was damaged on its way. */
function multipart(resource: Omit<Upload, 'ifGenerationMatch'>, body: Uint8Array[]) {
  const md5 = body.reduce((hash, piece) => hash.update(piece), createHash('md5')).digest();
  // The boundary must not occur in the body, and a body cannot contain its own hash.
  const boundary = md5.toString('hex');
  const head = [
    `--${boundary}\r\nContent-Type: application/json; charset=UTF-8\r\n\r\n`,
    JSON.stringify({ ...resource, md5Hash: md5.toString('base64') }),
    `\r\n--${boundary}\r\nContent-Type: ${resource.contentType}\r\n\r\n`,
  ];
  return {
    headers: { 'Content-Type': `multipart/related; boundary=${boundary}` },
    body: Buffer.concat([Buffer.from(head.join('')), ...body, Buffer.from(`\r\n--${boundary}--`)]),
  };
}

async function uploadInBlocks(storage: Storage, bucket: string, upload: Upload, body: AsyncIterable<Uint8Array>) {
  const file = storage.bucket(bucket).file(upload.name);
  const { contentType, metadata, ifGenerationMatch } = upload;
  const sink = file.createWriteStream({
    metadata: { contentType, metadata },
    preconditionOpts: ifGenerationMatch === undefined ? undefined : { ifGenerationMatch },
    chunkSize: BLOCK_BYTES,
    validation: 'md5',
  });
  await pipeline(body, sink).catch((error: unknown) => {
    throw withoutRequest(error);
  });
  return file.metadata;
}
