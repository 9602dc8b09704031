import { Graph } from '../../lib/compiler/graph.ts';
import { findJob } from '../../lib/compiler/selection.ts';
import { statementsOf } from '../../lib/jobs/preview.ts';
import { latestDue, runOf } from '../../lib/time/runs.ts';
import { UserError } from '../../lib/user-error.ts';
import { LAPTOP_STAGING_DATASET } from '../backend/laptop-warehouse.ts';
import { readPipelines } from '../project/read-pipelines.ts';
import type { SharedOptions } from '../terminal/conventions.ts';
import { print, printable, printJson } from '../terminal/output.ts';

export const endsWithOutput = true;

export default function render(path: string, name: string, options: SharedOptions): void {
  const { manifests } = readPipelines(path, { dataset: options.dataset });
  const { graph, job: id } = findJob(
    manifests.map((manifest) => new Graph(manifest)),
    name,
  );
  const { pipeline, calendar } = graph.manifest;
  const job = graph.job(id)!;
  const run = options.for === undefined ? latestDue(calendar, Date.now()) : runOf(calendar, options.for);
  const statements = statementsOf(job, run, { stagingDataset: LAPTOP_STAGING_DATASET });
  if (statements.length === 0) throw new UserError(`${id} is a job of kind ${job.action.kind}, and has no SQL file.`);
  if (options.format === 'json') return printJson({ pipeline, run: run.id, job: id, statements });
  // The semicolon has a line of its own, since a statement may end in a comment.
  const sql = statements
    .map((statement) => statement.trimEnd())
    .reduce((all, next) => `${all}${all.endsWith(';') ? '' : '\n;'}\n\n${next}`);
  print(process.stdout.isTTY ? printable(sql) : sql);
}
