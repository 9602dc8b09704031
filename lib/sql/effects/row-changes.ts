import type { Assignment, Statement } from '../analysis/statement-tree.ts';
import type { Expr } from '../analysis/tree.ts';
import { statementsIn, termsOf } from '../analysis/walk.ts';
import type * as ast from '../syntax/ast.ts';
import { isClock, pinnedClocks } from './clock.ts';
import { type Deleted, deletedBy, deletesOtherPeriods, valuesGiven } from './deletions.ts';
import type { Effect } from './effect.ts';
import { hullOf, type Offsets } from './offsets.ts';
import { readsOfOwnPeriod } from './period-reads.ts';
import { Periods } from './periods.ts';
import { resolve } from './resolved.ts';
import type { Script } from './script.ts';
import { type RowChanger, type ScriptFacts, TargetRows } from './target-rows.ts';
import { isCoarser, lengthOf, type Unit } from './time-units.ts';
import { tableWrittenBy, timedStatements } from './timed.ts';
import { nameOf, type Outcome, Update } from './updates.ts';
import { assignmentsOf, type Value } from './values.ts';

/** What an UPDATE, DELETE, TRUNCATE or MERGE does to the rows that are already there. */
export interface RowChange {
  effect: Effect;
  /** Whether it may delete every row before the script fills the table again. */
  mayEmpty: boolean;
  /** What it does to rows that other periods write too, if it matters how often or in what order they run. */
  outcome: Exclude<Outcome, 'settles'> | undefined;
  /** What these become if SQL outside this text goes on to fill the table. */
  onceRefilled?: Pick<RowChange, 'mayEmpty' | 'outcome' | 'needsTurn'>;
  /** Whether its effect depends on the run's time. */
  isTimed: boolean;
  /** Whether it changes only the rows of the time that it is given, which in a procedure is the caller's choice. */
  goesByTime?: boolean;
  /** A later job of the run fills what it deletes, and other runs delete some of the same rows. */
  isRefilledLater?: boolean;
  /**
   * Several runs may put the same rows in place, as the hours of a day do with `day = @run_date`. Their order is taken
   * not to matter, but two at once would double the rows.
   */
  needsTurn?: boolean;
}

export interface RowChanges {
  changes: Map<ast.Statement, RowChange>;
  /** The offsets of the reads that see only the run's own rows, and so nothing that an earlier run wrote. */
  ownReads: ReadonlySet<number>;
}

export interface Circumstances {
  /** The unit of the pipeline's period. */
  period?: Unit;
  /** The period's length in milliseconds, if that is not one of its unit. */
  length?: number | undefined;
  /** Whether this text is only part of a job, so that other SQL may insert after it. */
  isPart?: boolean;
  /** Whether the job's header says that it keeps other periods' rows. */
  keepsPeriods?: boolean;
}

const changesRows = (statement: Statement): statement is RowChanger =>
  /^(?:update|delete|truncate|merge)$/.test(statement.kind);

const inserts = (statement: Statement): boolean =>
  statement.kind === 'insert' ||
  (statement.kind === 'merge' && statement.clauses.some(({ action }) => action === 'insert'));

const conditionOf = (statement: RowChanger): Expr | undefined =>
  statement.kind === 'merge' ? statement.on : statement.where;

/** The expressions whose values decide what the statement does. */
function inputsOf(statement: RowChanger): Expr[] {
  const conditions =
    statement.kind === 'merge' ? [statement.on, ...statement.clauses.map((one) => one.condition)] : [statement.where];
  return [...conditions.filter((one) => one !== undefined), ...assignmentsOf(statement).map(({ value }) => value)];
}

/** Follows what a script's statements do to one table. */
class TableChanges {
  private readonly facts: ScriptFacts;
  private readonly inserts: Statement[];
  /** For each column, the distinct values that updates assign to it. */
  private readonly updates = new Map<string, Set<unknown>>();
  /** The columns that the statements so far depend on. */
  private readonly consulted = new Set<string>();

