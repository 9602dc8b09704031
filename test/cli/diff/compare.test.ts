import fc from 'fast-check';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { type BuiltTable, keyOf } from '../../../cli/diff/built.ts';
import { compare } from '../../../cli/diff/compare.ts';
import { asMarkdown, asText } from '../../../cli/diff/report.ts';
import { type LocalWarehouse, openLocalWarehouse } from '../../../lib/local/warehouse.ts';
import { runOf } from '../../../lib/time/runs.ts';
import { header, jobsOf } from '../../compiler/compiled.ts';

let warehouse: LocalWarehouse;
beforeAll(async () => void (warehouse = await openLocalWarehouse()));
afterAll(() => warehouse.close());

const TOKYO = { timezone: 'Asia/Tokyo', period: { unit: 'day' }, lag: 0 } as const;
const writesOf = (...days: string[]) => days.map((day) => ({ period: runOf(TOKYO, day), at: Date.now() }));

async function diffOf(
  real: string | undefined,
  sandbox: string,
  settings: Partial<BuiltTable> = {},
  key?: string[],
  ignore?: string[],
) {
  await warehouse.clear();
  await warehouse.query(`${real ? `CREATE TABLE d.t AS ${real};` : ''} CREATE TABLE dev_d.t AS ${sandbox}`);
  const side = async (name: string) => ({ name, info: await warehouse.describe(name) });
  const table = { name: 'd.t', timezone: TOKYO.timezone, writes: [], holdsPeriod: false, renamed: {}, ...settings };
  return compare({
    warehouse,
    table,
    real: await side('d.t'),
    sandbox: await side('dev_d.t'),
    key,
    ignore,
    withExamples: true,
  });
}

const rows = (type: string, list: string) => `SELECT * FROM UNNEST(ARRAY<STRUCT<${type}>>[${list}])`;
const pairs = (list: string) => rows('k INT64, v STRING', list);

test('rows are matched by key, and counted by column', async () => {
  const type = 'k INT64, v STRING, w FLOAT64';
  const [real, sandbox] = [
    "(1, 'a', 1), (2, 'b', CAST('nan' AS FLOAT64)), (3, NULL, 3), (4, 'd', 4)",
    "(2, 'b', CAST('nan' AS FLOAT64)), (3, 'c', NULL), (4, 'd', 5), (5, 'e', 5)",
  ];
  expect(await diffOf(rows(type, real), rows(type, sandbox), { key: ['k'] })).toMatchObject({
    added: 1,
    removed: 1,
    changed: 2,
    rows: { real: 4, sandbox: 4 },
    byColumn: { v: 1, w: 2 },
    examples: [
      { change: 'added', row: { k: 5, v: 'e', w: 5 } },
      { change: 'removed', row: { k: 1, v: 'a', w: 1 } },
      { change: 'changed', key: { k: 3 }, column: 'v', real: null, sandbox: 'c' },
      { change: 'changed', column: 'w' },
    ],
  });
});

test('any two tables give the counts that their rows do', async () => {
  const table = fc.array(fc.tuple(fc.option(fc.nat(5)), fc.option(fc.nat(2))), { maxLength: 5 });
  const sqlOf = (list: (number | null)[][]) =>
    rows('k INT64, v INT64', list.map((row) => `(${row.map(String).join()})`).join());
  const property = fc.asyncProperty(table, table, async (real, sandbox) => {
    const found = await diffOf(sqlOf(real), sqlOf(sandbox), { key: ['k'] });
    const textOf = (row: unknown[]) => (found.key ? String(row[0]) : row.map(String).join());
    const left = [...real];
    let [added, changed] = [0, 0];
    for (const row of sandbox) {
      const at = left.findIndex((other) => textOf(other) === textOf(row));
      if (at < 0) added++;
      else if (left.splice(at, 1)[0][1] !== row[1]) changed++;
    }
    expect(found).toMatchObject({ added, removed: left.length, changed });
    const isUnique = (list: unknown[][]) => new Set(list.map(([k]) => k)).size === list.length;
    if (isUnique(real) && isUnique(sandbox)) expect(found.key).toEqual(['k']);
  });
  await fc.assert(property, { seed: 18, numRuns: 30 });
});

test('a key that repeats falls back on whole rows, and says so', async () => {
  expect(await diffOf(pairs("(1, 'a'), (1, 'a')"), pairs("(1, 'a')"), {}, ['k'])).toMatchObject({
    ...{ added: 0, removed: 1, changed: 0, key: null },
    notes: ['Some rows share a value of k, so whole rows were compared.'],
  });
});

