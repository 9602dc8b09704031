// Another tool's project, in terms that dbt and Dataform share. Each tool has a reader that gives this.
import type { CheckGroup } from '../../lib/compiler/check-schemas.ts';
import type { SeedBlock } from '../../lib/compiler/schemas.ts';
import type { Branches } from './sql/branches.ts';
import type { TableName } from './sql/table-name.ts';

/** `only` are conditions on `target` and `source`. A row of the table that fails one is left alone. */
export type Strategy =
  | { write: 'table' | 'view' | 'materialized_view' | 'append' }
  | { write: 'merge'; key: string[]; only?: string[]; updates?: string[]; keeps?: string[] }
  | { write: 'overwrite'; replaces?: string; only?: string[] };

export interface Layout {
  /** The expression after PARTITION BY. */
  partitionBy?: string | undefined;
  clusterBy: string[];
  /** As SQL, by name. */
  options: Record<string, string>;
  grants?: Record<string, string[]> | undefined;
  columnDescriptions: Record<string, string>;
}

export interface Test {
  severity: 'checks' | 'warn';
  /** With `table`, it is of a table that the action only reads. */
  group: CheckGroup;
  /** A query that must give no row. It names the tested table as any other. */
  query?: { name: string; sql: string };
}

interface Step {
  /** Its name in the tool's graph. */
  id: string;
  table: TableName;
  /** The ids of what comes before it. Those of sources may be among them. */
  dependencies: string[];
  description?: string | undefined;
  tags: string[];
  isDisabled?: boolean | undefined;
  tests: Test[];
}

export interface Model extends Step {
  kind: 'model';
  strategy: Strategy;
  /** `either` is one query that serves both the first build and later runs, given an empty table at first. */
  query: Branches<string> & { either?: string };
  /** These run in one script with the query, so they share its variables. */
  before: Branches<string[]>;
  after: Branches<string[]>;
  layout: Layout;
  /** It is known to change nothing when it is run again. */
  isIdempotent?: true;
  /** The tool's full refresh does not build its table anew. */
  isProtected?: boolean | undefined;
  /** The tool adds new columns to its table. */
  addsColumns?: boolean;
}

export interface Operation extends Step {
  kind: 'operation';
  /** Each is a script of its own. */
  scripts: string[];
  /** The project declares that it creates the table of its name. */
  hasOutput?: boolean | undefined;
  columnDescriptions?: Record<string, string>;
}

export interface Seed extends Step {
  kind: 'seed';
  /** Where the tool keeps its file. */
  path: string;
  settings: Omit<SeedBlock, 'file'>;
  after: string[];
}

/** It can't be carried over, but what comes after it must still come after all that it depends on. */
export interface Omitted extends Step {
  kind: 'omitted';
}

export type Action = Model | Operation | Seed | Omitted;

export interface Source {
  table: TableName;
  description?: string | undefined;
  /** A source is declared only if all its columns have types. */
  columns: { name: string; type?: string | undefined; description?: string | undefined }[];
}

export type Row = Record<string, unknown>;
/** Rows, or a query that gives them and reads no table. */
export type Fixture = Row[] | string;

export interface UnitTest {
  name: string;
  /** The id of the model. */
  model: string;
  given: { table: TableName; rows: Fixture }[];
  /** What the model's query gives. */
  expected: Fixture;
}

/** Something that the import could not carry over, and that a person must do. */
export interface Todo {
  /** `dataset.table` */
  name: string;
  reason: string;
}

export interface Original {
  tool: 'dbt' | 'Dataform';
  name: string;
  project: string | undefined;
  location?: string | undefined;
  /** In epoch milliseconds. */
  compiledAt: number;
  actions: Action[];
  sources: Source[];
  unitTests: UnitTest[];
  /**
   * The tool's nodes that became part of another action, such as an assertion that is now a check, with that action's
   * id.
   */
  absorbed: { table: TableName; id: string }[];
  left: Todo[];
  /** What behaves differently after the import, for the project as a whole. */
  notes: string[];
}

/** Stops the conversion of one action. The message says why, and what to do. */
export class Unconvertible extends Error {}

export const keepsRows = ({ write }: Strategy): boolean => ['append', 'merge', 'overwrite'].includes(write);

export const pipelineName = (name: string): string =>
  name
    .replace(/[^\w-]+/g, '_')
    .slice(0, 40)
    .replace(/^(?:tests|node_modules|)$/, '$&_');

export function mostCommon(names: (string | null | undefined)[]): string | undefined {
  const counts = new Map<string, number>();
  for (const name of names) if (name) counts.set(name, (counts.get(name) ?? 0) + 1);
  return [...counts].sort((a, b) => b[1] - a[1])[0]?.[0];
}
