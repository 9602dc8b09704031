// Cloud Storage's own traps, on the real client and the stand-in.
import { randomBytes } from 'node:crypto';
import { buffer } from 'node:stream/consumers';
import { gzipSync } from 'node:zlib';
import { expect, onTestFinished, test, vi } from 'vitest';
import { openClients } from '../../lib/google/clients.ts';
import { deploymentOf } from '../../lib/google/deployment.ts';
import { openGoogleObjects } from '../../lib/google/objects.ts';
import { REQUEST_TIMEOUT_MS } from '../../lib/google/retries.ts';
import { BLOCK_BYTES } from '../../lib/google/storage-api.ts';
import { ObjectGone } from '../../lib/ports/objects.ts';
import { ApiError } from '../stand-ins/json-api.ts';
import type { Call } from '../stand-ins/loopback.ts';
import { createStorage, type StorageStandIn } from '../stand-ins/storage.ts';

async function open() {
  const calls: Call[] = [];
  const storage = createStorage({ buckets: ['b'], calls });
  onTestFinished(storage.close);
  const endpoints = { storage: await storage.listen() };
  const deployment = deploymentOf({ environment: 'test', project: 'p', location: 'US', endpoints });
  const clients = openClients(deployment);
  return { bucket: openGoogleObjects(deployment, clients).bucket('b'), storage, calls, clients };
}

const large = randomBytes(2 * BLOCK_BYTES + 1000);
async function* inPieces(bytes: Buffer) {
  for (let start = 0; start < bytes.length; start += 1 << 20) yield bytes.subarray(start, start + (1 << 20));
}

/** The client does not notice, so it takes our own timeout. */
function cutNextDownload(storage: StorageStandIn) {
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] });
  const meanwhile = () => vi.advanceTimersByTime(REQUEST_TIMEOUT_MS).useRealTimers();
  storage.disturb({ method: 'objects.get', error: 'cut', meanwhile });
}

test('a small object costs one request to write and one to read', async () => {
  const { bucket, calls } = await open();
  await bucket.write('x', '{}', { ifGeneration: '0' });
  await bucket.read('x');
  expect(calls.map(({ method }) => method)).toEqual(['objects.insert', 'objects.get']);
});

test('a conditional write whose reply was lost is not beaten by its own first try', async () => {
  const { bucket, storage } = await open();
  storage.disturb({ method: 'objects.insert', afterwards: true });
  const generation = await bucket.write('x', 'mine', { ifGeneration: '0' });
  expect(await bucket.stat('x')).toMatchObject({ generation: generation ?? 'refused' });
});

test('a write that may have been overwritten since is in doubt, and one that was turned away is not', async () => {
  const { bucket, storage } = await open();
  storage.disturb({ method: 'objects.insert', afterwards: true, meanwhile: () => bucket.write('x', 'theirs') });
  await expect(bucket.write('x', 'mine', { ifGeneration: '0' })).rejects.toThrow(/may or may not/);
  storage.disturb({ method: 'objects.insert', error: new ApiError(429, 'rateLimitExceeded', 'Slow down.') });
  expect(await bucket.write('x', 'mine', { ifGeneration: '0' })).toBeUndefined();
});

test('reads are retried, also after a write with no precondition, and a refusal is not', async () => {
  const { bucket, storage } = await open();
  await bucket.write('x', 'whole');
  storage.disturb({ method: 'objects.get' });
  cutNextDownload(storage);
  expect(Buffer.from((await bucket.read('x'))!.body).toString()).toBe('whole');
  storage.disturb({ method: 'objects.get', error: new ApiError(403, 'forbidden', 'No storage.objects.get access.') });
  await expect(bucket.read('x')).rejects.toThrow('No storage.objects.get access.');
});

test('an object stored with gzip encoding comes as it was stored, in ranges too', async () => {
  const { bucket, clients } = await open();
  const zipped = gzipSync('a,b\n'.repeat(100));
  const file = (await clients.storage()).single.bucket('b').file('x.csv');
  await file.save(zipped, { metadata: { contentEncoding: 'gzip' }, resumable: false });
  const { generation } = (await bucket.stat('x.csv'))!;
  expect(await buffer(bucket.stream('x.csv', generation))).toEqual(zipped);
  expect(await buffer(bucket.stream('x.csv', generation, { start: 3, end: 9 }))).toEqual(zipped.subarray(3, 9));
});

test('a large object goes up and comes down in blocks, through a broken connection', async () => {
  const { bucket, storage, calls } = await open();
  const generation = await bucket.write('x', inPieces(large), { ifGeneration: '0' });
  expect(calls.filter(({ method }) => method === 'objects.insert.block')).toHaveLength(3);
  cutNextDownload(storage);
  expect((await buffer(bucket.stream('x', generation!, { start: 5 }))).equals(large.subarray(5))).toBe(true);
  expect(await bucket.write('x', inPieces(large), { ifGeneration: '0' })).toBeUndefined();
});

test('a large object whose source fails is not written', async () => {
  const { bucket } = await open();
  async function* failing() {
    yield* inPieces(large);
    throw new Error('the source broke');
  }
  await expect(bucket.write('x', failing())).rejects.toThrow('the source broke');
  expect(await bucket.stat('x')).toBeUndefined();
});

test('an object replaced between two blocks is gone', async () => {
  const { bucket } = await open();
  const generation = await bucket.write('x', large);
  const blocks = bucket.stream('x', generation!)[Symbol.asyncIterator]();
  await blocks.next();
  await bucket.write('x', 'newer');
  await expect(buffer({ [Symbol.asyncIterator]: () => blocks })).rejects.toThrow(ObjectGone);
});

test('lists that come during one of the same prefix share the next, and so miss no earlier write', async () => {
  const { bucket, storage, calls } = await open();
  let later: Promise<unknown> | undefined;
  async function meanwhile() {
    await bucket.write('x', '');
    later = Promise.all([bucket.list(''), bucket.list(''), bucket.list('')]);
  }
  storage.disturb({ method: 'objects.list', meanwhile, error: new ApiError(403, 'forbidden', 'Not yet.') });
  await expect(bucket.list('')).rejects.toThrow('Not yet.');
  expect(await later).toMatchObject(Array(3).fill([{ name: 'x' }]));
  expect(calls.filter(({ method }) => method === 'objects.list')).toHaveLength(2);
});

test('the client’s placeholder for the project is only text in a name', async () => {
  const { bucket } = await open();
  await bucket.write('{{projectId}}/x', '');
  expect(await bucket.list('{{projectId}}/')).toMatchObject([{ name: '{{projectId}}/x' }]);
});

test('a bucket that is gone is not taken for an empty one, and one that is denied says what to grant', async () => {
  const { bucket, storage } = await open();
  const requests = [() => bucket.stat('x'), () => bucket.read('x'), () => bucket.list(''), () => bucket.write('x', '')];
  const grant = storage.deny({ resource: 'b' });
  for (const request of requests)
    await expect(request()).rejects.toThrow(/^gs:\/\/b was refused.*Grant roles\/storage/s);
  grant();
  storage.deleteBucket('b');
  for (const request of requests) await expect(request()).rejects.toThrow('gs://b does not exist');
});
