import { expect, test } from 'vitest';
import { openLocalWarehouse } from '../../lib/api/index.ts';
import { compileAll, header, jobsOf } from './compiled.ts';

const sent = (sql) => jobsOf({ 'd/a.sql': sql })['d.a'].sent;
const notesOn = (sql) =>
  compileAll({ p: { 'd/a.sql': sql } }).notes.flatMap(({ kind, line }) => (kind === 'clock' ? line : []));

// In these, the function is in capitals and every other use of the word is not.
test.each([
  'SELECT CURRENT_DATE AS current_date, CURRENT_DATE current_date, CURRENT_DATE date, x + 1 current_date',
  'SELECT t.current_date, `current_date`, x current_date, CASE WHEN x THEN CURRENT_DATE END current_date FROM d.t t',
  'WITH t AS (SELECT 1 AS current_date) SELECT CURRENT_DATE FROM t ORDER BY x, CURRENT_DATE',
  'WITH current_date AS (SELECT 1) SELECT current_date.x FROM d.t, current_date JOIN current_date ON CURRENT_DATE = x',
  'SELECT * EXCEPT (x, current_date), CURRENT_DATE FROM d.t JOIN d.u USING (current_date) WHERE x < CURRENT_DATE',
  'SELECT STRUCT<a ARRAY<INT64>, current_date DATE>([], CURRENT_DATE), f(current_date => CURRENT_DATE)',
  'SELECT EXTRACT(DAY FROM CURRENT_DATE), x IS DISTINCT FROM CURRENT_DATE, CURRENT_DATE, WITH(a AS CURRENT_DATE, a)',
  'SELECT * FROM d.t UNPIVOT (v FOR k IN (x, current_date))',
  'FROM d.t |> EXTEND CURRENT_DATE x, CURRENT_DATE y |> DROP x, current_date |> SET current_date = CURRENT_DATE',
  'INSERT d.t (x, current_date) VALUES (1, CURRENT_DATE); INSERT d.t (SELECT 1, CURRENT_DATE)',
  'UPDATE d.t SET current_date = CURRENT_DATE, x = 1, current_date = x WHERE CURRENT_DATE = x',
  'MERGE d.t USING (SELECT CURRENT_DATE x) ON FALSE WHEN NOT MATCHED THEN INSERT (current_date) VALUES (CURRENT_DATE)',
  'DECLARE x, current_date DATE DEFAULT CURRENT_DATE; WHILE CURRENT_DATE > x DO SET current_date = x; END WHILE',
  'CREATE TEMP FUNCTION f(current_date DATE) AS (CURRENT_DATE); SELECT AS VALUE CURRENT_DATE',
  'LOAD DATA INTO d.t (current_date DATE) FROM FILES (uris = [CONCAT(x, CURRENT_DATE)])',
  'CREATE EXTERNAL TABLE d.t (x INT64, current_date DATE) OPTIONS (uris = [CONCAT(x, CURRENT_DATE)])',
  "EXECUTE IMMEDIATE 'SELECT ?, ?' INTO x, current_date USING CURRENT_DATE, (CURRENT_DATE)",
])('pins only the function in %s', (sql) => {
  expect(sent(sql)).toBe(sql.replaceAll('CURRENT_DATE', "DATE(TIMESTAMP '2027-01-02 00:00:00+00')"));
});

test('keeps a zone that is joined on', () => {
  expect(sent("EXECUTE IMMEDIATE 'SELECT CURRENT_DATE(' || z || ')'")).toMatch(/MILLIS\(\d+\), ' \|\| z/);
});

test('pins a SAFE call', () => {
  expect(sent('SELECT SAFE.CURRENT_DATE(z)')).toBe("SELECT SAFE.DATE(TIMESTAMP '2027-01-02 00:00:00+00', z)");
});

test("dynamic SQL gets the run's date", async () => {
  const warehouse = await openLocalWarehouse();
  const scripts = [
    "EXECUTE IMMEDIATE 'SELECT CURRENT_DATE'",
    String.raw`EXECUTE IMMEDIATE 'SELECT\nCURRENT_DATE(\'Asia/Tokyo\')'`,
    `EXECUTE IMMEDIATE FORMAT("""SELECT CURRENT_DATE('%s')""", 'UTC')`,
    `DECLARE q STRING DEFAULT "SELECT IF('"; SET q = q || 'a' || "' = '', NULL, CURRENT_DATE())"; EXECUTE IMMEDIATE q`,
    `DECLARE z STRING DEFAULT 'UTC'; EXECUTE IMMEDIATE "SELECT CURRENT_DATE('" || z || "')"`,
    `DECLARE a STRING DEFAULT 'CURRENT_DATE'; EXECUTE IMMEDIATE CONCAT('SELECT ', a, ' AS x')`,
  ];
  for (const script of scripts) {
    const { rows } = await warehouse.query(jobsOf({ 'd/a.sql': script }, {}, '2001-02-03')['d.a'].sent);
    expect([rows, notesOn(script)], script).toEqual([[['2001-02-03']], []]);
  }
  await warehouse.close();
});

test.each([
  "SELECT 1;\nEXECUTE IMMEDIATE 'CREATE VIEW d.v AS SELECT CURRENT_DATE()'",
  "EXECUTE IMMEDIATE FORMAT('CREATE VIEW %s AS %s;', v,\n'SELECT CURRENT_DATE()')",
  "DECLARE q STRING DEFAULT\n'SELECT CURRENT_DATE()'; EXECUTE IMMEDIATE 'CREATE VIEW ' || v || ' AS ' || q",
  "EXECUTE IMMEDIATE FORMAT(\n'CREATE TABLE %s (d DATE DEFAULT CURRENT_DATE())', t)",
  "EXECUTE IMMEDIATE FORMAT(\n'INSERT %s (a, current_date) SELECT 1, 2', t)",
  "EXECUTE IMMEDIATE 'SELECT\\n' ||\n'CURRENT_DATE' || '(x)'",
  "EXECUTE IMMEDIATE 'SELECT ?'\nUSING 'CURRENT_DATE()'",
  'EXECUTE IMMEDIATE\n"SELECT \'CURRENT_DATE()\'"',
  "FOR r IN (\nSELECT 'SELECT CURRENT_DATE()' AS q) DO EXECUTE IMMEDIATE r.q; END FOR",
])('leaves the strings of %j alone, and says so', (sql) => {
  expect([sent(sql), notesOn(sql)]).toEqual([sql, [2]]);
  expect(notesOn(header('clock: wall', sql))).toEqual([]);
});

test('says when the bare word may have been meant for a column', () => {
  expect(notesOn('WITH t AS (SELECT 1 AS current_date)\nSELECT current_date FROM t')).toEqual([2]);
  expect(notesOn('SELECT CURRENT_DATE AS current_date, CURRENT_DATE() AS b')).toEqual([]);
});
