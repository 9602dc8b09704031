import type { Verdict } from '../../lib/compiler/checking/check.ts';
import { CompileError } from '../../lib/compiler/problems.ts';
import { UserError } from '../../lib/user-error.ts';
import { readEnvironment } from '../project/environments.ts';
import { refuseHiddenReads } from '../project/outside-views.ts';
import { colours, print } from '../terminal/output.ts';
import { formatTable } from '../terminal/table.ts';
import { compileFor } from './compile-for.ts';
import { catalogueOf, withDeployed } from './deployed.ts';
import { dryRuns, sizeOf, type DryRun } from './dry-runs.ts';

/** Compiles beside the environment's other pipelines, and throws what BigQuery finds wrong with the SQL. */
export async function checkEnvironment(
  path: string,
  name: string,
  dataset?: string,
): Promise<Verdict & { dryRuns: DryRun[] }> {
  const { file, ...environment } = readEnvironment(name);
  return withDeployed(environment, async (deployed, { warehouse, clock, settings }) => {
    const catalogue = catalogueOf(deployed);
    const compiled = compileFor(path, environment, file, { dataset, catalogue });
    const all = new Map([...catalogue, ...compiled.manifests].map((one) => [one.pipeline, one]));
    await refuseHiddenReads(warehouse, compiled, [...all.values()]);
    const results = await dryRuns(warehouse, compiled.manifests, catalogue, clock.now(), settings.stagingDataset);
    const folders = new Map(compiled.pipelines.map(({ manifest, folder }) => [manifest.pipeline, folder]));
    const problems = results.flatMap((result) => {
      if (result.outcome !== 'invalid') return [];
      const place = { file: `${folders.get(result.pipeline)}/${result.file}`, line: result.line };
      return new UserError(`BigQuery refuses this: ${result.message}`, place);
    });
    if (problems.length > 0) throw new CompileError(problems);
    return { compiled, problems, notes: compiled.notes, coverage: compiled.coverage, dryRuns: results };
  });
}

export function printDryRuns(results: DryRun[]): void {
  const size = (bytes: number) => ({ text: sizeOf(bytes), alignRight: true });
  const rows = results.map((result) => [
    `${result.pipeline}/${result.job}`,
    ...(result.outcome === 'valid'
      ? [size(result.bytes)]
      : ['', { text: `not checked until its inputs are built: ${result.message}`, paint: colours.dim }]),
  ]);
  const total = results.reduce((sum, result) => sum + (result.outcome === 'valid' ? result.bytes : 0), 0);
  print(formatTable(['job', { text: 'would read', alignRight: true }], [...rows, ['total', size(total)]]));
}
