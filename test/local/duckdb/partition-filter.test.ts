import { beforeEach, expect, test } from 'vitest';
import { useWarehouse } from './warehouse-rig.ts';

const { query, describe } = useWarehouse();

beforeEach(() =>
  query(`CREATE TABLE d.t (Day DATE, n INT64) PARTITION BY day OPTIONS (require_partition_filter = TRUE);
    CREATE TABLE d.other (day DATE, n INT64);
    CREATE VIEW d.v AS SELECT day AS d, n FROM d.t;
    CREATE TABLE FUNCTION d.since(first DATE) AS SELECT * FROM d.t WHERE day >= first`),
);

const TODAY = 'day = CURRENT_DATE()';

test.each([
  `SELECT * FROM d.t WHERE ${TODAY} AND n = 1`,
  `SELECT * FROM d.t WHERE (${TODAY} AND n = 1) OR day IS NULL`,
  "SELECT * FROM d.v WHERE d > '2027-01-01'",
  "SELECT * FROM d.since('2027-01-01')",
  `WITH c AS (SELECT day, COUNT(*) FROM d.t GROUP BY day), unread AS (SELECT * FROM d.t) SELECT day FROM c WHERE ${TODAY}`,
  `SELECT * FROM (SELECT * FROM d.t UNION ALL SELECT * FROM d.other) WHERE ${TODAY}`,
  `SELECT 1 FROM d.other LEFT JOIN d.t USING (day) WHERE ${TODAY}`,
  `SELECT * FROM (SELECT day, SUM(n) OVER (PARTITION BY day) FROM d.t) WHERE ${TODAY}`,
  `DELETE d.t WHERE ${TODAY}`,
  `MERGE d.t USING d.other ON FALSE WHEN NOT MATCHED BY SOURCE AND t.${TODAY} THEN DELETE WHEN NOT MATCHED THEN INSERT ROW`,
  'INSERT d.t SELECT * FROM d.other',
  'TRUNCATE TABLE d.t',
  'CREATE TABLE d.u COPY d.t',
  'ALTER TABLE d.t SET OPTIONS (require_partition_filter = FALSE); SELECT * FROM d.t',
])('%s runs', async (sql) => {
  await expect(query(sql)).resolves.toBeDefined();
});

test.each([
  'SELECT COUNT(*) FROM d.t',
  `SELECT * FROM d.t WHERE ${TODAY} OR n = 1`,
  'SELECT * FROM d.t WHERE day = (SELECT MAX(day) FROM d.other)',
  'SELECT * FROM d.t WHERE UNIX_DATE(day) = n',
  'SELECT * FROM d.v',
  'SELECT * FROM d.t*',
  `SELECT * FROM (SELECT * FROM d.t LIMIT 1) WHERE ${TODAY}`,
  `SELECT * FROM (SELECT day, SUM(n) OVER () FROM d.t) WHERE ${TODAY}`,
  `SELECT 1 FROM d.t LEFT JOIN d.other ON t.${TODAY}`,
  'DECLARE n INT64 DEFAULT (SELECT MAX(n) FROM d.t)',
  'UPDATE d.t SET n = 1 WHERE TRUE',
  'MERGE d.t USING d.other ON t.day = other.day WHEN MATCHED THEN DELETE',
  'CREATE TABLE d.u LIKE d.t; SELECT * FROM d.u',
])('%s lacks a filter', async (sql) => {
  await expect(query(sql)).rejects.toThrow("without a filter over column(s) 'Day'");
});

test('either pseudocolumn filters a table that is partitioned by ingestion time', async () => {
  await query('CREATE TABLE d.i (n INT64) PARTITION BY _PARTITIONDATE OPTIONS (require_partition_filter = TRUE)');
  await query(
    'SELECT n FROM d.i WHERE _PARTITIONDATE = CURRENT_DATE(); SELECT n FROM d.i WHERE _PARTITIONTIME IS NULL',
  );
  await expect(query('SELECT n FROM d.i')).rejects.toThrow('_PARTITIONTIME');
});

test('the column is part of what describes the table', async () => {
  expect(await describe('d.t')).toMatchObject({ requiredFilter: 'Day' });
  expect(await describe('d.other')).not.toHaveProperty('requiredFilter');
});
