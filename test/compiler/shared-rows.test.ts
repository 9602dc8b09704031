import { expect, test } from 'vitest';
import { header, jobsOf } from './compiled.ts';

const TODAY = '(SELECT id, v, day, updated FROM d.s WHERE day = @run_date)';
const FILL = `INSERT d.t SELECT id, v, day FROM ${TODAY}`;
const CLEAR = 'DELETE d.t WHERE day = @run_date';

/** How the runs of `d.a` keep out of one another's way. */
function orderOf(files: Record<string, string>) {
  const { ordered, takesTurn } = jobsOf(files)['d.a'];
  return ordered?.how ?? (takesTurn ? 'turns' : 'none');
}

const merge = (clause: string, source = TODAY) =>
  `MERGE d.t t USING ${source} s ON t.id = s.id WHEN ${clause} WHEN NOT MATCHED THEN INSERT ROW`;
const newer = (test: string, source?: string) =>
  merge(`MATCHED AND s.updated ${test} t.updated THEN UPDATE SET v = s.v, updated = s.updated`, source);
const choice = (value: string) =>
  merge(`MATCHED THEN UPDATE SET v = ${value}, updated = GREATEST(s.updated, t.updated)`);
const updated = (filter: string) => `(SELECT * FROM d.s WHERE ${filter})`;

test.each([
  [newer('>='), 'overwrites'],
  [newer('>'), 'none'],
  [newer('>=', updated('DATE(updated) = @run_date')), 'none'],
  [newer('>=', updated('updated >= @period_start AND updated < @period_end')), 'none'],
  [newer('>=', updated('DATE(updated) BETWEEN @run_date - 2 AND @run_date')), 'overwrites'],
  [newer('>=', `(SELECT id, v, DATE_TRUNC(day, MONTH) AS updated FROM ${TODAY})`), 'overwrites'],
  [newer('>=', `(SELECT id, v, @run_date AS updated FROM ${TODAY})`), 'none'],
  [merge('MATCHED AND s.updated >= t.updated THEN UPDATE SET updated = s.updated'), 'none'],
  [choice('IF(s.updated >= t.updated, s.v, t.v)'), 'overwrites'],
  [choice('IF(t.updated > s.updated, t.v, s.v)'), 'overwrites'],
  [choice('IF(s.updated > t.updated, s.v, t.v)'), 'none'],
  [merge('MATCHED THEN UPDATE SET vs = ARRAY_CONCAT(t.vs, [s.v])'), 'builds'],
  [
    merge('NOT MATCHED BY SOURCE AND t.day = @run_date - 4 THEN DELETE').replace('ON', 'ON t.day = s.day AND'),
    'overwrites',
  ],
  [
    merge('MATCHED THEN UPDATE SET v = s.v', '(SELECT DATE_TRUNC(@run_date, WEEK) AS id, v FROM d.s)').replace(
      'ROW',
      '(id, v) VALUES (s.id, s.v)',
    ),
    'overwrites',
  ],
  [merge('NOT MATCHED BY SOURCE THEN UPDATE SET live = FALSE'), 'builds'],

  [`${CLEAR}; DELETE d.t WHERE day = @run_date - 1; ${FILL}`, 'overwrites'],
  [`${CLEAR}; ${FILL}; DELETE d.t WHERE day = @run_date - 30`, 'overwrites'],
  [`${CLEAR}; ${FILL}; DELETE d.t WHERE day < @run_date - 30`, 'none'],
  [`${CLEAR}; ${FILL}; UPDATE d.t SET final = TRUE WHERE day = @run_date - 1`, 'overwrites'],
  [`${FILL}; UPDATE d.t SET final = TRUE WHERE day = @run_date - 1`, 'overwrites'],
  [`${FILL}; UPDATE d.t SET final = TRUE WHERE day = @run_date`, 'none'],
  [`${CLEAR}; ${FILL}; UPDATE d.t SET latest = FALSE WHERE day < @run_date`, 'overwrites'],
  [`${CLEAR}; UPDATE d.t SET latest = FALSE WHERE TRUE; ${FILL}`, 'overwrites'],
  [`${CLEAR}; ${FILL}; UPDATE d.t SET v = 0 WHERE v IS NULL`, 'none'],
  [`DELETE d.t WHERE weekday = EXTRACT(DAYOFWEEK FROM @run_date); ${FILL}`, 'overwrites'],
  [`DELETE d.t WHERE weekday = FORMAT_DATE('%a', @run_date); ${FILL}`, 'overwrites'],
  [
    `DECLARE x DEFAULT @run_date - 2;
     WHILE x <= @run_date DO DELETE d.t t WHERE t.day = x; INSERT d.t SELECT x; SET x = x + 1; END WHILE`,
    'overwrites',
  ],
])('%s: %s', (sql, order) => expect(orderOf({ 'd/a.sql': sql })).toBe(order));

