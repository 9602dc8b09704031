import { definitionOf } from '../bind/routines.ts';
import { constant, fieldAt, type Typed } from '../emit/fragment.ts';
import { displayName, isTemporary } from '../catalog.ts';
import { fail, Refusal, refuse, SqlError } from '../../../sql/error.ts';
import type { Draft } from '../plan/plan.ts';
import { planCommand, planQuery } from '../plan/translate.ts';
import type { Command, Expr, Statement, StatementOf } from '../tree.ts';
import { parseScript } from '../lower/statements.ts';
import { BOOL, STRING, structOf } from '../../../sql/types.ts';
import { Session, type Engine, type Executed, type Frame } from './session.ts';

const MAX_CALL_DEPTH = 50;
const DML = new Set(['insert', 'update', 'delete', 'merge', 'truncate']);

/** How a statement ends, if not by going on to the next. */
type Jump = { kind: 'return' } | { kind: 'break' | 'continue'; label?: string } | undefined;

export interface ScriptResult {
  /** The last query, DML or DDL statement that ran. */
  last?: Executed;
  /** Rows written to or deleted from lasting tables. */
  changed?: number;
}

/** The statement in which each error arose. */
const culprits = new WeakMap<SqlError, string>();

const newFrame = (depth: number): Frame => ({ variables: new Map(), parameters: new Map(), depth });

function variableNamed(name: string, frame: Frame): Typed {
  return frame.variables.get(name.toLowerCase()) ?? fail(`Undeclared variable: ${name}`);
}

class Interpreter {
  readonly result: ScriptResult = {};
  readonly session: Session;

  constructor(engine: Engine) {
    this.session = new Session(engine);
  }

  async statements(statements: Statement[], frame: Frame): Promise<Jump> {
    for (const statement of statements) {
      try {
        const jump = await this.statement(statement, frame);
        if (jump) return jump;
      } catch (error) {
        if (error instanceof SqlError) {
          error.line ??= statement.line;
          if (!culprits.has(error)) culprits.set(error, statement.text);
        }
        throw error;
      }
    }
    return undefined;
  }

  private async statement(statement: Statement, frame: Frame): Promise<Jump | void> {
    switch (statement.kind) {
      case 'declare':
        return this.declare(statement, frame);
      case 'set':
        return this.set(statement, frame);
      case 'block':
        return this.block(statement, frame);
      case 'if':
        for (const { when, body } of statement.arms)
          if (await this.holds(when, frame)) return this.statements(body, frame);
        return this.statements(statement.otherwise, frame);
      case 'loop':
      case 'for':
        return this.loop(statement, frame);
      case 'break':
      case 'continue':
        return { kind: statement.kind, label: statement.label };
      case 'return':
        return { kind: 'return' };
      case 'begin':
      case 'commit':
      case 'rollback':
        return this.session.transaction(statement.kind);
      case 'raise':
        return this.raise(statement, frame);
      case 'assert':
        return (await this.holds(statement.condition, frame))
          ? undefined
          : fail(statement.description ?? 'Assertion failed');
      case 'call':
        return this.call(statement, frame);
      case 'execute':
        return this.executeImmediate(statement, frame);
      default:
        return this.command(statement, frame);
    }
  }

  private async command(statement: Statement & Command, frame: Frame): Promise<void> {
    const isDml = DML.has(statement.kind);
    const isLasting = ({ writes }: Pick<Draft, 'writes'>): boolean =>
      [...writes.keys()].some((key) => !isTemporary(key));
    const executed = await this.session.execute(frame, (draft) => {
      planCommand(statement, draft);
      if (
        this.session.inTransaction &&
        !isDml &&
        (isLasting(draft) || ('temporary' in statement && !statement.temporary))
      ) {
        fail('DDL on permanent tables and routines is not supported inside a transaction');
      }
    });
    this.result.last = executed;
    this.session.rowCount = isDml ? executed.changed : undefined;
    if (isLasting(executed.plan) && executed.plan.steps.some((step) => step.counts)) {
      this.result.changed = (this.result.changed ?? 0) + executed.changed;
    }
  }

