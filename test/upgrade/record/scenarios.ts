// Small stories that between them lead the release's records through every state. A fixture keeps its own copy of
// each `setting`, so these may change for the next format.
import { gzipSync } from 'node:zlib';
import type { Topic } from '../../../lib/ports/bus.ts';
import { act, applyFates, type Action, type Setting, type World } from '../snapshot.ts';
import { exported } from './release.ts';

export interface Scenario {
  files: Record<string, string>;
  setting: Setting;
  /** `deploy` takes the files that change. */
  play(this: void, world: World, deploy: (changes: Record<string, string>) => Promise<void>): Promise<void>;
}

const OPERATIONS =
  'startRun retryRun rerunJob cancelRun markJob startBackfill cancelBackfill pausePipeline resumePipeline retirePipeline';
const release = Object.fromEntries(
  await Promise.all(OPERATIONS.split(' ').map(async (name) => [name, await exported(name)])),
);

const by = 'a tester';
const MINUTE = 60_000;
const [FIRST, SECOND, THIRD] = ['2026-12-29', '2026-12-30', '2026-12-31'];
const SLOW = { takesMs: 20 * MINUTE };

const ref = (run: string, job?: string) => ({ pipeline: 'p', run, ...(job && { job }) });
const run = (id: string, options = {}): Action => ({ pipeline: 'p', run: id, options });
const recover = (id: string, job: string): Action => ({ send: 'jobs', body: ref(id, job) });
const drop = (name: string, text: string): Action => ({ bucket: 'raw', write: name, text });
const header = (yaml: string, body: string) => `/* noroshi\n${yaml}\n*/\n${body}`;
const daily = (sql: string, more = '') => header(`write: partition\npartition_by: day\n${more}`, sql);
const TODAY = 'SELECT @run_date AS day';
/** A second run of it shows as a second row. */
const append = (table: string, from: string) =>
  `CREATE TABLE IF NOT EXISTS ${table} (day DATE);\nINSERT INTO ${table} SELECT @run_date FROM ${from} LIMIT 1`;

async function ask(world: World, operation: string, ...inputs: unknown[]) {
  await release[operation](world.ports, ...inputs);
  await world.drain();
}

/** Starts a run, and stops delivering once a slow statement is under way. */
async function startSlowly(world: World, id: string) {
  await release.startRun(world.ports, ref(id), { by });
  await world.drain(() => isMidStatement(world));
}
const isMidStatement = ({ warehouse }: World) => warehouse.jobs.some(({ status }) => status.state === 'running');

const drainAllBut = (world: World, wanted: Topic) =>
  world.drain(() => world.queue.every(({ topic }) => topic === wanted));

/** The next message on a topic comes again and again while a port's method throws, until its handler gives up. */
async function dieOf(world: World, topic: Topic, port: object, method: string) {
  await drainAllBut(world, topic);
  const original = port[method];
  port[method] = () => Promise.reject(new Error('out of memory'));
  const message = world.queue.shift()!;
  while (await world.deliver(message).then(() => false, Boolean)) world.clock.time += 10_000;
  port[method] = original;
  await world.drain();
}

