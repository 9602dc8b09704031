// BigQuery's own traps, on the real client and the stand-in.
import { describe, expect, onTestFinished, test } from 'vitest';
import { errorOf, outcomeOf } from '../../lib/google/bigquery-jobs.ts';
import { columnOf, fieldOf } from '../../lib/google/bigquery-schema.ts';
import { openClients } from '../../lib/google/clients.ts';
import { deploymentOf } from '../../lib/google/deployment.ts';
import { openGoogleWarehouse } from '../../lib/google/warehouse.ts';
import { createBigQuery } from '../stand-ins/bigquery/server.ts';
import { idleWarehouse } from '../stand-ins/idle-warehouse.ts';
import { ApiError } from '../stand-ins/json-api.ts';
import type { Call } from '../stand-ins/loopback.ts';

const columns = [{ name: 'address', type: 'STRUCT<city STRING>' }];
const query = (sql: string, more = {}) => ({ kind: 'query' as const, sql, labels: {}, timeoutMs: 60_000, ...more });
const denied = new ApiError(403, 'accessDenied', 'Access Denied: Project p');

async function open() {
  const calls: Call[] = [];
  const engine = { ...idleWarehouse, describe: async () => ({ kind: 'table' as const, columns, protected: false }) };
  const bigquery = createBigQuery({ warehouse: engine, project: 'p', bytesAt: () => Buffer.alloc(0), calls });
  onTestFinished(bigquery.close);
  const endpoints = { bigquery: await bigquery.listen() };
  const deployment = deploymentOf({ environment: 'test', project: 'p', location: 'asia-northeast1', endpoints });
  const clients = openClients(deployment);
  const warehouse = openGoogleWarehouse(deployment, clients);
  let count = 0;
  async function run(sql: string) {
    await warehouse.start(`job_${++count}`, query(sql));
    return warehouse.wait(`job_${count}`, 10_000);
  }
  return {
    warehouse,
    bigquery,
    run,
    client: await clients.bigquery(),
    methods: () => calls.map(({ method }) => method),
  };
}

describe('starting a job', () => {
  test('sends its labels, timeout and byte cap', async () => {
    const { warehouse, bigquery } = await open();
    await warehouse.start('j', query('SELECT 1', { labels: { Team: 'Ads/売上' }, maxBytes: 1e12 }));
    expect(bigquery.jobs()[0].resource.configuration).toMatchObject({
      labels: { team: 'ads_売上' },
      jobTimeoutMs: '60000',
      query: { maximumBytesBilled: '1000000000000' },
    });
  });

  test('adopts the job that its own first try made: 503, then 409', async () => {
    const { bigquery, run, methods } = await open();
    bigquery.disturb({ method: 'jobs.insert', afterwards: true });
    expect(await run('SELECT 1')).toMatchObject({ state: 'succeeded' });
    expect(methods().slice(0, 3)).toEqual(['jobs.insert', 'jobs.insert', 'jobs.get']);
    expect(bigquery.jobs()).toHaveLength(1);
  });

  test('tries again after a rate limit, which is no refusal', async () => {
    const { bigquery, run } = await open();
    bigquery.disturb({ method: 'jobs.insert', error: new ApiError(403, 'rateLimitExceeded', 'Exceeded rate limits') });
    expect(await run('SELECT 1')).toMatchObject({ state: 'succeeded' });
  });

  test('takes a refused id, so that a duplicate finds the same failure and runs nothing', async () => {
    const { warehouse, bigquery } = await open();
    bigquery.disturb({ method: 'jobs.insert', error: new ApiError(400, 'invalidQuery', "Can't\nparse at [4:2]") });
    const failed = { state: 'failed', error: { kind: 'permanent', message: "Can't\nparse at [4:2]", line: 4 } };
    for (let call = 0; call < 2; call++)
      expect(await warehouse.start('j', query('DELETE d.t WHERE TRUE'))).toEqual(failed);
    expect(bigquery.jobs().map(({ text }) => text)).toEqual([expect.stringMatching(/^SELECT 1 -- [^\n]*$/)]);
  });

  test('when every insert is refused, fails unless the job had already started', async () => {
    const { warehouse, bigquery, run } = await open();
    await run('SELECT 1');
    bigquery.disturb({ method: 'jobs.insert', error: denied, times: Infinity });
    expect(await warehouse.start('job_1', query('SELECT 1'))).toMatchObject({ state: 'succeeded' });
    expect(await warehouse.start('new', query('SELECT 1'))).toMatchObject({ error: { message: denied.message } });
    await expect(warehouse.stop('new')).rejects.toThrow(/could not be stopped/);
  });

  test('as a dry run makes no job, and gives a refusal as a value', async () => {
    const { warehouse, bigquery } = await open();
    expect(await warehouse.dryRun('SELECT 1')).toEqual({ bytes: 0 });
    bigquery.disturb({
      method: 'jobs.insert',
      error: new ApiError(400, 'invalidQuery', 'Unrecognized name: x at [1:8]'),
    });
    expect(await warehouse.dryRun('SELECT x')).toMatchObject({ error: { kind: 'permanent', line: 1 } });
    expect(bigquery.jobs()).toEqual([]);
  });
});

