import { expect, test } from 'vitest';
import { compileAll, header, jobsOf } from './compiled.ts';

const jobOf = (sql, others = {}) => jobsOf({ 'd/a.sql': sql, ...others })['d.a'];
const TODAY = '(SELECT id, v, day FROM d.s WHERE day = @run_date)';
const FILL = `INSERT d.t SELECT id, v, day FROM ${TODAY}`;
const merge = (matched, inserted = 'ROW') =>
  `MERGE d.t t USING ${TODAY} s ON t.id = s.id WHEN MATCHED ${matched} WHEN NOT MATCHED THEN INSERT ${inserted}`;

test.each([
  [merge('THEN UPDATE SET v = s.v'), 'overwrites'],
  [merge('THEN UPDATE SET v = COALESCE(s.v, t.v)'), 'overwrites'],
  [merge('AND s.v IS NULL THEN DELETE'), 'overwrites'],
  [merge('THEN UPDATE SET live = TRUE WHEN NOT MATCHED BY SOURCE THEN UPDATE SET live = FALSE'), 'overwrites'],
  [`DELETE d.t WHERE id IN (SELECT id FROM ${TODAY}); ${FILL}`, 'overwrites'],
  [`DELETE d.t WHERE day >= @run_date; ${FILL}`, 'overwrites'],
  [`DELETE d.t WHERE month = DATE_TRUNC(@run_date, MONTH); ${FILL}`, 'overwrites'],
  [merge('THEN UPDATE SET n = t.n + 1, last_day = @run_date'), 'builds'],
  [merge('THEN UPDATE SET streak = IF(s.v > 0, t.streak + 1, 0)'), 'builds'],
  [merge('THEN UPDATE SET before = t.v, v = s.v'), 'builds'],
  [merge('THEN UPDATE SET v = s.v', '(id, v, first_seen) VALUES (s.id, s.v, @run_date)'), 'builds'],
  [`UPDATE d.t SET valid_to = @run_time WHERE valid_to IS NULL AND id IN (SELECT id FROM d.s); ${FILL}`, 'builds'],
  [`UPDATE d.t SET is_current = FALSE WHERE is_current AND id IN (SELECT id FROM ${TODAY}); ${FILL}`, 'builds'],
  ['INSERT d.t SELECT * FROM d.s WHERE ts > (SELECT MAX(ts) FROM d.t)', 'builds'],
  ['DECLARE w DEFAULT (SELECT MAX(ts) FROM d.t); INSERT d.t SELECT * FROM d.s WHERE ts > w', 'builds'],
  ['UPDATE d.t SET n = n + 1 WHERE TRUE; INSERT d.u SELECT @run_date, n FROM d.t', 'builds'],
  [header('table: d.t', `SELECT * FROM d.t WHERE day < @run_date UNION ALL SELECT * FROM ${TODAY}`), 'builds'],
  [`DELETE d.t WHERE day <= @run_date; ${FILL}`, 'builds'],
  [`DELETE d.t WHERE month = CAST(FORMAT_DATE('%Y%m', @run_date) AS INT64); ${FILL}`, 'overwrites'],
  [`DELETE d.t WHERE day BETWEEN DATE_TRUNC(@run_date, MONTH) AND LAST_DAY(@run_date); ${FILL}`, 'overwrites'],
  [`${FILL}; DELETE d.t WHERE id IN (SELECT id FROM d.gone WHERE day = @run_date)`, 'overwrites'],
  [merge('AND (s.v > t.v OR s.v < t.v) THEN UPDATE SET v = s.v'), 'overwrites'],
  [merge('AND s.v > t.v * 0.5 THEN UPDATE SET v = s.v'), 'builds'],
  [`DELETE d.t WHERE day BETWEEN DATE_TRUNC(@run_date, MONTH) AND @run_date; ${FILL}`, 'overwrites'],
  [`DELETE d.t WHERE shop IN (SELECT shop FROM d.shops); ${FILL}`, 'overwrites'],
  [`DELETE d.t WHERE day < CURRENT_DATE() + 1; ${FILL}`, 'builds'],
  [`${FILL}; UPDATE d.t SET gone = TRUE WHERE id IN (SELECT id FROM d.gone WHERE day = @run_date)`, 'overwrites'],
  [`${FILL}; UPDATE d.t SET archived = TRUE WHERE day < @run_date - 30`, undefined],
  [merge('THEN UPDATE SET v = s.v', '(id, v, first_day) VALUES (s.id, s.v, s.day)'), 'builds'],
  [
    `MERGE d.t t USING (SELECT id, MIN(day) AS day FROM ${TODAY} GROUP BY id) s ON t.id = s.id
     WHEN NOT MATCHED THEN INSERT (id, joined) VALUES (s.id, s.day)`,
    'builds',
  ],
  [
    `MERGE d.t t USING ${TODAY} s ON t.id = s.id WHEN NOT MATCHED THEN INSERT (id, day) VALUES (s.id, s.day)`,
    undefined,
  ],
  [header('reset: DELETE d.t WHERE day >= @run_date - 2', FILL), 'overwrites'],
  [header('reset: DELETE d.t WHERE day BETWEEN @run_date - 2 AND @run_date', FILL), 'overwrites'],
  [header('reset: DELETE d.t WHERE day = @run_date', FILL), undefined],
  [
    `DECLARE days DEFAULT (SELECT ARRAY_AGG(DISTINCT s.day) FROM d.s s WHERE s.day BETWEEN @run_date - 2 AND @run_date);
     DELETE d.t WHERE day IN UNNEST(days); ${FILL}`,
    'overwrites',
  ],
  [FILL, undefined],
  [`${FILL}; CREATE OR REPLACE TABLE d.u AS SELECT COUNT(*) AS n FROM d.t`, undefined],
  [merge('THEN UPDATE SET n = IFNULL(t.n, 0) + s.v, last_day = GREATEST(t.last_day, s.day)'), undefined],
  [merge('THEN UPDATE SET v = IF(s.day > t.day, s.v, t.v), day = GREATEST(t.day, s.day)'), undefined],
  [merge('AND s.day > t.day THEN UPDATE SET v = s.v, day = s.day'), undefined],
  [header('wait: [{job: d.a, runs: none}]', merge('THEN UPDATE SET v = s.v')), undefined],
  [`DELETE d.t WHERE day = @run_date; ${FILL}; UPDATE d.t SET name = u.name FROM d.u WHERE t.id = u.id`, undefined],
  [
    'DELETE d.t WHERE day = @run_date; INSERT d.t SELECT @run_date, n + 1 FROM d.t WHERE day = @run_date - 1',
    undefined,
  ],
  [
    header(
      'table: d.t\nwrite: partition\npartition_by: day',
      'SELECT @run_date day, SUM(n) n FROM d.t WHERE day < @run_date',
    ),
    undefined,
  ],
])('%s: %s', (sql, how) => {
  const [job] = Object.values(jobsOf({ 'd/a.sql': sql }));
  expect(job.ordered).toEqual(how && { how, tables: ['d.t'] });
});

