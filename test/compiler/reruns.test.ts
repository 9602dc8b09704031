import { expect, test } from 'vitest';
import { header, jobsOf } from './compiled.ts';

const jobOf = (sql, others = {}) => jobsOf({ 'd/a.sql': sql, ...others })['d.a'];
const TODAY = '(SELECT * FROM d.s WHERE day = @run_date)';
const merge = (on, matched) =>
  `MERGE d.t t USING ${TODAY} s ON ${on} WHEN MATCHED ${matched} WHEN NOT MATCHED THEN INSERT ROW`;

test.each([
  [merge('t.id = s.id', 'THEN UPDATE SET v = s.v'), true],
  [merge('t.id = s.id', 'AND t.v <> s.v THEN UPDATE SET v = s.v'), true],
  [merge('t.id = s.id', 'AND s.ts >= t.ts THEN UPDATE SET v = s.v, ts = s.ts'), true],
  [merge('t.id = s.id', 'AND s.ts > t.ts THEN UPDATE SET v = s.v, ts = s.ts'), false],
  [merge('t.id = s.id', 'AND s.price > t.price THEN UPDATE SET v = s.v'), true],
  [merge('t.id = s.id AND t.day = s.day', 'THEN UPDATE SET v = s.v'), false],
  [merge('t.id = s.id', 'THEN UPDATE SET n = t.n + s.n, seen = TRUE, touched = CURRENT_TIMESTAMP()'), false],
  ['UPDATE d.t t SET v = s.v FROM d.s s WHERE t.id = s.id AND s.day = @run_date', true],
  ['UPDATE d.t t SET v = s.v FROM d.s s WHERE t.id = s.id', false],
  [`UPDATE d.t SET seen = @run_date WHERE id IN (SELECT id FROM ${TODAY})`, true],
  ['DECLARE x DATE DEFAULT @run_date; UPDATE d.t SET v = w WHERE DATE(ts) = x', false],
  [`DELETE d.t WHERE id IN (SELECT id FROM ${TODAY}); INSERT d.t FROM ${TODAY}`, true],
  [`DELETE d.t WHERE day = @run_date; INSERT d.t FROM ${TODAY}`, false],
  [`CREATE OR REPLACE TABLE d.t AS FROM ${TODAY}; UPDATE d.t SET v = w WHERE TRUE`, false],
  ['CREATE PROCEDURE d.p(x DATE) BEGIN UPDATE d.t SET v = w WHERE day = x; END; CALL d.p(@run_date)', false],
  ['UPDATE d.t t SET v = s.v FROM d.s s WHERE t.id = s.id AND s.day = @run_date AND s.price > 0.0', true],
  ['UPDATE d.t t SET v = s.v FROM d.s s WHERE t.id = s.id AND s.day = @run_date AND s.qty > s.minimum', true],
  ['UPDATE d.t t SET v = s.v FROM d.s s WHERE t.id = s.id AND s.day = @run_date AND s.qty > t.minimum', true],
  [merge('t.id = s.id', 'AND (t.seen IS NULL OR s.day > t.seen) THEN UPDATE SET v = s.v, seen = s.day'), false],
  [merge('t.id = s.id', 'AND (s.forced OR s.at > t.at) THEN UPDATE SET v = s.v'), true],
  [merge('t.id = s.id AND t.day IS NOT NULL', 'THEN UPDATE SET v = s.v'), true],
  ['UPDATE d.t SET seen = @run_date WHERE seen IS NULL', true],
  ['UPDATE d.t SET v = w WHERE day <= @run_date', true],
  ['UPDATE d.t SET v = w WHERE day = @run_date OR urgent', true],
  ['UPDATE d.t SET v = w WHERE ts >= @period_start AND (@period_end > ts)', false],
  ['CREATE TEMP TABLE w LIKE d.t; INSERT d.t FROM w', false],
])('%s: periods keep their order %s', (sql, ordered) => {
  expect(jobOf(sql).waits).toEqual(ordered ? [{ kind: 'previous' }] : []);
});

test.each([
  ['UPDATE d.t SET before = now WHERE TRUE; UPDATE d.t SET now = 2 WHERE TRUE', false],
  ["DELETE d.t WHERE state = 'live'; UPDATE d.t SET state = 'live' WHERE state = 'next'", false],
  ['UPDATE d.t SET net = 2 WHERE TRUE; UPDATE d.t SET gross = net * 2 WHERE TRUE', true],
  ['ALTER TABLE d.t DROP COLUMN v; ALTER TABLE d.t RENAME COLUMN next TO v', false],
  ['IF x THEN TRUNCATE TABLE d.t; CALL d.fill(); ELSE CALL d.fill(); END IF', false],
  ['TRUNCATE TABLE d.t; IF x THEN CALL d.fill(); ELSE CALL d.fill(); END IF', true],
])('%s: repeatable %s', (sql, repeatable) => {
  const fill = 'CREATE PROCEDURE d.fill() BEGIN INSERT d.t SELECT 1; IF x THEN CALL d.fill(); END IF; END';
  expect(jobOf(sql, { 'd/fill.sql': fill }).repeatable).toBe(repeatable);
});

