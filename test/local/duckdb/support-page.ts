import { AGGREGATES, SCALAR_FAMILIES, WINDOW_FUNCTIONS } from '../../../lib/local/duckdb/functions/index.ts';
import { SCALAR_KINDS } from '../../../lib/sql/types.ts';

/** What the page lists as refused, a statement that uses it, and the name in the message. errors.test.ts runs each. */
export const REFUSED = [
  ['GEOGRAPHY and its functions', 'SELECT ST_GEOGPOINT(0, 0)', 'ST_GEOGPOINT'],
  ['RANGE and its functions', 'CREATE TABLE d.t (r RANGE<DATE>)', 'RANGE'],
  ['Sketches (HLL_COUNT, KLL_QUANTILES)', 'SELECT HLL_COUNT.INIT(1)', 'HLL_COUNT.INIT'],
  ['BigQuery ML and other built-in table functions', 'SELECT * FROM ML.PREDICT(MODEL d.m, TABLE d.t)', 'ML.PREDICT'],
  ['Any other function that is not listed above', "SELECT NET.REG_DOMAIN('a')", 'NET.REG_DOMAIN'],
  [
    'Calling a JavaScript or Python function',
    "CREATE TEMP FUNCTION f() RETURNS BOOL LANGUAGE js AS 'return true'; SELECT f()",
    'not written in SQL',
  ],
  ['Aggregate functions of your own', 'CREATE AGGREGATE FUNCTION d.f(x INT64) AS (SUM(x))', 'AGGREGATE FUNCTION'],
  ['System procedures, other than `BQ.REFRESH_MATERIALIZED_VIEW`', 'CALL BQ.ABORT_SESSION()', 'BQ.ABORT_SESSION'],
  ['Collation', "CREATE TABLE d.t (s STRING COLLATE 'und:ci')", 'COLLATE'],
  ['Time travel', 'SELECT * FROM d.t FOR SYSTEM_TIME AS OF CURRENT_TIMESTAMP()', 'FOR SYSTEM_TIME'],
  ['TABLESAMPLE', 'SELECT * FROM d.t TABLESAMPLE SYSTEM (1 PERCENT)', 'TABLESAMPLE'],
  [
    'MATCH_RECOGNIZE',
    'SELECT * FROM d.t MATCH_RECOGNIZE (ORDER BY a MEASURES 1 AS n PATTERN (x) DEFINE x AS TRUE)',
    'MATCH_RECOGNIZE',
  ],
  ['The pipe operators CALL, WITH and WINDOW', 'SELECT 1 |> CALL d.f()', 'CALL'],
  ['Chained function calls', "SELECT ('a').UPPER()", 'chained'],
  [
    '`_PARTITIONTIME` and `_PARTITIONDATE` through a wildcard',
    'CREATE TABLE d.w (a INT64) PARTITION BY _PARTITIONDATE; SELECT _PARTITIONDATE d FROM d.w*',
    '_PARTITIONDATE',
  ],
  [
    'Other INFORMATION_SCHEMA views and columns, and `*` from any',
    'SELECT 1 FROM d.INFORMATION_SCHEMA.PARTITIONS',
    'PARTITIONS',
  ],
  [
    'External tables, snapshots, models and indexes',
    "CREATE EXTERNAL TABLE d.t OPTIONS (format = 'CSV')",
    'CREATE EXTERNAL TABLE',
  ],
  ['EXPORT DATA, LOAD DATA, GRANT and REVOKE', "EXPORT DATA OPTIONS (format = 'CSV') AS SELECT 1", 'EXPORT DATA'],
  ['Setting the default time zone', "SET @@time_zone = 'Asia/Tokyo'", '@@time_zone'],
  ['The rarer elements of CAST with FORMAT', "SELECT CAST(1 AS STRING FORMAT 'RN')", "format 'RN'"],
  [
    'PERCENTILE_CONT with a NUMERIC percentile',
    "SELECT PERCENTILE_CONT(1, NUMERIC '0.5') OVER ()",
    'NUMERIC percentile',
  ],
  [
    'Sums of FLOAT64 values beyond 1e290, and statistics of those beyond 1e140',
    'SELECT SUM(x) FROM UNNEST([1e308, 1e308]) x',
    'beyond 1e+290',
  ],
  [
    'Statistics of NUMERIC values that differ only after their ninth digit',
    "SELECT STDDEV(NUMERIC '1e20' + x) FROM UNNEST([1, 2]) x",
    'ninth digit',
  ],
  ['JSONPath modes', `SELECT JSON_QUERY(JSON '{}', 'lax $.a')`, 'JSONPath mode'],
  ['NOT NULL on a nested field', 'CREATE TABLE d.t (s STRUCT<a INT64 NOT NULL>)', 'NOT NULL inside'],
];

