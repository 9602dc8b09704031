import type { Calendar } from '../time/calendar.ts';
import { type Place, UserError } from '../user-error.ts';
import { assemble, bundleCode, type Parts } from './assemble.ts';
import { type Config, readConfig } from './config.ts';
import { contain, containOpaque } from './containment.ts';
import { draftsOf } from './jobs/parse-jobs.ts';
import { linkUnit } from './linking/edges.ts';
import { inherit } from './linking/inheritance.ts';
import { type JobNode, linkCatalogued, nodeOfDraft, type Unit, unitOfManifest } from './linking/node.ts';
import { checkWriters, putInOrder } from './linking/order.ts';
import { markPeriodTables } from './linking/period-tables.ts';
import { noteUnknownReads } from './linking/external-reads.ts';
import { checkWaitTimes } from './linking/wait-times.ts';
import { Writers } from './linking/writers.ts';
import { type Manifest, MAX_INPUTS } from './manifest.ts';
import { CompileError, Findings, type Note } from './problems.ts';
import { type Drafted, type Environment, namesOf } from './projects.ts';
import { calendarOf, type RunSettings, runSettingsOf } from './run-settings.ts';
import type { PipelineSource } from './files.ts';
import { resolveVars } from './vars.ts';

export interface CompileOptions {
  /** In place of the folders' names, and of `dataset:` in pipeline.yaml. */
  dataset?: string | undefined;
  environment?: Environment | undefined;
  /** Pipelines that are deployed. One with the name of a source gives way to it. */
  catalogue?: readonly Manifest[] | undefined;
}

interface CompiledPipeline {
  folder: string;
  jobCount: number;
  /** It is put together when first read, since finding the mistakes takes none. */
  readonly manifest: Manifest;
}

export interface Compiled {
  pipelines: CompiledPipeline[];
  readonly manifests: Manifest[];
  /** Those of the siblings that have no mistakes. */
  readonly siblings: Manifest[];
  notes: Note[];
}

interface Loaded extends Drafted {
  unit: Unit;
  settings: RunSettings;
}

const PLAIN_CALENDAR: Calendar = { timezone: 'UTC', period: { unit: 'day' }, lag: 0 };

function load(source: PipelineSource, selected: boolean, { dataset, environment }: CompileOptions): Loaded {
  const findings = new Findings();
  const read = findings.attempt(() => readConfig(source));
  const config: Config = read ?? readConfig({ ...source, configured: false });
  const calendar = calendarOf(config, findings);
  const overrides = environment?.vars ?? {};
  const placeOfVar = (name: string): Place =>
    Object.hasOwn(overrides, name) ? { file: 'noroshi.yaml' } : config.placeOf('vars', name);
  const vars = resolveVars({ ...config.settings.vars, ...overrides }, placeOfVar, findings);
  const context = {
    source,
    config,
    calendar: calendar ?? PLAIN_CALENDAR,
    vars,
    dataset: (selected ? dataset : undefined) ?? config.settings.dataset,
    findings,
  };
  // With no settings, every var would seem unknown and every excluded file a job, so those mistakes are dropped.
  const drafts = draftsOf(read ? context : { ...context, findings: new Findings() });
  const unit = {
    name: source.name,
    calendar: context.calendar,
    selected,
    findings,
    broken: !read || !calendar,
    nodes: new Map(),
  };
  return { context, drafts, unit, settings: runSettingsOf(config, findings) };
}

function checkJob(node: JobNode, environment: Environment | undefined): void {
  const { findings } = node.unit;
  const inputs = node.upstream.size + node.waits.size + node.flags.length;
  if (inputs > MAX_INPUTS) {
    findings.refuse(
      `This job waits for ${inputs} others, and the limit is ${MAX_INPUTS}. Gather them in steps.`,
      node.place(),
    );
  }
  if (environment) containOpaque(node.draft!, node.opaque, environment, findings);
}

