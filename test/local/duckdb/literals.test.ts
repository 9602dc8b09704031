import fc from 'fast-check';
import { expect, test } from 'vitest';
import { quoteString } from '../../../lib/sql/quote.ts';
import { useWarehouse } from './warehouse-rig.ts';

const { rows } = useWarehouse();

test('any text survives inside a constant array of structs', async () => {
  const text = fc.string({
    unit: fc.constantFrom('\\', '"', "'", ',', ':', '[', ']', '{', '}', '(', ' ', '\n', '\0', 'NULL', '@1', '茶'),
  });
  await fc.assert(
    fc.asyncProperty(fc.array(text, { minLength: 1 }), async (texts) => {
      const structs = texts
        .map(quoteString)
        .map((sql) => `STRUCT(${sql} AS a, [STRUCT([${sql}] AS c)] AS b, CAST(${sql} AS BYTES) AS d)`);
      const found = await rows(`SELECT a, b[0].c[0], CAST(d AS STRING) FROM UNNEST([${structs.join()}])`);
      expect(found).toEqual(texts.map((each) => [each, each, each]));
    }),
    { seed: 1, numRuns: 60 },
  );
});

test.each([
  '-9223372036854775808',
  '-0.0',
  '5e-324',
  "CAST('nan' AS FLOAT64)",
  "CAST('-inf' AS FLOAT64)",
  "NUMERIC '-0.000000001'",
  "BIGNUMERIC '-1e-38'",
  'FALSE',
  String.raw`b'\xff\x00"'`,
  "DATE '0001-01-01'",
  "TIME '23:59:59.999999'",
  "TIMESTAMP '9999-12-31 23:59:59.999999'",
  "INTERVAL '-1-2 3 -87840000:0:0' YEAR TO SECOND",
  `JSON '{"a": [null, "\\\\n"]}'`,
  'STRUCT()',
  'STRUCT(CAST(NULL AS STRUCT<a INT64>), ARRAY<INT64>[])',
])('%s is the same in a constant array as alone', async (sql) => {
  const [[inArray, alone]] = await rows(
    `SELECT FORMAT('%T', x), FORMAT('%T', ${sql}) FROM UNNEST([STRUCT(${sql} AS x)])`,
  );
  expect(inArray).toBe(alone);
});

test('long lists of constants give what short ones do', async () => {
  const list = Array.from({ length: 300 }, (_, i) => i).join();
  const tests = [`IN (${list})`, `NOT IN (${list}, NULL)`, `IN UNNEST([${list}])`, `+ 0.0 IN (${list})`];
  expect(await rows(`SELECT ${tests.map((each) => `x ${each}`).join()} FROM UNNEST([1, -1, NULL]) x`)).toEqual([
    [true, false, true, true],
    [false, null, false, false],
    [null, null, null, null],
  ]);
  const values = Array.from({ length: 300 }, (_, i) => `(${i}, 1.005, ${i % 2 ? 'NULL' : "['a']"})`).join();
  const inserted =
    await rows(`CREATE TABLE d.t (n INT64, price NUMERIC(5, 2), tags ARRAY<STRING>); INSERT d.t VALUES ${values};
    SELECT COUNT(b.n), SUM(a.price), SUM(ARRAY_LENGTH(a.tags)) FROM d.t a LEFT JOIN d.t b ON a.n = b.n AND a.n + b.n IN (${list})`);
  expect(inserted).toEqual([[150, '303', 150]]);
});

test('a product of NUMERIC values may have a factor that can fail', async () => {
  expect(await rows("SELECT MOD(x, 2) * NUMERIC '1.5' FROM UNNEST([3]) x")).toEqual([['1.5']]);
});

test('a chain of queries that each join the last with itself stays small', async () => {
  const chain = Array.from({ length: 24 }, (_, i) => `c${i + 1} AS (SELECT n FROM c${i} a JOIN c${i} b USING (n))`);
  expect(await rows(`WITH c0 AS (SELECT n FROM UNNEST([1, 2]) n), ${chain.join()} SELECT SUM(n) FROM c24`)).toEqual([
    [3],
  ]);
});
