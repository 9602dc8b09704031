import { expect, test } from 'vitest';
import { compileAndCheck } from '../../lib/compiler/checking/check.ts';
import { loadProject } from '../../lib/compiler/driver/project.ts';
import { compileAll, foldersOf, header, jobsOf } from './compiled.ts';

const BY_DAY = header('write: partition\npartition_by: day', 'SELECT @run_date AS day, 1 AS n');
const step = (body, settings = '') =>
  header(`writes: d.out\n${settings}`, `export default async ({ query, run }) => { ${body} }`);
const copying = (from) => step(`await query('INSERT d.out SELECT @run_date AS day, SUM(n) FROM ${from}')`);
const stepAmong = (files, code) => jobsOf({ ...files, 'd/s.job.ts': code })['d.s'];

test('a step that does not list a table under `reads` still has its period', () => {
  const job = stepAmong({ 'd/t.sql': 'SELECT @run_date AS day, 1 AS n' }, copying('d.t'));
  expect(job).toMatchObject({ reads: ['d.t'], upstream: ['d.t'], periodInputs: ['d.t'] });
});

test.each(['d.t', 'd.v'])('its window on %s is that of a step that lists the table', (table) => {
  const files = { 'd/t.sql': BY_DAY, 'd/v.sql': header('write: view', 'SELECT * FROM d.t') };
  const code = copying(`${table} WHERE day BETWEEN @run_date - 6 AND @run_date`);
  const { windows } = stepAmong(files, code);
  expect(windows).toHaveLength(1);
  expect(windows).toEqual(stepAmong(files, code.replace('writes:', `reads: ${table}\nwrites:`)).windows);
});

test("it waits for another pipeline's table", () => {
  const { manifests } = compileAll({ a: { 'd/t.sql': BY_DAY }, b: { 'd/s.job.ts': copying('d.t') } });
  expect(manifests[1].jobs[0].waits).toMatchObject([{ pipeline: 'a', job: 'd.t', runs: 'overlap' }]);
});

test.each([
  ['a table that comes after it', copying('d.later')],
  ["its own period's rows", copying('d.out WHERE day = @run_date')],
  ['SQL for another database', step("await postgres.send('SELECT * FROM d.t')")],
  ['a name that the code puts together', step('await query(`SELECT * FROM d.t${run.date}`)')],
])('it does not wait for %s', (_, code) => {
  const job = stepAmong({ 'd/t.sql': BY_DAY, 'd/later.sql': 'SELECT * FROM d.out' }, code);
  expect(job).toMatchObject({ reads: [], upstream: [] });
});

test.each([
  [
    'd/s.sql',
    header('writes: d.out', `EXECUTE IMMEDIATE FORMAT("INSERT d.out SELECT * FROM d.t WHERE day = %T", @run_date)`),
  ],
  ['d/s.job.ts', step("const send = (sql) => query(sql); await send('INSERT d.out SELECT * FROM d.t')")],
  ['d/s.job.ts', step("const FROM = 'd.t'; await query(`INSERT d.out SELECT * FROM ${FROM}`)")],
])('%s waits for a table that only its strings name', (file, text) =>
  expect(jobsOf({ 'd/t.sql': BY_DAY, [file]: text })['d.s'].upstream).toEqual(['d.t']),
);

const unstated = (sql) => `export default async ({ query }) => { await query('${sql}') }`;
const ADDS = unstated('INSERT d.out SELECT @run_date AS day');
const READER = 'SELECT * FROM d.out';

test.each([
  ['a step adds to', { 'd/s.job.ts': ADDS, 'd/r.sql': READER }, 1],
  ['dynamic SQL adds to', { 'd/s.sql': "EXECUTE IMMEDIATE 'INSERT d.out SELECT 1'", 'd/r.sql': READER }, 1],
  ['an earlier step adds to', { 'd/s.job.ts': ADDS, 'd/r.sql': header('after: d.s', READER) }, 0],
  ['a later step adds to', { 'd/s.job.ts': header('after: d.r', ADDS), 'd/r.sql': READER }, 0],
  ['two steps add to', { 'd/s.job.ts': ADDS, 'd/u.job.ts': ADDS, 'd/r.sql': READER }, 0],
  [
    'an earlier step replaces',
    {
      'd/s.job.ts': unstated('CREATE OR REPLACE TABLE d.out AS SELECT @run_date AS day'),
      'd/r.sql': header('after: d.s', READER),
    },
    1,
  ],
])('a read of a table that %s with no `writes` is refused only if it could see another period', (_, files, count) => {
  const { problems } = compileAndCheck(loadProject(foldersOf({ p: files }), [], {}));
  expect(problems.map(({ problem }) => problem)).toEqual(
    Array(count).fill(expect.stringContaining('Add `writes: [d.out]`')),
  );
});
