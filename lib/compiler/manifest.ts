import type { Grants, PartitionRange, PartitionUnit } from '../ports/warehouse.ts';
import type { Effect } from '../sql/effects/effect.ts';
import type { SqlTemplate } from '../sql/template.ts';
import type { Calendar, RunSelector } from '../time/calendar.ts';
import type { Grain, Reach } from '../time/windows.ts';
import type { IngestSpec } from './ingest/spec.ts';

export const MANIFEST_FORMAT = 1;

/** How many jobs and flags one job may wait for. What it saw of them must fit in one record. */
export const MAX_INPUTS = 5000;

/** A compiled pipeline: plain JSON, and all that the functions know of it. */
export interface Manifest {
  format: typeof MANIFEST_FORMAT;
  /** Letters, digits, `_` and `-`. */
  pipeline: string;
  /** A hash of everything else here. */
  revision: string;
  calendar: Calendar;
  /** How long after it is due a run may be unfinished before it is reported. */
  deadlineMs?: number;
  /** How many missed runs are opened, newest first, besides one that is on time. */
  catchUp: number;
  /** A cap on jobs running at once, over all runs. */
  maxRunning?: number;
  /** How long a run's records and flags are kept. */
  retentionMs: number;
  /** What ad hoc SQL needs in order to name the same tables as the jobs do. */
  naming?: Naming;
  /** In an order in which they can run. */
  jobs: Job[];
  /** The ids of the jobs that are turned off, and so are not among `jobs`. */
  off?: string[];
  /**
   * How another tool wrote these tables, by their names in `writes`. An entry applies until noroshi first writes that
   * table.
   */
  adopts?: Record<string, { way: 'table' | 'overwrite' | 'append' | 'script' | 'merge'; key?: string[] }>;
  /** The code of the modules that jobs name. Publishing stores it apart, so the functions never see it here. */
  modules?: Record<string, string>;
}

export interface Naming {
  /** The project that `dataset.table` stands for in this pipeline's files. */
  home?: string;
  environment?: Mapping;
}

/** From names in SQL to an environment's real ones. */
export interface Mapping {
  /** The default project. */
  project: string;
  projects?: Record<string, string> | undefined;
  /** A key is `dataset` or `project.dataset`, as the SQL has it. */
  datasets?: Record<string, string> | undefined;
}

/** A view or a routine, and what using it does to other tables and routines, in order. */
interface Definition {
  name: string;
  kind: 'view' | 'routine';
  uses: { name: string; effect: Effect }[];
  /** It runs SQL that can't be seen. */
  dynamic?: boolean;
}

/** A wait for something that no job writes. */
export type OutsideWait =
  /** Until it exists or, if `fresh`, has been written since the run fell due. A shard's name holds `{date}` or the like. */
  | { kind: 'table'; table: string; fresh?: true }
  /** Until it is true. */
  | { kind: 'query'; sql: SqlTemplate; reads: string[] };

export type Wait =
  | OutsideWait
  | { kind: 'job'; pipeline: string; job: string; runs: RunSelector; calendar: Calendar }
  /** `uri` is `gs://bucket/path`, and may hold `{date}`, `{date:YYYYMMDD}` or `{run}`. */
  | { kind: 'flag'; uri: string }
  /** This job in the previous run. */
  | { kind: 'previous' };

/** A read of earlier periods of a table that a job fills period by period. */
export interface Window extends Reach {
  /** The job that fills the table, and its calendar. */
  pipeline: string;
  job: string;
  calendar: Calendar;
  table: string;
  /** The writer's runs that the reader already waits for. The window covers the runs before those. */
  runs: RunSelector;
  /** For an ingest, whose runs may load any values: the column that the bounds apply to. */
  column?: string;
  /** The reader's older runs leave nothing behind, so a change reruns only its newest run. */
  newestOnly?: true;
  /**
   * A job's window on its own table that reads nothing. It only keeps runs in order, as for a `history` or overlapping
   * lookbacks.
   */
  onlyOrders?: true;
}

