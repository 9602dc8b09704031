export interface Column {
  name: string;
  /** A GoogleSQL type, such as `INT64` or `ARRAY<STRUCT<a STRING>>`. */
  type: string;
}

export type Value = null | boolean | number | string | Value[] | { [field: string]: Value };

/**
 * INT64 and FLOAT64 are numbers (strings where a number can't hold them), NUMERIC and JSON are strings, dates and
 * times are ISO 8601 (TIMESTAMP in UTC with `Z`), BYTES are base64, and a STRUCT is an object.
 */
export interface QueryResult {
  columns: Column[];
  rows: Value[][];
}

/** What people have set on a table or a view, and replacing it would drop. */
export interface TableOptions {
  labels?: Record<string, string>;
  friendlyName?: string;
  kmsKeyName?: string;
  /** In epoch milliseconds. An expiry that only comes from the dataset's default is left out, since it starts anew. */
  expiresAt?: number;
  partitionExpiryDays?: number;
}

export type PartitionUnit = 'hour' | 'day' | 'month' | 'year';

export interface PartitionRange {
  start: number;
  end: number;
  interval: number;
}

export interface TableInfo {
  kind: 'table' | 'view' | 'materialized view';
  /** In epoch milliseconds, if the warehouse reports it. Replacing the table resets it. */
  createdAt?: number;
  /**
   * It changes whenever the table's rows or settings do, or a view's definition. Absent where rows may change unseen: they
   * are streamed, stored elsewhere, filtered by a policy or kept by a materialized view, or they expire.
   */
  version?: string;
  columns: Column[];
  /** The table has row policies or policy tags, which replacing it would drop. */
  protected: boolean;
  /** The names of its row policies. Absent if it also has policy tags, or if not all of them could be listed. */
  rowPolicies?: string[];
  /** This account may not list its row policies, so it counts as `protected` though it may have none. */
  hidesPolicies?: true;
  /** The columns that have policy tags, at any depth, if it has no other access rules. */
  onlyTagged?: string[];
  /** A view's query, whether it is materialized or not. */
  query?: string;
  /** A column, or `_PARTITIONTIME`. */
  partitionedBy?: string;
  partitionUnit?: PartitionUnit;
  partitionRange?: PartitionRange;
  clusteredBy?: string[];
  /** The columns that have a DEFAULT. */
  defaulted?: string[];
  /** The table has been changed since the statement that created it. */
  modified?: boolean;
  /** Undefined when the warehouse keeps none. */
  options?: TableOptions;
  /** The partition column, if every statement must have a condition on it. */
  requiredFilter?: string;
  /** Of the table, and of its columns and their fields by path. Undefined when the warehouse keeps none. */
  descriptions?: { table?: string; columns: Record<string, string> };
}

/** `version` and `query` are absent unless the routine is a function in SQL. */
export interface RoutineInfo {
  /** A CREATE statement with its parameters and its body. It is for analysis only: its name and types may differ. */
  definition?: string;
  /** It changes whenever its definition does. */
  version?: string;
  /** Its body as a query, in which its parameters are plain names. */
  query?: string;
}

/** Members such as `group:analysts@example.com`, by role. */
export type Grants = Record<string, string[]>;

/** Changes to a table that SQL has no statement for. None loses a value, and each is safe to repeat. */
export interface Amendment {
  /** Each gains the fields, at any depth, that this type has and it lacks. */
  columns?: Column[];
  /** By the column's path. A path that names no column is ignored. */
  descriptions?: Record<string, string>;
  clusterBy?: string[];
}

/** All the rows of `from` take the place of those of `to`, which otherwise stays as it is. */
export interface Copy {
  from: string;
  to: string;
  /** The rows replace only this partition, such as `20261201`, and all lie in it. */
  partition?: string;
  /** The rows are added, and replace nothing. */
  appends?: true;
}

export interface Limits {
  /** Any text. An adapter makes it fit its warehouse's rules. */
  labels: Record<string, string>;
  timeoutMs: number;
  maxBytes?: number;
}

