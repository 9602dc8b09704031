import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { readPipelines } from '../../../cli/project/read-pipelines.ts';
import { findTests, resultOf } from '../../../cli/testing/suite.ts';
import { throwawayIn } from '../../../cli/testing/throwaway.ts';
import { openTestWarehouses, type TestWarehouses } from '../../../cli/testing/warehouses.ts';
import { openLocalWarehouse } from '../../../lib/local/warehouse.ts';
import { folderWith } from '../noroshi.ts';

const SOURCES = `
CREATE TABLE acme.raw.orders (
  id INT64 NOT NULL, zip STRING, amount NUMERIC(9, 2), day DATE, state STRING DEFAULT 'new', place GEOGRAPHY,
  buyer STRUCT<name STRING NOT NULL, tags ARRAY<STRUCT<label STRING, weight FLOAT64>>>
);
CREATE TABLE raw.refunds (order_id INT64, amount NUMERIC);
CREATE TABLE raw.visits (n INT64) PARTITION BY _PARTITIONDATE OPTIONS (require_partition_filter = TRUE);
CREATE TABLE raw.events_20260101 (name STRING, value NUMERIC);
CREATE VIEW raw.big_orders AS SELECT id, util.twice(amount) AS amount FROM acme.raw.orders WHERE amount > 5;
CREATE FUNCTION util.twice(x NUMERIC) AS (x * 2);
CREATE PROCEDURE util.refund(id INT64) BEGIN INSERT raw.refunds VALUES (id, 1); END;`;

/** The local warehouse, which is told nothing of the sources, takes BigQuery's place under the renaming. */
async function openThrowaways(): Promise<TestWarehouses> {
  const real = await openLocalWarehouse();
  return {
    inRealProject: true,
    atOnce: 1,
    open: async ({ known }) => throwawayIn(real, known),
    close: () => real.close(),
  };
}

