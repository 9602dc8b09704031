import { type ScannedStatement, scanScript } from '../../sql/scanner/script.ts';
import { enclosing, type Scope } from '../../sql/scanner/statements.ts';
import { type Effect, isWrite, type Named } from '../../sql/scanner/targets.ts';
import { contentsOf, type Token } from '../../sql/scanner/tokens.ts';
import type { Place } from '../../user-error.ts';
import type { PlacedScript } from '../sql-text.ts';
import { ownDayReads } from './own-day.ts';
import { rowChanges } from './row-changes.ts';

/** One thing that a job does to a table or a routine. */
export interface Use {
  name: string;
  kind: Named['kind'];
  effect: Effect;
  /** Where in a script it happens. Undefined when it is not sure to happen at all. */
  scope: Scope | undefined;
  /** A read that, of the job's own table, says nothing about earlier runs. */
  incidental: boolean;
  /** A write of rows that other periods write too, so that whichever runs last wins. */
  overwrites?: boolean;
  place: () => Place;
}

export interface DraftDefinition {
  name: string;
  kind: 'view' | 'routine';
  uses: Use[];
  dynamic: boolean;
}

/** A statement that reaches something that no table name shows. */
export interface Opaque {
  what: 'dynamic SQL' | 'a call of an unknown procedure' | 'files or a whole dataset';
  place: () => Place;
}

export interface ScriptUses {
  uses: Use[];
  definitions: DraftDefinition[];
  /** What the bodies of its procedures name, which BigQuery looks up when it creates them. */
  mentions: Use[];
  opaque: Opaque[];
  /** The strings of a script that has dynamic SQL. */
  strings: { text: string; place: () => Place }[];
}

function reachesOutside(tokens: Token[], { from, head }: ScannedStatement): boolean {
  return head.kind === 'export' || tokens[from]!.key === 'LOAD' || head.named[0]?.kind === 'dataset';
}

export function usesOf(script: PlacedScript): ScriptUses {
  const { tokens, statements } = script;
  const found: ScriptUses = { uses: [], definitions: [], mentions: [], opaque: [], strings: [] };
  const placeOf = lazyPlaces(script.placeAt);
  const seesOwnDay = statements.some(({ head }) => head.kind === 'dml') ? ownDayReads(script) : undefined;
  const changeOf = seesOwnDay && rowChanges(script);
  for (const statement of statements) {
    const { head, scope, references } = statement;
    const change = changeOf?.(statement);
    const procedure = enclosing(scope, 'procedure') && found.definitions.at(-1);
    const uses = references.map((reference): Use => {
      const { name, kind, effect, first } = reference;
      const columnsOnly = tokens[first - 1]?.key === 'LIKE' && kind === 'table';
      const incidental = columnsOnly || head.stores !== undefined || seesOwnDay?.(reference, statement) === true;
      const sure = !columnsOnly && (!procedure || scope.kind === 'procedure');
      const use = {
        name,
        kind,
        effect,
        scope: sure ? scope : undefined,
        incidental,
        place: placeOf(tokens[first]!.start),
      };
      if (!change || effect === 'read' || effect === 'replace') return use;
      return { ...use, effect: change.shifts ? 'accumulate' : effect, overwrites: change.overwrites };
    });
    if (head.kind === 'dynamic' || reachesOutside(tokens, statement)) {
      const what = head.kind === 'dynamic' ? 'dynamic SQL' : 'files or a whole dataset';
      found.opaque.push({ what, place: placeOf(tokens[statement.from]!.start) });
    }
    if (procedure) {
      procedure.uses.push(...uses);
      procedure.dynamic ||= head.kind === 'dynamic';
      found.mentions.push(...uses);
      continue;
    }
    for (const use of uses) found.uses.push(use);
    if (head.stores === 'view' || head.stores === 'routine') {
      const body = uses.filter((use) => !isWrite(use)).map((use) => ({ ...use, incidental: false }));
      found.definitions.push({ name: head.named[0]!.name, kind: head.stores, uses: body, dynamic: false });
    }
  }
  if (found.opaque.some(({ what }) => what === 'dynamic SQL')) {
    const strings = tokens.filter(({ kind }) => kind === 'string');
    found.strings = strings.map((token) => ({ text: contentsOf(token), place: placeOf(token.start) }));
  }
  return found;
}

/** A write that perhaps leaves no earlier row. */
export function asReplacement(use: Use): Use {
  return { ...use, effect: 'replace', scope: undefined };
}

/** The table's name is filled in by FORMAT, or joined on. */
const REPLACES_UNNAMED = /\b(?:REPLACE|TRUNCATE)\s+TABLE\s+`?(?:[\w-]+\.)*(?:%|$)/i;

/** The declared writes that the strings of dynamic SQL may replace whole. */
export function replacedInStrings({ strings }: ScriptUses, declared: Use[]): Use[] {
  if (declared.length === 0) return [];
  const unnamed = strings.some(({ text }) => REPLACES_UNNAMED.test(text));
  const replaced = strings
    .flatMap(({ text }) => scanScript(text).statements.flatMap(({ references }) => references))
    .filter(({ effect }) => effect === 'replace');
  const isReplaced = ({ name }: Use): boolean =>
    (unnamed && !name.endsWith('*')) ||
    replaced.some((one) => `.${one.name}`.endsWith(`.${name}`) || name.endsWith(`.${one.name}`));
  return declared.filter((use) => isWrite(use) && isReplaced(use)).map(asReplacement);
}

/** Apart from its caller, so that the closures keep no tokens alive. */
function lazyPlaces(placeAt: PlacedScript['placeAt']): (offset: number) => () => Place {
  return (offset) => () => placeAt(offset);
}
