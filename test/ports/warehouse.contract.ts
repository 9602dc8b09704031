import { expect, test } from 'vitest';
import type { Bucket } from '../../lib/ports/objects.ts';
import type { Warehouse, WarehouseRequest } from '../../lib/ports/warehouse.ts';
import { parquetOf } from '../jobs/ingest/formats/make.ts';

/** `open` gives an empty warehouse each time, and a bucket that it can load from. */
export function warehouseContract(open: () => Promise<{ warehouse: Warehouse; bucket: Bucket }>) {
  const limits = { labels: { noroshi_job: 'd_t' }, timeoutMs: 60_000 };

  async function begin() {
    const { warehouse, bucket } = await open();
    await warehouse.ensureDataset('d');
    let count = 0;
    async function run(request: string | Partial<WarehouseRequest>, id = `job_${++count}`) {
      const asked = typeof request === 'string' ? { kind: 'query', sql: request } : request;
      const job = await warehouse.start(id, { ...limits, ...asked } as WarehouseRequest);
      return job.state === 'running' ? warehouse.wait(id, 30_000) : job;
    }
    async function query(sql: string) {
      expect(await run(sql)).toMatchObject({ state: 'succeeded' });
      return warehouse.result(`job_${count}`);
    }
    return { warehouse, bucket, run, query };
  }

  test('counts the rows of the table that a job replaces, also for a caller that comes after its end', async () => {
    const { warehouse } = await begin();
    await warehouse.start('job', {
      ...limits,
      kind: 'query',
      sql: 'CREATE TABLE d.t AS SELECT n FROM UNNEST([1, 2]) AS n',
    });
    expect(await warehouse.wait('job', 30_000, 'd.t')).toMatchObject({ state: 'succeeded', rows: 2 });
    expect(await warehouse.wait('job', 0, 'd.t')).toMatchObject({ state: 'succeeded', rows: 2 });
  });

  test('gives a version that stands until a table or a definition changes, and none where it can’t tell', async () => {
    const { warehouse, query } = await begin();
    const versionOf = async (name: string) => (await warehouse.describe(name))!.version;
    await query(`CREATE TABLE d.t AS SELECT 1 AS n; CREATE VIEW d.v AS SELECT n FROM d.t;
      CREATE MATERIALIZED VIEW d.m AS SELECT n FROM d.t; CREATE FUNCTION d.f(n INT64) AS (n + 1);
      CREATE FUNCTION d.js() RETURNS FLOAT64 LANGUAGE js AS 'return 1';
      CREATE TABLE d.expiring OPTIONS (expiration_timestamp = TIMESTAMP '2099-01-01') AS SELECT 1 AS n;
      CREATE TABLE d.pruned (day DATE) PARTITION BY day OPTIONS (partition_expiration_days = 9);
      CREATE TABLE d.closed AS SELECT 1 AS n;
      CREATE ROW ACCESS POLICY r ON d.closed GRANT TO ('user:a@example.com') FILTER USING (TRUE)`);
    for (const name of ['d.m', 'd.expiring', 'd.pruned', 'd.closed']) expect(await versionOf(name)).toBeUndefined();
    const changes = [
      ['d.t', 'UPDATE d.t SET n = 2 WHERE TRUE'],
      ['d.t', "ALTER TABLE d.t SET OPTIONS (description = 'ours')"],
      ['d.t', 'CREATE OR REPLACE TABLE d.t AS SELECT 3 AS n'],
      ['d.v', 'CREATE OR REPLACE VIEW d.v AS SELECT n + 1 AS n FROM d.t'],
    ];
    for (const [name, sql] of changes) {
      const before = await versionOf(name);
      await query(`SELECT * FROM ${name}`);
      expect(await versionOf(name)).toBe(before ?? 'some version');
      await query(sql);
      expect([before, undefined]).not.toContain(await versionOf(name));
    }
    const routines = await Promise.all(['d.f', 'd.js', 'd.none'].map((name) => warehouse.describeRoutine!(name)));
    const [version, body] = [expect.any(String), expect.stringContaining('n + 1')];
    const inJavaScript = { definition: expect.stringMatching(/LANGUAGE js/i) };
    expect(routines).toEqual([{ version, query: body, definition: body }, inJavaScript, undefined]);
  });

  test('gives each type’s values in the port’s form', async () => {
    const { query } = await begin();
    const cases: [sql: string, type: string, value: unknown][] = [
      ['1', 'INT64', 1],
      ['9007199254740993', 'INT64', '9007199254740993'],
      ['0.5', 'FLOAT64', 0.5],
      ["CAST('-inf' AS FLOAT64)", 'FLOAT64', '-Infinity'],
      ["NUMERIC '12345678901234567890.25'", 'NUMERIC', '12345678901234567890.25'],
      ['FALSE', 'BOOL', false],
      ["'狼煙 {{projectId}}'", 'STRING', '狼煙 {{projectId}}'],
      ['CAST(NULL AS STRING)', 'STRING', null],
      ["b'abc'", 'BYTES', 'YWJj'],
      ["DATE '2027-01-02'", 'DATE', '2027-01-02'],
      ["DATETIME '2027-01-02 03:04:05'", 'DATETIME', '2027-01-02T03:04:05'],
      ["TIMESTAMP '2027-01-02 09:00:00+09'", 'TIMESTAMP', '2027-01-02T00:00:00Z'],
      ["TIMESTAMP '1969-12-31 23:59:59.123456+00'", 'TIMESTAMP', '1969-12-31T23:59:59.123456Z'],
      ["TIMESTAMP '2027-01-02 00:00:00.5+00'", 'TIMESTAMP', '2027-01-02T00:00:00.500Z'],
      ['STRUCT(1 AS `from`)', 'STRUCT<`from` INT64>', { from: 1 }],
      ["[STRUCT('x' AS a, [1, 2] AS b)]", 'ARRAY<STRUCT<a STRING, b ARRAY<INT64>>>', [{ a: 'x', b: [1, 2] }]],
    ];
    expect(await query(`SELECT ${cases.map(([sql], n) => `${sql} AS c${n}`).join(', ')}`)).toEqual({
      columns: cases.map(([, type], n) => ({ name: `c${n}`, type })),
      rows: [cases.map(([, , value]) => value)],
    });
  });

  test('gives every row, the columns of no rows, and a script’s last result', async () => {
    const { query } = await begin();
    expect((await query('SELECT n FROM UNNEST([1, 2, 3, 4, 5]) AS n ORDER BY n')).rows.flat()).toEqual([1, 2, 3, 4, 5]);
    expect(await query('SELECT n FROM UNNEST([1]) AS n WHERE n > 1')).toEqual({
      columns: [{ name: 'n', type: 'INT64' }],
      rows: [],
    });
    expect((await query('SELECT 1; SELECT 2')).rows).toEqual([[2]]);
  });

  test('runs an id once, however often it is started', async () => {
    const { run, query } = await begin();
    await run('CREATE TABLE d.t (n INT64)');
    const insert = () => run('INSERT INTO d.t VALUES (1), (2)', 'once');
    const outcomes = [...(await Promise.all([insert(), insert(), insert()])), await insert()];
    expect(outcomes).toMatchObject(Array(4).fill({ state: 'succeeded', rows: 2 }));
    expect((await query('SELECT COUNT(*) FROM d.t')).rows).toEqual([[2]]);
  });

  test('reports a failure as a value with its line, and keeps the id failed', async () => {
    const { run } = await begin();
    const error = { kind: 'permanent', message: expect.stringContaining('nowhere'), line: 3 };
    expect(await run('SELECT\n  1,\n  nowhere', 'bad')).toEqual({ state: 'failed', error });
    expect(await run('SELECT 1', 'bad')).toEqual({ state: 'failed', error });
    expect(await run('SELECT * FROM d.absent')).toMatchObject({
      error: { message: expect.stringMatching(/^Not found: Table /) },
    });
  });

  test('takes an id that is stopped before it starts, and leaves a success a success', async () => {
    const { warehouse, run } = await begin();
    const stopped = { state: 'failed', error: { kind: 'stopped' } };
    expect(await warehouse.stop('late')).toMatchObject(stopped);
    expect(await run('CREATE TABLE d.t (n INT64)', 'late')).toMatchObject(stopped);
    expect([await warehouse.wait('late', 1000), await warehouse.stop('late')]).toMatchObject([stopped, stopped]);
    expect(await warehouse.describe('d.t')).toBeUndefined();
    await run('SELECT 1', 'early');
    expect(await warehouse.stop('early')).toMatchObject({ state: 'succeeded' });
  });

  test('describes tables and views, counts a table’s rows, and knows of nothing that is absent', async () => {
    const { warehouse, run } = await begin();
    await run("CREATE TABLE d.t AS SELECT 1 AS n, ['a'] AS tags; CREATE VIEW d.v AS SELECT n FROM d.t");
    await warehouse.ensureDataset('d');
    const [n, tags] = [
      { name: 'n', type: 'INT64' },
      { name: 'tags', type: 'ARRAY<STRING>' },
    ];
    expect(await warehouse.describe('d.t')).toMatchObject({ kind: 'table', columns: [n, tags], protected: false });
    expect(await warehouse.describe('d.v')).toMatchObject({ kind: 'view', columns: [n], protected: false });
    await run('CREATE MATERIALIZED VIEW d.m AS SELECT n FROM d.t');
    expect(await warehouse.describe('d.m')).toMatchObject({ kind: 'materialized view', createdAt: expect.any(Number) });
    expect([await warehouse.countRows('d.t'), await warehouse.countRows('d.v')]).toEqual([1, undefined]);
    for (const absent of ['d.absent', 'absent.t', 'another-project.d.t'])
      expect([await warehouse.describe(absent), await warehouse.countRows(absent)]).toEqual([undefined, undefined]);
  });

  test('tells a table’s options and layout, which go when it is replaced, and whether it has been modified', async () => {
    const { warehouse, query } = await begin();
    const create = 'CREATE OR REPLACE TABLE d.t (day DATE, n INT64 DEFAULT 1) PARTITION BY day CLUSTER BY n';
    await query(`${create} OPTIONS (labels = [('team', 'a'), ('old', '')], friendly_name = 'T',
      expiration_timestamp = TIMESTAMP '2099-01-02 03:04:05+00', partition_expiration_days = 1.5, require_partition_filter = TRUE)`);
    expect(await warehouse.describe('d.t')).toMatchObject({
      partitionedBy: 'day',
      clusteredBy: ['n'],
      requiredFilter: 'day',
      defaulted: ['n'],
      modified: false,
      options: {
        labels: { team: 'a', old: '' },
        friendlyName: 'T',
        expiresAt: Date.parse('2099-01-02T03:04:05Z'),
        partitionExpiryDays: 1.5,
      },
    });
    await query("BEGIN TRANSACTION; INSERT d.t (day) VALUES ('2027-01-01'); COMMIT");
    expect((await warehouse.describe('d.t'))!.modified).toBe(true);
    await query("ALTER TABLE d.t SET OPTIONS (labels = [('team', 'b')])");
    expect((await warehouse.describe('d.t'))!.options!.labels).toEqual({ team: 'b' });
    await query(create);
    const { options, modified } = (await warehouse.describe('d.t'))!;
    expect([options, modified]).toEqual([{}, false]);
  });

  test('names a table’s row policies, which a load into it keeps while it is empty', async () => {
    const { warehouse, bucket, run, query } = await begin();
    await bucket.write('a', '1\n');
    await query(
      "CREATE TABLE d.t (n INT64); CREATE ROW ACCESS POLICY ours ON d.t GRANT TO ('user:a@example.com') FILTER USING (TRUE)",
    );
    const columns = [{ name: 'n', type: 'INT64' }];
    const load = { kind: 'load' as const, table: 'd.t', columns, uris: [bucket.uri('a')] };
    expect(await run({ ...load, intoEmpty: true })).toMatchObject({ state: 'succeeded', rows: 1 });
    expect(await warehouse.describe('d.t')).toMatchObject({ protected: true, rowPolicies: ['ours'] });
    await run(load);
    expect(await warehouse.describe('d.t')).toMatchObject({ protected: false });
  });

  test('loads Parquet and nested JSON Lines with every digit', async () => {
    const { bucket, run, query } = await begin();
    const values = { n: '9007199254740993', price: '12345678901234567.89', at: '2027-01-02T03:04:05.123456Z' };
    const columns = [
      { name: 'n', type: 'INT64' },
      { name: 'price', type: 'NUMERIC' },
      { name: 'at', type: 'TIMESTAMP' },
    ];
    const select = `SELECT ${values.n} AS n, ${values.price} AS price, TIMESTAMPTZ '${values.at}' AS "at"`;
    await bucket.write('flat', await parquetOf(select));
    const flat = await run({ kind: 'load', format: 'parquet', table: 'd.t', columns, uris: [bucket.uri('flat')] });
    expect(flat).toMatchObject({ state: 'succeeded', rows: 1 });
    expect(await query('SELECT * FROM d.t')).toEqual({ columns, rows: [Object.values(values)] });

    await bucket.write('nested', `${JSON.stringify({ id: '1', items: [values] })}\n{"items":[]}\n`);
    const items = { name: 'items', type: 'ARRAY<STRUCT<n INT64, price NUMERIC, `at` TIMESTAMP>>' };
    const nested = { table: 'd.t', columns: [{ name: 'id', type: 'INT64' }, items], uris: [bucket.uri('nested')] };
    expect(await run({ kind: 'load', format: 'jsonl', ...nested })).toMatchObject({ state: 'succeeded', rows: 2 });
    expect((await query('SELECT * FROM d.t ORDER BY id')).rows).toEqual([
      [null, []],
      [1, [values]],
    ]);
  });

  test('replaces a table from objects, all or nothing', async () => {
    const { bucket, run, query } = await begin();
    const bodies = { a: '1,"x,\n""y"""\n', b: '2,\n3,""\n', empty: '', bad: 'four,x\n' };
    for (const [name, body] of Object.entries(bodies)) await bucket.write(name, body);
    const columns = [
      { name: 'n', type: 'INT64' },
      { name: 's', type: 'STRING' },
    ];
    const load = (...names) =>
      run({ kind: 'load', table: 'd.t', columns, uris: names.map((name) => bucket.uri(name)) });
    await load('a');
    expect(await load('a', 'empty', 'b')).toMatchObject({ state: 'succeeded', rows: 3 });
    for (const name of ['bad', 'absent']) expect(await load('a', name)).toMatchObject({ error: { kind: 'permanent' } });
    expect(await query('SELECT * FROM d.t ORDER BY n')).toEqual({
      columns,
      rows: [
        [1, 'x,\n"y"'],
        [2, null],
        [3, ''],
      ],
    });
  });
}
