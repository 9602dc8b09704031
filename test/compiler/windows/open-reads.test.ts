import { readFileSync } from 'node:fs';
import { expect, it } from 'vitest';
import { header, jobsOf } from '../compiled.ts';
import { partition } from './inferred.ts';

const CASES = readFileSync(new URL('open-reads.txt', import.meta.url), 'utf8')
  .split(/^## /m)
  .slice(1)
  .map((text) => /^(\S+): (.*)\n([^]*)/.exec(text)!.slice(1));

const PEOPLE = 'SELECT id, country, score, seen, last_seen FROM raw.people WHERE seen = @run_date';
const FILES = {
  'pipeline.yaml': `ingest: {m.rates: {files: '{date}.csv', write: table, columns: {country: STRING, rate: FLOAT64, since: DATE}},
  m.shops: {files: shops.csv, write: table, columns: {id: INT64}}}`,
  'm/customers.sql': header('write: merge\nkey: id', PEOPLE),
  'm/control.sql': header('write: merge\nkey: id', PEOPLE),
  'm/versions.sql': header('write: history\nkey: id', PEOPLE),
  'm/by_country.sql': header('write: view', 'SELECT country, COUNT(*) AS n FROM m.customers GROUP BY 1'),
  'm/totals.sql': 'SELECT country, COUNT(*) AS n, MAX(score) AS best FROM m.customers GROUP BY 1',
  'm/ranked.sql': 'SELECT country, n AS heads, best FROM m.totals',
  'm/log.sql': header('writes: [m.log_*]', "EXECUTE IMMEDIATE FORMAT('CREATE TABLE m.log_%t (id INT64)', @run_date)"),
  'm/sales.sql': partition('SELECT day, id, country, amount FROM raw.sales WHERE day = @run_date'),
  'm/today.sql': 'SELECT * FROM m.sales WHERE day = @run_date',
  'm/big.sql': 'SELECT id FROM m.sales GROUP BY id HAVING SUM(amount) > 100',
  'm/active.sql': header(
    'write: merge\nkey: id',
    'SELECT id, MAX(day) AS seen, MAX(created) AS created FROM raw.visits WHERE day = @run_date GROUP BY id',
  ),
  'm/params.sql': 'SELECT @run_date AS d',
};

/** SQL that can't be followed stops for nothing, so each case also counts a table that must stop it. */
function withControl(sql) {
  const count = '(SELECT COUNT(*) FROM m.control)';
  if (/\bm\.r\b/.test(sql)) return `${sql}; UPDATE m.r SET control = ${count} WHERE day = @run_date`;
  const at = sql.lastIndexOf(';') + 1;
  return partition(`${sql.slice(0, at)} SELECT *, ${count} AS control FROM (${sql.slice(at)})`);
}

it.each(CASES)('an old period stops for %s: %s', (table, _, sql) => {
  const { overtakers = [] } = jobsOf({ ...FILES, 'm/r.sql': withControl(sql) })['m.r'];
  const expected = table === 'none' ? ['m.control'] : ['m.control', table];
  expect(overtakers.map((one) => one.table).sort()).toEqual(expected.sort());
});
