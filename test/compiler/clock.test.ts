import { expect, test } from 'vitest';
import { readPipelines } from '../../cli/project/read-pipelines.ts';
import { folderWith } from '../cli/noroshi.ts';
import { compileAll, header, jobsOf } from './compiled.ts';

const jobOf = (sql, others = {}) => jobsOf({ 'd/a.sql': sql, ...others })['d.a'];
const daily = (sql, more = '') => header(`write: partition\npartition_by: day${more}`, sql);
const RUN_TIME = "TIMESTAMP '2027-01-02 00:00:00+00'";

// A clock in capitals is pinned, and one in lower case stays live.
test.each([
  'SELECT DATE(CURRENT_TIMESTAMP()) AS day, current_timestamp() AS loaded_at',
  "SELECT CAST(CURRENT_DATETIME() AS DATE), DATE(CURRENT_TIMESTAMP, 'Asia/Tokyo'), current_time()",
  'SELECT EXTRACT(DAYOFWEEK FROM CURRENT_TIMESTAMP()), EXTRACT(HOUR FROM current_timestamp())',
  "SELECT EXTRACT(DATE FROM CURRENT_TIMESTAMP() AT TIME ZONE 'Asia/Tokyo'), EXTRACT(TIME FROM current_timestamp())",
  'SELECT TIMESTAMP_TRUNC(CURRENT_TIMESTAMP(), WEEK(MONDAY)), TIMESTAMP_TRUNC(current_timestamp(), HOUR)',
  "SELECT FORMAT_TIMESTAMP('%Y%m%d', CURRENT_TIMESTAMP()), FORMAT_TIMESTAMP('%F %T', current_timestamp())",
  "SELECT CAST(CURRENT_TIMESTAMP() AS STRING FORMAT 'YYYY-MM'), CAST(current_timestamp() AS STRING FORMAT 'HH24')",
  "SELECT SPLIT(STRING(CURRENT_TIMESTAMP()), ' ')[0], SPLIT(STRING(current_timestamp()), '.')[0]",
  'SELECT SUBSTR(STRING(CURRENT_TIMESTAMP()), 1, 10), DIV(UNIX_SECONDS(CURRENT_TIMESTAMP()), 86400)',
  'SELECT FLOOR(UNIX_MILLIS(CURRENT_TIMESTAMP()) / 1000 / 3600 / 24), UNIX_MICROS(current_timestamp()) / 1000000',
  'SELECT DIV(UNIX_SECONDS(CURRENT_TIMESTAMP()), 24 * 60 * 60), DIV(UNIX_SECONDS(current_timestamp()), 60 * 60)',
  'SELECT TIMESTAMP_DIFF(CURRENT_TIMESTAMP(), ts, HOUR) / 24, TIMESTAMP_DIFF(current_timestamp(), ts, SECOND) / 60 FROM d.s',
  'SELECT TIMESTAMP_BUCKET(CURRENT_TIMESTAMP(), INTERVAL 24 HOUR), TIMESTAMP_BUCKET(current_timestamp(), INTERVAL 6 HOUR)',
  'SELECT DATE(TIMESTAMP_SUB(CURRENT_TIMESTAMP(), INTERVAL 1 DAY)), TIMESTAMP_DIFF(CURRENT_TIMESTAMP(), ts, DAY) FROM d.s',
  'SELECT DATE(COALESCE(ended, CURRENT_TIMESTAMP())), DATE(IF(ts < current_timestamp(), a, b)) FROM d.s',
  'WITH n AS (SELECT *, CURRENT_TIMESTAMP() AS a, current_timestamp() AS b FROM d.s) SELECT DATE(a), b, DATE(c) FROM n',
  'WITH n AS (SELECT STRUCT(CURRENT_TIMESTAMP() AS a, current_timestamp() AS b) AS s) SELECT DATE(s.a), s.b FROM n',
  'DECLARE a DEFAULT CURRENT_TIMESTAMP(); DECLARE b DEFAULT current_timestamp(); INSERT d.t SELECT b FROM d.s WHERE day = DATE(a)',
  'DECLARE a, b TIMESTAMP; SET (a, b) = (SELECT AS STRUCT CURRENT_TIMESTAMP(), current_timestamp()); INSERT d.t SELECT DATE(a), b',
  'DECLARE ts DEFAULT current_timestamp(); INSERT d.t SELECT DATE(s.ts), DATE(ts) FROM d.s s',
  'CREATE TEMP TABLE n AS SELECT CURRENT_TIMESTAMP() AS a, current_timestamp() AS b; INSERT d.t SELECT DATE(a), b FROM n',
  'CREATE TEMP FUNCTION f(t ANY TYPE) AS (DATE(t)); CREATE TEMP FUNCTION g() AS (CURRENT_TIMESTAMP()); SELECT f(CURRENT_TIMESTAMP()), DATE(g())',
  'FOR r IN (SELECT CURRENT_TIMESTAMP() AS a, current_timestamp() AS b) DO INSERT d.t SELECT DATE(r.a), r.b; END FOR',
  'SELECT DATE(CURRENT_TIMESTAMP()), COUNT(*) FROM d.s GROUP BY DATE(CURRENT_TIMESTAMP())',
  "EXPORT DATA OPTIONS (uri = FORMAT_TIMESTAMP('gs://b/%F/*', CURRENT_TIMESTAMP())) AS SELECT current_timestamp()",
  'CREATE TABLE d.t (day DATE DEFAULT DATE(current_timestamp())); CREATE VIEW d.v AS SELECT DATE(current_timestamp()) AS day',
  'CREATE OR REPLACE TABLE d.t PARTITION BY DATE(ts) AS SELECT current_timestamp() AS ts',
])('pins the clocks that give a day in %s', (sql) => {
  const pinned = sql
    .replace(/CURRENT_TIMESTAMP(\(\))?/g, `(${RUN_TIME})`)
    .replaceAll('CURRENT_DATETIME()', `DATETIME(${RUN_TIME})`);
  expect(jobOf(sql).sent).toBe(pinned);
  expect(jobOf(header('clock: wall', sql)).sent).toContain(sql);
});