describe.each([
  ['on a laptop', () => openTestWarehouses(undefined)],
  ['in throwaway datasets', openThrowaways],
])('%s', (_, open) => {
  let warehouses: TestWarehouses;
  beforeAll(async () => void (warehouses = await open()));
  afterAll(() => warehouses.close());

  async function outcome(files: Record<string, string>, yaml: string) {
    const folder = folderWith({ 'p/pipeline.yaml': '', ...files, 'p/tests/t.yaml': yaml });
    const [found] = findTests(readPipelines(`${folder}/p`));
    const { problem, state } = await resultOf(found!, warehouses);
    return problem?.replaceAll(`${folder}/p/`, '') ?? state;
  }
  const withSources = (sql: string, yaml: string) =>
    outcome(
      { 'p/pipeline.yaml': 'sources: [../s.sql]\ntimezone: Asia/Tokyo', 's.sql': SOURCES, 'p/d/out.sql': sql },
      yaml,
    );
  const giving = (given: string, expected: string) =>
    `run: 2027-01-02\ngiven: {${given}}\nexpect: {d.out: ${expected}}`;

  test.each([
    [
      'a column may be left out',
      'SELECT id, day, state FROM raw.orders',
      'raw.orders: [{zip: 1}]',
      '[{id: null, day: null, state: null}]',
    ],
    [
      'values take the declared type',
      'SELECT zip || "x" AS z, amount / 3 AS a FROM raw.orders',
      'raw.orders: [{ZIP: 1, amount: 1.004}]',
      '[{z: 1x, a: 0.333333333}]',
    ],
    [
      'a field may be left out',
      'SELECT buyer.name, t.weight FROM raw.orders, UNNEST(buyer.tags) t',
      'raw.orders: [{buyer: {tags: [{label: a}]}}]',
      '[{name: null, weight: null}]',
    ],
    [
      '`columns` wins, and adds',
      'SELECT zip + more AS z FROM raw.orders',
      'raw.orders: {columns: {zip: INT64, more: INT64}, rows: [{zip: 1, more: 2}]}',
      '[{z: 3}]',
    ],
    ['a table may have no rows', 'SELECT COUNT(day) AS n FROM raw.orders', 'raw.orders: []', '[{n: 0}]'],
    [
      'a source that is not given is empty',
      'SELECT orders.id, refunds.amount FROM raw.orders LEFT JOIN raw.refunds ON id = order_id',
      'raw.orders: [{id: 1}]',
      '[{id: 1, amount: null}]',
    ],
    [
      'a view reads what is given, under any spelling',
      'SELECT * FROM raw.big_orders',
      'raw.orders: [{id: 1, amount: 5}, {id: 2, amount: 6}]',
      '[{id: 2, amount: 12}]',
    ],
    [
      'a view may be given',
      'SELECT id, amount FROM raw.big_orders',
      'raw.big_orders: [{id: 1}]',
      '[{id: 1, amount: null}]',
    ],
    [
      'a shard is like the declared one',
      'SELECT _TABLE_SUFFIX AS s, value FROM `acme.raw.events_*`',
      'raw.events_2: [{name: a}]',
      '[{s: 2, value: null}]',
    ],
    ['a wildcard with no shard is empty', 'SELECT COUNT(value) AS n FROM `raw.events_*`', '', '[{n: 0}]'],
    [
      "rows lie in the run's partition",
      'SELECT n FROM raw.visits WHERE _PARTITIONDATE = @run_date',
      'raw.visits: [{n: 1}]',
      '[{n: 1}]',
    ],
    [
      'or in the one that they name',
      'SELECT n FROM raw.visits WHERE _PARTITIONDATE = @run_date',
      'raw.visits: [{n: 1, _PARTITIONTIME: 2027-01-01}, {n: 2, _PARTITIONTIME: 2027-01-02}]',
      '[{n: 2}]',
    ],
  ])('%s', async (_, sql, given, expected) => {
    expect(await withSources(sql, giving(given, expected))).toBe('passed');
  });

  test('a job may change a source, given or not', async () => {
    const sql = `INSERT raw.orders (id) VALUES (2); CALL util.refund(2);
      INSERT raw.visits (n) SELECT COUNT(*) FROM raw.refunds; ALTER TABLE raw.orders ADD COLUMN more INT64`;
    const expected = '{raw.orders: [{id: 1}, {id: 2, state: new, more: null}], raw.visits: [{n: 1}]}';
    expect(await withSources(sql, `given: {raw.orders: [{id: 1}]}\nexpect: ${expected}`)).toBe('passed');
  });

  test.each([
    ['[{amont: 1}]', 'raw.orders has no column amont. Did you mean `amount`?'],
    ['[{buyer: {tags: [{lable: a}]}}]', 'raw.orders.buyer.tags has no column lable. Did you mean `label`?'],
    ['[{colour: red}]', 'raw.orders has no column colour. It has id, zip,'],
    ['[{id: one}]', 'id: "one"'],
  ])('%s does not fit the source', async (rows, problem) => {
    const found = await withSources('SELECT id FROM raw.orders', giving(`raw.orders: ${rows}`, '[]'));
    expect(found).toContain(`tests/t.yaml:2: ${problem}`);
  });

  test('a source that no job changed may be expected to be empty', async () => {
    const sql = 'IF FALSE THEN INSERT raw.refunds VALUES (1, 1); END IF';
    expect(await withSources(sql, 'expect: {raw.refunds: []}')).toBe('passed');
    expect(await withSources(sql, 'expect: {raw.refunds: [{order_id: 1}]}')).toContain('1 row expected, 0 found');
  });

  test('a required partition filter is required', async () => {
    expect(await withSources('SELECT n FROM raw.visits', giving('raw.visits: []', '[]'))).toContain('without a filter');
  });

  const UPSTREAM = 'SELECT CAST(a AS STRING) AS id, MD5("x") AS digest, NUMERIC "1" AS amount, b FROM raw.unknown';
  const withJob = (sql: string, given: string, expected: string) =>
    outcome({ 'p/d/mid.sql': UPSTREAM, 'p/d/out.sql': sql }, giving(given, expected));

  test.each([
    [
      'a column may be left out',
      'SELECT id || "x" AS id, amount FROM d.mid',
      'd.mid: [{id: 1}]',
      '[{id: 1x, amount: null}]',
    ],
    ['it may have no rows', 'SELECT SUM(amount) AS n FROM d.mid', 'd.mid: []', '[{n: null}]'],
    ['a type that is not known is guessed', 'SELECT b + 1 AS b FROM d.mid', 'd.mid: [{b: 1}]', '[{b: 2}]'],
    [
      'values of another type are guessed',
      'SELECT digest, amount FROM d.mid',
      'd.mid: [{digest: first, amount: a lot}]',
      '[{digest: first, amount: a lot}]',
    ],
    [
      'it may have columns of its own',
      'SELECT * FROM d.mid',
      'd.mid: [{id: 1, id2: 2, c: 3, note: x}]',
      '[{id: 1, id2: 2, c: 3, note: x}]',
    ],
    [
      'it may be joined to guessed values',
      'SELECT id FROM d.mid JOIN raw.other USING (id)',
      'd.mid: [{id: 1}], raw.other: [{id: 1}]',
      '[{id: 1}]',
    ],
  ])("a job's table is given: %s", async (_, sql, given, expected) => {
    expect(await withJob(sql, given, expected)).toBe('passed');
  });

  test("a near miss of a job's column is an error", async () => {
    const found = await withJob('SELECT id FROM d.mid', 'd.mid: [{amount: 1}, {amont: 2}]', '[]');
    expect(found).toContain('d.mid has no column amont. Did you mean `amount`?');
  });

  test('wrong rows fail a test though guessed types would give the right ones', async () => {
    const found = await withJob(
      'SELECT TO_JSON_STRING(id) AS j FROM d.mid, raw.other',
      'd.mid: [{id: 1}], raw.other: [{n: 1}]',
      '[{j: 1}]',
    );
    expect(found).toContain('1 row expected, 1 found, 0 the same');
  });

  test('a script that alters a table starts from what is given', async () => {
    const files = {
      'p/d/a.sql': 'CREATE OR REPLACE TABLE d.out AS SELECT 1 AS n',
      'p/d/b.sql': '/* noroshi\nafter: d.a\n*/\nALTER TABLE d.out ADD COLUMN m INT64',
    };
    expect(await outcome(files, `job: d.b\n${giving('d.out: [{n: 1}]', '[{n: 1, m: null}]')}`)).toBe('passed');
  });

  test('a renamed table keeps its implicit alias, in the job and in its checks', async () => {
    const checks = 'checks: {not_null: [id], sql: SELECT 1 FROM this JOIN mart.orders ON orders.id < this.id}';
    const files = { 'p/d/out.sql': `/* noroshi\n${checks}\n*/\nSELECT orders.id FROM mart.orders` };
    expect(await outcome(files, giving('mart.orders: [{id: 1}]', '[{id: 1}]'))).toBe('passed');
  });
});
