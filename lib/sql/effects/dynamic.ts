import type * as ast from '../syntax/ast.ts';
import { tokenize } from '../syntax/tokens.ts';
import { visiting } from '../syntax/walker.ts';
import { enclosing, surelyPrecedes } from './scopes.ts';
import { readScript, type Script, type Step } from './script.ts';

/** Where the contents of one string literal are: at offset `at` in the dynamic SQL, and at `start` in the script. */
interface Fragment {
  at: number;
  start: number;
  length: number;
}

/** The SQL of an EXECUTE IMMEDIATE, as far as string literals show it. `STAND_IN` takes the place of anything else. */
export interface DynamicSql {
  sql: string;
  fragments: Fragment[];
}

const ESCAPED_BLANKS: Record<string, string> = { n: ' \n', r: ' \n', t: '  ' };
const FORMAT_SPECIFIER = /%%|%[-+ #0']*[\d.]*[a-z]/gi;
const STAND_IN = 'x';
/** Stands for a part of a name in SQL that has its values. */
export const UNKNOWN_PART = '_unknown_';
/** Matches SQL that a value comes next in: it ends in an operator or an opening quote, perhaps of a typed literal. */
const BEFORE_VALUE =
  /(?:[=<>]|\bBETWEEN|\bIN\s*\((?:[^()]*,)?|\bINTERVAL|\b(?:DATE|DATETIME|TIMESTAMP)\s*\(?|\bBETWEEN\s+\w*\s*\S+\s+AND)\s*['"]?$|[(,]\s*['"]$/i;
/** Matches a value's mark, with its quotes. One that is only the start of a string gives no number. */
const VALUE = /(?:\b(DATE|DATETIME|TIMESTAMP)\s*)?(?:(['"])\0(\d+)\0\s*\2|(?<!['"])\0(\d+)\0)|\0\d+\0/gi;
/** How far back `BEFORE_VALUE` looks. */
const CONTEXT_LENGTH = 80;
/** How many variables deep a value is followed, which bounds the stack. */
const MAX_DEPTH = 200;

/** The text that a call passes for each of a procedure's parameters, by lower-case name. */
export type Arguments = ReadonlyMap<string, DynamicSql>;

interface Assignment {
  step: Step;
  value: ast.Expr;
}

/** The assignments to each variable, in order, by lower-case name. */
function assignmentsIn({ steps }: Script): Map<string, Assignment[]> {
  const assignments = new Map<string, Assignment[]>();
  for (const step of steps) {
    const { statement } = step;
    if ((statement.kind !== 'declare' && statement.kind !== 'set') || !statement.value) continue;
    for (const { name } of statement.names) {
      const known = assignments.get(name.toLowerCase()) ?? [];
      known.push({ step, value: statement.value });
      assignments.set(name.toLowerCase(), known);
    }
  }
  return assignments;
}

/** The assignments to one variable whose value it may still hold when `user` runs, latest first. */
function reaching(assignments: Assignment[], user: Step): Assignment[] {
  let earlier = 0;
  for (let high = assignments.length; earlier < high;) {
    const middle = (earlier + high) >>> 1;
    if (assignments[middle]!.step.statement.start < user.statement.start) earlier = middle + 1;
    else high = middle;
  }
  let first = Math.max(0, earlier - 1);
  while (first > 0 && !surelyPrecedes(assignments[first]!.step.scope, user.scope)) first--;
  return assignments.slice(first, earlier).reverse();
}

/** Builds the text that a string expression evaluates to. */
class SqlBuilder implements DynamicSql {
  sql = '';
  readonly fragments: Fragment[] = [];
  protected standIn = STAND_IN;
  private readonly source: string;
  private readonly assignments: Map<string, Assignment[]>;
  private readonly given: Arguments | undefined;
  private readonly written = new Set<Assignment>();
  private depth = 0;

  constructor(source: string, assignments: Map<string, Assignment[]>, given: Arguments | undefined) {
    this.source = source;
    this.given = given;
    this.assignments = assignments;
  }

  protected addFragment(text: string, start: number): void {
    this.fragments.push({ at: this.sql.length, start, length: text.length });
    this.sql += text;
  }

  /**
   * Escapes are padded to their written length, so that offsets stay right. `fill` adds the value for a FORMAT
   * specifier.
   */
  private addString(literal: ast.Span, fill?: (specifier: string) => void): void {
    for (const token of tokenize(this.source.slice(literal.start, literal.end)).slice(0, -1)) {
      const written = this.source.slice(literal.start + token.start, literal.start + token.end);
      const [opening, prefix, quote] = /^([a-z]*)('''(?=.)|"""(?=.)|.)/is.exec(written)!;
      const contents = written.slice(opening.length, -quote!.length);
      const text = prefix
        ? contents
        : contents.replace(/\\([^])/g, (_, char: string) => ESCAPED_BLANKS[char] ?? ` ${char}`);
      const start = literal.start + token.start + opening.length;
      let copied = 0;
      for (const { 0: specifier, index } of fill ? text.matchAll(FORMAT_SPECIFIER) : []) {
        if (specifier === '%%') continue;
        this.addFragment(text.slice(copied, index), start + copied);
        fill!(specifier);
        copied = index + specifier.length;
      }
      this.addFragment(text.slice(copied), start + copied);
    }
  }

  /** Writes each value that the variable may hold when `user` runs. The latest may be built from the earlier ones. */
  private addVariable(name: string, user: Step): void {
    let separator = '';
    const assignments = reaching(this.assignments.get(name.toLowerCase()) ?? [], user);
    for (const assignment of assignments) {
      if (this.written.has(assignment)) continue;
      this.written.add(assignment);
      this.sql += separator;
      this.add(assignment.value, assignment.step);
      separator = ' ';
    }
    const passed = this.given?.get(name.toLowerCase());
    if (!passed?.fragments.length || assignments.some(({ step }) => surelyPrecedes(step.scope, user.scope))) return;
    this.sql += separator;
    // The `start` of these fragments is in the caller's text, so they only show which parts come from literals.
    for (const fragment of passed.fragments) this.fragments.push({ ...fragment, at: this.sql.length + fragment.at });
    this.sql += passed.sql;
  }

  private addParts(expr: ast.Expr, step: Step): void {
    if (expr.kind === 'literal') return expr.type === 'STRING' ? this.addString(expr) : undefined;
    if (expr.kind === 'name') return this.addVariable(expr.name, step);
    const operation = expr.kind === 'call' || expr.kind === 'operator' ? expr : undefined;
    const name = operation?.name.toUpperCase();
    if (name === '||' || name === 'CONCAT') return operation!.args.forEach((arg) => this.add(arg, step));
    const [format, ...values] = operation?.args ?? [];
    if (name === 'FORMAT' && format?.kind === 'literal' && format.type === 'STRING') {
      return this.addString(format, (specifier) => this.add(values.shift(), step, specifier));
    }
    // We don't know how other functions combine their strings, so add each in turn.
    visiting((inner) => {
      if (inner.kind !== 'literal' && inner.kind !== 'name') return;
      const { length } = this.sql;
      this.addParts(inner, step);
      if (this.sql.length > length) this.sql += ' ';
    }).expr(expr);
  }

  add(expr: ast.Expr | undefined, step: Step, _specifier?: string): void {
    const before = this.fragments.length;
    this.depth++;
    if (expr && (expr.kind !== 'name' || this.depth < MAX_DEPTH)) this.addParts(expr, step);
    this.depth--;
    if (this.fragments.length === before) this.sql += this.standIn;
  }
}

/** Leaves a numbered mark where a value goes, and does not look into the expression that gives it. */
class ValueMarker extends SqlBuilder {
  readonly values: ast.Expr[] = [];
  protected override standIn = UNKNOWN_PART;

  override add(expr: ast.Expr | undefined, step: Step, specifier = ''): void {
    const name = expr?.kind === 'call' || expr?.kind === 'operator' ? expr.name.toUpperCase() : '';
    const isText =
      expr?.kind === 'literal' ? expr.type === 'STRING' && !specifier : /^(?:\|\||CONCAT|FORMAT)$/.test(name);
    const isValue = specifier.endsWith('T') || (!isText && BEFORE_VALUE.test(this.sql.slice(-CONTEXT_LENGTH)));
    if (expr && isValue) this.addFragment(`\0${this.values.push(expr) - 1}\0`, expr.start);
    else super.add(expr, step);
  }
}

/** The dynamic SQL of each of these EXECUTE IMMEDIATE steps, with the script's own expression in place of each value. */
export function dynamicSqlWithValues(script: Script, steps: Step[]): string[] {
  const assignments = assignmentsIn(script);
  return steps.map((step) => {
    const marker = new ValueMarker(script.sql, assignments, undefined);
    marker.add((step.statement as ast.StatementOf<'execute'>).sql, step);
    return marker.sql.replace(VALUE, (_, type: string | undefined, _quote, quoted?: string, bare?: string) => {
      const value = marker.values[Number(quoted ?? bare)];
      return value ? `${type ?? ''}(${script.sql.slice(value.start, value.end)})` : UNKNOWN_PART;
    });
  });
}

/** The dynamic SQL of each EXECUTE IMMEDIATE among `steps`. */
export function dynamicSqlOf(script: Script, steps: Step[], given?: Arguments): DynamicSql[] {
  const assignments = assignmentsIn(script);
  return steps.flatMap((step) => {
    if (step.statement.kind !== 'execute') return [];
    const builder = new SqlBuilder(script.sql, assignments, given);
    builder.add(step.statement.sql, step);
    return builder;
  });
}

/** What a CALL passes to a procedure with these parameters. `given` is what the caller was passed itself. */
export function argumentsOf(script: Script, call: Step, parameters: ast.Parameter[], given?: Arguments): Arguments {
  const { args, named } = call.statement as ast.StatementOf<'call'>;
  const assignments = assignmentsIn(script);
  return new Map(
    parameters.map(({ name }, at) => {
      const [key, builder] = [name.name.toLowerCase(), new SqlBuilder(script.sql, assignments, given)];
      builder.add(args[at] ?? named?.find((one) => one.name === key)?.value, call);
      return [key, builder];
    }),
  );
}

/** The parsed dynamic SQL that the script runs itself. That of the procedures which it creates is left out. */
export function dynamicScriptsOf(script: Script): (DynamicSql & { step: Step; inner: Script })[] {
  const steps = script.steps.filter(
    ({ statement, scope }) => statement.kind === 'execute' && !enclosing(scope, 'procedure'),
  );
  if (steps.length === 0) return [];
  return dynamicSqlOf(script, steps).map(({ sql, fragments }, i) => ({
    sql,
    fragments,
    step: steps[i]!,
    inner: readScript(sql),
  }));
}

/** Where [start, end) of the dynamic SQL starts in the script, if one string holds all of it. */
export function offsetInScript({ fragments }: DynamicSql, start: number, end: number): number | undefined {
  const fragment = fragments.find(({ at, length }) => at <= start && end <= at + length);
  return fragment && fragment.start + start - fragment.at;
}
