import type { Column } from '../analysis/tree.ts';

// An open read lets the rows of later periods through. That does no harm where something further up picks the period's
// rows, and is meant where those only look up a row by its key. A result is exposed to the open reads that are left.

/** Some open reads. Each is whatever object the caller gave for it. */
export type Reads = ReadonlySet<object>;

export const NO_READS: Reads = new Set();

/** What a value is made from. */
export interface Trace {
  /** The open reads that a test of it against the run's time would bound. */
  from: Reads;
  /** Those that it is taken from, other than by a lookup. */
  copies: Reads;
  /** Those whose rows it adds up. */
  sums: Reads;
  /** It comes from some table. */
  isData: boolean;
  /** It may come from a date or a time. */
  isDated: boolean;
  /** It is computed from the run's time. */
  isTimed: boolean;
  /** It comes from rows that the period picks, or from a test that picks them. */
  isTied: boolean;
}

/** What some rows are made from. */
export interface Exposure {
  /** The open reads whose rows are here whatever their period, so that to count these rows is to count those. */
  loose: Reads;
  /** Those whose rows are each paired with every row of another table, with no key to look them up by so far. */
  crossed: Reads;
  /** Those whose sums decide which rows there are. */
  sums: Reads;
  /** The period's rows are among them. If some are `loose` too, those are a list that the period's are joined to. */
  isTied: boolean;
  /** By column, or for a stored table by lower-case name, with `*` for the columns that are not known. */
  values: ReadonlyMap<Column | string, Trace>;
}

export const CONSTANT: Trace = {
  from: NO_READS,
  copies: NO_READS,
  sums: NO_READS,
  isData: false,
  isDated: false,
  isTimed: false,
  isTied: false,
};
export const DATA: Trace = { ...CONSTANT, isData: true };
export const OF_PERIOD: Trace = { ...DATA, isTied: true };
export const RUN_TIME: Trace = { ...CONSTANT, isDated: true, isTimed: true };

export const ONE_ROW: Exposure = {
  loose: NO_READS,
  crossed: NO_READS,
  sums: NO_READS,
  isTied: false,
  values: new Map(),
};

/** A table that no period picks the rows of, and that noroshi does not fill. */
export const OUTSIDE_TABLE: Exposure = { ...ONE_ROW, values: new Map([['*', DATA]]) };
/** A table that has, or is read with, only rows that the run is meant to see. */
export const BOUND_TABLE: Exposure = { ...ONE_ROW, isTied: true, values: new Map([['*', OF_PERIOD]]) };

export function openTable(read: object): Exposure {
  const reads = new Set([read]);
  return { ...ONE_ROW, loose: reads, values: new Map([['*', { ...DATA, from: reads, copies: reads }]]) };
}

/** An open table whose filters are known to end too late, so that no test of its times bounds it. */
export const overrun = (rows: Exposure): Exposure => withEachValue(rows, (value) => ({ ...value, from: NO_READS }));

/** A table whose later periods show in whatever is made from it. */
export const exposedTable = (read: object): Exposure => ({ ...BOUND_TABLE, sums: new Set([read]) });

/** An open read of a table that was stored as `stored`. What its totals of open reads decide there, they do here. */
export function withTotalsOf(stored: Exposure, read: object): Exposure {
  const rows = openTable(read);
  const plain = rows.values.get('*')!;
  const total = { ...plain, sums: rows.loose };
  const values = new Map(rows.values);
  stored.values.forEach(({ sums }, key) => values.set(key, sums.size > 0 ? total : plain));
  return { ...rows, sums: stored.sums.size > 0 ? rows.loose : NO_READS, values };
}

const both = (a: Reads, b: Reads): Reads => (a.size === 0 ? b : b.size === 0 || a === b ? a : new Set([...a, ...b]));

export const together = (sets: Reads[]): Reads => sets.reduce(both, NO_READS);

const without = (reads: Reads, gone: Reads): Reads =>
  reads.size === 0 || gone.size === 0 ? reads : new Set([...reads].filter((read) => !gone.has(read)));

/** A time in the period's rows moves with the run, as the run's own time does. */
export const movesWithRun = ({ isTimed, isDated, isTied }: Trace): boolean => isTimed || (isDated && isTied);

const either = (a: Trace, b: Trace): Trace => ({
  from: both(a.from, b.from),
  copies: both(a.copies, b.copies),
  sums: both(a.sums, b.sums),
  isData: a.isData || b.isData,
  isDated: a.isDated || b.isDated,
  isTimed: a.isTimed || b.isTimed,
  isTied: a.isTied || b.isTied,
});

/** A value that may be any of these. */
export const oneOfValues = (values: Trace[]): Trace => (values.length === 0 ? CONSTANT : values.reduce(either));

/** A value that is computed from these. A rate that multiplies the period's amounts has only been looked up. */
export function computedFrom(parts: Trace[]): Trace {
  const value = oneOfValues(parts);
  if (!value.isTied || parts.length < 2) return value;
  const tied = parts.filter(({ isTied }) => isTied);
  const bounded = together(tied.filter(movesWithRun).map(({ from }) => from));
  return { ...value, copies: together(tied.map(({ copies }) => copies)), sums: without(value.sums, bounded) };
}

