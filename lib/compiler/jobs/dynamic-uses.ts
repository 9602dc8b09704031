// What a script's dynamic SQL does to its tables.
import { dynamicScriptsOf, offsetInScript, UNKNOWN_PART } from '../../sql/effects/dynamic.ts';
import { isWrite } from '../../sql/effects/effect.ts';
import { inlineDynamicSql } from '../../sql/effects/inlined.ts';
import type { Circumstances } from '../../sql/effects/row-changes.ts';
import { readScript } from '../../sql/effects/script.ts';
import { mayBeSameName } from '../../sql/paths.ts';
import type { Place } from '../../user-error.ts';
import type { PlacedScript } from '../sql-text.ts';
import { plainUse } from './parsed-job.ts';
import { mayBeSpeltAs, readsBack, spelledOut } from './stated-writes.ts';
import { asReplacement, type ScriptUses, type Use, usesOf } from './uses.ts';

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

/**
 * Finds the `declared` writes that `uses` show to be replacements or overwrites. `uses` come from SQL that is only a
 * part of the job, such as a string.
 */
function shownBy(uses: Use[], declared: Use[], realName: RealName): Use[] {
  return declared.filter(isWrite).flatMap((write) =>
    uses.flatMap(({ name, effect, change }) => {
      if (!mayBeSameName(name, write.name) && !mayBeSameName(name, realName(write.name))) return [];
      // A fragment does not show which values come from the period, so assume that some do.
      const use = { ...write, ...(change && { change: { ...change, isTimed: true } }) };
      return effect === 'replace' ? asReplacement(use) : change?.outcome ? use : [];
    }),
  );
}

/** Turns a write into one that two runs may not make at once. */
function takingTurns(write: Use, outcome?: 'overwrites'): Use {
  return {
    ...write,
    change: { effect: write.effect, mayEmpty: false, outcome, isTimed: true, needsTurn: true },
  };
}

/** `uses` are those of the script with its dynamic SQL written out. */
function usesWrittenOut(uses: Use[], writes: Use[], realName: RealName): Use[] {
  return writes.flatMap((write) =>
    uses.flatMap(({ name, effect, change }): Use | Use[] => {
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

export interface DynamicUses {
  /** The reads of its own tables, which come before its writes. */
  readsBack: Use[];
  /** What it does to the tables that it is known to write. */
  writes: Use[];
  /** Each table that it names in full. */
  named: Use[];
}

/**
 * What a script's dynamic SQL does. Strings are not renamed, so they may call a table by the
 * `realName` that it has in the environment.
 */
export function dynamicUsesOf(
  script: PlacedScript,
  found: ScriptUses,
  declared: Use[],
  circumstances: Circumstances,
  realName: RealName,
): DynamicUses {
  const hidden = found.hidden.find(({ what }) => what === 'dynamic SQL');
  if (!hidden) return { readsBack: [], writes: [], named: [] };
  const stated = declared.filter(isWrite);
  const plain = found.uses.filter((use) => use.kind === 'table' && isWrite(use) && use.effect !== 'define');
  const others = plain.map(({ name, place }) => plainUse(name, 'change', place));
  const known = [...new Map([...others, ...stated].map((use) => [use.name, use])).values()];
  const tables = stated.filter(({ name }) => !name.endsWith('*'));
  const { script: inlined, isWhole, hidesChanges } = inlineDynamicSql(script);
  const seen = inlined && usesOf({ ...inlined, placeOf: hidden.place }, circumstances);
  const writes = [
    ...(found.strings.some(({ text }) => REPLACES_UNNAMED.test(text)) ? tables.map(asReplacement) : []),
    ...(seen ? usesWrittenOut([...seen.uses, ...seen.mentions], known, realName) : []),
    ...(isWhole ? [] : tables.map((table) => takingTurns(table, hidesChanges ? 'overwrites' : undefined))),
    ...(inlined && isWhole ? [] : shownBy(usesOfStrings(found, circumstances), stated, realName)),
  ];
  return {
    readsBack: inlined ? known.flatMap((write) => readsBack(inlined, write)) : [],
    writes,
    named: spelledOut(seen?.uses ?? []).filter(({ name }) => found.strings.some(({ text }) => text.includes(name))),
  };
}
