import { describe, expect, it } from 'vitest';
import { touchFlag } from '../../lib/engine/operations/mark.ts';
import { startBackfill } from '../../lib/engine/operations/pipelines.ts';
import { explain } from '../../lib/engine/why.ts';
import { by, HOUR, MINUTE, openWorld, partitioned, withHeader } from './world.ts';

const DAY = '2027-01-03';

describe('a foreign flag', () => {
  const files = {
    'pipeline.yaml': 'schedule: "0 3 * * *"\ndeadline: 2h',
    'd/t.sql': withHeader('wait: [{flag: "gs://partner/done/{date}"}]', 'SELECT 1 AS n'),
  };

  it('that misses the deadline is named in one alert, and still starts the job when it comes', async () => {
    const world = await openWorld({ p: files });
    await world.tick('p', `${DAY}T03:00Z`);
    await world.pass(5 * HOUR, 5 * MINUTE);
    expect(world.alerts('overdue').map(({ message }) => message)).toEqual([
      expect.stringContaining(`gs://partner/done/${DAY}`),
    ]);
    await world.raise('partner', `done/${DAY}`);
    expect(await world.states('p', DAY)).toEqual({ 'd.t': 'succeeded 1' });
    expect(await world.records.list({ group: 'attention' })).toEqual([]);
  });

  it('is found without its event, and so is a new version of it', async () => {
    const world = await openWorld({ p: files });
    await world.tick('p', `${DAY}T03:00Z`);
    await world.raise('partner', `done/${DAY}`, { eventIsLost: true });
    await world.pass(2 * MINUTE);
    expect(await world.states('p', DAY)).toEqual({ 'd.t': 'succeeded 1' });
    await world.raise('partner', `done/${DAY}`, { eventIsLost: true });
    await world.pass(3 * HOUR, 5 * MINUTE);
    expect(await world.states('p', DAY)).toEqual({ 'd.t': 'succeeded 2' });
    expect(world.alerts('overdue')).toEqual([]);
  });

  it('that is replaced while the job runs leaves that attempt without a flag', async () => {
    const world = await openWorld({ p: files });
    await world.raise('partner', `done/${DAY}`);
    world.warehouse.fateOf = ({ labels }) => {
      if (labels.noroshi_attempt === '1') void world.objects.bucket('partner').write(`done/${DAY}`, '');
      return undefined;
    };
    await world.run('p', DAY);
    expect((await world.jobs('p', DAY))['d.t'].record!.history.map(({ outcome }) => outcome)).toEqual([
      'superseded',
      'succeeded',
    ]);
  });
});

describe('another pipeline', () => {
  const pipelines = (upstreamAt: string) => ({
    a: {
      'pipeline.yaml': `schedule: "${upstreamAt} * * *"`,
      'a/t.sql': partitioned('SELECT @run_date AS day FROM source.t'),
    },
    b: {
      'pipeline.yaml': 'schedule: "0 3 * * *"',
      'b/t.sql': partitioned('SELECT day FROM a.t WHERE day = @run_date'),
      'b/u.sql': 'SELECT * FROM b.t',
    },
  });

  it('is still found after it moves from 02:00 to 03:30', async () => {
    const world = await openWorld(pipelines('0 2'));
    await world.rows('CREATE TABLE source.t AS SELECT 1 AS n');
    await world.deploy({ a: pipelines('30 3').a });
    await world.tick('b', `${DAY}T03:00Z`);
    const [cause] = await explain(world.ports, [{ pipeline: 'b', run: DAY, job: 'b.u' }]);
    expect(cause).toMatchObject({ message: `a ${DAY} is not due until ${DAY}T03:30:00.000Z` });
    await world.tick('a', `${DAY}T03:30Z`);
    expect(await world.states('b', DAY)).toEqual({ 'b.t': 'succeeded 1', 'b.u': 'succeeded 1' });
  });

  it('is traced as the cause, and one message there sets its readers going', async () => {
    const world = await openWorld(pipelines('0 2'));
    await world.tick('a', `${DAY}T02:00Z`);
    await world.tick('b', `${DAY}T03:00Z`);
    const causes = await explain(world.ports, [{ pipeline: 'b', run: DAY, job: 'b.u' }]);
    expect(causes).toMatchObject([
      { pipeline: 'a', job: 'a.t', remedy: { kind: 'retry' }, via: [{ job: 'b.u' }, { job: 'b.t' }] },
    ]);
    await world.rows('CREATE TABLE source.t AS SELECT 1 AS n');
    await world.send('jobs', world.alerts('failed')[0].recover!.data);
    expect(await world.rows('SELECT day FROM b.u')).toEqual([[DAY]]);
  });

  it("can be stood in for by an empty object, until its job's own flag replaces that", async () => {
    const world = await openWorld(pipelines('0 2'));
    await world.rows('CREATE TABLE a.t (day DATE); CREATE TABLE source.t AS SELECT 1 AS n');
    await world.run('b', DAY);
    await touchFlag(world.ports, `flags/a/${DAY}/a.t`);
    await world.drain();
    expect(await world.states('b', DAY)).toEqual({ 'b.t': 'succeeded 1', 'b.u': 'succeeded 1' });
    await world.run('a', DAY);
    expect(await world.states('b', DAY)).toEqual({ 'b.t': 'succeeded 2', 'b.u': 'succeeded 2' });
  });
});

