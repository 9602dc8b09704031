import { UNKNOWN_PART } from '../../sql/effects/dynamic.ts';
import { readScript } from '../../sql/effects/script.ts';
import { placesIn } from '../problems.ts';
import type { PlacedScript } from '../sql-text.ts';
import { type Vars, withVars } from '../vars.ts';
import { loopedIn, timesPassedBy, withGuessedTimes } from './step-parameters.ts';

/** The SQL that a TypeScript step's own file spells out. */
export interface StepSql {
  queries: PlacedScript[];
  /** Those of `queries` that may be passed to `query`. Any other may be meant for another database. */
  passed: PlacedScript[];
  /** The step can send no SQL besides `queries`. */
  isComplete: boolean;
  /**
   * The SQL that it sends, with parameters in place of interpolated values. Undefined if the code may interpolate more
   * than values.
   */
  sent: PlacedScript[] | undefined;
  /**
   * `queries` again, to tell which rows they change. The run's times stand in place of the parameters that hold them.
   * The first script has all that can be parsed, in the order of their calls.
   */
  scripts: PlacedScript[];
  /** A DELETE can't be parsed, or its parameter is taken for the run's time only by the name of a column. */
  isUnclear: boolean;
}

interface StringLiteral {
  /** With its quotes. */
  written: string;
  sql: string;
  start: number;
  isBuilt: boolean;
}

export const COMMENT_OR_STRING =
  /\/\/.*|\/\*[^]*?\*\/|'(?:[^'\\\n]|\\[^])*'|"(?:[^"\\\n]|\\[^])*"|`(?:[^`\\]|\\[^])*`/g;
