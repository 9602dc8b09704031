import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { folderWith, noroshi } from './noroshi.ts';

const RUN = ['--for', '2026-12-01'];
const orders = (column) => `SELECT 100 AS ${column}`;
const revenue = (column) => `SELECT\n  SUM(${column}) AS total FROM stg.orders`;

async function states(folder, ...args) {
  const { code, stdout } = await noroshi(folder, ...args, '--format', 'json');
  return [code, Object.fromEntries(JSON.parse(stdout).jobs.map(({ id, state }) => [id, state]))];
}

test('a reader of a column that is gone fails before it writes, and holds up only what is below it', async () => {
  const folder = folderWith({
    'p/stg/orders.sql': orders('amount'),
    'p/mart/revenue.sql': revenue('amount'),
    'p/mart/exempt.sql': `/* noroshi\ncheck_sql: false\n*/\n${revenue('amount')}`,
    'p/mart/top.sql': 'FROM mart.revenue',
  });
  expect((await noroshi(folder, 'run', 'p', ...RUN)).code).toBe(0);
  // The table still has the old column, since its job does not run again.
  writeFileSync(join(folder, 'p/stg/orders.sql'), orders('amount_usd'));
  expect((await noroshi(folder, 'rerun', 'p', 'mart.exempt', ...RUN)).stdout).toMatch(/succeeded .* mart\.exempt/);
  expect(await states(folder, 'rerun', 'p', 'mart.revenue', ...RUN)).toEqual([
    1,
    { 'stg.orders': 'succeeded', 'mart.exempt': 'succeeded', 'mart.revenue': 'failed', 'mart.top': 'blocked' },
  ]);
  expect((await noroshi(folder, 'why', 'p')).stdout).toContain('mart/revenue.sql:2: Unrecognized name: amount');

  writeFileSync(join(folder, 'p/stg/orders.sql'), orders('amount'));
  expect((await noroshi(folder, 'retry', 'p', ...RUN)).code).toBe(0);
});

test('a script with a mistake in a branch that is never taken does nothing', async () => {
  const folder = folderWith({
    'p/d/a.sql': 'CREATE TABLE d.made AS SELECT 1 AS n;\nIF FALSE THEN SELECT nope; END IF',
    'p/d/b.sql': 'SELECT 1 AS n',
  });
  expect(await states(folder, 'backfill', 'p', '--from', '2026-12-01', '--to', '2026-12-01')).toEqual([
    1,
    { 'd.a': 'failed', 'd.b': 'succeeded' },
  ]);
  expect((await noroshi(folder, 'query', 'FROM d.made')).stderr).toContain('Not found');
});

test('an unknown parameter fails only its job', async () => {
  const folder = folderWith({ 'p/d/a.sql': 'SELECT @run_dat AS day', 'p/d/b.sql': 'SELECT 1 AS n' });
  expect(await states(folder, 'run', 'p')).toEqual([1, { 'd.a': 'failed', 'd.b': 'succeeded' }]);
});

test("a job that reads another's table through a hand-made view or function fails until it says so", async () => {
  const daily = (sql, more = '') => `/* noroshi\nwrite: partition\npartition_by: day\n${more}*/ ${sql}`;
  const readers = {
    'p/d/a.sql': 'SELECT * FROM bi.days WHERE day = @run_date',
    'p/d/b.sql': 'FROM bi.one_day(@run_date)',
  };
  const folder = folderWith({ 'p/d/t.sql': daily('SELECT @run_date AS day') });
  const write = (more) => {
    for (const [file, sql] of Object.entries(readers)) writeFileSync(join(folder, file), daily(sql, more));
  };
  await noroshi(folder, 'run', 'p', ...RUN);
  const made =
    'CREATE VIEW bi.days AS FROM d.t; CREATE TABLE FUNCTION bi.one_day(x DATE) AS SELECT * FROM d.t WHERE day = x';
  await noroshi(folder, 'query', made);
  write('');
  const next = ['p', '--for', '2026-12-02'];
  const { code, stdout } = await noroshi(folder, 'run', ...next);
  expect([code, stdout.match(/ d\.[ab] .*Add `reads: \[d\.t\]`/g)?.length]).toEqual([1, 2]);

  write('reads: [d.t]\n');
  expect((await noroshi(folder, 'retry', ...next)).code).toBe(0);
  const rows = await noroshi(folder, 'query', '--format', 'json', 'FROM d.a |> UNION ALL (FROM d.b)');
  expect(JSON.parse(rows.stdout)).toEqual([{ day: '2026-12-02' }, { day: '2026-12-02' }]);
});

test('a hand-made view that picks rows by the clock stops old periods only', async () => {
  const sql = '/* noroshi\nwrite: partition\npartition_by: day\n*/ SELECT @run_date AS day, n FROM bi.today';
  const folder = folderWith({ 'p/pipeline.yaml': 'timezone: UTC', 'p/d/a.sql': sql });
  await noroshi(folder, 'query', "CREATE VIEW bi.today AS FROM (SELECT 1 AS n) |> WHERE CURRENT_DATE() > '2020-01-01'");
  const { code, stdout } = await noroshi(folder, 'run', 'p', '--for', '2020-12-01');
  expect([code, stdout]).toEqual([1, expect.stringContaining('by the live clock, through bi.today')]);
  expect((await noroshi(folder, 'run', 'p')).code).toBe(0);
});
