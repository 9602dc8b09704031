import type { Signature } from '../builtins/signature.ts';
import type { Span } from '../syntax/ast.ts';
import type { Type } from '../types.ts';
import type { Datum } from '../values/datum.ts';
import type { Routine, Table } from './catalog.ts';

// The resolved tree of a query: what the analyser makes of the syntax tree. No name is left to look up in it and no
// type to infer. A query is a tree of scans, each of which makes rows from its inputs, and expressions name columns
// by identity. `walk.ts` visits both. Statements are in `statement-tree.ts`.
//
// A node's `span` is its syntax node. In the body of a view or routine, the offsets are into the text that defined it.

/**
 * A value that each row has. It is defined by exactly one node, and everything that reads it holds the same object.
 * The parameters of a function or lambda and the variables of a WITH expression are columns too.
 */
export interface Column {
  /** Unique in the process. A column that was made later has a greater id. */
  id: number;
  name: string | undefined;
  /** Without limits: a column declared as `STRING(10)` is read as a STRING. */
  type: Type;
  /**
   * Marks a stand-in for all unknown columns, such as those of a table with no schema. Its type is UNKNOWN, and each of
   * those columns is read as a field of it. It never arises if the catalog knows every table.
   */
  isRest?: true;
  /** Marks a parameter of a function or a table function. */
  isParameter?: true;
}

/** Defines a column. */
export interface Computed<Value = Expr> {
  column: Column;
  value: Value;
}

/** A variable of a script, or a parameter of a procedure. */
export interface Variable {
  name: string;
  type: Type;
}

export interface SortKey {
  value: Expr;
  descending: boolean;
  nulls: 'FIRST' | 'LAST' | undefined;
}

interface Typed {
  span: Span;
  type: Type;
  /** It was inside a CAST to its own type. Such a cast has no node, and only removes a collation. */
  wasCast?: true;
}

/** A constant, already converted to its type: `'2027-01-01'` where a DATE is needed is a DATE. */
export interface Literal extends Typed {
  kind: 'literal';
  value: Datum;
  /** The user did not write its type, so it still coerces as a literal does. Only the analyser needs this. */
  isFlexible?: boolean;
  /** A floating point literal as written, so that it becomes a NUMERIC exactly. */
  digits?: string;
}

/** It is correlated if a scan outside the enclosing subquery defines the column; see `outerColumns` in `walk.ts`. */
export interface ColumnReference extends Typed {
  kind: 'column';
  column: Column;
}

/** A field of a STRUCT, or of a value of unknown type. A field of JSON is a call of `[]`. */
export interface FieldAccess extends Typed {
  kind: 'field';
  of: Expr;
  /** From 0, or -1 if the type of `of` is UNKNOWN. */
  index: number;
  name: string | undefined;
}

/** Written by the user, or put in where a value is coerced. */
export interface Cast extends Typed {
  kind: 'cast';
  value: Expr;
  safe: boolean;
  isImplicit: boolean;
  format?: Expr;
  zone?: Expr;
}

interface BuiltInCall extends Typed {
  /** As in `lib/sql/builtins`: in upper case, or an operator such as `+`, `unary -`, `IS NULL` or `[SAFE_OFFSET]`. */
  name: string;
  /** The one chosen. If the type of an argument is UNKNOWN, it is only one of those that might fit. */
  signature: Signature;
  /**
   * In the signature's order, named ones included, each coerced to its parameter's type. One that was not given is its
   * default if the signature has one; if not, it is left off the end, or is a `default` node before one that was given.
   */
  args: Expr[];
  /** Called with `SAFE.`. */
  safe: boolean;
}

/** A built-in scalar function or an operator. `x NOT IN`, `IS NOT` and their like are calls of `NOT`. */
export interface Call extends BuiltInCall {
  kind: 'call';
}

interface AggregateModifiers {
  distinct: boolean;
  nulls: 'IGNORE' | 'RESPECT' | undefined;
}

/** Stands only in an `aggregate` or `pivot` scan, or in the body of an aggregate function. `COUNT(*)` has no `args`. */
export interface AggregateCall extends BuiltInCall, AggregateModifiers {
  kind: 'aggregate call';
  where: Expr | undefined;
  having: { extreme: 'MAX' | 'MIN'; value: Expr } | undefined;
  orderBy: SortKey[];
  limit: Expr | undefined;
}

export interface FrameBound {
  side: 'PRECEDING' | 'FOLLOWING' | 'CURRENT ROW';
  /** Absent when unbounded. An INT64 for ROWS; for RANGE it has the type of the sort key. */
  offset: Expr | undefined;
}

/** Stands only in a `window` scan. A named window has been written out. */
export interface WindowCall extends BuiltInCall, AggregateModifiers {
  kind: 'window call';
  partitionBy: Expr[];
  orderBy: SortKey[];
  /** Absent if none was written. */
  frame: { unit: 'ROWS' | 'RANGE'; start: FrameBound; end: FrameBound } | undefined;
}

