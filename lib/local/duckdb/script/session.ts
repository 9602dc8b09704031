import { conform } from '../emit/cast.ts';
import { coerce } from '../bind/coerce.ts';
import { bindExpr } from '../bind/scope.ts';
import { constant, type Typed } from '../emit/fragment.ts';
import { isTemporary, type Catalog, type Defaults, type Entry } from '../catalog.ts';
import { fail, refuse } from '../../../sql/error.ts';
import { createLookup } from '../plan/lookup.ts';
import type { Draft, Lookup, Plan } from '../plan/plan.ts';
import { planWith } from '../plan/translate.ts';
import type { Expr } from '../tree.ts';
import { arrayOf, INT64, STRING, structOf, TIMESTAMP, type Type } from '../../../sql/types.ts';
import type { Datum } from '../../../sql/values/datum.ts';

export interface Executed {
  plan: Plan;
  rows: Datum[][];
  changed: number;
}

/** The database, as one job sees it. */
export interface Engine {
  catalog: Catalog;
  project: string;
  jobId: string;
  /** Microseconds since 1970. */
  now(): bigint;
  /** Calls `translate` again if a definition that it saw changes before the plan can run. */
  execute(translate: () => Plan): Promise<Executed>;
  transaction(step: 'begin' | 'commit' | 'rollback'): Promise<void>;
  /** Gets the text of each EXECUTE IMMEDIATE before it is parsed. */
  respellDynamic?: (sql: string) => string | Promise<string>;
  /** Lets other work run, and throws if the job has been stopped. */
  breathe(): Promise<void>;
}

interface Caught {
  message: string;
  line: number;
  statement: string;
}

/** The names that a statement can use. A procedure or an EXECUTE IMMEDIATE starts with none of its caller's. */
export interface Frame {
  variables: Map<string, Typed>;
  parameters: Map<string, Typed>;
  caught?: Caught;
  depth: number;
}

const STACK_TRACE = arrayOf(
  structOf(
    [INT64, INT64, STRING, STRING].map((type, i) => ({ name: ['line', 'column', 'filename', 'location'][i], type })),
  ),
);

/** What a job keeps from one statement to the next. */
export class Session {
  readonly engine: Engine;
  readonly defaults: Defaults;
  rowCount: number | undefined;
  private temporary = new Map<string, Entry>();
  private readonly startedAt: bigint;
  private open: { temporary: Map<string, Entry>; now: bigint } | undefined;

  constructor(engine: Engine) {
    this.engine = engine;
    this.defaults = { project: engine.project };
    this.startedAt = engine.now();
  }

  get inTransaction(): boolean {
    return this.open !== undefined;
  }

  lookup(frame: Frame): Lookup {
    return createLookup({
      catalog: this.engine.catalog,
      temporary: this.temporary,
      defaults: this.defaults,
      now: this.open?.now ?? this.engine.now(),
      variable: (name) => frame.variables.get(name.toLowerCase()),
      parameter: (name) => frame.parameters.get(name),
      system: (name) => this.system(name, frame),
    });
  }

  async execute(frame: Frame, fill: (draft: Draft) => void): Promise<Executed> {
    const executed = await this.engine.execute(() => planWith(this.lookup(frame), fill));
    for (const [key, entry] of executed.plan.writes) {
      if (!isTemporary(key)) continue;
      if (entry) this.temporary.set(key, entry);
      else this.temporary.delete(key);
    }
    return executed;
  }

  async evaluate(expr: Expr, frame: Frame, type?: Type, what?: string): Promise<Typed> {
    let result!: Typed;
    const { rows } = await this.execute(frame, (draft) => {
      const value = bindExpr(expr, draft.scope);
      result = type ? conform(coerce(value, type, what), type, false) : value;
      if (result.value !== undefined) return;
      draft.steps.push({ sql: `SELECT ${result.sql}` });
      draft.columns = [{ name: 'value', type: result.type }];
    });
    return constant(result.value === undefined ? rows[0]![0]! : result.value, type ?? result.type);
  }

  async transaction(step: 'begin' | 'commit' | 'rollback'): Promise<void> {
    const { open } = this;
    if (step === 'begin' && open) fail('A transaction is already in progress; transactions cannot be nested');
    if (step !== 'begin' && !open) fail(`${step.toUpperCase()} needs a transaction in progress`);
    await this.engine.transaction(step);
    if (step === 'rollback') this.temporary = open!.temporary;
    this.open = step === 'begin' ? { temporary: new Map(this.temporary), now: this.engine.now() } : undefined;
  }

  private system(name: string, { caught }: Frame): Typed {
    const text = (value: string | undefined): Typed => constant(value ?? null, STRING);
    if (name.startsWith('error.') && !caught) fail(`@@${name} can only be used in an exception handler`);
    switch (name) {
      case 'row_count':
        return constant(this.rowCount === undefined ? null : BigInt(this.rowCount), INT64);
      case 'error.message':
        return text(caught!.message);
      case 'error.statement_text':
        return text(caught!.statement);
      case 'error.formatted_stack_trace':
        return text(`At [${caught!.line}:1]\n`);
      case 'error.stack_trace':
        return constant([[BigInt(caught!.line), 1n, null, null]], STACK_TRACE);
      case 'project_id':
        return text(this.engine.project);
      case 'dataset_project_id':
        return text(this.defaults.project);
      case 'dataset_id':
        return text(this.defaults.dataset);
      case 'time_zone':
        return text('UTC');
      case 'script.job_id':
      case 'current_job_id':
        return text(this.engine.jobId);
      case 'script.creation_time':
        return constant(this.startedAt, TIMESTAMP);
      default:
        return refuse(`@@${name}`);
    }
  }
}
