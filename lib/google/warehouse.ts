import { setTimeout as pause } from 'node:timers/promises';
import type { JobMetadata, TableMetadata } from '@google-cloud/bigquery';
import type { QueryResult, Warehouse, WarehouseError, WarehouseJob } from '../ports/warehouse.ts';
import { amendTable } from './bigquery-amendments.ts';
import {
  type BigQueryApi,
  type DatasetReference,
  datasetReference,
  type JobConfiguration,
  openBigQueryApi,
  isRefusal,
  tableReference,
} from './bigquery-api.ts';
import { copyConfiguration, noteCopy } from './bigquery-copies.ts';
import { configurationOf, errorOf, noOpConfiguration, outcomeOf } from './bigquery-jobs.ts';
import { columnOf, valuesOf } from './bigquery-schema.ts';
import { grantsOf, lastWritten, tableDescriber } from './bigquery-tables.ts';
import { describeRoutine, versionOf } from './bigquery-versions.ts';
import type { Clients } from './clients.ts';
import type { Deployment } from './deployment.ts';
import { codeOf, unlessStatus } from './retries.ts';

const LONGEST_POLL_MS = 30_000;
const LONGEST_PAUSE_MS = 2000;
const DATASET_KNOWN_FOR_MS = 60_000;
const NEVER_STARTED: WarehouseError = { kind: 'stopped', message: 'The job was stopped before it had started.' };

export interface GoogleWarehouse extends Warehouse {
  /** Validates SQL without running it, and estimates the bytes that it would read. */
  dryRun(sql: string): Promise<{ bytes: number } | { error: WarehouseError }>;
}

/** BigQuery. */
export function openGoogleWarehouse(deployment: Deployment, clients: Pick<Clients, 'bigquery'>): GoogleWarehouse {
  const api = openBigQueryApi(deployment, clients);
  const describe = tableDescriber(api);
  const { project } = deployment;
  const datasets = new Map<string, { until: number; exists: Promise<void> }>();

  const find = (name: string): Promise<TableMetadata | undefined> =>
    unlessStatus([400, 404], api.getTable(tableReference(name, project)));

  return {
    async start(id, request) {
      if (request.kind === 'query' && request.drops !== undefined) {
        return unlessStatus([404], api.deleteTable(tableReference(request.drops, project))).then(
          (): WarehouseJob => ({ state: 'succeeded' }),
          (error: unknown) => ({ state: 'failed', error: refusalIn(error) }),
        );
      }
      const configuration = configurationOf(request, project);
      const copy = request.kind === 'query' && request.copy && (await copyConfiguration(api, request.copy, project));
      // A copy gets no time limit, since it would go on even after it was cancelled.
      const copying = copy && (await insertOrAdopt(api, id, { labels: configuration.labels, copy }));
      const job = copying && !('refusal' in copying) ? copying : await insertOrAdopt(api, id, configuration);
      if (!('refusal' in job)) return outcomeOf(job);
      // A refused id is still free, and a duplicate might get through with it after this attempt was called failed.
      const noOp = await insertOrAdopt(api, id, noOpConfiguration(job.refusal));
      if (!('refusal' in noOp)) return outcomeOf(noOp);
      const earlier = await unlessStatus([404], api.getJob(id));
      return earlier ? outcomeOf(earlier) : { state: 'failed', error: job.refusal };
    },

    wait(id, withinMs, replaces) {
      // The write is committed, so it does not wait on a count that cannot be had.
      const look = replaces === undefined ? undefined : () => find(replaces).catch(() => undefined);
      return wait(api, id, performance.now() + withinMs, look);
    },

    async stop(id) {
      const noOp = await insertOrAdopt(api, id, noOpConfiguration(NEVER_STARTED));
      // A copy goes on even when it is cancelled, so only its own end says whether it happened.
      if (!('refusal' in noOp) && (outcomeOf(noOp).state !== 'running' || noOp.configuration?.copy))
        return outcomeOf(noOp);
      const cancelled = await unlessStatus([404], api.cancelJob(id));
      if (cancelled) return outcomeOf(cancelled.job ?? {});
      throw new Error(`BigQuery's job ${id} could not be stopped.`, { cause: noOp });
    },

    result: (id) => result(api, id),
    describe: (table) => describe(tableReference(table, project)),
    describeRoutine: (routine) => describeRoutine(api, tableReference(routine, project)),
    countRows: async (table) => rowsOf(await find(table)),
    lastWritten: (table) => lastWritten(api, tableReference(table, project)),
    grantsOf: (table) => grantsOf(api, tableReference(table, project)),
    amend: (table, amendment) =>
      amendTable(api, tableReference(table, project), amendment).then(() => undefined, refusalIn),

    ensureDataset(dataset) {
      let known = datasets.get(dataset);
      if (!known || known.until < performance.now()) {
        const exists = ensureDataset(api, datasetReference(dataset, project));
        exists.catch(() => datasets.delete(dataset));
        datasets.set(dataset, (known = { until: performance.now() + DATASET_KNOWN_FOR_MS, exists }));
      }
      return known.exists;
    },

    async dryRun(sql) {
      try {
        const { status, statistics } = await api.insertJob(undefined, {
          dryRun: true,
          query: { query: sql, useLegacySql: false },
        });
        return status?.errorResult
          ? { error: errorOf(status.errorResult) }
          : { bytes: Number(statistics?.totalBytesProcessed ?? 0) };
      } catch (error) {
        return { error: refusalIn(error) };
      }
    },
  };
}

