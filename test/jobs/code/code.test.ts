import { describe, expect, it } from 'vitest';
import { cancelRun } from '../../../lib/engine/operations/runs.ts';
import { attemptMessage } from '../../../lib/engine/rules/messages.ts';
import { by, MINUTE } from '../../engine/world.ts';
import { openSteps, RUN, SECRET, step } from './step-world.ts';

const errorOf = async (text: string, others = {}) =>
  (await (await openSteps({ 'd/s.job.ts': text, ...others })).run())['d.s'].error;

describe('the context', () => {
  it('queries with parameters, vars and times, between two SQL jobs', async () => {
    const world = await openSteps({
      'pipeline.yaml': 'vars: {bonus: 10}',
      'd/before.sql': 'SELECT 1 AS n',
      'd/s.job.ts': step(
        `const [{ n }] = await ctx.query('SELECT n + @bonus AS n FROM d.before');
         const sql = 'CREATE OR REPLACE TABLE e.made AS SELECT 1-@n AS n, @text AS text, @run_date AS day, @list AS list';
         await ctx.query(sql, { n: -n, text: "'; DROP TABLE d.before; -- @n", list: [1n, 2] });`,
        'reads: d.before\nwrites: e.made',
      ),
      'd/after.sql': 'SELECT * FROM e.made',
    });
    expect((await world.run())['d.after'].state).toBe('succeeded');
    expect(await world.rows('SELECT * FROM d.after')).toEqual([[12, "'; DROP TABLE d.before; -- @n", RUN.run, [1, 2]]]);
  });

  it('tells of the run, and reads and writes objects', async () => {
    const world = await openSteps({
      'd/s.job.ts': step(`const { run, objects, log } = ctx;
        log(run.job, run.date, run.end.toISOString(), run.attempt, run.environment);
        await objects.write('gs://exports/a/é.txt', 'été');
        await objects.write(objects.work + '/b', new Uint8Array([0, 255]));
        log(await objects.readText('gs://exports/a/é.txt'), ...(await objects.read(objects.work + '/b')), ...(await objects.list('gs://exports/a/')));
        await objects.delete('gs://exports/a/é.txt');
        console.error(await objects.read('gs://exports/a/é.txt'));`),
    });
    await world.run();
    expect(world.said).toEqual([
      'd.s 2027-01-02 2027-01-03T00:00:00.000Z 1 test',
      'été 0 255 gs://exports/a/é.txt',
      'undefined',
    ]);
  });

  it('loads a CommonJS package that reads __dirname as it loads', async () => {
    const source = "import { folder } from './package.cjs';\nexport default () => { throw new Error(typeof folder); };";
    const error = await errorOf(source, { 'd/package.cjs': 'exports.folder = __dirname;' });
    expect(error).toMatch(/: string$/);
  });

  it('skips at once, past any catch, and what follows goes on', async () => {
    const world = await openSteps({
      'd/s.job.ts': step("try { ctx.skip('only in prod'); } finally { ctx.log('went on'); }"),
      'd/after.sql': '/* noroshi\nafter: d.s\n*/ SELECT 1 AS n',
    });
    expect(await world.run()).toMatchObject({ 'd.s': { state: 'skipped' }, 'd.after': { state: 'succeeded' } });
    expect(world.said).toEqual(['skipped: only in prod']);
  });

  it('finishes queries that nobody awaited, and takes a returned list for nothing without `each`', async () => {
    const body = `await ctx.query('CREATE TABLE d.t (n INT64)');
      [1, 2].forEach(async (n) => { await ctx.query('SELECT 1'); await ctx.query('INSERT INTO d.t VALUES (@n)', { n }); });
      return [1, 2, 3];`;
    const world = await openSteps({ 'd/s.job.ts': step(body) });
    expect((await world.run())['d.s'].state).toBe('succeeded');
    expect(await world.rows('SELECT n FROM d.t ORDER BY n')).toEqual([[1], [2]]);
  });
});

