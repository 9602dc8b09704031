// Times empty jobs through the built functions and Google's clients: npm run build && npx tsx test/bench/cloud.ts
import { readFileSync } from 'node:fs';
import { pathToFileURL } from 'node:url';
import { publishRevision } from '../../cli/revisions/publish.ts';
import { openRunStatus, startRun } from '../../lib/engine/operations/runs.ts';
import { type Emulators, startEmulators } from '../cloud/rig/emulators.ts';
import { type Rig, type RigOptions, startRig } from '../cloud/rig/rig.ts';
import { idleWarehouse } from '../stand-ins/idle-warehouse.ts';
import { median } from './measure.ts';
import { chain, compileShape, fan, type Shape } from './shapes.ts';

/** A run lasts from the request until its last message is acknowledged. A gap, from one job's end to the next's start. */
async function timeRuns(rig: Rig, pipeline: string, shape: Shape, count: number) {
  await publishRevision(rig.ports, compileShape(pipeline, shape));
  await rig.idle();
  const runs = [];
  for (let day = 10; day < 10 + count; day++) {
    const ref = { pipeline, run: `2026-12-${day}` };
    const [jobsBefore, started] = [rig.bigquery.jobs().length, performance.now()];
    await startRun(rig.ports, ref, { by: 'benchmark' });
    await rig.idle(300_000);
    const totalMs = performance.now() - started;
    const { state } = await openRunStatus(rig.ports, ref);
    if (state !== 'succeeded') throw new Error(`${pipeline} ${ref.run} is ${state}`);
    const times = rig.bigquery
      .jobs()
      .slice(jobsBefore)
      .map(({ resource }) => resource.statistics);
    runs.push({ totalMs, gapMs: median(times.slice(1).map(({ creationTime }, n) => creationTime - times[n].endTime)) });
  }
  return {
    totalMs: Math.round(median(runs.map(({ totalMs }) => totalMs))),
    gapMs: median(runs.map(({ gapMs }) => gapMs)),
  };
}

async function withRig<T>(options: RigOptions, measure: (rig: Rig) => Promise<T>) {
  const rig = await startRig({ warehouse: idleWarehouse, ...options });
  return measure(rig).finally(() => rig.close());
}

/** Medians of five runs, of which the first meets cold functions. */
export const measureLatency = (emulators: Emulators, pubsub: 'instant' | 'emulator') =>
  withRig({ emulators, pubsub, logFirestore: false }, async (rig) => ({
    chainGapMs: (await timeRuns(rig, 'chain', chain(20), 5)).gapMs,
    fanTotalMs: (await timeRuns(rig, 'fan', fan(100), 5)).totalMs,
  }));

const DELAY_MS = 300;

/** With every request held up far longer than it takes, the gap counts the calls that follow one another. */
export const countCallsInARow = (emulators: Emulators) =>
  withRig({ emulators, pubsub: 'instant', logFirestore: false, delayMs: DELAY_MS }, async (rig) =>
    Math.round((await timeRuns(rig, 'chain', chain(6), 1)).gapMs / DELAY_MS),
  );

/** What one run of 1 -> width -> 1 asks of each service, in documents, messages or requests. Memory needs Linux. */
export const measureFanOut = (emulators: Emulators, width: number) =>
  withRig({ emulators, pubsub: 'instant' }, async (rig) => {
    await timeRuns(rig, 'fan', fan(width), 1);
    const figures: Record<string, number> = {};
    for (const { caller, method, items } of rig.calls)
      if (caller !== 'test') figures[method] = (figures[method] ?? 0) + items;
    for (const name of process.platform === 'linux' ? ['dispatcher', 'job'] : []) {
      const status = readFileSync(`/proc/${(await rig.functions[name].start()).child.pid}/status`, 'utf8');
      figures[`${name} peak MB`] = Math.round(Number(/VmHWM:\s*(\d+)/.exec(status)![1]) / 1024);
    }
    return figures;
  });

if (import.meta.url === pathToFileURL(process.argv[1]).href) {
  const emulators = await startEmulators();
  for (const pubsub of ['instant', 'emulator'] as const)
    console.log(`Pub/Sub ${pubsub}`, await measureLatency(emulators, pubsub));
  console.log('Calls in a row between two jobs', await countCallsInARow(emulators));
  for (const width of [100, 1000]) console.log(`1 -> ${width} -> 1`, await measureFanOut(emulators, width));
  emulators.stop();
}
