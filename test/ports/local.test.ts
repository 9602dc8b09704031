import { execFile } from 'node:child_process';
import * as fs from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { promisify } from 'node:util';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { createLocalBus } from '../../lib/local/bus.ts';
import { openLmdb } from '../../lib/local/lmdb.ts';
import { openLocalObjects } from '../../lib/local/objects.ts';
import { openLocalRecords } from '../../lib/local/records.ts';
import { openLocalWarehouse } from '../../lib/local/warehouse.ts';
import { ObjectGone } from '../../lib/ports/objects.ts';
import { UserError } from '../../lib/user-error.ts';
import { busContract } from './bus.contract.ts';
import { objectsContract } from './objects.contract.ts';
import { recordsContract } from './records.contract.ts';
import { warehouseContract } from './warehouse.contract.ts';

function newState() {
  const parent = fs.mkdtempSync(join(tmpdir(), 'noroshi ports '));
  onTestFinished(() => fs.rmSync(parent, { recursive: true }));
  return join(parent, '.noroshi');
}

function closing<T extends { close(): Promise<void> }>(adapter: T) {
  onTestFinished(() => adapter.close());
  return adapter;
}

describe('local records', () => {
  recordsContract(() => closing(openLocalRecords(newState())));

  test('refuses state of another format', async () => {
    const state = newState();
    const db = openLmdb(join(state, 'records.mdb'));
    db.putSync('format', 99);
    await db.close();
    expect(() => openLocalRecords(state)).toThrow(/format 99.*--state/);
  });
});

test('refuses a state folder that has lost its records, until its flags have gone too', () => {
  const state = newState();
  for (const folder of ['catalogue', 'flags']) fs.mkdirSync(join(state, 'buckets/flags', folder), { recursive: true });
  const refusal = { message: expect.stringContaining('This file is missing') };
  expect(() => openLocalRecords(state)).toThrow(expect.objectContaining(refusal));
  expect(fs.existsSync(join(state, 'records.mdb'))).toBe(false);
  fs.rmdirSync(join(state, 'buckets/flags/flags'));
  closing(openLocalRecords(state));
});

describe('local objects', () => {
  objectsContract(() => closing(openLocalObjects(newState())));

  test('counts a file that a person puts there, and one moved over it as newer whatever its dates', async () => {
    const state = newState();
    const { raw, work } = closing(openLocalObjects(state));
    const [path, corrected] = [join(state, 'buckets/raw/a.csv'), join(state, 'corrected.csv')];
    fs.mkdirSync(join(state, 'buckets/raw'), { recursive: true });
    fs.writeFileSync(path, 'first');
    const [first] = await raw.list('');
    expect(await text(raw.stream('a.csv', first.generation))).toBe('first');

    // Two generations of one name are a tick of the file system's clock apart.
    for (const body of ['tick', 'tock']) await work.write('clock', body);
    fs.writeFileSync(corrected, 'second');
    fs.utimesSync(corrected, 1000, 1000);
    fs.renameSync(corrected, path);
    expect(BigInt((await raw.stat('a.csv'))!.generation)).toBeGreaterThan(BigInt(first.generation));
  });

  test('notices a file overwritten in place while it is streamed', async () => {
    const { raw, work } = closing(openLocalObjects(newState()));
    const generation = await raw.write('big', Buffer.alloc(3 << 20, 'a'));
    for (const body of ['tick', 'tock']) await work.write('clock', body);
    const blocks = raw.stream('big', generation!)[Symbol.asyncIterator]();
    await blocks.next();
    fs.writeFileSync(raw.uri('big'), Buffer.alloc(3 << 20, 'b'));
    await expect(blocks.next()).rejects.toThrow(ObjectGone);
  });

  test('lets no name out of its bucket', async () => {
    const objects = closing(openLocalObjects(newState()));
    await objects.flags.write('x', '');
    for (const name of ['../flags/x', '/x', 'a//b', 'a/..', '']) {
      await expect(objects.raw.write(name, '')).rejects.toThrow(UserError);
      await expect(objects.raw.read(name)).rejects.toThrow(UserError);
    }
    expect(await objects.raw.list('../flags/')).toEqual([]);
    expect(() => objects.bucket('..')).toThrow(UserError);
  });

  test('names a clash between a file and a folder, which deleting the file mends', async () => {
    const { raw } = closing(openLocalObjects(newState()));
    await raw.write('a/b', '');
    await expect(raw.write('a', '')).rejects.toThrow(/a file and a folder/);
    await raw.delete('a/b');
    expect(await raw.write('a', '')).toBeDefined();
  });
});

test('processes that share state lose no update, even when they are killed', async () => {
  const state = newState();
  const records = closing(openLocalRecords(state));
  const { flags } = closing(openLocalObjects(state));
  expect(await records.get(['n'])).toEqual([undefined]);
  const count = () =>
    promisify(execFile)(process.execPath, ['--import', 'tsx', 'test/ports/count-then-die.ts', state, '40']).catch(
      (error) => error.signal ?? error.stderr,
    );
  expect(await Promise.all([count(), count()])).toEqual(['SIGKILL', 'SIGKILL']);
  expect((await records.get(['n']))[0]?.value).toEqual({ n: 80 });
  expect((await flags.stat('n'))?.size).toBe(80);
});

describe('local warehouse', () => {
  warehouseContract(async () => ({
    warehouse: closing(await openLocalWarehouse()),
    bucket: closing(openLocalObjects(newState())).work,
  }));
});

describe('local bus', () => {
  busContract(createLocalBus);
  const message = { data: '{}', attributes: {} };

  test('is idle only after what handlers publish is handled too, within each topic’s bound', async () => {
    const count = { running: 0, most: 0, handled: 0 };
    const bus = createLocalBus(
      async (topic) => {
        if (topic === 'events') for (let n = 0; n < 20; n++) await bus.publish('jobs', message);
        else {
          count.most = Math.max(count.most, ++count.running);
          await new Promise(setImmediate);
          count.running--;
          count.handled++;
        }
      },
      { concurrency: (topic) => (topic === 'jobs' ? 3 : 1) },
    );
    await bus.publish('events', message);
    await bus.idle();
    expect(count).toEqual({ running: 0, most: 3, handled: 20 });
  });

  test('runs extra handlers only while they are quick', async () => {
    vi.useFakeTimers({ toFake: ['performance'] });
    onTestFinished(() => void vi.useRealTimers());
    let running = 0;
    const seen: number[] = [];
    const bus = createLocalBus(
      async () => {
        const isSlow = seen.push(++running) > 50;
        await new Promise(setImmediate);
        if (isSlow) vi.advanceTimersByTime(60_000);
        running--;
      },
      { concurrency: 2, extra: 4 },
    );
    for (let n = 0; n < 80; n++) await bus.publish('jobs', message);
    await bus.idle();
    expect([Math.max(...seen), Math.max(...seen.slice(60)), seen.length]).toEqual([6, 2, 80]);
  });

  test('gives up on a handler that keeps throwing, and says so once', async () => {
    let deliveries = 0;
    const bus = createLocalBus(async () => {
      throw new Error(`delivery ${++deliveries}`);
    });
    await bus.publish('jobs', message);
    await expect(bus.idle()).rejects.toThrow('delivery 3');
    await bus.idle();
  });

  test('delivers nothing after stop', async () => {
    let handled = 0;
    const bus = createLocalBus(async () => {
      handled++;
      bus.stop();
      await bus.publish('jobs', message);
    });
    await Promise.all([bus.publish('jobs', message), bus.publish('jobs', message)]);
    await bus.idle();
    expect(handled).toBe(1);
  });
});