describe('an error names the line', () => {
  it.each([
    ["throw new TypeError('no', { cause: new Error('why') });", 'd/s.job.ts:5: TypeError: no: why'],
    ["await 0;\nawait ctx.query('SELECT nope');", 'd/s.job.ts:6: Unrecognized name: nope'],
    ["ctx.query('SELECT nope');", 'd/s.job.ts:5: Unrecognized name: nope'],
    ["await ctx.query('SELECT @x', { x: undefined });", 'd/s.job.ts:5: @x is undefined.'],
    ["await ctx.query('SELECT\\n@x');", 'd/s.job.ts:5: line 2 of its SQL: Unknown parameter @x.'],
    ["await ctx.objects.read('a.txt');", 'd/s.job.ts:5: "a.txt" names no object.'],
    ['process.exit(0);', 'd/s.job.ts:5: it called process.exit(0)'],
    ["setImmediate(() => { throw new Error('late'); });\nawait new Promise(() => {});", 'd/s.job.ts:5: late'],
    ['throw { status: 500 };', 'd/s.job.ts: { status: 500 }'],
  ])('%s', async (body, error) => expect(await errorOf(step(body))).toContain(error));

  it('of an imported file too, and of code that throws as it loads', async () => {
    const helper = { 'lib/check.ts': "type T = 1;\n\nexport function check() {\n  throw new Error('bad');\n}" };
    const calling = step('check();', 'retries: 0', "import { check } from '../lib/check.ts';");
    expect(await errorOf(calling, helper)).toBe('d/s.job.ts:5: bad (at lib/check.ts:4)');
    expect(await errorOf(step('', 'retries: 0', "throw new Error('early');"))).toBe('d/s.job.ts:7: early');
  });
});

describe('retries', () => {
  const flaky = "ctx.log(ctx.idempotencyKey); if (ctx.run.attempt === 1) throw new Error('once');";

  it('are automatic only when idempotent, keep the key, and a run after a success has a new one', async () => {
    const world = await openSteps({
      'd/s.job.ts': step(flaky, 'idempotent: true'),
      'd/unsafe.job.ts': step("throw 'no';", 'retries: 3'),
    });
    await world.run();
    await world.pass(2 * MINUTE);
    expect(await world.states('p', RUN.run)).toEqual({ 'd.s': 'succeeded 2', 'd.unsafe': 'failed 1' });
    await world.run();
    const [first, retried, again] = world.said;
    expect(first).toMatch(/^[0-9a-f]{32}$/);
    expect(retried).toBe(first);
    expect([first, undefined]).not.toContain(again);
  });

  it('do not repeat SQL that is wrong', async () => {
    const world = await openSteps({ 'd/s.job.ts': step("await ctx.query('SELECT nope');", 'idempotent: true') });
    expect((await world.run())['d.s']).toMatchObject({ state: 'failed', attempt: 1 });
  });
});

describe('code that does not end', () => {
  const spinning = "ctx.log('spinning'); for (;;);";

  it('is left alone by duplicates, and stopped by a cancel', async () => {
    const world = await openSteps({ 'd/s.job.ts': step(spinning) });
    const [heard, running] = [world.hears('spinning'), world.run()];
    await heard;
    const delivery = { ...attemptMessage({ ...RUN, job: 'd.s' }, 1, 0), id: 'again', publishedAt: 0 };
    for (let copies = 0; copies < 15; copies++) await world.deliver({ topic: 'jobs', delivery });
    expect((await world.jobs())['d.s'].record!.live!.ending).toBeUndefined();
    await cancelRun(world.ports, RUN, { by });
    expect((await running)['d.s']).toMatchObject({ state: 'cancelled', attempt: 1 });
    expect(world.said).toEqual(['spinning']);
  });

  it('is pointed to fan-out and containers when the call is over', async () => {
    const world = await openSteps({ 'd/s.job.ts': step(spinning, 'idempotent: true') });
    world.ports.settings.callBudgetMs = 20;
    expect((await world.run())['d.s']).toMatchObject({
      state: 'failed',
      error: expect.stringMatching(/fan out.*container/),
    });
  });

  it('is stopped at its timeout, and so is its query', async () => {
    const world = await openSteps({ 'd/s.job.ts': step("await ctx.query('SELECT 1');", 'timeout: 2m') });
    world.warehouse.fateOf = () => ({ takesMs: 60 * MINUTE });
    expect((await world.run())['d.s'].error).toContain('stopped after its timeout of 2m');
    expect(world.warehouse.jobs).toMatchObject([{ status: { error: { kind: 'stopped' } } }]);
  });
});

