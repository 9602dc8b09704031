import { describe, expect, it } from 'vitest';
import { cancelBackfill } from '../../lib/engine/operations/pipelines.ts';
import { cancelRun, rerunJob, retryRun } from '../../lib/engine/operations/runs.ts';
import { byDay, day, lastDays, openWithEvents } from './ranges-world.ts';
import { by, MINUTE, partitioned, withHeader } from './world.ts';

const upTo = (n: number) => Array.from({ length: n }, (_, at) => at + 1);
const all = (n: number, value: unknown) => Array.from({ length: n }, () => value);
const TOTAL = 'SELECT SUM(v) AS v FROM m.b';

describe('a backfill of jobs with batch', () => {
  it('sends one query for each batch, and gives every period its flag', async () => {
    const world = await openWithEvents({
      p: { 'm/a.sql': byDay('raw.events', 'batch: 5'), 'm/b.sql': byDay('m.a', 'batch: 3') },
    });
    await world.backfill('p', 1, 12);
    expect(await world.values('m.b')).toEqual(upTo(12));
    expect(world.queried('m.a')).toEqual([1, 6, 11]);
    expect(world.queried('m.b')).toEqual([1, 4, 6, 9, 11]);
    expect(await world.flags()).toHaveLength(24);
    expect(world.attempts('m.b')).toEqual(all(12, 1));
    expect(world.records.value('backfill|p')).toMatchObject({ finished: 12, troubled: 0, active: [] });
  });

  it('fills its batches below a job that goes day by day, and feeds the windows below them', async () => {
    const world = await openWithEvents({
      p: { 'm/a.sql': byDay('raw.events'), 'm/b.sql': byDay('m.a', 'batch: 30'), 'm/c.sql': lastDays('m.b', 2) },
    });
    await world.backfill('p', 1, 6, { parallel: 2 });
    expect(world.queried('m.b')).toEqual([1]);
    expect(await world.values('m.c')).toEqual([1, 3, 5, 7, 9, 11]);
    expect(world.attempts('m.c')).toEqual(all(6, 1));
  });

  it('fails only the day whose rows are bad, and goes on from there when it is asked again', async () => {
    const world = await openWithEvents({
      p: { 'm/a.sql': byDay('raw.events', 'batch: 30'), 'm/b.sql': byDay('m.a', 'batch: 30') },
    });
    await world.setSource(8, -1);
    await world.backfill('p', 1, 30);
    expect(await world.values('m.b')).toEqual(upTo(30).filter((n) => n !== 8));
    expect(world.alerts('failed').map(({ run }) => run)).toEqual([day(8)]);
    expect(world.queried('m.a')).toHaveLength(1 + 10 + 3);
    expect(world.queried('m.b')).toEqual([1, 9]);

    await world.setSource(8, 8);
    await world.backfill('p', 1, 30);
    expect(await world.values('m.b')).toEqual(upTo(30));
    expect(world.queried('m.b')).toEqual([1, 9, 8]);
  });

  it('tries a batch again after a transient error', async () => {
    const world = await openWithEvents({ p: { 'm/a.sql': byDay('raw.events', 'batch: 9') } });
    world.warehouse.fateOf = () => (world.warehouse.jobs.length === 0 ? { fails: 'transient' } : undefined);
    await world.backfill('p', 1, 6);
    await world.pass(2 * MINUTE);
    expect(await world.values('m.a')).toEqual(upTo(6));
    expect(world.queried('m.a').length).toBeLessThanOrEqual(3);
  });

  it('leaves out of its batch a day that waits for a flag', async () => {
    const wait = 'batch: 9\nwait: [{flag: "gs://partner/{date}"}]';
    const world = await openWithEvents({ p: { 'm/a.sql': byDay('raw.events', wait) } });
    for (const n of [1, 2, 4, 5]) await world.raise('partner', day(n));
    await world.backfill('p', 1, 5);
    expect(await world.values('m.a')).toEqual([1, 2, 4, 5]);
    await world.raise('partner', day(3));
    expect(world.queried('m.a')).toEqual([1, 4, 3]);
  });

  it('runs a day alone when a person asks for it', async () => {
    const world = await openWithEvents({
      p: { 'm/a.sql': byDay('raw.events', 'batch: 9'), 'm/b.sql': byDay('m.a', 'batch: 9') },
    });
    await world.backfill('p', 1, 4);
    for (const n of [2, 3]) await world.setSource(n, 100);
    await rerunJob(world.ports, { pipeline: 'p', run: day(2), job: 'm.a' }, { by });
    await world.drain();
    expect(await world.values('m.b')).toEqual([1, 100, 3, 4]);
  });

  it('goes on without the run that led a batch and was cancelled', async () => {
    const world = await openWithEvents({ p: { 'm/a.sql': byDay('raw.events', 'batch: 9') } });
    world.warehouse.fateOf = () => (world.warehouse.jobs.length === 0 ? { takesMs: 20 * MINUTE } : undefined);
    await world.start('p', 1, 4);
    await world.drain(() => world.warehouse.jobs.length > 0);
    expect(world.statesOf('m.a')).toEqual(all(4, 'running'));
    await cancelRun(world.ports, { pipeline: 'p', run: day(1) }, { by });
    await world.drain();
    expect(world.statesOf('m.a')).toEqual(['cancelled', ...all(3, 'succeeded')]);
    expect(await world.values('m.a')).toEqual([2, 3, 4]);
  });

  it('stops whole when the backfill is cancelled', async () => {
    const world = await openWithEvents({ p: { 'm/a.sql': byDay('raw.events', 'batch: 9') } });
    world.warehouse.fateOf = () => ({ takesMs: 20 * MINUTE });
    await world.start('p', 1, 4);
    await world.drain(() => world.warehouse.jobs.length > 0);
    await cancelBackfill(world.ports, 'p', by);
    await world.drain();
    expect(world.statesOf('m.a')).toEqual(all(4, 'cancelled'));
    expect(world.queried('m.a')).toEqual([1]);
  });

  it('names the failed day that holds up the batches after it', async () => {
    const world = await openWithEvents({ p: { 'm/a.sql': byDay('raw.events', 'batch: 3\nlookback: 1') } });
    await world.setSource(3, -1);
    await world.backfill('p', 1, 6);
    expect(await world.why('p', 6, 'm.a')).toMatchObject([{ run: day(3), remedy: { kind: 'retry' } }]);
    await world.setSource(3, 3);
    await retryRun(world.ports, { pipeline: 'p', run: day(3) }, { by });
    await world.drain();
    expect(await world.values('m.a')).toEqual(upTo(6));
    expect(world.queried('m.a').slice(-2)).toEqual([3, 4]);
  });

  it('takes a script and a merge too', async () => {
    const range = 'FROM raw.events WHERE day BETWEEN @start_date AND @end_date';
    const world = await openWithEvents({
      p: {
        'm/merged.sql': withHeader('write: merge\nkey: day\nbatch: 9', `SELECT day, v ${range}`),
        'm/scripted.sql': withHeader(
          'batch: 9',
          `CREATE TABLE IF NOT EXISTS m.scripted (day DATE, v INT64);
           DELETE m.scripted WHERE day BETWEEN @start_date AND @end_date; INSERT m.scripted SELECT day, v ${range}`,
        ),
      },
    });
    await world.backfill('p', 1, 5);
    for (const job of ['m.merged', 'm.scripted']) {
      expect(await world.values(job)).toEqual(upTo(5));
      expect(world.queried(job)).toEqual([1]);
    }
  });
});

