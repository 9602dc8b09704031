// Counts what Google bills for, and prices a month of it: npm run bench -- operations
import { setTimeout as pause } from 'node:timers/promises';
import { publishRevision } from '../../cli/revisions/publish.ts';
import { openRunStatus } from '../../lib/engine/operations/runs.ts';
import type { Warehouse } from '../../lib/ports/warehouse.ts';
import { startEmulators } from '../cloud/rig/emulators.ts';
import { type Rig, startRig } from '../cloud/rig/rig.ts';
import { standardTopology } from '../cloud/rig/topology.ts';
import { idleWarehouse } from '../stand-ins/idle-warehouse.ts';
import type { Call } from '../stand-ins/loopback.ts';
import { compileShape, type Shape } from './shapes.ts';

const JOBS = 30;
const HAND_OVERS = 2;
const CALL_BUDGET_MS = 3000;
const CHECKED = '/* noroshi\nchecks: {not_null: [n]}\n*/\n';

/** Five layers of six, in which each job reads two of the layer above. */
const LAYERS: Shape = Object.fromEntries(
  Array.from({ length: JOBS }, (_, n) => [`t${n}`, n < 6 ? [] : [`t${n - 6}`, `t${n - 6 - (n % 6) + ((n + 1) % 6)}`]]),
);

const warehouse: Warehouse = {
  ...idleWarehouse,
  result: async () => ({ columns: [{ name: 'nulls', type: 'INT64' }], rows: [[0]] }),
  describe: async () => ({ kind: 'table', columns: [{ name: 'n', type: 'INT64' }], protected: false }),
};

type Counts = ReturnType<typeof countsOf>;

/** A query is billed for each document that it finds, and for one if it finds none. */
function documentsFound({ reply = [], request }: Call) {
  return Math.max(1, Buffer.concat(reply).toString('latin1').split(`${request.parent}/`).length - 1);
}

function countsOf(calls: Call[], deliveries: Rig['deliveries'], bigQueryJobs: number, per: number) {
  const sum = (methods: string[], count = ({ items }: Call) => items) =>
    calls.reduce((total, call) => total + (methods.includes(call.method) ? count(call) : 0), 0) / per;
  const calledBy = (topic: string) => deliveries.filter((delivery) => delivery.topic.endsWith(topic)).length / per;
  return {
    dispatcherCalls: calledBy('-events'),
    jobCalls: calledBy('-jobs'),
    firestoreReads: sum(['BatchGetDocuments']) + sum(['RunQuery'], documentsFound),
    firestoreWrites: sum(['BatchWrite']),
    storageWritesAndLists: sum(['objects.insert', 'objects.list']),
    storageReads: sum(['objects.get']),
    bigQueryJobs: bigQueryJobs / per,
  };
}

/** What happens while `work` does. */
async function countDuring(rig: Rig, work: () => Promise<unknown>, per: number) {
  const [calls, deliveries, jobs] = [rig.calls.length, rig.deliveries.length, rig.bigquery.jobs().length];
  await work();
  return countsOf(rig.calls.slice(calls), rig.deliveries.slice(deliveries), rig.bigquery.jobs().length - jobs, per);
}

async function countOperations(rig: Rig) {
  const publish = (event: object) => rig.ports.bus.publish('events', { data: JSON.stringify(event), attributes: {} });
  const settle = (event: object) => publish(event).then(() => rig.idle());
  async function deploy(pipeline: string, shape: Shape, header = '') {
    await rig.ports.warehouse.ensureDataset(pipeline);
    await publishRevision(rig.ports, compileShape(pipeline, shape, header));
    await rig.idle();
    return { pipeline, run: '2026-12-01' };
  }

  async function perJob(pipeline: string, header: string) {
    const ref = await deploy(pipeline, LAYERS, header);
    const counts = await countDuring(rig, () => settle(ref), JOBS);
    const { state } = await openRunStatus(rig.ports, ref);
    if (state !== 'succeeded') throw new Error(`${pipeline} is ${state}: ${rig.logs.at(-1)?.message}`);
    return counts;
  }

  /** From the middle of one call that waits for a query, to the middle of a later one. */
  async function perHandOver() {
    const ref = await deploy('slow', { only: [] });
    const held = rig.bigquery.hold('slow.only');
    await Promise.all([publish(ref), held.started]);
    async function handOvers(count: number) {
      for (const before = rig.deliveries.length; rig.deliveries.length < before + count;) await pause(10);
      await pause(CALL_BUDGET_MS / 2);
    }
    await pause(CALL_BUDGET_MS / 2);
    await handOvers(1);
    const counts = await countDuring(rig, () => handOvers(HAND_OVERS), HAND_OVERS);
    held.release();
    await rig.idle();
    return counts;
  }

  return {
    sweep: await countDuring(rig, () => settle({ sweep: true }), 1),
    plainJob: await perJob('plain', ''),
    checkedJob: await perJob('checked', CHECKED),
    handOver: await perHandOver(),
  };
}

