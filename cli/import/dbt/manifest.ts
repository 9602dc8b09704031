// What is read of dbt's manifest.json and catalog.json. Versions differ in what they leave out or set to null.
import * as z from 'zod';
import type { Format } from '../read-json.ts';

const or = <T extends z.ZodType>(schema: T, empty: NonNullable<z.output<T>>) =>
  schema.nullish().transform((value) => value ?? empty);
const several = <T extends z.ZodType>(schema: T) =>
  z
    .union([z.array(schema), schema])
    .nullish()
    .transform((value) => [value || []].flat() as z.output<T>[]);

const text = z.string().nullish();
const flag = z.boolean().nullish();
const scalar = z.union([z.string(), z.number(), z.boolean()]);
const anything = z.record(z.string(), z.unknown());
const texts = several(z.string());
const hooks = several(
  z.union([z.object({ sql: text, transaction: flag }), z.string().transform((sql) => ({ sql, transaction: true }))]),
);
const age = z.object({ count: z.number().nullish(), period: text }).nullish();
const freshness = z.object({ warn_after: age, error_after: age, filter: text }).nullish();

const partitionBy = z.object({
  field: z.string(),
  data_type: text,
  granularity: text,
  range: z.object({ start: scalar, end: scalar, interval: scalar }).nullish(),
  time_ingestion_partitioning: flag,
});

const config = z.object({
  enabled: flag,
  materialized: text,
  incremental_strategy: text,
  unique_key: texts,
  on_schema_change: text,
  full_refresh: flag,
  incremental_predicates: texts,
  predicates: texts,
  merge_update_columns: texts,
  merge_exclude_columns: texts,
  // dbt looks at this only as it runs the model, so one of another shape is that model's mistake alone.
  partition_by: z
    .union([partitionBy, z.unknown().transform((value) => (value ? ('unknown' as const) : undefined))])
    .optional(),
  partitions: several(scalar),
  cluster_by: texts,
  require_partition_filter: scalar.nullish(),
  partition_expiration_days: scalar.nullish(),
  hours_to_expiration: scalar.nullish(),
  kms_key_name: text,
  enable_change_history: scalar.nullish(),
  enable_refresh: scalar.nullish(),
  refresh_interval_minutes: scalar.nullish(),
  max_staleness: text,
  allow_non_incremental_definition: scalar.nullish(),
  labels: anything.nullish(),
  labels_from_meta: flag,
  meta: anything.nullish(),
  resource_tags: anything.nullish(),
  grants: z.record(z.string(), texts).nullish(),
  grant_access_to: z.unknown().optional(),
  catalog_name: text,
  table_format: text,
  contract: z.object({ enforced: flag }).nullish(),
  copy_materialization: text,
  sql_header: text,
  'pre-hook': hooks,
  'post-hook': hooks,
  pre_hook: hooks,
  post_hook: hooks,
  event_time: text,
  batch_size: text,
  begin: text,
  lookback: z.number().nullish(),
  // Of a snapshot.
  strategy: text,
  updated_at: text,
  check_cols: texts,
  invalidate_hard_deletes: flag,
  hard_deletes: text,
  dbt_valid_to_current: text,
  snapshot_meta_column_names: z.record(z.string(), text).nullish(),
  // Of a seed.
  column_types: z.record(z.string(), z.string()).nullish(),
  delimiter: text,
  // Of a test.
  severity: text,
  where: text,
  limit: z.number().nullish(),
  fail_calc: text,
  warn_if: text,
  error_if: text,
  store_failures: flag,
  // Of a source.
  freshness,
  loaded_at_field: text,
  loaded_at_query: text,
});

const column = z.object({
  name: z.string(),
  description: text,
  policy_tags: texts,
  constraints: several(z.object({ type: text })),
});

const node = z.object({
  unique_id: z.string(),
  resource_type: z.string(),
  name: z.string(),
  package_name: text,
  version: scalar.nullish(),
  latest_version: scalar.nullish(),
  database: text,
  schema: z.string(),
  alias: text,
  identifier: text,
  relation_name: text,
  description: text,
  tags: texts,
  config: config.prefault({}),
  columns: or(z.record(z.string(), column), {}),
  depends_on: or(z.object({ nodes: texts, macros: texts }), { nodes: [], macros: [] }),
  language: text,
  raw_code: text,
  compiled_code: text,
  // Their names before dbt 1.3.
  raw_sql: text,
  compiled_sql: text,
  extra_ctes: several(z.object({ id: z.string(), sql: text })),
  root_path: text,
  original_file_path: text,
  index: z.number().nullish(),
  attached_node: text,
  test_metadata: z.object({ name: z.string(), namespace: text, kwargs: or(anything, {}) }).nullish(),
  source_name: text,
  freshness,
  loaded_at_field: text,
  loaded_at_query: text,
  arguments: several(z.object({ name: z.string(), data_type: z.string() })),
  returns: z.object({ data_type: z.string() }).nullish(),
});

const fixture = z.object({ rows: z.union([z.string(), z.array(anything)]).nullish(), format: text });

const unitTest = z.object({
  name: z.string(),
  depends_on: z.object({ nodes: texts }),
  given: z.array(fixture.extend({ input: z.string() })),
  expect: fixture,
  overrides: z.object({ macros: anything.nullish(), vars: anything.nullish(), env_vars: anything.nullish() }).nullish(),
});

const byId = <T extends z.ZodType>(schema: T) => or(z.record(z.string(), schema), {});

const manifest = z.object({
  metadata: z.object({ dbt_schema_version: z.string(), adapter_type: text, project_name: text, generated_at: text }),
  nodes: z.record(z.string(), node),
  sources: byId(node),
  functions: byId(node),
  unit_tests: byId(unitTest),
  macros: byId(z.object({ name: z.string(), macro_sql: text, depends_on: z.object({ macros: texts }).nullish() })),
  disabled: byId(z.array(z.object({ resource_type: text, name: text, schema: text, alias: text }))),
});

const catalogued = z.object({
  columns: z.record(z.string(), z.object({ name: z.string(), type: z.string(), index: z.number() })),
});
const catalog = z.object({ nodes: byId(catalogued), sources: z.record(z.string(), catalogued) });

export type Manifest = z.infer<typeof manifest>;
export type Node = z.infer<typeof node>;
export type Config = Node['config'];
export type PartitionBy = z.infer<typeof partitionBy>;
export type DbtUnitTest = z.infer<typeof unitTest>;
export type Catalog = z.infer<typeof catalog>;

export const MANIFEST: Format<Manifest> = {
  what: "dbt's manifest",
  advice: 'In the dbt project, run `dbt compile` for your production target, and import target/manifest.json.',
  schema: manifest,
};

export const FULL_MANIFEST: Format<Manifest> = {
  ...MANIFEST,
  advice: 'Run `dbt compile --full-refresh --target-path full`, and give --full-refresh full/manifest.json.',
};

export const CATALOG: Format<Catalog> = {
  what: "dbt's catalog",
  advice: 'Run `dbt docs generate`, and give --catalog target/catalog.json.',
  schema: catalog,
};
