import { describe, expect, it } from 'vitest';
import { graphOf, imported, target } from './imported.ts';

const table = (name: string, query: string, more: object = {}) => ({
  target: target(name),
  type: 'table',
  query,
  ...more,
});
const after = (...names: string[]) => ({ dependencyTargets: names.map(target) });
const ROWS = [
  "CREATE TABLE raw.t AS SELECT n, 'old' AS v FROM UNNEST([1, 2, 3]) AS n",
  "UPDATE raw.t SET v = 'new' WHERE TRUE; INSERT raw.t VALUES (4, 'new')",
];

describe('import dataform', () => {
  it.each([true, undefined])('spares a table from a full refresh if it is protected: %s', async (isProtected) => {
    const tables = [table('t', 'SELECT 1 AS n', { type: 'incremental', protected: isProtected })];
    const { files } = await imported(graphOf({ tables }));
    expect(files['d/t.sql'].includes('full_refresh: false')).toBe(isProtected === true);
  });

  it('keeps a table, its comments, its layout and its own assertions', async () => {
    const { files } = await imported(
      graphOf({
        tables: [
          table('t', "\n-- All.\nSELECT 1 AS n, DATE '2020-01-01' AS day\n", {
            bigquery: { partitionBy: 'DATE_TRUNC(day, MONTH)', labels: { team: 'a' } },
            actionDescriptor: { description: 'Ends */ here' },
          }),
        ],
        assertions: [
          {
            target: target('a'),
            parentAction: target('t'),
            query:
              "SELECT 'x' AS failing_row_condition, * FROM d.t WHERE NOT (n IS NOT NULL) UNION ALL SELECT 'y' AS failing_row_condition, * FROM d.t WHERE NOT ((n) > (0))",
          },
        ],
      }),
    );
    expect(files['d/t.sql']).toBe(`/* noroshi
partition_by: {column: day, unit: month}
options: {labels: {team: a}}
checks: {not_null: ["n"], conditions: ["(n) > (0)"]}
description: "Ends *\\/ here"
*/
-- All.
SELECT 1 AS n, DATE '2020-01-01' AS day
`);
  });

  it.each([
    ['SELECT n, v', {}],
    ['SELECT *', {}],
    ['SELECT n, v', { uniqueKey: ['n'] }],
    ['SELECT *', { uniqueKey: ['n'] }],
  ])('deletes from a checkpoint and then writes %s with %j', async (select, more) => {
    const project = await imported(
      graphOf({
        tables: [
          table('t', `${select} FROM raw.t WHERE n >= since`, {
            type: 'incremental',
            preOps: ['DECLARE since DEFAULT 0'],
            incrementalPreOps: [
              'DECLARE since DEFAULT (SELECT MAX(n) - 1 FROM d.t) -- late rows',
              'DELETE d.t WHERE n > since',
            ],
            ...more,
          }),
        ],
      }),
    );
    const doubled = 'uniqueKey' in more ? [] : ['2 old'];
    expect(await project.play(ROWS, 'SELECT n, v FROM d.t')).toEqual(['1 old', '2 new', ...doubled, '3 new', '4 new']);
  });

  it('gets past a first build that only makes the columns', async () => {
    const project = await imported(
      graphOf({
        tables: [
          table('t', 'SELECT n FROM raw.t LIMIT 0', {
            type: 'incremental',
            incrementalQuery: 'SELECT n FROM raw.t WHERE n > 2',
          }),
        ],
      }),
    );
    expect(await project.play(ROWS, 'SELECT n FROM d.t')).toEqual(['3', '4']);
  });

  it('takes over an appended table, and keeps `_run` from its readers', async () => {
    const project = await imported(
      graphOf({
        tables: [table('t', 'SELECT 9 AS n', { type: 'incremental' }), table('copy', 'SELECT * FROM d.t', after('t'))],
      }),
    );
    expect(await project.play(['CREATE TABLE d.t AS SELECT 1 AS n'], 'SELECT * FROM d.copy')).toEqual(['1', '9']);
  });

  it('orders what the SQL does not, also where a later operation changes what a table reads', async () => {
    const { files, left } = await imported(
      graphOf({
        tables: [table('t', 'SELECT n FROM d.log'), table('off', 'SELECT 1 AS n', { disabled: true, ...after('t') })],
        operations: [
          { target: target('first'), queries: ['INSERT d.log VALUES (1)'], ...after('off') },
          { target: target('second'), queries: ['SELECT 1'], ...after('first') },
        ],
      }),
    );
    expect(left).toEqual([]);
    expect(files['d/t.sql']).toContain('wait: [{job: d.first, runs: none}]');
    expect(files['d/first.sql']).toContain('after: [d.t]');
    expect(files['d/second.sql']).toBe('/* noroshi\nafter: [d.first]\n*/\nBEGIN\n  SELECT 1;\nEND;\n');
  });

  it('lists what it cannot carry over', async () => {
    const today = new Date().toISOString().slice(0, 10);
    const { left, converted } = await imported(
      graphOf({
        tables: [
          table('dated', `SELECT '${today}' AS a, '2001-01-01' AS b`),
          table('tagged', 'SELECT 1 AS n', {
            actionDescriptor: { columns: [{ path: ['n'], bigqueryPolicyTags: ['t'] }] },
          }),
          table('wrong', 'SELECT m FROM d.tagged'),
        ],
        notebooks: [{ target: target('notes') }],
      }),
    );
    expect(converted).toEqual(['d.dated', 'd.tagged', 'd.wrong']);
    expect(left).toEqual([
      expect.stringContaining('d.tagged: noroshi sets no policy tag'),
      expect.stringContaining('d.notes: It is a notebook'),
      expect.stringContaining(`d.dated: Its SQL has the date ${today}, which`),
      expect.stringMatching(/d.wrong: .*Unrecognized name: m.*check_sql: false/),
    ]);
  });

  it('places an operation that has no dataset', async () => {
    const { converted } = await imported({
      projectConfig: {},
      operations: [{ target: { name: 'x' }, queries: ['ASSERT TRUE'] }],
    });
    expect(converted).toEqual(['operations.x']);
  });

  it('writes no file outside its folder', async () => {
    const { files } = await imported(
      graphOf({ operations: [{ target: { schema: '..', name: '../x' }, queries: ['ASSERT TRUE'] }] }),
    );
    expect(Object.keys(files)).toContain('__/___x.sql');
  });

  it.each([
    [{ graphErrors: { compilationErrors: [{ fileName: 'a.sqlx', message: 'No ref' }] } }, 'could not compile a.sqlx'],
    [{ tables: [{}] }, 'dataform compile --json'],
  ])('refuses %j', async (parts, message) => {
    await expect(imported(graphOf(parts))).rejects.toThrow(message);
  });
});
