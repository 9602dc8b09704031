import { callsAcrossPeriods } from '../../sql/effects/calls.ts';
import { MENTIONS_CLOCK } from '../../sql/effects/clock.ts';
import { type Effect, isWrite, type NameKind } from '../../sql/effects/effect.ts';
import { occasionalReplacements } from '../../sql/effects/occasional.ts';
import { readsUpToPeriod } from '../../sql/effects/period-reads.ts';
import { resolve } from '../../sql/effects/resolved.ts';
import { type Circumstances, type RowChange, type RowChanges, rowChangesOf } from '../../sql/effects/row-changes.ts';
import { enclosing, type Scope } from '../../sql/effects/scopes.ts';
import { type Script, type Step } from '../../sql/effects/script.ts';
import { lengthOf } from '../../sql/effects/time-units.ts';
import type * as ast from '../../sql/syntax/ast.ts';
import { tokenize } from '../../sql/syntax/tokens.ts';
import type { Place } from '../../user-error.ts';
import type { Checks } from '../manifest.ts';
import type { PlacedScript, Renamer } from '../sql-text.ts';
import type { Locator } from '../validation.ts';

/** Checks that are carried out together: one query, or all of a group's that need no SQL of the user's. */
export interface ParsedCheck {
  warns: boolean;
  /** The table that `this` stands for, as the user spelt it. A script's own queries may need none. */
  table: string | undefined;
  /** What `rows:` says, if anything. */
  rows: 'new' | 'all' | undefined;
  /** The table in which a `references` check looks for values. */
  referenced: string | undefined;
  /** Gives the place of its group, or of a key in that. */
  place: Locator;
  compile(rename: Renamer): Checks;
}

/** One thing that a job does to a table or a routine. */
export interface Use {
  name: string;
  kind: NameKind;
  effect: Effect;
  /** Where in a script it happens. Undefined when it is not sure to happen at all. */
  scope: Scope | undefined;
  /**
   * A read that does not make the job depend on its earlier runs, even if it is of its own table. A check's read is
   * one.
   */
  incidental: boolean;
  /**
   * The check that makes this read. `isGuest` means that the check was moved here from an upstream job, and gets no
   * windows.
   */
  check?: ParsedCheck | undefined;
  isGuest?: boolean;
  /** It stands for the check's `table:`, and is dropped if that turns out to be a table that the job writes. */
  isCheckedTable?: true;
  /** For a write: what it does to rows that other periods write too. */
  change?: RowChange;
  /** For a call: the times that it passes may be those of several periods. */
  spansPeriods?: true;
  /**
   * For a read: whether its filters exclude later periods' rows. Calling it analyses the SQL, so call it only when
   * needed.
   */
  endsAtPeriod?: () => boolean;
  place: () => Place;
}

export interface Definition {
  name: string;
  kind: 'view' | 'routine';
  uses: Use[];
  dynamic: boolean;
  mentionsClock: boolean;
  source: () => DefinitionSource;
}

interface DefinitionSource {
  statement: ast.Statement;
  /** The calls of clocks in it. */
  clocks: ast.Call[];
}

/** The SELECT of a `write: view` file, as a CREATE VIEW statement. */
export function viewSource({ steps }: Script): DefinitionSource {
  const { statement, clocks } = steps.at(-1)!;
  if (statement.kind !== 'query') return { statement, clocks };
  const path = { start: 0, end: 0, parts: [], identifiers: [] };
  const creation = { path, temporary: false, ifExists: 'replace' as const, options: [], materialized: false };
  return { statement: { ...statement, ...creation, kind: 'create view' }, clocks };
}

function sourceIn({ steps }: Script, { statement }: Step): DefinitionSource {
  const calls = steps.flatMap(({ clocks }) => clocks);
  return { statement, clocks: calls.filter(({ start }) => start >= statement.start && start < statement.end) };
}

/** A statement whose effects can't be told from the table names in it. */
export interface HiddenEffect {
  what:
    | 'dynamic SQL'
    | 'a statement that noroshi cannot read'
    | 'a call of an unknown procedure'
    | 'files or a whole dataset';
  place: () => Place;
}

