// Times translation, the cost of a job, an aggregate beside the same query written for DuckDB, and `noroshi query`.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { DuckDBInstance } from '@duckdb/node-api';
import type { Entry } from '../../lib/local/duckdb/catalog.ts';
import { parseScriptText } from '../../lib/local/duckdb/parse.ts';
import { runScript } from '../../lib/local/duckdb/script/interpreter.ts';
import { openLocalWarehouse } from '../../lib/local/warehouse.ts';
import { median, medianOf, REPOSITORY, scratch, show, timed, timedCli } from './measure.ts';

const ROWS = 10_000_000;

async function time(work: () => Promise<unknown>) {
  const started = performance.now();
  await work();
  return performance.now() - started;
}

async function medianTime(rounds: number, work: (round: number) => Promise<unknown>) {
  const times = [];
  for (let round = 0; round < rounds; round++) times.push(await time(() => work(round)));
  return median(times);
}

const section = (n: number) => `CREATE OR REPLACE TABLE mart.daily_${n} PARTITION BY day AS
WITH recent AS (
  SELECT user_id, kind, amount, DATE(at_time, 'Asia/Tokyo') AS day,
    (SELECT value FROM UNNEST(params) WHERE key = 'page_${n}') AS page
  FROM log.events
  WHERE DATE(at_time, 'Asia/Tokyo') BETWEEN DATE_SUB(today, INTERVAL ${n} DAY) AND today
  QUALIFY ROW_NUMBER() OVER (PARTITION BY user_id, kind ORDER BY at_time DESC) = 1
)
SELECT day, user_id, COALESCE(REGEXP_EXTRACT(page, r'/(\\w+)'), 'none') AS area,
  COUNTIF(kind IN ('view', 'click')) AS visits, ROUND(SAFE_DIVIDE(SUM(amount), COUNT(*)), 2) AS mean,
  ARRAY_AGG(STRUCT(kind, amount) ORDER BY amount DESC LIMIT 3) AS largest
FROM recent LEFT JOIN log.users USING (user_id)
GROUP BY day, user_id, area
HAVING visits > ${n};`;

async function timeTranslation() {
  const script = `DECLARE today DATE DEFAULT CURRENT_DATE('Asia/Tokyo');
    CREATE TABLE log.events (user_id INT64, kind STRING, amount FLOAT64, at_time TIMESTAMP, params ARRAY<STRUCT<key STRING, value STRING>>);
    CREATE TABLE log.users (user_id INT64, name STRING);
    ${Array.from({ length: 50 }, (_, n) => section(n)).join('\n')}`;
  // Every statement is parsed, bound and written for DuckDB, and none is run.
  const translate = () => {
    const catalog = new Map<string, Entry>();
    return runScript(parseScriptText(script), {
      catalog,
      project: 'bench',
      jobId: 'bench',
      now: () => 0n,
      async execute(planOf) {
        const plan = planOf();
        for (const [key, entry] of plan.writes) catalog.set(key, entry!);
        return { plan, rows: [], changed: 0 };
      },
      async transaction() {},
      async breathe() {},
    });
  };
  const label = `translate a script of ${script.split('\n').length} lines`;
  show(`${label}, first time`, await time(translate), 'ms');
  show(`${label}, warm`, await medianTime(31, translate), 'ms');
}

async function timeJobs() {
  const warehouse = await openLocalWarehouse({ path: join(scratch(), 'warehouse.duckdb') });
  const run = async (id: string, n: number) => {
    await warehouse.start(id, {
      kind: 'query',
      sql: `CREATE OR REPLACE TABLE d.t${n} AS SELECT ${n} AS n`,
      labels: {},
      timeoutMs: 60_000,
    });
    const job = await warehouse.wait(id, 60_000);
    if (job.state !== 'succeeded') throw new Error(JSON.stringify(job));
  };
  const all = (round: number) => Promise.all(Array.from({ length: 102 }, (_, n) => run(`${round}_${n}`, n)));
  show('102 small jobs at once on a file', await medianTime(5, all), 'ms');
  await warehouse.close();
  show(
    'open and close a warehouse in memory',
    await medianTime(9, async () => (await openLocalWarehouse()).close()),
    'ms',
  );
  const reused = await openLocalWarehouse();
  show(
    'create a table and clear the warehouse',
    await medianTime(101, () => reused.query('CREATE TABLE d.t AS SELECT 1 n').then(() => reused.clear())),
    'ms',
  );
  await reused.close();
}