/** A column that tells when a row was written. */
export interface PeriodColumn {
  /** In lower case. */
  name: string;
  /** `wall` is a DATETIME, or perhaps a DATE. `text` is a shard's suffix or a run's id. Absent if it is not known. */
  type?: 'date' | 'wall' | 'instant' | 'text';
  /** Later runs may change a period's rows too. */
  reachesBack?: true;
  /** How many days before the end of its period a run's rows end. */
  daysBehind?: number;
  /** A run's rows end before its period begins, and whole days can't say so, as with the hour or the month before. */
  isPeriodBehind?: true;
  /** Each value stands for a stretch such as a month, which all the runs in it write. */
  grain?: Grain;
  /** Leaving out its later values would not give the table as an earlier run left it. */
  noCutoff?: true;
}

/** A job whose later runs show in a table that another job reads, with no way to leave their rows out. */
export interface Overtaker extends Pick<Window, 'pipeline' | 'job' | 'calendar' | 'runs' | 'table'> {
  /** It is an ingest that keeps only the newest file. */
  isMaster?: true;
}

/** How a job fills a table, for the windows of the pipelines that read it. */
export interface Fill {
  table: string;
  /**
   * `period`: each run writes its own period's rows. `load`: a run may load rows of any time. `rebuild`: it is rebuilt
   * whole from such tables.
   */
  by: 'period' | 'load' | 'rebuild';
  columns: PeriodColumn[];
  /** The columns to which a merge gives each key's greatest value, so that a later run may move a time in them. */
  latest?: string[];
}

/** A table in which a script, a step or a container keeps the rows of many periods, and that no job is meant to drop. */
export interface KeptTable {
  table: string;
  /** Every run of the script creates it if it is absent. */
  isCreated?: true;
}

/** A column may be a field, such as `shop.id`. */
export interface Checks {
  notNull: string[];
  unique: string[][];
  acceptedValues: { column: string; values: (string | number | boolean)[] }[];
  rowCount?: { min?: number; max?: number };
  /** Each fails if it returns a row. In it, `this` is the checked rows. `ending` follows their count in a message. */
  sql: { name: string; sql: SqlTemplate; ending?: string }[];
  /** A query for those rows of `this` that are checked. */
  where?: { name: string; sql: SqlTemplate };
  /** How many rows each check may find. */
  tolerate?: number;
  /** A failure only warns, and does not stop the job. */
  warns?: true;
}

/** Checks that come after a job has written, and before its flag. */
export interface PostCheck extends Checks {
  /** The table that `this` stands for. */
  table?: string;
  rows: 'new' | 'all';
  /** The upstream job that declares the check. It runs here because it reads this job's table. */
  owner?: string;
  /** The check is skipped while one of these tables does not exist. */
  needs?: string[];
}

/** The table that a SELECT or an ingest writes, and how it is laid out. */
export interface Target {
  /** `dataset.table` or `project.dataset.table`, without backticks. */
  table: string;
  partitionBy?: { column: string; unit?: PartitionUnit; range?: PartitionRange };
  clusterBy?: string[];
  description?: string;
  /** By a column's name, or a field's path. */
  columnDescriptions?: Record<string, string>;
  /** By their names in DDL. Times and lengths of time are in milliseconds, and null takes an option off. */
  options?: {
    labels?: Record<string, string>;
    [name: string]: string | number | boolean | Record<string, string> | null | undefined;
  };
  grants?: Grants;
  /** The checks of the staged rows. A revision of 0.1.0 has a single group instead of a list. */
  checks?: Checks | Checks[];
  /** From a column's old name to its new one. */
  renamed?: Record<string, string>;
}

export type Write =
  | { mode: 'table' | 'partition' }
  | { mode: 'view'; materialized?: true }
  | { mode: 'append' }
  /** `replaces` is a condition on the table's rows. Without it, the partitions of the new rows are replaced. */
  | { mode: 'overwrite'; replaces?: SqlTemplate }
  | { mode: 'history'; key: string[] }
  | { mode: 'merge'; key: string[]; orderBy?: string };