/** Whether it may read or write tables unseen. An export, a load or a change to a dataset does not. */
export const hidesTables = ({ what }: HiddenEffect): boolean => what !== 'files or a whole dataset';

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
  { references, scope, stores, statement, kind: stepKind }: Step,
  dml: RowChanges | undefined,
  boundedReads: () => ReadonlySet<number>,
  placeOf: PlacedScript['placeOf'],
): Use[] {
  const inBranchOfProcedure = scope.kind !== 'procedure' && enclosing(scope, 'procedure') !== undefined;
  const change = dml?.changes.get(statement);
  const uses = references.map((reference): Use => {
    const { name, kind, effect, isSchemaOnly = false } = reference;
    const use: Use = {
      name,
      kind,
      effect,
      scope: isSchemaOnly || inBranchOfProcedure ? undefined : scope,
      incidental: isSchemaOnly || stores !== undefined || dml?.ownReads.has(reference.start) === true,
      place: () => placeOf(reference),
    };
    if (effect === 'read') use.endsAtPeriod = () => boundedReads().has(reference.start);
    if (stepKind === 'unknown' && effect === 'replace') return asReplacement(use);
    return !change || effect === 'read' ? use : { ...use, effect: change.effect, change };
  });
  const write = uses.at(-1);
  if (write?.change?.mayEmpty && write.effect !== 'replace') uses.push(asReplacement(write));
  return uses;
}

/** The statements that replace a table, and that the script runs itself. */
function replacementsIn({ steps }: Script, dml: RowChanges | undefined): Set<ast.Statement> {
  const replaces = ({ statement, references, scope }: Step): boolean =>
    (dml?.changes.get(statement) ?? references.at(-1))?.effect === 'replace' && !enclosing(scope, 'procedure');
  return new Set(steps.filter(replaces).map(({ statement }) => statement));
}

export function usesOf(script: PlacedScript, circumstances: Circumstances = {}): ScriptUses {
  const { steps, placeOf } = script;
  const { period = 'day', length = lengthOf(period), keepsPeriods } = circumstances;
  const found: ScriptUses = { uses: [], definitions: [], mentions: [], hidden: [], strings: [] };
  const dml = steps.some(({ kind }) => kind === 'dml') ? rowChangesOf(script, circumstances) : undefined;
  let bounded: ReadonlySet<number> | undefined;
  const boundedReads = (): ReadonlySet<number> => (bounded ??= readsUpToPeriod(resolve(script)));
  const across = callsAcrossPeriods(script, length);
  const occasional = keepsPeriods ? undefined : occasionalReplacements(script, replacementsIn(script, dml));
  for (const step of steps) {
    const uses = usesOfStep(step, dml, boundedReads, placeOf);
    const isTimed = occasional?.get(step.statement);
    for (const use of uses) {
      if (use.effect === 'call' && across.has(step.statement)) use.spansPeriods = true;
      if (use.effect === 'replace' && isTimed !== undefined)
        use.change = { effect: 'replace', mayEmpty: false, outcome: 'builds', isTimed };
    }
    const what = hiddenBy(step);
    if (what) found.hidden.push({ what, place: () => placeOf(step.statement) });
    const procedure = enclosing(step.scope, 'procedure') && found.definitions.at(-1);
    for (const use of uses) (procedure ? found.mentions : found.uses).push(use);
    if (procedure) {
      procedure.uses.push(...uses);
      procedure.dynamic ||= step.kind === 'dynamic' || step.kind === 'unknown';
    } else if (step.target && (step.stores === 'view' || step.stores === 'routine')) {
      const body = uses.filter((use) => !isWrite(use)).map((use) => ({ ...use, incidental: false }));
      const mentionsClock = MENTIONS_CLOCK.test(script.sql.slice(step.statement.start, step.statement.end));
      const source = (): DefinitionSource => sourceIn(script, step);
      found.definitions.push({
        name: step.target.name,
        kind: step.stores,
        uses: body,
        dynamic: false,
        mentionsClock,
        source,
      });
    }
  }
  if (found.hidden.some(({ what }) => what === 'dynamic SQL')) {
    const strings = tokenize(script.sql).filter(({ kind }) => kind === 'string');
    found.strings = strings.map((token) => ({ text: token.text, place: () => placeOf(token) }));
  }
  return found;
}

/** Turns a write into one that may, but need not, replace the whole table. */
export function asReplacement(use: Use): Use {
  return { ...use, effect: 'replace', scope: undefined };
}