describe('secrets', () => {
  const header = 'secrets: {KEY: partner-key}';

  it('reach the code, and no log or record', async () => {
    const body = `const { KEY } = ctx.secrets;
      ctx.log(KEY.length, { KEY }, JSON.stringify(KEY), encodeURIComponent(KEY), btoa('user:' + KEY));
      process.stdout.write(KEY.slice(0, 5));
      process.stdout.write(KEY.slice(5));
      throw new Error('x'.repeat(1990) + KEY, { cause: { KEY } });`;
    const world = await openSteps({
      'd/s.job.ts': step(body, header),
      'd/skips.job.ts': step('ctx.skip(ctx.secrets.KEY);', header),
    });
    expect((await world.run())['d.s'].error).toContain('x[secret]');
    expect(world.said).toContainEqual(expect.stringMatching(`^${SECRET.length} \\{ KEY: '\\[secret\\]' \\}`));
    const kept = JSON.stringify([world.logs, [...world.records.stored.values()]]);
    expect(kept).not.toMatch(/tr0ub|4dor/);
    expect(kept).not.toContain(btoa(`user:${SECRET}`).slice(8, 20));
  });

  it('fail the step before its code runs if one is missing', async () => {
    expect(await errorOf(step("throw 'ran';", 'secrets: {KEY: other-key}'))).toContain(
      'set the environment variable OTHER_KEY',
    );
  });

  it('may not be in a list or in SQL, which are kept', async () => {
    expect(await errorOf(step("await ctx.query('SELECT @KEY', ctx.secrets);", header))).toContain('SQL holds a secret');
    expect(await errorOf(step('return [ctx.secrets];', header, 'export function each() {}'))).toContain(
      'holds a secret',
    );
  });
});