test('pins a clock in a var and in dynamic SQL, with its zone', () => {
  const vars = { 'pipeline.yaml': `vars: {now: "CURRENT_DATETIME('Asia/Tokyo')"}` };
  expect(jobOf('SELECT DATE(@now)', vars).sent).toBe(`SELECT DATE((DATETIME(${RUN_TIME}, 'Asia/Tokyo')))`);
  expect(jobOf("EXECUTE IMMEDIATE 'SELECT DATE(CURRENT_TIMESTAMP()), CURRENT_TIMESTAMP()'").sent).toMatch(
    /DATE\(\(TIMESTAMP_MILLIS\(\d+\)\)\), CURRENT_TIMESTAMP\(\)/,
  );
});

const RECENT = 'ts > TIMESTAMP_SUB(CURRENT_TIMESTAMP(), INTERVAL 24 HOUR)';
const DEFINITIONS = {
  'd/recent.sql': header('write: view', `SELECT * FROM d.s WHERE ${RECENT}`),
  'd/today.sql': 'CREATE VIEW d.today AS SELECT * FROM d.s WHERE day = CURRENT_DATE()',
  'd/above.sql': header('write: view', 'SELECT * FROM d.today'),
  'd/stamped.sql': header('write: view', 'SELECT id, CURRENT_TIMESTAMP() AS now, CURRENT_DATE() AS as_of FROM d.s'),
  'd/routines.sql': `CREATE FUNCTION d.now() AS (CURRENT_TIMESTAMP());
    CREATE FUNCTION d.local(t TIMESTAMP) AS (DATETIME(t, 'Asia/Tokyo'));
    CREATE PROCEDURE d.load() BEGIN INSERT d.t SELECT * FROM d.s WHERE day = CURRENT_DATE(); END;
    CREATE PROCEDURE d.since(t TIMESTAMP) BEGIN INSERT d.t SELECT * FROM d.s WHERE ts > t; END;
    CREATE PROCEDURE d.log(t TIMESTAMP) BEGIN INSERT d.t SELECT t, CURRENT_TIMESTAMP(); END`,
};