const part = (name: string) => `EXTRACT(${name} FROM @run_date)`;

test.each([
  ['DATE_DIFF(@run_date, day, DAY) BETWEEN 0 AND 2', 'overwrites'],
  ['DATE_DIFF(@run_date, day, DAY) = 0', 'none'],
  ['UNIX_DATE(day) BETWEEN UNIX_DATE(@run_date) - 2 AND UNIX_DATE(@run_date)', 'overwrites'],
  ['secs >= UNIX_SECONDS(@period_start) AND secs < UNIX_SECONDS(@period_start) + 86400', 'none'],
  ['secs >= UNIX_SECONDS(@period_start) AND secs < UNIX_SECONDS(@period_end)', 'none'],
  ["day BETWEEN GREATEST(@run_date - 2, DATE '2020-01-01') AND @run_date", 'overwrites'],
  ['day = COALESCE(NULL, @run_date)', 'none'],
  ['day = util.fiscal_week(@run_date)', 'overwrites'],
  ['month = SUBSTR(CAST(@run_date AS STRING), 1, 7)', 'overwrites'],
  ['dt = SUBSTR(CAST(@period_start AS STRING), 1, 10)', 'none'],
  [`month = ${part('YEAR')} * 100 + ${part('MONTH')}`, 'overwrites'],
  [`id = ${part('YEAR')} * 10000 + ${part('MONTH')} * 100 + ${part('DAY')}`, 'none'],
  [`y = ${part('YEAR')} AND m = ${part('MONTH')} AND dom = ${part('DAY')}`, 'none'],
  [`month = DATE(${part('YEAR')}, ${part('MONTH')}, 1)`, 'overwrites'],
  [`week = CONCAT(${part('ISOYEAR')}, '-W', ${part('ISOWEEK')})`, 'overwrites'],
  ["batch = CONCAT('load_', FORMAT_DATE('%Y%m%d', @run_date))", 'none'],
  ["DATE(ts, 'Asia/Tokyo') = DATE_SUB(CURRENT_DATE('Asia/Tokyo'), INTERVAL 1 DAY)", 'none'],
  ['day IN (SELECT day FROM d.s WHERE day = @run_date UNION ALL SELECT day FROM d.u WHERE day = @run_date)', 'none'],
  ['RANGE_CONTAINS(RANGE(@run_date - 2, @run_date + 1), day)', 'overwrites'],
  ['NOT (day < @run_date - 2 OR day > @run_date)', 'overwrites'],
  ['day != @run_date', 'turns'],
  ['day = @run_date OR day IS NULL', 'overwrites'],
])('a script that fills what it deletes WHERE %s: %s', (condition, order) =>
  expect(orderOf({ 'd/a.sql': `DELETE d.t WHERE ${condition}; ${FILL}` })).toBe(order),
);

const ON_MONDAY = 'EXTRACT(DAYOFWEEK FROM @run_date) = 2';
const REPLACE = `CREATE OR REPLACE TABLE d.t AS ${TODAY}`;

test.each([
  [`IF ${ON_MONDAY} THEN ${REPLACE}; END IF`, 'builds'],
  [`IF NOT ${ON_MONDAY} THEN RETURN; END IF; ${REPLACE}`, 'builds'],
  [`IF ${ON_MONDAY} THEN TRUNCATE TABLE d.t; END IF; ${CLEAR}; ${FILL}`, 'builds'],
  [`IF ${ON_MONDAY} THEN ${REPLACE}; ELSE ${REPLACE}; END IF`, 'turns'],
  [`IF ${ON_MONDAY} THEN CREATE OR REPLACE TABLE d.t AS FROM d.s; END IF`, 'turns'],
  [`IF EXISTS ${TODAY} THEN ${REPLACE}; END IF`, 'turns'],
])('a table that is replaced only sometimes, by %s: %s', (sql, order) =>
  expect(orderOf({ 'd/a.sql': sql })).toBe(order),
);

