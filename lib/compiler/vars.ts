import { unquoted } from '../sql/paths.ts';
import { literal } from '../sql/quote.ts';
import type { Script } from '../sql/scanner/script.ts';
import { isHole, TIME_PARAMETERS } from '../sql/template.ts';
import { closerOf, contentsOf, scan, type Token } from '../sql/scanner/tokens.ts';
import { type Place, UserError } from '../user-error.ts';
import { didYouMean } from '../near-miss.ts';
import type { Findings } from './problems.ts';

export type VarValues = Record<string, string | number | boolean>;
/** By lower-case name, since BigQuery's parameters ignore case. Each is one line of SQL, and uses no other. */
export type Vars = ReadonlyMap<string, string>;

/** BigQuery's limit on a query. */
export const MAX_SQL_LENGTH = 1024 * 1024;

export function parameterName({ text }: Token): string {
  return text.slice(1).replaceAll('`', '').toLowerCase();
}

function unknownParameter(token: Token, known: Iterable<string>, place: Place): UserError {
  const names = [...TIME_PARAMETERS, ...known].map((name) => `@${name}`);
  const advice =
    didYouMean(token.text, names) ||
    ` Define it under \`vars:\` in pipeline.yaml, or use ${names.slice(0, 4).join(', ')}.`;
  return new UserError(`Unknown parameter ${token.text}.${advice}`, place);
}

function onOneLine(token: Token): string {
  if (token.kind !== 'string' || !token.text.includes('\n')) return token.text;
  if (!/^b?r/i.test(token.text)) return token.text.replaceAll('\n', '\\n');
  return (/^r?b/i.test(token.text) ? 'b' : '') + literal(contentsOf(token));
}

/** A literal or a name, which may stand where brackets may not: after LIMIT or FROM, or in DATE_ADD. */
function standsAlone(tokens: Token[]): boolean {
  const typedLiteral =
    tokens.length === 2 && tokens[0]!.kind === 'word' && tokens[0]!.key !== 'NOT' && tokens[1]!.kind === 'string';
  const bracketed = ['(', '['].includes(tokens[0]!.key) && closerOf(tokens, 0) === tokens.length - 1;
  const interval = tokens.length === 3 && tokens[0]!.key === 'INTERVAL';
  const written = tokens.map(unquoted).join('');
  const touching = tokens.every((token, at) => at === 0 || token.start === tokens[at - 1]!.end);
  return (
    tokens.length === 1 ||
    typedLiteral ||
    interval ||
    bracketed ||
    (touching && /^(?:[a-z][\w-]*\.\w+\.|\w+\.)\w+$/i.test(written))
  );
}

function refuseMisreading(name: string, value: VarValues[string], place: () => Place): void {
  if (isHole(name)) throw new UserError(`@${name} is set by each run. Give this var another name.`, place());
  if (typeof value === 'number' && Number.isInteger(value) && !Number.isSafeInteger(value)) {
    throw new UserError(`\`${name}\` has more digits than YAML keeps. Put it in quotes.`, place());
  }
  if (typeof value === 'string' && /^\d{4}([-/])\d\d?\1\d\d?$/.test(value)) {
    const date = value.replaceAll('/', '-');
    throw new UserError(`A var is SQL, where ${value} is arithmetic. Write \`${name}: DATE '${date}'\`.`, place());
  }
}

export function resolveVars(values: VarValues, placeOf: (name: string) => Place, findings: Findings): Vars {
  const written = new Map(Object.keys(values).map((name) => [name.toLowerCase(), name]));
  const resolved = new Map<string, string>();
  const resolve = (name: string, users: string[]): string => {
    const known = resolved.get(name);
    if (known !== undefined) return known;
    const place = (): Place => placeOf(written.get(name)!);
    if (users.includes(name)) {
      throw new UserError(`These vars use each other: ${[...users, name].join(' -> ')}. Spell one out.`, place());
    }
    const value = values[written.get(name)!]!;
    refuseMisreading(name, value, place);
    const tokens = scan(typeof value === 'string' ? value : literal(value));
    if (tokens.length === 0 || tokens.some(({ key }) => key === ';')) {
      throw new UserError(
        `\`${name}\` must be one SQL expression. Text needs quotes of its own, as in "'jp'".`,
        place(),
      );
    }
    let sql = '';
    tokens.forEach((token, at) => {
      if (at > 0 && token.start > tokens[at - 1]!.end) sql += ' ';
      const used = token.kind === 'parameter' ? parameterName(token) : undefined;
      if (used === undefined || isHole(used)) sql += onOneLine(token);
      else if (written.has(used)) sql += resolve(used, [...users, name]);
      else throw unknownParameter(token, written.keys(), place());
      if (sql.length > MAX_SQL_LENGTH)
        throw new UserError(`\`${name}\` is longer than a query may be. Shorten it.`, place());
    });
    resolved.set(name, standsAlone(tokens) ? sql : `(${sql})`);
    return resolved.get(name)!;
  };
  // A var with a mistake still gets a value, so that the files that use it are not blamed too.
  for (const name of written.keys()) resolved.set(name, findings.attempt(() => resolve(name, [])) ?? 'NULL');
  return resolved;
}

/** Whether the token is a whole item of a GROUP BY. */
function isGroupingKey(tokens: Token[], at: number): boolean {
  const next = tokens[at + 1];
  if (!['BY', ','].includes(tokens[at - 1]?.key ?? '') || (next?.kind === 'symbol' && !',);'.includes(next.key)))
    return false;
  for (let depth = 0; --at > 0 && depth >= 0;) {
    const { key } = tokens[at]!;
    if (key === ')' || key === ']') depth++;
    else if (key === '(' || key === '[') depth--;
    else if (depth === 0 && ['BY', 'SELECT', ';', '|>'].includes(key)) return tokens[at - 1]!.key === 'GROUP';
  }
  return false;
}

/** Puts vars in place, and leaves the time parameters. */
export function expandVars({ sql, tokens }: Script, vars: Vars, placeAt: (offset: number) => Place): string {
  let expanded = '';
  let copied = 0;
  for (let at = 0; at < tokens.length; at++) {
    const token = tokens[at]!;
    if (token.kind !== 'parameter' || isHole(parameterName(token))) continue;
    const value = vars.get(parameterName(token));
    if (value === undefined) throw unknownParameter(token, vars.keys(), placeAt(token.start));
    // There a bare number would be a column's position, and other literals are refused.
    const text = /^(?:[\d'"]|(?:true|false)$)/i.test(value) && isGroupingKey(tokens, at) ? `COALESCE(${value})` : value;
    expanded += sql.slice(copied, token.start) + (/\w/.test(sql.charAt(token.start - 1)) ? ' ' : '') + text;
    copied = token.end;
  }
  return expanded + sql.slice(copied);
}
