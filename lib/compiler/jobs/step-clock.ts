// Finds where a TypeScript step picks rows by the live clock. It only searches the step's text, so it follows the clock
// through variables and top-level helpers, those of imported files too, but not through objects' methods.
import { JAVASCRIPT_CLOCK } from '../../sql/effects/clock.ts';
import { decidingClock } from '../../sql/effects/deciding-clock.ts';
import { resolve } from '../../sql/effects/resolved.ts';
import { readScript } from '../../sql/effects/script.ts';
import {
  blank,
  type Code,
  codeOf,
  type Declaration,
  declarationsIn,
  importsOf,
  type ReadFile,
  withoutImports,
} from './step-helpers.ts';
import { COMMENT_OR_STRING, contentsOf, STARTS_SQL } from './step-sql.ts';

const LIBRARY_CLOCK =
  /\bTemporal\.Now\b|\bDateTime\.(?:now\s*\(|(?:utc|local)\(\s*\))|\b(?:dayjs|moment)(?:\.utc)?\(\s*\)/;
const CLOCK = new RegExp(`${JAVASCRIPT_CLOCK.source}|${LIBRARY_CLOCK.source}`);
/** Matches the calls after a time that turn it into a day. A chain of calls may go on in the next line. */
const TAKES_DAY = new RegExp(
  String.raw`^(?:[^,;\n]|\n(?=\s*\.))*?\.(?:(?:slice|substr|substring)\(\s*0\s*,\s*(?:4|7|10)\s*\)|set(?:UTC)?Hours\(\s*\d` +
    String.raw`|replace(?:All)?\([^()]*\)\s*\.(?:slice|substr|substring)\(\s*0\s*,\s*[68]\s*\)` +
    String.raw`|to(?:Locale)?DateString\(|get(?:UTC)?(?:Date|Day|Month|FullYear)\(|plainDateISO\(|toISODate\()`,
);
/** Matches the calls before a time that turn it into a day. */
const TAKES_DAY_OF =
  /(?:\b(?:start|end)Of(?:Day|Week|Month|Year)|\bDateTimeFormat\((?![^)]*\b(?:hour|timeStyle)\b)[^)]*\)\s*\.format)\(\s*(?:\w+\(\s*)?$/;
/** Matches the calls after a time whose string argument shows that they take a day. */
const ROUNDS_TO_DAY =
  /^(?:[^,;\n]|\n(?=\s*\.))*?\.(?:(?:start|end)Of\(\s*['"](?:day|week|month|year)|split\(\s*['"][T ]['"])/;
/** How far before a time such a call is looked for. */
const REACH = 300;
/** Matches a format such as 'yyyy-MM-dd' after a time, as date libraries take it. */
const DAY_FORMAT = /^[^;\n]*?['"`]y{4}\W?MM(?:\W?dd)?['"`]/i;
const ASSIGNMENT =
  /(?:\b(?:const|let|var)\s+|^[ \t]*(?=[\w$]+ *=[^=>]))(?:([\w$]+)|[{[]([^=;]*)[}\]])[^=;\n]*=([^;\n]*)/gm;
const SQL_CLOCK = /\bCURRENT_(?:DATE|DATETIME|TIMESTAMP)\b(?:\s*\([^()]*\))?/gi;
const LIVE = 'CURRENT_TIMESTAMP()';

const nameSource = (name: string): string => String.raw`(?<![\w$.])${name.replace(/[$.]/g, '\\$&')}(?![\w$])`;
const anyOf = (sources: string[]): RegExp => new RegExp(sources.join('|') || '(?!)');

/** Matches what `clocks` does, and the names of values that are computed from that. */
function timesIn(code: string, clocks: RegExp): RegExp {
  let times = clocks;
  for (const [, name, parts, value] of code.matchAll(ASSIGNMENT)) {
    // The result of a call that was passed the time is not itself a time.
    if (!times.test(value!) || /\bawait\b|=>|^\s*[{[]/.test(value!)) continue;
    times = anyOf([times.source, ...((name ?? parts)!.match(/[\w$]+(?![\w$]|\s*:)/g) ?? []).map(nameSource)]);
  }
  return times;
}

/**
 * Puts the live clock wherever the code passes or interpolates a time, and tests whether the SQL then picks rows by it.
 */
function picksByClock(literal: string, code: string, times: RegExp): boolean {
  const isTime = (name: string): boolean =>
    Array.from(code.matchAll(new RegExp(String.raw`[{,]\s*(${name})\s*(?::([^,}\n]*)|(?=[,}]))`, 'gi'))).some(
      ([, key, value]) => times.test(value ?? key!),
    );
  const live = literal
    .replace(SQL_CLOCK, '@run_time')
    .replace(/(?:\b(?:DATE|DATETIME|TIMESTAMP)\s*(?=['"]))?(['"]?)\$\{([^{}]*)\}\1/gi, (found, _, value: string) =>
      times.test(value) ? LIVE : found,
    )
    .replace(/(?<!@)@(\w+)/g, (found, name: string) => (isTime(name) ? LIVE : found));
  return live.includes(LIVE) && decidingClock(resolve(readScript(contentsOf(live))), new Set()) !== undefined;
}

function dayIn({ text, code }: Code, times: RegExp, helpers: Helper[]): number | undefined {
  const formatters = helpers.filter(({ formats }) => formats).map(({ name }) => nameSource(name));
  const passes = anyOf(formatters.map((name) => String.raw`${name}\([^()]*(?:\([^()]*)*$`));
  return [...code.matchAll(new RegExp(times, 'g'))].find(
    ({ index }) =>
      TAKES_DAY.test(code.slice(index)) ||
      [TAKES_DAY_OF, passes].some((pattern) => pattern.test(code.slice(Math.max(0, index - REACH), index))) ||
      [DAY_FORMAT, ROUNDS_TO_DAY].some((pattern) => pattern.test(text.slice(index))),
  )?.index;
}

function pickingQueryIn({ text, code }: Code, times: RegExp): number | undefined {
  return [...text.matchAll(COMMENT_OR_STRING)].find(
    ([found]) => !found.startsWith('/') && STARTS_SQL.test(contentsOf(found)) && picksByClock(found, code, times),
  )?.index;
}

/** A top-level function or constant that deals in times. */
interface Helper {
  name: string;
  /**
   * What it does with the clock, if anything. One that `picks` gives a day, or sends a query that picks rows by the
   * clock.
   */
  role: 'picks' | 'time' | undefined;
  /** The clock only stands in for an argument that is left out. */
  isFallback: boolean;
  /** It takes a day from its first argument. */
  formats: boolean;
}

const sourceOf = ({ name, isFallback }: Helper): string => nameSource(name) + (isFallback ? String.raw`\(\s*\)` : '');
const clocksWith = (helpers: Helper[]): RegExp =>
  anyOf([CLOCK.source, ...helpers.filter(({ role }) => role).map(sourceOf)]);
const pickersOf = (helpers: Helper[]): RegExp => anyOf(helpers.filter(({ role }) => role === 'picks').map(sourceOf));

/** Matches a function's first parameter, in the code after its name. */
const PARAMETER = /^\s*(?:=\s*)?\(\s*([\w$]+)|^\s*=\s*([\w$]+)\s*=>/;
/** Matches the clock as a parameter's default, with the parameter's name, or after `??` or `||`. */
const FALLBACK = new RegExp(String.raw`(?:[(,]\s*([\w$]+)[^=(),;]*=|\?\?|\|\|)\s*(?:${CLOCK.source})`, 'g');
/** Matches what a function returns, or what an arrow function or a constant is, up to the end of the statement. */
const RESULT = /(?:\breturn\b|^[^{]*?=>(?!\s*\{)|^[^=(]*=(?![^{;]*=>|\s*(?:async\s+)?function\b))([^;]*)/g;

/** Only a helper's result counts, so one that logs the time or signs a request with it does not. */
function roleOf({ text, code }: Code, known: Helper[], clocks: RegExp): Helper['role'] {
  if (!clocks.test(code)) return undefined;
  const times = timesIn(code, clocks);
  if (pickingQueryIn({ text, code }, times) !== undefined) return 'picks';
  const results = Array.from(code.matchAll(RESULT), ([, result]) => result!).filter((result) => times.test(result));
  if (results.length === 0 || /\b(?:await|fetch|digest)\b/.test(code)) return undefined;
  return dayIn({ text, code }, times, known) !== undefined || pickersOf(known).test(code) ? 'picks' : 'time';
}

function helperOf(one: Declaration, known: Helper[]): Helper | undefined {
  const clocks = clocksWith(known);
  const defaulted = [...one.code.matchAll(FALLBACK)].flatMap(([, name]) => (name ? nameSource(name) : []));
  const always = roleOf({ ...one, code: one.code.replace(FALLBACK, blank) }, known, clocks);
  const role = always ?? roleOf(one, known, anyOf([clocks.source, ...defaulted]));
  const parameter = PARAMETER.exec(one.code)?.slice(1).find(Boolean);
  const formats = parameter !== undefined && roleOf(one, known, anyOf([nameSource(parameter)])) === 'picks';
  return role || formats ? { name: one.name, role, isFallback: !always, formats } : undefined;
}

/** How many helpers deep the clock is followed within a file. */
const MAX_PASSES = 5;

/** The helpers that a file can call. `seen` holds those of the files that were read before, and ends cycles. */
function helpersOf(text: string, path: string, read: ReadFile, seen = new Map<string, Helper[]>()): Helper[] {
  if (seen.has(path)) return seen.get(path)!;
  seen.set(path, []);
  const helpers = importsOf(text, path, read).flatMap((file) =>
    helpersOf(file.text, file.path, read, seen).flatMap((helper) => {
      const name = file.nameOf(helper.name);
      return name === undefined ? [] : { ...helper, name };
    }),
  );
  const imported = helpers.length;
  const declarations = declarationsIn({ text, code: codeOf(text) });
  // A function may call one that is declared after it, so each pass builds on the one before.
  for (let pass = 0, before = ''; pass < MAX_PASSES && before !== JSON.stringify(helpers); pass++) {
    before = JSON.stringify(helpers);
    const own = declarations.flatMap(
      (one) =>
        helperOf(
          one,
          helpers.filter(({ name }) => name !== one.name && one.code.includes(name)),
        ) ?? [],
    );
    helpers.splice(imported, Infinity, ...own);
  }
  seen.set(path, helpers);
  return helpers;
}

/** The offset at which the code takes a day from the clock, or of a query whose rows it picks by the clock. */
export function stepClockOf(text: string, path: string, read: ReadFile): number | undefined {
  const helpers = helpersOf(text, path, read).filter(({ name }) => name !== 'default');
  if (!clocksWith(helpers).test(text)) return undefined;
  const code = codeOf(withoutImports(text));
  const times = timesIn(code, clocksWith(helpers));
  return (
    pickersOf(helpers).exec(code)?.index ??
    dayIn({ text, code }, times, helpers) ??
    pickingQueryIn({ text, code }, times)
  );
}
