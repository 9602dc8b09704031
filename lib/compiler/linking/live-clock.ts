import type { Catalog } from '../../sql/analysis/catalog.ts';
import type { Scan } from '../../sql/analysis/tree.ts';
import { type DayDefault, dayDefaultsOf, usesDefault } from '../../sql/effects/clock-defaults.ts';
import { MENTIONS_CLOCK, MENTIONS_OTHER_CLOCK, onlySelectsClock, pinnedClocks } from '../../sql/effects/clock.ts';
import { decidingClock } from '../../sql/effects/deciding-clock.ts';
import { dynamicScriptsOf, UNKNOWN_PART } from '../../sql/effects/dynamic.ts';
import { inlineDynamicSql } from '../../sql/effects/inlined.ts';
import { ANY_TABLES, resolve, type Resolved, resolveAgainst } from '../../sql/effects/resolved.ts';
import type { Script, Step } from '../../sql/effects/script.ts';
import { endsWithName } from '../../sql/paths.ts';
import type { Place } from '../../user-error.ts';
import type { Names } from '../jobs/home-projects.ts';
import { type Context, isPinned } from '../jobs/parsed-job.ts';
import { type Definition, type Use, viewSource } from '../jobs/uses.ts';
import { describePlace } from '../problems.ts';
import { declaredClocksReader } from '../sources/declared-definitions.ts';
import type { PlacedScript, Renamer } from '../sql-text.ts';
import { onlyDefines } from './inheritance.ts';
import { allUses, type JobNode, mayReplace, type PipelineNode } from './node.ts';
import { selfRelianceOf } from './repetition.ts';
import type { Writers } from './writers.ts';

// Finds the jobs that write a period's rows and pick them by the live clock.

interface ClockUse {
  place: Place;
  /** The view, routine or table through which the job uses the clock. */
  through?: string;
  /** The clock is read in JavaScript, not in SQL. */
  isCode?: true;
  /** The column whose DEFAULT holds the clock. */
  column?: string;
}

type Definitions = ReadonlyMap<string, Definition>;

export type Expandable = Pick<Definition, 'name' | 'source'>;

/** A catalog that makes the analyser expand these views and routines wherever they are used. */
export function catalogOf(definitions: ReadonlyMap<string, Expandable>, identify: Renamer): Catalog {
  const find = (path: string[]): Expandable | undefined => {
    const name = path.join('.');
    // A view of another pipeline may name a table without its project, and that project need not be this pipeline's.
    const isSpeltSo = (one: Expandable): boolean => endsWithName(one.name, name) && path.length > 1;
    return (
      definitions.get(identify(name, 'table')) ?? definitions.get(name) ?? [...definitions.values()].find(isSpeltSo)
    );
  };
  return {
    nameOf: (path) => ANY_TABLES.nameOf(path),
    table(path) {
      const definition = find(path)?.source().statement;
      const table = ANY_TABLES.table(path);
      return table && definition?.kind === 'create view' ? { ...table, definition } : table;
    },
    routine(path) {
      const definition = find(path)?.source().statement;
      return definition && 'parameters' in definition ? { name: path.join('.'), definition } : undefined;
    },
  };
}

/** A quick test that spares most scripts the analyser. */
function mayDecide(script: Script): boolean {
  if (!MENTIONS_CLOCK.test(script.sql)) return false;
  const pinned = pinnedClocks(script);
  const isLive = script.steps.some((step) => !onlySelectsClock(step) && step.clocks.some((call) => !pinned.has(call)));
  return isLive || MENTIONS_OTHER_CLOCK.test(script.sql);
}

const scriptsOf = ({ parsed }: JobNode): PlacedScript[] => (parsed!.script ? [parsed!.script] : parsed!.queries);

/** Finds a live clock in dynamic SQL or in a step's code. */
function clockInStrings(node: JobNode): ClockUse | undefined {
  for (const script of scriptsOf(node).filter(({ sql }) => MENTIONS_CLOCK.test(sql))) {
    for (const { inner, step } of dynamicScriptsOf(script)) {
      const pinned = pinnedClocks(inner);
      if (mayDecide(inner) && decidingClock(resolve(inner), pinned)) return { place: script.placeOf(step.statement) };
    }
  }
  const { codeClock } = node.parsed!;
  return codeClock && { place: codeClock, isCode: true };
}

function clockInDefaults(node: JobNode, defaults: DayDefault[], identify: Renamer): ClockUse | undefined {
  for (const { table, column } of defaults) {
    const isOfTable = ({ target }: Step): boolean => !!target && identify(target.name, 'table') === table;
    for (const script of scriptsOf(node)) {
      const step = script.steps.find((one) => usesDefault(one, column) && isOfTable(one));
      if (step) return { place: script.placeOf(step.target!), column };
    }
  }
  return undefined;
}

