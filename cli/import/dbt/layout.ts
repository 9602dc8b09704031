import { grantsSchema } from '../../../lib/compiler/table-schemas.ts';
import { quoteIfNeeded } from '../../../lib/sql/plain-names.ts';
import { quoteString } from '../../../lib/sql/quote.ts';
import { type Layout, type Strategy, Unconvertible } from '../original.ts';
import { unquoted } from '../sql/text.ts';
import { labelsSql, policyTagsReason } from '../table-settings.ts';
import type { Config, Node, PartitionBy } from './manifest.ts';
import type { DbtProject } from './project.ts';

export function partitioningIn({ partition_by: written }: Config): PartitionBy | undefined {
  if (written === 'unknown')
    throw new Unconvertible('Its `partition_by` has no `field`. Fix the model, and import again.');
  if (written?.time_ingestion_partitioning) {
    throw new Unconvertible(
      'It is partitioned by the time of ingestion, which a SELECT here cannot set. Write it as a script, or copy its table into one that is partitioned by a column.',
    );
  }
  return written;
}

export const typeOf = ({ data_type: type }: PartitionBy): string => (type ?? 'date').toUpperCase();

/** The start of the partition that a row lies in. */
export function partitionStart(partitioning: PartitionBy): string {
  const { field, granularity, range } = partitioning;
  const [column, type, unit] = [
    quoteIfNeeded(unquoted(field)),
    typeOf(partitioning),
    (granularity ?? 'day').toUpperCase(),
  ];
  if (range)
    return Number(range.interval) === 1 ? column : `${column} - MOD(${column} - ${range.start}, ${range.interval})`;
  return type === 'DATE' && unit === 'DAY' ? column : `${type}_TRUNC(${column}, ${unit})`;
}

function partitionSql(partitioning: PartitionBy): string {
  const { field, range } = partitioning;
  if (!range) return partitionStart(partitioning);
  return `RANGE_BUCKET(${quoteIfNeeded(unquoted(field))}, GENERATE_ARRAY(${range.start}, ${range.end}, ${range.interval}))`;
}

function optionsIn(config: Config, write: Strategy['write'], isPartitioned: boolean): Layout['options'] {
  const { hours_to_expiration: hours, kms_key_name: key } = config;
  const [labels, tags] = [
    { ...(config.labels_from_meta && config.meta), ...config.labels },
    config.resource_tags ?? {},
  ];
  const ofRefresh = [
    'enable_refresh',
    'refresh_interval_minutes',
    'max_staleness',
    'allow_non_incremental_definition',
  ] as const;
  const ofPartitions = isPartitioned ? (['require_partition_filter', 'partition_expiration_days'] as const) : [];
  const names =
    write === 'view'
      ? []
      : write === 'materialized_view'
        ? ofRefresh
        : [...ofPartitions, 'enable_change_history' as const];
  return {
    ...Object.fromEntries(names.flatMap((name) => ((config[name] ?? '') === '' ? [] : [[name, String(config[name])]]))),
    ...(hours && { expiration_timestamp: `TIMESTAMP_ADD(CURRENT_TIMESTAMP(), INTERVAL ${hours} HOUR)` }),
    ...(key && write !== 'view' && { kms_key_name: quoteString(key) }),
    ...(Object.keys(labels).length > 0 && { labels: labelsSql(labels) }),
    ...(Object.keys(tags).length > 0 && { tags: labelsSql(tags) }),
  };
}

export const columnDescriptionsOf = ({ columns }: Node): Layout['columnDescriptions'] =>
  Object.fromEntries(
    Object.values(columns).flatMap(({ name, description }) =>
      description?.trim() ? [[unquoted(name), description]] : [],
    ),
  );

export function layoutOf(node: Node, write: Strategy['write'], project: DbtProject): Layout {
  const { config } = node;
  const tagged = Object.values(node.columns).filter(({ policy_tags: tags }) => tags.length > 0);
  if (tagged.length > 0) project.addTodo(node, policyTagsReason(tagged.map(({ name }) => name)));
  if (Object.keys(config.grant_access_to ?? {}).length > 0)
    project.addTodo(
      node,
      'noroshi does not authorize a view on a dataset, as `grant_access_to` did. Keep that with the dataset, as in Terraform.',
    );
  const hasGrants = Object.keys(config.grants ?? {}).length > 0;
  const areValid = hasGrants && grantsSchema.safeParse(config.grants).success;
  if (hasGrants && !areValid)
    project.addTodo(
      node,
      `Its grants, ${JSON.stringify(config.grants)}, are not BigQuery's roles and members. Write them under \`grants:\`.`,
    );
  const partitioning = write === 'view' ? undefined : partitioningIn(config);
  return {
    partitionBy: partitioning && partitionSql(partitioning),
    clusterBy: write === 'view' ? [] : config.cluster_by.flatMap((list) => list.split(',')).map(unquoted),
    options: optionsIn(config, write, partitioning !== undefined),
    grants: areValid ? config.grants! : undefined,
    columnDescriptions: columnDescriptionsOf(node),
  };
}
