// In answers/*.txt each statement or script is followed by its columns, or by each of its problems and the text that
// it underlines. `=` marks columns that ZetaSQL gave, and `!` a statement that it refuses too. `~` and `?` mark this
// analyser's own columns and problems, model-checked against BigQuery's reference, where that build of ZetaSQL is too
// old, cannot be asked, or refuses what BigQuery may accept. ../zetasql/write-answers.ts writes them.
import { readdirSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { nodesOf, outerColumns } from '../../../lib/sql/analysis/walk.ts';
import { analyse, answerTo, DEFINED, readText, sectionsOf } from './cases.ts';

const folder = new URL('answers/', import.meta.url);
const sections = readdirSync(folder).flatMap((name) => sectionsOf(readText(new URL(name, folder))));

test('the tables and routines that the cases use are valid', () => expect(DEFINED.problems).toEqual([]));

for (const { title, cases } of sections) {
  describe(title, () => {
    test.each(cases)('$sql', ({ sql, expected }) =>
      expect(answerTo(sql)).toEqual(expected.map((line) => line.slice(2))),
    );
  });
}

test('a valid query reads no column that it does not define', () => {
  for (const { sql } of sections.flatMap(({ cases }) => cases)) {
    const { tree, problems } = analyse(sql);
    const queries = problems.length > 0 ? [] : tree.filter(({ kind }) => kind === 'query').flatMap(nodesOf);
    expect(queries.flatMap(outerColumns), sql).toEqual([]);
  }
});