test.each([
  [`FORMAT("DELETE d.t WHERE day BETWEEN '%t' AND '%t'", @run_date - 2, @run_date)`, 'overwrites'],
  [`FORMAT("DELETE d.t WHERE day BETWEEN DATE '%t' AND DATE '%t'", @start_date, @end_date)`, 'none'],
  [`FORMAT("DELETE %s WHERE day BETWEEN %T AND %T", name, since, @run_date)`, 'overwrites'],
  [`FORMAT("DELETE %s WHERE day = '%s'", name, FORMAT_DATE('%F', @run_date))`, 'none'],
  [`FORMAT("DELETE d.t WHERE day BETWEEN %T - %d AND %T", @run_date, 2, @run_date)`, 'overwrites'],
  [`"DELETE d.t WHERE day BETWEEN @a AND @b" USING since AS a, @run_date AS b`, 'overwrites'],
  [`"DELETE d.t WHERE day BETWEEN ? AND ?" USING since, @run_date`, 'overwrites'],
  [`"DELETE d.t WHERE day = '" || CAST(@run_date AS STRING) || "'"`, 'none'],
  [`"DELETE d.t WHERE day = @day" USING @run_date AS day`, 'none'],
  [
    `"DELETE d.t WHERE day IN ('" || CAST(since AS STRING) || "', '" || CAST(@run_date AS STRING) || "')"`,
    'overwrites',
  ],
  [`FORMAT("DELETE d.t WHERE id = %d", (SELECT id FROM ${TODAY}))`, 'overwrites'],
  [`REPLACE("DELETE d.t WHERE day >= '{since}'", '{since}', CAST(since AS STRING))`, 'overwrites'],
  [`(SELECT sql FROM d.statements)`, 'turns'],
])('before the period is filled, EXECUTE IMMEDIATE %s: %s', (text, order) => {
  const sql = `DECLARE name DEFAULT 'd.t'; DECLARE since DEFAULT @run_date - 2; EXECUTE IMMEDIATE ${text}; ${FILL}`;
  expect(orderOf({ 'd/a.sql': header('writes: d.t', sql) })).toBe(order);
});

test.each([
  ['CALL d.fill(@run_date - 2, @run_date)', 'overwrites'],
  ['CALL d.fill(@run_date, @run_date)', 'none'],
  ['CALL d.fill(@run_date, @run_date); CALL d.fill(@run_date - 1, @run_date - 1)', 'overwrites'],
  ['CALL d.recent(@run_date)', 'overwrites'],
  ['DECLARE x DATE DEFAULT (SELECT MIN(day) FROM d.s); CALL d.fill(x, @run_date)', 'overwrites'],
  [header('writes: d.t', 'CALL other.fill(@run_date)'), 'turns'],
])('with a procedure that deletes and fills a range, %s: %s', (sql, order) => {
  const procedures = `CREATE PROCEDURE d.fill(a DATE, b DATE) BEGIN
    DELETE d.t t WHERE t.day BETWEEN a AND b; INSERT d.t SELECT b; END`;
  const recent = 'CREATE PROCEDURE d.recent(x DATE) BEGIN CALL d.fill(x - 2, x); END';
  expect(orderOf({ 'd/a.sql': sql, 'd/p.sql': procedures, 'd/q.sql': recent })).toBe(order);
});

test('a job that deletes the last days waits for the job that fills them in the runs before', () => {
  const windowsOn = (condition: string) =>
    jobsOf({ 'd/a.sql': `DELETE d.t WHERE ${condition}`, 'd/b.sql': header('after: d.a', FILL) })['d.a'].windows!.map(
      ({ job }) => job,
    );
  expect(windowsOn('day BETWEEN @run_date - 2 AND @run_date')).toEqual(['d.a', 'd.b']);
  expect(windowsOn('day = @run_date')).toEqual([]);
});

