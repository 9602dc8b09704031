// Loads a snapshot into a world and carries it on. The release does this once, to say how it must end.
import type { Delivery, Topic } from '../../lib/ports/bus.ts';
import type { Indexes } from '../../lib/ports/records.ts';
import type { Fate, TimedJob } from '../engine/timed-warehouse.ts';
import type { openWorld } from '../engine/world.ts';
import { bytesOf } from './fixtures.ts';

export type World = Awaited<ReturnType<typeof openWorld>>;

/** All that is left when every function dies at one instant. */
export interface Snapshot {
  time: number;
  records: { key: string; value: any; indexes: Indexes }[];
  /** In the order of their generations. */
  objects: { bucket: string; name: string; generation: string; createdAt: number; body: string }[];
  /** Those not yet acknowledged. */
  messages: { topic: Topic; delivery: Delivery }[];
  /** Those that have ended come first, in that order. A load has the objects that it read. */
  warehouseJobs: (TimedJob & { sources?: Record<string, string> })[];
}

/** What people and other tools do. */
export type Action =
  | { send: Topic; body: object }
  | { run: string; pipeline: string; options?: object }
  | { write: string; bucket: string; text: string };

/** What a scenario's snapshots share. */
export interface Setting {
  /** By pipeline, the runs to look at. */
  runs: Record<string, string[]>;
  tables: string[];
  /** By `job step`. */
  fates?: Record<string, Fate>;
  maxRunning?: number;
  /** Done once the snapshot has settled, to bring into play what only a later change reads. */
  afterwards: Action[];
}

export interface Case {
  name: string;
  setting: Setting;
  snapshot: Snapshot;
  /** On the release. */
  outcomes: Record<Messages, Outcome>;
}

export type Messages = 'delivered' | 'lost';
export type Outcome = Awaited<ReturnType<typeof carryOn>>;

const MINUTE = 60_000;

export function applyFates(world: World, fates: Setting['fates'] = {}) {
  world.warehouse.fateOf = ({ step, labels }) => fates[`${labels.noroshi_job} ${step}`];
}

export async function act(world: World, action: Action) {
  if ('send' in action) return world.send(action.send, action.body);
  if ('run' in action) return world.run(action.pipeline, action.run, action.options);
  await world.objects.bucket(action.bucket).write(action.write, action.text);
  const attributes = { eventType: 'OBJECT_FINALIZE', bucketId: action.bucket, objectId: action.write };
  await world.ports.bus.publish('events', { data: '{}', attributes });
  await world.drain();
}

/** `world` is a new one, with no pipelines. */
export async function carryOn(world: World, { setting, snapshot }: Omit<Case, 'outcomes'>, messages: Messages) {
  await restoreWarehouse(world, snapshot);
  await restoreObjects(world, snapshot);
  for (const { key, value, indexes } of snapshot.records) await world.records.put(key, value, indexes, undefined);
  if (messages === 'delivered') world.queue.push(...snapshot.messages);
  world.clock.time = snapshot.time;
  applyFates(world, setting.fates);
  const violations = watchWarehouse(world, setting);

  const opened = await statusOf(world, setting);
  const settled = await settle(world, setting);
  for (const action of setting.afterwards) await act(world, action);
  return { opened, settled, afterwards: await settle(world, setting), violations };
}

/** The tables come from running again what the release had run. */
async function restoreWarehouse({ warehouse, objects }: World, { warehouseJobs }: Snapshot) {
  for (const { sources = {}, ...job } of structuredClone(warehouseJobs)) {
    if (job.status.state !== 'succeeded') {
      warehouse.jobs.push(job);
      continue;
    }
    for (const [name, body] of Object.entries(sources)) await objects.work.write(name, bytesOf(body));
    const status = await warehouse.start(job.id, job.request);
    if (status.state !== 'succeeded') throw new Error(`${job.id} no longer runs: ${JSON.stringify(status)}`);
    for (const name of Object.keys(sources)) await objects.work.delete(name);
  }
}

/** Records name generations, and the store counts them up, so an object is written until it has its own. */
async function restoreObjects({ objects, clock }: World, snapshot: Snapshot) {
  for (const { bucket, name, generation, createdAt, body } of snapshot.objects) {
    clock.time = createdAt;
    let written = 0;
    while (written < Number(generation)) written = Number(await objects.bucket(bucket).write(name, bytesOf(body)));
    if (written !== Number(generation)) throw new Error(`${name} can't be given the generation ${generation}`);
  }
}

/** Gives a list that grows when an attempt sends a statement twice, or too many jobs run at once. */
function watchWarehouse(world: World, setting: Setting) {
  const { warehouse } = world;
  const violations: string[] = [];
  const start = warehouse.start.bind(warehouse);
  const statementOf = ({ labels, ...request }: any) => JSON.stringify([labels, request.sql ?? request.uris]);
  warehouse.start = async (id, request) => {
    const twin = warehouse.jobs.find((job) => job.id !== id && statementOf(job.request) === statementOf(request));
    if (twin) violations.push(`sent twice: ${statementOf(request)}`);
    if (setting.maxRunning !== undefined) {
      const running = Object.values(await statusOf(world, setting)).filter((line) => line.startsWith('running'));
      if (running.length > setting.maxRunning) violations.push(`${running.length} jobs ran at once`);
    }
    return start(id, request);
  };
  return violations;
}

/** Long enough for the sweep to make up for any lost message, and for every back-off to end. */
async function settle(world: World, setting: Setting) {
  await world.drain();
  await world.pass(120 * MINUTE, 5 * MINUTE);
  const rows: Record<string, string[] | null> = {};
  for (const table of setting.tables) {
    const found = (await world.warehouse.describe(table)) && (await world.rows(`SELECT * FROM ${table}`));
    rows[table] = found ? found.map((row) => (row as string[]).join(' ')).sort() : null;
  }
  return { status: await statusOf(world, setting), flags: await world.flags(), rows };
}

async function statusOf(world: World, { runs }: Setting) {
  const lines: Record<string, string> = {};
  for (const [pipeline, ids] of Object.entries(runs)) {
    for (const run of ids) {
      for (const job of Object.values(await world.jobs(pipeline, run))) {
        const { id, state, attempt, error, waitingFor, progress, chunks, rejects } = job;
        const details = JSON.stringify({ error: error ?? undefined, waitingFor, progress, chunks, rejects });
        lines[`${pipeline} ${run} ${id}`] = `${state} ${attempt} ${details}`;
      }
    }
  }
  return lines;
}
