import { type Effect, isWrite, type NameKind } from '../../sql/effects/effect.ts';
import { readsOfOwnDay } from '../../sql/effects/periods.ts';
import { type RowChange, rowChangesOf } from '../../sql/effects/row-changes.ts';
import { enclosing, type Scope } from '../../sql/effects/scopes.ts';
import { readScript, referencesOf, type Step } from '../../sql/effects/script.ts';
import { tokenize } from '../../sql/syntax/tokens.ts';
import type { Place } from '../../user-error.ts';
import type { PlacedScript } from '../sql-text.ts';

/** One thing that a job does to a table or a routine. */
export interface Use {
  name: string;
  kind: NameKind;
  effect: Effect;
  /** Where in a script it happens. Undefined when it is not sure to happen at all. */
  scope: Scope | undefined;
  /** A read that, of the job's own table, says nothing about earlier runs. */
  incidental: boolean;
  /** A write of rows that other periods write too, so that whichever runs last wins. */
  overwrites?: boolean;
  place: () => Place;
}

export interface Definition {
  name: string;
  kind: 'view' | 'routine';
  uses: Use[];
  dynamic: boolean;
}

/** A statement that reaches something that no table name shows. */
export interface HiddenEffect {
  what:
    | 'dynamic SQL'
    | 'a statement that noroshi cannot read'
    | 'a call of an unknown procedure'
    | 'files or a whole dataset';
  place: () => Place;
}

export interface ScriptUses {
  uses: Use[];
  definitions: Definition[];
  /** What the bodies of its procedures name, which BigQuery looks up when it creates them. */
  mentions: Use[];
  hidden: HiddenEffect[];
  /** The strings of a script that has dynamic SQL. */
  strings: { text: string; place: () => Place }[];
}

function hiddenBy({ kind, statement, target }: Step): HiddenEffect['what'] | undefined {
  if (kind === 'dynamic') return 'dynamic SQL';
  if (kind === 'unknown') return 'a statement that noroshi cannot read';
  const reachesOutside = kind === 'export' || statement.kind === 'load data' || target?.kind === 'dataset';
  return reachesOutside ? 'files or a whole dataset' : undefined;
}

function usesOfStep(
  { references, scope, stores, kind: stepKind }: Step,
  change: RowChange | undefined,
  ownDayReads: ReadonlySet<number> | undefined,
  placeOf: PlacedScript['placeOf'],
): Use[] {
  const inBranchOfProcedure = scope.kind !== 'procedure' && enclosing(scope, 'procedure') !== undefined;
  return references.map((reference): Use => {
    const { name, kind, effect, isSchemaOnly = false } = reference;
    const use = {
      name,
      kind,
      effect,
      scope: isSchemaOnly || inBranchOfProcedure ? undefined : scope,
      incidental: isSchemaOnly || stores !== undefined || ownDayReads?.has(reference.start) === true,
      place: () => placeOf(reference),
    };
    if (stepKind === 'unknown' && effect === 'replace') return asReplacement(use);
    if (!change || effect === 'read' || effect === 'replace') return use;
    return { ...use, effect: change.feedsEarlier ? 'accumulate' : effect, overwrites: change.overwrites };
  });
}

export function usesOf(script: PlacedScript): ScriptUses {
  const { steps, placeOf } = script;
  const found: ScriptUses = { uses: [], definitions: [], mentions: [], hidden: [], strings: [] };
  const hasDml = steps.some(({ kind }) => kind === 'dml');
  const ownDayReads = hasDml ? readsOfOwnDay(steps) : undefined;
  const changes = hasDml ? rowChangesOf(script) : undefined;
  for (const step of steps) {
    const uses = usesOfStep(step, changes?.get(step), ownDayReads, placeOf);
    const what = hiddenBy(step);
    if (what) found.hidden.push({ what, place: () => placeOf(step.statement) });
    const procedure = enclosing(step.scope, 'procedure') && found.definitions.at(-1);
    for (const use of uses) (procedure ? found.mentions : found.uses).push(use);
    if (procedure) {
      procedure.uses.push(...uses);
      procedure.dynamic ||= step.kind === 'dynamic' || step.kind === 'unknown';
    } else if (step.target && (step.stores === 'view' || step.stores === 'routine')) {
      const body = uses.filter((use) => !isWrite(use)).map((use) => ({ ...use, incidental: false }));
      found.definitions.push({ name: step.target.name, kind: step.stores, uses: body, dynamic: false });
    }
  }
  if (found.hidden.some(({ what }) => what === 'dynamic SQL')) {
    const strings = tokenize(script.sql).filter(({ kind }) => kind === 'string');
    found.strings = strings.map((token) => ({ text: token.text, place: () => placeOf(token) }));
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
    .flatMap(({ text }) => referencesOf(readScript(text)))
    .filter(({ effect }) => effect === 'replace');
  const isReplaced = ({ name }: Use): boolean =>
    (unnamed && !name.endsWith('*')) ||
    replaced.some((one) => `.${one.name}`.endsWith(`.${name}`) || name.endsWith(`.${one.name}`));
  return declared.filter((use) => isWrite(use) && isReplaced(use)).map(asReplacement);
}
