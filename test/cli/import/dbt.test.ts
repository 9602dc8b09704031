import { describe, expect, it } from 'vitest';
import { combinedQuery } from '../../../cli/import/sql/queries.ts';
import { imported, manifestOf, model } from './imported.ts';

const MERGE = { materialized: 'incremental', unique_key: 'n' };
const SOURCE =
  'SELECT {{ columns() }} FROM raw.t {% if is_incremental() %}WHERE n > (SELECT MAX(n) FROM {{ this }}){% endif %} LIMIT 9';

const test = (name: string, kwargs: object, config: object = {}) => ({
  unique_id: `test.p.${name}`,
  resource_type: 'test',
  name,
  schema: 'audit',
  attached_node: 'model.p.t',
  test_metadata: { name, kwargs: { column_name: 'id', ...kwargs } },
  compiled_code: 'SELECT * FROM d.t WHERE t.id < 0',
  config,
});

describe('import dbt', () => {
  it.each(['', 'WHERE n > (SELECT MAX(n) FROM d.t)'])(
    'finds both branches in a manifest that has %j',
    async (filter) => {
      const { files, left } = await imported(
        manifestOf([model('t', `SELECT n FROM raw.t ${filter} LIMIT 9`, MERGE, { raw_code: SOURCE })]),
      );
      expect(left).toEqual([]);
      expect(files['d/t.sql']).toMatch(
        /idempotent: true\n\*\/\nSELECT n FROM raw.t\s+WHERE NOT @incremental OR n > \(SELECT MAX\(n\) FROM d.t\)\s+LIMIT 9/,
      );
    },
  );

  it('does not append a full refresh again when a macro hides the other branch', async () => {
    const raw = { raw_code: 'SELECT 1 AS n {{ since(is_incremental()) }}' };
    const project = await imported(manifestOf([model('t', 'SELECT 1 AS n', { materialized: 'incremental' }, raw)]));
    expect(project.left).toEqual([expect.stringContaining('import both manifests')]);
    expect(await project.play(['SELECT 1', 'SELECT 1'], 'SELECT n FROM d.t')).toEqual(['1']);
  });

  it('works out a later branch that joins the list of `partitions`', async () => {
    const config = {
      materialized: 'incremental',
      incremental_strategy: 'insert_overwrite',
      partition_by: { field: 'day' },
      partitions: ["'2020-01-02'", "'2020-01-03'"],
    };
    const source = (more: string) =>
      `{% set days = recent() %}{{ config(partitions=days) if is_incremental_safe() }}${more}SELECT day, n FROM raw.t {% if is_incremental() %}WHERE day IN ({{ days | join(',') }}){% endif %}`;
    const from = (more: string) =>
      imported(manifestOf([model('t', 'SELECT day, n FROM raw.t', config, { raw_code: source(more) })]));
    const scripts = [
      "CREATE TABLE raw.t AS SELECT day, 1 AS n FROM UNNEST(GENERATE_DATE_ARRAY('2020-01-01', '2020-01-03')) AS day",
      "UPDATE raw.t SET n = 2 WHERE TRUE; DELETE raw.t WHERE day = '2020-01-03'",
    ];
    expect(await (await from('')).play(scripts, 'SELECT * FROM d.t')).toEqual(['2020-01-01 1', '2020-01-02 2']);
    expect((await from('{% do days.pop() %}')).left).toEqual([expect.stringContaining('import both manifests')]);
  });

  it('gives a key that is unique and not NULL one group of checks', async () => {
    const { files } = await imported(
      manifestOf([model('t', 'SELECT 1 AS id'), test('unique', {}), test('not_null', {})]),
    );
    expect(files['d/t.sql']).toContain('checks: {unique: [id], not_null: [id]}\n');
  });

  it.each([
    [{ strategy: 'check', check_cols: 'all', unique_key: 'n' }, { resource_type: 'snapshot' }, true],
    [{ ...MERGE, full_refresh: false }, {}, true],
    [{ ...MERGE, full_refresh: null }, {}, false],
    [{ full_refresh: false }, {}, false],
  ])('spares from a full refresh what dbt does: %j', async (config, more, isSpared) => {
    const { files } = await imported(manifestOf([model('t', 'SELECT 1 AS n', config, more)]));
    expect(files['d/t.sql'].includes('full_refresh: false')).toBe(isSpared);
  });

  it.each([
    ['several readers', [{}, {}]],
    ['a reader that keeps rows', [{ ...MERGE, unique_key: 'id' }]],
  ])("lets a source's failed test stop %s before any write", async (_, configs) => {
    const source = model('s', '', {}, { unique_id: 'source.p.raw.s', resource_type: 'source', schema: 'raw' });
    const reads = { depends_on: { nodes: [source.unique_id] } };
    const readers = configs.map((config, at) => model(`t${at}`, 'SELECT id FROM raw.s', config, reads));
    const tested = { ...test('accepted_values', { values: [1], quote: false }), ...reads, attached_node: null };
    const project = await imported(manifestOf([...readers, tested], { sources: { [source.unique_id]: source } }));
    const scripts = ['CREATE TABLE raw.s AS SELECT 1 AS id', 'INSERT raw.s VALUES (2)'];
    const all = readers.map(({ name }) => `SELECT id FROM d.${name}`).join(' UNION DISTINCT ');
    expect(await project.play(scripts, all)).toEqual(['1']);
  });

  it('builds anew the dropped table of a model that became a script', async () => {
    const sql = 'SELECT n, a FROM raw.t WHERE n > (SELECT MAX(n) FROM d.t) LIMIT 9';
    const config = { ...MERGE, merge_update_columns: ['a'] };
    const project = await imported(manifestOf([model('t', sql, config, { raw_code: SOURCE })]));
    const scripts = [
      'CREATE TABLE raw.t AS SELECT 1 AS n, 0 AS a',
      'INSERT raw.t VALUES (2, 0)',
      'UPDATE raw.t SET a = 1 WHERE TRUE; DROP TABLE d.t',
    ];
    expect(await project.play(scripts, 'SELECT * FROM d.t')).toEqual(['1 1', '2 1']);
  });

  it('gives a reason once, with the tables that share it', async () => {
    const { files } = await imported(
      manifestOf([
        model('t', 'SELECT 1 AS n'),
        ...['a', 'b'].map((name) => model(name, 'x', {}, { language: 'python' })),
      ]),
    );
    expect(files['IMPORT.md']).toMatch(/- Each of these: It is written in python.*\n {2}- `d.a`\n {2}- `d.b`\n/);
  });

  it("keeps a snapshot's columns and its rule for deletions", async () => {
    const config = { unique_key: 'id', strategy: 'timestamp', updated_at: 'day' };
    const project = await imported(
      manifestOf([model('t', 'SELECT * FROM raw.t', config, { resource_type: 'snapshot' })]),
    );
    const scripts = [
      "CREATE TABLE raw.t AS SELECT id, DATE '2020-01-01' AS day FROM UNNEST([1, 2]) AS id",
      "DELETE raw.t WHERE id = 2; UPDATE raw.t SET day = '2020-02-01' WHERE TRUE",
    ];
    expect(await project.play(scripts, 'SELECT id, dbt_valid_from, dbt_valid_to FROM d.t')).toEqual([
      '1 2020-01-01 2020-02-01',
      '1 2020-02-01 null',
      '2 2020-01-01 null',
    ]);
  });

  it.each([
    [{ check_cols: ['v'] }, ['1 a false', '1 b true', '2 a true', '3 null true']],
    [{ check_cols: 'all', hard_deletes: 'invalidate' }, ['1 a false', '1 b true', '2 a false', '3 null true']],
    [
      { check_cols: 'all', hard_deletes: 'new_record' },
      ['1 a false', '1 b true', '2 a false', '2 a true', '3 null true'],
    ],
  ])('ends the versions of a snapshot with %j', async (more, rows) => {
    const config = { unique_key: 'id', strategy: 'check', ...more };
    const project = await imported(
      manifestOf([model('t', 'SELECT * FROM raw.t', config, { resource_type: 'snapshot' })]),
    );
    const scripts = [
      "CREATE TABLE raw.t AS SELECT id, IF(id < 3, 'a', NULL) AS v FROM UNNEST([1, 2, 3]) AS id",
      "DELETE raw.t WHERE id = 2; UPDATE raw.t SET v = 'b' WHERE id = 1",
      'SELECT 1',
    ];
    expect(await project.play(scripts, 'SELECT id, v, dbt_valid_to IS NULL FROM d.t')).toEqual(rows);
  });

  it.each([
    [{ merge_update_columns: ['a'] }, ['1 new old', '2 new old']],
    [{ merge_exclude_columns: ['a'] }, ['1 old new', '2 old new']],
    [{ incremental_predicates: ['DBT_INTERNAL_DEST.n > 1'] }, ['1 new new', '1 old old', '2 new new']],
  ])('merges with %j', async (more, rows) => {
    const project = await imported(
      manifestOf([model('t', 'SELECT n, v AS a, v AS b FROM raw.t', { ...MERGE, ...more })]),
    );
    const scripts = [
      "CREATE TABLE raw.t AS SELECT n, 'old' AS v FROM UNNEST([1, 2]) AS n",
      "UPDATE raw.t SET v = 'new' WHERE TRUE",
    ];
    expect(await project.play(scripts, 'SELECT * FROM d.t')).toEqual(rows);
  });

  it('narrows the input of a microbatch to the days that are due', async () => {
    const config = {
      materialized: 'incremental',
      incremental_strategy: 'microbatch',
      batch_size: 'day',
      begin: '2026-11-29',
      partition_by: { field: 'day' },
    };
    const input = model('input', 'SELECT * FROM raw.t', { materialized: 'view', event_time: 'day' });
    const project = await imported(
      manifestOf([input, model('t', 'SELECT * FROM d.input', config, { depends_on: { nodes: ['model.p.input'] } })]),
    );
    const scripts = [
      "CREATE TABLE raw.t AS SELECT day, 1 AS n FROM UNNEST(GENERATE_DATE_ARRAY('2026-11-28', '2026-12-03')) AS day",
      'UPDATE raw.t SET n = 2 WHERE TRUE',
    ];
    expect(await project.play(scripts, 'SELECT * FROM d.t')).toEqual([
      '2026-11-29 1',
      '2026-11-30 1',
      '2026-12-01 2',
      '2026-12-02 2',
    ]);
  });

  it('makes a view of an ephemeral model', async () => {
    const cte = ' __dbt__cte__e as (\nSELECT 1 AS n\n)';
    const reader = model(
      't',
      `with${cte} SELECT __dbt__cte__e.n FROM __dbt__cte__e`,
      {},
      { extra_ctes: [{ id: 'model.p.e', sql: cte }] },
    );
    const { files } = await imported(manifestOf([model('e', 'SELECT 1 AS n', { materialized: 'ephemeral' }), reader]));
    expect(files['d/t.sql']).toBe('SELECT e.n FROM d.e\n');
    expect(files['d/e.sql']).toContain('write: view');
  });

  it('carries over the hooks that need no Jinja, and lists the others', async () => {
    const hooks = { 'post-hook': [{ sql: 'DELETE {{ this }} WHERE n = 1' }, { sql: '{{ audit() }}' }] };
    const project = await imported(manifestOf([model('t', 'SELECT n FROM UNNEST([1, 2]) AS n', hooks)]));
    expect(project.left).toEqual([expect.stringContaining('d.t: Its post-hook `{{ audit() }}` is left out')]);
    expect(await project.play(['SELECT 1'], 'SELECT n FROM d.t')).toEqual(['2']);
  });

  it("keeps tests' severity and their treatment of NULL", async () => {
    const tests = [test('unique', {}), test('not_null', {}, { error_if: '>5' }), test('own', {}, { severity: 'warn' })];
    const { files } = await imported(manifestOf([model('t', 'SELECT 1 AS id'), ...tests]));
    expect(files['d/t.sql']).toContain(
      'checks: [{unique: [id], where: id IS NOT NULL}, {not_null: [id], tolerate: 5}]\nwarn: {not_null: [id], sql: [tests/own.sql]}',
    );
    expect(files['tests/own.sql']).toBe('SELECT * FROM this AS t WHERE t.id < 0\n');
  });

  it("keeps a seed's row that looks like a total", async () => {
    const seed = model('s', '', {}, { resource_type: 'seed', original_file_path: 's.csv' });
    const { files, left } = await imported(manifestOf([seed]), { 's.csv': 'name,n\na,1\nb,2\nTotal,3\n' });
    expect(left).toEqual([]);
    expect(files['pipeline.yaml']).toContain('keep_rows: [totals, notes]');
  });

  it('lists a node of a kind that it does not know', async () => {
    const { left } = await imported(
      manifestOf([model('t', 'SELECT 1 AS n'), model('x', '', {}, { resource_type: 'stream' })]),
    );
    expect(left).toEqual([expect.stringContaining('d.x: It is a stream')]);
  });

  it('gives the command for a manifest that is not compiled', async () => {
    await expect(imported(manifestOf([model('t', '', {}, { compiled_code: null })]))).rejects.toThrow(
      'run `dbt compile`',
    );
  });
});