export const STARTS_SQL =
  /^(?:\s|\(|--.*\n)*(?:SELECT|WITH|FROM|INSERT|UPDATE|DELETE|MERGE|TRUNCATE|CREATE|DROP|ALTER|LOAD|DECLARE|BEGIN|IF|CALL|EXECUTE|EXPORT|ASSERT)\s/i;
/** Matches a use of `query`, in code whose strings have been replaced by `#0`, `#1` and so on. */
const QUERY = /\bquery\b(?:\s*(?:<[^()]*>)?\(\s*(#\d+|[\w$]+)\s*[,)])?/g;
/** Matches `query` in a destructuring such as `{ run, query }`, which is not a call. */
const SHORTHAND = /\bquery(?=\s*[,}])(?<=\{(?:(?:[\w$\s,:]|\{[^{}]*\})*,)?\s*query)/g;
const IMPORT = /\b(?:import\s+type\b[^#]*|(from|import|require)\s*\(?\s*)#(\d+)/g;
/** Matches the imports that may send SQL of their own: the project's other files, and BigQuery clients. */
const MAY_SEND_SQL = /^[./#~]|^@\/|bigquery|googleapis|child_process/;

/** The text of a string literal, with `_` in place of each interpolation. Line numbers do not change. */
export function contentsOf(literal: string): string {
  const text = literal.slice(1, -1).replace(/\\([^])/g, (_, char: string) => (/[nrt]/.test(char) ? ' ' : char));
  return literal.startsWith('`') ? text.replace(/\$\{[^{}]*\}/g, (code) => `_${code.replace(/[^\n]/g, '')}`) : text;
}

const QUOTED_VALUE = /(?:\b(DATE|DATETIME|TIMESTAMP)\s*)?(['"])\$\{([^{}]*)\}\2/gi;
const BUILT_ROWS = /^(`\s*INSERT\s[^$;]*?)\bVALUES\b(?![^]*\bSELECT\b)[^;]*;?\s*`$/i;

/** A template literal with a parameter for each quoted value that it interpolates, and a query for an INSERT's rows. */
function withValues(written: string, hasOwnRun: boolean, nameOf = (_code: string): string => '_'): string {
  return written
    .replace(BUILT_ROWS, '$1 SELECT * FROM code.rows_built`')
    .replace(QUOTED_VALUE, (_, type: string | undefined, _quote, code: string) => {
      const parameter = code.trim() === 'run.date' && !hasOwnRun ? '@run_date' : `@${nameOf(code.trim())}`;
      return type ? `${type}(${parameter})` : parameter;
    });
}

/** The SQL with a parameter for each interpolation. Undefined if one is not a value, since it may then be any SQL. */
function withParameters({ written, sql, isBuilt }: StringLiteral, hasOwnRun: boolean): string | undefined {
  if (!isBuilt) return sql;
  const plain = withValues(written, hasOwnRun);
  return plain.includes('${') ? undefined : contentsOf(plain);
}

/** The SQL as far as it shows, with the names that the file's `constants` hold, such as a table's. */
function withNames(
  { written, sql, isBuilt }: StringLiteral,
  hasOwnRun: boolean,
  constants: Map<string, string>,
): string {
  if (!isBuilt) return sql;
  const nameOf = (code: string): string => (/^\w+$/.test(code) ? code : '_');
  const named = withValues(written, hasOwnRun, nameOf).replace(/\$\{([^{}]*)\}/g, (_, code: string) => {
    const name = constants.get(code.trim());
    return name !== undefined && /^[\w.-]+$/.test(name) ? name : UNKNOWN_PART;
  });
  return contentsOf(named);
}

/** Matches a `+` between two strings, with any value between them, in code whose strings have been replaced. */
const JOINED = /#(\d+)\s*\+\s*(?:((?:[^#;+,()]|\([^#;()]*\))+?)\s*\+\s*)?(?=#\d)/g;

/** Returns a function that gives a string as one template literal with all that the code adds to it by `+`. */
function joinerOf(strings: StringLiteral[], code: string): (first: StringLiteral) => StringLiteral {
  const between = new Map(Array.from(code.matchAll(JOINED), ([, index, value]) => [Number(index), value]));
  const indexes = new Map(strings.map((one, index) => [one, index]));
  return (first) => {
    let index = indexes.get(first)!;
    if (!between.has(index)) return first;
    let text = first.written.slice(1, -1);
    for (; between.has(index); index++) {
      const value = between.get(index);
      text += `${value ? `\${${value}}` : ''}${strings[index + 1]!.written.slice(1, -1)}`;
    }
    return { ...first, written: `\`${text}\``, isBuilt: true };
  };
}

export function stepSqlOf(text: string, file: string, vars: Vars): StepSql {
  const strings: StringLiteral[] = [];
  const code = text.replace(COMMENT_OR_STRING, (found, start: number) => {
    if (found.startsWith('/')) return ' ';
    return `#${strings.push({ written: found, sql: contentsOf(found), start, isBuilt: /^`[^]*\$\{/.test(found) }) - 1}`;
  });
  const placeAt = placesIn(file, text);
  const parse = (sql: string, { start }: StringLiteral, known: Vars): PlacedScript =>
    withVars(sql, known, (span) => placeAt({ start: start + 1 + span.start, end: start + 1 + span.end }));
  const parsed = new Map(
    strings.filter(({ sql }) => STARTS_SQL.test(sql)).map((one) => [one, parse(one.sql, one, vars)]),
  );

  const words = code.match(/[\w$]+/g) ?? [];
  const constants = [...code.matchAll(/\bconst\s+([\w$]+)\s*=\s*#(\d+)\s*;/g)];
  const calls = Array.from(code.replace(SHORTHAND, '').matchAll(QUERY), ([, argument]) => argument);
  /** The strings that an argument of `query` may be. Empty if it may be anything else. */
  const stringsOf = (argument: string | undefined): StringLiteral[] => {
    if (argument?.startsWith('#')) return [strings[Number(argument.slice(1))]!];
    const own = constants.filter(([, name]) => name === argument);
    // If the name appears anywhere else, a parameter or a variable may shadow the constant.
    const isHidden =
      words.filter((word) => word === argument).length > own.length + calls.filter((one) => one === argument).length;
    return isHidden ? [] : own.map(([, , index]) => strings[Number(index)]!);
  };
  // Values may be put into an INSERT or a query. Anything else that is built from strings could do anything.
  const takesValues = /^\s*(?:INSERT\s+(?:INTO\s+)?`?[\w.-]*[a-z\d]`?[\s(]|SELECT\s)[^;]*;?\s*$/i;
  const passed = calls.map(stringsOf);
  const areInSight =
    passed.every((some) => some.length > 0 && some.every(({ sql }) => STARTS_SQL.test(sql))) &&
    [...code.matchAll(IMPORT)].every(([, word, index]) => !word || !MAY_SEND_SQL.test(strings[Number(index)]!.sql));
  const literals = [...new Set(passed.flat())];
  const isComplete = areInSight && literals.every(({ sql, isBuilt }) => !isBuilt || takesValues.test(sql));

  const hasOwnRun = /\b(?:const|let|var)\s+run\b|\(\s*run\s*[,:)]|\brun\s*=/.test(code);
  const plain = literals.map((literal) => withParameters(literal, hasOwnRun));
  const inOrder = [...new Set([...literals.filter((one) => parsed.has(one)), ...parsed.keys()])];
  const known = new Map([...vars, ...timesPassedBy(code, hasOwnRun)]);
  const texts = new Map(constants.map(([, name, index]) => [name!, strings[Number(index)]!.written.slice(1, -1)]));
  const [joined, looped] = [joinerOf(strings, code), loopedIn(code)];
  const asPassed = inOrder.map((one) => parse(withNames(joined(one), hasOwnRun, texts), one, known));
  const timed = asPassed.map(({ sql }, at) => parse(withGuessedTimes(sql, looped), inOrder[at]!, known));
  const sound = timed.filter(({ errors }) => errors.length === 0);
  const together = sound.map(({ sql }) => sql.replace(/[\s;]+$/, '')).join('\n;\n');
  const found = {
    queries: [...parsed.values()],
    passed: timed.filter((_, at) => literals.includes(inOrder[at]!) || passed.some((some) => some.length === 0)),
    isComplete,
    scripts: [
      { ...readScript(together), placeOf: () => placeAt({ start: 0, end: 0 }) },
      ...timed.filter((one) => !sound.includes(one)),
    ],
    isUnclear: timed.some(
      ({ sql, errors }, at) => /\bDELETE\b/i.test(sql) && (sql !== asPassed[at]!.sql || errors.length > 0),
    ),
  };
  if (!areInSight || plain.includes(undefined)) return { ...found, sent: undefined };
  // A parameter that the code passes takes the place of a var of that name.
  const named = new Set([...words, ...strings.map(({ sql }) => sql)].map((word) => word.toLowerCase()));
  const fixed = new Map([...vars].filter(([name]) => !named.has(name)));
  return { ...found, sent: literals.map((literal, index) => parse(plain[index]!, literal, fixed)) };
}
