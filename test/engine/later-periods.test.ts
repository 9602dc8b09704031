import { describe, expect, it } from 'vitest';
import { rerunJob } from '../../lib/engine/operations/runs.ts';
import { objectMessage } from '../../lib/engine/rules/messages.ts';
import { day, openWithEvents } from './ranges-world.ts';
import { by, partitioned, withHeader } from './world.ts';

const DAILY = partitioned('SELECT day, 1 AS k, v FROM raw.events WHERE day = @run_date');
const sum = (from: string, more = '') => partitioned(`SELECT @run_date AS day, SUM(v) AS v FROM ${from}`, more);
const view = (sql: string) => withHeader('write: view', sql);
const WEEK = 'WHERE day > @run_date - 7';

async function open(pipelines: Record<string, Record<string, string>>) {
  const world = await openWithEvents(pipelines);
  return {
    ...world,
    async rerun(job: string, n: number, options = {}, pipeline = 'p') {
      await rerunJob(world.ports, { pipeline, run: day(n), job }, { by, ...options });
      await world.drain();
    },
    async drop(name: string, body: string) {
      world.clock.time++;
      await world.objects.raw.write(name, body);
      await world.ports.bus.publish('events', objectMessage('raw', name));
      await world.drain();
    },
  };
}

/** Each of `readers` sums all days so far, whose values are 1, 2 and 3 until the first is corrected to 11. */
async function expectRunningTotals(files: Record<string, string>, readers: Record<string, string>) {
  const paths = Object.entries(readers).map(([name, sql]) => [`r/${name}.sql`, sql]);
  const world = await open({ p: { 'm/a.sql': DAILY, ...files, ...Object.fromEntries(paths) } });
  const names = Object.keys(readers);
  const totals = async () =>
    Object.fromEntries(await Promise.all(names.map(async (name) => [name, await world.values(`r.${name}`)])));
  await world.backfill('p', 1, 3);
  expect(await totals()).toEqual(Object.fromEntries(names.map((name) => [name, [1, 3, 6]])));
  await world.setSource(1, 11);
  await world.rerun('m.a', 1);
  expect(await totals()).toEqual(Object.fromEntries(names.map((name) => [name, [11, 13, 16]])));
}