/**
 * A query's `copy` has the same effect as its SQL, and a warehouse that bills less for a copy may make that instead.
 * `drops` names the one table or view that the SQL drops. A warehouse may delete it with no job, and `start` then
 * reports success.
 */
export type WarehouseRequest = Limits &
  /** With `onlyStored`, a table that is only declared as a source is not found, where a laptop would read it as empty. */
  (
    | { kind: 'query'; sql: string; copy?: Copy; drops?: string; onlyStored?: true }
    /**
     * Creates or replaces `table` from objects, all or nothing. They hold UTF-8 CSV with no header, in the order of
     * `columns`. An empty field is NULL and `""` the empty string; times are ISO 8601, a TIMESTAMP with its offset.
     * As `jsonl` each line is an object of such texts by name, with lists and objects for ARRAY and STRUCT, and a BOOL or
     * JSON bare. As `parquet` all objects have one schema, with these columns by name and in order.
     * With `intoEmpty`, the table is there with these columns and no rows, and it keeps its row policies.
     * With `checked`, the objects' writer has checked every value. If they still have so many bytes, a warehouse that
     * reads them only when the table is used may take its word for the rows.
     */
    | {
        kind: 'load';
        uris: string[];
        table: string;
        columns: Column[];
        format?: 'jsonl' | 'parquet';
        intoEmpty?: true;
        checked?: { rows: number; bytes: number };
      }
  );

export interface WarehouseError {
  /**
   * `transient`: the service's own fault or a rate limit. `conflict`: another write to the same table won.
   * `timeout`: past `timeoutMs`. `stopped`: cancelled, or its id was taken by `stop`. `permanent`: all else.
   */
  kind: 'transient' | 'conflict' | 'timeout' | 'stopped' | 'permanent';
  message: string;
  /** The line of the SQL as sent, from 1. */
  line?: number;
  /** The request's copy was tried, and not its SQL. */
  isOfCopy?: true;
}

export type WarehouseJob =
  | { state: 'running' }
  /** `rows` counts those written or changed, where the warehouse says. */
  | { state: 'succeeded'; rows?: number; bytes?: number; version?: string }
  | { state: 'failed'; error: WarehouseError };

/**
 * Runs GoogleSQL. Tables are named `dataset.table` or `project.dataset.table`. A failed job is a value: a method
 * throws only when it could not learn the outcome, and may then be called again.
 */
export interface Warehouse {
  /** An id runs once, ever: a second start adopts the first. After `failed`, nothing more can happen under the id. */
  start(id: string, request: WarehouseRequest): Promise<WarehouseJob>;
  /**
   * Resolves as soon as a started job ends, or with `running` after about `withinMs`. Given the table that the job
   * `replaces`, the outcome counts that table's rows, and may have the version that the job left it in.
   */
  wait(id: string, withinMs: number, replaces?: string): Promise<WarehouseJob>;
  /**
   * Asks a running job to stop, though it may finish first. An id that was never started is used up, so it never runs.
   */
  stop(id: string): Promise<WarehouseJob>;
  /** The rows of a job that succeeded; of a script, those of its last statement. */
  result(id: string): Promise<QueryResult>;
  describe(table: string): Promise<TableInfo | undefined>;
  /** A warehouse without this method says nothing of routines. */
  describeRoutine?(routine: string): Promise<RoutineInfo | undefined>;
  /** Undefined for a view, and for a table that is not there. */
  countRows(table: string): Promise<number | undefined>;
  /**
   * From metadata alone. Undefined if it does not exist. `at`, in epoch milliseconds, is absent for a view and an external
   * table. Unlike `describe`, it throws if it may not look.
   */
  lastWritten(table: string): Promise<{ at?: number } | undefined>;
  /** What is granted on the table or view itself. Nothing, if it is not there. */
  grantsOf(table: string): Promise<Grants>;
  /** Resolves to the warehouse's refusal, if there is one. A missing table is no error. */
  amend(table: string, amendment: Amendment): Promise<WarehouseError | undefined>;
  /** Creates the dataset, `dataset` or `project.dataset`, unless it exists. */
  ensureDataset(dataset: string): Promise<void>;
}
