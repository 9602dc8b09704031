// What a script's dynamic SQL does to its tables.
import { dynamicScriptsOf, offsetInScript, UNKNOWN_PART } from '../../sql/effects/dynamic.ts';
import { isWrite } from '../../sql/effects/effect.ts';
import { inlineDynamicSql } from '../../sql/effects/inlined.ts';
import type { Circumstances } from '../../sql/effects/row-changes.ts';
import { readScript, type Script } from '../../sql/effects/script.ts';
import { lastName, mayBeSameName } from '../../sql/paths.ts';
import type { Place } from '../../user-error.ts';
import type { PlacedScript } from '../sql-text.ts';
import { asReplacement, type ScriptUses, shownBy, type Use, usesOf } from './uses.ts';

type RealName = (name: string) => string;

/** Matches SQL that replaces a table whose name is filled in by FORMAT or by concatenation. */
const REPLACES_UNNAMED =
  /\b(?:REPLACE|TRUNCATE)\s+TABLE\s+`?(?:[\w-]+\.)*(?:%|$)|\bDELETE\s+(?:FROM\s+)?\S*%\S+\s+WHERE\s+[^%@?]*$/i;

/** The tables that dynamic SQL replaces by a name which is written out whole. They need no `writes:`. */
export function replacedInStrings(script: PlacedScript): Use[] {
  return dynamicScriptsOf(script).flatMap((dynamic) =>
    dynamic.inner.steps
      .flatMap(({ references }) => references)
      .flatMap(({ name, kind, effect, start, end }): Use[] => {
        // Include one more character, to skip a name that is continued by an interpolated value.
        const at = offsetInScript(dynamic, start, Math.min(end + 1, dynamic.sql.length));
        if (at === undefined || kind !== 'table' || effect !== 'replace' || !name.includes('.')) return [];
        const place = (): Place => script.placeOf({ start: at, end: at });
        return [{ name, kind, effect, scope: undefined, incidental: false, place }];
      }),
  );
}

/** Whether a name that dynamic SQL puts together may be this table's. */
function mayBeSpeltAs(name: string, table: string): boolean {
  if (!name.includes(UNKNOWN_PART)) return mayBeSameName(name, table);
  const parts = lastName(name).split(UNKNOWN_PART);
  return !table.endsWith('*') && lastName(table).startsWith(parts[0]!) && table.endsWith(parts.at(-1)!);
}

/** Turns a write into one that two runs may not make at once. */
function takingTurns(write: Use): Use {
  return {
    ...write,
    change: { effect: write.effect, mayEmpty: false, outcome: undefined, isTimed: true, needsTurn: true },
  };
}

/** `inlined` is the script with its dynamic SQL written out. */
function usesWrittenOut(inlined: Script, writes: Use[], circumstances: Circumstances, realName: RealName): Use[] {
  const { uses, mentions } = usesOf({ ...inlined, placeOf: writes[0]!.place }, circumstances);
  return writes.flatMap((write) =>
    [...uses, ...mentions].flatMap(({ name, effect, change }): Use | Use[] => {
      if (!mayBeSpeltAs(name, write.name) && !mayBeSpeltAs(name, realName(write.name))) return [];
      if (effect !== 'replace') return change ? { ...write, change } : [];
      // A name that is put together may well be a scratch table's.
      return name.includes(UNKNOWN_PART) ? takingTurns(write) : asReplacement({ ...write, ...(change && { change }) });
    }),
  );
}

/** What each string shows by itself. It does not show its values, so they are taken to be the run's time. */
function usesOfStrings({ strings }: ScriptUses, { period, length }: Circumstances): Use[] {
  return strings.flatMap(({ text, place }) => {
    const sql = text
      .replace(/\bWHERE\b[^]*/i, (rest) => rest.replace(/(['"]?)%[sdtT]\1|\?/g, '@run_date'))
      .replace(/(?<!@)@\w+/g, '@run_date');
    return usesOf({ ...readScript(sql), placeOf: place }, { period, length, isPart: true }).uses;
  });
}

/**
 * What dynamic SQL does to the declared writes. Strings are not renamed, so they may call a table by the `realName`
 * that it has in the environment.
 */
export function dynamicUsesOf(
  script: PlacedScript,
  found: ScriptUses,
  declared: Use[],
  circumstances: Circumstances,
  realName: RealName,
): Use[] {
  const writes = declared.filter(isWrite);
  if (writes.length === 0 || found.strings.length + found.hidden.length === 0) return [];
  const tables = writes.filter(({ name }) => !name.endsWith('*'));
  const { script: inlined, isWhole } = inlineDynamicSql(script);
  const uses = found.strings.some(({ text }) => REPLACES_UNNAMED.test(text)) ? tables.map(asReplacement) : [];
  if (inlined) uses.push(...usesWrittenOut(inlined, writes, circumstances, realName));
  if (!isWhole) uses.push(...tables.map(takingTurns));
  return inlined && isWhole ? uses : [...uses, ...shownBy(usesOfStrings(found, circumstances), writes, realName)];
}
