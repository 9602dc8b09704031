// Cases are data: `# title` starts a section, SQL starts in the first column, and each indented line is one thing that
// is expected of it. They are analysed against tables.sql; any other dataset's tables are unknown.
import { readFileSync } from 'node:fs';
import type { Catalog } from '../../../lib/sql/analysis/catalog.ts';
import { analyseScript } from '../../../lib/sql/analysis/index.ts';
import { parseScript } from '../../../lib/sql/syntax/parse.ts';
import { typeName, type Field } from '../../../lib/sql/types.ts';

export const readText = (url: URL) => readFileSync(url, 'utf8').replaceAll('\r', '');

export function sectionsOf(text: string) {
  return text
    .split(/^# /m)
    .slice(1)
    .map((section) => {
      const [title, ...lines] = section.trim().split('\n');
      const cases = [...`${lines.join('\n')}\n`.matchAll(/((?:^\S.*\n)+)((?:^ .*\n)*)/gm)].map(([, sql, expected]) => ({
        sql: sql.trimEnd(),
        expected: expected.split('\n').flatMap((line) => line.trim() || []),
      }));
      return { title, cases };
    });
}

const EMPTY: Catalog = { nameOf: (path) => path.join('.'), table: () => undefined, routine: () => undefined };

export const TABLES_SQL = readText(new URL('tables.sql', import.meta.url));
export const DEFINED = analyseScript(parseScript(TABLES_SQL).statements, { catalog: EMPTY });

export const CATALOG: Catalog = {
  ...EMPTY,
  table: (path) => DEFINED.tables.get(path.join('.')),
  routine: (path) => DEFINED.routines.get(path.join('.')),
};

export function analyse(sql: string, catalog = CATALOG) {
  const { statements, errors } = parseScript(sql);
  const analysis = analyseScript(statements, { catalog });
  const syntax = errors.map(({ message, start, end }) => ({ message, span: { start, end } }));
  return { ...analysis, problems: [...syntax, ...analysis.problems] };
}

export const describeColumns = (columns: (Field & { isRest?: boolean })[]) =>
  columns.map(({ name, type, isRest }) => (isRest ? '*' : `${name ?? '?'} ${typeName(type)}`)).join(', ') || 'valid';

/** Each problem with the text that it underlines, or else the columns of the last statement. */
export function answerTo(sql: string) {
  const { tree, problems } = analyse(sql);
  const last = tree.at(-1);
  const underlined = problems.map(
    ({ message, span }) => `${message} @ ${sql.slice(span.start, span.end).replace(/\s+/g, ' ')}`,
  );
  return problems.length > 0 ? underlined : [describeColumns(last?.kind === 'query' ? last.query.columns : [])];
}