  private async holds(condition: Expr, frame: Frame): Promise<boolean> {
    return (await this.session.evaluate(condition, frame, BOOL, 'The condition')).value === true;
  }

  private async declare({ names, type, value }: StatementOf<'declare'>, frame: Frame): Promise<void> {
    const initial = value ? await this.session.evaluate(value, frame, type, 'The DEFAULT') : constant(null, type!);
    for (const name of names) {
      if (frame.variables.has(name.toLowerCase())) fail(`Variable '${name}' redeclaration`);
      frame.variables.set(name.toLowerCase(), initial);
    }
  }

  private async set({ names, value }: { names: string[]; value: Expr }, frame: Frame): Promise<void> {
    const system = names[0]!.toLowerCase();
    if (system.startsWith('@@')) {
      const text = ((await this.session.evaluate(value, frame, STRING)).value ?? undefined) as string | undefined;
      if (system === '@@dataset_id') this.session.defaults.dataset = text;
      if (system === '@@dataset_project_id') this.session.defaults.project = text ?? this.session.engine.project;
      return;
    }
    const fields = names.map((name) => ({ name, type: variableNamed(name, frame).type }));
    const type = fields.length > 1 ? structOf(fields) : fields[0]!.type;
    const result = await this.session.evaluate(value, frame, type, `The value for ${names.join(', ')}`);
    names.forEach((name, i) =>
      frame.variables.set(name.toLowerCase(), fields.length > 1 ? fieldAt(result, i) : result),
    );
  }

  private assign(name: string, { value, type }: Typed, frame: Frame, line: number): Promise<void> {
    return this.set({ names: [name], value: { kind: 'literal', value: value!, type, line } }, frame);
  }

  private async block({ label, body, handler }: StatementOf<'block'>, frame: Frame): Promise<Jump> {
    const { caught } = frame;
    const outer = new Set(frame.variables.keys());
    const forget = (): void => {
      for (const name of frame.variables.keys()) if (!outer.has(name)) frame.variables.delete(name);
    };
    const run = async (statements: Statement[]): Promise<Jump> => {
      try {
        const jump = await this.statements(statements, frame);
        return label && jump?.kind === 'break' && jump.label === label ? undefined : jump;
      } finally {
        forget();
        frame.caught = caught;
      }
    };
    try {
      return await run(body);
    } catch (error) {
      if (!handler || !(error instanceof SqlError) || error instanceof Refusal) throw error;
      frame.caught = { message: error.message, line: error.line!, statement: culprits.get(error)! };
      return run(handler);
    }
  }

  private async loop(loop: StatementOf<'loop' | 'for'>, frame: Frame): Promise<Jump> {
    const turns = loop.kind === 'for' ? this.rowTurns(loop, frame) : this.conditionTurns(loop, frame);
    for await (const _ of turns) {
      await this.session.engine.breathe();
      const jump = await this.statements(loop.body, frame);
      if (jump && (jump.kind === 'return' || (jump.label ?? loop.label) !== loop.label)) return jump;
      if (jump?.kind === 'break') break;
    }
    return undefined;
  }

  private async *conditionTurns(loop: StatementOf<'loop'>, frame: Frame): AsyncGenerator<void> {
    while (!loop.while || (await this.holds(loop.while, frame))) {
      yield;
      if (loop.until && (await this.holds(loop.until, frame))) return;
    }
  }

  private async *rowTurns({ name, query }: StatementOf<'for'>, frame: Frame): AsyncGenerator<void> {
    const key = name.toLowerCase();
    if (frame.variables.has(key)) fail(`Variable '${name}' redeclaration`);
    const { plan, rows } = await this.session.execute(frame, (draft) => planQuery(query, draft));
    try {
      for (const row of rows) yield void frame.variables.set(key, constant(row, structOf(plan.columns!)));
    } finally {
      frame.variables.delete(key);
    }
  }

  private async raise({ message }: StatementOf<'raise'>, frame: Frame): Promise<never> {
    if (message) fail(((await this.session.evaluate(message, frame, STRING, 'MESSAGE')).value ?? '') as string);
    const error = new SqlError(frame.caught!.message, frame.caught!.line);
    culprits.set(error, frame.caught!.statement);
    throw error;
  }

