import { expect, test } from 'vitest';
import { useWarehouse } from './warehouse-rig.ts';

const { query, rows, describe } = useWarehouse();

test('projects and capitals keep tables apart, and the default project may be spelled out', async () => {
  await query(`CREATE TABLE d.t AS SELECT 1 n; CREATE TABLE d.T AS SELECT 2 n;
    CREATE TABLE other-1.d.t AS SELECT 3 n; CREATE TABLE \`d.売上-2027\` AS SELECT 4 n`);
  const tables = ['acme.d.t', '`d`.T', '`other-1.d.t`', 'd.`売上-2027`'];
  expect(await rows(`SELECT ${tables.map((table) => `(SELECT N FROM ${table})`).join()}`)).toEqual([[1, 2, 3, 4]]);
});

test('a result names nameless and repeated columns as BigQuery does', async () => {
  const { columns } = await query('SELECT 1, 2 a, 3 a, 4');
  expect(columns.map(({ name }) => name)).toEqual(['f0_', 'a', 'a_1', 'f1_']);
});

test('INSERT fills in defaults, rounds to a column’s scale, and stores a NULL array as empty', async () => {
  await query(`CREATE TABLE d.t (id INT64 NOT NULL, price NUMERIC(5, 2), tags ARRAY<STRING>, day DATE DEFAULT '2027-01-02');
    INSERT d.t (id, price) VALUES (1, 1.005); INSERT INTO d.t (SELECT 2, NULL, NULL, '2027-01-03'); INSERT d.t VALUES (3, 1, ['a'], DEFAULT)`);
  expect(await rows('SELECT id, price, ARRAY_LENGTH(tags), day FROM d.t ORDER BY id')).toEqual([
    [1, '1.01', 0, '2027-01-02'],
    [2, null, 0, '2027-01-03'],
    [3, '1', 1, '2027-01-02'],
  ]);
});

test.each([
  ['INSERT d.t (name) VALUES ("a")', 'Required field id cannot be null'],
  ['INSERT d.t (id, name) VALUES (2, "ok"), (3, "long")', 'does not fit in STRING(3)'],
  ['INSERT d.t (id, tags) VALUES (2, [NULL])', 'Array cannot have a null element'],
  ['INSERT d.t (id) VALUES ("2")', 'has type STRING, but INT64 is required'],
  ['UPDATE d.t SET name = n FROM UNNEST(["a", "b"]) n WHERE TRUE', 'at most one source row'],
  ['MERGE d.t USING UNNEST(["a", "b"]) n ON TRUE WHEN MATCHED THEN UPDATE SET name = n', 'at most one source row'],
  [
    'MERGE d.t USING UNNEST([0]) n ON FALSE WHEN NOT MATCHED BY SOURCE THEN DELETE WHEN NOT MATCHED THEN INSERT (id) VALUES (DIV(1, n))',
    'division by zero',
  ],
  ['DELETE d.t', 'must have a WHERE clause'],
  ['CREATE TABLE d.t (a INT64)', 'Already Exists'],
  ['CREATE OR REPLACE TABLE d.t AS SELECT 1', 'has no name'],
  ['CREATE OR REPLACE TABLE d.t CLUSTER BY id AS SELECT 2 id', 'different partitioning spec'],
  ['CREATE OR REPLACE VIEW d.t AS SELECT 2 id', 'cannot replace'],
  ['ALTER TABLE d.t ADD COLUMN a INT64, ADD COLUMN ID INT64', 'Column already exists'],
  ['DROP SCHEMA d', 'still in use'],
])('%s fails and changes nothing', async (sql, message) => {
  await query('CREATE TABLE d.t (id INT64 NOT NULL, name STRING(3), tags ARRAY<STRING>); INSERT d.t (id) VALUES (1)');
  await expect(query(sql)).rejects.toThrow(message);
  expect(await rows('SELECT * FROM d.t')).toEqual([[1, null, []]]);
});

test('UPDATE sets columns and fields from the old row, and DELETE and TRUNCATE remove rows', async () => {
  await query(`CREATE TABLE d.t AS SELECT n a, -n b, STRUCT(0 AS x, [n] AS y) s FROM UNNEST([1, 2, 3]) n;
    UPDATE d.t t SET a = b, t.b = a, s.x = u.x FROM (SELECT 1 k, 9 x) u WHERE a = k;
    DELETE FROM d.t t WHERE EXISTS (SELECT 1 FROM t.s.y y WHERE y = 2)`);
  expect(await rows('SELECT * FROM d.t ORDER BY a')).toEqual([
    [-1, 1, { x: 9, y: [1] }],
    [3, -3, { x: 0, y: [3] }],
  ]);
  expect(await rows('TRUNCATE TABLE d.t; SELECT * FROM d.t')).toEqual([]);
});