describe('a table that does not depend on the period', () => {
  const RATED = partitioned(
    'SELECT day, v * rate AS v FROM raw.events, m.doubled WHERE day BETWEEN @start_date AND @end_date',
  );
  const RATES = { 'm/rate.sql': 'SELECT 1 AS one', 'm/doubled.sql': 'SELECT 2 * one AS rate FROM m.rate' };

  it('is built once in a backfill if nothing that it reads does either', async () => {
    const world = await openWithEvents({ p: { ...RATES, 'm/b.sql': RATED } });
    await world.backfill('p', 1, 10);
    expect(await world.values('m.b')).toEqual(upTo(10).map((n) => 2 * n));
    expect([world.queried('m.rate'), world.queried('m.doubled')]).toEqual([[1], [1]]);
    expect((await world.jobs('p', day(9)))['m.rate']).toMatchObject({ state: 'succeeded', reused: true });

    await world.backfill('p', 1, 10);
    await world.run('p', day(7));
    // Nothing has changed for the second backfill, and a person's run always builds.
    expect(world.queried('m.doubled')).toEqual([1, 7]);
  });

  it('is built once, at the end, if it only sums up the days', async () => {
    const world = await openWithEvents({
      p: { 'm/b.sql': byDay('raw.events'), 'm/total.sql': TOTAL, 'm/twice.sql': 'SELECT 2 * v AS v FROM m.total' },
    });
    await world.backfill('p', 1, 10);
    expect(await world.rows('SELECT v FROM m.twice')).toEqual([[110]]);
    expect([world.queried('m.total'), world.queried('m.twice')]).toEqual([[1], [1]]);
    expect(world.statesOf('m.twice')).toEqual(all(10, 'succeeded'));
    expect(world.records.value('backfill|p')).toMatchObject({ finished: 10, active: [] });
  });

  it('is not built early while the runs take turns at another table', async () => {
    const held = 'SELECT day, v FROM raw.events WHERE day = @run_date';
    const world = await openWithEvents({ p: { 'm/a.sql': held, 'm/b.sql': byDay('m.a'), 'm/total.sql': TOTAL } });
    await world.backfill('p', 1, 8);
    expect(await world.rows('SELECT v FROM m.total')).toEqual([[36]]);
    expect(world.queried('m.total')).toEqual([1]);
  });

  it('is built before each job that needs it, with that job’s day in it', async () => {
    const newest = partitioned(
      'SELECT @run_date AS day, day >= @run_date AS v FROM m.newest',
      'windows: {m.newest: present}',
    );
    const world = await openWithEvents({
      p: { 'm/b.sql': byDay('raw.events'), 'm/newest.sql': 'SELECT MAX(day) AS day FROM m.b', 'm/c.sql': newest },
    });
    await world.backfill('p', 1, 8);
    expect(await world.values('m.c')).toEqual(all(8, true));
    expect(world.queried('m.newest').length).toBeLessThanOrEqual(3);
  });

  it('is built for the days that a cancelled backfill has done', async () => {
    const world = await openWithEvents({ p: { 'm/b.sql': byDay('raw.events'), 'm/total.sql': TOTAL } });
    await world.start('p', 1, 10, { parallel: 1 });
    await world.drain(() => world.records.value('backfill|p').finished === 3);
    await cancelBackfill(world.ports, 'p', by);
    await world.drain();
    expect(await world.rows('SELECT v FROM m.total')).toEqual([[6]]);
  });

  it('is one incident when it fails', async () => {
    const world = await openWithEvents({
      p: { 'm/b.sql': byDay('raw.events'), 'm/total.sql': withHeader('checks: {row_count: {min: 2}}', TOTAL) },
    });
    await world.backfill('p', 1, 6);
    expect(world.statesOf('m.total')).toEqual(all(6, 'failed'));
    expect(new Set(world.alerts('failed').map(({ incident }) => incident)).size).toBe(1);
    expect(world.records.value('backfill|p').troubled).toBeGreaterThan(0);
  });

  it('is checked in every run if one of its checks names the period', async () => {
    const check = 'checks: {sql: {has_day: "SELECT 1 FROM this WHERE day < @run_date"}}';
    const world = await openWithEvents({
      p: { 'm/b.sql': byDay('raw.events'), 'm/newest.sql': withHeader(check, 'SELECT MAX(day) AS day FROM m.b') },
    });
    await world.backfill('p', 1, 3);
    const checked = world.warehouse.jobs.filter(({ step }) => /check|verify/.test(step));
    expect(checked.map(({ request }) => request.labels.noroshi_run)).toEqual(
      expect.arrayContaining([1, 2, 3].map(day)),
    );
  });
});

