import pMap from 'p-map';
import { reach, viewsIn } from '../../lib/compiler/graph.ts';
import type { Job, Manifest } from '../../lib/compiler/manifest.ts';
import { writtenBy } from '../../lib/engine/rules/lookback.ts';
import { FAN_OUT } from '../../lib/engine/store.ts';
import type { GoogleWarehouse } from '../../lib/google/warehouse.ts';
import { addTo } from '../../lib/group-by.ts';
import { queryStatement, type Occasion } from '../../lib/jobs/preview.ts';
import { covers } from '../../lib/sql/paths.ts';
import { tokenize } from '../../lib/sql/syntax/tokens.ts';
import { fillTemplate } from '../../lib/sql/template.ts';
import { latestDue } from '../../lib/time/runs.ts';
import { parentsOf } from '../project/links.ts';
import { changesBetween } from './changes.ts';

export type DryRun = { pipeline: string; job: string; file: string } & (
  | { outcome: 'valid'; bytes: number }
  /** `unchecked`: BigQuery refused it, but perhaps only because an upstream job has yet to create or change a table. */
  | { outcome: 'invalid' | 'unchecked'; message: string; line?: number }
);

export const sizeOf = (bytes: number): string => `${(bytes / 2 ** 30).toFixed(3)} GiB`;

type DryRunner = Pick<GoogleWarehouse, 'dryRun' | 'describe'>;

/**
 * Errors about the destination, which say nothing about the SQL: whoever checks need not be allowed to write, and a run
 * creates its own dataset.
 */
const DESTINATION_ERROR = /^(Access Denied|Not found: Dataset)/;

/**
 * Dry-runs a job. A SELECT is sent inside the statement that a run would use. If that can't be judged, or gives no
 * bytes, the SELECT is sent alone.
 */
export async function dryRunOf(
  warehouse: DryRunner,
  { id, action }: Job,
  occasion: Occasion,
): ReturnType<DryRunner['dryRun']> {
  const { time } = occasion;
  if (action.kind !== 'select') return warehouse.dryRun(fillTemplate('sql' in action ? action.sql : [], time));
  const sent = await warehouse.dryRun(
    queryStatement(id, action, occasion, await warehouse.describe(action.target.table)),
  );
  // A dry run may stop at a temporary function, and a view is made with no bytes, though its checks read them.
  const isPartial =
    tokenize(fillTemplate(action.preamble, time)).some(({ key }) => key === 'CREATE') ||
    (action.write.mode === 'view' && !!action.target.checks);
  if ('error' in sent ? !DESTINATION_ERROR.test(sent.error.message) : !isPartial) return sent;
  return warehouse.dryRun(fillTemplate([...action.preamble, ...action.query], time));
}

/** Has BigQuery validate each job's SQL for the latest run, and estimate its bytes. Nothing is run or billed. */
export async function dryRuns(
  warehouse: DryRunner,
  manifests: Manifest[],
  catalogue: Manifest[],
  now: number,
  stagingDataset: string,
): Promise<DryRun[]> {
  const written = new Set([...manifests, ...catalogue].flatMap(({ jobs }) => jobs.flatMap(({ writes }) => writes)));
  const unsettled = jobsAfterChanges(manifests, catalogue);
  const jobs = manifests.flatMap((manifest) => {
    const { pipeline, calendar, jobs } = manifest;
    const [run, { timezone }] = [latestDue(calendar, now), calendar];
    const withSql = jobs.filter(({ action }) => action.kind === 'select' || action.kind === 'script');
    return withSql.map((job) => ({
      pipeline,
      job,
      // A view's query may be sent in place of its name.
      tables: [...reach(job.reads, (name) => viewsIn(manifest).get(name) ?? []), ...job.writes],
      occasion: { time: writtenBy(job, calendar, run), timezone, stagingDataset },
    }));
  });
  return pMap(
    jobs,
    async ({ pipeline, job, tables, occasion }): Promise<DryRun> => {
      const named = { pipeline, job: job.id, file: job.file };
      const result = await dryRunOf(warehouse, job, occasion);
      if ('bytes' in result) return { ...named, outcome: 'valid', bytes: result.bytes };
      const { message, line } = result.error;
      const mayPass =
        isYetToBeMade(message, tables, written) ||
        (unsettled.has(`${pipeline}/${job.id}`) && !LASTING_ERROR.test(message));
      return { ...named, outcome: mayPass ? 'unchecked' : 'invalid', message, line };
    },
    FAN_OUT,
  );
}

/** Errors that no change to an upstream table's columns would mend. `isYetToBeMade` deals with missing tables. */
const LASTING_ERROR = /^(Syntax error|Not found|Function not found|Access Denied)/;

function isYetToBeMade(message: string, tables: string[], written: Set<string>): boolean {
  const wildcard = /(\S+)\* does not match any table/.exec(message)?.[1]?.replace(/:(?=[^:]*$)/, '.');
  if (wildcard !== undefined) return [...written].some((table) => table.startsWith(wildcard));
  const name = /(?:Not found: \w+|not found:) ([^\s;]+)/.exec(message)?.[1];
  if (name === undefined) return false;
  // BigQuery writes project:dataset.table, or a routine's name as the SQL has it.
  const missing = name.replaceAll('`', '').replace(/:(?=[^:]*$)/, '.');
  const isNamed = (table: string): boolean => `.${table}.`.includes(`.${missing}.`);
  const isWritten = (table: string): boolean => [...written].some((one) => covers(table, one));
  return tables.some((table) => isNamed(table) && isWritten(table));
}

/** The jobs, as `pipeline/id`, that come after one that differs from what is deployed, and so may see new columns. */
function jobsAfterChanges(manifests: Manifest[], catalogue: Manifest[]): Set<string> {
  const followers = new Map<string, string[]>();
  const changed: string[] = [];
  for (const manifest of manifests) {
    const { pipeline, jobs } = manifest;
    const changes = changesBetween(
      catalogue.find((deployed) => deployed.pipeline === pipeline),
      manifest,
    );
    changed.push(...[...changes.added, ...changes.changed].map((id) => `${pipeline}/${id}`));
    for (const job of jobs)
      for (const parent of parentsOf(pipeline, job)) addTo(followers, parent, `${pipeline}/${job.id}`);
  }
  const followersOf = (job: string): string[] => followers.get(job) ?? [];
  return reach(changed.flatMap(followersOf), followersOf);
}
