import type { Target } from '../../compiler/manifest.ts';
import { digest } from '../../digest.ts';
import type { Attempt } from '../../engine/job-kind.ts';
import { refuse, type Outcome } from '../../engine/rules/attempts.ts';
import type { Totals } from '../../engine/rules/job-record.ts';
import { quoteTable } from '../../sql/quote.ts';
import { SECOND } from '../../time/duration.ts';
import { checksQuery, violations } from './checks.ts';
import { planCommit, type CommitPlan, type Placement } from './commit.ts';
import { datasetOf, limitsOf, runOwnSql, warehouseJobId } from './warehouse-step.ts';

/**
 * How long to wait for a staged table to be dropped, since a laptop closes its warehouse once the handlers return. A
 * table that is not dropped expires later.
 */
const DROP_WAIT_MS = 10 * SECOND;

/** The steps from staged rows to their table. The plan is recorded, so that every call follows the same one. */
export interface CommitProgress {
  step: 'check' | 'prepare' | 'commit';
  plan: CommitPlan;
  totals: Totals;
}

export function stagedTable({ ports, ref, number, nonce }: Attempt): string {
  const name = `${ref.job.replace(/\W/g, '_').slice(0, 100)}_${digest(ref.pipeline, ref.run, ref.job, number, nonce).slice(0, 16)}`;
  return `${ports.settings.stagingDataset}.${name}`;
}

/** Call when the attempt's rows are in `stagedTable`. */
export async function beginCommit(
  attempt: Attempt,
  target: Target,
  placement: Placement,
  totals: Totals,
): Promise<Outcome<CommitProgress>> {
  const { ports, time, manifest } = attempt;
  const staged = stagedTable(attempt);
  const [made, existing, rows] = await Promise.all([
    ports.warehouse.describe(staged),
    ports.warehouse.describe(target.table),
    totals.rows ?? ports.warehouse.countRows(staged),
  ]);
  if (!made)
    return { kind: 'failed', failure: { kind: 'transient', message: `the staged table ${staged} has expired` } };
  const { timezone } = manifest.calendar;
  const plan = planCommit({ target, placement, time, timezone, staged, columns: made.columns, existing });
  if ('refusal' in plan) return refuse(plan.refusal);
  if (!existing) await ports.warehouse.ensureDataset(datasetOf(target.table));
  const step = plan.checks.length > 0 ? 'check' : stepAfterChecks(plan);
  return { kind: 'next', progress: { step, plan, totals: { ...totals, rows } } };
}

const stepAfterChecks = (plan: CommitPlan): 'prepare' | 'commit' => (plan.prepare === undefined ? 'commit' : 'prepare');

export async function advanceCommit<P extends CommitProgress>(attempt: Attempt, progress: P): Promise<Outcome<P>> {
  const { step, plan } = progress;
  const staged = stagedTable(attempt);
  const outcome = await runOwnSql(
    attempt,
    step,
    step === 'check' ? checksQuery(staged, plan.checks) : (plan[step] ?? ''),
  );
  if (outcome.kind === 'pending') return outcome;
  if (outcome.kind === 'failed') {
    const during = step === 'check' ? 'in its checks' : 'while writing its table';
    return { ...outcome, failure: { ...outcome.failure, message: `${during}: ${outcome.failure.message}` } };
  }
  const { rows, bytes = 0 } = progress.totals;
  const totals = { rows, bytes: bytes + (outcome.bytes ?? 0) || undefined };
  if (step === 'commit') return { ...outcome, ...totals };
  if (step === 'prepare') return { kind: 'next', progress: { ...progress, totals, step: 'commit' } };

  const [counts = []] = (await attempt.ports.warehouse.result(outcome.warehouseJob)).rows;
  const found = violations(plan.checks, counts);
  if (found.length === 0) return { kind: 'next', progress: { ...progress, totals, step: stepAfterChecks(plan) } };
  const message = `checks failed, and the table is unchanged: ${found.join('; ')}. The new rows are in ${staged}`;
  return { ...refuse(message), warehouseJob: outcome.warehouseJob };
}

/** Rows that failed their checks are left for people to look at, until the table expires. */
export async function dropStaged(attempt: Attempt, step: string, outcome: Outcome): Promise<void> {
  if (outcome.kind === 'failed' && step === 'check') return;
  const id = warehouseJobId(attempt.ref, attempt.number, 'drop', attempt.nonce);
  const sql = `DROP TABLE IF EXISTS ${quoteTable(stagedTable(attempt))}`;
  const { warehouse } = attempt.ports;
  const job = await warehouse.start(id, { kind: 'query', sql, ...limitsOf(attempt) });
  if (job.state === 'running') await warehouse.wait(id, DROP_WAIT_MS);
}