/**
 * The views and routines that the job uses, at any depth. Linking followed those that jobs define, but not those under
 * `sources:`.
 */
function definedUses(node: JobNode, all: Definitions): Use[] {
  const uses = new Map<string, Use>();
  const add = (use: Use): unknown => all.has(use.name) && !uses.has(use.name) && uses.set(use.name, use);
  allUses(node).forEach(add);
  for (const { name, place } of uses.values()) for (const inner of all.get(name)!.uses) add({ ...inner, place });
  return [...uses.values()];
}

/** The definitions made by jobs, plus the declared ones that no job writes. */
function withDeclared(
  own: Definitions,
  declared: Definition[],
  identify: Renamer,
  writers: Writers,
): Map<string, Definition> {
  const identified = <Named extends { name: string }>(one: Named): Named => ({
    ...one,
    name: identify(one.name, 'table'),
  });
  const others = declared.map((one) => ({ ...identified(one), uses: one.uses.map(identified) }));
  const unwritten = others.filter(({ name }) => writers.of(name).length === 0);
  return new Map([...unwritten.map((one) => [one.name, one] as const), ...own]);
}

/** Finds a live clock in the job's SQL, or in a view or routine that it uses. */
function clockInSql(node: JobNode, all: Definitions, identify: Renamer): ClockUse | undefined {
  const uses = all.size > 0 ? definedUses(node, all) : [];
  const used = new Map(uses.map(({ name }) => [name, all.get(name)!]));
  const timed = uses.filter(({ name }) => all.get(name)!.mentionsClock);
  const resolved = (script: Script): Resolved =>
    used.size > 0 ? resolveAgainst(script.statements, catalogOf(used, identify)) : resolve(script);
  // A hand-made routine is read from the warehouse later, but only for SQL that stands in the manifest, as a step's does not.
  const options = { trustsUnknown: node.parsed!.script !== undefined };
  /** Whether the clock goes into dynamic SQL that is all spelt out, and that only stores it. */
  const isStoredByStrings = (script: Script): boolean => {
    const { script: inlined, isWhole } = inlineDynamicSql(script);
    if (!inlined || !isWhole || inlined.sql.includes(UNKNOWN_PART)) return false;
    // A timestamp is not pinned for what only the strings do with it.
    const days = [...pinnedClocks(inlined)].filter(({ name }) => name.toUpperCase() === 'CURRENT_DATE');
    return !decidingClock(resolved(inlined), new Set(days), options);
  };
  for (const script of scriptsOf(node)) {
    if (timed.length === 0 && !mayDecide(script)) continue;
    const call = decidingClock(resolved(script), pinnedClocks(script), options);
    if (!call || isStoredByStrings(script)) continue;
    const holds = ({ name }: { name: string }): boolean =>
      all
        .get(name)!
        .source()
        .clocks.some((one) => one === call);
    const use = script.steps.some(({ clocks }) => clocks.some((one) => one === call))
      ? undefined
      : (timed.find(holds) ?? timed[0]);
    return use ? { place: use.place(), through: use.name } : { place: script.placeOf(call) };
  }
  return undefined;
}

