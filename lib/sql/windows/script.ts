import type { Assignment, MergeClause, Statement, StatementOf } from '../analysis/statement-tree.ts';
import type { Expr, Scan, TableScan, Variable } from '../analysis/tree.ts';
import { nodesOf, statementsIn } from '../analysis/walk.ts';
import { assume } from './conditions.ts';
import {
  add,
  allOf,
  byName,
  byPosition,
  type Facts,
  keyOfColumn,
  keyOfVariable,
  NO_FACTS,
  ofNamed,
  oneOf,
  renamed,
} from './facts.ts';
import type { Value } from './ranges.ts';
import { type Read, ReadFinder } from './reads.ts';
import { Frame, FUEL, TooInvolved, type Setting } from './rows.ts';
import { valueOf } from './values.ts';

/** Rows that a statement changes. An update gives two changes: the rows before it, and the rows after. */
export interface Change {
  table: string;
  how: 'inserts' | 'deletes' | 'updates';
  /** What is true of those rows, by lower-case column name. */
  columns: Facts;
}

export interface Coverage {
  reads: Read[];
  changes: Change[];
  /** What is true of the last statement's rows, if that is a query, by lower-case column name. */
  result: Facts;
}

export type Circumstances = Omit<Setting, 'fuel'>;

function variablesSetIn(statement: Statement): Variable[] {
  const inner = statementsIn(statement).flatMap(variablesSetIn);
  if (statement.kind === 'set' || statement.kind === 'declare') return statement.variables;
  if (statement.kind === 'execute') return statement.into;
  if (statement.kind !== 'call') return inner;
  const parameters = statement.routine?.definition.parameters;
  const isPassedOut = (index: number): boolean => !parameters || /OUT/.test(parameters[index]?.mode ?? '');
  return inner.concat(
    statement.args.flatMap((arg, i) => (arg.kind === 'variable' && isPassedOut(i) ? arg.variable : [])),
  );
}

/** Follows a script's statements in order, keeping track of its variables and of the tables that it makes. */
class ScriptFollower {
  readonly coverage: Coverage = { reads: [], changes: [], result: NO_FACTS };
  private readonly setting: Setting;
  private variables = NO_FACTS;
  /** The tables that it has made or changed, each with what is known of its rows. */
  private readonly contents = new Map<string, Facts>();
  private isStored = false;
  /** How many branches and loops enclose the current statement. */
  private depth = 0;

  constructor(given: Circumstances) {
    this.setting = { ...given, contentsOf: (table) => this.contents.get(table) ?? given.contentsOf(table), fuel: FUEL };
  }

  private forget(variables: Variable[]): void {
    const keys = new Set(variables.map(keyOfVariable));
    this.variables = renamed(this.variables, (root) => (keys.has(root) ? undefined : root));
  }

  private assign(variables: Variable[], values: (Value | undefined)[]): void {
    this.forget(variables);
    const facts = new Map(this.variables);
    variables.forEach((variable, index) => add(facts, keyOfVariable(variable), values[index]));
    this.variables = facts;
  }

  private change({ table }: TableScan, how: Change['how'], columns: Facts): void {
    this.coverage.changes.push({ table: table.name, how, columns });
    if (how !== 'deletes') this.contents.set(table.name, NO_FACTS);
  }

  private meets({ table, span, columns }: TableScan, row: Facts): void {
    const read = { table: table.name, span: this.isStored ? undefined : span, columns: byName(row, columns) };
    this.coverage.reads.push({ ...read, isTarget: true });
  }

  /** `row` has the facts about the rows that are changed, and about those that they are joined to. */
  private write(
    target: TableScan,
    action: MergeClause['action'],
    assignments: Assignment[],
    row: Facts,
    frame: Frame,
  ): void {
    const columns = action === 'insert' ? new Map<string, Value>() : byName(row, target.columns);
    if (action !== 'insert') {
      this.meets(target, row);
      this.change(target, `${action}s`, new Map(columns));
    }
    for (const { column, path, value } of assignments) {
      const name = column.name?.toLowerCase() ?? '';
      columns.delete(name);
      if (path.length === 0) add(columns, name, valueOf(value, row, frame));
    }
    if (action !== 'delete') this.change(target, `${action}s`, columns);
  }