test.each([
  [daily(`SELECT @run_date AS day FROM d.s WHERE ${RECENT}`), true],
  [daily(`SELECT @run_date AS day FROM d.s WHERE ${RECENT}`, '\nclock: wall'), undefined],
  [daily(`SELECT @run_date AS day, COUNTIF(${RECENT}) AS n FROM d.s`), true],
  [daily('SELECT @run_date AS day, CURRENT_TIMESTAMP() AS loaded_at FROM d.s'), undefined],
  [
    daily('SELECT * FROM (SELECT *, CURRENT_TIMESTAMP() AS t FROM d.s) WHERE day = DATE(CURRENT_TIMESTAMP())'),
    undefined,
  ],
  [`SELECT @run_date AS day FROM d.s WHERE ${RECENT}`, true],
  [`SELECT * FROM d.s WHERE ${RECENT}`, undefined],
  [`DECLARE t DEFAULT CURRENT_TIMESTAMP() - INTERVAL 1 HOUR; INSERT d.t SELECT * FROM d.s WHERE ts > t`, true],
  [
    `INSERT d.t SELECT @run_date; DELETE d.t WHERE NOT ${RECENT}; ASSERT EXISTS (FROM d.s |> WHERE ${RECENT})`,
    undefined,
  ],
  [header('writes: d.t', `EXECUTE IMMEDIATE 'INSERT d.t SELECT * FROM d.s WHERE ${RECENT}'`), true],
  [daily('SELECT @run_date AS day FROM d.recent'), true],
  [daily('SELECT @run_date AS day FROM d.above'), true],
  [daily('SELECT @run_date AS day, id, now FROM d.stamped'), undefined],
  [daily('SELECT as_of AS day FROM d.stamped'), true],
  [daily('SELECT @run_date AS day, d.now() AS loaded_at'), undefined],
  [daily('SELECT @run_date AS day FROM d.s WHERE ts > d.now()'), true],
  [daily('SELECT @run_date AS day, d.local(CURRENT_TIMESTAMP()) AS loaded_at'), undefined],
  // What a hand-made routine does with the time is read from the warehouse.
  [daily('SELECT @run_date AS day, d.unknown(CURRENT_TIMESTAMP()) AS x'), undefined],
  [daily('SELECT @run_date AS day FROM d.s WHERE ts > d.unknown(CURRENT_TIMESTAMP())'), true],
  [header('writes: d.t', 'CALL d.unknown(@run_date, CURRENT_TIMESTAMP())'), undefined],
  ['INSERT d.t (a, b, c) SELECT *, MOD(UNIX_SECONDS(CURRENT_TIMESTAMP()), 86400) FROM d.s', true],
  ['INSERT d.t SELECT *, MOD(UNIX_SECONDS(CURRENT_TIMESTAMP()), 86400) FROM d.s', true],
  ['INSERT d.t (a, b, c) SELECT *, CURRENT_TIMESTAMP() FROM d.s', undefined],
  [
    'MERGE d.t USING (SELECT *, CURRENT_TIMESTAMP() AS t FROM d.s WHERE day = @run_date) ON FALSE WHEN NOT MATCHED THEN INSERT ROW',
    undefined,
  ],
  [
    'MERGE d.t USING (SELECT *, MOD(UNIX_SECONDS(CURRENT_TIMESTAMP()), 7) AS t FROM d.s WHERE day = @run_date) ON FALSE WHEN NOT MATCHED THEN INSERT ROW',
    true,
  ],
  [
    "CREATE TABLE IF NOT EXISTS d.t (day DATE); EXECUTE IMMEDIATE 'INSERT d.t VALUES (DATE(@t))' USING CURRENT_TIMESTAMP() AS t",
    true,
  ],
  ['CALL d.load()', true],
  ['CALL d.since(CURRENT_TIMESTAMP())', true],
  ['CALL d.log(CURRENT_TIMESTAMP())', undefined],
])('%s picks its rows by the live clock: %s', (sql, picks) => {
  const beside = compileAll({ p: { 'd/a.sql': sql }, q: DEFINITIONS });
  const own = compileAll({ p: { 'd/a.sql': sql, ...DEFINITIONS } });
  const picking = own.manifests[0].jobs.filter(({ picksByClock }) => picksByClock);
  expect(picking.map(({ id }) => id)).toEqual(picks ? ['d.a'] : []);
  expect(own.notes.filter(({ kind }) => kind === 'clock').map(({ file }) => file)).toEqual(picks ? ['p/d/a.sql'] : []);

  const deployed = compileAll({ p: { 'd/a.sql': sql } }, { catalogue: [beside.manifests[1]] });
  expect(deployed.manifests[0]).toEqual(beside.manifests[0]);
  expect(deployed.manifests[0].jobs[0].picksByClock).toBe(picks);
});

