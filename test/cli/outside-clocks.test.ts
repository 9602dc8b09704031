import { expect, test } from 'vitest';
import { withOutsideClocks } from '../../cli/project/outside-clocks.ts';
import { compileAll, header } from '../compiler/compiled.ts';

const STORED = {
  'acme.bi.today': 'SELECT * FROM raw.orders WHERE day = CURRENT_DATE()',
  'acme.bi.above': 'SELECT id FROM bi.today',
  'acme.bi.stamped': 'SELECT id, ts, CURRENT_TIMESTAMP() AS seen_at, CURRENT_DATE() AS as_of FROM raw.orders',
  'acme.bi.now': 'SELECT (CURRENT_TIMESTAMP())',
  'acme.bi.is_recent': 'SELECT (ts > CURRENT_TIMESTAMP() - INTERVAL 1 DAY)',
};
const describe = async (name) => STORED[name] && { query: STORED[name] };
const warehouse: any = { describe, describeRoutine: describe };
const daily = (rest, more = '') =>
  header(`write: partition\npartition_by: day${more}`, `SELECT @run_date AS day, ${rest}`);

test.each<[string, string | undefined, Record<string, string>?]>([
  [daily('id FROM bi.today'), 'bi.today'],
  [daily('id FROM bi.above'), 'bi.today'],
  [daily('as_of FROM bi.stamped'), 'bi.stamped'],
  [daily('id FROM raw.orders WHERE bi.is_recent(ts)'), 'bi.is_recent'],
  [daily('id FROM d.b'), 'bi.today', { 'd/b.sql': 'SELECT * FROM bi.today' }],
  [daily('id FROM d.b'), 'bi.today', { 'd/b.sql': header('write: view', 'SELECT * FROM bi.today') }],
  ['INSERT d.t SELECT * FROM bi.today', 'bi.today'],
  [daily('id, seen_at FROM bi.stamped'), undefined],
  [daily('id FROM bi.today', '\nclock: wall'), undefined],
  [daily('id FROM raw.orders WHERE ts > bi.now()'), 'bi.now'],
  [daily('bi.now() AS loaded_at'), undefined],
  ['SELECT * FROM bi.today', undefined],
])('a deploy marks %s as picking by the clock in %s', async (sql, through, others = {}) => {
  const compiled = compileAll({ p: { 'd/a.sql': sql, ...others } }, { environment: { name: 'prod', project: 'acme' } });
  const { manifests, notes } = await withOutsideClocks(warehouse, compiled, []);
  const [{ jobs, revision }] = manifests;
  expect(jobs.filter((job) => job.picksByClock).map(({ id }) => id)).toEqual(through ? ['d.a'] : []);
  expect(revision === compiled.manifests[0].revision).toBe(!through);
  expect(notes.find(({ kind }) => kind === 'clock')?.message.match(/through acme\.([\w.]+)/)[1]).toBe(through);
});