async function timeAggregate() {
  const warehouse = await openLocalWarehouse();
  const duckdb = await (await DuckDBInstance.create()).connect();
  await warehouse.query(`CREATE TABLE d.sales AS
    SELECT MOD(i, 1000) AS shop, DATE '2027-01-01' + MOD(i, 365) AS day, MOD(i, 7) AS quantity, MOD(i, 9973) / 100 AS price
    FROM (SELECT a * 1000 + b AS i FROM UNNEST(GENERATE_ARRAY(0, ${ROWS / 1000 - 1})) a, UNNEST(GENERATE_ARRAY(0, 999)) b) ORDER BY i`);
  await duckdb.run(`CREATE TABLE sales AS
    SELECT i % 1000 AS shop, DATE '2027-01-01' + (i % 365)::INTEGER AS day, i % 7 AS quantity, i % 9973 / 100 AS price FROM range(${ROWS}) t(i)`);
  const query = (
    month: string,
    table: string,
  ) => `SELECT shop, ${month} AS month, COUNT(*), SUM(quantity * price), AVG(price), MAX(quantity)
    FROM ${table} WHERE quantity > 0 GROUP BY shop, month ORDER BY shop, month LIMIT 100`;
  const [ours, theirs]: number[][] = [[], []];
  for (let round = 0; round < 9; round++) {
    ours.push(await time(() => warehouse.query(query('DATE_TRUNC(day, MONTH)', 'd.sales'))));
    theirs.push(await time(() => duckdb.runAndReadAll(query("date_trunc('month', day)::DATE", 'sales'))));
  }
  show('aggregate 10 million rows', median(ours), 'ms');
  show('the same query written for DuckDB', median(theirs), 'ms');
  show('ratio', median(ours) / median(theirs), 'x');
  duckdb.closeSync();
  await warehouse.close();
}

const listOf = (count: number, item: (n: number) => string) =>
  Array.from({ length: count }, (_, n) => item(n)).join(', ');

const manyRows = (
  count: number,
) => `SELECT i, CONCAT('name ', i) AS name, i / 7 AS share, DATE '2020-01-01' + MOD(i, 999) AS day,
  TIMESTAMP_SECONDS(i) AS seen, CAST(i AS NUMERIC) AS amount FROM UNNEST(GENERATE_ARRAY(1, ${count})) i`;

/** Each is run at its size and at ten times that. */
const QUERIES: [what: string, size: number, sql: (size: number) => string, format?: string][] = [
  ['rows as a table', 100_000, manyRows],
  ['rows as JSON', 100_000, manyRows, 'json'],
  [
    'items after IN',
    5000,
    (size) => `SELECT COUNT(*) FROM (${manyRows(100_000)}) WHERE i IN (${listOf(size, String)})`,
  ],
  [
    'rows of VALUES',
    2000,
    (size) =>
      `CREATE TEMP TABLE t (a INT64, b STRING, c DATE); INSERT t VALUES ${listOf(size, (n) => `(${n}, 'n${n}', '2027-01-02')`)}`,
  ],
  [
    'chained CTEs',
    30,
    (size) =>
      `WITH c0 AS (${manyRows(1000)}), ${listOf(size, (n) => `c${n + 1} AS (SELECT i, share * 2 AS share FROM c${n} WHERE i > ${n})`)} SELECT SUM(share) FROM c${size}`,
  ],
  [
    'turns that each INSERT',
    100,
    (size) => `CREATE OR REPLACE TABLE d.t (n INT64); FOR r IN (${manyRows(size)}) DO INSERT d.t VALUES (r.i); END FOR`,
  ],
];

function timeCommand() {
  const folder = scratch();
  const floor =
    "require('@duckdb/node-api').DuckDBInstance.create().then((db) => db.connect()).then((c) => c.run('SELECT 1'))";
  show(
    'bare Node, loading DuckDB for one query',
    medianOf(9, () => timed(process.execPath, ['-e', floor], { cwd: REPOSITORY })),
    'ms',
  );
  show(
    'query "SELECT 1"',
    medianOf(9, () => timedCli(folder, 'query', 'SELECT 1')),
    'ms',
  );
  for (const [what, size, sql, format] of QUERIES) {
    for (const count of [size, 10 * size]) {
      writeFileSync(join(folder, 'query.sql'), sql(count));
      show(
        `query, ${count} ${what}`,
        timedCli(folder, 'query', '--file', 'query.sql', ...(format ? ['--format', format] : [])).ms,
        'ms',
      );
    }
  }
}

await timeTranslation();
await timeJobs();
await timeAggregate();
timeCommand();
