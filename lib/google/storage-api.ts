// Cloud Storage's JSON API. The client's `File` sets up a pipeline of streams for the smallest object, and when a
// download is left unfinished it closes every connection of the process. So only a large upload loads the client.
import { createHash } from 'node:crypto';
import { pipeline } from 'node:stream/promises';
import type { FileMetadata, Storage } from '@google-cloud/storage';
import pLimit from 'p-limit';
import type { Clients } from './clients.ts';
import { withoutRequest } from './connect/failures.ts';
import type { HttpReply } from './connect/http.ts';
import type { Rest, RestRequest } from './connect/rest.ts';
import { postWithFile } from './request-bodies.ts';

/** The most that one request carries of a streamed object. A multiple of 256 KiB, as resumable uploads need. */
export const BLOCK_BYTES = 8 << 20;
const REQUESTS_AT_ONCE = 32;

type Query = Record<string, string | undefined>;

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
  /** A range comes with the status 206. */
  download(bucket: string, name: string, part?: { generation: string; range: string }): Promise<HttpReply>;
  upload(bucket: string, upload: Upload, body: Uint8Array[]): Promise<FileMetadata>;
  /** For a body too large to hold. The client retries each block. */
  uploadInBlocks(bucket: string, upload: Upload, body: AsyncIterable<Uint8Array>): Promise<FileMetadata>;
}

export function openStorageApi(clients: Pick<Clients, 'rest' | 'storage'>): StorageApi {
  const limit = pLimit(REQUESTS_AT_ONCE);
  const inTurn = <T>(call: (rest: Rest) => Promise<T>): Promise<T> => limit(async () => call(await clients.rest()));
  const send = <T>(request: RestRequest): Promise<T> => inTurn((rest) => rest.json<T>('storage', request));

  return {
    get: (bucket, name) => send({ path: objectPath(bucket, name) }),
    list: (bucket, query) => send({ path: objectsPath(bucket), query }),
    delete: (bucket, name, ifGenerationMatch) =>
      send({ method: 'DELETE', path: objectPath(bucket, name), query: { ifGenerationMatch } }),
    download(bucket, name, part) {
      const query = { alt: 'media', generation: part?.generation };
      const request = { path: objectPath(bucket, name), query, headers: part && { Range: part.range } };
      return inTurn((rest) => rest.bytes('storage', request));
    },
    upload: (bucket, { ifGenerationMatch, ...resource }, body) =>
      inTurn((rest) => {
        // With this, the service refuses a body that was damaged on its way.
        const md5Hash = body.reduce((hash, piece) => hash.update(piece), createHash('md5')).digest('base64');
        return rest.json('storage', {
          path: `upload/${objectsPath(bucket)}`,
          query: { uploadType: 'multipart', ifGenerationMatch },
          ...postWithFile({ ...resource, md5Hash }, resource.contentType, body),
        });
      }),
    uploadInBlocks: async (bucket, upload, body) => uploadInBlocks(await clients.storage(), bucket, upload, body),
  };
}

const objectsPath = (bucket: string): string => `storage/v1/b/${bucket}/o`;
const objectPath = (bucket: string, name: string): string => `${objectsPath(bucket)}/${encodeURIComponent(name)}`;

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
