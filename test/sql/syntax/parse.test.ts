import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { readScript } from '../../../lib/sql/effects/script.ts';
import { parseExpression, parseScript } from '../../../lib/sql/syntax/parse.ts';
import { positionAt } from '../../../lib/sql/syntax/position.ts';

/** Each has `@p` wherever an expression may hide. */
const STATEMENTS = [
  ['query', 'SELECT WITH DIFFERENTIAL_PRIVACY OPTIONS (epsilon = @p) SUM(x, bounds => (0, @p)) FROM d.t'],
  [
    'query',
    'SELECT * REPLACE (@p AS a), FROM d.t FOR SYSTEM_TIME AS OF @p TABLESAMPLE SYSTEM (@p PERCENT) LIMIT @p OFFSET @p',
  ],
  ['query', 'SELECT * FROM ML.PREDICT(MODEL `p.d.m`, TABLE d.t, STRUCT(@p AS threshold)), d.f(TABLE d.g(@p))'],
  [
    'query',
    "SELECT (x).UPPER().(SAFE.LEFT)(@p), RANGE<DATE> '[2027-01-01, NULL)', CAST(@p AS GEOGRAPHY), f(e -> e > @p)",
  ],
  [
    'query',
    'SELECT AVG(SUM(x) GROUP BY @p), ANY_VALUE(x HAVING MAX @p), ARRAY_AGG(x IGNORE NULLS ORDER BY @p LIMIT @p)',
  ],
  [
    'query',
    'SELECT SUM(x) OVER (w ORDER BY @p ROWS @p PRECEDING) FROM d.t GROUP BY ROLLUP (@p) QUALIFY @p WINDOW w AS (PARTITION BY @p)',
  ],
  ['query', 'SELECT CASE @p WHEN @p THEN [@p][@p] END, @p LIKE ANY (@p), WITH(a AS @p, a), INTERVAL @p DAY, (@p).x'],
  ['query', 'FROM a JOIN b JOIN c ON @p ON @p'],
  ['query', 'FROM d.t PIVOT (SUM(@p) FOR k IN (@p)) UNPIVOT (v FOR k IN (a AS @p))'],
  [
    'query',
    'FROM d.t MATCH_RECOGNIZE (PARTITION BY @p ORDER BY @p MEASURES @p AS m PATTERN (^ (a | b){@p,}? $) DEFINE a AS @p)',
  ],
  [
    'query',
    'FROM d.t |> EXTEND @p AS a |> SET a = @p |> AGGREGATE SUM(@p) DESC GROUP AND ORDER BY @p, |> CALL d.f(@p) |> LIMIT @p',
  ],
  [
    'query',
    'SELECT @p LEFT OUTER UNION ALL BY NAME ON (a) (SELECT @p FROM GRAPH_TABLE(d.g MATCH (n {id: @p}) RETURN n.x))',
  ],
  [
    'merge',
    'MERGE d.t USING d.s ON @p WHEN MATCHED AND @p THEN UPDATE SET a[0] = @p WHEN NOT MATCHED THEN INSERT VALUES (DEFAULT, @p)',
  ],
  [
    'create table',
    "CREATE TABLE d.t (a STRING COLLATE 'und:ci' DEFAULT @p, s ARRAY<STRUCT<b INT64 NOT NULL OPTIONS (description = @p)>>, PRIMARY KEY (a) NOT ENFORCED,)",
  ],
  [
    'create table',
    'CREATE EXTERNAL TABLE d.t WITH CONNECTION DEFAULT WITH PARTITION COLUMNS (day DATE) OPTIONS (uris = [@p])',
  ],
  ['create table', 'CREATE SNAPSHOT TABLE d.t CLONE d.s FOR SYSTEM_TIME AS OF @p'],
  ['create view', 'CREATE MATERIALIZED VIEW d.v OPTIONS (a = @p) AS REPLICA OF d.w'],
  ['create function', 'CREATE AGGREGATE FUNCTION d.f(x FLOAT64, n INT64 NOT AGGREGATE) AS (SUM(x) / @p)'],
  ['create function', 'CREATE FUNCTION d.f() RETURNS STRING REMOTE WITH CONNECTION `p.us.c` OPTIONS (endpoint = @p)'],
  [
    'create procedure',
    "CREATE PROCEDURE d.p(out INT64) WITH CONNECTION us.c OPTIONS (engine = @p) LANGUAGE PYTHON AS r'pass'",
  ],
  [
    'create procedure',
    'CREATE PROCEDURE d.p(OUT n INT64) BEGIN a: LOOP IF @p THEN LEAVE a; END IF; SET n = @p; END LOOP a; END',
  ],
  [
    'create model',
    'CREATE MODEL d.m TRANSFORM (@p AS a) OPTIONS (x = @p) AS (training_data AS (SELECT @p), custom_holiday AS (SELECT @p))',
  ],
  ['alter', 'ALTER TABLE d.t ADD COLUMN a INT64 DEFAULT @p, ALTER COLUMN b SET OPTIONS (data_policies += [@p])'],
  [
    'index',
    'CREATE SEARCH INDEX i ON d.t (ALL COLUMNS WITH COLUMN OPTIONS (a OPTIONS (x = 1))) OPTIONS (analyzer = @p)',
  ],
  ['grant', 'GRANT `roles/bigquery.dataViewer` ON SCHEMA `my-project`.d TO @p, "group:a@example.com"'],
  ['export data', 'EXPORT DATA WITH CONNECTION us.c OPTIONS (uri = @p) AS SELECT @p'],
  [
    'load data',
    'LOAD DATA OVERWRITE d.t (a INT64) PARTITIONS (day = @p) FROM FILES (uris = [@p]) WITH PARTITION COLUMNS',
  ],
  ['administer', 'ALTER PROJECT `my-project` SET OPTIONS (`region-us.default_time_zone` = @p)'],
  ['execute', 'EXECUTE IMMEDIATE @p INTO a, b USING @p AS c'],
  ['opaque', 'CREATE PROPERTY GRAPH d.g NODE TABLES (d.people KEY (id)) OPTIONS (a = @p)'],
];

