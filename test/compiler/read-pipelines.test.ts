import { join } from 'node:path';
import { expect, test } from 'vitest';
import { readPipelines } from '../../cli/project/read-pipelines.ts';
import { folderWith } from '../cli/noroshi.ts';

test('files as people save them give the same revision', () => {
  const sql = '/* noroshi\nwrite: view\n*/\n-- 売上\nSELECT 1;\n';
  const revision = (text) =>
    readPipelines(join(folderWith({ 'my shop/mart/t.SQL': text }), 'my shop')).manifests[0].revision;
  expect(revision(`\uFEFF${sql.replaceAll('\n', '\r\n')}`)).toBe(revision(sql));
  expect(revision(sql.replace('1', '2'))).not.toBe(revision(sql));
  expect(() => revision(Buffer.from([10, 45, 45, 0x94, 0x84]))).toThrow(/t.SQL:2: This file is not UTF-8/);
});

test('a pipeline inside another keeps its own files, and waits as a sibling does', () => {
  const folder = folderWith({
    'team/outer/pipeline.yaml': '',
    'team/outer/d/t.sql': 'SELECT 1',
    'team/outer/inner/pipeline.yaml': '',
    'team/outer/inner/deep/e/t.sql': 'FROM d.t',
    'team/stray.sql': 'SELECT 1',
  });
  const { manifests, notes } = readPipelines(folder);
  expect(manifests).toMatchObject([
    { pipeline: 'outer', jobs: [{ id: 'd.t' }] },
    { pipeline: 'inner', jobs: [{ id: 'e.t', file: 'deep/e/t.sql', waits: [{ pipeline: 'outer', job: 'd.t' }] }] },
  ]);
  expect(notes).toMatchObject([{ kind: 'ignored', file: join(folder, 'team/stray.sql') }]);
});

test('two pipelines of one name are refused', () => {
  const files = ['a', 'b'].flatMap((team) => [
    [`${team}/daily/pipeline.yaml`, ''],
    [`${team}/daily/${team}/t.sql`, 'SELECT 1'],
  ]);
  expect(() => readPipelines(folderWith(Object.fromEntries(files)))).toThrow(/daily.*[Rr]ename/);
});

test('one pipeline knows those beside it, and skips tests and excluded files', () => {
  const folder = folderWith({
    'a/pipeline.yaml': 'exclude: [drafts]',
    'a/d/a.sql': 'FROM l.t',
    'a/d/drafts/x.sql': '',
    'a/tests/x.sql': '',
    'b/pipeline.yaml': '',
    'b/l/t.sql': 'SELECT 1',
    'c/pipeline.yaml': 'not: valid',
  });
  const { manifests, siblings } = readPipelines(join(folder, 'a'));
  expect(manifests[0].jobs).toMatchObject([{ id: 'd.a', waits: [{ pipeline: 'b', job: 'l.t' }] }]);
  expect(siblings.map(({ pipeline }) => pipeline)).toEqual(['b']);
});

test('a space pasted from a web page is named as the cause of bad YAML', () => {
  const folder = folderWith({ 'pipeline.yaml': 'timezone:\u00a0UTC\nlag: 1', 'd/a.sql': 'SELECT 1' });
  expect(() => readPipelines(folder)).toThrow('no-break');
});
