import type { Entry } from '../catalog.ts';
import type { Environment, Scope } from '../bind/scope.ts';
import type { Type } from '../../../sql/types.ts';

/** What one GoogleSQL statement does, all or nothing. */
export interface Plan {
  /** For DuckDB. `counts` marks a step whose changed rows are the statement's. */
  steps: { sql: string; counts?: boolean }[];
  /** Of the rows that the last step returns. */
  columns?: { name: string; type: Type }[];
  /** The definitions that it was translated against; undefined for one that was absent. */
  seen: Map<string, Entry | undefined>;
  /** The definitions that it leaves, for every object whose rows or definition it changes; undefined if dropped. */
  writes: Map<string, Entry | undefined>;
}

/** Names as a statement sees them, with a note of each that it looks up. */
export interface Lookup extends Environment {
  seen: Plan['seen'];
  get(key: string): Entry | undefined;
  keysFrom(prefix: string): string[];
  datasetKey(path: string[]): string;
  /** A name with no dataset is temporary if `temporary` says so, or else if such an object exists. */
  key(path: string[], isRoutine: boolean, temporary?: boolean): string;
}

/** A plan in the making. */
export interface Draft extends Omit<Plan, 'seen'> {
  lookup: Lookup;
  scope: Scope;
}
