import { onTestFinished } from 'vitest';
import { keepSchedule, publishRevision } from '../../cli/revisions/publish.ts';
import { handleEvent } from '../../lib/engine/dispatcher.ts';
import type { Engine } from '../../lib/engine/job-kind.ts';
import { startRun } from '../../lib/engine/operations/runs.ts';
import { objectMessage } from '../../lib/engine/rules/messages.ts';
import { handleJob } from '../../lib/engine/worker.ts';
import { handleChunk } from '../../lib/jobs/ingest/chunks/handler.ts';
import { readDetailedStatus } from '../../lib/jobs/ingest/status.ts';
import { kinds } from '../../lib/jobs/kinds.ts';
import { openLocalWarehouse } from '../../lib/local/warehouse.ts';
import type { Delivery, Message, Topic } from '../../lib/ports/bus.ts';
import type { LogEntry } from '../../lib/ports/index.ts';
import { compileFiles } from '../compiler/compile-files.ts';
import { loaderOf } from '../jobs/ingest/loader.ts';
import { MemoryObjects, MemoryRecords } from '../simulator/memory.ts';
import { TimedWarehouse } from './timed-warehouse.ts';

export const by = 'a tester';
export const MINUTE = 60_000;
export const HOUR = 60 * MINUTE;

type Pipelines = Record<string, Record<string, string>>;

/** The real handlers and the local warehouse, with a clock and a bus that the test holds. */
export async function openWorld(pipelines: Pipelines, at = '2027-01-02T12:00Z') {
  const local = await openLocalWarehouse({ load: loaderOf(() => objects.work) });
  onTestFinished(() => local.close());
  const clock = { time: Date.parse(at), now: () => clock.time };
  const queue: { topic: Topic; delivery: Delivery }[] = [];
  const logs: LogEntry[] = [];
  const records = new MemoryRecords();
  const objects = new MemoryObjects(clock.now);
  const warehouse = new TimedWarehouse(local, clock);
  let ids = 0;
  const publish = async (topic: Topic, message: Message) => {
    queue.push({ topic, delivery: { ...message, id: `m${++ids}`, publishedAt: clock.time } });
    return `m${ids}`;
  };
  const ports = {
    records,
    objects,
    warehouse,
    clock,
    kinds,
    bus: { publish },
    nonce: () => `n${++ids}`,
    log: (entry: LogEntry) => void logs.push(entry),
    settings: { environment: 'test', stagingDataset: 'staging', callBudgetMs: 8 * MINUTE },
  } as unknown as Engine;

  const world = {
    ports,
    records,
    objects,
    warehouse,
    clock,
    queue,
    logs,
    alerts: (event: LogEntry['event']) => logs.filter((entry) => entry.event === event),
    rows: async (sql: string) => (await local.query(sql)).rows,
    deliver: ({ topic, delivery }: (typeof queue)[number]) =>
      (topic === 'events' ? handleEvent : topic === 'chunks' ? handleChunk : handleJob)(ports, delivery),

    async deploy(files: Pipelines) {
      for (const manifest of compileFiles(files)) {
        await publishRevision(ports, manifest);
        await keepSchedule(ports, manifest);
      }
    },
    /** Handles messages, oldest first, until there are none or `until` holds. */
    async drain(until = () => false) {
      while (queue.length > 0 && !until()) await world.deliver(queue.shift()!);
    },
    async send(topic: Topic, body: object | string) {
      await publish(topic, { data: typeof body === 'string' ? body : JSON.stringify(body), attributes: {} });
      await world.drain();
    },
    async tick(pipeline: string, time?: string) {
      if (time) clock.time = Date.parse(time);
      await world.send('events', { tick: pipeline });
    },
    /** Lets time pass, with a sweep every `everyMs`. */
    async pass(ms: number, everyMs = MINUTE) {
      for (const end = clock.time + ms; clock.time < end;) {
        clock.time += everyMs;
        await world.send('events', { sweep: true });
      }
    },
    async run(pipeline: string, run: string, options = {}) {
      await startRun(ports, { pipeline, run }, { by, ...options });
      await world.drain();
    },
    /** As another tool would. */
    async raise(bucket: string, name: string, { eventIsLost = false } = {}) {
      await objects.bucket(bucket).write(name, '');
      if (!eventIsLost) await publish('events', objectMessage(bucket, name));
      await world.drain();
    },
    async jobs(pipeline: string, run: string) {
      const status = await readDetailedStatus(ports, { pipeline, run });
      return Object.fromEntries((status?.jobs ?? []).map((job) => [job.id, job]));
    },
    /** `state attempt`, by job. */
    async states(pipeline: string, run: string) {
      const jobs = Object.values(await world.jobs(pipeline, run));
      return Object.fromEntries(jobs.map(({ id, state, attempt }) => [id, `${state} ${attempt}`]));
    },
    runs: async (pipeline: string) =>
      (await records.list({ prefix: `run|${pipeline}|` })).map(({ value }: any) => value.run),
    flags: async () => (await objects.flags.list('flags/')).map(({ name }) => name.slice('flags/'.length)),
  };
  await world.deploy(pipelines);
  return world;
}

export const withHeader = (header: string, sql: string) => `/* noroshi\n${header}\n*/\n${sql}`;
export const partitioned = (sql: string, more = '') =>
  withHeader(`write: partition\npartition_by: day\n${more}`.trim(), sql);