const names = (list: Iterable<string>) =>
  [...list]
    .filter((name) => /^[A-Z][\w.]*$/.test(name))
    .sort()
    .map((name) => `\`${name}\``)
    .join(', ');

const families = [
  ...Object.entries(SCALAR_FAMILIES)
    .filter(([title]) => title !== 'Operators')
    .map(([title, family]) => [title, names(Object.keys(family))]),
  ['Aggregate, also with OVER', names(AGGREGATES.keys())],
  ['Window', names(WINDOW_FUNCTIONS.keys())],
];

export const supportPage =
  () => `<!-- Generated from test/local/duckdb/support-page.ts. To update: npx vitest run test/local/duckdb/support-page --update -->

# SQL on the laptop

The local warehouse runs GoogleSQL on DuckDB. It gives BigQuery's answer, or refuses with the name of the construct and its line; the exceptions are under [Known differences](#known-differences). No EXCEPTION handler catches a refusal. Answers are tested against Google's reference evaluator (ZetaSQL) where it has the feature. None has been compared with a live project.

A dataset comes into being when it is first written to. \`dataset.table\` means the default project, and two projects' tables of one name stay apart.

## Supported

- **Types:** ${SCALAR_KINDS.join(', ')}, ARRAY and STRUCT, with coercion, CAST, SAFE_CAST, and limits such as \`NUMERIC(5, 2)\`.
- **Queries:** joins, UNNEST, subqueries, WITH and WITH RECURSIVE, \`* EXCEPT\` and \`REPLACE\`, SELECT AS STRUCT and VALUE, GROUP BY with ALL, ROLLUP, CUBE and GROUPING SETS, windows, QUALIFY, PIVOT, UNPIVOT, set operations by position or name, pipe syntax, wildcard tables, \`_PARTITIONTIME\` and \`_PARTITIONDATE\`, and the leading columns of INFORMATION_SCHEMA.TABLES and COLUMNS.
- **Operators:** arithmetic, bitwise, comparison, logical, \`||\`, IN, LIKE with ANY and ALL, EXISTS, CASE, WITH, fields and subscripts, and the \`SAFE.\` prefix on built-in scalar functions.
- **DML:** INSERT, UPDATE, DELETE, TRUNCATE TABLE and MERGE.
- **DDL:** CREATE and DROP for tables, views, SQL functions, table functions, procedures, schemas and row access policies, and ALTER TABLE.
- **Scripts:** DECLARE, SET, IF, CASE, LOOP, WHILE, REPEAT, FOR, labels, BEGIN ... EXCEPTION, RAISE, ASSERT, RETURN, CALL, EXECUTE IMMEDIATE, temporary tables and functions, transactions, \`@@error\`, \`@@row_count\` and \`@@dataset_id\`.

### Functions

${families.map(([title, list]) => `- **${title}:** ${list}`).join('\n')}

## Refused

${REFUSED.map(([what]) => `- ${what}`).join('\n')}

## Known differences

These give an answer that BigQuery may not:

- \`APPROX_\` functions are exact.
- Sums of FLOAT64 values, statistics and transcendental functions may differ in the last digits.
- Where BigQuery promises no order, rows and array elements may come in another.
- Row access policies are remembered but filter nothing. A materialized view is a plain view.
- Columns in \`@@error.stack_trace\` are always 1, and it has one frame.

These run here, and BigQuery rejects them:

- A result whose array has a NULL element. Writing one to a table fails in both.
- A query with no filter on a table that has \`require_partition_filter\`. Options other than \`description\` are not checked, and a table's own expiration has no effect.
- A correlated subquery that BigQuery cannot turn into a join, and most things past a quota.
- Some arguments that BigQuery takes only as literals, such as a JSONPath.

An error in a subquery over a table may be raised even from a branch of IF or CASE that is not taken.

Statements that touch one table take turns, and a transaction has the whole warehouse to itself, so no job fails from a concurrent write. Error messages may be worded differently.

As on Google, staged tables expire after 7 days, and the outcomes of warehouse jobs after 180. They go when a command next runs jobs, unless an interrupted job is still to be resumed, which may need them.
`;
