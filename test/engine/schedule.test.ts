import { describe, expect, it } from 'vitest';
import { cancelBackfill, pausePipeline, resumePipeline, startBackfill } from '../../lib/engine/operations/pipelines.ts';
import { retryRun } from '../../lib/engine/operations/runs.ts';
import { by, MINUTE, openWorld, partitioned, withHeader } from './world.ts';

const DAILY = 'timezone: Asia/Tokyo\nschedule: "0 3 * * *"';
const TODAY = partitioned('SELECT @run_date AS day');

describe('ticks', () => {
  it('open a run once, and running it again by hand replaces its partition', async () => {
    const world = await openWorld({ p: { 'pipeline.yaml': DAILY, 'd/t.sql': TODAY } });
    await world.tick('p', '2027-01-03T03:00+09:00');
    await world.tick('p', '2027-01-03T03:01+09:00');
    expect(await world.states('p', '2027-01-03')).toEqual({ 'd.t': 'succeeded 1' });
    await world.run('p', '2027-01-03');
    expect(await world.states('p', '2027-01-03')).toEqual({ 'd.t': 'succeeded 2' });
    expect(await world.rows('SELECT day FROM d.t')).toEqual([['2027-01-03']]);
  });

  it('begin on the day of a deploy made just after midnight in Tokyo', async () => {
    const world = await openWorld({ p: { 'pipeline.yaml': DAILY, 'd/t.sql': TODAY } }, '2027-06-29T00:32+09:00');
    await world.tick('p', '2027-06-29T02:59+09:00');
    expect(await world.runs('p')).toEqual([]);
    await world.tick('p', '2027-06-29T03:00+09:00');
    expect(await world.runs('p')).toEqual(['2027-06-29']);
  });

  it('are made up for by the sweep when they are lost', async () => {
    const world = await openWorld(
      { p: { 'pipeline.yaml': `${DAILY}\ncatch_up: 0`, 'd/t.sql': TODAY } },
      '2027-01-03T02:58+09:00',
    );
    await world.pass(4 * MINUTE);
    expect(await world.flags()).toEqual(['p/2027-01-03/d.t']);
  });

  it('run again a period that a person ran before it was due', async () => {
    const world = await openWorld({ p: { 'pipeline.yaml': DAILY, 'd/t.sql': TODAY } });
    await world.run('p', '2027-01-03');
    await world.tick('p', '2027-01-03T03:00+09:00');
    expect(await world.states('p', '2027-01-03')).toEqual({ 'd.t': 'succeeded 2' });
  });

  it.each([
    [0, [], 5],
    [1, ['17'], 4],
    [5, ['13', '14', '15', '16', '17'], 0],
  ])('after a pause of five hours and catch_up: %i', async (catchUp, hours, skipped) => {
    const world = await openWorld(
      { p: { 'pipeline.yaml': `schedule: "0 * * * *"\ncatch_up: ${catchUp}`, 'd/t.sql': 'SELECT 1 AS n' } },
      '2027-01-02T12:30Z',
    );
    await pausePipeline(world.ports, 'p', by);
    for (let hour = 13; hour <= 17; hour++) await world.tick('p', `2027-01-02T${hour}:00Z`);
    await world.pass(10 * MINUTE);
    expect(await world.runs('p')).toEqual([]);
    await resumePipeline(world.ports, 'p');
    await world.drain();
    expect(await world.runs('p')).toEqual(hours.map((hour) => `2027-01-02T${hour}00+0000`));
    const listed = world.records.value('pipeline|p').skipped;
    expect(listed).toEqual(
      skipped > 0 ? [{ from: '2027-01-02T1300+0000', to: `2027-01-02T${12 + skipped}00+0000`, count: skipped }] : [],
    );
    expect(world.alerts('skipped')).toHaveLength(listed.length);
  });
});

describe("a run's time", () => {
  it('stays the same in a retry days later', async () => {
    const sql = partitioned("SELECT CURRENT_DATE('Asia/Tokyo') AS day, n FROM source.t");
    const world = await openWorld({ p: { 'pipeline.yaml': DAILY, 'd/t.sql': sql } }, '2027-03-21T00:00+09:00');
    await world.tick('p', '2027-03-21T03:00+09:00');
    await world.rows('CREATE TABLE source.t AS SELECT 1 AS n');
    await world.tick('p', '2027-03-22T03:00+09:00');
    await world.rows('UPDATE source.t SET n = 2 WHERE TRUE');
    world.clock.time = Date.parse('2027-03-25T01:00+09:00');
    await retryRun(world.ports, { pipeline: 'p', run: '2027-03-21' }, { by });
    await world.drain();
    expect(await world.rows('SELECT day, n FROM d.t ORDER BY day')).toEqual([
      ['2027-03-21', 2],
      ['2027-03-22', 1],
    ]);
  });

  it("is cut at the pipeline's midnight", async () => {
    const rows = "UNNEST([TIMESTAMP '2027-01-14 23:59:00+09', TIMESTAMP '2027-01-15 00:00:00+09'])";
    const sql = `SELECT moment, @period_start AS start FROM ${rows} AS moment WHERE moment >= @period_start AND moment < @period_end`;
    const world = await openWorld({
      p: { 'pipeline.yaml': DAILY, 'd/t.sql': withHeader('write: partition\npartition_by: moment', sql) },
    });
    await world.run('p', '2027-01-15');
    expect(await world.rows('SELECT * FROM d.t')).toEqual([['2027-01-14T15:00:00Z', '2027-01-14T15:00:00Z']]);
  });
});