test.each([
  // Another table's `day` is the period's, and this one's is not.
  ['UPDATE d.t t SET v = s.v FROM d.s s, d.u u WHERE s.day = @run_date AND t.day = u.day', 'overwrites'],
  ['UPDATE d.t t SET v = s.v FROM d.s s, d.u u WHERE s.day = @run_date AND u.day = s.day AND t.day = u.day', undefined],
  // An alias hides the column that was filtered.
  [
    'UPDATE d.t t SET v = s.v FROM (SELECT v, born AS day FROM d.s x WHERE x.day = @run_date) s WHERE t.day = s.day',
    'overwrites',
  ],
  [
    'UPDATE d.t t SET v = s.v FROM (SELECT v, day AS dt FROM d.s WHERE day = @run_date) s WHERE t.day = s.dt',
    undefined,
  ],
  // A variable and a column have one name.
  ['DECLARE day DEFAULT @run_date; UPDATE d.t t SET v = s.v + @run_date FROM d.s s WHERE t.day = s.day', 'overwrites'],
  ['DECLARE day DEFAULT @run_date; UPDATE d.t SET v = w WHERE dt = day', undefined],
  // Only one of a union's inputs is the period's.
  [`UPDATE d.t t SET v = s.v FROM (${TODAY} UNION ALL SELECT id, v, day FROM d.u) s WHERE t.day = s.day`, 'overwrites'],
  // Two columns with one bound each are no range.
  ['UPDATE d.t SET v = @run_date WHERE valid_from <= @run_date AND valid_to > @run_date', 'overwrites'],
  [`CREATE TEMP TABLE n AS ${TODAY}; DELETE d.t WHERE day IN (SELECT day FROM n); INSERT d.t FROM n`, undefined],
])('goes by what a name means in %s: %s', (sql, how) => expect(jobOf(sql).ordered?.how).toBe(how));