function link(loaded: Loaded[], catalogue: readonly Manifest[]): Writers {
  const units = new Map(loaded.map(({ unit }) => [unit.name, unit]));
  const deployed = catalogue.filter(({ pipeline }) => !units.has(pipeline));
  for (const manifest of deployed) units.set(manifest.pipeline, unitOfManifest(manifest, new Findings()));
  for (const manifest of deployed) linkCatalogued(manifest, units);
  // By name, so that a revision does not depend on which pipeline was asked for.
  const nodes = [...units.keys()].sort().flatMap((name) => [...units.get(name)!.nodes.values()]);
  inherit(nodes);
  const writers = new Writers(nodes);
  for (const { unit, context } of loaded) linkUnit(unit, context.config, units, writers);
  const ordered = putInOrder(nodes);
  if (ordered) {
    checkWriters(writers);
    markPeriodTables(ordered, writers);
  }
  checkWaitTimes(nodes);
  return writers;
}

/** A sibling's mistakes count only when they leave in doubt what a chosen pipeline waits for. */
function problemsOf(chosen: Unit[]): UserError[] {
  const units = new Set(chosen);
  for (const unit of chosen) {
    for (const { waits } of unit.nodes.values()) {
      for (const job of waits.keys()) if (job.unit.broken || job.draft?.kind === 'broken') units.add(job.unit);
    }
  }
  return [...units].flatMap(({ findings }) => findings.problems);
}

function refuseTwins(sources: readonly PipelineSource[]): void {
  const byName = new Map<string, PipelineSource>();
  for (const source of sources) {
    const twin = byName.get(source.name);
    if (twin)
      throw new UserError(`Two pipelines are called ${source.name}: this one and ${twin.folder}. Rename a folder.`, {
        file: source.folder,
      });
    byName.set(source.name, source);
  }
}

function compiledPipeline(parts: Parts): CompiledPipeline {
  let manifest: Manifest | undefined;
  return {
    folder: parts.context.source.folder,
    jobCount: parts.unit.nodes.size,
    get manifest() {
      return (manifest ??= assemble(parts));
    },
  };
}

/** Compiles `sources`, which may wait on each other and on `beside`. Throws a `CompileError` that lists every mistake. */
export function compile(
  sources: readonly PipelineSource[],
  beside: readonly PipelineSource[] = [],
  options: CompileOptions = {},
): Compiled {
  const { environment, catalogue = [], dataset } = options;
  if (dataset !== undefined && !/^\w+$/.test(dataset))
    throw new UserError(`A dataset can't be called \`${dataset}\`. Use letters, digits and \`_\`.`);
  refuseTwins(sources);
  const others = new Map(
    beside.filter(({ name }) => sources.every((source) => source.name !== name)).map((source) => [source.name, source]),
  );
  const loaded = [...sources, ...others.values()].map((source, index) => load(source, index < sources.length, options));
  const names = namesOf(loaded, environment);
  loaded.forEach(({ unit, drafts, context }, index) => {
    for (const draft of drafts) {
      nodeOfDraft(draft, unit, names[index]!.identify);
      if (environment) contain(draft, context.config.settings.project, environment, unit.findings);
    }
  });
  const writers = link(loaded, catalogue);
  const partsOf = (one: Loaded, index: number): Parts => ({
    ...one,
    names: names[index]!,
    writers,
    bundles: bundleCode(one.context, one.drafts),
  });

  const chosen = loaded.slice(0, sources.length).map(partsOf);
  const units = chosen.map(({ unit }) => unit);
  for (const { nodes } of units) for (const node of nodes.values()) checkJob(node, environment);
  const problems = problemsOf(units);
  if (problems.length > 0) throw new CompileError(problems);
  noteUnknownReads(units, writers);

  const isSound = ({ unit }: Loaded | Parts): boolean => unit.findings.problems.length === 0;
  const soundSibling = (one: Loaded, index: number): Parts[] =>
    !one.unit.selected && isSound(one) ? [partsOf(one, index)].filter(isSound) : [];
  const pipelines = chosen.map(compiledPipeline);
  let siblings: Manifest[] | undefined;
  return {
    pipelines,
    get manifests() {
      return pipelines.map(({ manifest }) => manifest);
    },
    get siblings() {
      return (siblings ??= loaded.flatMap(soundSibling).map(assemble));
    },
    notes: units.flatMap(({ name, findings }) => findings.notes.map((note) => ({ ...note, pipeline: name }))),
  };
}