  private merge({ target, source, on, clauses }: StatementOf<'merge'>, frame: Frame, finder: ReadFinder): void {
    const known = frame.rowsOf(source, frame.given);
    const matched = assume(on, known, frame);
    const wanted = clauses.map(({ when, condition, action, assignments }) => {
      const joined = when === 'NOT MATCHED' ? NO_FACTS : matched;
      const before = when === 'NOT MATCHED BY SOURCE' ? frame.given : allOf(known, joined);
      const passing = assume(condition, before, frame);
      const row = allOf(before, passing);
      finder.nodes([...(condition ? [condition] : []), ...assignments.map(({ value }) => value)], before);
      this.write(target, action, assignments, row, frame);
      return when === 'NOT MATCHED BY SOURCE' ? matched : allOf(joined, passing);
    });
    this.meets(target, matched);
    finder.expression(on, allOf(known, matched));
    finder.scan(source, oneOf(wanted), frame.given);
  }

  private update(statement: StatementOf<'update' | 'delete'>, frame: Frame, finder: ReadFinder): void {
    const { from, assignments } = statement.kind === 'update' ? statement : { from: undefined, assignments: [] };
    const known = from ? frame.rowsOf(from, frame.given) : frame.given;
    const wanted = assume(statement.where, known, frame);
    const row = allOf(known, wanted);
    if (from) finder.scan(from, wanted, frame.given);
    finder.nodes(
      nodesOf(statement).filter((node) => node !== from),
      row,
    );
    this.write(statement.target, statement.kind, assignments, row, frame);
  }

  /** Follows statements that may stop part way or run many times, so it forgets whatever they may change. */
  private unordered(statement: Statement, bodies: Statement[][], first = NO_FACTS): void {
    this.forget(variablesSetIn(statement));
    const { variables } = this;
    for (const table of this.contents.keys()) this.contents.set(table, NO_FACTS);
    this.depth++;
    for (const body of bodies) {
      this.variables = allOf(variables, first);
      this.statements(body);
    }
    this.depth--;
    this.variables = variables;
  }

  private branches(bodies: Statement[][]): void {
    const { variables } = this;
    this.depth++;
    const outcomes = bodies.map((body) => {
      this.variables = variables;
      this.statements(body);
      return this.variables;
    });
    this.depth--;
    this.variables = oneOf(outcomes);
  }

  private block(statement: StatementOf<'block'>): void {
    const { body, handler } = statement;
    // A handler, or a jump to the block's label, may come between any two statements.
    const mayBeLeft = handler !== undefined || statement.syntax.label !== undefined;
    if (!mayBeLeft) return this.statements(body);
    const { variables } = this;
    this.branches([body]);
    this.variables = variables;
    this.unordered(statement, [handler ?? []]);
  }

  private call(statement: StatementOf<'call'>, frame: Frame): void {
    const { body, args } = statement;
    const { variables, isStored } = this;
    // A procedure that calls itself may do so with any arguments.
    if (!body && isStored && statement.routine) throw new TooInvolved();
    if (body) {
      this.assign(
        body.parameters,
        args.map((arg) => valueOf(arg, variables, frame)),
      );
      this.isStored = true;
      this.branches([body.statements]);
    }
    [this.variables, this.isStored] = [variables, isStored];
    this.forget(variablesSetIn(statement));
  }

  private set(variables: Variable[], values: (Expr | undefined)[], frame: Frame): void {
    this.assign(
      variables,
      values.map((value) => value && valueOf(value, frame.given, frame)),
    );
  }