/** In US dollars. docs/costs.md gives the sources, and what is assumed below. */
const PRICE = {
  cpuSecond: 0.000024,
  gibSecond: 0.0000025,
  call: 0.4 / 1e6,
  firestoreRead: 0.03 / 1e5,
  firestoreWrite: 0.09 / 1e5,
  storageWriteOrList: 0.005 / 1e3,
  storageRead: 0.0004 / 1e3,
  schedulerJob: 0.1,
  messageKb: 40 / 2 ** 30,
  logKb: 0.5 / 2 ** 20,
  storedGb: 0.1,
};
const SWEEPS = 30 * 24 * 60;

const STANDARD = { cpu: 1, gib: 1, extraSeconds: 2 };
/** It starts and works more slowly. */
const SMALL = { cpu: 0.17, gib: 0.5, extraSeconds: 5 };

/** A month of 30 days at list prices, with no free tier, if no two jobs ever share an instance. */
function monthlyPrice(jobsPerDay: number, secondsPerJob: number, { cpu, gib, extraSeconds } = STANDARD) {
  const { sweep, checkedJob: job, handOver } = counts;
  const [jobs, pipelines] = [jobsPerDay * 30, jobsPerDay / JOBS];
  // After 10 s, and at each doubling of that.
  const handOvers = jobs * Math.max(0, Math.floor(Math.log2(secondsPerJob / 10)) + 1);
  const total = (name: keyof Counts) => SWEEPS * sweep[name] + jobs * job[name] + handOvers * handOver[name];
  const calls = total('dispatcherCalls') + total('jobCalls');
  const dispatcherSeconds = SWEEPS * 0.2 + jobs * job.dispatcherCalls * 0.3;
  const lines = {
    jobFunction: jobs * (secondsPerJob + extraSeconds) * (cpu * PRICE.cpuSecond + gib * PRICE.gibSecond),
    dispatcher: dispatcherSeconds * (PRICE.cpuSecond + PRICE.gibSecond / 2),
    callsAndMessages: calls * (PRICE.call + 2 * PRICE.messageKb),
    firestore: total('firestoreReads') * PRICE.firestoreRead + total('firestoreWrites') * PRICE.firestoreWrite,
    storage: total('storageWritesAndLists') * PRICE.storageWriteOrList + total('storageReads') * PRICE.storageRead,
    scheduler: (pipelines + 1) * PRICE.schedulerJob,
    logs: calls * 4 * PRICE.logKb,
    stored: PRICE.storedGb,
  };
  return { ...lines, total: Object.values(lines).reduce((sum, line) => sum + line) };
}

function printRounded(table: Record<string, Record<string, number>>) {
  const rows = Object.keys(Object.values(table)[0]);
  const row = (name: string) =>
    Object.entries(table).map(([column, values]) => [column, Number(values[name].toFixed(2))]);
  console.table(Object.fromEntries(rows.map((name) => [name, Object.fromEntries(row(name))])));
}

const emulators = await startEmulators();
const topology = standardTopology({ callBudgetMs: CALL_BUDGET_MS });
const rig = await startRig({ emulators, topology, pubsub: 'instant', warehouse });
const counts = await countOperations(rig);
await rig.close();
emulators.stop();
printRounded(counts);
printRounded({
  idle: monthlyPrice(0, 0),
  '300 of 10 s': monthlyPrice(300, 10),
  '300 of 30 s': monthlyPrice(300, 30),
  '300 of 120 s': monthlyPrice(300, 120),
  '300 of 120 s, small': monthlyPrice(300, 120, SMALL),
});
