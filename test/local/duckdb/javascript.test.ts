import { afterEach, expect, test, vi } from 'vitest';
import { Refusal } from '../../../lib/sql/error.ts';
import { useWarehouse } from './warehouse-rig.ts';

const { query, rows } = useWarehouse();
afterEach(() => {
  vi.restoreAllMocks();
  vi.unstubAllEnvs();
});

const define = (parameters: string, returns: string, code: string) =>
  `CREATE TEMP FUNCTION f(${parameters}) RETURNS ${returns} LANGUAGE js AS r'''${code}''';`;

test.each([
  ['INT64', '9223372036854775807', 'string'],
  ['FLOAT64', "CAST('-inf' AS FLOAT64)", 'number'],
  ['NUMERIC', "NUMERIC '12'", 'number'],
  ['BIGNUMERIC', "BIGNUMERIC '0.1'", 'string'],
  ['STRING', String.raw`'狼"\u0000\\😀'`, 'string'],
  ['BYTES', String.raw`b'\xff'`, 'string'],
  ['DATE', "DATE '1969-12-31'", 'object'],
  ['TIMESTAMP', "TIMESTAMP '1969-12-31 23:59:59.123456'", 'object'],
  ['JSON', `JSON '{"a":[1,null]}'`, 'object'],
  ['ARRAY<STRUCT<a BOOL, b ARRAY<STRING>>>', "[(TRUE, ['x']), (NULL, [])]", 'object'],
])('a value of %s comes back as it went in', async (type, value, kind) => {
  const script = define(`x ${type}`, `STRUCT<x ${type}, kind STRING>`, 'return {x, kind: typeof x}');
  const [[back, given, seen]] = await rows(
    `${script} SELECT f(${value}).x, CAST(${value} AS ${type}), f(${value}).kind`,
  );
  expect([back, seen]).toEqual([given, kind]);
});

test('NULL is passed in, and undefined, a missing field and a promise come out', async () => {
  const script = define('x STRING', 'STRUCT<a INT64, b INT64>', 'if (x === null) return Promise.resolve({a: 1})');
  expect(await rows(`${script} SELECT f(x) FROM UNNEST([NULL, 'a']) x`)).toEqual([[{ a: 1, b: null }], [null]]);
});

test('dates are in UTC wherever the machine is', async () => {
  vi.stubEnv('TZ', 'Asia/Tokyo');
  const code = "return [t.getHours(), new Date(2027, 0, 2).toISOString(), new Date('2027-01-02 03:00').getUTCHours()]";
  expect(await rows(`${define('t TIMESTAMP', 'ARRAY<STRING>', code)} SELECT f('2027-01-02 20:00:00')`)).toEqual([
    [['20', '2027-01-02T00:00:00.000Z', '3']],
  ]);
});

test('a random function is called for each row', async () => {
  const script = define('', 'FLOAT64', 'return Math.random()');
  expect(await rows(`${script} SELECT COUNT(DISTINCT f()) FROM UNNEST([1, 2, 3])`)).toEqual([[3]]);
});

test('what it throws is an error at the call, which SAFE. hides', async () => {
  const script = define('', 'BOOL', "throw new RangeError('no')");
  await expect(query(`${script} SELECT 1,\nf()`)).rejects.toMatchObject({ line: 2, message: 'RangeError: no (in f)' });
  expect(await rows(`${script} SELECT SAFE.f()`)).toEqual([[null]]);
});

test('it has none of the means of Node or of a browser', async () => {
  const code = `const top = ({}).constructor.constructor('return this')();
    return ['process', 'require', 'fetch', 'std', 'os', 'setTimeout'].filter((name) => name in top)`;
  expect(await rows(`${define('', 'ARRAY<STRING>', code)} SELECT f()`)).toEqual([[[]]]);
});

test.each([
  ['a loop', 'for (;;) try { for (;;); } catch {}', 'runs for over'],
  ['promises', 'return (function again() { return Promise.resolve().then(again); })()', 'runs for over'],
  ['a pattern', "return /(a+)+$/.test('a'.repeat(99) + 'b')", 'runs for over'],
  ['memory', 'return new ArrayBuffer(2 ** 30).byteLength > 0', 'MB of memory'],
  ['recursion', 'return (function deeper() { return !deeper(); })()', 'deeper stack'],
  ['a locale', "try { 'a'.localeCompare('B') } catch {} return true", 'localeCompare'],
])('%s that it cannot finish is refused, and the next function runs', async (_, code, message) => {
  let now = 0;
  vi.spyOn(performance, 'now').mockImplementation(() => (now += 500));
  const error = await query(`${define('', 'BOOL', code)} SELECT SAFE.f()`).catch((thrown) => thrown);
  expect(error).toBeInstanceOf(Refusal);
  expect(error.message).toContain(message);
  expect(await rows(`${define('', 'BOOL', 'return true')} SELECT f()`)).toEqual([[true]]);
});

test('an aggregate function is given the rows of each group, and its constants', async () => {
  const script = `CREATE TEMP AGGREGATE FUNCTION total(x FLOAT64, start FLOAT64 NOT AGGREGATE) RETURNS FLOAT64 LANGUAGE js AS """
    export function initialState(start) { return { sum: start }; }
    export function aggregate(state, x) { state.sum += x; }
    export function merge(state, other) { state.sum += other.sum; }
    export function finalize(state) { return state.sum; }""";`;
  expect(await rows(`${script} SELECT total(x, 100) FROM UNNEST([1, 2, 4]) x GROUP BY x > 2`)).toEqual([[103], [104]]);
  expect(await rows(`${script} SELECT total(x, 100) FROM UNNEST([1]) x WHERE FALSE`)).toEqual([[100]]);
});

test('each step of an aggregate function is given the constants', async () => {
  const script = `CREATE TEMP AGGREGATE FUNCTION scaled(x FLOAT64, factor FLOAT64 NOT AGGREGATE) RETURNS FLOAT64 LANGUAGE js AS """
    export function initialState() { return { sum: 0 }; }
    export function aggregate(state, x, factor) { state.sum += x * factor; }
    export function merge(state, other) { state.sum += other.sum; }
    export function finalize(state, factor) { return state.sum + factor; }""";`;
  expect(await rows(`${script} SELECT scaled(x, 10) FROM UNNEST([1, 2]) x`)).toEqual([[40]]);
});