function* nodesIn(value, parent?) {
  if (typeof value !== 'object' || value === null) return;
  const isNode = 'start' in value;
  if (isNode) yield { node: value, parent };
  for (const child of Object.values(value)) yield* nodesIn(child, isNode ? value : parent);
}

test.each(STATEMENTS)('reads as %s, with every expression in reach: %s', (kind, sql) => {
  const { statements, errors, steps } = readScript(sql);
  expect([errors, statements]).toMatchObject([[], [{ kind, start: 0, end: sql.length }]]);
  const found = steps.flatMap(({ parameters }) => parameters.map(({ start }) => start));
  expect(found.sort((a, b) => a - b)).toEqual(Array.from(sql.matchAll(/@p\b/g), ({ index }) => index));
  const outside = [...nodesIn(statements)].filter(
    ({ node, parent }) => node.start < parent?.start || node.end > parent?.end,
  );
  expect(outside).toEqual([]);
});

function bracketed(expr) {
  return expr.kind === 'operator'
    ? `(${[expr.name, ...expr.args.map(bracketed)].join(' ')})`
    : String(expr.name ?? expr.value);
}

test.each([
  ['a OR b AND NOT c = d OR e', '(OR a (AND b (NOT (= c d))) e)'],
  ['a - b - -c * 2 || d', '(- (- a b) (|| (* (unary - c) 2) d))'],
  ['a | b ^ c & d << -0x1f', '(| a (^ b (& c (<< d -31))))'],
  ['a NOT BETWEEN b AND c AND d <> e IS NOT NULL', '(AND (NOT (BETWEEN a b c)) (NOT (IS NULL (!= d e))))'],
])('%s groups as %s', (sql, expected) => expect(bracketed(parseExpression(sql).value)).toBe(expected));

