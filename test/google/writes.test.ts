// What BigQuery refuses or reports differently from the local warehouse, with the engine on the real client.
import { expect, onTestFinished, test } from 'vitest';
import { openClients } from '../../lib/google/clients.ts';
import { deploymentOf } from '../../lib/google/deployment.ts';
import { openGoogleWarehouse } from '../../lib/google/warehouse.ts';
import { openLocalWarehouse } from '../../lib/local/warehouse.ts';
import { openWorld, partitioned, withHeader } from '../engine/world.ts';
import { createBigQuery } from '../stand-ins/bigquery/server.ts';

const [FIRST, SECOND] = ['2027-01-01', '2027-01-02'];

/** Runs one job, `d.t`, with whatever SQL each call gives. */
async function openTable() {
  const local = await openLocalWarehouse({ project: 'p' });
  const bigquery = createBigQuery({ warehouse: local, project: 'p', bytesAt: () => Buffer.alloc(0) });
  onTestFinished(() => local.close());
  onTestFinished(bigquery.close);
  const endpoints = { bigquery: await bigquery.listen() };
  const deployment = deploymentOf({ environment: 'test', project: 'p', location: 'US', endpoints });
  const world = await openWorld({});
  world.ports.warehouse = openGoogleWarehouse(deployment, openClients(deployment));
  await world.ports.warehouse.ensureDataset('staging');
  async function run(day: string, sql: string) {
    await world.deploy({ p: { 'd/t.sql': sql } });
    await world.run('p', day);
    const { state, error, record } = (await world.jobs('p', day))['d.t'];
    return error ?? `${state} ${record?.result?.rows}`;
  }
  return { bigquery, run, rows: async (sql: string) => (await local.query(sql)).rows };
}

test.each(['partition_by: day', 'cluster_by: [n]'])('a table with %s takes an ordered query', async (header) => {
  const { run } = await openTable();
  const sql = withHeader(header, 'SELECT @run_date AS day, n FROM UNNEST([2, 1]) AS n ORDER BY n');
  expect([await run(FIRST, sql), await run(SECOND, sql)]).toEqual(['succeeded 2', 'succeeded 2']);
});

test("a table that one job writes reports its rows, and a window's order costs no second job", async () => {
  const { run, bigquery } = await openTable();
  const sql = withHeader('cluster_by: [n]', 'SELECT n, RANK() OVER (ORDER BY n) AS place FROM UNNEST([3, 2, 1]) AS n');
  expect(await run(FIRST, sql)).toBe('succeeded 3');
  expect(bigquery.jobs()).toHaveLength(1);
});

test('a merge updates columns named target and source', async () => {
  const { run, rows } = await openTable();
  const sql = withHeader('write: merge\nkey: [id]', 'SELECT 1 AS id, @run_date AS target, @run_date AS source');
  expect([await run(FIRST, sql), await run(SECOND, sql)]).toEqual(['succeeded 1', 'succeeded 1']);
  expect(await rows('SELECT * FROM d.t')).toEqual([[1, SECOND, SECOND]]);
});

test.each([
  ['merge', withHeader('write: merge\nkey: [id]\npartition_by: day', 'SELECT 1 AS id, @run_date AS day'), 1],
  ['partition', partitioned('SELECT 1 AS id, @run_date AS day'), 2],
  ['table', withHeader('partition_by: day', 'SELECT 1 AS id, @run_date AS day'), 1],
])('write: %s reaches a protected table that requires a partition filter', async (_, sql, count) => {
  const { run, rows, bigquery } = await openTable();
  await run(FIRST, sql);
  bigquery.protect('d.t', { requiredFilter: 'day', rowPolicy: true });
  expect(await run(SECOND, sql)).toBe('succeeded 1');
  expect(await rows('SELECT COUNT(*), MAX(day) FROM d.t')).toEqual([[count, SECOND]]);
});

test('a reset passes over a table that the script has yet to create', async () => {
  const { run } = await openTable();
  const sql = 'CREATE TABLE IF NOT EXISTS d.t (n INT64); INSERT d.t VALUES (1)';
  expect(await run(FIRST, withHeader('reset: DELETE d.t WHERE TRUE', sql))).toMatch(/^succeeded/);
});