  private statement(statement: Statement): void {
    const frame = new Frame(this.setting, this.variables, this.isStored);
    const finder = new ReadFinder(frame, this.coverage.reads);
    const rowsOf = (query: Scan): Facts => frame.rowsOf(query, frame.given);
    frame.spend();
    if (statement.kind === 'merge') return this.merge(statement, frame, finder);
    if (statement.kind === 'update' || statement.kind === 'delete') return this.update(statement, frame, finder);
    // A definition reads nothing until it is used.
    if (statement.kind.startsWith('create ') && statement.kind !== 'create table') return;
    if (statement.kind === 'loop') {
      this.unordered(statement, [statement.body]);
      return new ReadFinder(new Frame(this.setting, this.variables, this.isStored), this.coverage.reads).nodes(
        nodesOf(statement),
        this.variables,
      );
    }
    finder.nodes(nodesOf(statement), frame.given);
    switch (statement.kind) {
      case 'query':
        this.coverage.result = byName(rowsOf(statement.query), statement.query.columns);
        return;
      case 'insert': {
        const { target, input, columns } = statement;
        return this.change(target, 'inserts', byName(byPosition(rowsOf(input), input.columns, columns), columns));
      }
      case 'create table': {
        const { table, query, columns, syntax } = statement;
        const rows = query ? byName(byPosition(rowsOf(query), query.columns, columns), columns) : NO_FACTS;
        if (query) this.coverage.changes.push({ table: table.name, how: 'inserts', columns: rows });
        this.contents.set(table.name, this.depth === 0 && syntax.ifExists !== 'keep' ? rows : NO_FACTS);
        return;
      }
      case 'declare':
        return this.set(
          statement.variables,
          statement.variables.map(() => statement.value),
          frame,
        );
      case 'set': {
        const { variables, value } = statement;
        return this.set(
          variables,
          variables.length === 1 ? [value] : value.kind === 'struct' ? value.items : [],
          frame,
        );
      }
      case 'if':
        return this.branches([...statement.arms.map(({ body }) => body), statement.otherwise]);
      case 'block':
        return this.block(statement);
      case 'for': {
        const { query, variable, body } = statement;
        const fields = new Map(
          query.columns.map((column, index) => [keyOfColumn(column), `${keyOfVariable(variable)}.${index}`]),
        );
        return this.unordered(
          statement,
          [body],
          renamed(rowsOf(query), (root) => fields.get(root)),
        );
      }
      case 'call':
        if (!statement.body) this.unordered(statement, []);
        return this.call(statement, frame);
      case 'execute':
      case 'load data':
      case 'alter':
        return this.unordered(statement, []);
      default:
    }
  }

  statements(statements: Statement[]): void {
    for (const statement of statements) this.statement(statement);
  }
}

export function unlessTooInvolved<T>(work: () => T): T | undefined {
  try {
    return work();
  } catch (error) {
    const isTooDeep = error instanceof RangeError && error.message.includes('call stack');
    if (error instanceof TooInvolved || isTooDeep) return undefined;
    throw error;
  }
}

/** Which rows a script reads and changes. Undefined if it is too involved to follow. */
export function coverageOf(statements: Statement[], circumstances: Circumstances): Coverage | undefined {
  const follower = new ScriptFollower(circumstances);
  return unlessTooInvolved(() => {
    follower.statements(statements);
    return follower.coverage;
  });
}

/** The reads that can affect the rows of a query that satisfy `columns`, which is keyed by lower-case name. */
export function readsBehind(query: Scan, columns: Facts, circumstances: Circumstances): Read[] | undefined {
  const reads: Read[] = [];
  const finder = new ReadFinder(new Frame({ ...circumstances, fuel: FUEL }, NO_FACTS, false), reads);
  return unlessTooInvolved(() => {
    finder.scan(query, ofNamed(columns, query.columns), NO_FACTS);
    return reads;
  });
}

/** What holds of a query's rows, by the columns' lower-case names. */
export function resultOf(query: Scan, circumstances: Circumstances): Facts {
  const frame = new Frame({ ...circumstances, fuel: FUEL }, NO_FACTS, false);
  return unlessTooInvolved(() => byName(frame.rowsOf(query, NO_FACTS), query.columns)) ?? NO_FACTS;
}
