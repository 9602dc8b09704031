import type { Field, Type } from '../../sql/types.ts';
import type { Datum } from '../../sql/values/datum.ts';

export interface Ordering {
  value: Expr;
  descending: boolean;
  nulls?: 'FIRST' | 'LAST';
}

export interface FrameBound {
  side: 'PRECEDING' | 'FOLLOWING' | 'CURRENT ROW';
  /** Absent when unbounded. */
  offset?: Expr;
}

export interface Window {
  base?: string;
  partitionBy: Expr[];
  orderBy: Ordering[];
  frame?: { unit: 'ROWS' | 'RANGE'; start: FrameBound; end: FrameBound };
}

/** A function, or an operator under its symbol or keyword. */
export interface Call {
  kind: 'call';
  line: number;
  name: string;
  args: Expr[];
  named?: Aliased[];
  safe?: boolean;
  distinct?: boolean;
  nulls?: 'IGNORE' | 'RESPECT';
  having?: { extreme: 'MAX' | 'MIN'; value: Expr };
  orderBy?: Ordering[];
  limit?: Expr;
  over?: Window;
}

export interface Aliased {
  value: Expr;
  alias?: string;
}

export type Candidates = { list: Expr[] } | { array: Expr } | { query: Query };

export type Expr =
  | Call
  | ({ line: number } & (
      | { kind: 'literal'; type: Type; value: Datum; digits?: string }
      | { kind: 'null' | 'default' | 'star' }
      | { kind: 'name' | 'parameter' | 'system'; name: string }
      | { kind: 'table'; path: string[] }
      | { kind: 'field'; of: Expr; name: string }
      | { kind: 'index'; of: Expr; index: Expr; base: 0 | 1; safe: boolean }
      | { kind: 'cast'; value: Expr; type: Type; safe: boolean; format?: Expr; zone?: Expr }
      | { kind: 'typed'; type: Type; text: string }
      | { kind: 'interval'; amount: Expr; part: string; to?: string }
      | { kind: 'case'; subject?: Expr; arms: { when: Expr; result: Expr }[]; otherwise?: Expr }
      | { kind: 'in'; value: Expr; among: Candidates }
      | { kind: 'like'; value: Expr; among: Candidates; all: boolean; negated: boolean }
      | { kind: 'array'; element?: Type; items: Expr[] }
      | { kind: 'struct'; type?: Type; fields: Aliased[]; bare?: boolean }
      | { kind: 'subquery'; as: 'scalar' | 'array' | 'exists'; query: Query }
      | { kind: 'with'; variables: Aliased[]; result: Expr }
    ));

export type ExprOf<Kind extends Expr['kind']> = Expr & { kind: Kind };

export interface Star {
  line: number;
  of?: Expr;
  except: string[];
  replace: Aliased[];
  /** From the pipe operator RENAME. */
  rename?: [from: string, to: string][];
}

export interface Pivot {
  kind: 'pivot';
  input: From;
  aggregates: Aliased[];
  column: Expr;
  values: Aliased[];
}

export interface Unpivot {
  kind: 'unpivot';
  input: From;
  includeNulls: boolean;
  valueNames: string[];
  labelName: string;
  groups: { columns: string[]; label?: Expr }[];
}

export interface Join {
  kind: 'join';
  type: 'INNER' | 'CROSS' | 'LEFT' | 'RIGHT' | 'FULL';
  left: From;
  right: From;
  on?: Expr;
  using?: string[];
}

export type From = { line: number; alias?: string } & (
  | { kind: 'table'; path: string[]; offset?: string }
  | { kind: 'unnest'; array: Expr; offset?: string }
  | { kind: 'subquery'; query: Query }
  | { kind: 'function'; call: Call }
  | Pivot
  | Unpivot
  | Join
);

/** Each grouping set lists the expressions that it groups by. */
export type GroupBy = 'ALL' | { sets: Expr[][] };

export interface Select {
  kind: 'select';
  line: number;
  distinct?: boolean;
  as?: 'STRUCT' | 'VALUE';
  items: (Aliased | Star)[];
  from?: From;
  where?: Expr;
  groupBy?: GroupBy;
  having?: Expr;
  qualify?: Expr;
  windows?: Map<string, Window>;
}

export interface SetOperation {
  kind: 'set';
  line: number;
  operator: 'UNION ALL' | 'UNION DISTINCT' | 'INTERSECT DISTINCT' | 'EXCEPT DISTINCT';
  byName?: { mode: 'STRICT' | 'INNER' | 'LEFT' | 'FULL'; columns?: string[] };
  inputs: QueryBody[];
}

export type QueryBody = Select | SetOperation | Query;

