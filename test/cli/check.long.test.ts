import { spawn } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { describe, expect, onTestFinished, test } from 'vitest';
import { CLI, folderWith, noroshi } from './noroshi.ts';

const PROJECT = {
  'sources/raw.sql':
    "CREATE TABLE raw.orders (id INT64 OPTIONS (description = 'Given by the shop'), price NUMERIC, paid BOOL)",
  'pipelines/p/pipeline.yaml': 'sources: [../../sources]',
  'pipelines/p/mart/sales.sql':
    '/* noroshi\ncolumn_descriptions: {total: With tax}\n*/\nSELECT id, price * 2 AS total FROM raw.orders WHERE paid',
  'pipelines/p/mart/log.sql':
    'CREATE TEMP TABLE t AS SELECT STRUCT(id, total) AS s FROM mart.sales;\nCREATE TABLE mart.big AS SELECT s.total AS top FROM t',
  'pipelines/q/pipeline.yaml': '',
  'pipelines/q/report/top.sql': 'SELECT big.top, rate FROM mart.big, other.rates',
};
const BROKEN = {
  ...PROJECT,
  'pipelines/p/mart/typo.sql': "\uFEFFSELECT 1 AS n,\r\n\t'日本' AS s, totl FROM mart.sales",
};

describe('check', () => {
  test('underlines a mistake, and says what it could not check', async () => {
    expect(await noroshi(folderWith(BROKEN), 'check')).toMatchObject({
      code: 2,
      stdout: expect.stringContaining(
        'Checked 3 of 4 SQL jobs in full. To check more, declare these under `sources:`: other.rates.',
      ),
      stderr: [
        'error: pipelines/p/mart/typo.sql:2:13: Unrecognized name: totl. Did you mean `total`?',
        "  2 |     '日本' AS s, totl FROM mart.sales",
        '    |                  ^^^^\n',
      ].join('\n'),
    });
  });

  test("does not show a line that may hold a secret's value", async () => {
    const { code, stderr } = await noroshi(
      folderWith({ 'p/d/a.job.ts': '/* noroshi\nsecrets: {KEY: p@ssword}\n*/' }),
      'check',
      'p',
    );
    expect([code, stderr]).toEqual([2, expect.not.stringContaining('p@ssword')]);
  });

  test('refuses a misspelt pipeline.yaml, but not a file of that name inside a pipeline', async () => {
    const misspelt = await noroshi(folderWith({ 'p/pipline.yaml': '', 'p/d/a.sql': 'SELECT 1 AS n' }), 'check', 'p');
    expect(misspelt.stderr).toContain('Rename it to pipeline.yaml');
    expect((await noroshi(folderWith({ ...PROJECT, 'pipelines/p/mart/pipelines.yaml': '' }), 'check')).code).toBe(0);
  });

  test('shows the windows that it infers', async () => {
    const folder = folderWith({
      'p/d/days.sql': '/* noroshi\nwrite: partition\npartition_by: day\n*/\nSELECT @run_date AS day',
      'p/d/week.sql': 'SELECT COUNT(*) AS n FROM d.days WHERE day BETWEEN @run_date - 6 AND @run_date',
    });
    expect((await noroshi(folder, 'check', 'p')).stdout).toMatch(/^d.week reads d.days: .*\d/m);
    const { windows } = JSON.parse((await noroshi(folder, 'check', 'p', '--format', 'json')).stdout);
    expect(windows).toMatchObject([{ reader: { pipeline: 'p', job: 'd.week' }, table: 'd.days' }]);
  });

  test('does not say that a job reads the table which it only overwrites', async () => {
    const folder = folderWith({
      'p/d/t.sql': '/* noroshi\nwrite: overwrite\npartition_by: day\n*/\nSELECT @run_date - 1 AS day',
    });
    expect((await noroshi(folder, 'check', 'p')).stdout).toContain('d.t follows its own runs of all days so far.');
  });

  test('annotates for GitHub', async () => {
    const { stdout } = await noroshi(folderWith(BROKEN), 'check', '--format', 'github');
    expect(stdout).toMatch(/^::error file=.*p\/mart\/typo.sql,line=2,col=13,endColumn=16::Unrecognized name: totl/m);
  });

  test('--watch answers an edit in a sibling', async () => {
    const folder = folderWith(PROJECT);
    const child = spawn(process.execPath, [CLI, 'check', 'pipelines/q', '--watch'], {
      cwd: folder,
      stdio: ['ignore', 'ignore', 'pipe'],
    });
    onTestFinished(() => void child.kill());
    for await (const line of createInterface(child.stderr)) {
      if (line.startsWith('error:')) return expect(line).toMatch(/top.sql:1:12: .*top/);
      if (line.startsWith('Watching'))
        writeFileSync(join(folder, 'pipelines/p/mart/log.sql'), 'CREATE TABLE mart.big (tip INT64)');
    }
    expect.unreachable();
  });
});

