const TABLE = 'table_catalog STRING, table_schema STRING, table_name STRING';

/** The long-standing columns of the most used views, for `fieldsFrom`. Each view has more, and gains more over time. */
export const INFORMATION_SCHEMA: ReadonlyMap<string, string> = new Map([
  ['TABLES', `${TABLE}, table_type STRING, is_insertable_into STRING, creation_time TIMESTAMP, ddl STRING`],
  ['TABLE_OPTIONS', `${TABLE}, option_name STRING, option_type STRING, option_value STRING`],
  ['VIEWS', `${TABLE}, view_definition STRING, use_standard_sql STRING`],
  [
    'COLUMNS',
    `${TABLE}, column_name STRING, ordinal_position INT64, is_nullable STRING, data_type STRING, is_hidden STRING, ` +
      'is_partitioning_column STRING, clustering_ordinal_position INT64, column_default STRING',
  ],
  ['COLUMN_FIELD_PATHS', `${TABLE}, column_name STRING, field_path STRING, data_type STRING, description STRING`],
  [
    'PARTITIONS',
    `${TABLE}, partition_id STRING, total_rows INT64, total_logical_bytes INT64, total_billable_bytes INT64, ` +
      'last_modified_time TIMESTAMP, storage_tier STRING',
  ],
  [
    'SCHEMATA',
    'catalog_name STRING, schema_name STRING, creation_time TIMESTAMP, last_modified_time TIMESTAMP, location STRING',
  ],
  [
    'JOBS',
    'creation_time TIMESTAMP, project_id STRING, user_email STRING, job_id STRING, job_type STRING, ' +
      'statement_type STRING, start_time TIMESTAMP, end_time TIMESTAMP, query STRING, state STRING, ' +
      'total_bytes_processed INT64, total_bytes_billed INT64, total_slot_ms INT64, cache_hit BOOL',
  ],
]);
