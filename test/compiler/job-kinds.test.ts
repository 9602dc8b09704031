import { describe, expect, test } from 'vitest';
import { compileAll, header, jobsOf } from './compiled.ts';

const IMAGE = `example.com/train@sha256:${'a'.repeat(64)}`;
const STEP = 'export default () => {};';
const ingest = (more = '') => `ingest:\n  raw.t:\n    files: '{date}.csv'\n    columns: {id: INT64}\n${more}`;
const container = (more = '') => `containers:\n  ml.train:\n    image: ${IMAGE}\n${more}`;

describe('an ingest', () => {
  test('writes its table, and its readers wait for it', () => {
    expect(jobsOf({ 'pipeline.yaml': ingest('    retries: 1'), 'd/a.sql': 'FROM raw.t' })).toMatchObject({
      'raw.t': { action: { kind: 'ingest' }, writes: ['raw.t'], repeatable: true, retries: 1, level: 0 },
      'd.a': { upstream: ['raw.t'] },
    });
  });

  test.each([
    [{ 'pipeline.yaml': ingest('    key: partner') }, /pipeline.yaml:5: .*partner/],
    [{ 'pipeline.yaml': ingest('    encodng: cp932') }, /pipeline.yaml:5: .*`encoding`/],
    [{ 'pipeline.yaml': ingest().replace('INT64', 'WHOLE') }, /pipeline.yaml:4: .*WHOLE/],
    [{ 'pipeline.yaml': ingest(), 'raw/t.sql': 'SELECT 1' }, /raw\.t.*pipeline.yaml|pipeline.yaml.*raw\.t/],
  ])('is refused at its line: %#', (files, message) => {
    expect(() => jobsOf(files)).toThrow(message);
  });
});

describe('a container', () => {
  test('stands where it says, and is not safe to repeat', () => {
    const files = { 'd/in.sql': 'SELECT 1', 'd/out.sql': 'FROM ml.scores' };
    expect(jobsOf({ ...files, 'pipeline.yaml': container('    reads: d.in\n    writes: ml.scores') })).toMatchObject({
      'ml.train': { action: { kind: 'container', image: IMAGE }, upstream: ['d.in'], repeatable: false },
      'd.out': { upstream: ['ml.train'] },
    });
  });

  test('needs a digest', () => {
    expect(() => jobsOf({ 'pipeline.yaml': container().replace(/@.*/, ':latest') })).toThrow(/yaml:3: .*digest/);
  });
});

describe('a TypeScript step', () => {
  test('takes its place from its header, and nothing from its code', () => {
    const jobs = jobsOf({
      'd/a.sql': 'SELECT 1',
      'd/b.sql': 'SELECT 1',
      'out/send.job.ts': header('reads: d.a\nidempotent: true', `${STEP} // SELECT * FROM d.b`),
      'out/then.job.ts': header('after: out.send', STEP),
    });
    expect(jobs).toMatchObject({
      'out.send': { action: { kind: 'code' }, upstream: ['d.a'], repeatable: true },
      'out.then': { upstream: ['out.send'], repeatable: false },
    });
  });

  test.each([
    ['writes: d.t', true],
    ['writes: d.t\nwrite: partition', false],
    ['writes: d.t*', false],
  ])('with %j, holds a period: %s', (yaml, holds) => {
    const inFile = { 'd/s.job.ts': header(yaml, STEP) };
    const inContainer = { 'pipeline.yaml': container(yaml.replace(/^/gm, '    ')) };
    for (const [id, files] of Object.entries({ 'd.s': inFile, 'ml.train': inContainer })) {
      expect(jobsOf({ ...files, 'd/r.sql': 'FROM d.t' })).toMatchObject({
        [id]: { holdsPeriod: holds, takesTurn: holds },
        'd.r': { upstream: [id], periodInputs: holds ? [id] : [] },
      });
    }
  });

  test.each([
    ['writes: d.t', ['assumed']],
    ['writes: d.t\nwrite: table', []],
    ['writes: d.t\nidempotent: true', []],
  ])('with %j, is told %j', (yaml, kinds) => {
    expect(compileAll({ p: { 'd/s.job.ts': header(yaml, STEP) } }).notes.map(({ kind }) => kind)).toEqual(kinds);
  });

  test.each([
    [['INSERT INTO d.t VALUES (@run_date)'], false],
    [['DELETE FROM d.t WHERE day = @run_date', 'insert into d.t values (@run_date)'], false],
    [['DELETE FROM d.t WHERE TRUE', 'INSERT INTO d.t VALUES (@run_date)'], true],
    [['TRUNCATE TABLE d.t', 'INSERT INTO d.t VALUES (@run_date)'], true],
    [['CREATE OR REPLACE TABLE d.t (day DATE)', 'INSERT INTO d.t VALUES (@run_date)'], true],
  ])('that sends %j holds a period: %s', (statements, holdsPeriod) => {
    const code = `export default async ({ query }) => { ${statements.map((sql) => `await query('${sql}');`).join(' ')} }`;
    expect(jobsOf({ 'd/s.job.ts': header('writes: d.t', code) })['d.s']).toMatchObject({ holdsPeriod });
  });

  test('may also build on what an earlier job left in its table', () => {
    const jobs = jobsOf({ 'd/t.sql': 'SELECT @run_date', 'd/s.job.ts': header('writes: d.t\nafter: d.t', STEP) });
    expect(jobs['d.s'].periodInputs).toEqual(['d.t']);
  });

  test("refuses a SELECT's keys", () => {
    expect(() => jobsOf({ 'out/a.job.ts': header('write: view', STEP) })).toThrow(
      /a.job.ts:2: `write: view` is for SQL/,
    );
  });
});