test.each([
  ['FROM s.recent', true],
  ['FROM s.outer_view', true],
  ['FROM d.ours', true],
  ['FROM s.rows WHERE s.is_recent(ts)', true],
  ['FROM s.stamped', undefined],
  ['FROM s.rows WHERE ts > @@script.creation_time - INTERVAL 1 DAY', true],
  ['FROM s.rows WHERE DATE(ts) = DATE(@@script.creation_time)', true],
  [', @@script.creation_time AS loaded_at FROM s.rows', undefined],
])("a declared view's clock, and the script's own, count too: %s", (rest, picks) => {
  const jobs = jobsOf({
    'pipeline.yaml': 'sources: [sources.sql]',
    'sources.sql': `CREATE TABLE s.rows (ts TIMESTAMP);
      CREATE VIEW s.recent AS SELECT * FROM s.rows WHERE ${RECENT};
      CREATE VIEW s.outer_view AS SELECT * FROM s.recent;
      CREATE VIEW s.stamped AS SELECT *, CURRENT_TIMESTAMP() AS seen_at FROM s.rows;
      CREATE FUNCTION s.is_recent(ts TIMESTAMP) AS (${RECENT});`,
    'd/ours.sql': header('write: view', 'SELECT * FROM s.outer_view'),
    'd/a.sql': daily(`SELECT @run_date AS day, ts ${rest}`),
  });
  expect(jobs['d.a'].picksByClock).toBe(picks);
});

const picksBy = (sql, others) =>
  jobOf(daily(`SELECT @run_date AS day, ${sql}`.replaceAll('NOW', 'CURRENT_TIMESTAMP()')), others).picksByClock;

test.each([
  String.raw`REGEXP_EXTRACT(STRING(NOW), r'\d+-\d+-\d+') AS x`,
  "REGEXP_REPLACE(STRING(NOW), ' .*', '') AS x",
  "SPLIT(STRING(NOW), '-')[0] AS x",
  "LEFT(STRING(NOW), STRPOS('2027-01-01 ', ' ')) AS x",
  'TIMESTAMP_SECONDS(UNIX_SECONDS(NOW) - MOD(UNIX_SECONDS(NOW), 86400)) AS x',
  "FORMAT('%.10s', STRING(NOW)) AS x",
  "FORMAT_TIMESTAMP('%Y' || '%m', NOW) AS x",
  'RPAD(STRING(NOW), 10) AS x',
  'ROUND(UNIX_SECONDS(NOW), -5) AS x',
  'NOW - INTERVAL EXTRACT(HOUR FROM NOW) HOUR AS x',
  'SUM(amount * EXP(-TIMESTAMP_DIFF(NOW, ts, HOUR) / 10)) AS x FROM d.s',
  'RANGE_BUCKET(TIMESTAMP_DIFF(NOW, ts, HOUR), [24, 48]) AS x FROM d.s',
  'id FROM d.s ORDER BY ABS(TIMESTAMP_DIFF(NOW, ts, SECOND)) LIMIT 1',
  'NOW AS t FROM d.s ORDER BY ABS(UNIX_SECONDS(t) - UNIX_SECONDS(ts)) LIMIT 1',
  'id FROM d.s QUALIFY ROW_NUMBER() OVER (ORDER BY ABS(TIMESTAMP_DIFF(NOW, ts, SECOND))) = 1',
  'ARRAY_AGG(id ORDER BY ABS(TIMESTAMP_DIFF(NOW, ts, SECOND)) LIMIT 1) AS x FROM d.s',
  'MIN_BY(id, ABS(TIMESTAMP_DIFF(NOW, ts, SECOND))) AS x FROM d.s',
  'COUNT(*) AS n FROM d.s GROUP BY TIMESTAMP_DIFF(NOW, ts, HOUR)',
  'COUNT(DISTINCT TIMESTAMP_DIFF(NOW, ts, HOUR)) AS n FROM d.s',
])('a live clock that is not just stored keeps old periods from running: %s', (sql) => {
  expect(picksBy(sql)).toBe(true);
});