describe('a read with no upper bound', () => {
  it('sees no later day in a backfill or a correction, however it is written', () =>
    expectRunningTotals(
      { 'm/whole.sql': 'SELECT day, SUM(v) AS v FROM m.a GROUP BY day' },
      {
        week: sum(`m.a ${WEEK}`),
        everything: sum('`m.a`'),
        month: sum('m.a WHERE DATE_TRUNC(day, MONTH) = DATE_TRUNC(@run_date, MONTH)'),
        aliased: sum('m.a day WHERE day.k = 1'),
        implied: sum('m.a -- all of it\nWHERE a.k = 1'),
        sampled: sum('m.a AS s TABLESAMPLE SYSTEM (100 PERCENT)'),
        named: partitioned('WITH x AS (SELECT * FROM m.a) SELECT @run_date AS day, (SELECT SUM(v) FROM x) AS v'),
        piped: partitioned('FROM m.a |> AGGREGATE SUM(v) AS v |> EXTEND @run_date AS day'),
        rebuilt: sum(`m.whole ${WEEK}`),
        batched: partitioned(
          'SELECT day, (SELECT SUM(v) FROM m.a) AS v FROM UNNEST(GENERATE_DATE_ARRAY(@start_date, @end_date)) AS day',
          'batch: 10',
        ),
        appended: withHeader('write: append', 'SELECT @run_date AS day, SUM(v) AS v FROM m.a'),
        script: withHeader(
          'atomic: true\nidempotent: true',
          `CREATE TABLE IF NOT EXISTS r.script (day DATE, v INT64);
           DELETE r.script WHERE day = @run_date;
           INSERT r.script SELECT @run_date, SUM(v) FROM m.a`,
        ),
      },
    ));

  it('sees none through views, or through a table that holds one period', () =>
    expectRunningTotals(
      {
        'm/plain.sql': view('SELECT * -- every column\nFROM m.a'),
        'm/total.sql': view('WITH x AS (SELECT k, v FROM m.plain)\nSELECT k, SUM(v) AS v FROM x GROUP BY k'),
        'm/held.sql': `SELECT v FROM m.a ${WEEK}`,
      },
      { plain: sum(`m.plain ${WEEK}`), total: sum('m.total WHERE total.k = 1'), held: sum('m.held') },
    ));

  it.each(
    Object.entries({
      'an append': withHeader('write: append', 'SELECT v FROM raw.events WHERE day = @run_date'),
      'a merge by day': withHeader('write: merge\nkey: day', 'SELECT day, v FROM raw.events WHERE day = @run_date'),
      'a script that writes the day before': withHeader(
        'idempotent: true',
        `CREATE TABLE IF NOT EXISTS m.a (day DATE, v INT64);
      DELETE m.a WHERE day = @run_date - 1;
      INSERT m.a SELECT @run_date - 1, v FROM raw.events WHERE day = @run_date`,
      ),
    }),
  )('sees none of %s', (_, writer) => expectRunningTotals({ 'm/a.sql': writer }, { all: sum('m.a') }));

  it.each(['UTC', 'Asia/Tokyo'])('sees none by a column of any type, in %s', async (timezone) => {
    const types = ['DATE', 'DATETIME', 'TIMESTAMP'];
    const files = types.flatMap((type) => [
      [`m/${type}_a.sql`, partitioned(`SELECT * EXCEPT (d) FROM raw.${type}_rows WHERE d = @run_date`)],
      [`m/${type}_r.sql`, sum(`m.${type}_a`)],
    ]);
    const world = await open({ p: { 'pipeline.yaml': `timezone: ${timezone}`, ...Object.fromEntries(files) } });
    for (const type of types) {
      const value = type === 'TIMESTAMP' ? `TIMESTAMP(day, '${timezone}')` : `${type}(day)`;
      await world.rows(`CREATE TABLE raw.${type}_rows AS SELECT day AS d, ${value} AS day, v FROM raw.events`);
    }
    await world.backfill('p', 1, 3);
    for (const type of types) {
      await world.rerun(`m.${type}_r`, 2);
      expect([type, await world.values(`m.${type}_r`)]).toEqual([type, [1, 3, 6]]);
    }
  });

  it('sees all the runs that it waits for in another pipeline, and no later one', async () => {
    const world = await open({
      q: { 'pipeline.yaml': 'timezone: Asia/Tokyo', 'm/a.sql': DAILY },
      p: {
        'r/all.sql': sum('m.a'),
        'r/added.sql': withHeader('write: append', 'SELECT @run_date AS day, SUM(v) AS v FROM m.a'),
      },
    });
    await world.backfill('q', 1, 4);
    await world.backfill('p', 1, 2);
    // A day in UTC ends during Tokyo's next.
    expect([await world.values('r.all'), await world.values('r.added')]).toEqual([
      [3, 6],
      [3, 6],
    ]);
  });

  it('sees no later hour of its own day', async () => {
    const hourly = (sql: string) => withHeader('write: partition\npartition_by: {column: at_hour, unit: hour}', sql);
    const world = await open({
      p: {
        'pipeline.yaml': 'period: hour',
        'm/a.sql': hourly('SELECT @period_start AS at_hour, @run_date AS day, 1 AS v'),
        'm/b.sql': withHeader('write: append', 'SELECT 1 AS v'),
        'r/a.sql': hourly('SELECT @period_start AS at_hour, SUM(v) AS v FROM m.a WHERE day = @run_date'),
        'r/b.sql': hourly('SELECT @period_start AS at_hour, SUM(v) AS v FROM m.b'),
      },
    });
    for (const hour of ['02', '01', '00']) await world.run('p', `2026-01-01T${hour}00+0000`);
    for (const table of ['r.a', 'r.b'])
      expect((await world.rows(`SELECT v FROM ${table} ORDER BY at_hour`)).flat()).toEqual([1, 2, 3]);
  });

  it("sees an ingest's late rows where it goes by their day, and no later day's", async () => {
    const world = await open({
      p: {
        'pipeline.yaml': "ingest: {m.a: {files: '{date}.csv', columns: {day: DATE, v: INT64}}}",
        'r/week.sql': sum(`m.a ${WEEK}`),
        'r/files.sql': sum('m.a'),
        'r/hidden.sql': sum('(SELECT * FROM m.a QUALIFY ROW_NUMBER() OVER (PARTITION BY v) = 1) WHERE day = @run_date'),
      },
    });
    await world.drop(`${day(2)}.csv`, `day,v\n${day(2)},2\n${day(1)},10\n`);
    await world.drop(`${day(1)}.csv`, `day,v\n${day(1)},1\n`);
    const values = await Promise.all(['r.week', 'r.files', 'r.hidden'].map(world.values));
    expect(values).toEqual([
      [11, 13],
      [1, 13],
      [11, 2],
    ]);
  });

  it('sees later days where its filter or its header asks for them', async () => {
    const world = await open({
      p: {
        'm/a.sql': DAILY,
        'r/next.sql': sum('m.a WHERE day <= @run_date + 1'),
        'r/present.sql': sum('m.a', 'windows: {m.a: present}'),
      },
    });
    await world.backfill('p', 1, 3);
    await world.rerun('m.a', 1);
    expect([await world.values('r.next'), await world.values('r.present')]).toEqual([
      [3, 6, 6],
      [6, 6, 6],
    ]);
  });

  it('stops for an old day where no column tells the days apart, unless it is forced', async () => {
    const world = await open({
      p: {
        'm/a.sql': withHeader('write: merge\nkey: k', 'SELECT v AS k, v FROM raw.events WHERE day = @run_date'),
        'r/all.sql': sum('m.a'),
      },
    });
    await world.backfill('p', 1, 3);
    expect(await world.values('r.all')).toEqual([1, 3, 6]);
    await world.rerun('r.all', 1);
    expect(world.recordsOf('r.all')[0].error.message).toContain(`m.a already holds rows of ${day(3)}`);
    expect(await world.values('r.all')).toEqual([1, 3, 6]);
    await world.rerun('r.all', 1, { force: true });
    expect(await world.values('r.all')).toEqual([6, 3, 6]);
  });
});