/** The outcome of a test of a value. Any test of a table's value against the run's time may be an upper bound. */
export function tested(value: Trace): Trace {
  const isOverrun = value.from.size === 0 && value.copies.size > 0;
  if (!value.isData || !movesWithRun(value) || isOverrun) return value;
  return { ...value, copies: NO_READS, sums: without(value.sums, value.from), isTimed: true, isTied: true };
}

function withEachValue(rows: Exposure, change: (value: Trace) => Trace): Exposure {
  const values = new Map<Column | string, Trace>();
  rows.values.forEach((value, key) => values.set(key, change(value)));
  return { ...rows, values };
}

/** Rows that stand beside the period's, as a list of shops does beside each one's sales of the day. */
export const besidePeriod = (rows: Exposure): Exposure =>
  withEachValue({ ...rows, isTied: true }, (value) =>
    value.copies.size === 0 ? value : { ...value, copies: NO_READS },
  );

export const isOfPeriod = ({ isTied, loose }: Exposure): boolean => isTied && loose.size === 0;

/** The rows that pass all of `tests`. */
export function passing(given: Exposure, tests: Trace[]): Exposure {
  const { copies, sums, isTied } = oneOfValues(tests);
  // What is joined by a time is bounded once any of these rows' values is.
  const linked = together(tests.filter(({ isDated }) => isDated).map(({ from }) => from));
  const link = (value: Trace): Trace => (value.isData ? { ...value, from: together([value.from, linked]) } : value);
  const rows = linked.size > 0 ? withEachValue(given, link) : given;
  if (!isTied && !isOfPeriod(rows))
    return { ...rows, loose: together([rows.loose, copies, sums]), sums: together([rows.sums, sums]) };
  const bounded = together(tests.filter((test) => test.isTied && movesWithRun(test)).map(({ from }) => from));
  return withEachValue(
    { ...rows, loose: NO_READS, sums: without(together([rows.sums, sums]), bounded), isTied: true },
    (value) => ({
      ...value,
      from: without(value.from, bounded),
      copies: NO_READS,
      sums: without(value.sums, bounded),
      isTied: true,
    }),
  );
}

/** The rows, once a test has matched `key` with another table's. What was joined to that is looked up with it. */
export const matchedBy = (rows: Exposure, key: Trace): Exposure =>
  [...rows.crossed].some((read) => key.from.has(read)) ? { ...rows, crossed: NO_READS } : rows;

/** A key that `rows` are grouped by. A bound on another table's time picks the groups as it would have picked the rows. */
export const groupKeyOf = (rows: Exposure, key: Trace): Trace =>
  key.isData && key.isDated && key.from.size + key.copies.size === 0
    ? { ...key, from: without(rows.loose, rows.crossed) }
    : key;

/** The reads that are `crossed` after a join of these rows with no condition. Any other table may yet pick among them. */
export function crossedIn(rows: Exposure): Reads {
  const isList = [...rows.values.values()].every(({ isData, from }) => !isData || from.size > 0);
  return isList ? listsIn(rows) : rows.crossed;
}

/** Every pair of a left and a right row. */
export function paired(left: Exposure, right: Exposure): Exposure {
  const tied = [left, right].filter(({ isTied }) => isTied);
  const rows: Exposure = {
    loose: together((tied.length > 0 ? tied : [left, right]).map(({ loose }) => loose)),
    crossed: together([left.crossed, right.crossed]),
    sums: together([left.sums, right.sums]),
    isTied: false,
    values: new Map([...left.values, ...right.values]),
  };
  return tied.length > 0 ? besidePeriod(rows) : rows;
}

/** The rows of all `branches`, whose values have the same keys. One that is tied does not excuse another. */
export function stacked(branches: Exposure[]): Exposure {
  const loose = together(branches.map((branch) => branch.loose));
  const mayBeTied = branches.every((branch) => branch.isTied || branch.loose.size === 0);
  const values = new Map<Column | string, Trace>();
  for (const key of new Set(branches.flatMap((branch) => [...branch.values.keys()]))) {
    const value = oneOfValues(branches.flatMap((branch) => branch.values.get(key) ?? []));
    values.set(key, { ...value, isTied: value.isTied && mayBeTied });
  }
  const isTied = mayBeTied && branches.some((branch) => branch.isTied);
  const crossed = together(branches.map((branch) => branch.crossed));
  return { loose, crossed, sums: together(branches.map(({ sums }) => sums)), isTied, values };
}

/** The open reads whose later rows would show if these rows were written. */
export function exposedReads({ loose, sums, isTied, values }: Exposure): Reads {
  const all = oneOfValues([...values.values()]);
  return together([sums, all.sums, all.copies, isTied || all.isTied ? NO_READS : loose]);
}

/** The open reads that decide which rows there are, even if the period's rows stand beside them. */
export const listsIn = ({ loose, crossed }: Exposure): Reads => together([loose, crossed]);

/** The open reads that a later query of these rows may yet be exposed to. */
export const readsLeftIn = (rows: Exposure): Reads => together([listsIn(rows), exposedReads(rows)]);
