import { readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { keepSources, keptSources } from '../../cli/backend/laptop-sources.ts';
import { readPipelines } from '../../cli/project/read-pipelines.ts';
import { execute } from '../../cli/testing/execute.ts';
import { openLocalWarehouse } from '../../lib/local/warehouse.ts';
import { folderWith } from './noroshi.ts';

const SOURCES = `
CREATE TABLE acme.raw.orders (id INT64 NOT NULL, state STRING DEFAULT 'new', place GEOGRAPHY, spot STRUCT<x INT64 NOT NULL>);
ALTER TABLE acme.raw.orders ADD COLUMN note STRING;
CREATE TABLE raw.copy LIKE acme.raw.orders;
CREATE TABLE raw.days (day DATE) PARTITION BY day OPTIONS (require_partition_filter = TRUE);
CREATE EXTERNAL TABLE raw.files (line STRING) OPTIONS (uris = ['gs://b/*'], format = 'CSV');
CREATE TABLE raw.events_1 (a INT64);
CREATE TABLE raw.events_2 (a INT64, b INT64);
CREATE TABLE \`raw.logs_*\` (line STRING);
CREATE TABLE raw.names (name STRING COLLATE 'und:ci');
CREATE TABLE raw.vague AS SELECT * FROM nowhere.t;
CREATE VIEW raw.ids AS SELECT util.twice(id) AS id FROM acme.raw.orders;
CREATE FUNCTION util.twice(x INT64) AS (x * 2);
CREATE TABLE FUNCTION util.above(least INT64) AS SELECT id FROM raw.ids WHERE id > least;
CREATE PROCEDURE util.add(id INT64) BEGIN INSERT raw.orders (id) VALUES (id); END;`;

/** A warehouse with the sources that a state folder keeps once the files have been published. */
async function laptop(files: Record<string, string> = {}, path?: string) {
  const folder = folderWith({
    'all/p/pipeline.yaml': 'sources: [../../s.sql]',
    's.sql': SOURCES,
    'all/p/d/one.sql': 'SELECT 1 AS n',
    ...files,
  });
  const state = join(folder, 'state');
  const publish = (pipelines = 'all') => keepSources(state, readPipelines(join(folder, pipelines)));
  publish();
  const uses: string[] = [];
  const sources = { ...keptSources(state), onUse: (name: string, use: string) => uses.push(`${name} ${use}`) };
  const warehouse = await openLocalWarehouse({ sources, path });
  onTestFinished(() => warehouse.close());
  const rows = async (sql: string) => (await warehouse.query(sql)).rows;
  const inJobOf = (pipeline: string, sql: string) =>
    execute(
      {
        ...warehouse,
        start: (id, request) => warehouse.start(id, { ...request, labels: { noroshi_pipeline: pipeline } }),
        wait: (id, ms) => warehouse.wait(id, ms),
      },
      sql,
    );
  return { folder, state, publish, uses, warehouse, rows, inJobOf };
}

test('a source that does not exist reads as empty, and is not stored', async () => {
  const { rows, uses, warehouse } = await laptop();
  const reads = [
    ['SELECT note, place, spot.x FROM raw.orders', 'acme.raw.orders'],
    ['SELECT * FROM `acme.raw.orders`', 'acme.raw.orders'],
    ['SELECT note FROM other.raw.copy', 'raw.copy'],
    ['SELECT _FILE_NAME FROM raw.files', 'raw.files'],
    ['SELECT b, _TABLE_SUFFIX FROM `raw.events_*`', 'raw.events_*'],
    ['SELECT line FROM raw.logs_2027', 'raw.logs_*'],
    ['SELECT * FROM raw.names', 'raw.names'],
    ['SELECT * FROM util.above(1)', 'acme.raw.orders'],
    ["EXECUTE IMMEDIATE 'SELECT * FROM raw.ids'", 'acme.raw.orders'],
  ];
  for (const [sql, source] of reads) {
    expect(await rows(sql!), sql).toEqual([]);
    expect(uses.splice(0)).toEqual([`${source} empty`]);
  }
  await rows('DROP TABLE raw.orders');
  for (const name of ['raw.orders', 'acme.raw.orders', 'raw.ids'])
    expect(await warehouse.describe(name)).toBeUndefined();
  await expect(rows('SELECT * FROM other.raw.orders')).rejects.toThrow('Not found');
  await expect(rows('SELECT * FROM raw.days')).rejects.toThrow('without a filter');
  await expect(rows('SELECT * FROM raw.vague')).rejects.toThrow(
    /raw.vague, which .*s.sql:11 declares, are not all known/,
  );
});

test('what exists wins, under either spelling', async () => {
  const { rows, uses } = await laptop();
  await rows(`CREATE TABLE raw.orders AS SELECT 4 AS id; CREATE TABLE raw.events_3 AS SELECT 5 AS c;
    CREATE FUNCTION util.twice(x INT64) AS (x + 1)`);
  expect(await rows('SELECT * FROM acme.raw.orders, raw.ids, `raw.events_*`')).toEqual([[4, 5, 5]]);
  expect(uses).toEqual([]);
});

test("a job's copy of a source in another project is not taken for the source", async () => {
  const { rows } = await laptop({ 'all/p/raw/orders.sql': 'SELECT id FROM acme.raw.orders' });
  await rows('CREATE TABLE raw.orders AS SELECT 4 AS id');
  expect(await rows('SELECT id FROM acme.raw.orders')).toEqual([]);
});

test("nor is a job's shard taken for one of a source in another project", async () => {
  const { rows } = await laptop({
    's.sql': 'CREATE TABLE `acme.raw.events_*` (id INT64)',
    'all/p/raw/events_1.sql': 'SELECT 4 AS id',
  });
  await rows('CREATE TABLE raw.events_1 AS SELECT 4 AS id');
  expect(await rows('SELECT id FROM `acme.raw.events_*`')).toEqual([]);
});

test("a declared view finds a job's table by the pipeline's project", async () => {
  const { rows } = await laptop({
    'all/p/pipeline.yaml': 'sources: [../../s.sql]\nproject: acme',
    's.sql': 'CREATE VIEW raw.v AS SELECT n FROM acme.d.one',
  });
  expect(await rows('CREATE TABLE d.one AS SELECT 1 AS n; SELECT n FROM raw.v')).toEqual([[1]]);
});

test('a statement that changes a source first creates it, unless the statement fails', async () => {
  const { rows, warehouse } = await laptop();
  await expect(rows('INSERT raw.orders (id) VALUES (NULL)')).rejects.toThrow('cannot be null');
  expect(await warehouse.describe('raw.orders')).toBeUndefined();
  expect(await rows('CALL util.add(1); SELECT id, state FROM acme.raw.orders')).toEqual([[1, 'new']]);
  await rows(`ALTER TABLE raw.events_1 ADD COLUMN z BOOL; ALTER TABLE raw.events_2 RENAME TO renamed;
    MERGE raw.logs_1 USING (SELECT 'x' AS line) ON FALSE WHEN NOT MATCHED THEN INSERT ROW;
    CREATE OR REPLACE TABLE raw.files AS SELECT 1 AS n, line FROM raw.files`);
  const columns = async (table: string) => (await warehouse.describe(table))?.columns.map(({ name }) => name).join();
  const tables = ['raw.events_1', 'raw.events_2', 'raw.renamed', 'raw.logs_1', 'raw.files'];
  expect(await Promise.all(tables.map(columns))).toEqual(['a,z', undefined, 'a,b', 'line', 'n,line']);
  await expect(rows("INSERT raw.names VALUES ('a')")).rejects.toThrow('COLLATE');
});

test('a transaction creates a source only if it commits', async () => {
  const path = join(folderWith(), 'warehouse.duckdb');
  const { rows, warehouse } = await laptop({}, path);
  const insert =
    'BEGIN TRANSACTION; INSERT raw.events_1 VALUES (1); INSERT raw.events_1 SELECT a + 1 FROM raw.events_1';
  expect(await rows(`${insert}; ROLLBACK; SELECT * FROM raw.events_1`)).toEqual([]);
  expect(await warehouse.describe('raw.events_1')).toBeUndefined();
  await rows(`${insert}; BEGIN SELECT ERROR('x') FROM raw.events_1; EXCEPTION WHEN ERROR THEN COMMIT; END`);
  expect(await warehouse.countRows('raw.events_1')).toBe(2);
  await warehouse.close();
  const reopened = await openLocalWarehouse({ path });
  expect(await reopened.countRows('raw.events_1').finally(() => reopened.close())).toBe(2);
});

test("a job sees its own pipeline's sources, and those of the pipelines that it waits for", async () => {
  const { inJobOf } = await laptop({
    'all/below/pipeline.yaml': '',
    'all/below/d/two.sql': 'SELECT n FROM d.one',
    'all/apart/pipeline.yaml': '',
    'all/apart/d/three.sql': 'SELECT 3 AS n',
  });
  await inJobOf('below', 'SELECT * FROM raw.orders');
  await expect(inJobOf('apart', 'SELECT * FROM raw.orders')).rejects.toThrow('Not found');
});

test('a declaration that is gone is forgotten, also for the pipelines that shared it', async () => {
  const { folder, state, publish, rows, inJobOf } = await laptop({
    'all/q/pipeline.yaml': 'sources: [../../s.sql]',
    'all/q/d/two.sql': 'SELECT 2 AS n',
  });
  await inJobOf('p', 'SELECT * FROM raw.orders');
  const revisions = () => readPipelines(join(folder, 'all')).manifests.map(({ revision }) => revision);
  const before = revisions();
  writeFileSync(join(folder, 's.sql'), 'CREATE TABLE raw.other (n INT64)');
  publish('all/p');
  await expect(inJobOf('p', 'SELECT * FROM raw.orders')).rejects.toThrow('Not found');
  await expect(rows('SELECT * FROM raw.orders')).rejects.toThrow('Not found');
  expect(readdirSync(join(state, 'sources/declarations'))).toHaveLength(1);
  expect(revisions()).toEqual(before);
});

test('a mistake in a source file is told, and the other declarations work', async () => {
  const stderr = vi.spyOn(process.stderr, 'write').mockReturnValue(true);
  onTestFinished(() => stderr.mockRestore());
  const { rows } = await laptop({ 's.sql': 'CREATE TABLE raw.bad (a INT64 b);\nCREATE TABLE raw.good (a INT64);' });
  expect(await rows('SELECT a FROM raw.good')).toEqual([]);
  expect(stderr.mock.calls.join()).toMatch(/warning: .*s.sql:1: /);
});
