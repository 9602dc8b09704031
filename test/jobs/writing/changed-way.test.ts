import { describe, expect, it } from 'vitest';
import { startRun } from '../../../lib/engine/operations/runs.ts';
import { by, MINUTE } from '../../engine/world.ts';
import { day, DAYS, job, openTable, PARTITION } from './table-world.ts';

const SELECT = "SELECT @run_date AS day, DATE '2020-01-01' AS born, EXTRACT(DAY FROM @run_date) AS id";
const CREATE = 'CREATE TABLE IF NOT EXISTS d.t (day DATE, born DATE, id INT64)';
const WAYS = {
  table: SELECT,
  view: job('write: view', "SELECT DATE '2026-12-09' AS day, DATE '2020-01-01' AS born, 9 AS id"),
  partition: job(PARTITION, SELECT),
  merge: job('write: merge\nkey: id', SELECT),
  'merge on two': job('write: merge\nkey: [id, day]', SELECT),
  'partition on another': job(
    'write: partition\npartition_by: born',
    'SELECT @run_date AS day, @run_date AS born, EXTRACT(DAY FROM @run_date) AS id',
  ),
  append: `${CREATE}; INSERT d.t ${SELECT}`,
  'replacing script': `CREATE OR REPLACE TABLE d.t AS ${SELECT}`,
};
type Way = keyof typeof WAYS;

describe.each([true, false])('a table with labels: %s', (isLabelled) => {
  async function edited(from: Way, to: Way) {
    const table = await openTable();
    await table.deploy(WAYS[from]);
    await table.run(day(1), day(2));
    if (!isLabelled && from !== 'view') await table.unlabel();
    await table.deploy(WAYS[to]);
    return table;
  }

  it.each<[Way, Way, string[]]>([
    ['partition', 'table', ['3']],
    ['partition', 'view', ['9']],
    ['partition', 'merge', ['1', '2', '3']],
    ['partition', 'partition on another', ['1', '2', '3']],
    ['merge', 'table', ['3']],
    ['merge', 'partition', ['1', '2', '3']],
    ['merge', 'merge on two', ['1', '2', '3']],
    ['append', 'table', ['3']],
  ])('stops from %s to %s, and its commands carry the edit out', async (from, to, ids) => {
    const table = await edited(from, to);
    expect(await table.run(day(3))).toContain('d.t was written by');
    expect(await table.rows('id')).toEqual(['1', '2']);
    await table.follow(day(3));
    expect(await table.rows('id')).toEqual(ids);
    expect(await table.world.rows('SELECT COUNT(*) FROM `d.t_until_*`')).toEqual([[2]]);
  });

  it.each<[Way, Way, string[]]>([
    ['table', 'view', ['9']],
    ['view', 'table', ['3']],
    ['view', 'partition', ['3']],
    ['table', 'partition', ['2', '3']],
    ['table', 'merge', ['2', '3']],
    ['append', 'partition', ['1', '2', '3']],
    ['replacing script', 'table', ['3']],
    ['partition', 'partition', ['1', '2', '3']],
  ])('goes from %s to %s', async (from, to, ids) => {
    const table = await edited(from, to);
    expect([await table.run(day(3)), await table.rows('id')]).toEqual([undefined, ids]);
  });

  it('is known to a pipeline that the job has moved to', async () => {
    const table = await edited('merge', 'merge');
    await table.deploy({ 'd/other.sql': 'SELECT 1 AS n' });
    await table.deploy('SELECT 1 AS id', 'q');
    expect(await table.run(day(3))).toContain('was written by `write: merge` on id');
  });
});

it('adds no warehouse job to an ordinary run', async () => {
  for (const [way, steps] of [
    ['table', ['write']],
    ['partition', ['stage', 'check', 'commit', 'drop']],
  ] as const) {
    const table = await openTable();
    await table.deploy(WAYS[way]);
    await table.run(day(1));
    expect(await table.steps(() => table.run(day(2)))).toEqual(steps);
  }
});

it('goes on with the rows as they are when a person says so, once', async () => {
  const table = await openTable();
  await table.deploy(WAYS.merge);
  await table.run(day(1));
  await table.deploy(WAYS['merge on two']);
  await table.query(await table.run(day(2)), 'SET OPTIONS');
  expect([await table.run(day(2)), await table.rows('id')]).toEqual([undefined, ['1', '2']]);
  await table.deploy(WAYS.merge);
  expect(await table.run(day(3))).toContain('on day, id');
});

it('sees that a script of another name has added to a table since it was last replaced', async () => {
  const table = await openTable();
  await table.deploy(WAYS.table);
  await table.run(day(1));
  await table.deploy({ 'd/fill.sql': WAYS.append });
  await table.run(day(2));
  await table.deploy(WAYS.table);
  expect(await table.run(day(3))).toContain('a script or a step');
});

it('replaces a table that a later job of each run amends', async () => {
  const table = await openTable();
  await table.deploy({ 'd/t.sql': SELECT, 'd/amend.sql': job('after: d.t', 'UPDATE d.t SET id = 0 WHERE TRUE') });
  await table.run(day(1));
  await table.unlabel();
  expect([await table.run(day(2), day(3)), await table.rows('day, id')]).toEqual([undefined, [`${day(3)} 0`]]);
});

it('stops a run of an older revision that would replace what a newer one has kept', async () => {
  const table = await openTable();
  await table.deploy(job("wait: [{flag: 'gs://other/go'}]", SELECT));
  await table.run(day(1));
  await table.deploy(WAYS.partition);
  await table.run(day(2), day(3));
  await table.world.raise('other', 'go');
  expect((await table.failureOf(day(1)))!.message).toContain('older revision');
  await table.follow(day(1));
  expect(await table.rows('day')).toEqual(DAYS);
});