test.each([
  ['DELETE d.t WHERE TRUE', 'rebuilt'],
  ['DELETE d.t WHERE 1 = 1 OR id = 0', 'rebuilt'],
  ['DELETE d.t WHERE id IS NOT NULL', 'held'],
  ['DELETE d.t WHERE day IS NOT NULL', 'rebuilt'],
  ['DELETE d.t WHERE v IS NOT NULL', 'held'],
  ['DELETE d.t WHERE day = @run_date OR day != @run_date', 'held'],
  ['DELETE d.t WHERE day = @run_date; DELETE d.t WHERE NOT day = @run_date', 'held'],
  ['DELETE d.t WHERE day = @run_date; DELETE d.t WHERE day < @run_date', 'held'],
  ['DELETE d.t WHERE day = @run_date; DELETE d.t WHERE expires < @run_date', 'kept'],
  ['DELETE d.t WHERE parent_id IS NOT NULL', 'held'],
  ['DELETE d.t WHERE id > 0', 'held'],
  ['DELETE d.t WHERE day != @run_date', 'held'],
  ['DELETE d.t WHERE (SELECT COUNT(*) FROM d.s) > 0', 'held'],
  ['DECLARE day DEFAULT @run_date; DELETE d.t t WHERE t.day = day', 'held'],
  ['IF EXISTS (FROM d.s) THEN TRUNCATE TABLE d.t; END IF', 'held'],
  ['MERGE d.t USING d.s ON FALSE WHEN NOT MATCHED BY SOURCE THEN DELETE', 'held'],
  ['MERGE d.t USING d.s ON FALSE WHEN NOT MATCHED BY SOURCE AND t.id > 0 THEN DELETE', 'held'],
  [header('writes: d.t', "EXECUTE IMMEDIATE 'DELETE d.t WHERE id > 0'"), 'held'],
  [header('writes: d.t', `EXECUTE IMMEDIATE FORMAT("DELETE d.t WHERE day = '%t'", @run_date)`), 'kept'],
  [header('write: partition', 'DELETE d.t WHERE id < 0'), 'kept'],
  [header('write: partition', 'DELETE d.t WHERE id IS NOT NULL'), 'kept'],
  [header('write: partition', 'IF x THEN TRUNCATE TABLE d.t; END IF'), 'kept'],
  ['DELETE d.t WHERE day = @run_date; DELETE d.t WHERE day IS NOT NULL', 'rebuilt'],
  ['DELETE d.t WHERE DATE_DIFF(@run_date, day, DAY) > 90', 'kept'],
  ['DELETE d.t WHERE day = @run_date', 'kept'],
  ['DELETE d.t WHERE day = @run_date OR id < 0', 'kept'],
  ['DELETE d.t WHERE day BETWEEN @run_date - 2 AND @run_date OR id < 0', 'kept'],
  ['DELETE d.t WHERE day < @run_date + 1', 'held'],
  ['DELETE d.t WHERE day < DATE_SUB(@run_date, INTERVAL 90 DAY)', 'kept'],
  ['DELETE d.t WHERE ts < TIMESTAMP_SUB(CURRENT_TIMESTAMP(), INTERVAL 90 DAY)', 'kept'],
])("a table that is filled after %s has its period's rows %s", (first, expected) => {
  const { holdsPeriod, repeatable } = jobOf(`${first}; ${FILL}`);
  expect(holdsPeriod ? (repeatable ? 'rebuilt' : 'held') : 'kept').toBe(expected);
});

