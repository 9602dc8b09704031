// BigQuery's REST API. The client's `createJob` throws on mere warnings and on an id that was taken, and its rows lose
// digits, so only its types are used, and replies are read here as the API gives them.
import type {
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
import type { RestRequest } from './connect/rest.ts';
import type { Deployment } from './deployment.ts';
import { postJson, postWithFile } from './request-bodies.ts';
import { hasStatus, isTransient, withRetries } from './retries.ts';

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

export function openBigQueryApi({ project, location }: Deployment, clients: Pick<Clients, 'rest'>): BigQueryApi {
  const limit = pLimit(REQUESTS_AT_ONCE);
  const [jobs, queries] = [inProject(project, 'jobs'), inProject(project, 'queries')];
  const jobOf = (jobId: string | undefined, configuration: JobConfiguration): JobMetadata => ({
    jobReference: { projectId: project, location, jobId },
    configuration,
  });

  const once = async <T>(request: RestRequest): Promise<T> =>
    (await clients.rest()).json('bigquery', { ...request, query: { ...request.query, prettyPrint: false } });
  const send = <T>(request: RestRequest): Promise<T> => withRetries(() => limit(() => once<T>(request)));

  return {
    insertJob: (jobId, configuration) => send({ path: jobs, ...postJson(jobOf(jobId, configuration)) }),
    uploadJob: (jobId, configuration, file) =>
      send({
        path: `upload/${jobs}`,
        query: { uploadType: 'multipart' },
        ...postWithFile(jobOf(jobId, configuration), 'application/octet-stream', [file]),
      }),
    getJob: (jobId) => send({ path: `${jobs}/${jobId}`, query: { location } }),
    cancelJob: (jobId) => send({ method: 'POST', path: `${jobs}/${jobId}/cancel`, query: { location } }),
    awaitQuery: (jobId, timeoutMs) =>
      once({ path: `${queries}/${jobId}`, query: { location, timeoutMs, maxResults: 0 } }),
    getResults: (jobId, pageToken) =>
      send({ path: `${queries}/${jobId}`, query: { location, 'formatOptions.useInt64Timestamp': true, pageToken } }),
    getTable: (table) => send({ path: tablePath(table) }),
    getRoutine: (routine) => send({ path: inDataset(routine, 'routines', routine.tableId) }),
    async patchTable(table, patch, etag) {
      const request = postJson(patch);
      const headers = { ...request.headers, ...(etag && { 'If-Match': etag }) };
      await send({ ...request, method: 'PATCH', path: tablePath(table), headers });
    },
    deleteTable: (table) => send({ method: 'DELETE', path: tablePath(table) }),
    getTablePolicy: (table) => send({ path: `${tablePath(table)}:getIamPolicy`, ...postJson({}) }),
    listRowPolicies: (table) => send({ path: `${tablePath(table)}/rowAccessPolicies` }),
    getDataset: (dataset) => send({ path: inDataset(dataset) }),
    insertDataset: (datasetReference, settings) =>
      send({
        path: inProject(datasetReference.projectId, 'datasets'),
        ...postJson({ ...settings, datasetReference, location }),
      }),
    patchDataset: (dataset, patch) => send({ ...postJson(patch), method: 'PATCH', path: inDataset(dataset) }),
    deleteDataset: (dataset) => send({ method: 'DELETE', path: inDataset(dataset), query: { deleteContents: true } }),
    listDatasets: (projectId, filter, pageToken) =>
      send({ path: inProject(projectId, 'datasets'), query: { filter, pageToken } }),
  };
}

/** Whether BigQuery has refused the request for good. */
export function isRefusal(error: unknown): error is ServiceError {
  return hasStatus(error, [400, 403, 404, 413]) && !isTransient(error);
}

function inProject(projectId: string, ...path: string[]): string {
  return `bigquery/v2/projects/${projectId}/${path.map(encodeURIComponent).join('/')}`;
}

function inDataset({ projectId, datasetId }: DatasetReference, ...path: string[]): string {
  return inProject(projectId, 'datasets', datasetId, ...path);
}

const tablePath = (table: TableReference): string => inDataset(table, 'tables', table.tableId);

/** Names are read from the right, because a project's may hold a dot, as in `example.com:shop`. */
export function datasetReference(dataset: string, defaultProject: string): DatasetReference {
  const cut = dataset.lastIndexOf('.');
  return { projectId: cut < 0 ? defaultProject : dataset.slice(0, cut), datasetId: dataset.slice(cut + 1) };
}

export function tableReference(table: string, defaultProject: string): TableReference {
  const cut = table.lastIndexOf('.');
  return { ...datasetReference(table.slice(0, Math.max(cut, 0)), defaultProject), tableId: table.slice(cut + 1) };
}
