import { describe, expect, it } from 'vitest';
import { checkReaders } from '../../../cli/deploy/check-readers.ts';
import { outdatedReaders } from '../../../cli/deploy/outdated-readers.ts';
import { hiddenReads } from '../../../cli/project/outside-views.ts';
import { readPipelines } from '../../../cli/project/read-pipelines.ts';
import { partitioned, withHeader } from '../../engine/world.ts';
import { folderWith } from '../noroshi.ts';

type Files = Record<string, string>;

const compiled = (files: Files, mapping = {}) =>
  readPipelines(
    folderWith({
      'w/pipeline.yaml': '',
      'w/d/other.sql': 'SELECT 1 AS n',
      'r/pipeline.yaml': '',
      'r/e/other.sql': 'SELECT 1 AS n',
      ...files,
    }),
    {
      environment: { name: 'prod', project: 'acme', ...mapping },
    },
  ).manifests;

const WHOLE = "SELECT DATE '2026-12-01' AS day, 1 AS n";
const BY_DAY = partitioned('SELECT @run_date AS day, 1 AS n');
const total = (from: string) => partitioned(`SELECT @run_date AS day, SUM(n) AS n FROM ${from} WHERE day <= @run_date`);
const OWN_DAY = partitioned('SELECT day, n FROM d.t WHERE day = @run_date');
const view = (from: string) => withHeader('write: view', `SELECT * FROM ${from}`);

/** A deploy of `w` alone, with an edit. `reader` is a job of `r`. */
function releaseOf(reader: string, old: Files, edit: Files) {
  const before = compiled({ 'r/e/x.sql': reader, ...old });
  const writer = compiled({ 'r/e/x.sql': 'SELECT 1 AS n', ...old, ...edit }).find(({ pipeline }) => pipeline === 'w')!;
  return { before, after: before.map((one) => (one.pipeline === 'w' ? writer : one)), changing: new Set(['w']) };
}

const warehouseOf = (definitions: Files): any => {
  const describe = async (name: string) => definitions[name] && { query: definitions[name] };
  return { describe, describeRoutine: describe };
};

describe('a deployed reader, when only the writer is deployed', () => {
  const T = 'w/d/t.sql';
  it.each<[string, string, Files, Files, string | undefined, (string | undefined)?]>([
    ['a new table', OWN_DAY, {}, { [T]: BY_DAY }, 'would not wait'],
    ['a new shard', 'SELECT * FROM `d.t*`', {}, { [T]: WHOLE }, 'would not wait'],
    [
      'a second writer',
      OWN_DAY,
      { [T]: BY_DAY },
      { 'w/d/fix.sql': withHeader('after: [d.t]', 'UPDATE d.t SET n = 2 WHERE day = @run_date') },
      'w/d.fix would write, and',
    ],
    ['new partitions', total('d.t'), { [T]: WHOLE }, { [T]: BY_DAY }, 'earlier periods'],
    [
      'a view that moves to partitions',
      total('d.v'),
      { 'w/d/u.sql': WHOLE, [T]: BY_DAY, 'w/d/v.sql': view('d.u') },
      { 'w/d/v.sql': view('d.t') },
      'earlier periods',
    ],
    [
      'a table that comes to hold one period',
      OWN_DAY,
      { [T]: WHOLE },
      { [T]: 'SELECT @run_date AS day, 1 AS n' },
      "another period's",
    ],
    ['other values', total('d.t'), { [T]: BY_DAY }, { [T]: BY_DAY.replace('1 AS n', '2 AS n') }, undefined],
    ['another table', total('d.t'), { [T]: BY_DAY }, { 'w/d/u.sql': BY_DAY }, undefined],
    [
      'a view that moves to another whole table',
      total('d.v'),
      { [T]: WHOLE, 'w/d/v.sql': view('d.t') },
      { 'w/d/u.sql': WHOLE, 'w/d/v.sql': view('d.u') },
      undefined,
    ],
  ])('%s', (_, reader, old, edit, problem) => {
    const found = outdatedReaders(releaseOf(reader, old, edit), () => []);
    expect(found.map((one) => one.problem)).toEqual(problem ? [expect.stringContaining(problem)] : []);
  });

  it.each([
    [OWN_DAY, 0],
    [total('d.t'), 1],
  ])('goes by its files where they are at hand: %s', (reader, count) => {
    const siblings = () => compiled({ 'r/e/x.sql': reader, [T]: BY_DAY });
    expect(outdatedReaders(releaseOf(reader, { [T]: WHOLE }, { [T]: BY_DAY }), siblings)).toHaveLength(count);
  });

  it.each([OWN_DAY, 'SELECT * FROM bi.v'])("needs --force if it is another repository's: %s", async (reader) => {
    const warehouse = warehouseOf({ 'acme.bi.v': 'SELECT * FROM d.t' });
    const check = (force: boolean) =>
      checkReaders(warehouse, releaseOf(reader, {}, { [T]: BY_DAY }), undefined, { force, pathOf: String });
    await expect(check(false)).rejects.toThrow('Add --force, and straight afterwards deploy r again');
    expect(await check(true)).toEqual([expect.stringContaining('deploy r again')]);
  });
});

describe('a view or function that no job creates', () => {
  const warehouse = warehouseOf({
    'acme.bi.v': 'WITH a AS (SELECT * FROM bi.inner_view) SELECT * FROM a JOIN bi.plain USING (n)',
    'acme.bi.inner_view': 'SELECT * FROM `acme.d.t`',
    'acme.bi.f': 'SELECT * FROM d.t WHERE n = k',
    'acme.bi.mapped': 'SELECT * FROM prod_d.t',
    'acme.bi.loop': 'SELECT * FROM bi.loop',
  });
  const found = async (files: Files, mapping?: object) => {
    const all = compiled({ 'w/d/t.sql': WHOLE, ...files }, mapping);
    return (await hiddenReads(warehouse, all, all)).map(
      ({ job, problem }) => `${job.id} ${/`(.*)`/.exec(problem)![1]}`,
    );
  };
  const READ = 'SELECT * FROM bi.v';

  it.each<[string, Files, object?]>([
    ['through another', { 'r/e/x.sql': READ }],
    ['as a table function', { 'r/e/x.sql': 'SELECT * FROM bi.f(1)' }],
    ["behind a job's view", { 'r/e/v.sql': view('bi.v'), 'r/e/x.sql': 'SELECT * FROM e.v' }],
    ['in a mapped dataset', { 'r/e/x.sql': 'SELECT * FROM bi.mapped' }, { datasets: { d: 'prod_d' } }],
    ['by period, though it comes after', { 'w/d/t.sql': BY_DAY, 'w/e/x.sql': withHeader('after: [d.t]', READ) }],
  ])("is found to read a job's table %s", async (_, files, mapping) => {
    expect(await found(files, mapping)).toEqual(['e.x reads: [d.t]']);
  });

  it.each<[string, Files]>([
    ['names the table', { 'r/e/x.sql': withHeader('reads: [d.t]', READ) }],
    ['comes after a whole table anyway', { 'w/e/x.sql': withHeader('after: [d.t]', READ) }],
    ['comes before its writer', { 'w/e/x.sql': READ, 'w/d/t.sql': 'SELECT * FROM e.x' }],
    ["reads no job's table", { 'r/e/x.sql': 'SELECT * FROM bi.loop, bi.plain' }],
  ])('is let be if the job %s', async (_, files) => {
    expect(await found(files)).toEqual([]);
  });
});
