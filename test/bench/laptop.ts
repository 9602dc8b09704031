// Times the command line: starting, a wide run beside Prefect's threads, backfills, and a long history.
import { join } from 'node:path';
import { openLaptop } from '../../cli/backend/laptop.ts';
import { publishFiles } from '../../cli/runs/session.ts';
import { handleEvent } from '../../lib/engine/dispatcher.ts';
import { readRunStatus } from '../../lib/engine/facts.ts';
import { startBackfill } from '../../lib/engine/operations/pipelines.ts';
import { median, medianOf, scratch, show, timed, timedCli } from './measure.ts';
import { measurePrefect } from './peers/orchestrators.ts';
import { chain, fan, filesOf } from './shapes.ts';

const DAY = '2027-01-02';

/** From the first job's start to the last one's end, as the peer is timed; and from the run's opening. */
async function timeFan() {
  const folder = scratch(filesOf('p', fan(100)));
  const { ms } = timedCli(folder, 'run', 'p', '--for', DAY);
  const laptop = openLaptop(join(folder, '.noroshi'), () => {});
  const { record, jobs } = (await readRunStatus(laptop.ports, { pipeline: 'p', run: DAY }))!;
  await laptop.close();
  const [first, last] = [jobs[0], jobs.at(-1)!].map((job) => job.record!.history[0]);
  return { process: ms, fromOpening: last.endedAt - record.openedAt, jobs: last.endedAt - first.startedAt };
}

function timeBackfill(days: number) {
  const header = '/* noroshi\nwrite: partition\npartition_by: n\n*/\n';
  const files = Object.entries(filesOf('p', chain(20), header)).map(([path, sql]) => [
    path,
    sql.endsWith('SELECT 1 AS n') ? sql.replace('1 AS n', '@run_date AS n') : `${sql} WHERE n = @run_date`,
  ]);
  const to = new Date(Date.parse('2025-01-01') + (days - 1) * 86_400_000).toISOString().slice(0, 10);
  return (
    timedCli(scratch(Object.fromEntries(files)), 'backfill', 'p', '--from', '2025-01-01', '--to', to).ms / (days * 20)
  );
}

async function timeHistory(runs: number) {
  const folder = scratch({
    'p/pipeline.yaml': 'period: hour',
    'p/d/t.sql': '/* noroshi\nidempotent: true\n*/\nDECLARE n INT64; SET n = 1;',
  });
  const state = join(folder, '.noroshi');
  const laptop = openLaptop(state, () => {});
  await publishFiles(laptop.ports, join(folder, 'p'), { state, format: 'text' });
  const hour = (n: number) => `${new Date(Date.parse('2025-01-01') + n * 3_600_000).toISOString().slice(0, 13)}00+0000`;
  await startBackfill(laptop.ports, 'p', { by: 'benchmark', from: hour(0), to: hour(runs - 1) });
  await laptop.work!();
  const sweeps: number[] = [];
  for (let round = 0; round < 201; round++) {
    const started = performance.now();
    await handleEvent(laptop.ports, { id: 'sweep', publishedAt: 0, data: '{"sweep":true}', attributes: {} });
    sweeps.push(performance.now() - started);
  }
  await laptop.close();
  show(`sweep, ${runs} finished runs`, median(sweeps) * 1000, 'µs');
  show(
    `status, ${runs} finished runs`,
    medianOf(11, () => timedCli(folder, 'status', 'p')),
    'ms',
  );
}

show(
  'bare Node',
  medianOf(21, () => timed(process.execPath, ['-e', ''])),
  'ms',
);
show(
  '--help',
  medianOf(21, () => timedCli('.', '--help')),
  'ms',
);
const fans = [];
for (let round = 0; round < 7; round++) fans.push(await timeFan());
show('1 -> 100 -> 1, first job to last', median(fans.map(({ jobs }) => jobs)), 'ms');
show('1 -> 100 -> 1, from the opening of the run', median(fans.map(({ fromOpening }) => fromOpening)), 'ms');
show('1 -> 100 -> 1, whole process', median(fans.map(({ process }) => process)), 'ms');
const prefect = await measurePrefect('threads');
if (prefect) show('1 -> 100 -> 1, first job to last, Prefect with threads', prefect.fanTotalMs, 'ms');
if (prefect) show('1 -> 100 -> 1, the whole flow, Prefect with threads', prefect.fanFlowMs, 'ms');
for (const days of [30, 365]) show(`backfill of 20 jobs, ${days} days`, timeBackfill(days), 'ms a job');
for (const runs of [10, 10_000]) await timeHistory(runs);