  constructor(writers: Statement[], facts: ScriptFacts) {
    this.facts = facts;
    this.inserts = writers.filter(inserts);
    for (const assignment of writers.flatMap(assignmentsOf)) {
      const { value } = assignment;
      const known = this.updates.get(nameOf(assignment)) ?? new Set();
      this.updates.set(
        nameOf(assignment),
        known.add(value.kind === 'literal' || isClock(value) ? constantKey(value) : value),
      );
    }
  }

  /** The offset of the last statement that inserts, or -1. */
  get lastInsert(): number {
    return this.inserts.at(-1)?.span.start ?? -1;
  }

  /** The statements that insert after this one, or in it. */
  refills({ span }: Statement): Statement[] {
    return this.inserts.filter((one) => one.span.start >= span.start);
  }

  deleted(rows: TargetRows): Deleted[] {
    const { statement } = rows;
    if (statement.kind === 'update') return [];
    const refills = (): Statement[] => this.refills(statement);
    if (statement.kind !== 'merge') return deletedBy(statement.where, rows, refills);
    const unmatched = statement.clauses.filter(({ when }) => when === 'NOT MATCHED BY SOURCE');
    return statement.clauses.flatMap(({ when, condition, action }): Deleted[] => {
      if (action !== 'delete') return [];
      if (when === 'MATCHED')
        return [rows.keepsToPeriod([...termsOf(statement.on), ...termsOf(condition)]) ? 'own' : 'shared'];
      // An earlier clause may keep some of the rows.
      return deletedBy(condition, rows, refills).map((one) =>
        (one === 'all' || one === 'written') && unmatched.length > 1 ? 'any' : one,
      );
    });
  }

  /**
   * Whether a MERGE sets a column to the run's time, or to a key's first time in the period, only when it inserts, as
   * with `first_seen`. The result then depends on which period ran first.
   */
  private stampsFirst(rows: TargetRows): boolean {
    const { statement } = rows;
    if (statement.kind !== 'merge' || rows.keepsToPeriod(termsOf(statement.on))) return false;
    const { periods, values } = this.facts;
    const isLeast = (value: Value): boolean => value.kind === 'aggregate call' && value.name === 'MIN';
    const isStamp = (one: Assignment): boolean => {
      if (this.updates.has(nameOf(one)) || rows.columnsIn(statement.on).includes(nameOf(one))) return false;
      const inputs = rows.outsideInputsOf(one.value);
      if (inputs.length > 0 && inputs.every((input) => periods.isTime(input))) return true;
      // Any other time of the period is taken to be the row's own, as when an order was placed.
      const isFirst = nameOf(one).includes('first') || [...values.behind([one.value])].some(isLeast);
      return isFirst && periods.followsPeriod(one.value);
    };
    const matchesNothing = statement.on.kind === 'literal';
    return (
      !matchesNothing &&
      statement.clauses.some(({ action, assignments }) => action === 'insert' && assignments.some(isStamp))
    );
  }

  /**
   * Whether statements that each keep to one period's rows together reach several, as when a run adds its own day and
   * then updates the day before.
   */
  spansPeriods(changers: TargetRows[]): boolean {
    const { periods, values } = this.facts;
    const conditionsOf = (statement: RowChanger): (Expr | undefined)[] => [
      conditionOf(statement),
      ...(statement.kind === 'merge' ? statement.clauses.map(({ condition }) => condition) : []),
    ];
    const held = changers.flatMap((rows) =>
      conditionsOf(rows.statement).flatMap((one) => rows.periodIn(termsOf(one)) ?? []),
    );
    // If no statement clears the rows that are then inserted, only their values tell their period.
    const inserted = changers.every(({ statement }) => statement.kind === 'update')
      ? held.flatMap(({ column }) => this.inserts.flatMap((one) => valuesGiven(one, column, values)))
      : [];
    const all = [...held, ...inserted.map((value) => periods.offsetsOf([value]))];
    return periods.overlapsNext(hullOf(all.filter(({ from, to }: Offsets) => from !== undefined && to !== undefined)));
  }

