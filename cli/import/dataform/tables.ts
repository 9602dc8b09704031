// What Dataform does to build a table or a view.
import { keepsRows, type Layout, type Model, type Strategy } from '../original.ts';
import { alike } from '../sql/branches.ts';
import { inBrackets, tidy, unquoted, withoutSemicolon } from '../sql/text.ts';
import { labelsSql, onTarget } from '../table-settings.ts';
import type { GraphAction, GraphTable } from './graph.ts';

const TYPES = ['', 'table', 'incremental', 'view'];

const isChoice = (value: string | number | undefined, ...meant: (string | number)[]): boolean =>
  meant.includes(value ?? '');

function strategyOf({ type, enumType, materialized, uniqueKey, incrementalStrategy, bigquery }: GraphTable): Strategy {
  const kind = type ?? (typeof enumType === 'number' ? TYPES[enumType] : enumType?.toLowerCase());
  if (kind === 'view') return { write: materialized ? 'materialized_view' : 'view' };
  if (kind !== 'incremental') return { write: 'table' };
  const { updatePartitionFilter: filter, incrementalPredicates: predicates } = bigquery;
  const only = [
    ...(filter ? [`target.${filter.trim()}`] : []),
    ...predicates.filter((sql) => sql.trim()).map(onTarget),
  ];
  if (isChoice(incrementalStrategy, 'INSERT_OVERWRITE', 2) && bigquery.partitionBy) return { write: 'overwrite', only };
  return uniqueKey.length > 0 ? { write: 'merge', key: uniqueKey.map(unquoted), only } : { write: 'append' };
}

export const columnDescriptionsOf = ({ actionDescriptor }: GraphAction): Record<string, string> =>
  Object.fromEntries(
    actionDescriptor.columns.flatMap(({ path, description }) => (description ? [[path.join('.'), description]] : [])),
  );

function layoutOf(table: GraphTable): Layout {
  const {
    partitionBy,
    clusterBy,
    labels,
    partitionExpirationDays: days,
    requirePartitionFilter,
    additionalOptions,
  } = table.bigquery;
  const options = {
    ...(partitionBy && days && { partition_expiration_days: String(days) }),
    ...(partitionBy && requirePartitionFilter && { require_partition_filter: 'TRUE' }),
    ...(Object.keys(labels).length > 0 && { labels: labelsSql(labels) }),
    ...Object.fromEntries(Object.entries(additionalOptions).map(([name, sql]) => [name.toLowerCase(), sql])),
  };
  return {
    partitionBy: partitionBy || undefined,
    clusterBy: clusterBy.flatMap((columns) => columns.split(',')).map(unquoted),
    options,
    columnDescriptions: columnDescriptionsOf(table),
  };
}

export function buildOf(
  table: GraphTable,
): Pick<Model, 'strategy' | 'query' | 'before' | 'after' | 'layout' | 'isProtected' | 'addsColumns'> {
  const { query, where, preOps, postOps } = table;
  const [strategy, layout] = [strategyOf(table), layoutOf(table)];
  if (!keepsRows(strategy))
    return { strategy, layout, query: alike(query), before: alike(preOps), after: alike(postOps) };
  const later = table.incrementalQuery || query;
  return {
    strategy,
    layout,
    query: {
      first: query,
      later: where ? `SELECT * FROM ${inBrackets(withoutSemicolon(tidy(later)))} AS subquery\nWHERE ${where}` : later,
    },
    before: { first: preOps, later: table.incrementalPreOps },
    after: { first: postOps, later: table.incrementalPostOps },
    isProtected: table.protected,
    addsColumns: isChoice(table.onSchemaChange, 'EXTEND', 'SYNCHRONIZE', 2, 3),
  };
}
