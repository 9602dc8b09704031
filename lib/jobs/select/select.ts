import type { Attempt, JobKind, Task } from '../../engine/job-kind.ts';
import { isUnorderedMerge } from '../../engine/rules/admission.ts';
import { refuse, type Outcome } from '../../engine/rules/attempts.ts';
import { admissionKey } from '../../engine/rules/keys.ts';
import type { AdmissionRecord } from '../../engine/rules/records.ts';
import { read } from '../../engine/store.ts';
import type { Column } from '../../ports/warehouse.ts';
import { fillTemplate } from '../../sql/template.ts';
import { columnNamed } from '../writing/layout.ts';
import { advanceCommit, beginCommit, dropStaged, stagedTable, type CommitProgress } from '../writing/staged.ts';
import { datasetOf, runStep } from '../writing/warehouse-step.ts';
import { directStatement, stagingStatement, writesDirectly, type Select } from './statements.ts';

type SelectProgress = { step: 'plan' | 'stage' } | { step: 'write'; known: Column[] } | CommitProgress;

export const selectKind: JobKind<Select, SelectProgress> = {
  // If the warehouse cannot be asked now, `plan` asks again inside the attempt, where an error is recorded as a
  // failure. Throwing here would leave the job queued.
  begin: (task) => firstStep(task).catch(() => ({ step: 'plan' })),

  async advance(attempt, progress) {
    switch (progress.step) {
      case 'plan':
        return { kind: 'next', progress: attempt.ending ? { step: 'stage' } : await firstStep(attempt) };
      case 'write':
        return writeDirectly(attempt, progress.known);
      case 'stage':
        return stage(attempt);
      default:
        return advanceCommit(attempt, progress);
    }
  },

  async tidy(attempt, { step }, outcome) {
    if (step !== 'plan' && step !== 'write') await dropStaged(attempt, step, outcome);
  },
};

async function firstStep({ ports, action }: Task<Select>): Promise<SelectProgress> {
  const { target, write } = action;
  if (write.mode === 'partition' || write.mode === 'merge' || target.checks) return { step: 'stage' };
  const existing = await ports.warehouse.describe(target.table);
  if (!writesDirectly(action, existing)) return { step: 'stage' };
  if (!existing) await ports.warehouse.ensureDataset(datasetOf(target.table));
  const partitionColumn = target.partitionBy && columnNamed(existing?.columns ?? [], target.partitionBy.column);
  return { step: 'write', known: partitionColumn ? [partitionColumn] : [] };
}

function writeDirectly(attempt: Attempt<Select>, known: Column[]): Promise<Outcome<SelectProgress>> {
  const { action, time } = attempt;
  const table = action.write.mode === 'view' ? undefined : action.target.table;
  return runStep(attempt, 'write', { kind: 'query', sql: directStatement(action, time, known) }, table);
}

async function stage(attempt: Attempt<Select>): Promise<Outcome<SelectProgress>> {
  const { action, time } = attempt;
  const staged = stagedTable(attempt);
  const outcome = await runStep(
    attempt,
    'stage',
    { kind: 'query', sql: stagingStatement(action, time, staged) },
    staged,
  );
  if (outcome.kind !== 'done') return outcome;
  if (attempt.ending) return refuse('stopped before its commit');
  const newer = await newerRunMerged(attempt);
  if (newer !== undefined) {
    return refuse(
      `${newer} has already been merged, and this older run would overwrite its rows; give the merge an order_by column`,
    );
  }
  const { write } = action;
  const placement = write.mode === 'view' ? { ...write, query: fillTemplate(action.query, time) } : write;
  return beginCommit(attempt, action.target, placement, { rows: outcome.rows, bytes: outcome.bytes });
}

async function newerRunMerged({ ports, job, ref, time }: Attempt<Select>): Promise<string | undefined> {
  if (!isUnorderedMerge(job)) return undefined;
  const table = (await read<AdmissionRecord>(ports, admissionKey(ref.pipeline)))?.value.tables[ref.job];
  return table && table.newestStart > time.start ? table.newest : undefined;
}
