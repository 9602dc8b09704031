import type { Calendar } from '../../time/calendar.ts';
import { type Place, UserError } from '../../user-error.ts';
import { assemble, bundleCode, type Parts } from './assemble.ts';
import { type Config, readConfig } from '../config.ts';
import { contain, containHidden } from '../jobs/containment.ts';
import { parseJobs } from '../jobs/parse-jobs.ts';
import { linkPipeline } from '../linking/edges.ts';
import { inherit } from '../linking/inheritance.ts';
import { type JobNode, linkCatalogued, nodeOfJob, type PipelineNode, pipelineOfManifest } from '../linking/node.ts';
import { checkWriters, putInOrder } from '../linking/order.ts';
import { markPeriodTables } from '../linking/period-tables.ts';
import { noteExternalReads } from '../linking/external-reads.ts';
import { checkWaitTimes } from '../linking/wait-times.ts';
import { Writers } from '../linking/writers.ts';
import { type Manifest, MAX_INPUTS } from '../manifest.ts';
import { CompileError, Findings, type Note } from '../problems.ts';
import { type ParsedPipeline, type Environment, namesOf } from '../jobs/projects.ts';
import { calendarOf, type RunSettings, runSettingsOf } from '../run-settings.ts';
import type { PipelineFiles } from '../files.ts';
import { resolveVars } from '../vars.ts';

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

interface Loaded extends ParsedPipeline {
  pipeline: PipelineNode;
  settings: RunSettings;
}

const PLAIN_CALENDAR: Calendar = { timezone: 'UTC', period: { unit: 'day' }, lag: 0 };

function load(source: PipelineFiles, selected: boolean, { dataset, environment }: CompileOptions): Loaded {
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
  const jobs = parseJobs(read ? context : { ...context, findings: new Findings() });
  const pipeline = {
    name: source.name,
    calendar: context.calendar,
    selected,
    findings,
    broken: !read || !calendar,
    nodes: new Map(),
  };
  return { context, jobs, pipeline, settings: runSettingsOf(config, findings) };
}

function checkJob(node: JobNode, environment: Environment | undefined): void {
  const { findings } = node.pipeline;
  const inputs = node.upstream.size + node.waits.size + node.flags.length;
  if (inputs > MAX_INPUTS) {
    findings.refuse(
      `This job waits for ${inputs} others, and the limit is ${MAX_INPUTS}. Gather them in steps.`,
      node.place(),
    );
  }
  if (environment) containHidden(node.parsed!, node.hidden, environment, findings);
}

function link(loaded: Loaded[], catalogue: readonly Manifest[]): Writers {
  const pipelines = new Map(loaded.map(({ pipeline }) => [pipeline.name, pipeline]));
  const deployed = catalogue.filter(({ pipeline }) => !pipelines.has(pipeline));
  for (const manifest of deployed) pipelines.set(manifest.pipeline, pipelineOfManifest(manifest, new Findings()));
  for (const manifest of deployed) linkCatalogued(manifest, pipelines);
  // By name, so that a revision does not depend on which pipeline was asked for.
  const nodes = [...pipelines.keys()].sort().flatMap((name) => [...pipelines.get(name)!.nodes.values()]);
  inherit(nodes);
  const writers = new Writers(nodes);
  for (const { pipeline, context } of loaded) linkPipeline(pipeline, context.config, pipelines, writers);
  const ordered = putInOrder(nodes);
  if (ordered) {
    checkWriters(writers);
    markPeriodTables(ordered, writers);
  }
  checkWaitTimes(nodes);
  return writers;
}

/** A sibling's mistakes count only when they leave in doubt what a chosen pipeline waits for. */
function problemsOf(chosen: PipelineNode[]): UserError[] {
  const pipelines = new Set(chosen);
  for (const pipeline of chosen) {
    for (const { waits } of pipeline.nodes.values()) {
      for (const job of waits.keys())
        if (job.pipeline.broken || job.parsed?.kind === 'broken') pipelines.add(job.pipeline);
    }
  }
  return [...pipelines].flatMap(({ findings }) => findings.problems);
}

function refuseTwins(sources: readonly PipelineFiles[]): void {
  const byName = new Map<string, PipelineFiles>();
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
    jobCount: parts.pipeline.nodes.size,
    get manifest() {
      return (manifest ??= assemble(parts));
    },
  };
}

/** Compiles `sources`, which may wait on each other and on `beside`. Throws a `CompileError` that lists every mistake. */
export function compile(
  sources: readonly PipelineFiles[],
  beside: readonly PipelineFiles[] = [],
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
  loaded.forEach(({ pipeline, jobs, context }, index) => {
    for (const parsed of jobs) {
      nodeOfJob(parsed, pipeline, names[index]!.identify);
      if (environment) contain(parsed, context.config.settings.project, environment, pipeline.findings);
    }
  });
  const writers = link(loaded, catalogue);
  const partsOf = (one: Loaded, index: number): Parts => ({
    ...one,
    names: names[index]!,
    writers,
    bundles: bundleCode(one.context, one.jobs),
  });

  const chosen = loaded.slice(0, sources.length).map(partsOf);
  const pipelines = chosen.map(({ pipeline }) => pipeline);
  for (const { nodes } of pipelines) for (const node of nodes.values()) checkJob(node, environment);
  const problems = problemsOf(pipelines);
  if (problems.length > 0) throw new CompileError(problems);
  noteExternalReads(pipelines, writers);

  const isSound = ({ pipeline }: Loaded | Parts): boolean => pipeline.findings.problems.length === 0;
  const soundSibling = (one: Loaded, index: number): Parts[] =>
    !one.pipeline.selected && isSound(one) ? [partsOf(one, index)].filter(isSound) : [];
  const compiled = chosen.map(compiledPipeline);
  let siblings: Manifest[] | undefined;
  return {
    pipelines: compiled,
    get manifests() {
      return compiled.map(({ manifest }) => manifest);
    },
    get siblings() {
      return (siblings ??= loaded.flatMap(soundSibling).map(assemble));
    },
    notes: pipelines.flatMap(({ name, findings }) => findings.notes.map((note) => ({ ...note, pipeline: name }))),
  };
}
