// A stand-in for Cloud Storage's JSON API, in memory.
import { createHash, randomUUID } from 'node:crypto';
import { gunzipSync } from 'node:zlib';
import { CRC32C } from '@google-cloud/storage';
import type { Message } from '../../lib/ports/bus.ts';
import { ApiError, type Reply, type Request, type Route, serveJsonApi } from './json-api.ts';
import type { Call } from './loopback.ts';

export interface StorageOptions {
  buckets: string[];
  /** What the buckets hold at the start. */
  objects?: { bucket: string; name: string; content: string }[];
  calls?: Call[];
  /** Gets each change as Cloud Storage would publish it. */
  notify?: (message: Message) => void;
  pageSize?: number;
}

type Query = Record<string, string>;
type StoredObject = { body: Buffer; resource: Record<string, any> };

export type StorageStandIn = ReturnType<typeof createStorage>;

export function createStorage({ buckets, objects = [], calls = [], notify, pageSize = 1000 }: StorageOptions) {
  let listener: StorageOptions['notify'];
  const store = createStore(buckets, (message) => listener?.(message));
  for (const { bucket, name, content } of objects) store.put(bucket, { name }, Buffer.from(content), {});
  listener = notify;
  const object = '/storage/v1/b/(?<resource>[^/]+)/o/(?<name>[^/]+)$';
  const routes: Route[] = [
    {
      method: 'objects.get',
      pattern: new RegExp(`^GET ${object}`),
      handle({ path, query, headers }) {
        const found = store.get(path.resource, path.name, query.generation);
        return query.alt === 'media' ? media(found, headers) : { json: found.resource };
      },
    },
    {
      method: 'objects.delete',
      pattern: new RegExp(`^DELETE ${object}`),
      handle({ path, query }) {
        store.delete(path.resource, path.name, query);
        return { status: 204 };
      },
    },
    {
      method: 'objects.list',
      pattern: /^GET \/storage\/v1\/b\/(?<resource>[^/]+)\/o$/,
      handle({ path, query: { prefix = '', pageToken = '', fields = '' } }) {
        const after = Buffer.from(pageToken, 'base64');
        const rest = store.list(path.resource, prefix).filter(({ name }) => after.compare(Buffer.from(name)) < 0);
        const asked = /items\((.*)\)/.exec(fields)?.[1].split(',');
        const trimmed = (item: object) =>
          asked ? Object.fromEntries(asked.map((field) => [field, item[field]])) : item;
        const items = rest.slice(0, pageSize);
        const nextPageToken = rest.length > pageSize ? Buffer.from(items.at(-1)!.name).toString('base64') : undefined;
        return { json: items.length > 0 ? { items: items.map(trimmed), nextPageToken } : {} };
      },
    },
    ...uploadRoutes(store),
  ];
  return {
    ...serveJsonApi('storage', routes, calls),
    deleteBucket: store.deleteBucket,
    /** The bytes at a `gs://` address. */
    bytesAt: (uri: string): Buffer => {
      const [, bucket = '', name = ''] = /^gs:\/\/([^/]+)\/(.+)$/s.exec(uri) ?? [];
      return store.get(bucket, name).body;
    },
  };
}

function createStore(bucketNames: string[], notify: StorageOptions['notify']) {
  const buckets = new Map(bucketNames.map((name) => [name, new Map<string, StoredObject>()]));
  let lastGeneration = 0;

  function objectsOf(bucket: string) {
    const objects = buckets.get(bucket);
    if (!objects) throw new ApiError(404, 'notFound', 'The specified bucket does not exist.');
    return objects;
  }

  function get(bucket: string, name: string, generation?: string) {
    const found = objectsOf(bucket).get(name);
    if (found && (generation ?? found.resource.generation) === found.resource.generation) return found;
    throw new ApiError(404, 'notFound', `No such object: ${bucket}/${name}`);
  }

  function checkPrecondition(bucket: string, name: string, { ifGenerationMatch }: Query) {
    const generation = objectsOf(bucket).get(name)?.resource.generation ?? '0';
    if ((ifGenerationMatch ?? generation) !== generation) {
      throw new ApiError(412, 'conditionNotMet', 'At least one of the pre-conditions you specified did not hold.');
    }
  }

  function announce(eventType: string, { resource }: StoredObject, more = {}) {
    const { bucket: bucketId, name: objectId, generation: objectGeneration } = resource;
    const common = { eventType, bucketId, objectId, objectGeneration, payloadFormat: 'JSON_API_V1' };
    notify?.({
      data: JSON.stringify(resource),
      attributes: { ...common, eventTime: new Date().toISOString(), ...more },
    });
  }

  return {
    get,
    deleteBucket: (bucket: string) => void buckets.delete(bucket),
    checkPrecondition,
    list: (bucket: string, prefix: string) =>
      [...objectsOf(bucket).values()]
        .map(({ resource }) => resource)
        .filter(({ name }) => name.startsWith(prefix))
        .sort((a, b) => Buffer.from(a.name).compare(Buffer.from(b.name))),
    put(bucket: string, given: Record<string, any>, body: Buffer, query: Query) {
      const name = query.name ?? given.name;
      if (!name || Buffer.byteLength(name) > 1024 || /[\r\n]/.test(name)) {
        throw new ApiError(400, 'invalid', 'The specified object name is not valid.');
      }
      checkPrecondition(bucket, name, query);
      const generation = String((lastGeneration = Math.max(lastGeneration + 1, Date.now() * 1000)));
      const facts = { bucket, name, generation, size: String(body.length), timeCreated: new Date().toISOString() };
      const stored = { body, resource: { kind: 'storage#object', ...given, ...facts, ...hashesOf(body, given) } };
      const old = objectsOf(bucket).get(name);
      objectsOf(bucket).set(name, stored);
      announce('OBJECT_FINALIZE', stored, old && { overwroteGeneration: old.resource.generation });
      if (old) announce('OBJECT_DELETE', old, { overwrittenByGeneration: generation });
      return stored.resource;
    },
    delete(bucket: string, name: string, query: Query) {
      const found = get(bucket, name, query.generation);
      checkPrecondition(bucket, name, query);
      objectsOf(bucket).delete(name);
      announce('OBJECT_DELETE', found);
    },
  };
}