describe('a running job', () => {
  test('is waited for with one long poll', async () => {
    const { warehouse, bigquery, methods } = await open();
    const held = bigquery.hold('SELECT');
    await warehouse.start('j', query('SELECT 1'));
    const waiting = warehouse.wait('j', 20_000);
    await expect.poll(methods).toContain('jobs.getQueryResults');
    held.release();
    expect(await waiting).toMatchObject({ state: 'succeeded' });
    expect(methods()).toEqual(['jobs.insert', 'jobs.getQueryResults', 'jobs.get']);
  });

  test('in Tokyo can be polled and stopped, though it is not found without its location', async () => {
    const { warehouse, bigquery, client } = await open();
    bigquery.hold('SELECT');
    await warehouse.start('j', query('SELECT 1'));
    await expect(client.job('j').getMetadata()).rejects.toMatchObject({ code: 404 });
    expect([await warehouse.wait('j', 5), await warehouse.stop('j')]).toEqual([
      { state: 'running' },
      { state: 'running' },
    ]);
    expect(await warehouse.wait('j', 10_000)).toMatchObject({ error: { kind: 'stopped' } });
  });

  test('may survive being stopped', async () => {
    const { warehouse, bigquery } = await open();
    const held = bigquery.hold('SELECT', { survivesCancel: true });
    await warehouse.start('j', query('SELECT 1'));
    await warehouse.stop('j');
    held.release();
    expect(await warehouse.wait('j', 10_000)).toMatchObject({ state: 'succeeded' });
  });

  test('times out', async () => {
    const { warehouse, bigquery } = await open();
    bigquery.hold('SELECT');
    await warehouse.start('j', query('SELECT 1', { timeoutMs: 1 }));
    expect(await warehouse.wait('j', 10_000)).toMatchObject({ error: { kind: 'timeout' } });
  });

  test('that ends in backendError has failed, though the poll’s 503 looks like a lost request', async () => {
    const { bigquery, run, methods } = await open();
    bigquery.fail('SELECT', { reason: 'backendError', message: 'Error encountered during execution.' });
    expect(await run('SELECT 1')).toMatchObject({ state: 'failed', error: { kind: 'transient' } });
    expect(methods()).toEqual(['jobs.insert', 'jobs.getQueryResults', 'jobs.get']);
  });
});

