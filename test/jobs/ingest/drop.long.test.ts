import { execFileSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { suggest, suggestionAsYaml } from '../../../lib/jobs/ingest/reading/suggest.ts';
import { folderWith, noroshi, REPOSITORY } from '../../cli/noroshi.ts';

const query = async (cwd: string, sql: string) =>
  JSON.parse((await noroshi(cwd, 'query', sql, '--format', 'json')).stdout);

it('runs the flights example from a generated file', async () => {
  const [cwd, flights] = [folderWith(), join(REPOSITORY, 'pipelines/flights')];
  execFileSync(process.execPath, [join(flights, 'generate.js'), '2027-01-02_pacific.csv', '25000'], { cwd });
  const { code, stdout } = await noroshi(cwd, 'drop', flights, '2027-01-02_pacific.csv');
  expect(stdout).toMatch(/succeeded +flights 2027-01-02 raw.flights +24,?975 rows[^]*3 succeeded/);
  expect(code).toBe(0);
  expect(await query(cwd, 'SELECT SUM(flights) AS n, COUNT(*) AS carriers FROM report.carrier_days')).toEqual([
    { n: 24_975, carriers: 5 },
  ]);
});

it('suggests a block that reads the sample, and exits by what came of a drop', async () => {
  const sample = 'Sales\n\nZip;Day;Price (€);Paid\n00123;31.01.2027;1.234,5;yes\n00456;01.02.2027;n/a;no\n';
  const cwd = folderWith({ 'sales_20270102.csv': sample, 'pipelines/p/pipeline.yaml': '', 'notes.txt': '' });
  const { stdout: block } = await noroshi(cwd, 'drop', '--suggest', 'sales_20270102.csv');
  writeFileSync(join(cwd, 'pipelines/p/pipeline.yaml'), block);
  expect(await noroshi(cwd, 'drop', 'sales_20270102.csv')).toMatchObject({ code: 0 });

  writeFileSync(join(cwd, 'sales_20270102.csv'), `${sample}1;soon;1;no`);
  const failed = await noroshi(cwd, 'drop', 'sales_20270102.csv');
  expect([failed.code, failed.stdout]).toEqual([
    1,
    expect.stringContaining('sales_20270102.csv:6: row 3, column day: "soon" is not a DATE'),
  ]);
  expect((await noroshi(cwd, 'why', '--for', '2027-01-02')).stdout).toMatch(
    /failed: sales_20270102.csv:6: .*\n +noroshi drop \S+ FILE --for 2027-01-02 --as sales_20270102.csv\n/,
  );
  expect(await noroshi(cwd, 'drop', 'notes.txt')).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('matches the files of no ingest'),
  });
  expect(await query(cwd, 'SELECT zip, day, price, paid FROM raw.sales ORDER BY _row')).toEqual([
    { zip: '00123', day: '2027-01-31', price: '1234.5', paid: true },
    { zip: '00456', day: '2027-02-01', price: null, paid: false },
  ]);
});

it('drops several files, or none if one of them reaches no ingest', async () => {
  const files = { '2020-01-02_a.csv': 'n\n1', '2020-01-02_b.csv': 'n\n2', '2020-01-03_a.csv': 'n\n3' };
  const yaml = "ingest:\n  raw.t: {files: '{date}_*.csv', columns: {n: INT64}}";
  const cwd = folderWith({ ...files, 'pipelines/p/pipeline.yaml': yaml, '2020-01-04_a.csv': 'n\n4', 'notes.txt': '' });
  expect(await noroshi(cwd, 'drop', 'pipelines/p', '2020-01-04_a.csv', 'notes.txt')).toMatchObject({ code: 2 });
  expect(await noroshi(cwd, 'drop', ...Object.keys(files))).toMatchObject({ code: 0 });
  expect(await query(cwd, 'SELECT SUM(n) AS n, COUNT(DISTINCT _run) AS runs FROM raw.t')).toEqual([{ n: 6, runs: 2 }]);
});

it('reads a file that is dropped again with the settings as they now are, and runs what a past run also needs', async () => {
  const yaml = (more: string) =>
    `schedule: 0 3 * * *\ningest:\n  raw.t: {files: '{date}.csv', columns: {day: DATE}${more}}`;
  const cwd = folderWith({
    'pipelines/p/pipeline.yaml': yaml(''),
    'pipelines/p/mart/one.sql': 'SELECT 1 AS one',
    'pipelines/p/mart/joined.sql': 'SELECT * FROM raw.t, mart.one',
    '2020-01-02.csv': 'day\n02/01/2020',
  });
  expect(await noroshi(cwd, 'drop', '2020-01-02.csv')).toMatchObject({
    code: 1,
    stdout: expect.stringContaining('set date_order'),
  });
  writeFileSync(join(cwd, 'pipelines/p/pipeline.yaml'), yaml(', date_order: dmy'));
  expect(await noroshi(cwd, 'drop', '2020-01-02.csv')).toMatchObject({
    code: 0,
    stdout: expect.stringContaining('3 succeeded'),
  });
});

it("names the line of a transform's mistake, and changes the revision with what it imports", async () => {
  const cwd = folderWith({
    'pipelines/p/pipeline.yaml': 'ingest:\n  raw.t: {files: t.csv, columns: {n: INT64}, transform: ./t.ts}',
    'pipelines/p/t.ts': "import { factor } from './factor.ts';\nexport default (row: any) => ({ n: row.n * factor });",
    'pipelines/p/factor.ts': '\nexport const factor = ;',
    't.csv': 'n\n3\n',
  });
  expect((await noroshi(cwd, 'check')).stderr).toContain('factor.ts:2: Unexpected ";"');
  writeFileSync(join(cwd, 'pipelines/p/factor.ts'), 'export const factor = 2;');
  await noroshi(cwd, 'drop', 't.csv', '--for', '2027-01-01');
  writeFileSync(join(cwd, 'pipelines/p/factor.ts'), 'export const factor = 5;');
  await noroshi(cwd, 'run', '--for', '2027-01-01');
  expect(await query(cwd, 'SELECT n, _run FROM raw.t')).toEqual([{ n: 15, _run: '2027-01-01' }]);
});

it('names the option for a sample in another encoding', () => {
  expect(() => suggest('a.csv', Buffer.from('größe\n1\n', 'latin1'), 'utf-8')).toThrow('give --encoding');
});

it('suggests types for JSON Lines, and guesses no date order', () => {
  const lines = '{"id":9007199254740993,"code":"12","at":"2027-01-02T03:04:05Z","tags":[1]}\n{"Due On":"01/02/2027"}';
  expect(suggestionAsYaml(suggest('events-2027-01-02.jsonl', Buffer.from(lines), 'utf-8')).split('\n')).toEqual([
    'ingest:',
    '  raw.events:',
    '    files: "events-{date}.jsonl"',
    '    columns:',
    '      id: INT64',
    '      code: STRING',
    '      at: TIMESTAMP',
    '      tags: JSON',
    '      due_on: STRING # DATE once date_order says how to read 01/02/2027',
  ]);
});