  /** Runs SQL that is not part of the script's text, so an error in it takes the line of the statement that ran it. */
  private async elsewhere(statements: () => Statement[], frame: Frame): Promise<Jump> {
    if (frame.depth > MAX_CALL_DEPTH) fail(`Out of stack space: calls are nested more than ${MAX_CALL_DEPTH} deep`);
    try {
      return await this.statements(statements(), frame);
    } catch (error) {
      if (error instanceof SqlError) error.line = undefined;
      throw error;
    }
  }

  private async call({ path, args, line }: StatementOf<'call'>, frame: Frame): Promise<void> {
    const called = path.join('.');
    // Here a materialized view is never stale.
    if (/^BQ\.REFRESH_MATERIALIZED_VIEW$/i.test(called)) return;
    const found =
      this.session.lookup(frame).routine(path) ??
      (/^BQ\./i.test(called) ? refuse(`The procedure ${called}`) : fail(`Not found: Procedure ${called}`));
    const { parameters, body } = definitionOf(found, 'create procedure');
    if (args.length !== parameters.length)
      fail(`Procedure ${displayName(found.key)} expects ${parameters.length} arguments, but ${args.length} were given`);
    const inner = newFrame(frame.depth + 1);
    const outputs: [string, string][] = [];
    for (const [i, { name, type, mode }] of parameters.entries()) {
      const arg = args[i]!;
      if (mode !== 'IN')
        outputs.push([
          arg.kind === 'name' ? arg.name : fail(`The argument for ${mode} parameter ${name} must be a variable`),
          name,
        ]);
      const value =
        mode === 'OUT' && type
          ? constant(null, type)
          : await this.session.evaluate(arg, frame, type, `Argument ${name}`);
      inner.variables.set(name.toLowerCase(), value);
    }
    await this.elsewhere(() => [body], inner);
    for (const [variable, name] of outputs) await this.assign(variable, variableNamed(name, inner), frame, line);
  }

  private async executeImmediate({ sql, into, using, line }: StatementOf<'execute'>, frame: Frame): Promise<void> {
    const text = (await this.session.evaluate(sql, frame, STRING, 'The SQL of EXECUTE IMMEDIATE')).value;
    if (typeof text !== 'string') fail('EXECUTE IMMEDIATE sql string cannot be NULL');
    const inner = newFrame(frame.depth + 1);
    for (const [i, { value, alias }] of using.entries()) {
      inner.parameters.set(alias?.toLowerCase() ?? String(i), {
        ...(await this.session.evaluate(value, frame)),
        literal: true,
      });
    }
    const before = this.result.last;
    const respelled = (await this.session.engine.respellDynamic?.(text)) ?? text;
    await this.elsewhere(() => parseScript(respelled), inner);
    if (into.length === 0) return;
    const { plan, rows } =
      this.result.last !== before ? this.result.last! : fail('EXECUTE IMMEDIATE with INTO needs a query');
    if (plan.columns?.length !== into.length) fail(`EXECUTE IMMEDIATE must return ${into.length} columns for INTO`);
    if (rows.length > 1) fail('EXECUTE IMMEDIATE with INTO returned more than one row');
    for (const [i, name] of into.entries())
      await this.assign(name, constant(rows[0]?.[i] ?? null, plan.columns[i]!.type), frame, line);
  }
}

/** As in BigQuery, what ran before an error stays, and a transaction left open is rolled back. */
export async function runScript(statements: Statement[], engine: Engine): Promise<ScriptResult> {
  const interpreter = new Interpreter(engine);
  try {
    await interpreter.statements(statements, newFrame(0));
    return interpreter.result;
  } finally {
    if (interpreter.session.inTransaction) await interpreter.session.transaction('rollback');
  }
}

/** Whether it is one statement, after any temporary functions, and so takes effect all at once or not at all. */
export function isSingleStatement(statements: Statement[]): boolean {
  const isPreamble = (statement: Statement): boolean => statement.kind === 'create function' && statement.temporary;
  return (
    statements.slice(0, -1).every(isPreamble) &&
    !/^(block|if|loop|for|call|execute)$/.test(statements.at(-1)?.kind ?? '')
  );
}