it('keeps no rows while a run of an older revision is still replacing the table', async () => {
  const table = await openTable();
  const { world } = table;
  await table.deploy(SELECT);
  await table.run(day(1));
  world.warehouse.fateOf = ({ step }) => (step === 'write' ? { takesMs: 20 * MINUTE } : undefined);
  await startRun(world.ports, { pipeline: 'p', run: day(2) }, { by });
  await world.drain(() => world.warehouse.jobs.length === 2);
  const held = world.queue.splice(0);
  await table.deploy(WAYS.partition);
  await table.run(day(3));
  world.queue.push(...held);
  await world.pass(30 * MINUTE);
  expect(await table.rows('day')).toEqual([day(2), day(3)]);
});

describe('a table that no record knows', () => {
  const TWO_DAYS = "SELECT DATE '2026-11-01' + n AS day, 1 AS id FROM UNNEST([0, 1]) AS n";
  const ONE = 'SELECT @run_date AS day, 1 AS id';
  it.each([
    [`PARTITION BY day AS ${TWO_DAYS}`, job('partition_by: day', ONE), '2 days of day'],
    [
      `PARTITION BY day OPTIONS (require_partition_filter = TRUE) AS ${TWO_DAYS}`,
      job('partition_by: day', ONE),
      '2 days',
    ],
    [`AS ${TWO_DAYS}`, 'SELECT 1 AS id', '2 days of day'],
    ['AS SELECT 1 AS id', ONE, 'no record of'],
    [`AS ${TWO_DAYS}`, job('write: merge\nkey: id', ONE), '1 repeated value of id'],
    ['AS SELECT 1 AS id', job(PARTITION, ONE), 'no column day'],
    [`AS ${TWO_DAYS}`, TWO_DAYS, undefined],
    ['AS SELECT 1 AS id, CURRENT_TIMESTAMP() AS built', 'SELECT 2 AS id', undefined],
    ['(day DATE)', ONE, undefined],
    [`AS ${TWO_DAYS}`, job(PARTITION, ONE), undefined],
  ])('made %s meets %s', async (made, sql, problem) => {
    const table = await openTable();
    await table.world.rows(`CREATE TABLE d.t ${made}`);
    const count = await table.world.warehouse.countRows('d.t');
    await table.deploy(sql);
    expect(await table.run(day(1))).toEqual(problem && expect.stringContaining(problem));
    if (problem) expect(await table.world.warehouse.countRows('d.t')).toBe(count);
  });
});

describe('an ingest', () => {
  const ingest = (more: string, columns = '{id: INT64}') => ({
    'pipeline.yaml': `timezone: UTC\ningest:\n  d.t: {files: 'in/{date}.csv', columns: ${columns}${more}}`,
  });
  async function loaded() {
    const table = await openTable();
    for (const n of [1, 2, 3]) await table.world.objects.raw.write(`in/${day(n)}.csv`, `id,code\n${n},${n}\n`);
    await table.deploy(ingest(''));
    await table.run(day(1), day(2));
    return table;
  }

  it.each([ingest(', write: table'), { 'd/t.sql': 'SELECT 1 AS id' }])('keeps its rows from %j', async (files) => {
    const table = await loaded();
    await table.deploy(files);
    expect(await table.run(day(3))).toContain("an ingest that keeps each run's rows");
    expect(await table.rows('id')).toEqual(['1', '2']);
  });

  it('moves a renamed column', async () => {
    const table = await loaded();
    await table.deploy(ingest('', '{code: INT64}'));
    expect(await table.run(day(3))).toContain('renamed: {id: code}');
    await table.deploy(ingest(', renamed: {id: code}', '{code: INT64}'));
    expect([await table.run(day(3)), await table.rows('code')]).toEqual([undefined, ['1', '2', '3']]);
  });

  it('is loaded again whole after a drop', async () => {
    const table = await loaded();
    await table.world.rows('DROP TABLE d.t');
    expect(await table.run(day(3))).toContain('lacks the rows of 2 runs');
    await table.follow(day(3));
    expect(await table.rows('id')).toEqual(['1', '2', '3']);
  });

  it('stages rows for a protected table under a row policy', async () => {
    const table = await loaded();
    await table.world.rows("CREATE ROW ACCESS POLICY r ON d.t GRANT TO ('user:a@example.com') FILTER USING (TRUE)");
    await table.deploy(ingest(', checks: {row_count: 5}'));
    const [staged] = /staging\.\w+/.exec((await table.run(day(3)))!)!;
    const { warehouse } = table.world;
    expect([(await warehouse.describe(staged))!.rowPolicies, await warehouse.countRows(staged)]).toEqual([
      ['noroshi_only'],
      1,
    ]);
  });
});

it('a protected table that is edited into a view keeps its rows, and the view goes under another name', async () => {
  const table = await openTable();
  await table.deploy(WAYS.partition);
  await table.run(day(1), day(2));
  await table.world.rows("CREATE ROW ACCESS POLICY r ON d.t GRANT TO ('user:a@example.com') FILTER USING (TRUE)");
  await table.deploy(WAYS.view);
  expect(await table.run(day(3))).toMatch(/write the view under another name$/);
  expect((await table.failureOf(day(3)))!.remedy).toBeUndefined();
  await table.deploy({ 'd/v.sql': WAYS.view });
  await table.run(day(4));
  expect([await table.rows('id'), await table.world.rows('SELECT id FROM d.v')]).toEqual([['1', '2'], [[9]]]);
});