test.each([[['s.id']], [undefined]])('nested values are compared, with the key %j', async (key) => {
  const select = (tags: string) =>
    `SELECT STRUCT(1 AS id) AS s, ${tags} AS tags, JSON '{"a":1}' AS j, ST_GEOGPOINT(1, 2) AS g, b'x' AS b`;
  expect(await diffOf(select('[1, 2]'), select('[1, 2]'), { key })).toMatchObject({ added: 0, removed: 0, changed: 0 });
  expect(await diffOf(select('[1, 2]'), select('[2, 1]'), { key })).toMatchObject(
    key ? { byColumn: { tags: 1 } } : { added: 1, removed: 1 },
  );
});

test('columns that come, go, or change their name or type change no row by that alone', async () => {
  const [real, sandbox] = [
    'SELECT 1 AS k, 2 AS old, 3 AS wide, 4 AS text, 5 AS gone',
    "SELECT 1 AS K, 2 AS fresh, 3.0 AS wide, '4' AS text, 6 AS come",
  ];
  expect(await diffOf(real, sandbox, { key: ['k'], renamed: { old: 'fresh' } })).toMatchObject({
    ...{ added: 0, removed: 0, changed: 0 },
    columns: {
      added: ['come'],
      removed: ['gone'],
      renamed: [{ from: 'old', to: 'fresh' }],
      retyped: [
        { name: 'wide', to: 'FLOAT64' },
        { name: 'text', from: 'INT64' },
      ],
    },
  });
});

test.each([
  ['DATE', ['2027-01-01', '2027-01-02', '2027-01-03', '2027-01-04']],
  ['TIMESTAMP', ['2027-01-01 14:59:59', '2027-01-01 15:00:00', '2027-01-02 15:00:00', '2027-01-04 14:00:00']],
])('only the periods that were built count, by a %s, and a unique check holds within each', async (type, days) => {
  const select = (v: number) => rows(`day ${type}, k INT64, v INT64`, days.map((day) => `('${day}', 1, ${v})`).join());
  const settings = {
    periodColumn: 'day',
    key: ['k'],
    isKeyOfPeriod: true,
    writes: writesOf('2027-01-04', '2027-01-02'),
  };
  expect(await diffOf(select(1), select(2), settings)).toMatchObject({
    ...{ added: 0, removed: 0, changed: 2, key: ['day', 'k'] },
    periods: [
      { from: '2027-01-02', to: '2027-01-02' },
      { from: '2027-01-04', to: '2027-01-04' },
    ],
  });
});

test('a new table has only added rows', async () => {
  expect(await diffOf(undefined, pairs("(1, 'a')"))).toMatchObject({ added: 1, removed: 0, rows: { real: null } });
});

test('a changed row of a table with no key leads to --key', async () => {
  const textOf = async (sandbox: string) =>
    asText({
      sandbox: 's',
      tables: [{ ...(await diffOf(pairs("(1, 'a')"), pairs(sandbox))), name: 'd.t' }],
      unfinished: [],
    });
  expect(await textOf("(1, 'b')")).toContain('--key');
  expect(await textOf("(1, 'a'), (2, 'b')")).not.toContain('--key');
});

test('Markdown holds no value of a row, and names stay text', async () => {
  const table = await diffOf(pairs("(1, 'secret'), (77777, 'x')"), pairs("(1, 'hidden')"), { key: ['k'] });
  const failed = { name: 'd.bad', error: 'Bad int64 value: secret', summary: 'An error' };
  const report = { sandbox: 'pr_1', tables: [{ ...table, name: 'd._a|b_' }, failed], unfinished: [] };
  expect(asText(report)).toContain('~ k 1: v "secret" -> "hidden"');
  expect(asMarkdown(report)).not.toMatch(/secret|hidden|77777/);
  expect(asMarkdown(report)).toContain('| d.\\_a\\|b\\_ | all | k | 2 | 1 | 0 | 1 | 1 |');
});

test.each([[undefined], [['k']]])('an ignored column is not compared, with the key %j', async (key) => {
  const diff = await diffOf(pairs("(1, 'a'), (2, 'a')"), pairs("(1, 'b'), (3, 'b')"), {}, key, ['V']);
  expect(diff).toMatchObject({ added: 1, removed: 1, changed: 0, notes: ['Not compared: v'] });
});

test('a table that has only ignored columns is compared all the same', async () => {
  expect(await diffOf('SELECT 1 AS v', 'SELECT 1 AS v', {}, undefined, ['v'])).toMatchObject({ added: 0, notes: [] });
});

test("in an environment, a script's table has the key of its unique check", () => {
  const script = header('checks: {table: d.t, unique: k}', 'CREATE OR REPLACE TABLE d.t AS SELECT 1 AS k');
  const job = jobsOf({ 'd/t.sql': script }, { environment: { name: 'dev', project: 'dev' } })['d.t'];
  expect(keyOf([job], job.writes[0]).key).toEqual(['k']);
});