test.each([
  "DATETIME(NOW, 'Asia/Tokyo') AS a, NOW + INTERVAL 9 HOUR AS b, TIMESTAMP_TRUNC(NOW, SECOND) AS c, TIME(NOW) AS d",
  'UNIX_MILLIS(NOW) AS a, UNIX_SECONDS(NOW) * 1000 AS b, CAST(UNIX_MICROS(NOW) / 1e6 AS INT64) AS c',
  "FORMAT_TIMESTAMP('%FT%TZ', NOW) AS a, SUBSTR(STRING(NOW), 1, 19) AS b, 'at ' || CAST(NOW AS STRING) AS c",
  "TO_HEX(MD5(CONCAT(id, STRING(NOW)))) AS a, TO_JSON_STRING(STRUCT(NOW AS t)) AS b, JSON_OBJECT('t', NOW) AS c FROM d.s",
  "FORMAT('%t took %.1f', NOW, 2.5) AS a, REGEXP_REPLACE(STRING(NOW), '[^0-9]', '') AS b",
  'MAX_BY(NOW, ts) AS a, APPROX_QUANTILES(TIMESTAMP_DIFF(NOW, ts, SECOND), 2) AS b FROM d.s',
  'COALESCE(ts, NOW) AS a, IF(done, NOW, NULL) AS b, CASE WHEN done THEN ts ELSE NOW END AS c FROM d.s',
  'ROUND(AVG(TIMESTAMP_DIFF(NOW, ts, SECOND)) / 60.0, 1) AS a, NOW - MAX(ts) AS b FROM d.s',
  'id, NOW AS loaded_at, COUNT(*) AS n FROM d.s GROUP BY ALL ORDER BY loaded_at, n LIMIT 5',
  '* FROM (SELECT *, NOW AS t FROM d.s) QUALIFY ROW_NUMBER() OVER (PARTITION BY id ORDER BY t DESC) = 1',
  'ROUND(amount * rate, 2) AS x, t FROM (SELECT *, NOW AS t FROM d.s)',
])('a time of day, its text or a duration is stored live: %s', (sql) => {
  expect(picksBy(sql)).toBeUndefined();
});

test.each([
  ['() RETURNS DATE', 'return new Date()', 'f() AS x', true],
  ['() RETURNS STRING', 'return new Date().toISOString().slice(0, 10)', 'f() AS x', true],
  ['(t TIMESTAMP) RETURNS STRING', 'return Date.now() - t < 864e5 ? "new" : "old"', 'f(ts) AS x FROM d.s', true],
  ['() RETURNS TIMESTAMP', 'return new Date()', 'id FROM d.s WHERE ts > f() - INTERVAL 1 DAY', true],
  ['() RETURNS TIMESTAMP', 'return new Date()', 'f() AS loaded_at', undefined],
  ['() RETURNS STRING', 'return Date.now() + "-" + Math.random()', 'f() AS id', undefined],
  ['(t STRING) RETURNS DATE', 'return new Date(t)', 'f(text) AS x FROM d.s', undefined],
])('whether a JavaScript function %s picks rows by the live clock: %s, %s', (head, code, rest, picks) => {
  const create = (name) => `CREATE ${name}${head} LANGUAGE js AS '${code}';`;
  const select = `SELECT @run_date AS day, ${rest}`;
  const stored = jobOf(daily(select.replace('f(', 'd.f(')), { 'd/f.sql': create('FUNCTION d.f') });
  expect([jobOf(daily(create('TEMP FUNCTION f') + select)).picksByClock, stored.picksByClock]).toEqual([picks, picks]);
});

