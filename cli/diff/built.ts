// What a sandbox has built, by its records: which tables, for which periods, and how their rows are told apart.
import pMap from 'p-map';
import type { Job } from '../../lib/compiler/manifest.ts';
import { loadCurrent } from '../../lib/engine/catalogue.ts';
import { readRunStatus } from '../../lib/engine/facts.ts';
import { isDone } from '../../lib/engine/rules/job-record.ts';
import { runsPrefix } from '../../lib/engine/rules/keys.ts';
import { writtenBy } from '../../lib/engine/rules/lookback.ts';
import type { RunRecord } from '../../lib/engine/rules/records.ts';
import type { JobStatus } from '../../lib/engine/rules/status.ts';
import { FAN_OUT, list, type ReadPorts } from '../../lib/engine/store.ts';
import { writingOf } from '../../lib/jobs/writing/ways.ts';
import { endsWithName } from '../../lib/sql/paths.ts';
import type { RunTime } from '../../lib/time/calendar.ts';
import { periodsIn, runIfAny } from '../../lib/time/runs.ts';
import { tablesWrittenBy } from '../sandbox/kinds.ts';

export interface BuiltTable {
  name: string;
  timezone: string;
  /** Each period that a job has written, and when. */
  writes: { period: RunTime; at: number }[];
  /** The column that says which period a row is of, if each run keeps to its own rows. */
  periodColumn?: string;
  /** It is replaced whole, with the rows of one period. */
  holdsPeriod: boolean;
  key?: string[];
  /** The key tells rows apart only within a period, as a check of each run's new rows does. */
  isKeyOfPeriod?: boolean;
  /** From a column's old name to its new one. */
  renamed: Record<string, string>;
}

export interface Built {
  tables: BuiltTable[];
  /** The jobs that were to run and have not succeeded, so that their tables show too little. */
  unfinished: Pick<JobStatus, 'pipeline' | 'run' | 'id' | 'state'>[];
}

function periodColumnOf({ action, fills = [] }: Job, table: string): string | undefined {
  if ('target' in action) {
    const { way } = writingOf(action);
    if (way === 'partition') return action.target.partitionBy!.column;
    if (way !== 'merge') return way === 'append' || way === 'files' ? '_run' : undefined;
  }
  const fill = fills.find((one) => one.table === table && one.by === 'period');
  return fill?.columns.find(({ reachesBack, type }) => !reachesBack && type !== 'text')?.name;
}

export function keyOf(writers: Job[], table: string): Pick<BuiltTable, 'key' | 'isKeyOfPeriod'> {
  for (const { action } of writers) {
    if (action.kind !== 'select' || !('key' in action.write)) continue;
    return { key: action.write.mode === 'history' ? [...action.write.key, 'valid_from'] : action.write.key };
  }
  const groups = writers.flatMap(({ action, postChecks = [] }) => [
    ...('target' in action ? [action.target.checks ?? []].flat() : []),
    // An environment names what a job writes with its project, and a check's table as it was written.
    ...postChecks.filter((group) => group.table !== undefined && endsWithName(table, group.table)),
  ]);
  return { key: groups.find(({ unique, where }) => unique.length > 0 && !where)?.unique[0], isKeyOfPeriod: true };
}

function tableOf(name: string, writers: Job[]): Omit<BuiltTable, 'timezone' | 'writes'> {
  const [periodColumn, ...others] = new Set(writers.map((job) => periodColumnOf(job, name)?.toLowerCase()));
  return {
    name,
    periodColumn: others.length === 0 ? periodColumn : undefined,
    holdsPeriod: writers.some(({ periodTables }) => periodTables?.includes(name)),
    ...keyOf(writers, name),
    renamed: Object.assign({}, ...writers.map(({ action }) => 'target' in action && action.target.renamed)),
  };
}

function wroteAt({ record }: JobStatus): number | undefined {
  const wrote = record?.history.findLast(({ outcome, hasWritten }) => outcome === 'succeeded' || hasWritten);
  return wrote?.endedAt;
}

async function builtIn(ports: ReadPorts, pipeline: string): Promise<Built> {
  const graph = await loadCurrent(ports, pipeline);
  if (!graph) return { tables: [], unfinished: [] };
  const { calendar, jobs } = graph.manifest;
  const runs = await list<RunRecord>(ports, { prefix: runsPrefix(pipeline) });
  const statuses = (await pMap(runs, ({ value }) => readRunStatus(ports, value), FAN_OUT)).flatMap(
    (run) => run?.jobs ?? [],
  );
  const tables = new Map<string, BuiltTable>();
  for (const status of statuses) {
    const [job, at, time] = [graph.job(status.id), wroteAt(status), runIfAny(calendar, status.run)];
    if (!job || !time || at === undefined) continue;
    for (const name of tablesWrittenBy(job)) {
      if (!tables.has(name)) {
        const writers = jobs.filter(({ writes }) => writes.includes(name));
        tables.set(name, { ...tableOf(name, writers), timezone: calendar.timezone, writes: [] });
      }
      for (const period of periodsIn(writtenBy(job, calendar, time))) tables.get(name)!.writes.push({ period, at });
    }
  }
  const unfinished = statuses.filter((job) => !isDone(job)).map(({ run, id, state }) => ({ pipeline, run, id, state }));
  return { tables: [...tables.values()], unfinished };
}

export async function readBuilt(ports: ReadPorts, pipelines: string[]): Promise<Built> {
  const all = await pMap(pipelines, (pipeline) => builtIn(ports, pipeline), FAN_OUT);
  const tables = new Map<string, BuiltTable>();
  for (const table of all.flatMap((one) => one.tables)) {
    // Two pipelines' periods need not be alike, so a table that both write is compared whole.
    const other = tables.get(table.name);
    tables.set(table.name, other ? { ...other, periodColumn: undefined } : table);
  }
  return { tables: [...tables.values()], unfinished: all.flatMap(({ unfinished }) => unfinished) };
}