test('MERGE takes the first clause that applies to each row', async () => {
  await query(
    "CREATE TABLE d.t AS SELECT id, 'old' v, [id] xs FROM UNNEST([NULL, 1, 2, 3]) id WHERE id IS NOT NULL; INSERT d.t (v) VALUES ('old')",
  );
  const merge = `MERGE d.t AS target USING (SELECT id, 'new' v, [7] xs FROM UNNEST([NULL, 1, 4]) id) AS source
    ON target.id IS NOT DISTINCT FROM source.id
    WHEN MATCHED AND source.id = 1 THEN DELETE
    WHEN MATCHED THEN UPDATE SET v = source.v, xs = source.xs
    WHEN NOT MATCHED THEN INSERT ROW
    WHEN NOT MATCHED BY SOURCE AND id = 2 THEN UPDATE SET v = 'gone'`;
  expect(await rows(`${merge}; SELECT @@row_count`)).toEqual([[4]]);
  expect(await rows('SELECT * FROM d.t ORDER BY id')).toEqual([
    [null, 'new', [7]],
    [2, 'gone', [2]],
    [3, 'old', [3]],
    [4, 'new', [7]],
  ]);
});

test('a MERGE that updates no match may delete a row that several match', async () => {
  await query('CREATE TABLE d.t AS SELECT id FROM UNNEST([1, 2, 3]) id');
  const merge = `MERGE d.t USING (SELECT n, copy FROM UNNEST([2, 3, 4]) n, UNNEST([1, 2, 3]) copy) ON id = n
    WHEN MATCHED AND id = 2 AND copy > 1 THEN DELETE WHEN NOT MATCHED THEN INSERT VALUES (n * copy)`;
  expect(await rows(`${merge}; SELECT @@row_count`)).toEqual([[4]]);
  expect(await rows('SELECT id FROM d.t ORDER BY id')).toEqual([[1], [3], [4], [8], [12]]);
});

test('a MERGE that replaces rows with ones read from the same table reads them first', async () => {
  await query(`CREATE TABLE d.t AS SELECT 1 n; MERGE d.t USING (SELECT n + 1 n FROM d.t) ON FALSE
    WHEN NOT MATCHED BY SOURCE THEN DELETE WHEN NOT MATCHED THEN INSERT ROW`);
  expect(await rows('SELECT * FROM d.t')).toEqual([[2]]);
});

test('a column may have a name that the translation uses itself', async () => {
  await query(`CREATE TABLE d.t AS SELECT 1 c0, 2 c1, 3 target, [4] t, 5 e;
    MERGE d.t x USING (SELECT 1 a, 9 b) ON a = c0 WHEN MATCHED THEN UPDATE SET c1 = b, target = (SELECT MAX(n + e) FROM x.t n)`);
  expect(await rows('SELECT * FROM d.t')).toEqual([[1, 9, 9, [4], 5]]);
});

test('ALTER TABLE changes columns, descriptions and the name', async () => {
  await query(`CREATE TABLE d.t (a INT64 NOT NULL, b STRING, PRIMARY KEY (a) NOT ENFORCED); INSERT d.t VALUES (1, 'x');
    ALTER TABLE d.t ADD COLUMN IF NOT EXISTS a STRING, ADD COLUMN c ARRAY<DATE>; ALTER TABLE d.t DROP COLUMN b;
    ALTER TABLE d.t ALTER COLUMN a SET DATA TYPE NUMERIC; ALTER TABLE d.t RENAME COLUMN a TO z;
    ALTER TABLE d.t ALTER COLUMN z SET OPTIONS (description = 'last'); ALTER TABLE d.t SET OPTIONS (description = 'all');
    ALTER TABLE d.t RENAME TO u`);
  expect(await describe('d.t')).toBeUndefined();
  expect(await describe('d.u')).toMatchObject({
    columns: [
      { name: 'z', type: 'NUMERIC' },
      { name: 'c', type: 'ARRAY<DATE>' },
    ],
    descriptions: { table: 'all', columns: { z: 'last' } },
  });
  expect(await rows('SELECT z, ARRAY_LENGTH(c) FROM d.u')).toEqual([['1', 0]]);
});

test('LIKE copies columns, COPY rows too, and CASCADE drops them all', async () => {
  await query('CREATE TABLE d.t AS SELECT 1 n; CREATE TABLE d.empty LIKE d.t; CREATE TABLE d.full COPY d.t');
  expect(await rows('SELECT (SELECT COUNT(n) FROM d.empty), (SELECT COUNT(n) FROM d.full)')).toEqual([[0, 1]]);
  expect(await rows('DROP SCHEMA d CASCADE; SELECT table_name FROM d.INFORMATION_SCHEMA.TABLES')).toEqual([]);
});