async function insertOrAdopt(
  api: BigQueryApi,
  id: string,
  configuration: JobConfiguration,
): Promise<JobMetadata | { refusal: WarehouseError }> {
  try {
    return await api.insertJob(id, configuration);
  } catch (error) {
    return codeOf(error) === 409 ? api.getJob(id) : { refusal: refusalIn(error) };
  }
}

function refusalIn(error: unknown): WarehouseError {
  if (!isRefusal(error)) throw error;
  return errorOf(error);
}

const rowsOf = (table: TableMetadata | undefined): number | undefined =>
  table?.numRows === undefined || table.type?.endsWith('VIEW') ? undefined : Number(table.numRows);

/** The table's rows and version. It has no version if it was modified after the job's end. */
function leftBy(job: JobMetadata, table: TableMetadata | undefined): { rows?: number; version?: string } {
  const isAsLeft = table !== undefined && Number(table.lastModifiedTime) <= Number(job.statistics?.endTime);
  return { rows: rowsOf(table), version: isAsLeft ? versionOf(table) : undefined };
}

async function wait(
  api: BigQueryApi,
  id: string,
  deadline: number,
  findTable?: () => Promise<TableMetadata | undefined>,
): Promise<WarehouseJob> {
  const remainingMs = (): number => Math.max(0, Math.ceil(deadline - performance.now()));
  // With no time to wait, the job itself says all that a poll could.
  let isQuery = remainingMs() > 0;
  for (let pauseMs = 20; ; pauseMs = Math.min(pauseMs * 1.5, LONGEST_PAUSE_MS)) {
    const polled = performance.now();
    // The poll's errors are ignored. They include the job's own failure, which is read from the job below.
    const poll: { jobComplete?: boolean } | undefined = isQuery
      ? await api.awaitQuery(id, Math.min(remainingMs(), LONGEST_POLL_MS)).catch(() => undefined)
      : undefined;
    if (poll?.jobComplete !== false || remainingMs() === 0) {
      // BigQuery counts the rows of DML only. Once the poll has seen the end, the table is asked at the same time.
      const finding = poll?.jobComplete ? findTable?.() : undefined;
      const job = await api.getJob(id);
      const outcome = outcomeOf(job);
      if (outcome.state === 'succeeded') await noteCopy(api, job);
      if (outcome.state === 'succeeded' && findTable)
        return { ...leftBy(job, await (finding ?? findTable())), ...outcome };
      if (outcome.state !== 'running' || remainingMs() === 0) return outcome;
      isQuery = job.configuration?.query !== undefined;
    }
    await pause(Math.max(0, Math.min(pauseMs - (performance.now() - polled), remainingMs())));
  }
}

async function result(api: BigQueryApi, id: string): Promise<QueryResult> {
  const all: QueryResult = { columns: [], rows: [] };
  let fields;
  let pageToken: string | undefined;
  do {
    const page = await api.getResults(id, pageToken);
    if (!page.jobComplete) throw new Error(`BigQuery's job ${id} has no result yet.`);
    // A statement other than a query has no schema, and an empty page no rows.
    fields ??= page.schema?.fields ?? [];
    all.columns = fields.map(columnOf);
    for (const row of page.rows ?? []) all.rows.push(valuesOf(row, fields));
    pageToken = page.pageToken;
  } while (pageToken);
  return all;
}

/** A dataset that we may not see or create is not ours to make. If it is really needed, the job that needs it says so. */
async function ensureDataset(api: BigQueryApi, dataset: DatasetReference): Promise<void> {
  try {
    if (!(await unlessStatus([404], api.getDataset(dataset)))) await unlessStatus([409], api.insertDataset(dataset));
  } catch (error) {
    if (!isRefusal(error)) throw error;
  }
}