function hashesOf(body: Buffer, given: Record<string, any>) {
  const md5Hash = createHash('md5').update(body).digest('base64');
  if (given.md5Hash === md5Hash) return { md5Hash };
  if (given.md5Hash) throw new ApiError(400, 'invalid', `Provided MD5 hash doesn't match calculated MD5 hash.`);
  // Slow in JavaScript, but a client that named no hash compares this one.
  const crc32c = new CRC32C();
  crc32c.update(body);
  return { md5Hash, crc32c: crc32c.toString() };
}

function media({ body, resource }: StoredObject, request: Request['headers']): Reply {
  const { generation, contentEncoding = 'identity', contentType = 'application/octet-stream' } = resource;
  const headers: Record<string, string> = { 'x-goog-generation': generation, 'content-type': contentType };
  if (contentEncoding === 'gzip') {
    if (!request['accept-encoding']?.includes('gzip')) return { headers, bytes: gunzipSync(body) };
    headers['content-encoding'] = 'gzip';
  }
  const [, first, last] = /^bytes=(\d+)-(\d*)$/.exec(request.range ?? '') ?? [];
  if (first === undefined) return { headers, bytes: body };
  if (Number(first) >= body.length)
    throw new ApiError(416, 'requestedRangeNotSatisfiable', 'Request range not satisfiable');
  const bytes = body.subarray(Number(first), last ? Number(last) + 1 : undefined);
  headers['content-range'] = `bytes ${first}-${Number(first) + bytes.length - 1}/${body.length}`;
  return { status: 206, headers, bytes };
}

function uploadRoutes(store: ReturnType<typeof createStore>): Route[] {
  const sessions = new Map<string, { given: object; query: Query; received: Buffer[]; size: number; done?: object }>();
  const upload = '/upload/storage/v1/b/(?<resource>[^/]+)/o$';

  function begin({ call, path, query, headers, body }: Request): Reply {
    const parts = query.uploadType === 'multipart' ? partsOf(headers, body) : undefined;
    call.object = query.name ?? parts?.[0].name;
    if (parts) return { json: store.put(path.resource, ...parts, query) };
    if (query.uploadType !== 'resumable') throw new ApiError(501, 'notImplemented', `No upload of ${query.uploadType}`);
    store.checkPrecondition(path.resource, query.name, query);
    const id = randomUUID();
    const given = { contentType: headers['x-upload-content-type'], ...JSON.parse(body.toString() || '{}') };
    sessions.set(id, { given, query, received: [], size: 0 });
    return { headers: { location: `http://${headers.host}/upload/storage/v1/b/${path.resource}/o?upload_id=${id}` } };
  }

  function resume({ path, query, headers, body }: Request): Reply {
    const session = sessions.get(query.upload_id)!;
    const [, first, last, total] = /^bytes (?:(\d+)-(-?\d+|\*)|\*)\/(\d+|\*)$/.exec(headers['content-range']!)!;
    if (first !== undefined) {
      if (Number(first) > session.size) throw new ApiError(400, 'invalid', 'The upload skips bytes.');
      const fresh = body.subarray(session.size - Number(first));
      session.received.push(fresh);
      session.size += fresh.length;
    }
    if (last === '*' || Number(total) === session.size) {
      session.done ??= store.put(
        path.resource,
        session.given,
        Buffer.concat(session.received.splice(0)),
        session.query,
      );
    }
    if (session.done) return { json: session.done };
    return { status: 308, headers: session.size > 0 ? { range: `bytes=0-${session.size - 1}` } : {} };
  }

  return [
    { method: 'objects.insert', pattern: new RegExp(`^POST ${upload}`), handle: begin },
    { method: 'objects.insert.block', pattern: new RegExp(`^PUT ${upload}`), handle: resume },
  ];
}

export function partsOf(headers: Request['headers'], body: Buffer): [{ name?: string }, Buffer] {
  const boundary = /^multipart\/related; boundary=(.+)$/.exec(headers['content-type'] ?? '')?.[1];
  const [middle, end] = [body.indexOf(`\r\n--${boundary}\r\n`), body.lastIndexOf(`\r\n--${boundary}--`)];
  if (middle < 0 || end < middle) throw new ApiError(400, 'invalid', 'Invalid multipart request.');
  const content = (from: number, to: number) => body.subarray(body.indexOf('\r\n\r\n', from) + 4, to);
  return [JSON.parse(content(0, middle).toString()), content(middle, end)];
}