test('a row policy protects a table until the table is replaced', async () => {
  await query(
    "CREATE TABLE d.t AS SELECT 1 n; CREATE ROW ACCESS POLICY p ON d.t GRANT TO ('domain:example.com') FILTER USING (n > 0)",
  );
  expect(await describe('d.t')).toMatchObject({ protected: true });
  await query('CREATE OR REPLACE TABLE d.t AS SELECT * FROM d.t');
  expect(await describe('d.t')).toMatchObject({ protected: false });
});

test('a view follows its table, and INFORMATION_SCHEMA lists both', async () => {
  await query(
    "CREATE TABLE d.t AS SELECT 1 n; CREATE VIEW d.v (m) AS SELECT n FROM d.t; CREATE OR REPLACE TABLE d.t AS SELECT 'a' n",
  );
  expect(await rows('SELECT m FROM d.v')).toEqual([['a']]);
  expect(await rows('SELECT table_name, table_type FROM d.INFORMATION_SCHEMA.TABLES ORDER BY 1')).toEqual([
    ['t', 'BASE TABLE'],
    ['v', 'VIEW'],
  ]);
  expect(await rows("SELECT column_name, data_type FROM d.INFORMATION_SCHEMA.COLUMNS WHERE table_name = 't'")).toEqual([
    ['n', 'STRING'],
  ]);
});

test('a wildcard has the newest table’s columns, and _TABLE_SUFFIX only when asked', async () => {
  await query(
    'CREATE TABLE d.e_1 AS SELECT 1 a; CREATE TABLE d.e_2 AS SELECT 2 a, 3 b; CREATE TABLE d.f AS SELECT 4 a',
  );
  expect(await rows('SELECT *, e._TABLE_SUFFIX FROM `d.e_*` e WHERE _table_suffix < "9" ORDER BY a')).toEqual([
    [1, null, '1'],
    [2, 3, '2'],
  ]);
});

test('SQL functions take typed, templated and table arguments', async () => {
  await query(`CREATE FUNCTION d.half(x FLOAT64) RETURNS FLOAT64 AS (x / 2);
    CREATE FUNCTION d.top(xs ANY TYPE) AS ((SELECT MAX(x) FROM UNNEST(xs) x));
    CREATE TABLE d.t AS SELECT x FROM UNNEST([1, 2]) x;
    CREATE TABLE FUNCTION d.above(input TABLE<x INT64>, least INT64) AS SELECT x FROM input WHERE x > least`);
  expect(
    await rows("SELECT d.half(x), d.top(['a', 'b']), d.top(ARRAY_AGG(x)) FROM d.above(TABLE d.t, 1) GROUP BY x"),
  ).toEqual([[1, 'b', 2]]);
});

test('a function’s random argument is drawn once', async () => {
  const sql =
    'CREATE TEMP FUNCTION same(x FLOAT64) AS (x = x); SELECT LOGICAL_AND(same(RAND())) FROM UNNEST(GENERATE_ARRAY(1, 50))';
  expect(await rows(sql)).toEqual([[true]]);
});

test('a table that is partitioned by ingestion time keeps the time out of its schema, and DML can set it', async () => {
  await query(`CREATE TABLE d.t (n INT64) PARTITION BY _PARTITIONDATE; INSERT d.t (n) VALUES (1);
    ALTER TABLE d.t ADD COLUMN s STRING; INSERT d.t (_PARTITIONTIME, n, s) VALUES ('2020-01-01', 2, 'b'), ('2020-01-02', 3, 'c');
    UPDATE d.t SET _PARTITIONTIME = '2021-01-01' WHERE _PARTITIONDATE = '2020-01-01'; CREATE TABLE d.copied COPY d.t`);
  expect(
    await rows("SELECT *, c._PARTITIONDATE day FROM d.copied c WHERE _PARTITIONTIME < '2022-01-01' ORDER BY n"),
  ).toEqual([
    [2, 'b', '2021-01-01'],
    [3, 'c', '2020-01-02'],
  ]);
  expect(await rows('SELECT n FROM d.t WHERE _PARTITIONDATE >= CURRENT_DATE() - 1')).toEqual([[1]]);
  await expect(query("INSERT d.t (_PARTITIONTIME) VALUES ('2020-01-01 01:00:00')")).rejects.toThrow(
    'start of a partition',
  );
});

