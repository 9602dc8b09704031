import { expect, test } from 'vitest';
import { useWarehouse } from './warehouse-rig.ts';

const { query, rows } = useWarehouse();

// Node's watchdog keeps its own time, so no fake clock can shorten this.
test('a function that hangs inside a built-in of QuickJS is stopped', { timeout: 60_000 }, async () => {
  const call = (code: string) => `CREATE TEMP FUNCTION f() RETURNS FLOAT64 LANGUAGE js AS 'return ${code}'; SELECT f()`;
  await expect(query(call('Array(2 ** 32 - 1).indexOf(1)'))).rejects.toThrow('runs for over 10 s');
  expect(await rows(call('1'))).toEqual([[1]]);
});
