import { quoteName } from '../../sql/quote.ts';
import { bracketed, newColumn, rowsWhere, standaloneQuery } from './checks.ts';
import { newRows, replaceRows, requiredFilter } from './dml.ts';
import { columnNamed } from './layout.ts';
import type { CommitOf, PlacementRules, Statements } from './placement.ts';

export const overwriteRules: PlacementRules<'overwrite'> = {
  kind: 'table',
  // Refuse rows that the run would not replace, since a repeat would add them again. A first build may give any rows.
  checks({ placement: { replaces, first }, target, existing }) {
    if (first || existing?.kind !== 'table') return [];
    if (replaces !== undefined) {
      const outside = rowsWhere(
        `${bracketed(replaces)} IS NOT TRUE`,
        'outside `replaces`, which a repeat would double',
      );
      // The user's condition may have a subquery, which BigQuery takes in more forms in a WHERE than in an aggregate.
      return [{ ...outside, query: standaloneQuery(outside) }];
    }
    const { column } = target.partitionBy!;
    return [rowsWhere(`${newColumn(column)} IS NULL`, `with no ${column}, which a repeat would double`)];
  },
  statements: (write) => (write.placement.replaces === undefined ? byPartition(write) : byCondition(write)),
};

/** The start of the partition that a row lies in. */
function partitionOf({ target, columns }: CommitOf<'overwrite'>, alias: string): string {
  const { column, unit = 'day', range } = target.partitionBy!;
  const value = `${alias}.${quoteName(column)}`;
  if (range)
    return `${value} - MOD(MOD(${value} - ${range.start}, ${range.interval}) + ${range.interval}, ${range.interval})`;
  const { type } = columnNamed(columns, column)!;
  return type === 'DATE' && unit === 'day' ? value : `${type}_TRUNC(${value}, ${unit.toUpperCase()})`;
}

/** Put the partitions in a variable. BigQuery prunes partitions by a variable, but not by a subquery. */
function byPartition(write: CommitOf<'overwrite'>): Statements {
  const partition = partitionOf(write, 'source');
  const partitions = `ARRAY(SELECT DISTINCT ${partition} FROM ${newRows(write)} AS source WHERE ${partition} IS NOT NULL)`;
  const isReplaced = `${partitionOf(write, 'target')} IN UNNEST(noroshi_partitions)`;
  const only = write.placement.first === 'repeats' ? `${partition} IS NOT NULL` : undefined;
  const merge = replaceRows(write, [isReplaced, ...requiredFilter(write)], only);
  return { commit: `DECLARE noroshi_partitions DEFAULT ${partitions};\n${merge}` };
}

/** Each clause of the MERGE has only one table in scope, so the condition's unqualified names work in both. */
function byCondition(write: CommitOf<'overwrite'>): Statements {
  const condition = bracketed(write.placement.replaces!);
  const only = write.placement.first === 'repeats' ? condition : undefined;
  return { commit: replaceRows(write, [condition, ...requiredFilter(write)], only) };
}