test('`run` runs the jobs that it can, and fails a broken one at its line', async () => {
  const files = {
    'p/d/good.sql': 'SELECT 1 AS x',
    'p/d/bad.sql': 'SELECT x\nFROM d.good WHERE WHERE',
    'p/d/below.sql': 'FROM d.bad',
  };
  const { code, stdout } = await noroshi(folderWith(files), 'run', 'p', '--format', 'json');
  const jobs = Object.fromEntries(JSON.parse(stdout).jobs.map((job) => [job.id, job]));
  expect([code, jobs['d.good'].state, jobs['d.bad'].state]).toEqual([1, 'succeeded', 'failed']);
  expect(jobs['d.bad'].error).toContain('bad.sql:2');
  expect(jobs['d.below'].attempt).toBe(0);
});

describe('lineage', () => {
  const tablesOf = async (files, ...args) => {
    const { code, stdout } = await noroshi(folderWith(files), 'lineage', ...args, '--format', 'json');
    expect(code).toBe(0);
    return JSON.parse(stdout).tables;
  };
  const columnsOf = (tables) =>
    tables.flatMap(({ name, columns }) => columns.map((column) => `${name}.${column.name}`));

  test('gives types, descriptions and origins, even where a job has errors', async () => {
    const tables = await tablesOf({ ...BROKEN, 'pipelines/p/mart/worse.sql': '/* noroshi\noops: 1\n*/' }, 'pipelines');
    expect(tables).toEqual(
      expect.arrayContaining([
        {
          name: 'mart.sales',
          job: 'mart.sales',
          columns: [
            { name: 'id', type: 'INT64', description: null, from: ['raw.orders.id'] },
            { name: 'total', type: 'NUMERIC', description: 'With tax', from: ['raw.orders.price'] },
          ],
        },
        {
          name: 'mart.big',
          job: 'mart.log',
          columns: [{ name: 'top', type: 'NUMERIC', description: null, from: ['mart.sales.total'] }],
        },
      ]),
    );
    expect(tables.at(-1).columns[1]).toMatchObject({ name: 'rate', type: null, from: ['other.rates.rate'] });
  });

  test('follows one column up and down, across pipelines', async () => {
    const path = ['report.top.top', 'mart.big.top', 'mart.sales.total', 'raw.orders.price'];
    expect(columnsOf(await tablesOf(PROJECT, 'pipelines/q', path[0]))).toEqual(path);
    expect(columnsOf(await tablesOf(PROJECT, 'pipelines/p', path[3], '--downstream'))).toEqual(path.toReversed());
  });

  test('names the tables whose rows a column decides', async () => {
    const { stdout } = await noroshi(folderWith(PROJECT), 'lineage', 'pipelines', 'raw.orders.paid', '--downstream');
    expect(stdout).toMatch(/which rows are in: mart.sales.$/m);
  });

  test('suggests a name for one that is not there', async () => {
    const { code, stderr } = await noroshi(folderWith(PROJECT), 'lineage', 'pipelines', 'mart.sales.totl');
    expect([code, stderr]).toEqual([2, expect.stringContaining('`total`')]);
  });
});