export interface Query {
  kind: 'query';
  line: number;
  with?: { recursive: boolean; tables: { name: string; query: Query }[] };
  body: QueryBody;
  orderBy?: Ordering[];
  limit?: Expr;
  offset?: Expr;
}

export interface ColumnDeclaration {
  name: string;
  type: Type;
  required?: boolean;
  /** The text of its DEFAULT expression. */
  default?: string;
  description?: string;
}

/** What is kept of an OPTIONS list. A key that is present and undefined was set to NULL. */
export interface Options {
  description?: string;
}

export interface Target {
  path: string[];
  alias?: string;
}

export interface Assignment {
  target: Expr;
  value: Expr;
}

export interface MergeClause {
  when: 'MATCHED' | 'NOT MATCHED' | 'NOT MATCHED BY SOURCE';
  condition?: Expr;
  action:
    | { kind: 'delete' }
    | { kind: 'update'; set: Assignment[] }
    /** No `values` means INSERT ROW. */
    | { kind: 'insert'; columns?: string[]; values?: Expr[] };
}

export type Alteration =
  | { kind: 'options'; options: Options }
  | { kind: 'add'; column: ColumnDeclaration; lenient: boolean }
  | { kind: 'rename table'; to: string }
  | { kind: 'constraint' }
  | ({ column: string; lenient: boolean } & (
      | { kind: 'drop' | 'nullable' }
      | { kind: 'column options'; options: Options }
      | { kind: 'rename'; to: string }
      | { kind: 'retype'; type: Type }
      | { kind: 'default'; default: string | undefined }
    ));

export interface Parameter {
  name: string;
  /** Absent for ANY TYPE and for a table. */
  type?: Type;
  table?: Field[] | 'ANY';
  mode: 'IN' | 'OUT' | 'INOUT';
}

export interface Creation {
  path: string[];
  temporary: boolean;
  ifExists: 'fail' | 'replace' | 'keep';
}

export type ObjectKind = 'TABLE' | 'VIEW' | 'FUNCTION' | 'TABLE FUNCTION' | 'PROCEDURE' | 'SCHEMA';

/** A statement that reads or changes data or definitions. */
export type Command =
  | { kind: 'query'; query: Query }
  | { kind: 'insert'; target: Target; columns?: string[]; input: Query | Expr[][] }
  | { kind: 'update'; target: Target; set: Assignment[]; from?: From; where: Expr }
  | { kind: 'delete'; target: Target; where: Expr }
  | { kind: 'truncate'; target: Target }
  | { kind: 'merge'; target: Target; source: From; on: Expr; clauses: MergeClause[] }
  | (Creation & {
      kind: 'create table';
      columns?: ColumnDeclaration[];
      source?: { path: string[]; withRows: boolean };
      partitionBy?: Expr;
      clusterBy?: string[];
      options: Options;
      query?: Query;
    })
  | (Creation & { kind: 'create view'; columns?: string[]; options: Options; query: Query })
  | (Creation & { kind: 'create function'; parameters: Parameter[]; returns?: Type; body: Expr | 'foreign' })
  | (Creation & { kind: 'create table function'; parameters: Parameter[]; returns?: Field[]; query: Query })
  | (Creation & { kind: 'create procedure'; parameters: Parameter[]; body: Statement })
  | (Creation & { kind: 'create schema' })
  | (Creation & { kind: 'create policy'; name: string; filter: Expr })
  | { kind: 'drop policy'; path: string[]; name?: string; lenient: boolean }
  | { kind: 'drop'; what: ObjectKind; path: string[]; lenient: boolean; cascade: boolean }
  | { kind: 'alter'; what: ObjectKind; path: string[]; lenient: boolean; alterations: Alteration[] };

export type Control =
  | { kind: 'declare'; names: string[]; type?: Type; value?: Expr }
  | { kind: 'set'; names: string[]; value: Expr }
  | { kind: 'block'; label?: string; body: Statement[]; handler?: Statement[] }
  | { kind: 'if'; arms: { when: Expr; body: Statement[] }[]; otherwise: Statement[] }
  | { kind: 'loop'; label?: string; while?: Expr; until?: Expr; body: Statement[] }
  | { kind: 'for'; label?: string; name: string; query: Query; body: Statement[] }
  | { kind: 'break' | 'continue'; label?: string }
  | { kind: 'return' | 'begin' | 'commit' | 'rollback' }
  | { kind: 'raise'; message?: Expr }
  | { kind: 'assert'; condition: Expr; description?: string }
  | { kind: 'call'; path: string[]; args: Expr[] }
  | { kind: 'execute'; sql: Expr; into: string[]; using: Aliased[] };

export type Statement = (Command | Control) & { line: number; text: string };

export type StatementOf<Kind extends Statement['kind']> = Statement & { kind: Kind };
