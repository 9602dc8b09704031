// The ports' contracts, on Google's clients.
import { describe, expect, onTestFinished, test } from 'vitest';
import { deliveryOf } from '../../lib/google/bus.ts';
import type { Topic } from '../../lib/ports/bus.ts';
import { busContract } from '../ports/bus.contract.ts';
import { objectsContract } from '../ports/objects.contract.ts';
import { recordsContract } from '../ports/records.contract.ts';
import { warehouseContract } from '../ports/warehouse.contract.ts';
import { idleWarehouse } from '../stand-ins/idle-warehouse.ts';
import { type ServicesOptions, startServices } from './rig/services.ts';
import { describeCloud, emulators } from './rig/suite.ts';

async function open(options: Partial<ServicesOptions> = {}, push?) {
  const defaults = { emulators, pubsub: 'instant', warehouse: idleWarehouse, pageSize: 2 } as const;
  const services = await startServices({ ...defaults, ...options }, push);
  onTestFinished(() => services.close());
  return services;
}

describeCloud('Firestore', () => {
  recordsContract(async () => (await open()).ports.records);

  test('knows its own write when the reply was lost', async () => {
    const { ports, firestore } = await open();
    firestore.loseReply('BatchWrite');
    const version = await ports.records.put('k', { n: 1 }, { changedAt: 0 }, undefined);
    expect(await ports.records.get(['k'])).toEqual([{ key: 'k', value: { n: 1 }, version }]);
  });

  test('does not take another’s write for its own when the reply was lost', async () => {
    const { ports, firestore } = await open();
    await ports.records.put('k', { n: 1 }, { changedAt: 0 }, undefined);
    firestore.loseReply('BatchWrite');
    await expect(ports.records.put('k', { n: 1 }, { changedAt: 0 }, undefined)).rejects.toThrow(/may or may not/);
  });

  test.each([1, 2, 14])('reads again after the transient error %i', async (code) => {
    const { ports, firestore } = await open();
    await ports.records.put('k', {}, { changedAt: 0 }, undefined);
    for (const method of ['BatchGetDocuments', 'RunQuery']) firestore.loseReply(method, code);
    expect(await ports.records.get(['k'])).toEqual(await ports.records.list({ prefix: 'k' }));
  });

  test('refuses a record that is too large without failing the large ones written with it', async () => {
    const { records } = (await open()).ports;
    const sizes = [2e6, ...Array(12).fill(1e6)];
    const puts = sizes.map((size, n) => records.put(`k${n}`, { text: 'x'.repeat(size) }, { changedAt: 0 }, undefined));
    const [tooLarge, ...large] = await Promise.allSettled(puts);
    expect(tooLarge).toMatchObject({ reason: { message: expect.stringContaining("k0 is past Firestore's limits") } });
    expect(large).toMatchObject(Array(12).fill({ value: expect.any(String) }));
  });

  test('sends the reads of one turn in one request, and the writes in another', async () => {
    const { ports, calls } = await open();
    const keys = ['a', 'b', 'c'];
    await Promise.all(keys.map((key) => ports.records.put(key, {}, { changedAt: 0 }, undefined)));
    await Promise.all([...keys, 'a'].map((key) => ports.records.get([key])));
    expect(calls.filter(({ service }) => service === 'firestore')).toMatchObject([
      { method: 'BatchWrite', items: 3 },
      { method: 'BatchGetDocuments', items: 3 },
    ]);
  });
});

describeCloud('Cloud Storage', () => {
  objectsContract(async () => (await open()).ports.objects);
});

describeCloud('BigQuery', () => {
  warehouseContract(async () => {
    const { ports } = await open({ warehouse: undefined });
    return { warehouse: ports.warehouse, bucket: ports.objects.work };
  });
});

describeCloud('Pub/Sub', () => {
  describe.each(['emulator', 'instant'] as const)('%s', (pubsub) => {
    busContract(async (handle) => {
      const push = (topic: string, body) =>
        handle(topic.split('-').at(-1) as Topic, deliveryOf(body)!).then(
          () => true,
          () => false,
        );
      return (await open({ pubsub }, push)).ports.bus;
    });

    test('refuses a topic that does not exist', async () => {
      const { ports } = await open({ pubsub });
      await expect(ports.bus.publish('jobs-absent', { data: '{}', attributes: {} })).rejects.toThrow(/NOT_FOUND/);
    });
  });
});