/**
 * The body of a SQL function or table function, resolved for one list of argument types. Calls with the same types
 * share it, columns and all, so whoever copies it into its callers must rename its columns.
 */
export interface Body<Value> {
  /** One for each parameter: a column for a value, and a named query without a `query` for a table. */
  parameters: (Column | NamedQuery)[];
  /** Coerced to what the routine returns. */
  value: Value;
}

/** A user-defined function. An aggregate one stands where an `aggregate call` would. */
export interface RoutineCall extends Typed {
  kind: 'routine call';
  /** As written. */
  path: string[];
  /** Absent if the catalog does not know it. The type is then UNKNOWN. */
  routine: Routine | undefined;
  /** In the order of the parameters, and coerced to their types. */
  args: Expr[];
  /** For an aggregate function: it takes only the rows that pass this. */
  where?: Expr;
  /** Absent unless it is written in SQL. */
  body: Body<Expr> | undefined;
  safe: boolean;
}

/** Every result has the type of the whole. With a `subject`, it and every `when` have one type; otherwise BOOL. */
export interface Case extends Typed {
  kind: 'case';
  subject: Expr | undefined;
  arms: { when: Expr; result: Expr }[];
  otherwise: Expr | undefined;
}

/**
 * `value IN ...`, `value LIKE ANY ...` and the like. Exactly one of `list`, `array` and `query` is present. The items
 * of a list and the one column of a query have the type of `value`. An array's elements coerce to that type, but may
 * not have it yet, since an array can't be cast.
 */
export interface Membership extends Typed {
  kind: 'membership';
  test: 'IN' | 'LIKE ANY' | 'LIKE ALL' | 'NOT LIKE ANY' | 'NOT LIKE ALL';
  value: Expr;
  list?: Expr[];
  array?: Expr;
  query?: Scan;
}

/** A scalar or ARRAY subquery has one column. */
export interface Subquery extends Typed {
  kind: 'subquery';
  as: 'scalar' | 'array' | 'exists';
  query: Scan;
}

export type Expr =
  | Literal
  | ColumnReference
  | FieldAccess
  | Cast
  | Call
  | AggregateCall
  | WindowCall
  | RoutineCall
  | Case
  | Membership
  | Subquery
  /** `@name`, in lower case. A `?` is named by its position, from 0. */
  | (Typed & { kind: 'parameter'; name: string })
  /** `@@name`, in lower case. */
  | (Typed & { kind: 'system variable'; name: string })
  | (Typed & { kind: 'variable'; variable: Variable })
  /** The items have the element's type. `isFlexible` is as for a literal. */
  | (Typed & { kind: 'array'; items: Expr[]; isFlexible?: boolean })
  /** The names of the fields are in the type. */
  | (Typed & { kind: 'struct'; items: Expr[] })
  /** `INTERVAL amount part`, where `amount` is an INT64. A form such as `INTERVAL '1-2' YEAR TO MONTH` is a literal. */
  | (Typed & { kind: 'interval'; amount: Expr; part: string })
  /** A date part or a normal form as an argument, in upper case. `WEEK(MONDAY)` is one word. Its type is STRING. */
  | (Typed & { kind: 'word'; word: string })
  /** `WITH(a AS ..., result)`. Each variable is evaluated once. */
  | (Typed & { kind: 'let'; variables: Computed[]; result: Expr })
  /** As an argument of a built-in function. Its type is that of `result`. */
  | (Typed & { kind: 'lambda'; parameters: Column[]; result: Expr })
  /** DEFAULT in DML, or an argument that was not given. */
  | (Typed & { kind: 'default' })
  /** Something that has an error or cannot be known. It may be computed from any of `parts`. */
  | (Typed & { kind: 'unknown'; parts: Expr[] });

export type ExprOf<Kind extends Expr['kind']> = Extract<Expr, { kind: Kind }>;

interface Rows {
  span: Span;
  /** What it gives to the node above. Those of a whole query are its output, in order and under their names. */
  columns: Column[];
}

/** Reads a table or a view. */
export interface TableScan extends Rows {
  kind: 'table';
  /** As written, split at every dot. The span is that of the name alone. */
  path: string[];
  /** `columns` are its columns in order, then a rest column if it `isOpen`, then its pseudocolumns. */
  table: Table;
  /** The query of a view whose definition is known. It has the view's columns, and reads of one view share it. */
  view: Scan | undefined;
  /** The time of FOR SYSTEM_TIME AS OF. */
  systemTime: Expr | undefined;
}

/** A query from WITH, or a table parameter of a table function. */
export interface NamedQuery {
  name: string;
  columns: Column[];
  /** Absent for a table parameter. */
  query: Scan | undefined;
  /** Its query is a UNION whose last input reads it. */
  isRecursive: boolean;
}