test.each([
  ['day', 'day BETWEEN @run_date - 1 AND @run_date', true],
  ['day', 'day > DATE_SUB(@run_date, INTERVAL 1 WEEK) AND day <= @run_date', true],
  ['day', 'day BETWEEN CURRENT_DATE() - 3 AND CURRENT_DATE() - 1', true],
  ['day', 'day IN (@run_date, @run_date - 1)', true],
  ['day', 'day BETWEEN @run_date - back AND @run_date', true],
  ['day', 'day IN (SELECT day FROM d.s WHERE day BETWEEN @run_date - 2 AND @run_date)', true],
  ['day', "id BETWEEN FORMAT_DATE('%Y%m%d', @run_date - 2) AND FORMAT_DATE('%Y%m%d', @run_date)", true],
  ['day', 'day BETWEEN @run_date - (SELECT n FROM d.settings) AND @run_date', true],
  ['day', 'day = @run_date OR day = @run_date - 1', true],
  ['day', 'day IN UNNEST([@run_date, @run_date - 1])', true],
  ['day', 'day IN UNNEST(GENERATE_DATE_ARRAY(@run_date - 2, @run_date))', true],
  ['week', 'day IN UNNEST(GENERATE_DATE_ARRAY(@start_date, @end_date))', false],
  ['day', 'day = @run_date - 1', false],
  ['day', 'day > @run_date - 1 AND day <= @run_date', false],
  ['day', 'ts >= TIMESTAMP(@run_date) AND ts < TIMESTAMP(@run_date + 1)', false],
  ['day', 'ts BETWEEN @period_start AND @period_end', false],
  ['day', 'day BETWEEN @run_date - 7 AND @run_date AND loaded = @run_date', false],
  ['week', 'day BETWEEN @run_date AND @run_date + 6', false],
  ['week', 'day BETWEEN @start_date - 7 AND @end_date', true],
  ['month', 'day BETWEEN DATE_TRUNC(@run_date, MONTH) AND @end_date', false],
  ['month', 'day >= @run_date AND day < DATE_ADD(@run_date, INTERVAL 1 MONTH)', false],
  ['month', 'day BETWEEN DATE_SUB(@run_date, INTERVAL 1 MONTH) AND @run_date', true],
  ['hour', 'ts >= TIMESTAMP_SUB(@period_start, INTERVAL 2 HOUR) AND ts < @period_end', true],
  ['6h', 'ts >= TIMESTAMP_SUB(@run_time, INTERVAL 6 HOUR) AND ts < @run_time', false],
])('with a period of %s, two runs share the rows WHERE %s: %s', (period, condition, isShared) => {
  const sql = `DECLARE back DEFAULT 2; DELETE d.t WHERE ${condition}; ${FILL}`;
  const [job] = compileAll({ p: { 'pipeline.yaml': `period: ${period}`, 'd/a.sql': sql } }).manifests[0].jobs;
  expect([job.ordered?.how, job.holdsPeriod]).toEqual([isShared ? 'overwrites' : undefined, false]);
});

test.each([
  ['hour', `DELETE d.t WHERE day = @run_date; ${FILL}`, true],
  ['day', `DELETE d.t WHERE day = @run_date; ${FILL}`, false],
  [
    'day',
    `BEGIN DELETE d.t WHERE day = @run_date; ${FILL}; EXCEPTION WHEN ERROR THEN DELETE d.t WHERE day = @run_date; RAISE; END`,
    false,
  ],
  ['day', `DELETE d.t WHERE dt = REPLACE(CAST(@run_date AS STRING), '-', ''); ${FILL}`, false],
  ['month', `DELETE d.t WHERE day BETWEEN @run_date AND LAST_DAY(@run_date); ${FILL}`, false],
  ['month', `DELETE d.t WHERE y = EXTRACT(YEAR FROM @run_date) AND m = EXTRACT(MONTH FROM @run_date); ${FILL}`, false],
  ['hour', 'DELETE d.t WHERE hour = @period_start; INSERT d.t SELECT @period_start', false],
  ['day', 'DELETE d.t WHERE id IN (SELECT id FROM d.s); INSERT d.t SELECT * FROM d.s', true],
])('with a period of %s, runs take turns at %s: %s', (period, sql, takesTurn) => {
  const [job] = compileAll({ p: { 'pipeline.yaml': `period: ${period}`, 'd/a.sql': sql } }).manifests[0].jobs;
  expect([job.takesTurn, job.ordered]).toEqual([takesTurn, undefined]);
});