test.each([
  ['mart.orders', 'mart/orders', 'orders'],
  ['`mart.orders`', 'mart/orders', 'mart.orders'],
  ['`p.mart` . orders', 'p/mart/orders', 'orders'],
  ['new-shop-7.logs.2027_01', 'new-shop-7/logs/2027_01', '2027_01'],
  ['`example.com:p`.d.t_*', 'example.com:p/d/t_*', 't_*'],
])('the path %s has the parts %s and the alias %s', (written, parts, alias) => {
  const sql = `FROM ${written} AS t`;
  const { path } = (parseScript(sql).statements[0] as any).query.body.from;
  expect([path.parts.join('/'), path.identifiers.at(-1), sql.slice(path.start, path.end)]).toEqual([
    parts,
    alias,
    written,
  ]);
});

describe('errors', () => {
  const placesOf = (sql) => parseScript(sql).errors.map(({ start }) => Object.values(positionAt(sql, start)).join(':'));

  test.each([
    ['SELECT FROM;\r\nSELECT 1;\rSELECT "😀", 1 +;', ['1:8', '3:16']],
    ["SELECT 'open\n;SELECT 売上;\nSELECT 1 /* open", ['1:8', '2:9', '3:10']],
    ['IF a + THEN\n  SELECT ,;\nELSEIF b THEN SELECT 1; END IF;\nSELECT 1', ['1:8', '2:10']],
    ['CREATE PROCEDURE d.p(a) BEGIN\n  SELECT 1 1;\nEND', ['1:23', '2:12']],
    ['BEGIN SELECT 1 END', ['1:16']],
    ['LOOP SELECT 1; -- and no end\n', ['1:15']],
    ['CREATE TABEL d.t (a INT64);\nthis is not SQL;\nINSRT INTO d.t SELECT 1', ['1:8', '2:1', '3:1']],
  ])('each mistake in %j is reported once', (sql, places) => expect(placesOf(sql)).toEqual(places));

  test('any text gives statements, and errors that lie within it', () => {
    const words = [
      ...new Set(STATEMENTS.flatMap(([, sql]) => sql.split(' '))),
      ';',
      "'",
      '`',
      '\\',
      '/*',
      '\n',
      '\ud800',
    ];
    const broken = fc
      .tuple(fc.constantFrom(...STATEMENTS), fc.nat(), fc.nat(3), fc.array(fc.constantFrom(...words), { maxLength: 3 }))
      .map(([[, sql], at, dropped, added]) =>
        sql
          .split(' ')
          .toSpliced(at % sql.split(' ').length, dropped, ...added)
          .join(' '),
      );
    const isPlaced = (sql) =>
      readScript(sql).errors.every(({ start, end }) => start >= 0 && start <= end && end <= sql.length);
    fc.assert(fc.property(broken, isPlaced), { seed: 1, numRuns: 3000 });
  });
});

describe('size', () => {
  const chain = (term, joint) => Array(5000).fill(term).join(joint);

  test.each([
    ['UNION ALL', chain('SELECT 1', ' UNION ALL ')],
    ['AND', `SELECT ${chain('a', ' AND ')}`],
    ['||', `SELECT ${chain('a', ' || ')}`],
    ['WITH', `WITH ${chain('a AS (SELECT 1)', ', ')} SELECT 1`],
  ])('thousands of %s are taken', (_, sql) => expect(readScript(sql).errors).toEqual([]));

  test.each([
    ['parentheses', `SELECT ${'('.repeat(5000)}1`],
    ['subqueries', `${'FROM ('.repeat(5000)}FROM d.t`],
    ['blocks', 'BEGIN '.repeat(5000)],
    ['types', `DECLARE x ${'STRUCT<'.repeat(5000)}`],
    ['fields', `SELECT ${chain('a', '.')}`],
    ['chains within chains', `SELECT ${'('.repeat(20)}1${`${' + 1'.repeat(400)})`.repeat(20)}`],
  ])('%s past the limit are refused, with no crash', (_, sql) => {
    expect(readScript(sql).errors[0].message).toContain('too deeply');
  });
});
