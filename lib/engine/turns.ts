import type { Ports } from '../ports/index.ts';
import { isBusy, type JobRecord } from './rules/job-record.ts';
import { busyGroup, jobKey, queueGroup, runKey, turnKey } from './rules/keys.ts';
import type { RunRecord, Tenancy, TurnRecord } from './rules/records.ts';
import { runOf } from '../time/runs.ts';
import { loadRevision } from './catalogue.ts';
import { decide } from './decide.ts';
import { sendLooks } from './send.ts';
import { change, list, read, save } from './store.ts';
import { askForRebuild } from './turn-gate.ts';
import { readJobsOfRun, readView } from './view.ts';

/** The jobs that wait for a turn or a slot: a backfill's last, and otherwise the oldest run's first. */
export async function queueFor(
  ports: Ports,
  wanted: 'turn' | 'slot',
  pipeline: string,
  limit?: number,
): Promise<JobRecord[]> {
  const groups = [false, true].map((yields) => queueGroup(wanted, pipeline, yields));
  const entries = await Promise.all(groups.map((group) => list<JobRecord>(ports, { group, limit })));
  return entries.flat().map(({ value }) => value);
}

/**
 * Passes the turn on once its holder has nothing running or due. A job is queued before it checks the turn, and the
 * turn is marked closing before the jobs are checked, so one of the two always sees the other.
 */
export async function tendTurn(ports: Ports, pipeline: string): Promise<void> {
  const entry = await read<TurnRecord>(ports, turnKey(pipeline));
  if (!entry) return;
  const { holder, closing } = entry.value;
  if (holder === undefined) return restoreNewest(ports, entry.value);

  const run = { pipeline, run: holder };
  if (!closing) {
    if ((await list(ports, { group: busyGroup(run), limit: 1 })).length > 0) return;
    if ((await readJobsOfRun(ports, run)).some(hasWork)) return wakeHolder(ports, pipeline, holder);
  }
  const closed = closing ? entry : await save(ports, { ...entry.value, closing: true }, entry);
  if (!closed) return tendTurn(ports, pipeline);

  const records = await readJobsOfRun(ports, run);
  const open = { ...closed.value, closing: undefined };
  const next = records.some(hasWork) ? open : await handOver(ports, open, holder, records);
  if (!(await save(ports, next, closed))) return tendTurn(ports, pipeline);
  return next.holder === undefined ? restoreNewest(ports, next) : wakeHolder(ports, pipeline, next.holder);
}

function hasWork(record: JobRecord): boolean {
  const wanted = record.obstacle?.kind;
  return isBusy(record) || wanted === 'turn' || wanted === 'slot' || (record.state === 'waiting' && !wanted);
}

async function wakeHolder(ports: Ports, pipeline: string, holder: string): Promise<void> {
  const waiting = await queueFor(ports, 'turn', pipeline);
  await decide(
    ports,
    waiting.filter(({ run }) => run === holder),
  );
}

async function handOver(ports: Ports, turn: TurnRecord, holder: string, records: JobRecord[]): Promise<TurnRecord> {
  const { pipeline, epoch } = turn;
  const tables = { ...turn.tables };
  const written = records.filter(({ wroteInEpoch }) => wroteInEpoch === epoch);
  const run = written.length > 0 ? await read<RunRecord>(ports, runKey({ pipeline, run: holder })) : undefined;
  if (run) {
    const graph = await loadRevision(ports, pipeline, run.value.revision);
    const { start } = runOf(graph.manifest.calendar, holder);
    // A period that a person ran before it began must not hold the tables against the schedule until then.
    for (const [job, { newestStart }] of Object.entries(tables))
      if (run.value.origin === 'schedule' && newestStart > ports.clock.now()) delete tables[job];
    for (const { job } of written) {
      const before = tables[job];
      const newest = before && before.newestStart > start ? before : { newest: holder, newestStart: start };
      tables[job] = { ...newest, holds: holder, tables: graph.job(job)?.periodTables };
    }
    evictOthers(tables, new Set(written.flatMap(({ job }) => tables[job]?.tables ?? [])), holder, start);
  }
  const [first] = await queueFor(ports, 'turn', pipeline, 1);
  const restoring = Object.values(tables).some(({ holds, newest }) => holds !== newest) || undefined;
  return { ...turn, tables, restoring, holder: first?.run, epoch: epoch + 1 };
}

/** A table may have several writers, or a new one since a deploy. What any of them left for another run is gone. */
function evictOthers(tenancies: Record<string, Tenancy>, written: Set<string>, holder: string, start: number): void {
  for (const [job, tenancy] of Object.entries(tenancies)) {
    if (tenancy.holds === holder || !tenancy.tables?.some((table) => written.has(table))) continue;
    if (tenancy.newestStart < start) delete tenancies[job];
    else tenancies[job] = { ...tenancy, holds: undefined };
  }
}

/** With nobody waiting, the tables that an old period replaced are built again for their newest run. */
async function restoreNewest(ports: Ports, turn: TurnRecord): Promise<void> {
  const { pipeline } = turn;
  // A job may have begun to wait just as the turn came free.
  await decide(ports, await queueFor(ports, 'turn', pipeline, 1));
  if (!turn.restoring) return;

  const asked: string[] = [];
  for (const [job, { holds, newest }] of Object.entries(turn.tables)) {
    const ref = { pipeline, run: newest, job };
    const view = holds === newest ? undefined : await readView(ports, ref);
    if (view?.entry && view.job.holdsPeriod && (await askForRebuild(ports, view.entry, view.job, turn)))
      asked.push(jobKey(ref));
  }
  await sendLooks(ports, asked);
  await change<TurnRecord>(ports, turnKey(pipeline), (now) =>
    now?.epoch === turn.epoch ? { ...now, restoring: undefined } : undefined,
  );
}