it('joins hours into days into a month, across a change of the clocks', async () => {
  const zone = 'timezone: Europe/London\nlag: 1';
  const script = (wait: string) => withHeader(`idempotent: true\n${wait}`, 'DECLARE n INT64; SET n = 1;');
  const world = await openWorld({
    hourly: { 'pipeline.yaml': `${zone}\nschedule: "0 * * * *"`, 'h/t.sql': script('') },
    daily: {
      'pipeline.yaml': `${zone}\nschedule: "0 1 * * *"\nstart: 2026-10-24`,
      'd/t.sql': script('wait: [{job: hourly/h.t}]'),
    },
    monthly: { 'pipeline.yaml': `${zone}\nschedule: "0 4 1 * *"`, 'm/t.sql': script('wait: [{job: daily/d.t}]') },
  });
  await world.run('monthly', '2026-10');
  await startBackfill(world.ports, 'daily', { by, from: '2026-10-24', to: '2026-10-31' });
  await startBackfill(world.ports, 'hourly', { by, from: '2026-10-24T0000+0100', to: '2026-10-31T2200+0000' });
  await world.drain();
  expect(await world.states('monthly', '2026-10')).toEqual({ 'm.t': 'waiting 0' });
  await world.run('hourly', '2026-10-31T2300+0000');
  expect(await world.states('monthly', '2026-10')).toEqual({ 'm.t': 'succeeded 1' });
  expect(Object.keys((await world.jobs('daily', '2026-10-25'))['d.t'].record!.consumed!)).toHaveLength(25);
});

it('waits for the previous run of a job that reads its own table, and redoes later runs after it', async () => {
  const total =
    'SELECT @run_date AS day, (SELECT n FROM source.t) + IFNULL(MAX(total), 0) AS total FROM d.t WHERE day = DATE_SUB(@run_date, INTERVAL 1 DAY)';
  const world = await openWorld({ p: { 'd/t.sql': partitioned(total) } });
  await world.rows('CREATE TABLE d.t (day DATE, total INT64); CREATE TABLE source.t AS SELECT 1 AS n');
  for (const day of ['2027-01-01', '2027-01-03']) await world.run('p', day);
  expect(await world.states('p', '2027-01-03')).toEqual({ 'd.t': 'waiting 0' });
  await world.run('p', '2027-01-02');
  expect(await world.rows('SELECT total FROM d.t ORDER BY day')).toEqual([[1], [2], [3]]);
  await world.rows('UPDATE source.t SET n = 10 WHERE TRUE');
  await world.run('p', '2027-01-02');
  expect(await world.rows('SELECT total FROM d.t ORDER BY day')).toEqual([[1], [11], [21]]);
});

it('waits, through a view, for the table behind it', async () => {
  const world = await openWorld({
    a: {
      'pipeline.yaml': '',
      'a/t.sql': partitioned('SELECT @run_date AS day'),
      'a/v.sql': withHeader('write: view', 'SELECT day FROM a.t'),
    },
    b: { 'pipeline.yaml': '', 'b/t.sql': 'SELECT day FROM a.v' },
  });
  await world.run('a', '2027-01-02');
  await world.run('b', DAY);
  expect(await world.states('b', DAY)).toEqual({ 'b.t': 'waiting 0' });
  await world.run('a', DAY);
  expect(await world.rows('SELECT day FROM b.t ORDER BY day')).toEqual([['2027-01-02'], [DAY]]);
});