/** Its columns are new, and match those of `source` by position. */
export interface NamedQueryScan extends Rows {
  kind: 'named query';
  source: NamedQuery;
}

/** One row for each element. On the right of a join, `array` may read the columns on the left. */
export interface UnnestScan extends Rows {
  kind: 'unnest';
  array: Expr;
  element: Column;
  offset: Column | undefined;
}

/** Has the columns of both sides. USING has become an `on`, with a `project` above for a column that it merges. */
export interface JoinScan extends Rows {
  kind: 'join';
  type: 'INNER' | 'CROSS' | 'LEFT' | 'RIGHT' | 'FULL';
  left: Scan;
  right: Scan;
  on: Expr | undefined;
}

export interface FilterScan extends Rows {
  kind: 'filter';
  input: Scan;
  clause: 'WHERE' | 'HAVING' | 'QUALIFY';
  condition: Expr;
}

/** Its `columns` are any of the input's and the computed ones. A computed value reads no other of the same scan. */
export interface ProjectScan extends Rows {
  kind: 'project';
  input: Scan;
  computed: Computed[];
}

/** Its columns are the keys and then the aggregates. `GROUPING(x)` is an aggregate whose argument is a key's column. */
export interface AggregateScan extends Rows {
  kind: 'aggregate';
  input: Scan;
  keys: Computed[];
  /** ROLLUP, CUBE and GROUPING SETS, written out as the key columns of each set. Absent if there is only one set. */
  sets: Column[][] | undefined;
  /** Each is an `aggregate call`, or a `routine call` or `unknown` where no built-in function is called. */
  aggregates: Computed[];
}

/** Its columns are the input's and then the calls'. */
export interface WindowScan extends Rows {
  kind: 'window';
  input: Scan;
  /** Each is a `window call`, or `unknown`. */
  calls: Computed[];
}

/** The columns of each input match the scan's own in number, position and type; BY NAME has been arranged. */
export interface SetScan extends Rows {
  kind: 'set';
  operator: 'UNION ALL' | 'UNION DISTINCT' | 'INTERSECT DISTINCT' | 'EXCEPT DISTINCT';
  inputs: Scan[];
}

/** Its columns are the keys and then the cells. */
export interface PivotScan extends Rows {
  kind: 'pivot';
  input: Scan;
  /** The input's columns that the PIVOT does not mention. */
  keys: Computed[];
  /** The expression after FOR. */
  subject: Expr;
  /** A cell aggregates the rows whose subject is not distinct from `match`. Cells share their aggregates' nodes. */
  cells: { column: Column; aggregate: Expr; match: Expr }[];
}

/** One row for each input row and group. Its columns are the input's that no group has, then `values`, then `label`. */
export interface UnpivotScan extends Rows {
  kind: 'unpivot';
  input: Scan;
  includeNulls: boolean;
  values: Column[];
  label: Column;
  /** Each has one expression for each of `values`. */
  groups: { values: Expr[]; label: Expr }[];
}

/** A built-in or user-defined table function. Its columns are new, and match those of any `body` by position. */
export interface TableFunctionScan extends Rows {
  kind: 'table function';
  /** As written. */
  path: string[];
  /** Absent for a built-in one, and for one that the catalog does not know. */
  routine: Routine | undefined;
  /** For a routine, in the order of its parameters, and fitted to their types. */
  args: (Expr | Scan)[];
  body: Body<Scan> | undefined;
}

export type Scan =
  | TableScan
  | NamedQueryScan
  | UnnestScan
  | JoinScan
  | FilterScan
  | ProjectScan
  | AggregateScan
  | WindowScan
  | SetScan
  | PivotScan
  | UnpivotScan
  | TableFunctionScan
  /** The input of a SELECT with no FROM. It has no columns. */
  | (Rows & { kind: 'single row' })
  /** The VALUES of an INSERT. Each row has one expression for each column, of that column's type. */
  | (Rows & { kind: 'values'; rows: Expr[][] })
  | (Rows & { kind: 'distinct'; input: Scan })
  /** Its order lasts through a `project`, `limit` or `with` above it. */
  | (Rows & { kind: 'sort'; input: Scan; keys: SortKey[] })
  | (Rows & { kind: 'limit'; input: Scan; limit: Expr; offset: Expr | undefined })
  /** TABLESAMPLE. */
  | (Rows & { kind: 'sample'; input: Scan; size: Expr })
  /** Each of `queries` reads only those before it, and perhaps itself. */
  | (Rows & { kind: 'with'; queries: NamedQuery[]; input: Scan })
  /** Something that has an error or that the analyser does not model. Any column may come from any of `parts`. */
  | (Rows & { kind: 'unknown rows'; what: string; parts: (Expr | Scan)[] });

export type ScanOf<Kind extends Scan['kind']> = Extract<Scan, { kind: Kind }>;