describe('two branches as one query', () => {
  it.each([
    [
      'SELECT a FROM t WHERE x OR y',
      'SELECT a FROM t WHERE (x OR y) AND z',
      'SELECT a FROM t WHERE (x OR y) AND (NOT @incremental OR z)',
    ],
    [
      'SELECT a FROM t WHERE (x OR y) AND z',
      'SELECT a FROM t WHERE x OR y',
      'SELECT a FROM t WHERE (x OR y) AND (@incremental OR z)',
    ],
    ['SELECT a FROM t', 'SELECT a FROM t WHERE (x) AND (y)', 'SELECT a FROM t WHERE NOT @incremental OR (x) AND (y)'],
    ['SELECT a FROM t', 'SELECT a FROM t WHERE (x AND y)', 'SELECT a FROM t WHERE NOT @incremental OR (x AND y)'],
    [
      'SELECT a FROM t WHERE x',
      'SELECT a FROM t WHERE x AND (y + 1) > (2)',
      'SELECT a FROM t WHERE x AND (NOT @incremental OR (y + 1) > (2))',
    ],
    [
      'SELECT a FROM t JOIN u ON (p) WHERE x',
      'SELECT a FROM t JOIN u ON (p)',
      'SELECT a FROM t JOIN u ON (p)\nWHERE @incremental OR x',
    ],
    ['SELECT 1 AS a FROM t', 'SELECT 2 AS a FROM t', 'SELECT IF(@incremental, 2, 1) AS a FROM t'],
    ['SELECT a FROM t', 'SELECT a FROM t LIMIT 1', undefined],
    ['SELECT a FROM t', 'SELECT DISTINCT a FROM t', undefined],
  ])('%s, and later %s', (first, later, both) => {
    expect(combinedQuery({ first, later })).toBe(both);
  });
});
