// Statements that would take exponential or quadratic time, or overflow the stack, if they were resolved naively.
import { describe, expect, test } from 'vitest';
import { checkText } from './fuzz.ts';

const list = (count: number, make: (i: number) => string, joint = ', ') =>
  Array.from({ length: count }, (_, i) => make(i)).join(joint);
const nest = (depth: number, inner: string, wrap: (sql: string, i: number) => string) =>
  Array.from({ length: depth }).reduce<string>((sql, _, i) => wrap(sql, i), inner);
const chain = (count: number, first: string, next: (previous: string) => string) =>
  `WITH c0 AS (${first}), ${list(count, (i) => `c${i + 1} AS (${next(`c${i}`)})`)} SELECT 1 FROM c${count}`;

/** Each is valid at any size. */
const LONG: Record<string, (size: number) => string> = {
  'UNION ALL': (size) => list(size, (i) => `SELECT ${i}${i % 2 ? '.5' : ''} AS n, NULL AS z`, ' UNION ALL '),
  AND: (size) => `SELECT 1 FROM d.t WHERE ${list(size, (i) => `a != ${i}`, ' AND ')}`,
  IN: (size) => `SELECT 1 FROM d.t WHERE f IN (${list(size, String)})`,
  CASE: (size) => `SELECT CASE ${list(size, (i) => `WHEN a = ${i} THEN '${i}'`, ' ')} END FROM d.t GROUP BY a`,
  'an array of structs': (size) => `SELECT [${list(size, (i) => `(${i}, ${i % 2 ? 'NULL' : "'x'"})`)}]`,
  VALUES: (size) => `INSERT d.u (n, a) VALUES ${list(size, (i) => `(${i}, ${i})`)}`,
  'a grouped select list': (size) =>
    `SELECT ${list(size, (i) => `a + ${i} AS k${i}, SUM(f * ${i}) AS s${i}`)} FROM d.t GROUP BY ALL`,
  'a sorted select list': (size) =>
    `SELECT DISTINCT ${list(size, (i) => `a + ${i} AS k${i}`)} FROM d.t ORDER BY ${list(size, (i) => `k${i}`)}`,
  'CTEs that each read the last twice': (size) =>
    chain(size, 'SELECT a FROM d.t', (c) => `SELECT x.a FROM ${c} x JOIN ${c} y USING (a)`),
  'statements on temporary tables': (size) =>
    `CREATE TEMP TABLE x0 (a INT64); ${list(size, (i) => `IF TRUE THEN CREATE TEMP TABLE x${i + 1} AS SELECT a FROM x${i}; END IF`, '; ')}`,
  'variables and loops': (size) =>
    `${list(size, (i) => `DECLARE v${i} INT64`, '; ')}; ${list(size, (i) => `WHILE v${i} > 0 DO SET v${i} = 0; END WHILE`, '; ')}`,
};

/** Each is valid, and nearly as deep as the parser allows. */
const DEEP: Record<string, string> = {
  'a sum': `SELECT ${list(950, () => 'a', ' + ')} FROM d.t GROUP BY a`,
  calls: `SELECT ${nest(240, 'b', (sql) => `REPLACE(${sql}, 'x', 'y')`)} FROM d.t GROUP BY 1`,
  joins: `SELECT 1 FROM ${list(950, (i) => `d.narrow t${i}`)}`,
  subqueries: nest(150, 'SELECT a FROM d.t', (sql) => `SELECT (${sql}) FROM d.t GROUP BY a`),
  'subqueries in FROM': nest(
    190,
    'SELECT a FROM d.t',
    (sql) => `SELECT DISTINCT a FROM (${sql}) GROUP BY a ORDER BY a LIMIT 1`,
  ),
  'pipe operators': `FROM d.t ${'|> SET a = a + 1 '.repeat(450)}`,
  blocks: nest(230, 'SELECT 1', (sql) => `LOOP ${sql}; END LOOP`),
};

const doubling = (count: number, body: (callee: string) => string) =>
  `CREATE TEMP FUNCTION f0(x ANY TYPE) AS (1); ${list(count, (i) => `CREATE TEMP FUNCTION f${i + 1}(x ANY TYPE) AS (${body(`f${i}`)});`, ' ')} SELECT f${count}(1)`;

/** Each gives one problem. */
const PAST_A_LIMIT: Record<string, string> = {
  parentheses: `SELECT ${'('.repeat(50_000)}1${')'.repeat(50_000)}`,
  'a sum': `SELECT ${list(50_000, String, ' + ')}`,
  subqueries: nest(5000, 'SELECT 1', (sql) => `SELECT (${sql})`),
  joins: `SELECT 1 FROM ${list(20_000, (i) => `d.t t${i}`)}`,
  'pipe operators': `FROM d.t ${'|> WHERE a > 0 '.repeat(20_000)}`,
  'columns that double': chain(60, 'SELECT 1', (c) => `SELECT *, * FROM ${c}`),
  'structs that double': chain(60, 'SELECT 1', (c) => `SELECT x AS p, x AS q FROM ${c} x`),
  'structs that deepen': chain(20_000, 'SELECT 1', (c) => `SELECT x FROM ${c} x`),
  'CTEs that each read the next': `WITH RECURSIVE ${list(20_000, (i) => `c${i} AS (SELECT * FROM c${i + 1})`)}, c20000 AS (SELECT 1) SELECT 1`,
  'functions whose argument types double': doubling(40, (f) => `${f}(STRUCT(x, 1)) + ${f}(STRUCT(x, 'x'))`),
  'procedures that each call the last twice': `CREATE PROCEDURE d.p0() BEGIN END; BEGIN ${list(40, (i) => `CREATE PROCEDURE d.p${i + 1}() BEGIN CALL d.p${i}(); CALL d.p${i}(); END;`, ' ')} END`,
  'aliases that are resolved again': nest(
    30,
    'SELECT 1',
    (sql) => `SELECT (${sql}) AS k FROM d.t GROUP BY k HAVING MAX(k) > MIN(k)`,
  ),
  'named windows that are resolved again': nest(
    30,
    'SELECT 1',
    (sql) => `SELECT RANK() OVER w + RANK() OVER w FROM d.t WINDOW w AS (ORDER BY (${sql}))`,
  ),
};

describe('a long list is valid', () => {
  test.each(Object.keys(LONG))('%s', (name) => expect(checkText(LONG[name](10_000))).toEqual([]));
});

describe('what is nearly as deep as the parser allows is valid', () => {
  test.each(Object.keys(DEEP))('%s', (name) => expect(checkText(DEEP[name])).toEqual([]));
});

describe('what is past a limit gets one problem', () => {
  test.each(Object.keys(PAST_A_LIMIT))('%s', (name) => {
    const messages = checkText(PAST_A_LIMIT[name]).map(({ message }) => message);
    expect(messages).toEqual([expect.stringMatching(/too deeply|too complex|more than \d+/)]);
  });
});
