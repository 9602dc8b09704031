// Whole projects in a sandbox on the BigQuery stand-in: first with no real table, and then over the real ones.
import { execFileSync } from 'node:child_process';
import { cpSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { DAY } from '../../../lib/time/duration.ts';
import { filesOf } from '../../histories/files.ts';
import { FIRST_DAY, planOf } from '../../histories/plan.ts';
import { SOURCE, timeText } from '../../histories/project.ts';
import { REPOSITORY } from '../noroshi.ts';
import { googleProject, PROJECT, promote } from './google-project.ts';

const statesOf = ({ jobs }) => [...new Set(jobs.map(({ state }) => state))];
const differing = ({ tables }) => tables.filter(({ added, removed, changed }) => added + removed + changed !== 0);

test('no example writes outside its sandbox, and one that is run again differs in nothing', async () => {
  const project = await googleProject({
    'noroshi.yaml': `environments: {test: {project: ${PROJECT}, location: US, projects: {example-shop: ${PROJECT}}}}`,
  });
  const { folder, json, warehouse } = project;
  cpSync(join(REPOSITORY, 'pipelines'), join(folder, 'pipelines'), { recursive: true });
  const file = '2027-01-02_pacific.csv';
  execFileSync(process.execPath, ['pipelines/flights/generate.js', file, '25000'], { cwd: folder });

  for (const sandbox of ['first', 'dev']) {
    const expectNoWrite = project.watch(sandbox);
    const inside = (...words: string[]) => json(...words, '--sandbox', sandbox);
    // The second time, only the report's own runs are needed.
    const hours = sandbox === 'first' ? [['pipelines/ads/ad_logs']] : [];
    const others = ['shop', 'user_scores', 'ads/business'].map((name) => [`pipelines/${name}`]);
    const steps = ['pipelines/statements', '--select', 'billing.charges,billing.statements,billing.announce'];
    for (const words of [...hours, ...others, steps])
      expect(['succeeded', 'skipped']).toEqual(
        expect.arrayContaining(statesOf(await inside('run', ...words, '--for', '2027-01-02'))),
      );
    expect(statesOf(await inside('run', 'pipelines/ads/bidding', '--for', '2027-01-02T1000+0900'))).toEqual([
      'succeeded',
    ]);
    expect(statesOf(await inside('drop', 'pipelines/flights', file))).toEqual(['succeeded']);
    const diff = await inside('diff');
    expectNoWrite();
    if (sandbox === 'first') await promote(warehouse, sandbox);
    else expect([diff.tables.length > 20, differing(diff)]).toEqual([true, []]);
  }
  expect(await project.rowsOf('SELECT COUNT(*) FROM dev_raw.flights')).toEqual([[24_975]]);
}, 180_000);

test('nor does the analytics example, whose outside tables are real ones', async () => {
  const { folder, json, warehouse, watch } = await googleProject({});
  const example = join(REPOSITORY, 'pipelines/analytics');
  cpSync(example, join(folder, 'pipelines'), { recursive: true });
  await warehouse.query(readFileSync(join(example, 'site/tests/sample.sql'), 'utf8'));

  for (const [sandbox, from] of [
    ['base', '2026-12-25'],
    ['dev', '2026-12-26'],
  ]) {
    const expectNoWrite = watch(sandbox);
    const inside = (...words: string[]) => json(...words, '--sandbox', sandbox);
    await inside('backfill', 'pipelines/site', '--from', from, '--to', '2026-12-26');
    await inside('run', 'pipelines/review', '--for', '2026-12');
    const diff = await inside('diff');
    expectNoWrite();
    if (sandbox === 'base') await promote(warehouse, sandbox);
    else expect([diff.tables.length, diff.unfinished, differing(diff)]).toEqual([9, [], []]);
  }
}, 120_000);

test('those are all the examples', () => {
  const folders = readdirSync(join(REPOSITORY, 'pipelines'), { withFileTypes: true }).filter((one) =>
    one.isDirectory(),
  );
  expect(folders.map(({ name }) => name)).toEqual(['ads', 'analytics', 'flights', 'shop', 'statements', 'user_scores']);
});

/** `SANDBOX_SEEDS=200` plays more. */
const SEEDS = Array.from({ length: Number(process.env.SANDBOX_SEEDS ?? 1) }, (_, at) => at + 1);

test.each(SEEDS)('the generated project %i writes nothing outside its sandbox', async (seed) => {
  const { project: plan, rows, days } = planOf(seed);
  const dayOf = (day: number) => new Date(FIRST_DAY + day * DAY).toISOString().slice(0, 10);
  // A snapshot would stop in a backfill that runs its days together.
  const filesFor = (jobs: typeof plan.jobs) =>
    [...filesOf({ ...plan, jobs: jobs.map((job) => ({ ...job, isSnapshot: false })) })].map(([name, text]) => [
      `pipelines/${name}`,
      text,
    ]);
  const rawFiles = plan.jobs.flatMap(({ way, key }) =>
    rows.flatMap((some, day) => {
      const lines = some.map(({ t, k, v }) => `${timeText(plan, t)},${k},${v},${v}\n`);
      return way === 'ingest' ? [[`${key}/${dayOf(day)}.csv`, `t,k,value,extra\n${lines.join('')}`]] : [];
    }),
  );
  const project = await googleProject(Object.fromEntries(filesFor(plan.jobs)), Object.fromEntries(rawFiles));
  const values = rows.flat().map(({ t, k, v }) => `('${timeText(plan, t)}', ${k}, ${v})`);
  await project.warehouse.query(
    `CREATE TABLE ${SOURCE} AS SELECT * FROM UNNEST(ARRAY<STRUCT<t ${plan.time}, k INT64, v INT64>>[${values.join()}])`,
  );

  async function build(sandbox: string, first: number) {
    const expectNoWrite = project.watch(sandbox);
    for (const { name, period } of plan.pipelines) {
      // The first Monday is the fourth day.
      const [from, to] = period === 'week' ? [dayOf(3), dayOf(3)] : [dayOf(first), dayOf(days - 1)];
      expect(
        statesOf(await project.json('backfill', `pipelines/${name}`, '--from', from, '--to', to, '--sandbox', sandbox)),
      ).toEqual(['succeeded']);
    }
    const diff = await project.json('diff', '--sandbox', sandbox);
    expect(diff.tables).toHaveLength(plan.jobs.length);
    expectNoWrite();
    return diff;
  }
  await build('first', 0);
  await promote(project.warehouse, 'first');
  for (const [name, text] of filesFor(plan.jobs.map((job) => ({ ...job, add: 1 })))) project.write(name, text);
  expect(differing(await build('dev', 1))).not.toEqual([]);
});