describe('a fan-out', () => {
  const each = (body: string) => `export async function each(item: any, ctx: any) {\n${body}\n}`;

  it('runs every item once, and a retry only those that failed, with their keys', async () => {
    const body =
      "ctx.log(item, ctx.idempotencyKey);\nif (item === 'b' && ctx.run.attempt === 1) throw new Error('no b');\nif (item === 'c') ctx.skip();";
    const world = await openSteps({ 'd/s.job.ts': step("return ['a', 'b', 'c', 'a'];", 'parallel: 1', each(body)) });
    expect((await world.run())['d.s'].error).toBe(
      'd/s.job.ts:9: 1 of 4 items failed, and a retry runs only those. "b": no b',
    );
    expect(new Set(world.said.map((line) => line.slice(2))).size).toBe(4);
    expect((await world.retry())['d.s'].state).toBe('succeeded');
    expect(world.said.slice(4)).toEqual([world.said[1]]);
    expect(await world.records.list({ prefix: 'task|' })).toHaveLength(5);

    await world.run({ force: true });
    expect(world.said).toHaveLength(9);
    await world.pass(401 * 24 * 60 * MINUTE, 401 * 24 * 60 * MINUTE);
    expect(await world.records.list({ prefix: 'task|' })).toEqual([]);
  });

  it.each([
    ['nothing', '', ['1', '2', '3']],
    ['a timer', "setInterval(() => ctx.log('still here'), 60_000);", ['1', '1', '1']],
    ['a query', "void ctx.query('SELECT 1');", ['1', '1', '1']],
  ])('keeps the thread of a failed item only if nothing is left in it: %s', async (_, left, calls) => {
    const failing = each(`ctx.log(++calls); ${left} throw new Error('down');`);
    const world = await openSteps({
      'd/s.job.ts': step('return [1, 2, 3];', 'parallel: 1\nretries: 0', `let calls = 0;\n${failing}`),
    });
    expect((await world.run())['d.s'].error).toMatch(/:10: 3 of 3 items failed.* 1 and 2 more: down$/);
    expect(world.said).toEqual(calls);
  });

  it('lists again when the code has changed, and still keeps what is done', async () => {
    const code = (list: string) => ({
      'd/s.job.ts': step(`return ${list};`, 'parallel: 1', each("ctx.log(item); if (item === 'typo') throw 'no';")),
    });
    const world = await openSteps(code("['a', 'typo']"));
    await world.run();
    await world.deploy(code("['b', 'a']"));
    expect((await world.retry())['d.s'].state).toBe('succeeded');
    expect(world.said).toEqual(['a', 'typo', 'b']);
  });

  it('goes on over many calls, and shows how far it has got', async () => {
    const world = await openSteps({
      'd/s.job.ts': step('return [1, 2, 3];', 'parallel: 1', each("await ctx.query('SELECT 1');")),
    });
    world.warehouse.fateOf = () => ({ takesMs: 5 * MINUTE });
    const shown = new Set<string>();
    world.records.onPut = (_, { live }) => live?.progress.detail && shown.add(live.progress.detail);
    expect((await world.run())['d.s']).toMatchObject({ state: 'succeeded', attempt: 1 });
    expect([...shown]).toEqual(expect.arrayContaining(['1 of 3 items done', '2 of 3 items done']));
    expect(world.warehouse.jobs).toHaveLength(3);
  });

  it.each([
    ['return [];', null],
    ['return 3;', expect.stringContaining('must return a list')],
    ['return Array(10_001).fill(1);', expect.stringContaining('10001 items, and the limit is 10000')],
    ["return ['x'.repeat(600_000)];", expect.stringContaining('return ids, not whole rows')],
  ])('of %s', async (body, error) =>
    expect(await errorOf(step(body, 'retries: 0', each("throw 'ran';")))).toEqual(error),
  );
});

describe('in an environment', () => {
  const environment = {
    name: 'dev',
    project: 'acme-dev',
    projects: { 'acme-prod': 'acme-dev' },
    datasets: { mart: 'my_mart' },
  };

  async function sent(sql: string) {
    const world = await openSteps({ 'd/s.job.ts': step(`await ctx.query(${JSON.stringify(sql)});`) }, { environment });
    const { error } = (await world.run())['d.s'];
    return world.warehouse.jobs.map(({ request }: any) => request.sql)[0] ?? error;
  }

  it("queries name the environment's tables", async () => {
    expect(await sent('INSERT INTO `acme-prod.mart.t` SELECT * FROM `public-data.d.t`')).toBe(
      'INSERT INTO `acme-dev.my_mart.t` SELECT * FROM `public-data.d.t`',
    );
  });

  it.each([
    ['DELETE FROM `acme-live.mart.t` WHERE TRUE', 'writes acme-live.mart.t, in the project acme-live'],
    ['DROP SCHEMA `acme-live.mart`', 'in the project acme-live'],
    ['CALL `acme-live.mart.refresh`()', 'calls acme-live.mart.refresh'],
    ["EXECUTE IMMEDIATE 'DROP TABLE `acme-prod.mart.t`'", 'Dynamic SQL'],
    ["SET @@dataset_project_id = 'acme-prod'; DROP TABLE mart.t", 'Dynamic SQL'],
  ])('%s is not sent', async (sql, refusal) => expect(await sent(sql)).toContain(refusal));
});