export const SCENARIOS: Record<string, Scenario> = {
  'a run and its rerun': {
    files: {
      'p/pipeline.yaml': '',
      'p/d/a.sql': daily(TODAY, 'checks: {not_null: [day]}'),
      'p/d/log.sql': append('d.log', 'd.a'),
    },
    setting: { runs: { p: [FIRST] }, tables: ['d.a', 'd.log'], afterwards: [run(FIRST), recover(FIRST, 'd.log')] },
    async play(world, deploy) {
      await world.run('p', FIRST);
      await deploy({ 'p/d/a.sql': daily(`${TODAY}, 1 AS added`, 'checks: {not_null: [day]}') });
      await ask(world, 'rerunJob', ref(FIRST, 'd.a'), { by });
      await ask(world, 'retryRun', ref(FIRST), { by, force: true });
    },
  },

  errors: {
    files: {
      'p/pipeline.yaml': 'retries: 2',
      'p/d/late.sql': 'SELECT 1 AS n',
      'p/d/raced.sql': 'SELECT 2 AS n',
      'p/d/wrong.sql': "SELECT\nERROR('no') AS n",
      'p/d/next.sql': 'SELECT * FROM d.wrong',
    },
    setting: {
      runs: { p: [FIRST] },
      tables: ['d.late', 'd.raced'],
      fates: { 'd.late write': { fails: 'timeout' } },
      afterwards: [recover(FIRST, 'd.late')],
    },
    async play(world) {
      applyFates(world, { 'd.late write': { fails: 'timeout' }, 'd.raced write': { fails: 'conflict' } });
      await world.run('p', FIRST);
      applyFates(world, { 'd.late write': { fails: 'timeout' } });
      await world.pass(5 * MINUTE);
      await act(world, recover(FIRST, 'd.wrong'));
    },
  },

  'a slow script that is superseded and cancelled': {
    files: { 'p/pipeline.yaml': '', 'p/d/log.sql': append('d.log', 'UNNEST([1])') },
    setting: {
      runs: { p: [FIRST, SECOND] },
      tables: ['d.log'],
      fates: { 'd.log script': SLOW },
      afterwards: [recover(SECOND, 'd.log')],
    },
    async play(world) {
      await startSlowly(world, FIRST);
      await ask(world, 'startRun', ref(FIRST), { by, force: true });
      await startSlowly(world, SECOND);
      await ask(world, 'cancelRun', ref(SECOND), { by });
      await release.retryRun(world.ports, ref(SECOND), { by });
      await world.drain(() => isMidStatement(world));
      await ask(world, 'startRun', ref(SECOND), { by });
    },
  },

  'a timeout': {
    files: { 'p/pipeline.yaml': 'timeout: 10m\nretries: 0', 'p/d/a.sql': 'SELECT 1 AS n' },
    setting: { runs: { p: [FIRST] }, tables: ['d.a'], fates: { 'd.a write': SLOW }, afterwards: [] },
    play: (world) => world.run('p', FIRST),
  },

  'lost messages and a function that keeps dying': {
    files: {
      'p/pipeline.yaml': '',
      'p/d/log.sql': header('reset: DELETE FROM d.log WHERE day = @run_date', append('d.log', 'UNNEST([1])')),
    },
    setting: { runs: { p: [FIRST] }, tables: ['d.log'], afterwards: [recover(FIRST, 'd.log')] },
    async play(world) {
      const { queue, clock, warehouse } = world;
      await release.startRun(world.ports, ref(FIRST), { by });
      await drainAllBut(world, 'jobs');
      queue.length = 0;
      clock.time += 3 * MINUTE;
      await world.ports.bus.publish('events', { data: '{"sweep":true}', attributes: {} });
      await dieOf(world, 'jobs', warehouse, 'start');
      await act(world, recover(FIRST, 'd.log'));
    },
  },

  'a selection and marks': {
    files: {
      'p/pipeline.yaml': '',
      'p/d/a.sql': 'SELECT 1 AS n',
      'p/d/b.sql': header('after: d.a', 'SELECT 2 AS n'),
      'p/d/c.sql': header('after: d.b', 'SELECT 3 AS n'),
    },
    setting: { runs: { p: [FIRST] }, tables: ['d.a', 'd.b', 'd.c'], afterwards: [] },
    async play(world) {
      await world.run('p', FIRST, { only: ['d.a', 'd.c'] });
      await ask(world, 'markJob', ref(FIRST, 'd.b'), 'succeeded', by);
      await ask(world, 'markJob', ref(FIRST, 'd.c'), 'failed', by);
      await ask(world, 'markJob', ref(FIRST, 'd.c'), 'skipped', by);
    },
  },

  turns: {
    files: { 'p/pipeline.yaml': '', 'p/d/now.sql': TODAY, 'p/d/kept.sql': daily('SELECT day FROM d.now') },
    setting: {
      runs: { p: [FIRST, SECOND, THIRD] },
      tables: ['d.now', 'd.kept'],
      afterwards: [run(FIRST), recover(SECOND, 'd.kept')],
    },
    async play(world) {
      await release.startRun(world.ports, ref(THIRD), { by });
      await world.run('p', SECOND);
      await ask(world, 'rerunJob', ref(SECOND, 'd.kept'), { by });
      await ask(world, 'markJob', ref(SECOND, 'd.kept'), 'failed', by);
      applyFates(world, { 'd.now write': { fails: 'permanent' } });
      await act(world, recover(SECOND, 'd.kept'));
      await world.pass(5 * MINUTE);
    },
  },

  'a marked table that takes turns': {
    files: { 'p/pipeline.yaml': '', 'p/d/now.sql': TODAY, 'p/d/seen.sql': append('d.seen', 'd.now') },
    setting: { runs: { p: [FIRST, SECOND] }, tables: ['d.now', 'd.seen'], afterwards: [recover(FIRST, 'd.seen')] },
    async play(world, deploy) {
      await release.startRun(world.ports, ref(FIRST), { by });
      await ask(world, 'cancelRun', ref(FIRST), { by });
      await ask(world, 'markJob', ref(FIRST, 'd.now'), 'succeeded', by);
      await world.run('p', SECOND);
      // Another job takes the table over, and runs for the older period.
      await deploy({
        'p/d/now.sql': header('table: d.other', TODAY),
        'p/d/heir.sql': `CREATE OR REPLACE TABLE d.now AS ${TODAY}`,
      });
      await world.run('p', FIRST);
    },
  },

  'slots and a backfill': {
    files: {
      'p/pipeline.yaml': 'max_running: 2',
      'p/d/a.sql': append('d.a', 'UNNEST([1])'),
      'p/d/b.sql': append('d.b', 'UNNEST([1])'),
    },
    setting: {
      runs: { p: [FIRST, SECOND, THIRD] },
      tables: ['d.a', 'd.b'],
      fates: { 'd.a script': SLOW, 'd.b script': SLOW },
      maxRunning: 2,
      afterwards: [],
    },
    play: (world) => ask(world, 'startBackfill', 'p', { by, from: FIRST, to: THIRD, parallel: 2 }),
  },

  'a backfill that fails, is resumed and is cancelled': {
    files: {
      'p/pipeline.yaml': '',
      'p/d/a.sql': daily(`${TODAY} FROM UNNEST([1]) WHERE IF(@run_date = '${SECOND}', ERROR('no'), TRUE)`),
    },
    setting: { runs: { p: [FIRST, SECOND, THIRD] }, tables: ['d.a'], afterwards: [] },
    async play(world) {
      const range = { by, from: FIRST, to: THIRD, parallel: 1 };
      await ask(world, 'startBackfill', 'p', range);
      await ask(world, 'startBackfill', 'p', { ...range, missing: true, force: true });
      await release.startBackfill(world.ports, 'p', range);
      await ask(world, 'cancelBackfill', 'p', by);
    },
  },

  'a schedule and waits': {
    files: {
      'p/pipeline.yaml': "schedule: '0 13 * * *'\ndeadline: 30m\ncatch_up: 0",
      'p/d/a.sql': daily(TODAY, "wait: [{flag: 'gs://export/{date}/_SUCCESS'}]"),
      'q/pipeline.yaml': '',
      'q/e/log.sql': append('e.log', 'd.a'),
    },
    setting: {
      runs: { p: ['2027-01-02', '2027-01-03', '2027-01-04'], q: ['2027-01-02'] },
      tables: ['d.a', 'e.log'],
      afterwards: [{ bucket: 'export', write: '2027-01-02/_SUCCESS', text: '' }],
    },
    async play(world) {
      await world.run('q', '2027-01-02');
      await world.tick('p', '2027-01-02T13:00Z');
      await world.pass(40 * MINUTE, 20 * MINUTE);
      await world.raise('export', '2027-01-02/_SUCCESS');
      await ask(world, 'pausePipeline', 'p', by);
      world.clock.time = Date.parse('2027-01-04T12:00Z');
      await ask(world, 'resumePipeline', 'p');
      await ask(world, 'retirePipeline', 'p', {});
    },
  },

  'an ingest': {
    files: {
      'p/pipeline.yaml': `schedule: '0 3 1 1 *'
period: day
ingest:
  raw.sales:
    files: 'sales/{date}_{shop}.csv*'
    key: shop
    chunk_rows: 2
    max_bad_rows: 1
    columns: {item: STRING, n: INT64}`,
      'p/d/rates.sql': 'SELECT 1 AS n',
    },
    setting: {
      runs: { p: [FIRST, SECOND] },
      tables: ['raw.sales'],
      afterwards: [drop(`sales/${FIRST}_north.csv`, 'item,n\nfig,9\n')],
    },
    async play(world, deploy) {
      await act(world, drop(`sales/${FIRST}_north.csv`, 'item,n\ntea,1\njam,2\nnut,many\n'));
      await world.objects.raw.write(`sales/${FIRST}_north.csv`, 'item,n\ntea,2\n');
      await release.startRun(world.ports, ref(FIRST), { by });
      await dieOf(world, 'chunks', world.objects.work, 'write');
      await act(world, drop(`sales/${FIRST}_north.csv`, 'item,n\ntea,x\njam,y\n'));
      await act(world, drop(`sales/${FIRST}_north.csv`, 'item,n\ntea,3\njam,4\nTotal,7\n'));
      await world.objects.raw.write(`sales/${FIRST}_south.csv.gz`, gzipSync('item,n\nrye,5\n'));
      await world.pass(20 * MINUTE, 10 * MINUTE);
      await world.run('p', SECOND);
      for (const { name } of await world.objects.raw.list('')) await world.objects.raw.delete(name);
      await world.run('p', FIRST);
      await deploy({ 'p/pipeline.yaml': '' });
      await world.pass(20 * MINUTE, 10 * MINUTE);
    },
  },

  'steps in code': {
    files: {
      'p/pipeline.yaml': `containers:\n  d.train: {image: 'example.com/train@sha256:${'a'.repeat(64)}'}`,
      'p/d/send.job.ts': header(
        'parallel: 1\nsecrets: {MODE: mode}',
        `export default async ({ query }) => (await query('CREATE TABLE IF NOT EXISTS d.sent (n INT64)'), [1, 2, 3, 4]);
        export async function each(n, { query, skip, log, run, secrets }) {
          if (n === 2) skip();
          if (n === 3 && run.attempt === 1) throw new Error('refused');
          if (n === 4 && run.attempt === 1 && secrets.MODE === 'stall') await new Promise(() => log('hanging'));
          await query('INSERT INTO d.sent VALUES (@n)', { n });
        }`,
      ),
    },
    setting: { runs: { p: [FIRST] }, tables: ['d.sent'], afterwards: [recover(FIRST, 'd.send')] },
    async play(world) {
      world.ports.log = ({ message }) => {
        if (message.endsWith('hanging')) void release.cancelRun(world.ports, ref(FIRST), { by, jobs: ['d.send'] });
      };
      await world.run('p', FIRST);
      await act(world, recover(FIRST, 'd.send'));
    },
  },
};
