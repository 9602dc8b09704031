// In cases.txt, `name <- sources` is a column of the result, or of the table before the colon, and `(rows)` is what
// decides its rows. A source in the dataset `d` is written without it.
import { describe, expect, test } from 'vitest';
import { lineageOfScript, type Lineage, type SourceColumn } from '../../../lib/sql/lineage/index.ts';
import { analyse, readText, sectionsOf } from '../analysis/cases.ts';

const list = (sources: SourceColumn[]) =>
  sources
    .map(({ table, column }) => ` ${table.replace(/^d\./, '')}.${column}`)
    .sort()
    .join('');

const linesOf = ({ columns, rows }: Lineage) => [
  ...columns.map(({ name, from }) => `${name ?? '?'} <-${list(from)}`),
  ...(rows.length > 0 ? [`(rows) <-${list(rows)}`] : []),
];

function describeLineage(sql: string) {
  const { tree, problems } = analyse(sql);
  expect(problems).toEqual([]);
  const { tables, result, isPartial } = lineageOfScript(tree);
  const written = [...tables].flatMap(([name, lineage]) => linesOf(lineage).map((line) => `${name}: ${line}`));
  return [...written, ...(result ? linesOf(result) : []), ...(isPartial ? ['(partial)'] : [])];
}

for (const { title, cases } of sectionsOf(readText(new URL('cases.txt', import.meta.url)))) {
  describe(title, () => {
    test.each(cases)('$sql', ({ sql, expected }) => expect(describeLineage(sql)).toEqual(expected));
  });
}

test('functions that each call the last one twice are traced without writing them out', () => {
  const functions = Array.from(
    { length: 50 },
    (_, i) => `CREATE TEMP FUNCTION f${i + 1}(x INT64, y INT64) AS (f${i}(x, y) + f${i}(x + 1, y));`,
  );
  const sql = `CREATE TEMP FUNCTION f0(x INT64, y INT64) AS (x); ${functions.join('')} SELECT f50(a, amount) AS v FROM d.u`;
  expect(describeLineage(sql)).toEqual(['v <- u.a']);
});

test('a long chain of CTEs that each read the last one twice is traced', () => {
  const steps = Array.from({ length: 3000 }, (_, i) => `c${i + 1} AS (SELECT x.a + y.a AS a FROM c${i} x, c${i} y)`);
  expect(describeLineage(`WITH c0 AS (SELECT a FROM d.t), ${steps.join()} SELECT a FROM c3000`)).toEqual(['a <- t.a']);
});
