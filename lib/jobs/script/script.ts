import type { Action } from '../../compiler/manifest.ts';
import type { JobKind } from '../../engine/job-kind.ts';
import { fillTemplate } from '../../sql/template.ts';
import { datasetOf, runOwnSql, runStep } from '../writing/warehouse-step.ts';

let resetModule: Promise<typeof import('./reset.ts')> | undefined;

/** It needs the SQL parser, which a function loads only for the few scripts that have a `reset`. */
export const loadReset = (): Promise<typeof import('./reset.ts')> => (resetModule ??= import('./reset.ts'));

export const scriptKind: JobKind<Extract<Action, { kind: 'script' }>, { step: 'reset' | 'script' }> = {
  begin: async ({ action }) => ({ step: action.reset ? 'reset' : 'script' }),

  async advance(attempt, { step }) {
    const { action, time, job, ports } = attempt;
    if (step === 'reset') {
      const { tablesToClear, withoutTables } = await loadReset();
      const reset = fillTemplate(action.reset ?? [], time);
      const tables = attempt.ending ? [] : tablesToClear(reset, fillTemplate(action.sql, time));
      const found = await Promise.all(tables.map((table) => ports.warehouse.describe(table)));
      const outcome = await runOwnSql(
        attempt,
        step,
        withoutTables(
          reset,
          tables.filter((_, at) => !found[at]),
        ),
      );
      if (outcome.kind === 'pending') return outcome;
      if (outcome.kind === 'done') return { kind: 'next', progress: { step: 'script' } };
      return { ...outcome, failure: { ...outcome.failure, message: `in reset: ${outcome.failure.message}` } };
    }
    const datasets = attempt.ending ? [] : [...new Set(job.writes.map(datasetOf))].filter(Boolean);
    await Promise.all(datasets.map((dataset) => ports.warehouse.ensureDataset(dataset)));
    return runStep(attempt, step, { kind: 'query', sql: fillTemplate(action.sql, time) });
  },
};