  outcomes(rows: TargetRows): Outcome[] {
    const { statement } = rows;
    const isContested = (column: string): boolean => this.updates.get(column)!.size > 1;
    const isRefilled = this.lastInsert > statement.span.start;
    const outcomesOf = (assignments: Assignment[], terms: Expr[]): Outcome[] =>
      new Update(rows, assignments, terms).outcomes(isContested, isRefilled);
    if (statement.kind === 'update') {
      const terms = termsOf(statement.where);
      const outcomes = outcomesOf(statement.assignments, terms);
      // An old period inserts its rows as they were before the later periods updated them.
      const reachesOthers = (reach: Deleted): boolean =>
        reach === 'recent' ||
        reach === 'shared' ||
        reach === 'earlier' ||
        (isRefilled && reach !== 'own' && reach !== 'expired');
      const amendsOthers =
        this.inserts.length > 0 &&
        !rows.keepsToPeriod(terms) &&
        deletedBy(statement.where, rows, () => []).some(reachesOthers);
      return amendsOthers ? [...outcomes, 'overwrites'] : outcomes;
    }
    if (statement.kind !== 'merge') return [];
    const outcomes = statement.clauses.flatMap(({ when, condition, action, assignments }) => {
      const terms = [...(when === 'MATCHED' ? termsOf(statement.on) : []), ...termsOf(condition)];
      const own = action === 'update' ? outcomesOf(assignments, terms) : [];
      // An old period would mark the rows that later ones inserted as gone, and nothing takes such a mark back.
      const marksGone = when === 'NOT MATCHED BY SOURCE' && own.length > 0 && own.every((one) => one === 'settles');
      return marksGone && this.inserts.length > 0 ? (['builds'] as const) : own;
    });
    return this.stampsFirst(rows) ? ['builds'] : outcomes;
  }

  /**
   * `itself`: the statement computes from a column that it sets, as in `n = n + 1`. `earlier`: it sets a column that an
   * earlier statement read.
   */
  feedsBack(rows: TargetRows): { itself: boolean; earlier: boolean } {
    const assignments = assignmentsOf(rows.statement);
    const assigned = new Set(assignments.map(nameOf));
    const isAssigned = (name: string): boolean => assigned.has(name) || (name === '*' && assigned.size > 0);
    const itself = assignments.some(({ value }) => rows.possibleColumnsIn(value).some(isAssigned));
    const earlier = [...this.consulted].some(isAssigned);
    for (const input of inputsOf(rows.statement))
      for (const name of rows.possibleColumnsIn(input)) this.consulted.add(name);
    return { itself, earlier };
  }
}

const constantKey = (value: Expr): unknown => (value.kind === 'literal' ? value.value : value.kind);

type Change = Omit<RowChange, 'isTimed' | 'needsTurn'>;

/**
 * `keepsPeriods` means that the script is known to keep other periods' rows. An unclear DELETE is then taken for
 * tidying up. `isShared` means that another statement of another run changes the same rows.
 */
function changeOf(
  rows: TargetRows,
  table: TableChanges,
  keepsPeriods: boolean,
  isRefilled: boolean,
  isShared: boolean,
): Change {
  const { statement } = rows;
  const deleted = new Set(table.deleted(rows));
  const { itself, earlier } = table.feedsBack(rows);
  const updates = table.outcomes(rows);
  const isDoubtful = !keepsPeriods && (deleted.has('written') || deleted.has('earlier') || deleted.has('any'));
  const clears = deleted.has('all') || (deleted.has('written') && !keepsPeriods);
  const empties = clears && !itself && (statement.kind !== 'merge' || inserts(statement));
  const judge = (refilled: boolean): Pick<Change, 'mayEmpty' | 'outcome'> => {
    const outcomes = new Set(updates);
    if (refilled && (deleted.has('shared') || deleted.has('recent'))) outcomes.add('overwrites');
    if (isShared && (refilled || table.lastInsert >= 0)) outcomes.add('overwrites');
    if (refilled && deleted.has('earlier') && !keepsPeriods) outcomes.add('builds');
    if (empties) outcomes.delete('overwrites');
    // Rerunning the later periods would repair what was overwritten, but would add to the other columns a second time.
    if (outcomes.has('adds') && (outcomes.has('overwrites') || clears)) outcomes.add('builds');
    const mayEmpty = refilled && (isDoubtful || (clears && !empties));
    return { mayEmpty, outcome: (['builds', 'overwrites', 'adds'] as const).find((one) => outcomes.has(one)) };
  };
  const effect = empties ? 'replace' : itself || earlier || inserts(statement) ? 'accumulate' : 'change';
  return {
    effect,
    ...judge(isRefilled),
    ...(!isRefilled && deleted.size > 0 && !empties && { onceRefilled: judge(true) }),
  };
}

