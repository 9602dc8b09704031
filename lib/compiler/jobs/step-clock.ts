// Finds where a TypeScript step picks rows by the live clock. It only searches the step's text, so it follows the clock
// through variables and top-level helpers, those of imported files too, but not through arguments or objects' methods.
import { decidingClock } from '../../sql/effects/clock.ts';
import { resolve } from '../../sql/effects/resolved.ts';
import { readScript } from '../../sql/effects/script.ts';
import { blank, type Code, codeOf, declarationsIn, importsOf, type ReadFile, withoutImports } from './step-helpers.ts';
import { COMMENT_OR_STRING, contentsOf, STARTS_SQL } from './step-sql.ts';

const CLOCK =
  /\bnew\s+Date\b(?!\s*\(\s*[^\s)])|\bDate\.now\s*\(|\bTemporal\.Now\b|\bDateTime\.(?:now\s*\(|(?:utc|local)\(\s*\))|\b(?:dayjs|moment)(?:\.utc)?\(\s*\)/;
/** Matches the calls after a time that turn it into a day. A chain of calls may go on in the next line. */
const TAKES_DAY = new RegExp(
  String.raw`^(?:[^,;\n]|\n(?=\s*\.))*?\.(?:split\(|(?:slice|substr|substring)\(\s*0\s*,\s*(?:\d|10)\s*\)|set(?:UTC)?Hours\(\s*\d` +
    String.raw`|to(?:Locale)?DateString\(|get(?:UTC)?(?:Date|Day|Month|FullYear)\(|plainDateISO\(|toISODate\()`,
);
/** Matches the calls before a time that turn it into a day. */
const TAKES_DAY_OF =
  /(?:\b(?:start|end)Of(?:Day|Week|Month|Year)|\bDateTimeFormat\((?![^)]*\b(?:hour|timeStyle)\b)[^)]*\)\s*\.format)\(\s*(?:\w+\(\s*)?$/;
const ROUNDS_TO_DAY = /^[^;\n]*?\.(?:start|end)Of\(\s*['"](?:day|week|month|year)/;
/** How far before a time such a call is looked for. */
const REACH = 300;
/** Matches a format such as 'yyyy-MM-dd' after a time, as date libraries take it. */
const DAY_FORMAT = /^[^;\n]*?['"`]y{4}\W?MM(?:\W?dd)?['"`]/i;
const ASSIGNMENT = /\b(?:const|let|var)\s+(?:([\w$]+)|[{[]([^=;]*)[}\]])[^=;\n]*=([^;\n]*)/g;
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

function dayIn({ text, code }: Code, times: RegExp): number | undefined {
  return [...code.matchAll(new RegExp(times, 'g'))].find(
    ({ index }) =>
      TAKES_DAY.test(code.slice(index)) ||
      TAKES_DAY_OF.test(code.slice(Math.max(0, index - REACH), index)) ||
      [DAY_FORMAT, ROUNDS_TO_DAY].some((pattern) => pattern.test(text.slice(index))),
  )?.index;
}

function pickingQueryIn({ text, code }: Code, times: RegExp): number | undefined {
  return [...text.matchAll(COMMENT_OR_STRING)].find(
    ([found]) => !found.startsWith('/') && STARTS_SQL.test(contentsOf(found)) && picksByClock(found, code, times),
  )?.index;
}

/** A top-level function or constant that stands on the clock. */
interface Helper {
  name: string;
  /** It gives a day, or sends a query that picks rows by the clock. Otherwise it gives a time. */
  picks: boolean;
  /** The clock only stands in for an argument that is left out. */
  isFallback: boolean;
}

const sourceOf = ({ name, isFallback }: Helper): string => nameSource(name) + (isFallback ? String.raw`\(\s*\)` : '');
const clocksWith = (helpers: Helper[]): RegExp => anyOf([CLOCK.source, ...helpers.map(sourceOf)]);
const pickersOf = (helpers: Helper[]): RegExp => anyOf(helpers.filter(({ picks }) => picks).map(sourceOf));

/** Matches the clock as a parameter's default, with the parameter's name, or after `??` or `||`. */
const FALLBACK = new RegExp(String.raw`(?:[(,]\s*([\w$]+)[^=(),;]*=|\?\?|\|\|)\s*(?:${CLOCK.source})`, 'g');
/** Matches what a function returns, or what an arrow function or a constant is, up to the end of the statement. */
const RESULT = /(?:\breturn\b|^[^{]*?=>(?!\s*\{)|^[^=(]*=(?![^{;]*=>|\s*(?:async\s+)?function\b))([^;]*)/g;

/**
 * Only a helper's result counts, so one that logs the time or signs a request with it does not. `names` are variables
 * that hold the clock.
 */
function roleOf({ text, code }: Code, known: Helper[], names: string[] = []): 'picks' | 'time' | undefined {
  const clocks = anyOf([clocksWith(known).source, ...names.map(nameSource)]);
  if (!clocks.test(code)) return undefined;
  const times = timesIn(code, clocks);
  if (pickingQueryIn({ text, code }, times) !== undefined) return 'picks';
  const results = Array.from(code.matchAll(RESULT), ([, result]) => result!).filter((result) => times.test(result));
  if (results.length === 0 || /\b(?:await|fetch|digest)\b/.test(code)) return undefined;
  return dayIn({ text, code }, times) !== undefined || pickersOf(known).test(code) ? 'picks' : 'time';
}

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
  const isTimed = helpers.length > 0 || CLOCK.test(text);
  const pending = new Set(isTimed ? declarationsIn({ text, code: codeOf(text) }) : []);
  // A function may call one that is declared after it.
  for (let count = -1; count < helpers.length;) {
    count = helpers.length;
    for (const one of pending) {
      const parameters = [...one.code.matchAll(FALLBACK)].flatMap(([, name]) => name ?? []);
      const always = roleOf({ ...one, code: one.code.replace(FALLBACK, blank) }, helpers);
      const role = always ?? roleOf(one, helpers, parameters);
      if (!role) continue;
      helpers.push({ name: one.name, picks: role === 'picks', isFallback: !always });
      pending.delete(one);
    }
  }
  seen.set(path, helpers);
  return helpers;
}

/** The offset at which the code takes a day from the clock, or of a query whose rows it picks by the clock. */
export function stepClockOf(text: string, path: string, read: ReadFile): number | undefined {
  const helpers = helpersOf(text, path, read).filter(({ name }) => name !== 'default');
  if (helpers.length === 0 && !CLOCK.test(text)) return undefined;
  const code = codeOf(withoutImports(text));
  const times = timesIn(code, clocksWith(helpers));
  return pickersOf(helpers).exec(code)?.index ?? dayIn({ text, code }, times) ?? pickingQueryIn({ text, code }, times);
}
