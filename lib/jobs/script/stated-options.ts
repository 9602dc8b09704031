// Reads the OPTIONS of a statement that makes or alters a table, and adds to them.
import { tokenize } from '../../sql/syntax/tokens.ts';
import type { Insertion } from './insertions.ts';
import type { Unfolded } from './unfold.ts';

export function optionsStatedBy({ step: { statement }, sql }: Unfolded): string[] {
  if (statement.kind === 'opaque')
    return Array.from(sql.slice(statement.start, statement.end).matchAll(/(\w+)\s*=/g), ([, name]) =>
      name!.toLowerCase(),
    );
  const holders = statement.kind === 'alter' ? statement.alterations : [statement];
  return holders.flatMap((holder) => ('options' in holder ? holder.options.map(({ name }) => name) : []));
}

/** Whether the table that it makes is partitioned by `column`. Undefined if it takes its layout from another table. */
export function partitionsBy({ step: { statement }, sql }: Unfolded, column: string): boolean | undefined {
  const clause = statement.kind === 'opaque' ? statement : 'partitionBy' in statement && statement.partitionBy;
  if (!clause) return statement.kind === 'alter' || ('source' in statement && statement.source) ? undefined : false;
  const words = tokenize(sql.slice(clause.start, clause.end)).map(({ text }) => text.toUpperCase());
  return words.some((word) => word.replace('_PARTITIONDATE', '_PARTITIONTIME') === column.toUpperCase());
}

/** The edit that gives a table `list` just before the statement renames it. */
export function insertBeforeRename(
  { step, sql, within, origin: { part } }: Unfolded,
  list: string,
): Insertion | undefined {
  const { statement } = step;
  if (within !== undefined || statement.kind !== 'alter') return undefined;
  const name = sql.slice(statement.path.start, statement.path.end);
  return { part, offset: statement.start, text: `ALTER TABLE ${name} SET OPTIONS (${list}); ` };
}

/**
 * The edit that adds `list`, such as `a = 1, b = 2`, to the statement's OPTIONS. Undefined unless it is a CREATE in the
 * script's own text.
 */
export function insertOptions({ step, sql, within, origin: { part } }: Unfolded, list: string): Insertion | undefined {
  const { statement } = step;
  if (within !== undefined || (statement.kind !== 'create table' && statement.kind !== 'create view')) return undefined;
  const { path, query, options } = statement;
  const tokens = tokenize(sql.slice(path.end, query?.start ?? statement.end));
  let depth = 0;
  for (const [at, { key, start }] of tokens.entries()) {
    depth += Number(key === '(') - Number(key === ')');
    if (depth > 0) continue;
    const next = tokens[at + 1];
    if (key === 'OPTIONS' && next?.key === '(')
      return { part, offset: path.end + next.end, text: options.length > 0 ? `${list}, ` : list };
    if (key === 'AS' && query) return { part, offset: path.end + start, text: ` OPTIONS (${list}) ` };
  }
  return { part, offset: statement.end, text: ` OPTIONS (${list})` };
}
