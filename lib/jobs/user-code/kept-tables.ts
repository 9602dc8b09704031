// Stops a step or a container whose table was dropped or emptied, as a script is stopped.
import type { Attempt, Task } from '../../engine/job-kind.ts';
import { type Outcome, refuse, type Verdict } from '../../engine/rules/attempts.ts';
import { emptyTables, findLostTable, traceTables } from '../script/lost-tables.ts';
import type { LeasedProgress } from './lease.ts';

/** Begins with `step`, or with the step `guard` if a table has no rows. */
export async function beginGuarded(task: Task, step: string): Promise<LeasedProgress> {
  // If the warehouse cannot be asked now, `guard` asks again inside the attempt, where an error is recorded.
  const empty = await emptyTables(task).catch(() => undefined);
  return { step: empty?.length === 0 ? step : 'guard' };
}

export async function guardTables(attempt: Attempt, next: string): Promise<Outcome<LeasedProgress>> {
  if (attempt.ending) return refuse('stopped before it had started');
  const lost = await findLostTable(attempt);
  if (!lost) return { kind: 'next', progress: { step: next } };
  const kind = lost.isEarly ? 'conflict' : 'permanent';
  return { kind: 'failed', failure: { kind, message: lost.refusal, remedy: lost.remedy } };
}

/** The code has ended, so its verdict must stand even if the warehouse cannot be asked. */
export async function withTrace(attempt: Attempt, verdict: Verdict): Promise<Verdict> {
  return { ...verdict, trace: await traceTables(attempt).catch(() => undefined) };
}