test('a table may be emptied in one file and filled in another', () => {
  const clear = 'DELETE d.t WHERE id > 0';
  expect(jobOf(header('after: d.clear', FILL), { 'd/clear.sql': clear }).periodInputs).toEqual(['d.clear']);
  expect(jobOf(FILL, { 'd/clear.sql': header('after: d.a', clear) }).holdsPeriod).toBe(false);
  const procedures = {
    'd/p.sql': `CREATE PROCEDURE d.clear() BEGIN ${clear}; END; CREATE PROCEDURE d.fill(x DATE) BEGIN INSERT d.t SELECT x; END`,
  };
  expect(jobOf(`CALL d.clear(); ${FILL}`, procedures).holdsPeriod).toBe(true);
  expect(jobOf(`${clear}; CALL d.fill(@run_date)`, procedures).holdsPeriod).toBe(true);
});

test('a table holds one period if its `reset` may empty it', () => {
  expect(jobOf(header('reset: DELETE d.t WHERE id > 0', FILL)).holdsPeriod).toBe(true);
  expect(jobOf(header('reset: DELETE d.t WHERE id > 0\nwrite: partition', FILL)).holdsPeriod).toBe(false);
});

test("a table holds one period if the others' rows are deleted after it is filled", () => {
  expect(jobOf(`${FILL}; DELETE d.t WHERE day != @run_date`).holdsPeriod).toBe(true);
  expect(jobOf(`${FILL}; DELETE d.t WHERE id < 0`).holdsPeriod).toBe(false);
});

test('check says when it only assumes that a table is emptied', () => {
  const { notes } = compileAll({ p: { 'd/a.sql': `SELECT 1;\nDELETE d.t WHERE id > 0; ${FILL}` } });
  expect(notes.filter(({ kind }) => kind === 'assumed')).toMatchObject([{ line: 2 }]);
});

const ADD = "await query('INSERT INTO d.t VALUES (@run_date)');";

test.each([
  ['', ADD, false],
  ["import { parse } from 'csv-parse'; import type { Row } from './row.ts';", ADD, false],
  ['', `await query('DELETE d.t WHERE day BETWEEN @run_date - 2 AND @run_date'); ${ADD}`, false],
  ["const SQL = 'INSERT d.t VALUES (@run_date)';", 'await query(SQL);', false],
  ['', 'await query(`INSERT INTO \\`d.t\\` VALUES ${rows}`); // TRUNCATE TABLE d.t', false],
  ["import { clear } from './clear.ts';", `await clear(); ${ADD}`, true],
  ['', `await clear(query); ${ADD}`, true],
  ['', `await query(verb + ' TABLE d.t'); ${ADD}`, true],
  ['', `await query('DELETE d.t WHERE day = @run_date' + more); ${ADD}`, true],
  ['', `await query(\`DELETE d.t WHERE \${condition}\`); ${ADD}`, true],
  ['', `await query('DELETE d.t WHERE day != @run_date'); ${ADD}`, true],
  ['', `await query('CALL d.clear()'); ${ADD}`, true],
  ['', "await query('INSERT INTO d.log VALUES (@run_date)');", true],
])('a step with %s %s holds a period: %s', (top, body, holdsPeriod) => {
  const code = `${top}\nexport default async ({ query, run }) => {\n${body}\n}`;
  expect(jobsOf({ 'd/s.job.ts': header('writes: d.t\nidempotent: true', code) })['d.s']).toMatchObject({ holdsPeriod });
});

test("a step that adds each run's rows keeps its table, whatever its columns", () => {
  const code = `export default async ({ query }) => { ${ADD} }`;
  expect(jobsOf({ 'd/s.job.ts': header('writes: d.t', code) })['d.s'].keeps).toEqual([{ table: 'd.t' }]);
});

test('a step that overwrites rows by key keeps its periods in order', () => {
  const code = `export default ({ query }) => query('${merge('THEN UPDATE SET v = s.v')}')`;
  expect(jobsOf({ 'd/s.job.ts': header('writes: d.t', code) })['d.s'].ordered).toEqual({
    how: 'overwrites',
    tables: ['d.t'],
  });
});