test.each([
  ["INSERT d.log VALUES ('a', began); UPDATE d.log SET ended = NOW WHERE started = began", undefined],
  ['CALL d.note((SELECT COUNT(*) FROM d.s))', undefined],
  ["EXECUTE IMMEDIATE 'INSERT d.log VALUES (@t)' USING NOW AS t", undefined],
  [`EXECUTE IMMEDIATE FORMAT("INSERT d.log VALUES ('%t')", NOW)`, undefined],
  [`EXECUTE IMMEDIATE FORMAT("INSERT d.t SELECT * FROM d.s WHERE ts > '%t'", NOW)`, true],
  [`EXECUTE IMMEDIATE FORMAT("INSERT d.t SELECT * FROM d.s WHERE ts > '%s:00'", FORMAT_TIMESTAMP('%F %R', NOW))`, true],
  ["EXECUTE IMMEDIATE 'INSERT d.t_' || FORMAT_TIMESTAMP('%F_%H', NOW) || ' SELECT 1'", true],
  ["INSERT d.log VALUES ('a', began); UPDATE d.t SET is_old = TRUE WHERE ts < began", true],
  ['INSERT d.log VALUES (NOW, (SELECT COUNT(*) FROM d.s WHERE ts > began))', true],
  ['INSERT d.log SELECT began, COUNT(*) FROM d.t WHERE loaded_at = began', undefined],
  ['INSERT d.log SELECT began, COUNT(*) FROM d.t WHERE hour = TIMESTAMP_TRUNC(began, HOUR)', true],
  ['CALL d.snapshot()', true],
])("whether a script that logs by the clock also picks a period's rows by it: %s", (sql, picks) => {
  const script = `DECLARE began DEFAULT NOW; INSERT d.t SELECT @run_date; ${sql}`;
  const procedures = `CREATE PROCEDURE d.note(n INT64) BEGIN INSERT d.log VALUES (n, CURRENT_DATE(), NOW); END;
    CREATE PROCEDURE d.snapshot() BEGIN
      DECLARE n DEFAULT (SELECT COUNT(*) FROM d.s); INSERT d.log VALUES (n, CURRENT_DATE(), NOW);
    END`;
  const live = (text) => text.replaceAll('NOW', 'CURRENT_TIMESTAMP()');
  expect(jobOf(live(script), { 'd/p.sql': live(procedures) }).picksByClock).toBe(picks);
});

test.each([
  ['INSERT d.t (day, n) SELECT day, n FROM d.s WHERE day = @run_date', 'load_date', undefined],
  ['INSERT d.t (n) SELECT n FROM d.s WHERE day = @run_date', 'load_date', true],
  ['INSERT d.t (n) VALUES (UNIX_DATE(@run_date))', 'log_date', undefined],
])('whether %s takes its day from the DEFAULT of %s', (sql, column, picks) => {
  const table = `CREATE TABLE IF NOT EXISTS d.t (n INT64, day DATE, ${column} DATE DEFAULT CURRENT_DATE());`;
  expect(jobOf(table + sql).picksByClock).toBe(picks);
});

test.each(['', ', MAX(id) AS last FROM d.s'])('the clock is followed through a table of parameters %s', (rest) => {
  const others = {
    'd/p.sql': `SELECT CURRENT_TIMESTAMP() - INTERVAL 1 DAY AS since, CURRENT_TIMESTAMP() AS began${rest}`,
  };
  expect(picksBy('id FROM d.s, d.p WHERE s.ts > p.since', others)).toBe(true);
  expect(picksBy('id, p.began FROM d.s, d.p', others)).toBeUndefined();
});

test.each([
  ['INSERT d.t (n) SELECT n FROM d.s WHERE day = @run_date', true],
  ['INSERT d.t (n, day) VALUES (UNIX_DATE(@run_date), DEFAULT)', true],
  ['MERGE d.t USING (SELECT @run_date AS x) ON FALSE WHEN NOT MATCHED THEN INSERT (n) VALUES (1)', true],
  ['INSERT d.t (n, day) VALUES (1, @run_date)', undefined],
  ['INSERT d.t (day, loaded_at) VALUES (@run_date, DEFAULT)', undefined],
  ['INSERT d.other (n) VALUES (UNIX_DATE(@run_date))', undefined],
])("whether a column's DEFAULT gives today to a period's rows: %s", (sql, picks) => {
  const table = `CREATE TABLE IF NOT EXISTS d.t (
    n INT64, day DATE DEFAULT CURRENT_DATE(), loaded_at TIMESTAMP DEFAULT CURRENT_TIMESTAMP());`;
  const declared = { 'pipeline.yaml': 'sources: [sources.sql]', 'sources.sql': table };
  const altered = `ALTER TABLE d.t ALTER COLUMN day SET DEFAULT DATE(CURRENT_TIMESTAMP()); ${sql}`;
  const jobs = [jobOf(table + sql), jobOf(sql, declared), jobOf(altered)];
  expect(jobs.map(({ picksByClock }) => picksByClock)).toEqual([picks, picks, picks]);
});

test("a job whose SQL can't be seen picks by the clock of any column of a whole table", () => {
  const step = header('reads: d.b\nwrites: d.t', 'export default () => {}');
  expect(jobsOf({ 'd/a.job.ts': step, 'd/b.sql': `SELECT ${RECENT} AS x FROM d.s` })['d.a'].picksByClock).toBe(true);
});