const MAY_AGGREGATE = /\b(?:MIN|MAX|COUNT|SUM|AVG)\s*\(/i;

function hasOneRow(scan: Scan): boolean {
  if (scan.kind === 'project' || scan.kind === 'with') return hasOneRow(scan.input);
  return scan.kind === 'aggregate' && scan.keys.length === 0;
}

/** Whether a SELECT stores the live clock as a table of parameters does: it reads no table, or has one row. */
function storesParameters(script: Script): boolean {
  const { clocks, references } = script.steps[0]!;
  if (clocks.length === 0 || references.length === 0) return clocks.length > 0;
  const [statement] = MAY_AGGREGATE.test(script.sql) ? resolve(script).statements : [];
  return statement?.kind === 'query' && hasOneRow(statement.query);
}

/**
 * A whole table that `decides` something by the live clock, or stores it as a parameter, is as good as a view to its
 * readers: only the columns that they use count. In any other table a stored time is data.
 */
function asView(node: JobNode, decides: boolean): Definition | undefined {
  const { kind, script } = node.parsed!;
  const [name] = node.writes.keys();
  if (kind !== 'select' || !mayReplace(node, name!) || script!.steps.length > 1) return undefined;
  if (!(decides || storesParameters(script!)) || pinnedClocks(script!).size > 0) return undefined;
  const uses = node.uses.filter((use) => use.name !== name && !use.check);
  return { name: name!, kind: 'view', uses, dynamic: false, mentionsClock: true, source: () => viewSource(script!) };
}

/**
 * Whether the job's rows belong to its period. A table that is replaced whole and uses no period just shows the
 * present, so any clock will do.
 */
function writesPeriodRows(node: JobNode, writers: Writers): boolean {
  const { kind, usesTime } = node.parsed!;
  if (node.periodTables.length > 0) return true;
  if ([...node.writes.values()].every((what) => what === 'replaces')) return false;
  if (kind !== 'script' || usesTime || node.periodInputs.length > 0) return true;
  const inserts = ({ inner }: { inner: Script }): boolean =>
    inner.steps.some(({ statement }) => statement.kind === 'insert');
  return selfRelianceOf(node, writers).accumulates || dynamicScriptsOf(node.parsed!.script!).some(inserts);
}

function note({ pipeline }: JobNode, { place, through, isCode, column }: ClockUse, from?: Place): void {
  if (column !== undefined) {
    const message = `The DEFAULT of ${column} takes a day from the live clock, so this job runs only for the latest period that is due.`;
    return pipeline.findings.note('clock', `${message} Give the column a value here, or say \`clock: wall\`.`, place);
  }
  const how = through === undefined ? '' : `, through ${through}${from ? ` (${describePlace(from)})` : ''}`;
  const advice =
    through === undefined || from
      ? `Use ${isCode ? 'run.date, run.start and run.end' : '@period_start and @period_end, or @run_time,'} in place of the clock`
      : 'Filter by @run_date or @period_start here, or pass it as an argument';
  const message = `This job picks a period's rows by the live clock${how}, so it runs only for the latest period that is due.`;
  pipeline.findings.note('clock', `${message} ${advice}, or say \`clock: wall\`.`, place);
}

/** `ordered` are all jobs, in an order in which they can run. */
export function markLiveClocks(
  ordered: JobNode[],
  loaded: { pipeline: PipelineNode; context: Context; names: Names }[],
  writers: Writers,
): void {
  const defined = new Map(ordered.flatMap((node) => node.definitions.map((one) => [one.name, one] as const)));
  const declaredIn = declaredClocksReader();
  const byPipeline = new Map(
    loaded.map((one) => {
      const { identify } = one.names;
      const declared = declaredIn(one.context);
      const scripts = [...one.pipeline.nodes.values()].flatMap((node) => (node.parsed ? scriptsOf(node) : []));
      const defaults = [...declared.defaults, ...scripts.flatMap(dayDefaultsOf)].map(({ table, column }) => ({
        table: identify(table, 'table'),
        column,
      }));
      const definitions = withDeclared(defined, declared.definitions, identify, writers);
      return [one.pipeline, { ...one, definitions, defaults }];
    }),
  );
  /** The tables that are replaced whole with rows picked by the live clock, each with the place of that clock. */
  const present = new Map<string, Place>();
  for (const node of ordered) {
    const { parsed, pipeline } = node;
    if (!parsed || node.writes.size === 0 || onlyDefines(node)) continue;
    const { context, names, definitions, defaults } = byPipeline.get(pipeline)!;
    if (!isPinned(parsed.origin, context)) continue;
    const key = (table: string): string => `${pipeline.name}/${table}`;
    // If all the job's SQL is in sight, a table that is as good as a view is judged with it.
    const isFollowed = (table: string): boolean =>
      !!parsed.script && node.hidden.length === 0 && definitions.has(table);
    // What only a check reads goes into none of the job's rows.
    const isPresent = ({ name, check }: Use): boolean => !check && present.has(key(name)) && !isFollowed(name);
    const read = present.size > 0 ? allUses(node).find(isPresent) : undefined;
    const use: ClockUse | undefined =
      clockInSql(node, definitions, names.identify) ??
      clockInStrings(node) ??
      clockInDefaults(node, defaults, names.identify) ??
      (read && { place: read.place(), through: read.name });
    const isByPeriod = use !== undefined && writesPeriodRows(node, writers);
    const view = read ? undefined : asView(node, use !== undefined && !isByPeriod);
    if (view) definitions.set(view.name, view);
    if (!use) continue;
    const from = use.through === undefined ? undefined : present.get(key(use.through));
    if (isByPeriod) {
      node.picksByClock = true;
      note(node, use, from);
    } else
      for (const table of node.writes.keys()) if (mayReplace(node, table)) present.set(key(table), from ?? use.place);
  }
}