const send = (sql: string, parameters = '{}') => `await query(\`${sql}\`, ${parameters});`;
const ADD = send('INSERT d.t VALUES (@run_date)');
const stepOf = (body: string) => ({
  'd/a.job.ts': header('writes: d.t\nwrite: partition', `export default async ({ query, run }) => {\n${body}\n}`),
});

test.each([
  [send('DELETE d.t WHERE day = @day', '{ day: run.date }') + ADD, 'none'],
  [
    `const { start, end } = run; ${send('DELETE d.t WHERE ts >= @start AND ts < @end', '{ start, end }')}${ADD}`,
    'none',
  ],
  [send("DELETE d.t WHERE day = '${run.date}'") + ADD, 'none'],
  [send('DELETE d.t WHERE day = @day', '{ day: yesterday }') + ADD, 'turns'],
  [send('DELETE d.t WHERE day BETWEEN @a AND @b', '{ a: since, b: run.date }') + ADD, 'overwrites'],
  [send("DELETE d.t WHERE day BETWEEN '${since}' AND '${run.date}'") + ADD, 'overwrites'],
  [`for (const day of days) { ${send('DELETE d.t WHERE day = @day', '{ day }')}${ADD} }`, 'overwrites'],
  [`await query("DELETE d.t WHERE day BETWEEN '" + back(2) + "' AND '" + run.date + "'"); ${ADD}`, 'overwrites'],
  [`await query('DELETE d.t ' + "WHERE day = '" + run.date + "'"); ${ADD}`, 'none'],
  [send('DELETE d.t WHERE ${condition}') + ADD, 'turns'],
  [send('DELETE d.t WHERE id IN UNNEST(@ids)', '{ ids }') + ADD, 'overwrites'],
  [send(merge('MATCHED THEN UPDATE SET v = s.v', '(SELECT @id AS id, @v AS v)'), 'row'), 'overwrites'],
  [send(CLEAR) + ADD + send('UPDATE d.t SET final = TRUE WHERE day = @run_date - 1'), 'overwrites'],
  [`const TABLE = 'd.t'; ${send('DELETE ${TABLE} WHERE day = @run_date')}${ADD}`, 'none'],
  [send("DELETE ${dataset}.t WHERE day BETWEEN '${since}' AND '${run.date}'") + ADD, 'overwrites'],
  [`const TABLE = 'd.t'; ${send('SELECT MAX(ts) FROM ${TABLE}')}${ADD}`, 'builds'],
  [send('SELECT MAX(ts) FROM d.t') + ADD, 'builds'],
  [send('SELECT id FROM d.t WHERE day = @run_date') + ADD, 'none'],
  [ADD + send('SELECT COUNT(*) FROM d.t'), 'none'],
])('a step that does %s: %s', (body, order) => expect(orderOf(stepOf(body))).toBe(order));

test("a step's running total waits for the day before, and runs again when that changes", () => {
  const total = send('INSERT d.t SELECT @run_date AS day, n + 1 AS n FROM d.t WHERE day = @run_date - 1');
  const { ordered, waits, windows } = jobsOf(stepOf(send(CLEAR) + total))['d.a'];
  expect([ordered, waits, windows!.map(({ job }) => job)]).toEqual([undefined, [{ kind: 'previous' }], ['d.a']]);
});

test.each([
  [`EXECUTE IMMEDIATE "DELETE d.t WHERE day BETWEEN ? AND ?" USING @run_date - 2, @run_date; ${FILL}`, 'overwrites'],
  [
    header('writes: d.t', "EXECUTE IMMEDIATE 'INSERT d.t SELECT * FROM d.s WHERE ts > (SELECT MAX(ts) FROM d.t)'"),
    'builds',
  ],
])('dynamic SQL counts for any table that the script is known to write, in %s: %s', (sql, order) =>
  expect(orderOf({ 'd/a.sql': sql })).toBe(order),
);

test('a step that replaces its table and then amends it neither waits nor keeps rows', () => {
  const body = send(REPLACE) + send(merge('MATCHED THEN UPDATE SET v = s.v'));
  const { ordered, keeps, holdsPeriod } = jobsOf({
    'd/a.job.ts': stepOf(body)['d/a.job.ts'].replace('write: partition', ''),
  })['d.a'];
  expect([ordered, keeps, holdsPeriod]).toEqual([undefined, undefined, true]);
});
