import { spawn } from 'node:child_process';
import { readFileSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { expect, onTestFinished, test } from 'vitest';
import { CLI, folderWith, noroshi, REPOSITORY } from './noroshi.ts';

const COPY = { 'pipelines/pipeline.yaml': 'timezone: Asia/Tokyo', 'pipelines/d/copy.sql': 'SELECT * FROM raw.t' };

/** Runs each of `tests` against a job that copies raw.t, and gives the exit code and each test's problem. */
async function outcomes(tests: string[], files: Record<string, string> = {}) {
  const folder = folderWith({ ...COPY, ...files, 'pipelines/tests/t.yaml': tests.join('\n---\n') });
  const { code, stdout, stderr } = await noroshi(folder, 'test', '--format', 'json');
  expect(stderr).toBe('');
  return { code, problems: JSON.parse(stdout).tests.map((result: any) => result.problem ?? result.state) };
}

const copying = (given: string, expected: string) => `given: {raw.t: ${given}}\nexpect: {d.copy: ${expected}}`;

test("the examples' own tests pass", async () => {
  const { code, stdout } = await noroshi(REPOSITORY, 'test');
  expect(code, stdout).toBe(0);
});

test('values are compared by type, and rows in any order', async () => {
  const typed = (type: string, given: string, expected: string) =>
    copying(`{columns: {v: "${type}"}, rows: [{v: ${given}}]}`, `[{v: ${expected}}]`);
  const same = [
    copying('[{a: 1, b: x}, {a: 2}]', '[{a: 2, b: null}, {a: 1, b: x}]'),
    copying('[{a: 1, b: x}]', '[{A: 1}]'),
    copying('[{at: 2027-01-02 09:00:00.5}]', '[{at: 2027-01-02T00:00:00.500Z}]'),
    copying('[{s: {from: [1, 2], b: "it\'s `x`\\n"}}]', '[{s: {b: "it\'s `x`\\n", from: [1, 2]}}]'),
    copying('[&row {a: 1, b: x}, {<<: *row, a: 2}]', '[{a: 1, b: x}, {a: 2, b: x}]'),
    copying('{columns: {a: INT64}}', '[]'),
    typed('NUMERIC', '1.50', '1.5'),
    typed('FLOAT64', '0.30000000000000004', '0.3'),
    typed('JSON', '{a: 1, b: [x]}', `'{"b": ["x"], "a": 1}'`),
    typed('BYTES', 'AAE=', 'AAE='),
    typed('ARRAY<DATE>', 'null', '[]'),
  ];
  expect(await outcomes(same)).toEqual({ code: 0, problems: same.map(() => 'passed') });

  const different = [
    copying('[{id: 9007199254740993}]', '[{id: 9007199254740992}]'),
    copying('[{zip: 00123}]', '[{zip: 123}]'),
    copying('[{a: 1}, {a: 1}]', '[{a: 1}]'),
    copying('[{a: "NULL"}]', '[{a: null}]'),
    copying('[{a: ""}]', '[{a: null}]'),
    copying('[{a: 1}]', '[]'),
    copying('[{a: 1}]', '[{a: 1, b: null}]'),
    typed('NUMERIC', '1.000000001', '1'),
  ];
  expect(await outcomes(different)).toEqual({
    code: 1,
    problems: different.map(() => expect.stringMatching(/^d.copy: /)),
  });
});

test('a given _PARTITIONDATE is a pseudocolumn', async () => {
  const given = '[{a: 1, _PARTITIONDATE: 2027-01-01}, {a: 2, _PARTITIONDATE: 2027-01-02}]';
  const files = { 'pipelines/d/copy.sql': "SELECT * FROM raw.t WHERE _PARTITIONTIME = '2027-01-02'" };
  expect(await outcomes([copying(given, '[{a: 2}]')], files)).toEqual({ code: 0, problems: ['passed'] });
});

test('a type error names the given columns whose types were guessed', async () => {
  const files = { 'pipelines/d/copy.sql': 'SELECT DIV(price, 2) AS half FROM raw.t' };
  const { problems } = await outcomes([copying('[{price: 1200.5, name: tea}]', '[]')], files);
  expect(problems[0]).toContain('The test took raw.t.price to be FLOAT64, by the values.');
});

test('a difference pairs rows that nearly match', async () => {
  const given = '[{id: 1, name: 茶, n: 5}, {id: 2, name: b, n: 6}, {id: 3, name: c, n: 7}]';
  const expected = '[{id: 1, name: 茶, n: 4}, {id: 2, name: b, n: 6}, {id: 9, name: z, n: 9}]';
  expect((await outcomes([copying(given, expected)])).problems[0].split('\n')).toEqual([
    'd.copy: 3 rows expected, 3 found, 1 the same',
    '          id  name  n',
    'expected  1   "茶"  4',
    'found     1   "茶"  5',
    '                    ^',
    'missing   9   "z"   9',
    'extra     3   "c"   7',
  ]);
});

test('a CSV that a spreadsheet saved gives the same rows', async () => {
  const files = {
    'pipelines/tests/a.csv': 'day,n,price,ok,note\n2027-01-02,1234,1.5,true,\n',
    'pipelines/tests/b.csv': '\ufeff"day","n","price","ok","note"\r\n"2027/1/2","1,234","1.50","TRUE",""\r\n,,,,\r\n',
    'pipelines/tests/c.csv': 'day;n;price;ok;note\n2027-01-02;1234;1,5;TRUE;',
    'pipelines/d/copy.sql':
      'SELECT DATE_ADD(day, INTERVAL 1 DAY) AS day, n + price AS sum, NOT ok AS bad, note FROM raw.t',
  };
  const expected = '[{day: 2027-01-03, sum: 1235.5, bad: false, note: null}]';
  const tests = ['a', 'b', 'c'].map((name) => copying(`{columns: {note: STRING}, rows: ${name}.csv}`, expected));
  expect((await outcomes(tests, files)).problems).toEqual(['passed', 'passed', 'passed']);
});

test('a test sees nothing of the one before it', async () => {
  const { problems } = await outcomes([copying('[{a: 1}]', '[{a: 1}]'), 'expect: {d.copy: [{a: 1}]}']);
  expect(problems).toEqual(['passed', expect.stringMatching(/pipelines\/d\/copy.sql:1: Not found: /)]);
});

test('an expected error must come, and must be that one', async () => {
  const files = { 'pipelines/d/copy.sql': "SELECT IF(a > 0, a, ERROR('not positive')) AS a FROM raw.t" };
  const expecting = (a: number, error: string) => `given: {raw.t: [{a: ${a}}]}\nerror: ${error}`;
  const tests = [expecting(0, 'not positive'), expecting(1, 'not positive'), expecting(0, 'too large')];
  expect((await outcomes(tests, files)).problems).toEqual([
    'passed',
    expect.stringContaining('but every job succeeded'),
    expect.stringMatching(/holds "too large", but d.copy failed\n.*not positive/),
  ]);
});

test('a given table stands in for the jobs that would write it', async () => {
  const files = { 'pipelines/raw/t.sql': 'SELECT * FROM far.away', 'pipelines/d/other.sql': 'SELECT 1 / 0 AS x' };
  expect((await outcomes([copying('[{a: 1}]', '[{a: 1}]')], files)).problems).toEqual(['passed']);
});

test('a named job brings the routines that it calls, and nothing else', async () => {
  const files = {
    'pipelines/lib/twice.sql': 'CREATE FUNCTION lib.twice(n INT64) AS (n * 2)',
    'pipelines/d/copy.sql': 'SELECT lib.twice(a) AS a FROM raw.t',
    'pipelines/d/after.sql': 'SELECT * FROM d.copy',
  };
  const tests = [
    `job: d.copy\n${copying('[{a: 2}]', '[{a: 4}]')}`,
    'job: d.copy\ngiven: {raw.t: [{a: 2}]}\nexpect: {d.after: []}',
  ];
  expect((await outcomes(tests, files)).problems).toEqual(['passed', 'd.after: no job wrote this table.']);
});

test('a mistake in a test is reported at its line, and the others still run', async () => {
  const mistakes = {
    'expcet: {}': ':1: A test has no key `expcet`. Did you mean `expect`?',
    'given: {raw.t: [{a: 1}]}': ':3: This test asserts nothing',
    'expect: {d.cpoy: []}': ':5: No job of this pipeline reads or writes d.cpoy',
    'job: d.nothing\nerror: x': ':7: This pipeline has no job d.nothing',
    'job: d.timed\nerror: x': ':10: d.timed depends on the run',
    'run: 2027-02-30\nerror: x': ':13: "2027-02-30" is not a run',
    [copying('[{a: null}]', '[]')]: ':16: No row shows the type of a',
    [copying('[{a: 1}]', '[{a: one}]')]: ':20: a: "one" is not an INT64',
    [copying('gone.csv', '[]')]: ':22: There is no pipelines/tests/gone.csv',
  };
  const tests = [...Object.keys(mistakes), copying('[{a: 1}]', '[{a: 1}]')];
  expect(await outcomes(tests, { 'pipelines/d/timed.sql': 'SELECT @run_date AS day' })).toEqual({
    code: 2,
    problems: [...Object.values(mistakes).map((text) => expect.stringContaining(`tests/t.yaml${text}`)), 'passed'],
  });
});

test('--junit writes a report of the tests that --only picks', async () => {
  const tests = [`name: a <b> & c\n${copying('[{a: 1}]', '[]')}`, 'name: other\nerror: x'];
  const folder = folderWith({ ...COPY, 'pipelines/tests/t.yaml': tests.join('\n---\n') });
  expect((await noroshi(folder, 'test', '--only', '<b>', '--junit', 'out/junit.xml')).code).toBe(1);
  const report = readFileSync(join(folder, 'out/junit.xml'), 'utf8');
  expect(report).toContain('<testsuites tests="1" failures="1" errors="0"');
  expect(report).toMatch(/<testcase name="a &#60;b&#62; &#38; c" [^>]+><failure message="d.copy: 0 rows expected/);
});

test('--watch runs again when an editor replaces a file', async () => {
  const folder = folderWith({ ...COPY, 'pipelines/tests/t.yaml': copying('[{a: 1}]', '[{a: 2}]') });
  const child = spawn(process.execPath, [CLI, 'test', '--watch'], { cwd: folder, stdio: ['ignore', 'pipe', 'ignore'] });
  onTestFinished(() => void child.kill());
  const summaries: string[] = [];
  for await (const line of createInterface(child.stdout)) {
    if (!/^\d+ passed/.test(line)) continue;
    if (summaries.push(line.split(' in ')[0]!) === 2) break;
    writeFileSync(join(folder, 'draft'), 'SELECT a + 1 AS a FROM raw.t');
    renameSync(join(folder, 'draft'), join(folder, 'pipelines/d/copy.sql'));
  }
  expect(summaries).toEqual(['0 passed, 1 failed', '1 passed']);
});
