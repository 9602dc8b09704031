import type { Job } from '../compiler/manifest.ts';
import type { Entry } from '../ports/records.ts';
import { isDone, needsPerson, RECORD_FORMAT, type JobRecord, type Obstacle } from './rules/job-record.ts';
import { jobKey, turnKey } from './rules/keys.ts';
import type { TurnRecord } from './rules/records.ts';
import { rebuild } from './rules/transitions.ts';
import { change, readMany, type ReadPorts } from './store.ts';
import type { JobView } from './view.ts';

/** Turns remember which run wrote this job's table last, and which was the newest. */
export function isTracked({ holdsPeriod, action }: Job): boolean {
  return holdsPeriod || isUnorderedMerge(action);
}

export function isUnorderedMerge(action: Job['action']): boolean {
  return action.kind === 'select' && action.write.mode === 'merge' && action.write.orderBy === undefined;
}

export interface TurnCheck {
  obstacle?: Obstacle;
  turn?: TurnRecord;
}

/** Whether it is this run's turn, and the tables that the job reads still hold this run's rows. Takes a free turn. */
export async function checkTurn(ports: ReadPorts, { job, run }: JobView): Promise<TurnCheck> {
  if (!job.takesTurn) return {};
  const { pipeline } = run;
  const keys = job.periodInputs.map((id) => jobKey({ pipeline, run: run.run, job: id }));
  const writers = await readMany<JobRecord>(ports, keys);
  // While one table cannot be rebuilt, the others would only be rebuilt and restored again at every look.
  const stuck = writers.flatMap((writer) => (writer && isStuckRebuilding(writer.value) ? [writer.value.job] : []));
  if (stuck.length > 0) return { obstacle: { kind: 'rebuild', jobs: stuck, stuck: true } };

  const { entry } = await change<TurnRecord>(
    ports,
    turnKey(pipeline),
    (turn = { format: RECORD_FORMAT, kind: 'turn', pipeline, epoch: 0, tables: {} }) =>
      turn.holder === undefined ? { ...turn, holder: run.run, epoch: turn.epoch + 1 } : undefined,
  );
  const turn = entry?.value;
  if (turn?.holder !== run.run || turn.closing) return { obstacle: { kind: 'turn' } };
  const jobs = writers.flatMap((writer) => (writer && wasReplaced(writer.value, turn) ? [writer.value.job] : []));
  return { turn, obstacle: jobs.length > 0 ? { kind: 'rebuild', jobs } : undefined };
}

function isStuckRebuilding(writer: JobRecord): boolean {
  const { result, obstacle } = writer;
  const waitsOnOthers = obstacle?.kind === 'input' || (obstacle?.kind === 'rebuild' && obstacle.stuck === true);
  return result !== undefined && (needsPerson(writer) || waitsOnOthers);
}

function wasReplaced(writer: JobRecord, turn: TurnRecord): boolean {
  // With no result, its flag is another tool's, which answers for the table.
  if (!writer.result) return false;
  if (!isDone(writer)) return true;
  return !writer.vouched && writer.wroteInEpoch !== turn.epoch && turn.tables[writer.job]?.holds !== writer.run;
}

/** Has a finished job build its table again, unless it has since `turn` was read. True if that is now to come. */
export async function askForRebuild(
  ports: ReadPorts,
  from: string | Entry<JobRecord>,
  job: Job,
  turn: TurnRecord,
): Promise<boolean> {
  const { changed } = await change<JobRecord>(ports, from, (record) =>
    record && isDone(record) && wasReplaced(record, turn) && (record.wroteInEpoch ?? 0) <= turn.epoch
      ? rebuild(record, job, ports.clock.now())
      : undefined,
  );
  return changed;
}