describe('a read that ends after the rows of its period', () => {
  it('sees no row of the next run in a table that is written a day behind', () => {
    const behind = (table: string, type: string) =>
      withHeader(
        'idempotent: true',
        `CREATE TABLE IF NOT EXISTS ${table} (day ${type}, v INT64);
         DELETE ${table} WHERE DATE(day) = @run_date - 1;
         INSERT ${table} SELECT ${type}(@run_date - 1), v FROM m.a WHERE day = @run_date`,
      );
    return expectRunningTotals(
      {
        'm/labelled.sql': partitioned(
          'SELECT day, DATE_SUB(day, INTERVAL 1 DAY) AS sold, v FROM m.a WHERE day = @run_date',
        ),
        'm/days.sql': behind('m.days', 'DATE'),
        'm/times.sql': behind('m.times', 'TIMESTAMP'),
      },
      {
        labelled: sum('m.labelled WHERE sold <= @run_date'),
        days: sum('m.days WHERE day BETWEEN @run_date - 6 AND @run_date'),
        times: sum('m.times WHERE day < @period_end'),
      },
    );
  });

  it.each([
    ['hour', 'TIMESTAMP', 'TIMESTAMP_SUB(@period_start, INTERVAL 1 HOUR)', '@period_start', '2026-01-01T0?00+0000'],
    ['month', 'DATE', 'DATE_SUB(@run_date, INTERVAL 1 MONTH)', '@run_date', '2026-0?'],
  ])('sees no row of the next run in a table that is written the %s before', async (period, type, from, to, id) => {
    const total = (where: string) =>
      withHeader('write: append', `SELECT @period_start AS day, SUM(v) AS v FROM m.a ${where}`);
    const world = await open({
      p: {
        'pipeline.yaml': `period: ${period}`,
        'm/a.sql': withHeader(
          'idempotent: true',
          `CREATE TABLE IF NOT EXISTS m.a (t ${type}, v INT64);
           DELETE m.a WHERE t >= ${from} AND t < ${to};
           INSERT m.a SELECT ${from}, 1`,
        ),
        'r/all.sql': total(''),
        'r/bounded.sql': total(`WHERE t <= ${to}`),
      },
    });
    for (const n of '321') await world.run('p', id.replace('?', n));
    for (const table of ['r.all', 'r.bounded']) expect(await world.values(table)).toEqual([1, 2, 3]);
  });

  it('sees no hours of the next period', () =>
    expectRunningTotals(
      { 'm/e.sql': partitioned('SELECT day, TIMESTAMP(day) AS ts, v FROM m.a WHERE day = @run_date') },
      {
        western: sum("m.e WHERE DATE(ts, 'America/Los_Angeles') <= @run_date"),
        inclusive: sum('m.e WHERE ts <= @period_end'),
        by_day: sum('m.e WHERE day <= DATE(@period_end)'),
      },
    ));
});