describe('an outcome', () => {
  test.each([
    ['jobInternalError', 'An internal error occurred', 'transient'],
    ['rateLimitExceeded', 'Exceeded rate limits: too many table update operations', 'transient'],
    ['invalidQuery', 'Exceeded rate limits: too many table update operations', 'transient'],
    ['quotaExceeded', 'Quota exceeded: Your table exceeded quota', 'permanent'],
    ['invalidQuery', 'Could not serialize access to table p:d.t due to concurrent update', 'conflict'],
    ['invalidQuery', 'Query error: Transaction is aborted due to concurrent update against table p:d.t.', 'conflict'],
    ['resourcesExceeded', 'Too many DML statements outstanding against table p:d.t, limit is 20.', 'conflict'],
    ['bytesBilledLimitExceeded', 'Query exceeded limit for bytes billed: 1000.', 'permanent'],
  ])('of %s (%s) is %s', (reason, message, kind) => expect(errorOf({ reason, message })).toEqual({ kind, message }));

  test('takes its line from the last place in the message', () => {
    expect(errorOf({ reason: 'invalidQuery', message: 'Query error: seen at [9:9] at [12:3]' }).line).toBe(12);
  });

  test('with errors but no errorResult is a success', () => {
    expect(outcomeOf({ status: { state: 'DONE', errors: [{ reason: 'invalid' }] } })).toEqual({ state: 'succeeded' });
  });
});

describe('a table', () => {
  test.each([{ rowPolicy: true }, { policyTag: 'address.city' }])(
    'is protected by %o until it is replaced',
    async (rules) => {
      const { warehouse, bigquery, run } = await open();
      await warehouse.ensureDataset('d');
      bigquery.protect('d.t', rules);
      await run("INSERT d.t SELECT STRUCT('CREATE OR REPLACE TABLE d.t')");
      expect(await warehouse.describe('d.t')).toMatchObject({ columns, protected: true });
      await run('CREATE OR REPLACE TABLE `p.d.t` AS SELECT 1');
      expect(await warehouse.describe('d.t')).toMatchObject({ protected: false });
    },
  );

  test.each([
    ['tables.get', denied],
    ['rowAccessPolicies.list', denied],
    ['tables.get', new ApiError(403, 'policyViolation', "Request is prohibited by organization's policy.")],
  ])('counts as protected when %s is refused: %s', async (method, error) => {
    const { warehouse, bigquery } = await open();
    bigquery.disturb({ method, error });
    expect(await warehouse.describe('d.t')).toMatchObject({ protected: true });
  });

  test('says when it is only the list of its row policies that is refused', async () => {
    const { warehouse, bigquery } = await open();
    bigquery.disturb({ method: 'rowAccessPolicies.list', error: denied });
    expect(await warehouse.describe('d.t')).toMatchObject({ columns, hidesPolicies: true });
    expect(await warehouse.describe('d.t')).not.toHaveProperty('hidesPolicies');
  });

  test('needs its dataset', async () => {
    const { warehouse, run } = await open();
    const create = () => run('CREATE OR REPLACE TABLE d.t AS SELECT 1 AS n');
    expect(await create()).toMatchObject({ error: { message: expect.stringMatching(/^Not found: Dataset p:d /) } });
    await warehouse.ensureDataset('d');
    expect(await create()).toMatchObject({ state: 'succeeded' });
  });

  test('has column types that survive the trip through a schema', () => {
    const column = { name: 'c', type: 'ARRAY<STRUCT<a STRUCT<`from` INT64, `x, y` BOOL>, b RANGE<DATE>>>' };
    expect(columnOf(fieldOf(column))).toEqual(column);
  });
});

test('a dataset is looked for once, and one that is not ours to create is no error', async () => {
  const { warehouse, bigquery, methods } = await open();
  await Promise.all([warehouse.ensureDataset('d'), warehouse.ensureDataset('d')]);
  expect(methods()).toEqual(['datasets.get', 'datasets.insert']);
  bigquery.disturb({ method: 'datasets.get', error: denied });
  await expect(warehouse.ensureDataset('theirs.d')).resolves.toBeUndefined();
});

test.each([
  [{ query: { query: 'SELECT 1', useLegacySql: false }, timeoutMs: '5' }, 'Unknown name "timeoutMs"'],
  [{ query: { query: 'SELECT 1', useLegacySql: 'no' } }, "Invalid value at 'Job.configuration.query.useLegacySql'"],
  [{ query: { query: 'SELECT 1', useLegacySql: false }, labels: { a: 'B' } }, 'Invalid labels'],
])('the stand-in refuses %j', async (configuration, message) => {
  const { client } = await open();
  await expect(client.createJob({ configuration } as any)).rejects.toThrow(message);
});
