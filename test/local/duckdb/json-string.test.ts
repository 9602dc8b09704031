import fc from 'fast-check';
import { expect, test } from 'vitest';
import { quoteString } from '../../../lib/sql/quote.ts';
import { useWarehouse } from './warehouse-rig.ts';

const { query, rows } = useWarehouse();

const sample = <T>(arbitrary: fc.Arbitrary<T>) => fc.sample(arbitrary, { seed: 1, numRuns: 200 });
const characters = fc.constantFrom('a', '"', '\\', '/', '\n', '\0', '\x1f', '\x7f', '\u2028', '\u2029', '茶', '😀');
const moments = ['0001-01-01', '0987-06-05 04:03:02', '9999-12-31 23:59:59.999999'].concat(
  ['1', '12', '123', '1234', '000001', '001'].map((fraction) => `2027-01-02 00:00:00.${fraction}`),
);
const wide = ['9007199254740992', '9007199254740993', '-9007199254740992', '-9007199254740993', '0', '100', '-10'];
const floats = [...sample(fc.double()), ...sample(fc.integer()).map((n) => n / 1000), 1e15, 1e15 - 1, 1e-4, 9e-5];

const VALUES = {
  BOOL: ['true', 'false'],
  INT64: [...wide, '-9223372036854775808'],
  NUMERIC: [...wide, '1.5', '-0.000000001', '100.10'],
  BIGNUMERIC: ['1', '1.5'],
  FLOAT64: [...floats.map(String), '-0.0', '100', 'nan'],
  STRING: sample(fc.string({ unit: characters, maxLength: 3 })),
  BYTES: ['ab'],
  DATE: ['0001-01-01', '9999-12-31'],
  DATETIME: moments,
  TIMESTAMP: moments,
};

// JavaScript writes every value if the second argument is not a constant.
test.each(Object.entries(VALUES))('DuckDB writes a %s as JavaScript does', async (type, texts) => {
  await query(`CREATE TABLE d.t AS
    SELECT CAST(text AS ${type}) AS v, FALSE AS pretty FROM UNNEST([${texts.map(quoteString).join()}, NULL]) AS text`);
  const shapes = ['v', 't', 'STRUCT(v AS a, 1, [v, v] AS c)', 'IF(v IS NULL, NULL, [STRUCT(v AS a)])'];
  for (const shape of [...shapes, 'ARRAY(SELECT v FROM UNNEST([1]) WHERE pretty)']) {
    const found = await rows(`SELECT TO_JSON_STRING(${shape}), TO_JSON_STRING(${shape}, pretty) FROM d.t AS t`);
    expect(found).toHaveLength(texts.length + 1);
    expect(found.map(([quick]) => quick)).toEqual(found.map(([, slow]) => slow));
  }
});

test('hexadecimal text in a column is cast as it is in a constant', async () => {
  const texts = ['0x0', '0xff', '0xFF', '0xfffffffffffffff', '0x7fffffffffffffff', '-0x10'].map(quoteString);
  const [ofConstants] = await rows(`SELECT ${texts.map((text) => `CAST(${text} AS INT64)`).join()}`);
  const ofColumn = await rows(`SELECT CAST(text AS INT64) FROM UNNEST([${texts.join()}]) AS text`);
  expect(ofColumn.flat()).toEqual(ofConstants);
});