test.each([
  ['WITH c AS (SELECT STRUCT([1] AS arr) AS st) SELECT * FROM c, st.arr', []],
  ['WITH c AS (SELECT STRUCT([1] AS arr) AS st) SELECT (SELECT COUNT(*) FROM st.arr) FROM c', []],
  ['WITH c AS (SELECT STRUCT([1] AS arr) AS st) SELECT * FROM c, st.other', ['st.other']],
  [
    'WITH c AS (SELECT sales, STRUCT(1) FROM d.s) SELECT * FROM c JOIN sales.orders USING (id)',
    ['d.s', 'sales.orders'],
  ],
])('%s reads %j', (sql, reads) => expect(jobOf(sql).reads).toEqual(reads));

test.each([
  ['SELECT i FROM raw.t, geo.cities i', ['raw.t']],
  ['WITH c AS (SELECT * FROM raw.t) SELECT (SELECT COUNT(*) FROM geo.cities) AS n FROM c', ['raw.t']],
  ['SELECT id FROM raw.t JOIN geo.regions USING (id)', ['geo.regions', 'raw.t']],
  ['SELECT id FROM raw.u JOIN geo.cities USING (id)', ['geo.cities', 'raw.u']],
])('with a STRUCT in a source, %s reads %j', (sql, reads) => {
  const source = 'CREATE TABLE raw.t (id INT64, `Geo` STRUCT<cities ARRAY<STRING>>); CREATE TABLE raw.u (id INT64)';
  const files = { 'pipeline.yaml': 'sources: ../src', '../src/raw.sql': source, 'd/s.sql': sql };
  expect(jobsOf(files)['d.s'].reads).toEqual(reads);
});

test('a partition column is followed to where it is made coarser than the period', () => {
  const select = (value) =>
    header(
      'write: partition\npartition_by: day',
      `WITH c AS (SELECT DATE_TRUNC(x, MONTH) AS m, x FROM d.s) SELECT ${value} AS day FROM c`,
    );
  expect(() => jobOf(select('m'))).toThrow(/holds a whole month/);
  expect(jobOf(select('x')).id).toBe('d.a');
});

const BEFORE = '(SELECT MAX(day) FROM d.t WHERE day < @run_date)';
test.each([
  [`day = ${BEFORE}`, undefined],
  [`day <= IFNULL(${BEFORE}, '2000-01-01')`, undefined],
  ['day IN (SELECT MAX(day) FROM d.t WHERE day < @run_date)', undefined],
  ['day = last', undefined],
  [`day >= ${BEFORE}`, 'builds'],
  [`day = ${BEFORE} + 2`, 'builds'],
  [`day = ${BEFORE} OR v > 0`, 'builds'],
  ['day = (SELECT MAX(day) FROM d.t)', 'builds'],
])('a running total over its own rows WHERE %s is ordered as %s', (condition, how) => {
  const total = `INSERT d.t SELECT @run_date AS day, SUM(v) + 1 AS v FROM d.t WHERE ${condition}`;
  expect(jobOf(`DECLARE last DEFAULT ${BEFORE}; DELETE d.t WHERE day = @run_date; ${total}`).ordered?.how).toBe(how);
});

test.each([
  [`FORMAT("CREATE OR REPLACE TABLE d.t AS SELECT DATE '%t' AS day", @run_date)`, ['d.t']],
  [`'CREATE OR REPLACE TABLE d.t AS SELECT @day AS day' USING @run_date AS day`, ['d.t']],
  [`FORMAT('CREATE OR REPLACE TABLE d.t_%s AS SELECT 1 AS n', FORMAT_DATE('%Y%m%d', @run_date))`, undefined],
  [`'TRUNCATE TABLE d.t_' || FORMAT_DATE('%Y%m%d', @run_date)`, undefined],
  [`'CREATE OR REPLACE TEMP TABLE t AS SELECT @day AS day' USING @run_date AS day`, undefined],
])('the tables that hold a period after EXECUTE IMMEDIATE %s', (text, tables) => {
  expect(jobsOf({ 'd/a.sql': `EXECUTE IMMEDIATE ${text}` })['d.a'].periodTables).toEqual(tables);
});
