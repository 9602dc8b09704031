import type { Assignment, Statement, StatementOf } from '../analysis/statement-tree.ts';
import type { Expr, TableScan, Variable } from '../analysis/tree.ts';
import { statementsIn } from '../analysis/walk.ts';
import { readAs, storedAs } from './exposed-columns.ts';
import {
  BOUND_TABLE,
  CONSTANT,
  type Exposure,
  OF_PERIOD,
  ONE_ROW,
  oneOfValues,
  OUTSIDE_TABLE,
  paired,
  stacked,
  type Trace,
} from './exposure.ts';
import { NO_FACTS } from './facts.ts';
import { type Inputs, QueryExposure } from './query-exposure.ts';
import { Frame, FUEL } from './rows.ts';
import { type Circumstances, unlessTooInvolved } from './script.ts';

/** A value that can't be followed, and so may bound whatever it is compared with. */
const UNSEEN: Trace = { ...OF_PERIOD, isTimed: true };

export interface Exposures {
  /** The rows that the statements put in each table, temporary ones included. */
  tables: Map<string, Exposure>;
  /** Those of the last query. */
  result: Exposure | undefined;
}

/** Follows a script's statements in order, through its variables and the tables that it fills. */
class ScriptExposure {
  readonly found: Exposures = { tables: new Map(), result: undefined };
  private readonly variables = new Map<Variable, Trace>();
  private readonly inputs: Inputs;

  constructor({ table, times }: Omit<Inputs, 'variable'>) {
    this.inputs = {
      table: (scan) => this.found.tables.get(scan.table.name) ?? table(scan),
      variable: (variable) => this.variables.get(variable) ?? UNSEEN,
      times,
    };
  }

  private add(table: string, rows: Exposure): void {
    const before = this.found.tables.get(table);
    this.found.tables.set(table, before ? stacked([before, rows]) : rows);
  }

  private assign(target: TableScan, assignments: Assignment[], rows: Exposure, query: QueryExposure): void {
    const values = new Map(assignments.map(({ column, value }) => [column, query.columnOf(value, rows)]));
    this.add(target.table.name, storedAs({ ...rows, values }, [...values.keys()]));
  }

  private targetRows({ table, columns }: TableScan): Exposure {
    return readAs(this.found.tables.get(table.name) ?? OUTSIDE_TABLE, columns);
  }

  private merge({ target, source, on, clauses }: StatementOf<'merge'>, query: QueryExposure): void {
    const rows = query.rowsOf(source);
    const matched = query.filtered(paired(this.targetRows(target), rows), on);
    for (const { when, condition, assignments } of clauses) {
      if (when === 'NOT MATCHED BY SOURCE' || assignments.length === 0) continue;
      this.assign(target, assignments, query.filtered(when === 'MATCHED' ? matched : rows, condition), query);
    }
  }

  private delete({ target, where }: StatementOf<'delete'>, query: QueryExposure): void {
    if (!this.found.tables.has(target.table.name)) return;
    const left: Expr = { kind: 'unknown', span: where.span, type: where.type, parts: [where] };
    this.found.tables.set(target.table.name, storedAs(query.filtered(this.targetRows(target), left), target.columns));
  }

  /** `isSure` says that no branch or loop encloses the statement, so it replaces what came before. */
  private set(variables: Variable[], value: Trace, isSure: boolean): void {
    for (const variable of variables)
      this.variables.set(variable, isSure ? value : oneOfValues([this.variables.get(variable) ?? CONSTANT, value]));
  }

  /** SQL that can't be seen may set the variables, and take rows out of any temporary table. */
  private unseen(variables: Variable[]): void {
    this.set(variables, UNSEEN, true);
    for (const table of this.found.tables.keys()) if (!table.includes('.')) this.found.tables.set(table, BOUND_TABLE);
  }

  private call({ body, args }: StatementOf<'call'>, frame: Frame, query: QueryExposure): void {
    const passed = args.map((arg) => (arg.kind === 'variable' ? [arg.variable] : []));
    if (!body) return this.unseen(passed.flat());
    body.parameters.forEach((one, at) => this.set([one], args[at] ? query.valueOf(args[at], ONE_ROW) : UNSEEN, true));
    for (const statement of body.statements) this.statement(statement, frame.ofViews(), false);
    body.parameters.forEach((one, at) => this.set(passed[at] ?? [], this.inputs.variable(one), false));
  }

  statement(statement: Statement, frame: Frame, isSure: boolean): void {
    const query = new QueryExposure(frame, this.inputs);
    frame.spend();
    switch (statement.kind) {
      case 'query':
        this.found.result = storedAs(query.rowsOf(statement.query), statement.query.columns);
        return;
      case 'insert': {
        const { target, input, columns, unpaired } = statement;
        const rows = query.rowsOf(unpaired ?? input);
        return this.add(
          target.table.name,
          unpaired ? storedAs(rows, unpaired.columns, []) : storedAs(rows, input.columns, columns),
        );
      }
      case 'create table': {
        const { table, query: source, columns } = statement;
        const rows = source && storedAs(query.rowsOf(source), source.columns, columns);
        if (isSure && statement.syntax.ifExists !== 'keep') this.found.tables.delete(table.name);
        return rows && this.add(table.name, rows);
      }
      case 'update': {
        const { target, from, where, assignments } = statement;
        const pairs = paired(this.targetRows(target), from ? query.rowsOf(from) : ONE_ROW);
        return this.assign(target, assignments, query.filtered(pairs, where), query);
      }
      case 'merge':
        return this.merge(statement, query);
      case 'delete':
        return this.delete(statement, query);
      case 'truncate':
        if (isSure && !statement.where) this.found.tables.delete(statement.target.table.name);
        return;
      case 'declare':
      case 'set': {
        const { variables, value } = statement;
        const items = variables.length > 1 && statement.kind === 'set' && value?.kind === 'struct' ? value.items : [];
        const traces = variables.map((_, at) => (value ? query.valueOf(items[at] ?? value, ONE_ROW) : CONSTANT));
        return variables.forEach((variable, at) => this.set([variable], traces[at]!, isSure));
      }
      case 'call':
        return this.call(statement, frame, query);
      case 'execute':
        return this.unseen(statement.into);
      case 'create procedure':
        return;
      default:
        for (const inner of statementsIn(statement)) this.statement(inner, frame, isSure && statement.kind === 'block');
    }
  }
}

/** What the rows that some scripts write, in turn, are exposed to. Undefined if they are too involved to follow. */
export function exposuresOf(
  scripts: { statements: Statement[]; circumstances: Circumstances }[],
  inputs: Omit<Inputs, 'variable'>,
): Exposures | undefined {
  const follower = new ScriptExposure(inputs);
  return unlessTooInvolved(() => {
    for (const { statements, circumstances } of scripts) {
      const frame = new Frame({ ...circumstances, fuel: FUEL }, NO_FACTS, false);
      for (const statement of statements) follower.statement(statement, frame, true);
    }
    return follower.found;
  });
}