test("an environment's datasets rename reads, writes and ingests, and leave the ids", () => {
  const environment = { name: 'dev', project: 'acme', datasets: { raw: 'raw_dev', mart: 'mart_dev' } };
  const files = { 'pipeline.yaml': ingest(), 'mart/a.sql': "SELECT 'raw.t' FROM raw.t, other.t" };
  expect(jobsOf(files, { environment })).toMatchObject({
    'raw.t': { writes: ['acme.raw_dev.t'] },
    'mart.a': {
      upstream: ['raw.t'],
      action: { target: { table: 'acme.mart_dev.a' } },
      sent: expect.stringMatching(/^SELECT 'raw.t' FROM \S*acme\S+raw_dev\S+, other.t$/),
    },
  });
});

test('an unmapped project is named once for each job', () => {
  const files = { 'd/a.sql': 'DELETE `prod.d.t` WHERE TRUE; INSERT `prod.d.t` SELECT 1' };
  expect(() => jobsOf(files, { environment: { name: 'dev', project: 'dev' } })).toThrow(/^[^\n]+does not map[^\n]+$/);
});

test("a wait in pipeline.yaml goes to the jobs that read its job's tables, and otherwise to the roots", () => {
  const { manifests } = compileAll({
    log: { 'pipeline.yaml': '', 'log/t.sql': 'SELECT 1' },
    day: {
      'pipeline.yaml': 'wait:\n  - {job: log/log.t, runs: -6..0}\n  - {flag: "gs://in/{date}"}',
      'd/root.sql': 'SELECT 1',
      'd/reader.sql': 'FROM d.root, log.t',
    },
  });
  expect(manifests[1].jobs).toMatchObject([
    { id: 'd.root', waits: [{ kind: 'flag', uri: 'gs://in/{date}' }] },
    { id: 'd.reader', waits: [{ kind: 'job', job: 'log.t', runs: { from: -6, to: 0 } }] },
  ]);
});

test.each([
  ["SELECT 1\nFROM UNNEST(['a']) day WHERE day = '{{ ds }}'", [['template', 2]]],
  ['SELECT "${session_date}"', [['template', 1]]],
  [String.raw`SELECT '', r'\\', '''a''', '{{"a": 1}}', r'\d{2}$', """${'$'}{x}"""`, []],
])('notes what hides in the quotes of %j', (sql, expected) => {
  const { notes } = compileAll({ p: { 'd/a.sql': sql } });
  expect(notes.map(({ kind, line }) => [kind, line])).toEqual(expected);
});
