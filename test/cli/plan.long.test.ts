import { execFileSync } from 'node:child_process';
import { mkdirSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { header } from '../compiler/compiled.ts';
import { folderWith, noroshi } from './noroshi.ts';

const DAILY = 'write: partition\npartition_by: day';
const ORDERS = 'SELECT @run_date AS day, 1 AS id, 5 AS price, 2 AS quantity';
const SHOP = {
  'pipelines/shop/pipeline.yaml': 'start: 2026-01-01\nsources: [../../sources]',
  'sources/raw.sql': 'CREATE TABLE raw.rates (rate INT64);',
  'pipelines/shop/stg/orders.sql': header(DAILY, ORDERS),
  'pipelines/shop/mart/sales.sql': header(
    DAILY,
    'SELECT day, price * quantity AS amount FROM stg.orders WHERE day = @run_date',
  ),
  'pipelines/shop/mart/units.sql': 'SELECT SUM(quantity) AS units FROM stg.orders',
  'pipelines/board/pipeline.yaml': '',
  'pipelines/board/report/total.sql': 'SELECT SUM(amount) AS amount FROM mart.sales',
};
const DEARER = { 'pipelines/shop/stg/orders.sql': header(DAILY, `${ORDERS.replace('5', '6')}, 'web' AS channel`) };

function write(folder: string, files: Record<string, string | undefined>) {
  for (const [path, text] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    if (text === undefined) rmSync(join(folder, path), { recursive: true });
    else writeFileSync(join(folder, path), text);
  }
}

const git = (cwd: string, ...words: string[]) =>
  execFileSync('git', ['-c', 'user.name=n', '-c', 'user.email=n@example.com', ...words], { cwd, encoding: 'utf8' });

/** `files` are committed on `main`, and `edits` are not. */
function repositoryWith(files: Record<string, string>, edits = {}) {
  const folder = folderWith({ '.gitignore': '.noroshi/\nnode_modules/\n', ...files });
  git(folder, 'init', '-q', '-b', 'main');
  git(folder, 'add', '.');
  git(folder, 'commit', '-qm', 'Start');
  write(folder, edits);
  return folder;
}

async function json(folder: string, ...args: string[]) {
  const { code, stdout, stderr } = await noroshi(folder, ...args, '--format', 'json');
  expect(code, stderr).toBe(0);
  return JSON.parse(stdout);
}

const changesIn = ({ jobs }) => jobs.map(({ pipeline, id, change }) => `${change} ${pipeline}/${id}`);
const REACHED = ['changed shop/stg.orders', 'affected shop/mart.sales', 'affected board/report.total'];

/** The words of a printed command, less `noroshi`. */
const wordsOf = (command: string) =>
  Array.from(command.matchAll(/'([^']*)'|\S+/g), ([word, quoted]) => quoted ?? word).slice(1);

describe('against a git ref', () => {
  test('it names what an edit reaches, in each format, and leaves the repository alone', async () => {
    const folder = repositoryWith(SHOP, DEARER);
    const plan = await json(folder, 'plan', 'pipelines/shop', '--base', 'main');
    expect(changesIn(plan)).toEqual(REACHED);
    expect(plan.jobs[0]).toEqual({
      pipeline: 'shop',
      id: 'stg.orders',
      change: 'changed',
      columns: { added: ['channel'], removed: [], retyped: [] },
    });
    const { stdout: text } = await noroshi(folder, 'plan', '--base', 'main');
    expect(text).toContain('~ shop/stg.orders  changed: SQL\n    adds channel; may change price\n');
    expect(text).toContain('> shop/mart.sales  affected by stg.orders\n    may change amount\n');
    expect(text).toMatch(
      /stg.orders, mart.sales only if .*\n {2}noroshi backfill pipelines\/shop --from 2026-01-01 --to \S+ --select/,
    );
    expect(text).toContain('Jobs: 1 changed, 2 affected, and 1 out of reach.');
    const { stdout: markdown } = await noroshi(folder, 'plan', '--base', 'main', '--format', 'markdown');
    expect(markdown).toContain('| shop/stg.orders | changed | SQL | adds channel; may change price |');
    expect(git(folder, 'status', '--porcelain')).toBe(' M pipelines/shop/stg/orders.sql\n');
    expect(readdirSync(folder)).not.toContain('.noroshi');
  });

  test("a sibling's edit counts only where it reaches PATH", async () => {
    const plan = await json(repositoryWith(SHOP, DEARER), 'plan', 'pipelines/board', '--base', 'main');
    expect(changesIn(plan)).toEqual(['affected board/report.total']);
  });

  test('a new job is not said to be added by the changed job that it reads', async () => {
    const folder = repositoryWith(SHOP, { ...DEARER, 'pipelines/shop/mart/top.sql': 'SELECT price FROM stg.orders' });
    expect((await noroshi(folder, 'plan', '--base', 'main')).stdout).toContain('+ shop/mart.top  added\n');
  });

  test('pipelines that come and go are added and removed', async () => {
    const folder = repositoryWith(SHOP, { 'pipelines/board': undefined, 'other/d/new.sql': 'SELECT 1 AS n' });
    expect(changesIn(await json(folder, 'plan', '--base', 'main'))).toEqual(['removed board/report.total']);
    expect(changesIn(await json(folder, 'plan', 'other', '--base', 'main'))).toEqual(['added other/d.new']);
  });

  test("it reads the base's own seeds and modules, wherever they lie", async () => {
    const step = "import { n } from '../../../lib/n.ts';\nimport one from 'one';\nexport default () => n + one;";
    const folder = repositoryWith({
      'pipelines/p/pipeline.yaml': 'seeds: {d.countries: ../../data/countries.csv}',
      'data/countries.csv': 'code,name\njp,Japan\n',
      'pipelines/p/d/codes.sql': 'SELECT code FROM d.countries',
      'pipelines/p/d/names.sql': 'SELECT name FROM d.countries',
      'pipelines/p/d/step.job.ts': step,
      'lib/n.ts': 'export const n = 1;',
      'node_modules/one/index.js': 'module.exports = 1;',
    });
    write(folder, {
      'data/countries.csv': 'code,name\r\n"jp",Japan\r\n',
      'pipelines/p/d/step.job.ts': `// Adds.\n\n${step}`,
    });
    expect(await json(folder, 'plan', '--base', 'HEAD')).toEqual({ jobs: [] });
    write(folder, { 'data/countries.csv': 'code,name\njp,Nippon\n', 'lib/n.ts': 'export const n = 2;' });
    expect(changesIn(await json(folder, 'plan', '--base', 'HEAD'))).toEqual([
      'changed p/d.countries',
      'changed p/d.step',
      'affected p/d.names',
    ]);
  });

  test('a base that is missing, ambiguous or broken is refused', async () => {
    const folder = repositoryWith(
      { ...SHOP, 'pipelines/shop/pipeline.yaml': 'timezon: UTC' },
      { ...SHOP, 'main/x': '' },
    );
    const errors = await Promise.all(
      [[], ['--base', 'nope'], ['--base', 'main'], ['--base', 'main~0'], ['--base=--help']].map((args) =>
        noroshi(folder, 'plan', ...args),
      ),
    );
    expect(errors.map(({ code }) => code)).toEqual([2, 2, 2, 2, 2]);
    expect(errors.map(({ stderr }) => stderr)).toEqual([
      expect.stringContaining('Say what to compare with'),
      expect.stringContaining('nope is no folder, and no commit'),
      expect.stringContaining('Write ./main for the folder, or main~0 for the ref'),
      expect.stringMatching(/The base main~0 does not compile.*\n {2}pipelines\/shop\/pipeline.yaml:1/),
      expect.stringContaining('--help is no folder'),
    ]);
  });
});

test('a folder may be a copy of the project, of PATH, or of one pipeline under another name', async () => {
  const [old, folder] = [folderWith(SHOP), folderWith({ ...SHOP, ...DEARER })];
  for (const base of [old, join(old, 'pipelines'), join(old, 'pipelines/shop')])
    expect(changesIn(await json(folder, 'plan', 'pipelines/shop', '--base', base))).toEqual(REACHED);
  const versions = folderWith({
    'v1/pipeline.yaml': '',
    'v1/d/a.sql': 'SELECT 1 AS n',
    'v2/pipeline.yaml': '',
    'v2/d/a.sql': 'SELECT 2 AS n',
  });
  expect(changesIn(await json(versions, 'plan', 'v2', '--base', 'v1'))).toEqual(['changed v2/d.a']);
});

test('--select changed takes the same base', async () => {
  const folder = repositoryWith(SHOP);
  const changed = ['--select', 'changed', '--base', 'main'];
  const idsOf = ({ jobs }) => jobs.flatMap(({ id, state }) => (state === 'skipped' ? [] : id)).sort();
  await json(folder, 'run', '--for', '2026-01-01');
  for (const words of [['run'], ['graph'], ['backfill', '--from', '2026-01-01', '--to', '2026-01-02']])
    expect(await json(folder, ...words, ...changed)).toEqual({ jobs: [] });
  write(folder, DEARER);
  const reached = ['mart.sales', 'report.total', 'stg.orders'];
  expect(idsOf(await json(folder, 'graph', ...changed))).toEqual(reached);
  expect(idsOf(await json(folder, 'graph', '--select', 'changed+', '--base', 'main'))).toContain('mart.units');
  expect(idsOf(await json(folder, 'run', '--for', '2026-01-01', '--sandbox', 'try', ...changed))).toEqual(reached);
  expect((await noroshi(folder, 'run', '--select', 'changed')).stderr).toContain('Say what to compare with');
  expect((await noroshi(folder, 'run', '--base', 'main')).stderr).toContain('--base goes with --select changed');
});

test("its backfill leaves no row of the old SQL, a merge's included", async () => {
  const latest = (key: string) =>
    header('write: merge\nkey: [id]\norder_by: day', `SELECT day, ${key} AS id FROM stg.orders WHERE day = @run_date`);
  const folder = repositoryWith({ ...SHOP, 'pipelines/shop/mart/latest.sql': latest('price') });
  await json(folder, 'backfill', 'pipelines/shop', '--from', '2026-01-01', '--to', '2026-01-02');
  write(folder, DEARER);
  const { backfills } = await json(folder, 'plan', '--base', 'main');
  expect(backfills).toMatchObject([{ pipeline: 'shop', tables: ['stg.orders', 'mart.latest', 'mart.sales'] }]);
  await json(folder, ...wordsOf(backfills[0].commands[0].replace(/--to \S+/, '--to 2026-01-02')));
  const sql = 'SELECT ARRAY(SELECT id FROM mart.latest) AS ids, (SELECT SUM(amount) FROM mart.sales) AS sales';
  expect(await json(folder, 'query', sql)).toEqual([{ ids: [6], sales: 24 }]);
});

test('its backfill keeps the versions of a history that lies between two merges', async () => {
  const merge = (select: string) => header('write: merge\nkey: [id]\norder_by: day', select);
  const folder = repositoryWith({
    ...SHOP,
    'pipelines/shop/mart/latest.sql': merge('SELECT day, price AS id FROM stg.orders WHERE day = @run_date'),
    'pipelines/shop/mart/rates.sql': header(
      'write: history\nkey: id',
      'SELECT id, rate FROM stg.orders, raw.rates WHERE day = @run_date',
    ),
    'pipelines/shop/mart/priced.sql': merge(
      'SELECT DISTINCT day, price AS id FROM stg.orders, mart.rates WHERE day = @run_date',
    ),
  });
  for (const rate of [1, 2]) {
    await noroshi(folder, 'query', `CREATE OR REPLACE TABLE raw.rates AS SELECT ${rate} AS rate`);
    await json(folder, 'run', 'pipelines/shop', '--for', `2026-01-0${rate}`);
  }
  write(folder, DEARER);
  const [{ commands }] = (await json(folder, 'plan', '--base', 'main')).backfills;
  for (const command of commands) await noroshi(folder, ...wordsOf(command.replace(/--to \S+/, '--to 2026-01-02')));
  const sql = `SELECT ARRAY(SELECT rate FROM mart.rates ORDER BY valid_from) AS rates,
    ARRAY(SELECT id FROM mart.latest UNION ALL SELECT id FROM mart.priced) AS ids`;
  expect(await json(folder, 'query', sql), commands.join('\n')).toEqual([{ rates: [1, 2], ids: [6, 6] }]);
  const { jobs } = await json(folder, 'status', 'pipelines/shop');
  expect(jobs.filter(({ state }) => state !== 'succeeded')).toEqual([]);
});

describe('a table that builds up whatever the period', () => {
  const newer = (table: string) => `WHERE NOT @incremental OR id > (SELECT MAX(id) FROM ${table})`;
  const merged = (table: string, more = '') =>
    header(`write: merge\nkey: id\nidempotent: true\n${more}`, `SELECT * FROM stg.orders ${newer(table)}`);
  const orders = (price: number) => header('write: view', `SELECT id, ${price} AS price FROM raw.orders`);
  const FILES = {
    'pipelines/shop/pipeline.yaml': '',
    'pipelines/shop/stg/orders.sql': orders(5),
    'pipelines/shop/mart/orders.sql': merged('mart.orders'),
    'pipelines/shop/mart/total.sql': 'SELECT SUM(price) AS n FROM mart.orders',
    'pipelines/shop/mart/first_seen.sql': merged('mart.first_seen', 'full_refresh: false'),
    'pipelines/shop/mart/scripted.sql': header(
      'idempotent: true',
      `IF @incremental THEN INSERT mart.scripted SELECT * FROM stg.orders ${newer('mart.scripted')};
       ELSE CREATE TABLE IF NOT EXISTS mart.scripted AS SELECT * FROM stg.orders; END IF;`,
    ),
  };
  const PRICES = `SELECT (SELECT n FROM mart.total) AS total, (SELECT SUM(price) FROM mart.first_seen) AS spared,
    (SELECT SUM(price) FROM mart.scripted) AS scripted`;

  async function edited() {
    const folder = repositoryWith(FILES);
    await noroshi(folder, 'query', 'CREATE TABLE raw.orders AS SELECT 1 AS id');
    await json(folder, 'run', '--for', new Date(Date.now() - 86_400_000).toISOString().slice(0, 10));
    await json(folder, 'run');
    write(folder, { 'pipelines/shop/stg/orders.sql': orders(6) });
    return folder;
  }

  test("is rebuilt by the plan's backfill of one period", async () => {
    const folder = await edited();
    const [{ tables, commands, notes }] = (await json(folder, 'plan', '--base', 'main')).backfills;
    expect(tables.toSorted()).toEqual(['mart.first_seen', 'mart.orders', 'mart.scripted']);
    for (const command of commands) expect(command).toMatch(/--from (\S+) --to \1 /);
    expect(notes.join('\n')).toMatch(/mart.scripted is a script.*drop[^]*mart.first_seen says `full_refresh: false`/);
    await noroshi(folder, 'query', 'DROP TABLE mart.scripted');
    for (const command of commands) await json(folder, ...wordsOf(command));
    expect(await json(folder, 'query', PRICES)).toEqual([{ total: 6, spared: 5, scripted: 6 }]);
    const { jobs } = await json(folder, 'status');
    expect(jobs.filter(({ state }) => state !== 'succeeded')).toEqual([]);
  });

  test('keeps its rows through a forced full refresh if it says `full_refresh: false`', async () => {
    const folder = await edited();
    const { run } = (await json(folder, 'status')).jobs[0];
    const refresh = ['backfill', '--from', run, '--to', run, '--full-refresh', '--force'];
    const all = await noroshi(folder, ...refresh);
    expect(all).toMatchObject({ code: 0, stderr: expect.stringMatching(/mart.first_seen says[^]*is a script/) });
    expect(await json(folder, 'query', PRICES)).toEqual([{ total: 6, spared: 5, scripted: 5 }]);
    const { jobs } = await json(folder, 'status');
    expect(jobs.filter(({ state }) => state !== 'succeeded')).toEqual([]);
  });
});