export function rowChangesOf(
  script: Script,
  { period = 'day', length = lengthOf(period), isPart = false, keepsPeriods = false }: Circumstances = {},
): RowChanges {
  const resolved = resolve(script);
  const { statements, values } = resolved;
  // All the runs of one day do the same, unless the script uses a parameter that is finer than a date.
  const seesHours = values.nodes.some((node) => node.kind === 'parameter' && node.type.kind !== 'DATE');
  const unit = seesHours || isCoarser(period, 'day') ? period : 'day';
  const periods = new Periods(resolved, Math.max(length, lengthOf(unit)));
  const facts = { values, periods, pinned: pinnedClocks(script), unit };
  // A procedure's statements are judged once, where they are defined, and not at each CALL.
  const all = statements.flatMap(function own(statement): Statement[] {
    return statement.kind === 'call' ? [statement] : [statement, ...statementsIn(statement).flatMap(own)];
  });
  const byTable = new Map<string, Statement[]>();
  for (const statement of all) {
    const table = tableWrittenBy(statement);
    if (table === undefined) continue;
    if (!byTable.has(table)) byTable.set(table, []);
    byTable.get(table)!.push(statement);
  }
  const isHidden = ({ kind, syntax }: Statement): boolean =>
    /^(?:execute|load data)$/.test(kind) || syntax.kind === 'opaque';
  const hiddenFrom = isPart ? Infinity : (all.findLast(isHidden)?.span.start ?? -1);
  const timed = timedStatements(all, facts.pinned);
  const changes = new Map<ast.Statement, RowChange>();
  for (const writers of byTable.values()) {
    const table = new TableChanges(writers, facts);
    const changers = writers.filter(changesRows).map((statement) => new TargetRows(statement, facts));
    const deleted = changers.flatMap((rows) => table.deleted(rows));
    const spansPeriods = table.spansPeriods(changers);
    const clearsPeriod = deleted.includes('own') || deleted.includes('recent');
    const keeps = keepsPeriods || (clearsPeriod && !deleted.includes('written') && !deletesOtherPeriods(changers));
    for (const rows of changers) {
      const { statement } = rows;
      // A statement that uses the run's time, as `day != @run_date` does, has the same result before the INSERT as
      // after.
      const isRefilled =
        Math.max(table.lastInsert, hiddenFrom) >= statement.span.start ||
        (table.lastInsert >= 0 && timed.has(statement));
      // What a statement leaves in the table also depends on the rows that are inserted after it.
      const refills = statement.kind === 'delete' || statement.kind === 'update' ? table.refills(statement) : [];
      const terms = termsOf(conditionOf(statement));
      const goesByTime = rows.keepsToPeriod(terms);
      // What a script deletes besides its period's rows may be what each run inserts, such as a row of totals.
      const deletesMore = keeps && !keepsPeriods && isRefilled && table.deleted(rows).includes('any');
      const isShared = deletesMore || (spansPeriods && (goesByTime || statement.kind === 'merge'));
      const change = changeOf(rows, table, keeps, isRefilled, isShared);
      const isTimed = [statement, ...refills].some((one) => timed.has(one));
      const isRepeated = isTimed ? unit !== period : change.outcome !== undefined;
      changes.set(statement.syntax, {
        ...change,
        isTimed,
        goesByTime,
        needsTurn: isRefilled && isRepeated && statement.kind !== 'update',
        ...(change.onceRefilled && { onceRefilled: { ...change.onceRefilled, needsTurn: isRepeated } }),
      });
    }
  }
  return { changes, ownReads: readsOfOwnPeriod(resolved, periods) };
}