describe('a backfill of some jobs', () => {
  const FILES = { 'm/a.sql': byDay('raw.events'), 'm/b.sql': byDay('m.a', 'batch: 9') };

  it('fills a new job, and runs no other', async () => {
    const world = await openWithEvents({ p: { 'm/a.sql': FILES['m/a.sql'] } });
    await world.backfill('p', 1, 4);
    await world.deploy({ p: FILES });
    await world.backfill('p', 1, 4, { only: ['m.b'] });
    expect(await world.values('m.b')).toEqual(upTo(4));
    expect([world.queried('m.a').length, world.queried('m.b')]).toEqual([4, [1]]);
  });

  it('leaves the others to a later one with --missing', async () => {
    const world = await openWithEvents({ p: FILES });
    await world.backfill('p', 1, 4, { only: ['m.a'] });
    expect(world.statesOf('m.b')).toEqual(all(4, 'skipped'));
    await world.backfill('p', 1, 5, { missing: true });
    expect(await world.values('m.b')).toEqual(upTo(5));
    expect(world.attempts('m.a')).toEqual(all(5, 1));
  });

  it('is not taken for one of other jobs that is under way', async () => {
    const world = await openWithEvents({ p: FILES });
    await world.start('p', 1, 4, { only: ['m.a'] });
    await expect(world.start('p', 1, 4)).rejects.toThrow('with --select m.a');
  });
});

it('a deploy under a backfill does not repeat a failed script that has appended', async () => {
  const script = `CREATE TABLE IF NOT EXISTS m.log (day DATE); INSERT m.log VALUES (@run_date); ASSERT @run_date != '${day(1)}';`;
  const waiting = (table: string) => byDay(table, 'wait: [{flag: "gs://partner/{date}"}]');
  const world = await openWithEvents({ p: { 'm/log.sql': script, 'm/a.sql': waiting('raw.events') } });
  await world.raise('partner', day(1));
  await world.backfill('p', 1, 2);
  await world.deploy({ p: { 'm/log.sql': script, 'm/a.sql': waiting('(SELECT day, 2 * v AS v FROM raw.events)') } });
  await world.raise('partner', day(2));
  await world.pass(2 * MINUTE);
  expect(await world.values('m.a')).toEqual([2, 4]);
  expect(await world.rows('SELECT day FROM m.log ORDER BY day')).toEqual([[day(1)], [day(2)]]);
});