test('a job picks by the live clock through a whole table of its pipeline', () => {
  const jobs = jobsOf({
    'd/a.sql': daily('SELECT @run_date AS day FROM d.b'),
    'd/b.sql': `FROM d.s |> WHERE ${RECENT}`,
  });
  expect([jobs['d.a'].picksByClock, jobs['d.b'].picksByClock]).toEqual([true, undefined]);
});

test.each(['references: {id: d.b.id}', 'sql: {gone: SELECT * FROM this LEFT JOIN d.v USING (id) WHERE ts IS NULL}'])(
  'a table that only its check reads does not make a job pick by the live clock: %s',
  (check) => {
    const jobs = jobsOf({
      'd/a.sql': header(`write: partition\npartition_by: day\nchecks:\n  ${check}`, 'SELECT @run_date AS day, 1 AS id'),
      'd/b.sql': `FROM d.s |> WHERE ${RECENT}`,
      'd/v.sql': header('write: view', 'SELECT * FROM d.b'),
    });
    expect(jobs['d.a'].picksByClock).toBeUndefined();
  },
);

test("a step's queries may pick by the live clock", () => {
  const code = `export default ({ query }) => query(\`INSERT d.t SELECT * FROM d.s WHERE ${RECENT}\`)`;
  expect(jobsOf({ 'd/a.job.ts': header('writes: d.t', code) })['d.a'].picksByClock).toBe(true);
});

test.each([
  ['d.load_log', true],
  ['d.log_step', undefined],
])(
  "whether the hand-made %s may do more than log: it stops a step's old periods, and a script's runs take turns",
  (name, may) => {
    const call = `CALL ${name}(CURRENT_TIMESTAMP())`;
    const code = header('writes: d.t', `export default ({ query }) => query('${call}')`);
    expect(jobsOf({ 'd/a.job.ts': code })['d.a'].picksByClock).toBe(may);
    expect(jobOf(`INSERT d.t SELECT @run_date; ${call}`).takesTurn).toBe(may === true);
  },
);

test.each([
  ['name FROM d.b', undefined],
  ['name FROM d.c', undefined],
  ['is_active FROM d.c', true],
  ['name FROM d.c WHERE is_active', true],
])("only the columns that it uses of a whole table make a job pick by that table's clock: %s", (rest, picks) => {
  expect(picksBy(rest, { 'd/b.sql': `SELECT name, ${RECENT} AS is_active FROM d.s`, 'd/c.sql': 'FROM d.b' })).toBe(
    picks,
  );
});

const INSERT = 'INSERT d.t SELECT * FROM d.s WHERE';
test.each([
  ['await fetch(`https://x.example/${new Date().toISOString().slice(0, 10)}`)', true],
  ["const now = new Date(Date.now() - 864e5);\nawait load(now.toISOString().split('T')[0])", true],
  [`await query('${INSERT} ts > @since', { since: new Date(Date.now() - 864e5) })`, true],
  [`const since = new Date();\nawait query('${INSERT} DATE(ts) = DATE(@since)', { since })`, true],
  [`const at = new Date().toISOString();\nawait query(\`${INSERT} ts > TIMESTAMP '\${at}'\`)`, true],
  ["await query('INSERT d.t SELECT *, @at FROM d.s WHERE day = CURRENT_DATE()', { at: new Date() })", undefined],
  [
    `const began = Date.now();\nawait query('${INSERT} ts > @since', { since: run.start });\nlog(Date.now() - began)`,
    undefined,
  ],
  ["await load(format(subDays(new Date(), 1), 'yyyy-MM-dd'))", true],
  ['const day = new Date();\nday.setUTCHours(0, 0, 0, 0);\nawait load(day)', true],
  ['await load(new Date()\n  .toISOString()\n  .slice(0, 10))', true],
  ['const iso = new Date().toJSON();\nawait load(iso.slice(0, 10))', true],
  ["await load(new Intl.DateTimeFormat('sv', { timeZone }).format(new Date()))", true],
  ['let now;\nnow = new Date();\nawait load(now.getDate())', true],
  ["await load(new Date().toISOString().replace(/-/g, '').slice(0, 8))", true],
  ['await load(startOfDay(subDays(new Date(), 1)))', true],
  ["await load(DateTime.now().startOf('day'))", true],
  ["log(new Intl.DateTimeFormat('sv', { timeStyle: 'short' }).format(new Date()))", undefined],
  ['log(new Date().toISOString().slice(0, 19))', undefined],
  ["const name = `${Date.now()}.csv`;\nlog(name.split('.'))", undefined],
  ['const rows = ids.map((id) => [id, new Date()]);\nlog(rows.slice(0, 10))', undefined],
  ["await load(run.date, dayjs().format('YYYY-MM-DD HH:mm'))", undefined],
  ['await load(new Date(run.start).toISOString().slice(0, 10), new Date().toISOString())', undefined],
  ['// not new Date().getDate()\nawait load(run.date)', undefined],
  ["await query('DELETE d.t WHERE ts < @cut', { cut: new Date(Date.now() - 864e7) })", undefined],
])("whether a step's code picks by the live clock: %s", (body, picks) => {
  const code = `export default async ({ query, run, log }) => {\n${body};\n}`;
  const picksWith = (more) => jobsOf({ 'd/a.job.ts': header(`writes: d.t${more}`, code) })['d.a'].picksByClock;
  expect([picksWith(''), picksWith('\nclock: wall')]).toEqual([picks, undefined]);
});

