import { expect, test } from 'vitest';
import { MINUTE } from '../../engine/world.ts';
import { day, job, openTable } from '../writing/table-world.ts';

const CREATE = 'CREATE TABLE IF NOT EXISTS d.t (day DATE, seen DATE)';

test.each([
  [
    'a MERGE whose rows tie',
    `MERGE d.t t USING (SELECT DATE_TRUNC(@run_date, MONTH) AS day, @run_date AS seen) s ON TRUE
     WHEN MATCHED AND s.day >= t.day THEN UPDATE SET day = s.day, seen = s.seen WHEN NOT MATCHED THEN INSERT ROW`,
    [`${day(1)} ${day(4)}`],
  ],
  [
    'a lookback in dynamic SQL',
    `EXECUTE IMMEDIATE FORMAT("DELETE d.t WHERE day BETWEEN '%t' AND '%t'", @run_date, @run_date + 1);
     INSERT d.t VALUES (@run_date, @run_date), (@run_date + 1, @run_date)`,
    [`${day(2)} ${day(2)}`, `${day(3)} ${day(3)}`, `${day(4)} ${day(4)}`, `${day(5)} ${day(4)}`],
  ],
  [
    'an UPDATE of the day before',
    `DELETE d.t WHERE day = @run_date; INSERT d.t VALUES (@run_date, NULL);
     UPDATE d.t SET seen = @run_date WHERE day = @run_date - 1`,
    [`${day(2)} ${day(3)}`, `${day(3)} ${day(4)}`, `${day(4)} null`],
  ],
])('a day that is filled in late leaves the rows of runs in order, with %s', async (_, sql, rows) => {
  const table = await openTable();
  await table.deploy(job('idempotent: true\nwrites: d.t', `${CREATE}; ${sql}`));
  await table.run(day(2), day(4), day(3));
  await table.world.pass(10 * MINUTE);
  expect(await table.rows()).toEqual(rows);
});
