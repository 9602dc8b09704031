import { randomUUID } from 'node:crypto';
import type { FileMetadata } from '@google-cloud/storage';
import { shareNext } from '../coalesce.ts';
import { type Bucket, ObjectGone, type ObjectInfo, type Objects, type WriteOptions } from '../ports/objects.ts';
import type { Clients } from './clients.ts';
import type { Deployment } from './deployment.ts';
import { isMissingBucket, needing, withGrant } from './grants.ts';
import { codeOf, unlessStatus, withRetries, writeWithRetries } from './retries.ts';
import { BLOCK_BYTES, type Download, openStorageApi, type StorageApi } from './storage-api.ts';

const READER = 'storage.objectViewer';
const WRITER = 'storage.objectUser';

/** Cloud Storage. */
export function openGoogleObjects({ buckets }: Deployment, clients: Pick<Clients, 'storage'>): Objects {
  const api = openStorageApi(clients);
  const bucket = (name: string): Bucket => openBucket(api, name);
  return { flags: bucket(buckets.flags), raw: bucket(buckets.raw), work: bucket(buckets.work), names: buckets, bucket };
}

/** A bucket that is gone is answered with 404 too, and must not pass for an empty one. */
const isAbsence = (error: unknown): boolean => codeOf(error) === 404 && !isMissingBucket(error);

function unlessAbsent<T>(reply: Promise<T>): Promise<T | undefined> {
  return reply.catch((error: unknown) => {
    if (isAbsence(error)) return undefined;
    throw error;
  });
}

function openBucket(api: StorageApi, bucket: string): Bucket {
  // The parents of a wide join finish together, and each of their events asks for the same list.
  const list = shareNext((prefix) => listAll(api, bucket, prefix));
  const reading = <T>(reply: Promise<T>): Promise<T> => needing(READER, `gs://${bucket}`, reply);
  return {
    uri: (name) => `gs://${bucket}/${name}`,

    async stat(name) {
      if (!isObjectName(name)) return undefined;
      const object = await reading(withRetries(() => unlessAbsent(api.get(bucket, name))));
      return object && infoOf(object);
    },

    async read(name) {
      if (!isObjectName(name)) return undefined;
      const object = await reading(withRetries(() => unlessAbsent(api.download(bucket, name))));
      return object && { body: Buffer.concat(object.body), generation: String(object.headers['x-goog-generation']) };
    },

    stream: (name, generation, range) => streamBlocks(api, { bucket, name, generation }, range),
    write: (name, body, options) => needing(WRITER, `gs://${bucket}`, write(api, { bucket, name }, body, options)),

    async delete(name, ifGeneration) {
      try {
        await withRetries(() => unlessStatus([404], api.delete(bucket, name, ifGeneration)));
        return true;
      } catch (error) {
        if (codeOf(error) === 412) return false;
        throw withGrant(error, WRITER, `gs://${bucket}`);
      }
    },

    list: async (prefix) => [...(await reading(list(prefix)))],
  };
}

/**
 * Storage answers an invalid name with an error and not with 404, so a mistyped message would be delivered for ever.
 */
function isObjectName(name: string): boolean {
  return /^[^\r\n]+$/.test(name) && Buffer.byteLength(name) <= 1024;
}

async function listAll(api: StorageApi, bucket: string, prefix: string): Promise<ObjectInfo[]> {
  const objects: ObjectInfo[] = [];
  const fields = 'items(name,generation,size,timeCreated,md5Hash,crc32c),nextPageToken';
  let pageToken: string | undefined;
  do {
    const page = await withRetries(() => api.list(bucket, { prefix, pageToken, fields }));
    objects.push(...(page.items ?? []).map(infoOf));
    pageToken = page.nextPageToken;
  } while (pageToken);
  return objects;
}

function infoOf({ name = '', generation, size, timeCreated = '', md5Hash, crc32c }: FileMetadata): ObjectInfo {
  const checksums = { ...(md5Hash && { hash: md5Hash }), ...(crc32c && { crc32c }) };
  return { name, generation: String(generation), size: Number(size), createdAt: Date.parse(timeCreated), ...checksums };
}

/** Each block is a request of its own, so a broken connection costs one block, and a slow reader holds none open. */
async function* streamBlocks(
  api: StorageApi,
  { bucket, name, generation }: { bucket: string; name: string; generation: string },
  { start, end = Infinity }: { start: number; end?: number } = { start: 0 },
): AsyncIterable<Uint8Array> {
  function fetchFrom(offset: number): Promise<Download | undefined> {
    const range = `bytes=${offset}-${Math.min(offset + BLOCK_BYTES, end) - 1}`;
    // 416: the range starts past the object's end.
    const block = withRetries(() => unlessStatus([416], api.download(bucket, name, { generation, range })));
    // This block is fetched ahead, and the reader may stop before it awaits it.
    block.catch(() => {});
    return block;
  }

  try {
    for (let offset = start, next = start < end ? fetchFrom(start) : undefined; next;) {
      const block = await next;
      if (!block) return;
      if (block.status !== 206) return yield Buffer.concat(block.body).subarray(offset, end);
      const [, last, size] = /-(\d+)\/(\d+)$/.exec(block.headers['content-range'] ?? '') ?? [];
      if (size === undefined) throw new Error(`Cloud Storage sent a part of gs://${bucket}/${name} with no range.`);
      offset = Number(last) + 1;
      next = offset < Math.min(Number(size), end) ? fetchFrom(offset) : undefined;
      yield* block.body;
    }
  } catch (error) {
    if (isAbsence(error)) throw new ObjectGone(`gs://${bucket}/${name} was replaced or deleted.`);
    throw withGrant(error, READER, `gs://${bucket}`);
  }
}

async function write(
  api: StorageApi,
  { bucket, name }: { bucket: string; name: string },
  body: Parameters<Bucket['write']>[1],
  { ifGeneration, contentType = 'application/octet-stream' }: WriteOptions = {},
): Promise<string | undefined> {
  const token = randomUUID();
  const upload = { name, contentType, metadata: { 'noroshi-write': token }, ifGenerationMatch: ifGeneration };
  const generationOf = async (reply: Promise<FileMetadata>): Promise<string | undefined> =>
    (await unlessStatus([412], reply))?.generation?.toString();

  const pieces = await bufferIfSmall(body);
  if (!Array.isArray(pieces)) return generationOf(api.uploadInBlocks(bucket, upload, pieces));
  return writeWithRetries(
    () => generationOf(api.upload(bucket, upload, pieces)),
    async () => {
      const object = await unlessStatus([404], api.get(bucket, name));
      return object?.metadata?.['noroshi-write'] === token ? String(object.generation) : undefined;
    },
  );
}

/** Gives a body that is in memory, or a stream no longer than a block, as an array. A longer stream stays a stream. */
async function bufferIfSmall(body: Parameters<Bucket['write']>[1]): Promise<Uint8Array[] | AsyncIterable<Uint8Array>> {
  if (typeof body === 'string') return [Buffer.from(body)];
  if (body instanceof Uint8Array) return [body];
  const source = body[Symbol.asyncIterator]();
  const held: Uint8Array[] = [];
  for (let size = 0; size <= BLOCK_BYTES;) {
    const next = await source.next();
    if (next.done) return held;
    held.push(next.value);
    size += next.value.length;
  }
  return (async function* () {
    yield* held.splice(0);
    yield* { [Symbol.asyncIterator]: () => source };
  })();
}
