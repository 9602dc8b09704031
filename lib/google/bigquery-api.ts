// BigQuery's REST API, through the client's authenticated requests. The client's `createJob` throws on mere warnings
// and on an id that was taken, and its rows lose digits, so replies are read here as the API gives them.
import { randomUUID } from 'node:crypto';
import type {
  BigQuery,
  DatasetResource,
  JobMetadata,
  RoutineMetadata,
  TableField,
  TableMetadata,
  TableRow,
} from '@google-cloud/bigquery';
import pLimit from 'p-limit';
import type { ServiceError } from '../service-error.ts';
import type { Clients } from './clients.ts';
import type { Deployment } from './deployment.ts';
import { hasStatus, isTransient, withRetries, withTimeout } from './retries.ts';

const REQUESTS_AT_ONCE = 32;

export type { DatasetResource };
export type JobConfiguration = NonNullable<JobMetadata['configuration']>;

export interface DatasetReference {
  projectId: string;
  datasetId: string;
}

export interface TableReference extends DatasetReference {
  tableId: string;
}

export interface ResultsPage {
  jobComplete?: boolean;
  schema?: { fields?: TableField[] };
  rows?: TableRow[];
  pageToken?: string;
}

interface RowPoliciesPage {
  rowAccessPolicies?: { rowAccessPolicyReference?: { policyId?: string } }[];
  nextPageToken?: string;
}

interface DatasetsPage {
  datasets?: { datasetReference: DatasetReference }[];
  nextPageToken?: string;
}

/** Methods retry transient errors, and otherwise throw an error whose `code` is the HTTP status. */
export interface BigQueryApi {
  insertJob(jobId: string | undefined, configuration: JobConfiguration): Promise<JobMetadata>;
  /** Starts a load job that reads `file`. */
  uploadJob(jobId: string, configuration: JobConfiguration, file: Buffer): Promise<JobMetadata>;
  getJob(jobId: string): Promise<JobMetadata>;
  cancelJob(jobId: string): Promise<{ job?: JobMetadata }>;
  /** Answers as soon as a query ends. Not retried, since a failed job's error comes back as the request's own. */
  awaitQuery(jobId: string, timeoutMs: number): Promise<ResultsPage>;
  getResults(jobId: string, pageToken: string | undefined): Promise<ResultsPage>;
  getTable(table: TableReference): Promise<TableMetadata>;
  /** A routine is named as a table is. */
  getRoutine(routine: TableReference): Promise<RoutineMetadata>;
  /** A null takes a setting off. With an `etag`, it fails with 412 if the table has changed since. */
  patchTable(table: TableReference, patch: object, etag?: string): Promise<void>;
  deleteTable(table: TableReference): Promise<unknown>;
  getTablePolicy(table: TableReference): Promise<{ bindings?: { role: string; members?: string[] }[] }>;
  listRowPolicies(table: TableReference): Promise<RowPoliciesPage>;
  getDataset(dataset: DatasetReference): Promise<DatasetResource>;
  insertDataset(dataset: DatasetReference, settings?: DatasetResource): Promise<DatasetResource>;
  patchDataset(dataset: DatasetReference, patch: DatasetResource): Promise<unknown>;
  /** Deletes its tables too. */
  deleteDataset(dataset: DatasetReference): Promise<unknown>;
  listDatasets(projectId: string, filter: string, pageToken: string | undefined): Promise<DatasetsPage>;
}