it('gives a history the versions of its own period, though its SQL names no time', async () => {
  const totals = withHeader('write: history\nkey: k', 'SELECT k, SUM(v) AS v FROM m.a GROUP BY k');
  const world = await open({ p: { 'm/a.sql': DAILY, 'r/h.sql': totals } });
  await world.backfill('p', 1, 3, { only: ['m.a'] });
  await world.backfill('p', 1, 3);
  expect((await world.rows('SELECT v FROM r.h ORDER BY valid_from')).flat()).toEqual([1, 3, 6]);
});

describe('a master file', () => {
  const rates = (files: string) => ({
    'pipeline.yaml': `ingest: {m.rates: {files: '${files}', write: table, columns: {v: INT64}}}`,
    'm/copy.sql': 'SELECT v FROM m.rates',
    'r/direct.sql': sum('m.rates'),
    'r/below.sql': sum('m.copy'),
    'r/present.sql': sum('m.rates', 'windows: {m.rates: present}'),
  });

  it.each(['r.direct', 'r.below'])("gives %s each day's own file in a backfill", async (job) => {
    const world = await open({ p: rates('{date}.csv') });
    for (const n of [1, 2, 3]) await world.objects.raw.write(`${day(n)}.csv`, `v\n${n}\n`);
    await world.backfill('p', 1, 3);
    expect(await world.values(job)).toEqual([1, 2, 3]);
  });

  it("stops an older day's reader once it holds a newer day's file, unless that asks for the present", async () => {
    const world = await open({ p: rates('{date}.csv') });
    await world.drop(`${day(2)}.csv`, 'v\n2\n');
    await world.drop(`${day(1)}.csv`, 'v\n1\n');
    for (const [job, table] of [
      ['r.direct', 'm.rates'],
      ['r.below', 'm.copy'],
    ]) {
      const { message } = world.recordsOf(job)[0].error;
      expect(message).toContain(`${table} already holds the file of ${day(2)}`);
      expect(message).toContain(`windows: {${table}: present}`);
      expect(await world.values(job)).toEqual([2]);
    }
    expect([await world.values('r.present'), await world.rows('SELECT v FROM m.rates')]).toEqual([[2, 2], [[2]]]);
  });

  it('gives its present rows to a join, and to the run that is due', async () => {
    const joined = partitioned('SELECT day, rates.v FROM raw.events, m.rates AS rates WHERE day = @run_date');
    const files = { ...rates('{date}.csv'), 'r/joined.sql': joined };
    const world = await open({ p: files });
    world.clock.time = Date.parse(`${day(2)}T12:00Z`);
    for (const n of [3, 2, 1]) await world.drop(`${day(n)}.csv`, `v\n${n}\n`);
    await world.run('p', day(2));
    expect((await world.values('r.joined')).slice(0, 2)).toEqual([3, 3]);
    expect(world.recordsOf('r.direct').slice(0, 2)).toMatchObject([{ state: 'failed' }, { state: 'succeeded' }]);
  });

  it('serves every day if it has no date', async () => {
    const world = await open({ p: rates('rates.csv') });
    await world.objects.raw.write('rates.csv', 'v\n5\n');
    for (const n of [2, 1]) await world.run('p', day(n));
    expect(await world.values('r.direct')).toEqual([5, 5]);
  });
});