const HELPERS = {
  'lib/index.ts': "export * from './dates.js';\nexport { loop } from './index';",
  'lib/dates.ts': `export const today = (): string => format(new Date());
export function yesterday() {
  const day = new Date();
  day.setDate(day.getDate() - 1);
  return day.toISOString().slice(0, 10);
}
export const dayBefore = () => ymd(hoursAgo(24))
export const ymd = (time: Date) => time.toISOString().slice(0, 10)
export const TODAY = dayjs().format('YYYY-MM-DD');
export const hoursAgo = (hours: number) => new Date(now() - hours * 36e5);
const now = () => Date.now();
export function lastDay() {
  return { from: hoursAgo(24), to: new Date() };
}
export function dayOf(time: Date = new Date()) {
  return time.toISOString().slice(0, 10);
}
export async function copyRecent(query) {
  await query('${INSERT} ts > @since', { since: hoursAgo(1) });
}
export function say(text) {
  console.log(new Date().toISOString().slice(0, 10), text);
}
export function sign(key) {
  const day = new Date().toISOString().slice(0, 10);
  return createHmac('sha256', key).update(day).digest('hex');
}
export async function timed(work) {
  const began = Date.now();
  const rows = await work();
  return { rows, took: Date.now() - began };
}`,
};

test.each([
  ['{ today }', `await query('${INSERT} day = @day', { day: today() })`, true],
  ['{ yesterday as day }', 'await fetch(`https://x.example/${day()}`)', true],
  ['* as dates', 'await load(dates.TODAY)', true],
  ['{ hoursAgo }', `await query('${INSERT} ts > @since', { since: hoursAgo(24) })`, true],
  ['{ lastDay }', `const { from } = lastDay();\nawait query('${INSERT} ts > @from', { from })`, true],
  ['{ copyRecent }', 'await copyRecent(query)', true],
  ['{ dayBefore }', 'await load(dayBefore())', true],
  ['{ ymd }', 'await load(ymd(new Date(Date.now() - 864e5)))', true],
  ['{ ymd }', 'await load(ymd(run.start), new Date())', undefined],
  ['{ dayOf }', 'await load(dayOf())', true],
  ['{ dayOf, yesterday }', 'await load(dayOf(run.start))', undefined],
  ['{ hoursAgo }', "await query('INSERT d.t SELECT @run_date, @at', { at: hoursAgo(0) })", undefined],
  ['{ say, sign }', 'say(await load(run.date, sign(key)))', undefined],
  ['{ timed }', `const all = timed(load);\nawait query('${INSERT} id IN UNNEST(@all)', { all })`, undefined],
])('whether a step picks by the live clock through an imported helper: %s, %s', (names, body, picks) => {
  const code = `import ${names} from '../lib';\nexport default async ({ query, run }) => {\n${body};\n}`;
  expect(jobsOf({ 'd/a.job.ts': header('writes: d.t', code), ...HELPERS })['d.a'].picksByClock).toBe(picks);
});

test('a step may import a file that is not code', () => {
  const code = "import ids from './ids.json';\nexport default ({ log }) => log(ids, Date.now())";
  const folder = folderWith({ 'd/a.job.ts': header('writes: d.t', code), 'd/ids.json': '[1]' });
  expect(readPipelines(folder).manifests[0].jobs.map(({ picksByClock }) => picksByClock)).toEqual([undefined]);
});