export function openBigQueryApi({ project, location }: Deployment, clients: Pick<Clients, 'bigquery'>): BigQueryApi {
  const limit = pLimit(REQUESTS_AT_ONCE);

  async function once<T>(options: Parameters<BigQuery['request']>[0]): Promise<T> {
    const client = await clients.bigquery();
    return withTimeout(
      new Promise((resolve, reject) => {
        client.request(options, (error, body) => (error ? reject(error) : resolve(body as T)));
      }),
    );
  }
  const send = <T>(options: Parameters<typeof once>[0]): Promise<T> => withRetries(() => limit(() => once<T>(options)));

  return {
    insertJob: (jobId, configuration) =>
      send({ uri: 'jobs', ...post({ jobReference: { projectId: project, location, jobId }, configuration }) }),
    async uploadJob(jobId, configuration, file) {
      const uri = `${(await clients.bigquery()).apiEndpoint}/upload/bigquery/v2/projects/${project}/jobs`;
      const job = { jobReference: { projectId: project, location, jobId }, configuration };
      return send({ uri, qs: { uploadType: 'multipart' }, ...postWithFile(job, file) });
    },
    getJob: (jobId) => send({ uri: `jobs/${jobId}`, qs: { location } }),
    cancelJob: (jobId) => send({ method: 'POST', uri: `jobs/${jobId}/cancel`, qs: { location } }),
    awaitQuery: (jobId, timeoutMs) => once({ uri: `queries/${jobId}`, qs: { location, timeoutMs, maxResults: 0 } }),
    getResults: (jobId, pageToken) =>
      send({
        uri: `queries/${jobId}`,
        qs: { location, 'formatOptions.useInt64Timestamp': true, ...(pageToken && { pageToken }) },
      }),
    getTable: (table) => send(inDataset(table, 'tables', table.tableId)),
    getRoutine: (routine) => send(inDataset(routine, 'routines', routine.tableId)),
    async patchTable(table, patch, etag) {
      const request = post(patch);
      const headers = { ...request.headers, ...(etag && { 'If-Match': etag }) };
      await send({ ...inDataset(table, 'tables', table.tableId), ...request, method: 'PATCH', headers });
    },
    deleteTable: (table) => send({ ...inDataset(table, 'tables', table.tableId), method: 'DELETE' }),
    getTablePolicy(table) {
      const { projectId, uri } = inDataset(table, 'tables', table.tableId);
      return send({ projectId, uri: `${uri}:getIamPolicy`, ...post({}) });
    },
    listRowPolicies: (table) => send(inDataset(table, 'tables', table.tableId, 'rowAccessPolicies')),
    getDataset: (dataset) => send(inDataset(dataset)),
    insertDataset(datasetReference, settings) {
      const { projectId } = datasetReference;
      return send({ projectId, uri: 'datasets', ...post({ ...settings, datasetReference, location }) });
    },
    patchDataset: (dataset, patch) => send({ ...inDataset(dataset), ...post(patch), method: 'PATCH' }),
    deleteDataset: (dataset) => send({ ...inDataset(dataset), method: 'DELETE', qs: { deleteContents: true } }),
    listDatasets: (projectId, filter, pageToken) =>
      send({ projectId, uri: 'datasets', qs: { filter, ...(pageToken && { pageToken }) } }),
  };
}

/** Whether BigQuery has refused the request for good. */
export function isRefusal(error: unknown): error is ServiceError {
  return hasStatus(error, [400, 403, 404, 413]) && !isTransient(error);
}

// Given as `json`, a body has `{{projectId}}` replaced wherever it stands, in a user's SQL too.
function post(body: object) {
  return { method: 'POST', headers: { 'Content-Type': 'application/json' }, body: JSON.stringify(body) };
}

function postWithFile(resource: object, file: Buffer) {
  const boundary = randomUUID();
  const opening = (type: string): string => `--${boundary}\r\nContent-Type: ${type}\r\n\r\n`;
  const head = `${opening('application/json')}${JSON.stringify(resource)}\r\n${opening('application/octet-stream')}`;
  const body = Buffer.concat([Buffer.from(head), file, Buffer.from(`\r\n--${boundary}--`)]);
  return { method: 'POST', headers: { 'Content-Type': `multipart/related; boundary=${boundary}` }, body };
}

/** The request for a dataset, or for something in it. */
function inDataset({ projectId, datasetId }: DatasetReference, ...path: string[]) {
  return { projectId, uri: ['datasets', datasetId, ...path].map(encodeURIComponent).join('/') };
}

/** Names are read from the right, because a project's may hold a dot, as in `example.com:shop`. */
export function datasetReference(dataset: string, defaultProject: string): DatasetReference {
  const cut = dataset.lastIndexOf('.');
  return { projectId: cut < 0 ? defaultProject : dataset.slice(0, cut), datasetId: dataset.slice(cut + 1) };
}

export function tableReference(table: string, defaultProject: string): TableReference {
  const cut = table.lastIndexOf('.');
  return { ...datasetReference(table.slice(0, Math.max(cut, 0)), defaultProject), tableId: table.slice(cut + 1) };
}