export type Action =
  /** `preamble` holds the opening comments, and statements that leave nothing lasting. `preamble + query` is the file, less its last `;`. */
  | { kind: 'select'; preamble: SqlTemplate; query: SqlTemplate; target: Target; write: Write }
  /**
   * With `atomic`, `sql` already holds the transaction. `own` is the table of the script's own name, if `@incremental`
   * or descriptions need it.
   */
  | { kind: 'script'; sql: SqlTemplate; reset?: SqlTemplate; own?: Pick<Target, 'table' | 'columnDescriptions'> }
  | { kind: 'ingest'; target: Target; spec: IngestSpec }
  /** `module` names the built file, by a hash of its contents. */
  | {
      kind: 'code';
      module: string;
      secrets: Record<string, string>;
      /** The pipeline's vars as SQL, by lower-case name. */
      vars: Record<string, string>;
      /** CURRENT_DATE in its queries is the run's. */
      pinned: boolean;
      /** How many items of a fan-out run at once. */
      parallel: number;
    }
  | {
      kind: 'container';
      image: string;
      command: string[];
      env: Record<string, string>;
      secrets: Record<string, string>;
    };

export interface Job {
  /** `dataset.name`. Holds no `/` or `|`. */
  id: string;
  /** Relative to the pipeline's folder, with `/`. */
  file: string;
  action: Action;
  /** If the action has cutoffs, the action without them. They follow from other jobs, so a plan compares this. */
  asWritten?: Action;
  reads: string[];
  writes: string[];
  /** Jobs of this pipeline, in the same run. */
  upstream: string[];
  waits: Wait[];
  /** Absent in a revision of 0.1.0, which had no windows. */
  windows?: Window[];
  fills?: Fill[];
  keeps?: KeptTable[];
  postChecks?: PostCheck[];
  tags?: string[];
  /** Roots have level 0. */
  level: number;
  /** Running it again leaves what running it once would. */
  repeatable: boolean;
  /**
   * It is not repeatable, but it only changes a table that one of `periodInputs` recreates. Rerunning that job first
   * makes a repeat safe.
   */
  amends?: true;
  /** It writes a period's rows and picks them by the live clock, so only the latest period that is due comes out right. */
  picksByClock?: true;
  /** It says `clock: wall`, so a live clock that is found later, in a view of the warehouse, does not stop it. */
  wallClock?: true;
  /** It keeps a period's rows, which come out right only until one of these jobs has written a later period. */
  overtakers?: Overtaker[];
  /**
   * Its tables mix the rows of all periods, so periods must run in order. If it only `overwrites` rows, an old period
   * can be repaired by running the later ones again. If it `builds` on them, it can't.
   */
  ordered?: { how: 'overwrites' | 'builds'; tables: string[] };
  /** How many periods before its own a run writes too. */
  lookback?: number;
  /** How many periods of a backfill one attempt may write. */
  batch?: number;
  /** Its table has rows that can't be built again, so a full refresh runs it as any backfill would. */
  noRefresh?: true;
  /** A failed attempt leaves nothing behind. */
  atomic: boolean;
  /** Two runs must not be at this job at once: it replaces a table whole, or uses one that holds a period or is rebuilt in steps. */
  takesTurn: boolean;
  /** It writes a table that is replaced whole and whose rows depend on the run's period. */
  holdsPeriod: boolean;
  /** The jobs among `upstream` that hold a period and whose tables this one reads. */
  periodInputs: string[];
  /** The tables for which `holdsPeriod` is true. Other pipelines may not read them. */
  periodTables?: string[];
  /** The views and routines that it creates, for the pipelines that use them. */
  defines?: Definition[];
  /** Automatic retries after a transient error. */
  retries: number;
  timeoutMs: number;
  maxBytes?: number;
  labels?: Record<string, string>;
  /** The name of its own function, if it has one. Its topic is `jobs-<name>`. */
  dedicated?: string;
}

/** A job's kind as people are shown it: a SELECT goes by how it writes, such as `table` or `partition`. */
export function kindOf({ action }: Job): string {
  if (action.kind !== 'select') return action.kind;
  return 'materialized' in action.write ? 'materialized_view' : action.write.mode;
}

/** The SQL of a SELECT or a script. Any other kind of job has none. */
export function sqlOf({ action }: Pick<Job, 'action'>): SqlTemplate {
  return action.kind === 'select' ? [...action.preamble, ...action.query] : action.kind === 'script' ? action.sql : [];
}

/** Whether a SELECT uses `@incremental`. */
export function usesIncremental({ preamble, query }: Extract<Action, { kind: 'select' }>): boolean {
  return [...preamble, ...query].some((piece) => typeof piece !== 'string' && piece.hole === 'incremental');
}
