import fc from 'fast-check';
import { expect, test } from 'vitest';
import { tablesOf } from '../../../lib/sql/effects/script.ts';
import { literal, quoteName, quoteString } from '../../../lib/sql/quote.ts';
import { tokenize } from '../../../lib/sql/syntax/tokens.ts';

test.each([
  ['WITH orders AS (SELECT 1), b AS (FROM orders) SELECT * FROM b, s.items', 's.items', ''],
  ['WITH RECURSIVE up AS (SELECT 1 FROM s.tree UNION ALL SELECT 1 FROM up) FROM up', 's.tree', ''],
  ['SELECT EXTRACT(HOUR FROM o.at), 1. FROM s.o, UNNEST(m) AS x WITH OFFSET -- FROM s.gone', 's.o', ''],
  ['SELECT ARRAY(SELECT 1 FROM o.lines) FROM s.orders o, o.tags', 's.orders', ''],
  ['SELECT 1 FROM s.a AS s UNION ALL SELECT 1 FROM s.b', 's.a s.b', ''],
  ['SELECT 1 FROM s.a JOIN s.b ON x IN (1, 2) AND y = [a, b][0], s.c ORDER BY p, q', 's.a s.b s.c', ''],
  ['SELECT 1 FROM new-shop-7.s.a, `example.com:p.s.b`, s.logs_*', 'example.com:p.s.b new-shop-7.s.a s.logs_*', ''],
  ['SELECT 1 FROM `region-eu`.INFORMATION_SCHEMA.JOBS', 'region-eu.INFORMATION_SCHEMA.JOBS', ''],
  ['SELECT model m, f(table) FROM s.fn(TABLE s.a, (SELECT 1 FROM s.b))', 's.a s.b', ''],
  ['FROM s.a |> EXTEND x, y |> UNION ALL (FROM s.b), (FROM s.c)', 's.a s.b s.c', ''],
  ['MERGE INTO s.t t USING (FROM s.a) a ON FALSE WHEN MATCHED THEN UPDATE SET x = 1, y = 2', 's.a', 's.t'],
  ['CREATE SNAPSHOT TABLE s.t CLONE s.a; CREATE TABLE s.u LIKE s.b', 's.a s.b', 's.t s.u'],
  ["LOAD DATA INTO s.t FROM FILES (uris = ['x']); EXPORT DATA OPTIONS (uri = 'y') AS FROM s.a", 's.a', 's.t'],
  ['CREATE TEMP TABLE w AS FROM s.a; WHILE x DO INSERT s.t (k) FROM w; END WHILE; DROP VIEW s.v', 's.a', 's.t s.v'],
  ['ALTER TABLE `p.s.next` RENAME TO live', '', 'p.s.live p.s.next'],
  ['CREATE TEMP TABLE w AS FROM w; CREATE TABLE _SESSION.x AS FROM w; INSERT x FROM s.a', 's.a w', ''],
  ['CREATE TEMP FUNCTION visits() AS (1); FROM visits', 'visits', ''],
  ['CREATE TABLE FUNCTION s.f(n INT64, given TABLE<a INT64, b DATE>) AS FROM given, s.a', 's.a', ''],
  ['FROM s.a JOIN s.b ON k = STRUCT<x ARRAY<INT64>, y INT64>([1], 2), s.c', 's.a s.b s.c', ''],
  ['SELECT 1 FROM s.a, a.legs[OFFSET(0)].stops AS stop, stop.doors', 's.a', ''],
  ['SELECT 1 FROM `p.shop.shop`, shop.items, `s.a`a', 'p.shop.shop s.a shop.items', ''],
  ['SELECT 1 FROM s.a AS s, (SELECT 1 FROM s.b)', 's.a s.b', ''],
  ['FROM s.a |> WITH b AS (FROM s.b) |> JOIN b USING (k) |> CALL s.f(TABLE s.c)', 's.a s.b s.c', ''],
  ['SELECT o.x FROM s.a AS o NEWLY JOIN s.b, o.items WHERE EXTRACT(DAY FROM o.at) = 1', 's.a s.b', ''],
  ['CREATE OR REPLACE TABLE s.t (a INT64) SHARD BY a AS SELECT x.a FROM s.a x', 's.a', 's.t'],
  ['IF EXISTS (FROM s.a ??) THEN DELETE FROM s.t WHERE TRUE; END IF', 's.a', 's.t'],
  ['VACUUM TABLE s.t', '', 's.t'],
])('%s', (sql, reads, writes) => {
  const found = tablesOf(sql);
  expect([found.reads.join(' '), found.writes.join(' ')]).toEqual([reads, writes]);
});

test('takes any sequence of tokens, and brackets of any depth', () => {
  const words =
    "SELECT FROM WITH AS ( ) , ; . a.b CREATE TABLE PROCEDURE BEGIN END IF THEN FOR MERGE SET LOAD CALL ON ' `";
  const text = fc.array(fc.constantFrom(...words.split(' ')), { maxLength: 20 }).map((all) => all.join(' '));
  fc.assert(
    fc.property(text, (sql) => Array.isArray(tablesOf(sql).reads)),
    { seed: 1, numRuns: 5000 },
  );
  expect(tablesOf(`${'SELECT * FROM ('.repeat(20_000)}FROM s.a${')'.repeat(20_000)}`).reads).toEqual(['s.a']);
});

test('any text is quoted as one token on one line', () => {
  const text = fc.string({ unit: fc.constantFrom("'", '`', '\\', '\n', '\r', '\0', '"', 'a', '語', ' ') });
  const isOneToken = (quoted) => tokenize(`${quoted} x`).length === 3 && !/[\r\n]/.test(quoted);
  fc.assert(
    fc.property(text, (any) => isOneToken(quoteString(any)) && isOneToken(quoteName(any))),
    { seed: 1 },
  );
  expect([true, 1e19, NaN].map(literal)).toEqual(['TRUE', '1e+19', "CAST('NaN' AS FLOAT64)"]);
});
