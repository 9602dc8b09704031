import { expect, test } from 'vitest';
import { withOutsideClocks } from '../../cli/project/outside-clocks.ts';
import { tableReference } from '../../lib/google/bigquery-api.ts';
import { describeRoutine } from '../../lib/google/bigquery-versions.ts';
import { compileAll, header } from '../compiler/compiled.ts';

const STORED = {
  'acme.bi.today': 'SELECT * FROM raw.orders WHERE day = CURRENT_DATE()',
  'acme.bi.above': 'SELECT id FROM bi.today',
  'acme.bi.stamped': 'SELECT id, ts, CURRENT_TIMESTAMP() AS seen_at, CURRENT_DATE() AS as_of FROM raw.orders',
};

const [TIME, DAY] = [[{ name: 'ts', dataType: { typeKind: 'TIMESTAMP' } }], { typeKind: 'DATE' }];
const inSql = (routineType, definitionBody, given = TIME) => ({
  routineType,
  language: 'SQL',
  definitionBody,
  arguments: given,
});
/** As BigQuery's API gives them. */
const ROUTINES = {
  now: inSql('SCALAR_FUNCTION', 'CURRENT_TIMESTAMP()', []),
  is_recent: inSql('SCALAR_FUNCTION', 'ts > CURRENT_TIMESTAMP() - INTERVAL 1 DAY'),
  local: inSql('SCALAR_FUNCTION', "DATETIME(ts, 'Asia/Tokyo')"),
  day_of: inSql('SCALAR_FUNCTION', 'DATE(ts)'),
  after: inSql(
    'TABLE_VALUED_FUNCTION',
    'SELECT id FROM raw.orders AS o WHERE o.at_ BETWEEN ts AND CURRENT_TIMESTAMP()',
  ),
  js_today: {
    routineType: 'SCALAR_FUNCTION',
    language: 'JAVASCRIPT',
    definitionBody: 'return new Date()',
    returnType: DAY,
  },
  load: inSql('PROCEDURE', 'BEGIN INSERT d.t SELECT * FROM raw.orders WHERE day = CURRENT_DATE(); END', []),
  nightly: inSql('PROCEDURE', 'CALL bi.load();', []),
  since: inSql('PROCEDURE', 'BEGIN INSERT d.t SELECT * FROM raw.orders AS o WHERE o.at_ > ts; END'),
  refresh: inSql('PROCEDURE', 'TRUNCATE TABLE d.t; INSERT d.t SELECT * FROM raw.orders WHERE day = CURRENT_DATE()', []),
  log: inSql('PROCEDURE', 'BEGIN INSERT ops.log VALUES (CURRENT_DATE(), ts, tags); END', [
    ...TIME,
    { name: 'tags', dataType: { typeKind: 'ARRAY' } },
  ]),
};
const api: any = { getRoutine: async ({ tableId }) => ROUTINES[tableId] };
const warehouse: any = {
  describe: async (name) => STORED[name] && { query: STORED[name] },
  describeRoutine: (name) => describeRoutine(api, tableReference(name, 'acme')),
};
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
  [daily('bi.local(CURRENT_TIMESTAMP()) AS loaded_at'), undefined],
  [daily('bi.day_of(CURRENT_TIMESTAMP()) AS as_of'), 'bi.day_of'],
  [daily('bi.js_today() AS as_of'), 'bi.js_today'],
  [daily('id FROM bi.after(@period_start)'), 'bi.after'],
  ['CALL bi.load()', 'bi.load'],
  [header('writes: d.t\nidempotent: true', 'CALL bi.nightly()'), 'bi.load'],
  ['CALL bi.since(CURRENT_TIMESTAMP() - INTERVAL 1 DAY)', 'bi.since'],
  ['CALL bi.since(@period_start)', undefined],
  [header('writes: d.t', 'CALL bi.refresh()'), undefined],
  ["INSERT d.t SELECT @run_date; CALL bi.log(CURRENT_TIMESTAMP(), ['done'])", undefined],
])('a deploy marks %s as picking by the clock in %s', async (sql, through, others = {}) => {
  const compiled = compileAll({ p: { 'd/a.sql': sql, ...others } }, { environment: { name: 'prod', project: 'acme' } });
  const { manifests, notes } = await withOutsideClocks(warehouse, compiled, []);
  const [{ jobs, revision }] = manifests;
  expect(jobs.filter((job) => job.picksByClock).map(({ id }) => id)).toEqual(through ? ['d.a'] : []);
  expect(revision === compiled.manifests[0].revision).toBe(!through);
  expect(notes.find(({ kind }) => kind === 'clock')?.message.match(/through acme\.([\w.]+)/)[1]).toBe(through);
});