test.each([
  [`MERGE d.t USING ${TODAY} ON FALSE WHEN NOT MATCHED THEN INSERT ROW WHEN NOT MATCHED BY SOURCE THEN DELETE`, true],
  [`${merge('FALSE', 'THEN DELETE')} WHEN NOT MATCHED BY SOURCE AND day = @run_date THEN DELETE`, false],
  [`CREATE TABLE d.next AS FROM ${TODAY}; ALTER TABLE d.next RENAME TO t`, true],
  [header('writes: d.t', "EXECUTE IMMEDIATE 'CREATE OR REPLACE TABLE `d.t` AS SELECT ?' USING @run_date"), true],
  [header('writes: d.t', "EXECUTE IMMEDIATE 'INSERT d.t SELECT ?' USING @run_date"), false],
  [header('writes: d.t', "EXECUTE IMMEDIATE FORMAT('TRUNCATE TABLE `d.%s`; SELECT CURRENT_DATE', x)"), true],
])('%s: holds a period %s', (sql, holds) => {
  const jobs = jobsOf({ 'd/a.sql': sql, 'd/r.sql': 'FROM d.t' });
  expect(jobs['d.r']).toMatchObject({ upstream: ['d.a'], periodInputs: holds ? ['d.a'] : [] });
});

test.each([
  ['', 'INSERT d.t SELECT 1', true],
  ['', 'INSERT d.t SELECT 1; INSERT d.log SELECT 1', undefined],
  ['', 'INSERT d.t SELECT 1; CALL d.unknown()', undefined],
  ['idempotent: false', 'INSERT d.t SELECT 1', undefined],
])('%s %s: can be rebuilt after the job that makes its table: %s', (settings, sql, amends) => {
  const job = jobOf(header(`after: d.t\n${settings}`, sql), { 'd/t.sql': 'SELECT @run_date AS day' });
  expect([job.repeatable, job.amends]).toEqual([false, amends]);
});

test('the new name of a table is sent as written', () => {
  const environment = { name: 'dev', project: 'dev', datasets: { d: 'e' } };
  const { sent, writes } = jobsOf({ 'd/a.sql': 'ALTER TABLE d.next RENAME TO t' }, { environment })['d.a'];
  expect(sent).toMatch(/RENAME TO t$/);
  expect(writes).toEqual(['dev.e.next', 'dev.e.t']);
});

test.each([
  ['TRUNCATE TABLE d.t; INSERT d.t FROM d.s', true],
  ['CREATE OR REPLACE TABLE d.t AS FROM d.s', false],
])('a reader of %s takes turns: %s', (sql, takesTurn) => {
  const reader = header('write: partition\npartition_by: day', 'SELECT @run_date AS day FROM d.t');
  expect(jobOf(reader, { 'd/fill.sql': sql }).takesTurn).toBe(takesTurn);
});

test('a table that is only sometimes emptied still comes from the previous run', () => {
  const job = jobOf(header('after: d.clear', 'INSERT d.t SELECT MAX(n) + 1 FROM d.t'), {
    'd/clear.sql': 'IF x THEN TRUNCATE TABLE d.t; END IF',
  });
  expect(job.waits).toEqual([{ kind: 'previous' }]);
});

test.each([
  header('atomic: true', 'CREATE OR REPLACE TABLE d.t AS SELECT 1; INSERT d.u FROM d.t'),
  header('reset: TRUNCATE TABLE d.t', 'INSERT d.t SELECT 1'),
])('a failure may leave something behind in %s', (sql) => expect(jobOf(sql).atomic).toBe(false));

test.each([
  [
    'SELECT @n, 1 FROM d.s GROUP BY f(@n, 1), @n LIMIT @n',
    'SELECT 2, 1 FROM d.s GROUP BY f(2, 1), COALESCE(2) LIMIT 2',
  ],
  ['SELECT DATE_SUB(x, @back)', 'SELECT DATE_SUB(x, INTERVAL 1 DAY)'],
])('%s keeps its meaning', (sql, sent) => {
  expect(jobOf(sql, { 'pipeline.yaml': 'vars: {n: 2, back: INTERVAL 1 DAY}' }).sent).toBe(sent);
});