describe('a backfill', () => {
  const script = withHeader('idempotent: true', 'DECLARE day DATE DEFAULT @run_date; SELECT day;');
  const busyRuns = (world) =>
    new Set(
      [...world.records.stored.values()]
        .filter(({ value }) => value.state === 'queued' || value.live)
        .map(({ value }) => value.run),
    );

  it("runs a year four at a time, and does not starve today's run", async () => {
    const world = await openWorld({ p: { 'pipeline.yaml': `${DAILY}\nmax_running: 3`, 'd/t.sql': script } });
    await startBackfill(world.ports, 'p', { by, from: '2023-01-01', to: '2023-12-31', parallel: 4 });
    let most = 0;
    const watch = (jobs: number) => () => {
      most = Math.max(most, world.records.value('backfill|p').active.length);
      expect(busyRuns(world).size).toBeLessThanOrEqual(3);
      return world.warehouse.jobs.length >= jobs;
    };
    await world.drain(watch(100));
    world.clock.time = Date.parse('2027-01-03T03:00+09:00');
    await world.ports.bus.publish('events', { data: '{"tick":"p"}', attributes: {} });
    await world.drain(watch(Infinity));
    const order = world.warehouse.jobs.map(({ request }) => request.labels.noroshi_run);
    expect([order.length, new Set(order).size, most]).toEqual([366, 366, 4]);
    // Three jobs hold slots when the tick is sent, and each hands its slot on before the tick is handled.
    expect(order.indexOf('2027-01-03')).toBeLessThanOrEqual(100 + 3 + 3);
  });

  it('goes on past a failure, and when asked again repeats only that', async () => {
    const world = await openWorld({ p: { 'd/t.sql': TODAY } });
    world.warehouse.fateOf = ({ labels }) =>
      labels.noroshi_run === '2026-01-02' && labels.noroshi_attempt === '1' ? { fails: 'permanent' } : undefined;
    const backfill = async (options = {}) => {
      await startBackfill(world.ports, 'p', { by, from: '2026-01-01', to: '2026-01-03', parallel: 1, ...options });
      await world.drain();
      return Promise.all((await world.runs('p')).map(async (run) => (await world.states('p', run))['d.t']));
    };
    expect(await backfill()).toEqual(['succeeded 1', 'failed 1', 'succeeded 1']);
    expect(await backfill()).toEqual(['succeeded 1', 'succeeded 2', 'succeeded 1']);
    expect(await backfill()).toEqual(['succeeded 2', 'succeeded 3', 'succeeded 2']);
    expect(await backfill({ to: '2026-01-04', missing: true })).toEqual([
      'succeeded 2',
      'succeeded 3',
      'succeeded 2',
      'succeeded 1',
    ]);
  });

  it('runs a job that is new since a run succeeded, and no other, when asked for what is missing', async () => {
    const world = await openWorld({ p: { 'd/t.sql': 'SELECT 1 AS n' } });
    await world.run('p', '2026-01-01');
    await world.deploy({ p: { 'd/t.sql': 'SELECT 2 AS n', 'd/new.sql': 'SELECT n FROM d.t' } });
    await startBackfill(world.ports, 'p', { by, from: '2026-01-01', to: '2026-01-01', missing: true });
    await world.drain();
    expect(await world.states('p', '2026-01-01')).toEqual({ 'd.t': 'succeeded 1', 'd.new': 'succeeded 1' });
  });

  it('opens no more once it is cancelled, and refuses another range until then', async () => {
    const world = await openWorld({ p: { 'd/t.sql': script } });
    await startBackfill(world.ports, 'p', { by, from: '2026-01-01', to: '2026-12-31', parallel: 2 });
    await world.drain(() => world.warehouse.jobs.length >= 3);
    await expect(startBackfill(world.ports, 'p', { by, from: '2025-01-01', to: '2025-01-02' })).rejects.toThrow(
      'is being backfilled',
    );
    await cancelBackfill(world.ports, 'p', by);
    await world.pass(5 * MINUTE);
    expect(world.warehouse.jobs).toHaveLength(3);
  });
});