test('a path in one pair of backticks is not aliased by its last part', async () => {
  await query("CREATE TABLE d.country AS SELECT 'NO' AS country, 1 AS n");
  expect(await rows('SELECT country FROM `acme.d.country`')).toEqual([['NO']]);
  expect(await rows('SELECT country.n FROM `acme`.d.country')).toEqual([[1]]);
  await expect(query('SELECT country.n FROM `d.country`')).rejects.toThrow('Cannot access field n');
});

test("a wildcard matches each shard's fields by name, at any depth", async () => {
  await query(`CREATE TABLE d.e_1 AS SELECT STRUCT('x' AS b, 'y' AS a) s, [STRUCT(1 AS k)] items, 'text' AS changed;
    CREATE TABLE d.e_2 AS SELECT STRUCT('p' AS a, 'q' AS b, 3 AS c) s, [STRUCT(TRUE AS fresh, 2 AS k)] items, 1 AS changed`);
  expect(await rows('SELECT s, items FROM d.e_* ORDER BY _TABLE_SUFFIX')).toEqual([
    [{ a: 'y', b: 'x', c: null }, [{ fresh: null, k: 1 }]],
    [{ a: 'p', b: 'q', c: 3 }, [{ fresh: true, k: 2 }]],
  ]);
  expect(await rows("SELECT changed FROM d.e_* WHERE _TABLE_SUFFIX = '2'")).toEqual([[1]]);
  await expect(query('SELECT changed FROM d.e_*')).rejects.toThrow('differ in the type of changed, as acme:d.e_1 does');
});

test('grants are recorded, and outlast a replacement of their table', async () => {
  await query(`CREATE TABLE d.t (n INT64);
    GRANT \`roles/bigquery.dataViewer\` ON TABLE d.t TO 'group:a@example.com', 'group:b@example.com';
    REVOKE \`roles/bigquery.dataViewer\` ON TABLE d.t FROM 'group:a@example.com';
    CREATE OR REPLACE TABLE d.t (m INT64)`);
  expect(
    await rows('SELECT object_name, privilege_type, grantee FROM `region-us`.INFORMATION_SCHEMA.OBJECT_PRIVILEGES'),
  ).toEqual([['t', 'roles/bigquery.dataViewer', 'group:b@example.com']]);
  await expect(query("GRANT `roles/viewer` ON TABLE d.missing TO 'group:a@example.com'")).rejects.toThrow('Not found');
});

test('a table holds ranges, unbounded ones too', async () => {
  await query("CREATE TABLE d.t (r RANGE<DATETIME>); INSERT d.t VALUES (RANGE<DATETIME> '[2027-01-02, UNBOUNDED)')");
  expect(await rows('SELECT r FROM d.t')).toEqual([['[2027-01-02T00:00:00, UNBOUNDED)']]);
});

test('an aggregate function of your own is computed for each group', async () => {
  await query('CREATE AGGREGATE FUNCTION d.spread(x INT64, k INT64 NOT AGGREGATE) AS ((MAX(x) - MIN(x)) * k)');
  expect(await rows('SELECT d.spread(x, 10) FROM UNNEST([1, 2, 5, 9]) x GROUP BY x > 2')).toEqual([[10], [40]]);
});

test('a snapshot keeps the rows of its time, and cannot be changed', async () => {
  await query('CREATE TABLE d.t AS SELECT 1 n; CREATE SNAPSHOT TABLE d.s CLONE d.t; DELETE d.t WHERE TRUE');
  expect(await rows('SELECT n FROM d.s')).toEqual([[1]]);
  await expect(query('INSERT d.s VALUES (2)')).rejects.toThrow('is a snapshot');
  await query('DROP SNAPSHOT TABLE d.s');
  expect(await describe('d.s')).toBeUndefined();
});

test('INFORMATION_SCHEMA lists partitions and views', async () => {
  await query(`CREATE TABLE d.t PARTITION BY DATE_TRUNC(day, MONTH) AS
      SELECT day FROM UNNEST([DATE '2027-01-02', '2027-01-03', NULL]) day;
    CREATE VIEW d.v AS SELECT 1 AS n`);
  expect(await rows('SELECT partition_id, total_rows FROM d.INFORMATION_SCHEMA.PARTITIONS ORDER BY 1')).toEqual([
    ['202701', 2],
    ['__NULL__', 1],
  ]);
  expect(await rows('SELECT table_name, view_definition FROM d.INFORMATION_SCHEMA.VIEWS')).toEqual([
    ['v', 'SELECT 1 AS n'],
  ]);
});

test("a table function reads its table argument's rows once", async () => {
  await query('CREATE TABLE FUNCTION d.same(t TABLE<r FLOAT64>) AS SELECT r FROM t JOIN t AS u USING (r)');
  expect(await rows('SELECT COUNT(*) FROM d.same((SELECT RAND() r FROM UNNEST([1, 2])))')).toEqual([[2]]);
});
