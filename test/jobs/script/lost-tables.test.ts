import { describe, expect, it } from 'vitest';
import { markJob } from '../../../lib/engine/operations/mark.ts';
import { rerunJob, startRun } from '../../../lib/engine/operations/runs.ts';
import { by, MINUTE } from '../../engine/world.ts';
import { openSteps, step } from '../code/step-world.ts';
import { day, DAYS, job, openTable } from '../writing/table-world.ts';

const CREATE = 'CREATE TABLE IF NOT EXISTS d.t (day DATE)';
const APPEND = `${CREATE}; INSERT d.t SELECT @run_date`;
const REFILL = job('idempotent: true', `${CREATE}; DELETE d.t WHERE day = @run_date; INSERT d.t SELECT @run_date`);

async function dropped(files: string | Record<string, string>) {
  const table = await openTable();
  await table.deploy(files);
  expect(await table.run(...DAYS)).toBeUndefined();
  await table.world.rows('DROP TABLE IF EXISTS d.t');
  return table;
}

describe("a script's table that was dropped", () => {
  it('is not made again from one period, and is rebuilt', async () => {
    const table = await dropped(REFILL);
    expect(await table.run(day(4))).toContain('d.t was dropped or emptied, and lacks the rows of 3 runs');
    expect(await table.world.warehouse.describe('d.t')).toBeUndefined();
    await table.follow(day(4));
    expect(await table.rows()).toEqual([...DAYS, day(4)]);
  });

  it.each(['SELECT @run_date AS day', 'SELECT day FROM UNNEST([DATE(2026, 1, 1)]) AS day WHERE 1 = 0'])(
    'is not made again by CREATE TABLE IF NOT EXISTS … AS %s',
    async (query) => {
      const table = await dropped(REFILL.replace('(day DATE)', `AS ${query}`));
      expect(await table.run(day(4))).toContain('lacks the rows of 3 runs');
      await table.follow(day(4));
      expect(await table.rows()).toEqual([...DAYS, day(4)]);
    },
  );

  const range = ['--from', day(1), '--to', day(4)];
  it.each([
    [
      'forces a script that appends',
      {},
      [
        ['query', 'DROP TABLE IF EXISTS d.t'],
        ['rerun', 'PATH', 'd.t', ...range, '--force'],
      ],
    ],
    [
      'does not force its appends to another table',
      { 'd/t.sql': `${APPEND}; ${APPEND.replaceAll('d.t', 'd.u')}` },
      [['backfill', 'PATH', ...range]],
    ],
    [
      'does not force the appends below it',
      { 'd/u.sql': 'CREATE TABLE IF NOT EXISTS d.u (day DATE); INSERT d.u SELECT day FROM d.t WHERE day = @run_date' },
      [['backfill', 'PATH', ...range]],
    ],
  ])('has a remedy that %s', async (_, others, commands) => {
    const table = await dropped({ 'd/t.sql': APPEND, ...others });
    await table.run(day(4));
    expect((await table.failureOf(day(4)))?.remedy).toEqual(commands);
  });

  it('starts afresh once a person has created and labelled it', async () => {
    const table = await dropped(APPEND);
    await table.world.rows(CREATE);
    await table.query(await table.run(day(4)), 'noroshi_accept');
    expect(await table.run(day(5))).toBeUndefined();
  });

  it('lacks the rows of runs that were marked or went stale, unless they were skipped', async () => {
    const table = await dropped(APPEND);
    await table.run(day(1), day(2), day(3));
    const mark = (run: string, state: 'succeeded' | 'skipped') =>
      markJob(table.world.ports, { pipeline: 'p', run, job: 'd.t' }, state, by);
    await mark(day(1), 'succeeded');
    await mark(day(2), 'skipped');
    expect(await table.run(day(4))).toContain('lacks the rows of 2 runs');
  });

  it.each([
    ['drops it itself', `${APPEND}; DROP TABLE d.t`],
    ['does not always create it', `IF @run_date > '${day(3)}' THEN ${APPEND}; END IF`],
    [
      'creates it with its rows',
      `CREATE TABLE IF NOT EXISTS d.t AS SELECT DATE '2026-01-01' AS day; INSERT d.t SELECT @run_date`,
    ],
  ])('is no obstacle to a script that %s', async (_, sql) => {
    expect(await (await dropped(sql)).run(day(4))).toBeUndefined();
  });
});

describe("a script's table that is empty", () => {
  async function after(sql: string) {
    const table = await openTable();
    await table.world.rows(CREATE);
    await table.deploy(job('idempotent: true', sql));
    expect(await table.run(...DAYS)).toBeUndefined();
    return table;
  }

  it('is rebuilt if something else emptied it', async () => {
    const table = await after('DELETE d.t WHERE day = @run_date; INSERT d.t SELECT @run_date');
    await table.world.rows('TRUNCATE TABLE d.t');
    expect(await table.run(day(4))).toContain('lacks the rows of 3 runs');
    expect(await table.run(day(4))).toContain('lacks the rows of 3 runs');
    await table.follow(day(4));
    expect(await table.rows()).toEqual([...DAYS, day(4)]);
  });

  it.each([
    ['has had no row to add', 'INSERT d.t SELECT @run_date FROM UNNEST([1]) WHERE FALSE'],
    [
      'has pruned its last rows',
      `DELETE d.t WHERE day < @run_date - 1; INSERT d.t SELECT @run_date FROM UNNEST([1]) WHERE @run_date = '${day(1)}'`,
    ],
  ])('is no loss if the script %s', async (_, sql) => {
    const table = await after(sql);
    expect(await table.rows()).toEqual([]);
    expect(await table.run(day(4))).toBeUndefined();
  });
});

it("a step's table that was dropped is not made again from one period, and is rebuilt", async () => {
  const queries = [CREATE, 'DELETE d.t WHERE day = @run_date', 'INSERT d.t SELECT @run_date'].map((sql) =>
    sql.replace('d.t', 'TABLE_NAME'),
  );
  const code = `for (const sql of ${JSON.stringify(queries)}) await ctx.query(sql.replace('TABLE_NAME', 'd.t'));`;
  const world = await openSteps({ 'd/t.job.ts': step(code, 'writes: d.t\nwrite: partition\nidempotent: true') });
  const run = async (id: string) => {
    world.clock.time += 1000;
    await startRun(world.ports, { pipeline: 'p', run: id }, { by });
    await world.drain();
  };
  await run(day(1));
  await run(day(2));
  await world.rows('DROP TABLE d.t');
  await run(day(3));
  const [entry] = await world.records.get([`job|p|${day(3)}|d.t`]);
  expect((entry!.value as any).error.remedy).toEqual([['rerun', 'PATH', 'd.t', '--from', day(1), '--to', day(3)]]);
  expect(await world.warehouse.describe('d.t')).toBeUndefined();

  world.clock.time += 1000;
  for (const id of DAYS) await rerunJob(world.ports, { pipeline: 'p', run: id, job: 'd.t' }, { by });
  await world.drain();
  await world.pass(10 * MINUTE);
  expect((await world.rows('FROM d.t |> ORDER BY day')).flat()).toEqual(DAYS);
});

it('a container is not started once its table has been dropped', async () => {
  const table = await openTable();
  const { world } = table;
  const started: string[] = [];
  world.ports.containers = {
    async start({ env: { NOROSHI_RUN_DATE: date } }) {
      started.push(date);
      await world.rows(`${CREATE}; INSERT d.t VALUES ('${date}')`);
      return { state: 'succeeded' };
    },
    forget: async () => {},
  } as any;
  const block = `{image: 'a@sha256:${'0'.repeat(64)}', writes: d.t, write: partition, idempotent: true}`;
  await table.deploy({ 'pipeline.yaml': `containers: {d.t: ${block}}` });
  expect(await table.run(day(1), day(2))).toBeUndefined();
  await world.rows('DROP TABLE d.t');
  await table.run(day(3));
  expect(started).toEqual([day(1), day(2)]);
  await table.follow(day(3));
  expect(await table.rows()).toEqual(DAYS);
});
